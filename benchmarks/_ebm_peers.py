"""Cohorts from pysaebm's generator, and the peers' answers, for benchmarks/ebm.py.

The peers take a quarter of an hour, so their answers and CPU times are kept in a cache directory
(CLINBAYES_CACHE, or the system's temporary directory). Delete it to run them again.
"""

import contextlib
import io
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

CACHE_DIRECTORY = (
    Path(os.environ.get("CLINBAYES_CACHE", tempfile.gettempdir())) / "clinbayes-ebm-peers"
)
cached = joblib.Memory(CACHE_DIRECTORY, verbose=0).cache

EXPERIMENTS = {
    1: "sn_kjOrdinalDM_xnjNormal",
    2: "sn_kjOrdinalDM_xnjNonNormal",
    3: "sn_kjOrdinalUniform_xnjNormal",
    4: "sn_kjOrdinalUniform_xnjNonNormal",
    5: "sn_kjContinuousUniform",
    6: "sn_kjContinuousBeta",
    7: "xiNearNormal_kjContinuousUniform",
    8: "xiNearNormal_kjContinuousBeta",
    9: "xiNearNormalWithNoise_kjContinuousBeta",
}
DESIGN = [
    (experiment, size, copy)
    for experiment in (1, 2, 3, 4, 5, 9)
    for size in (50, 200, 1000)
    for copy in range(3)
]


@dataclass(frozen=True)
class Cohort:
    table: pd.DataFrame
    order: list[str]
    stages: np.ndarray


@contextlib.contextmanager
def create_scratch_directory():
    """A temporary directory for a peer's files, with its printing hidden."""
    output = io.StringIO()
    with (
        tempfile.TemporaryDirectory() as directory,
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        yield Path(directory)


@cached
def generate_cohort(experiment, size, copy, seed):
    """One cohort, a quarter of it healthy, with a random order and shuffled columns."""
    import pysaebm

    rng = np.random.default_rng([seed, experiment, size, copy])
    with create_scratch_directory() as directory:
        ((name, truth),) = pysaebm.generate(
            EXPERIMENTS[experiment],
            pysaebm.get_params_path(),
            js=[size],
            rs=[0.25],
            num_of_datasets_per_combination=1,
            output_dir=str(directory),
            seed=int(rng.integers(2**31)),
        ).items()
        long = pd.read_csv(directory / f"{name}.csv")
    table = long.pivot(index="participant", columns="biomarker", values="measurement")
    table = table[rng.permutation(table.columns)].rename_axis(columns=None)
    table["diseased"] = long.groupby("participant")["diseased"].first()
    order = [str(name) for name in sorted(truth["true_order"], key=truth["true_order"].get)]
    return table, order, np.array(truth["true_stages"])


def load_cohort(experiment, size, copy, seed):
    return Cohort(*generate_cohort(experiment, size, copy, seed))


@cached
def run_pysaebm(experiment, size, copy, seed, steps=10_000):
    """Its order, stages and CPU seconds, with conjugate priors and compilation left out."""
    import pysaebm

    table = load_cohort(experiment, size, copy, seed).table
    long = table.reset_index().melt(["participant", "diseased"], None, "biomarker", "measurement")
    with create_scratch_directory() as directory:
        long.to_csv(directory / "cohort.csv", index=False)
        for iterations in (20, steps):
            start_time = time.process_time()
            result = pysaebm.run_ebm(
                "conjugate_priors",
                str(directory / "cohort.csv"),
                str(directory),
                n_iter=iterations,
                burn_in=iterations // 20,
                skip_heatmap=True,
                skip_traceplot=True,
                save_results=False,
                save_details=True,
                seed=1,
            )
            seconds = time.process_time() - start_time
    position = result["order_with_highest_ll"]
    return sorted(position, key=position.get), np.array(result["ml_stages"]), seconds


@cached
def run_bebms(table, subtypes, steps=10_000):
    """Its orders, each person's subtype and CPU seconds, with compilation left out."""
    import bebms

    with create_scratch_directory() as directory:
        table.to_csv(directory / "cohort.csv", index=False)
        for iterations in (20, steps):
            start_time = time.process_time()
            *_, positions, names, _, assigned = bebms.run_bebms(
                str(directory / "cohort.csv"),
                subtypes,
                output_dir=str(directory),
                n_iter=iterations,
                burn_in=iterations // 20,
                save_results=False,
                seed=1,
            )
            seconds = time.process_time() - start_time
    return [list(names[np.argsort(row)]) for row in positions], assigned, seconds

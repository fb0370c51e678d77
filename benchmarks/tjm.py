"""The Turing-Jaynes machine beside Lace, logistic regression and a random forest.

`python benchmarks/tjm.py [accuracy] [efficiency] [coverage] [scale]`; all parts by default.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import _tjm_peers as peers
import joblib
import numpy as np
import pandas as pd
from _tjm_tables import HELD_OUT_TABLES, TUNING_TABLES, WIDE_TABLES
from scipy.special import expit
from sklearn.metrics import log_loss

from clinbayes import case_study, datasets, show, synthetic, tjm
from clinbayes._core.exceptions import ConvergenceWarning

GROUPS = {
    "tuned": TUNING_TABLES,
    "held back": HELD_OUT_TABLES,
    "both": TUNING_TABLES | HELD_OUT_TABLES,
}
TABLES = TUNING_TABLES | HELD_OUT_TABLES | WIDE_TABLES
METHODS: dict[str, peers.Method] = {
    "Logistic": peers.run_logistic,
    "Forest": peers.run_forest,
    "Lace": peers.run_lace,
    "clinbayes": peers.run_tjm,
}
FOLD_COUNT, SEEDS = 5, (1, 2, 3)
PROBABILITY_FLOOR = 1e-4  # a forest can predict exactly 0 or 1, whose log-loss is infinite
INTERVAL_MASS = 0.89  # the package's default
TEST_ROW_COUNT = 100  # rows of each simulated cohort on which coverage is measured
SWEEP_COUNTS, CHAIN_COUNT = (40, 200), 4  # the two runs' difference excludes preprocessing


def _map_in_processes(function: Callable[..., Any], jobs: list[tuple[Any, ...]]) -> list[Any]:
    """One single-threaded process per core, so that each job's CPU time is its own."""
    os.environ.update(RAYON_NUM_THREADS="1", POLARS_MAX_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=_warm_up) as pool:
        return list(pool.map(function, *zip(*jobs, strict=True)))


def _warm_up() -> None:
    table = pd.DataFrame({"x": [True, False] * 20})
    tjm.learn(table, seed=1, progress=False).predict("x")


def _run_fold(name: str, method: str, fold: int, seed: int) -> tuple[np.ndarray, float, bool]:
    table = TABLES[name]()
    is_test = np.arange(len(table)) % FOLD_COUNT == fold
    with joblib.parallel_config(n_jobs=1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        probabilities, seconds = METHODS[method](table[~is_test], table[is_test], seed)
    print(f"{name}, {method}, fold {fold}, seed {seed}: {seconds:.1f} s", file=sys.stderr)
    return probabilities, seconds, all(w.category is not ConvergenceWarning for w in caught)


def report_accuracy() -> None:
    """Held-out log-loss in nats; a row's fold is its index mod 5."""
    records = {}
    for name, load in TABLES.items():
        table = load()
        truth = np.concatenate([table.outcome[fold::FOLD_COUNT] for fold in range(FOLD_COUNT)])
        methods = [m for m in METHODS if m != "Lace" or name not in WIDE_TABLES]
        jobs = [(name, method, fold, 1) for method in methods for fold in range(FOLD_COUNT)]
        results = iter(_map_in_processes(_run_fold, jobs))
        row = records[name] = {"Rows": len(table), "Predictors": table.shape[1] - 1}
        for method in methods:
            probabilities, _, converged = zip(
                *(next(results) for _ in range(FOLD_COUNT)), strict=True
            )
            clipped = np.concatenate(probabilities).clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)
            row[method] = log_loss(truth, clipped)
            if method == "clinbayes":
                row["Folds converged"] = sum(converged)
        print(name, row, file=sys.stderr, flush=True)
    report = pd.DataFrame.from_dict(records, orient="index")
    report["Above the better"] = report["clinbayes"] - report[["Logistic", "Forest"]].min(axis=1)
    print(show(report, 3))
    means = {
        group: report.loc[list(names), list(METHODS)].mean() for group, names in GROUPS.items()
    }
    print(show(pd.DataFrame(means).T, 4))


def report_efficiency() -> None:
    """1 / (variance of a held-out probability across seeds x CPU seconds), on the first fold."""
    names, methods = list(TUNING_TABLES | HELD_OUT_TABLES), ("Lace", "clinbayes")
    jobs = [(name, method, 0, seed) for name in names for method in methods for seed in SEEDS]
    results, report = iter(_map_in_processes(_run_fold, jobs)), pd.DataFrame(index=names)
    for name in names:
        efficiencies = []
        for method in methods:
            probabilities, seconds, _ = zip(*(next(results) for _ in SEEDS), strict=True)
            variance = np.var(probabilities, axis=0, ddof=1).mean()
            report.loc[name, [f"{method} SD", f"{method} s"]] = np.sqrt(variance), np.mean(seconds)
            efficiencies.append(1 / (variance * np.mean(seconds)))
        report.loc[name, "Ratio"] = efficiencies[1] / efficiencies[0]
    print(
        show(report, {"Lace SD": 3, "clinbayes SD": 4, "Lace s": 1, "clinbayes s": 1, "Ratio": 0})
    )
    for group, members in GROUPS.items():
        ratio = np.exp(np.log(report.loc[list(members), "Ratio"]).mean())
        print(f"Geometric mean ratio, {group}: {ratio:.0f}")


def _simulate_table(kind: str, row_count: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A synthetic table with a binary "outcome", and each row's true probability."""
    rng = np.random.default_rng(seed)
    if kind == "MCI cohort":
        table = synthetic.Population().sample(row_count, seed=seed)
        truth = synthetic.Population().predict("conversion", table)["yes"].to_numpy()
        return table.assign(outcome=table.pop("conversion") == "yes"), truth
    if kind == "Logistic":
        x = rng.normal(size=(row_count, 4)) + 0.7 * rng.normal(size=(row_count, 1))
        truth = expit(x @ [0.8, -0.5, 0.3, 0.0])
    else:  # three groups, each with its own risk
        centres = np.array([[0, 0, 0], [2, 1, 0], [0, 2.5, 1.5]])
        x = centres[rng.integers(3, size=row_count)] + rng.normal(size=(row_count, 3))
        densities = np.exp(-0.5 * ((x[:, None] - centres) ** 2).sum(axis=2))
        truth = densities @ [0.15, 0.5, 0.8] / densities.sum(axis=1)
    return pd.DataFrame(x).assign(outcome=rng.random(row_count) < truth), truth


def _score_intervals(intervals: pd.DataFrame, truth: np.ndarray) -> tuple[float, float]:
    """The intervals' coverage of `truth`, and their mean width."""
    is_covered = (intervals.low <= truth) & (truth <= intervals.high)
    return is_covered.mean(), (intervals.high - intervals.low).mean()


def _measure_risk_coverage(
    kind: str, row_count: int, outcome: str | None, seed: int
) -> tuple[float, float]:
    table, truth = _simulate_table(kind, row_count + TEST_ROW_COUNT, seed)
    with joblib.parallel_config(n_jobs=1), warnings.catch_warnings(action="ignore"):
        model = tjm.learn(table[TEST_ROW_COUNT:], outcome=outcome, seed=seed, progress=False)
        risks = model.probability({"outcome": True}, table[:TEST_ROW_COUNT])
    return _score_intervals(risks.interval(INTERVAL_MASS), truth[:TEST_ROW_COUNT])


def _measure_level_coverage(row_count: int, seed: int) -> tuple[float, float]:
    """Coverage and width for each level's frequency, on an ordinal scale with unequal levels."""
    rng = np.random.default_rng(seed)
    levels = rng.integers(4, 13)
    truth = rng.dirichlet(np.full(levels, rng.choice([0.7, 3.0])))
    codes = rng.choice(levels, row_count, p=truth)
    grade = pd.Categorical(codes, range(levels), ordered=True)
    table = pd.DataFrame({"grade": grade, "marker": rng.normal(codes, 2)})
    with joblib.parallel_config(n_jobs=1), warnings.catch_warnings(action="ignore"):
        distribution = tjm.learn(table, seed=seed, progress=False).distribution("grade")
    return _score_intervals(distribution.interval(INTERVAL_MASS), truth)


def report_coverage(cohort_count: int = 16) -> None:
    """The coverage of the 89% credible interval for a new patient's true probability."""
    records = {}
    generators = {
        f"{kind}, {outcome=}": partial(_measure_risk_coverage, kind, row_count, outcome)
        for kind, row_count in [("MCI cohort", 704), ("Logistic", 400), ("Three groups", 400)]
        for outcome in (None, "outcome")
    }
    generators["Levels of a grade"] = partial(_measure_level_coverage, 300)
    for kind, measure_coverage in generators.items():
        coverages, widths = np.transpose(
            _map_in_processes(measure_coverage, [(seed,) for seed in range(cohort_count)])
        )
        error = coverages.std(ddof=1) / np.sqrt(cohort_count)
        records[kind] = {
            "Coverage": coverages.mean(),
            "Standard error": error,
            "Width": widths.mean(),
        }
    print(show(pd.DataFrame(records).T, 3))


def _time_call(call: Callable[[], Any]) -> tuple[float, Any]:
    start_time = time.perf_counter()
    result = call()
    return time.perf_counter() - start_time, result


def _create_random_table(row_count: int, variate_count: int) -> pd.DataFrame:
    """Correlated columns: a quarter binary, a quarter integer, the rest continuous."""
    rng, quarter = np.random.default_rng(1), variate_count // 4
    x = rng.normal(size=(row_count, 3)) @ rng.normal(size=(3, variate_count))
    x += rng.normal(size=x.shape)
    columns = [*(x.T[:quarter] > 0), *np.round(5 * x.T[quarter : 2 * quarter]), *x.T[2 * quarter :]]
    return pd.DataFrame(dict(enumerate(columns)))


def _measure_large_table() -> str:
    import resource

    table = _create_random_table(100_000, 20)
    with warnings.catch_warnings(action="ignore"):
        fit_seconds, model = _time_call(lambda: tjm.learn(table, seed=1, progress=False))
        predict_seconds, _ = _time_call(lambda: model.predict(0, table[:20_000]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"100,000 x 20: learn {fit_seconds:.0f} s, predict 20,000 rows {predict_seconds:.0f} s, "
        f"peak {peak:.2f} GB. {model}"
    )


def report_scaling() -> None:
    """Wall time of the case study, of a sweep as tables grow, and memory on a large table."""
    _warm_up()
    cohort = datasets.synthetic_mci()
    times = {}
    for cores in (1, 2):
        with joblib.parallel_config(n_jobs=cores):
            runs = [_time_call(partial(tjm.learn, cohort, seed=s, progress=False)) for s in SEEDS]
        times[cores], model = np.mean([seconds for seconds, _ in runs]), runs[0][1]
    speedup = times[1] / times[2]
    print(f"704 x 13: {times[1]:.2f} s on one core, {times[2]:.2f} s on two ({speedup:.2f}x)")
    patient = cohort.iloc[0].drop("conversion").to_dict()
    query = partial(model.probability, {"conversion": "yes"}, patient)
    print(f"One patient: {1000 * np.median([_time_call(query)[0] for _ in range(21)]):.1f} ms")
    sets = case_study.predictor_sets().values()
    seconds, estimates = _time_call(
        lambda: [model.mutual_information("conversion", list(s)) for s in sets]
    )
    max_error = max(estimate.error for estimate in estimates)
    print(f"{len(sets)} sets: {seconds:.1f} s, largest error {max_error:.5f} Sh")

    shapes = (2_000, 20), (8_000, 20), (32_000, 20), (8_000, 10), (8_000, 40)
    for row_count, variate_count in shapes:
        table, cpu_seconds = _create_random_table(row_count, variate_count), []
        for sweeps in SWEEP_COUNTS:
            with warnings.catch_warnings(action="ignore"):
                start_time = time.process_time()
                tjm.learn(table, seed=1, components=64, max_sweeps=sweeps, progress=False)
                cpu_seconds.append(time.process_time() - start_time)
        sweep_seconds = np.diff(cpu_seconds).item() / (CHAIN_COUNT * np.diff(SWEEP_COUNTS).item())
        print(f"{row_count:,} x {variate_count}: {1000 * sweep_seconds:.2f} CPU ms a sweep")
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        print(pool.submit(_measure_large_table).result())


def main() -> None:
    parts = {
        "accuracy": report_accuracy,
        "efficiency": report_efficiency,
        "coverage": report_coverage,
        "scale": report_scaling,
    }
    for name in sys.argv[1:] or parts:
        print(f"\n## {name}\n", flush=True)
        parts[name]()


if __name__ == "__main__":
    main()

"""One small synthetic table, and the same short analysis of it by each model."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from clinbayes import ebm, signals, tjm

MARKERS = ["amyloid", "memory", "tau"]
VARIATES = ["diagnosis", "sex", "drug", *MARKERS]
# The tests compare draws, which need not have converged.
SHORT_RUN_OPTIONS = {"seed": 1, "max_sweeps": 40}
IGNORE_CONVERGENCE_WARNING = "ignore::clinbayes.ConvergenceWarning"


def create_cohort(row_count=90, seed=1):
    rng = np.random.default_rng(seed)
    stage = rng.permutation(np.resize([0, 0, 1, 2, 3], row_count))
    table = pd.DataFrame(
        {
            "id": [f"P{index:03}" for index in range(row_count)],
            "diagnosis": np.where(stage > 0, "Patient", "Control"),
            "sex": rng.choice(["F", "M"], row_count),
            "drug": rng.choice(["Donépézil", "Memantine", "Placebo"], row_count),
            "event": rng.choice(["Nausea", "Rash", "Vertigo"], row_count),
            "amyloid": rng.normal(900 - 200 * (stage >= 1), 90).round(1),
            "tau": rng.lognormal(1 + 0.6 * (stage >= 2), 0.3).round(2),
            "memory": rng.normal(40 - 9 * (stage >= 3), 4).round(),
        }
    )
    table.loc[[3, 17], "tau"] = np.nan
    table.loc[[5], "sex"] = None
    return table


def fit(table, **options):
    return ebm.fit(table, "diagnosis", MARKERS, healthy="Control", **SHORT_RUN_OPTIONS | options)


def fit_subtypes(table, **options):
    return ebm.fit_subtypes(
        table, 2, MARKERS, "diagnosis", healthy="Control", **SHORT_RUN_OPTIONS | options
    )


def learn(table, **options):
    return tjm.learn(
        table[[name for name in table if name in VARIATES]], **SHORT_RUN_OPTIONS | options
    )


def read_reports(table):
    return signals.read_reports(table, details=["sex"], report="id", exposure="drug")


def compute_stages(table):
    return fit(table).stage_probabilities(table).sort_index()


def compute_subtypes(table):
    return fit_subtypes(table).subtype_probabilities(table).sort_index()


def compute_risks(table):
    return learn(table).predict("diagnosis", table).sort_index()


def compute_ranking(table):
    return signals.bcpnn(read_reports(table).count(strata=["sex"]))


ANALYSES = [compute_stages, compute_subtypes, compute_risks, compute_ranking]


def run_python(*arguments, **variables):
    """Run Python with extra environment `variables` and this module importable; return stdout."""
    paths = [*variables.pop("PYTHONPATH", []), Path(__file__).parents[1]]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))} | variables
    process = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=False
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout

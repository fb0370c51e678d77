"""Predictions of a named outcome, beside a cross-validated linear model, a forest and CatBoost.

`python benchmarks/outcomes.py [tuning] [held-back]`; both by default. Each fold's predictions are
kept in .tools/outcomes/, so a run can be resumed. After a change, delete clinbayes-* there.
"""

import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from _outcome_tables import HELD_BACK, TABLES
from scipy import stats
from uv import find_uv_bin

from clinbayes import show, tjm

RESULT_DIRECTORY = Path(__file__).parents[1] / ".tools" / "outcomes"
PEERS, FOLD_COUNT = ["Linear", "Forest", "CatBoost"], 3
QUANTILE_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
PROBABILITY_FLOOR = 1e-4  # a forest can predict exactly 0, whose log-loss is infinite
type Results = dict[str, np.ndarray]


@dataclass
class Task:
    """A table. Each method predicts at `points`: its levels, quantile levels or horizons."""

    name: str
    kind: str
    table: pd.DataFrame

    @property
    def has_levels(self) -> bool:
        return self.kind in ("binary", "multi-level")

    @property
    def points(self) -> np.ndarray:
        if self.kind == "censored":
            return np.quantile(self.table.outcome[self.table.event], [0.25, 0.5, 0.75])
        return np.unique(self.table.outcome) if self.has_levels else QUANTILE_LEVELS

    @property
    def y(self) -> np.ndarray:
        outcome = self.table.outcome.to_numpy()
        return np.searchsorted(self.points, outcome) if self.has_levels else outcome.astype(float)

    @property
    def folds(self) -> np.ndarray:
        """Each row's fold, stratified by level."""
        order = np.argsort(self.y * self.has_levels, kind="stable")
        return np.argsort(order) % FOLD_COUNT


def run_peers(task: Task, is_test: np.ndarray, path: Path) -> None:
    predictors = task.table.drop(columns=["outcome", "event"], errors="ignore")
    x = pd.get_dummies(predictors).to_numpy(float)
    arrays = {"train": x[~is_test], "test": x[is_test], "y": task.y[~is_test]}
    arrays["points"] = np.arange(len(task.points)) if task.has_levels else task.points
    if task.kind == "censored":
        arrays["event"] = task.table.event[~is_test].to_numpy()
    np.savez(task_path := path.with_name("task.npz"), kind=task.kind, **arrays)
    script = Path(__file__).with_name("_outcome_peers.py")
    subprocess.check_call(
        [find_uv_bin(), "run", "--quiet", "--python=3.14", script, task_path, path]
    )


def run_clinbayes(task: Task, is_test: np.ndarray, path: Path) -> None:
    table = task.table.drop(columns="event", errors="ignore")
    if task.kind == "censored":
        table["outcome"] = tjm.censor(table.outcome, right=~task.table.event)
    # A test row may hold a level that no learning row does.
    levels = {
        n: tjm.Nominal(sorted(c.dropna().unique())) for n, c in table.select_dtypes("str").items()
    }
    start_time = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model = tjm.learn(
            table[~is_test], variates=levels, outcome="outcome", seed=1, progress=False
        )
        seconds, test = time.process_time() - start_time, table[is_test].drop(columns="outcome")
        if task.has_levels:
            values = model.predict("outcome", test)[task.points]
        elif task.kind == "censored":
            values = 1 - model.survival("outcome", task.points, test)
        else:
            values = model.quantiles("outcome", task.points, test)
    np.savez(path, clinbayes=values.to_numpy(float), seconds=seconds, converged=model.converged)


def collect_results(task: Task, methods: dict) -> Results:
    """Each method's out-of-fold predictions [row, point], and each fold's other results."""
    RESULT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    results: Results = {}
    for label, run in methods.items():
        paths = [RESULT_DIRECTORY / f"{label}-{task.name}-{fold}.npz" for fold in range(FOLD_COUNT)]
        for fold, path in enumerate(paths):
            if not path.exists():
                run(task, task.folds == fold, path)
        files, rows = list(map(np.load, paths)), np.argsort(np.argsort(task.folds, kind="stable"))
        for key, first in files[0].items():
            parts = [file[key] for file in files]
            results[key] = np.concatenate(parts)[rows] if first.ndim else np.array(parts)
    return results


def weight_events(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """[row, point] whether the event occurred, and its inverse probability of censoring weight."""
    if task.has_levels:
        occurred = task.y[:, None] == np.arange(len(task.points))
        return occurred, np.ones(occurred.shape)
    times, is_event = task.y[:, None], task.table.event.to_numpy()
    uncensored = stats.ecdf(stats.CensoredData.right_censored(task.y, is_event)).sf.evaluate
    occurred = (times <= task.points) & is_event[:, None]
    last_time = np.minimum(np.nextafter(times, -np.inf), task.points)
    return occurred, (occurred | (times > task.points)) / uncensored(last_time)


def compute_loss(task: Task, values: np.ndarray) -> float:
    """Log-loss for levels, censoring-weighted Brier score for times, and otherwise pinball loss."""
    if task.has_levels:
        return -np.log(values[np.arange(len(values)), task.y].clip(PROBABILITY_FLOOR)).mean()
    if task.kind == "censored":
        occurred, weights = weight_events(task)
        return (weights * (occurred - values) ** 2).mean()
    errors = task.y[:, None] - values
    return np.maximum(task.points * errors, (task.points - 1) * errors).mean()


def compute_extreme_error(task: Task, values: np.ndarray) -> float:
    """The mean |observed - predicted| risk in the lowest and highest tenths, at the last point."""
    occurred, weights = (array[:, -1] for array in weight_events(task))
    tenths = np.array_split(np.argsort(values[:, -1], kind="stable"), 10)
    errors = [
        np.average(occurred[rows], weights=weights[rows]) - values[rows, -1].mean()
        for rows in (tenths[0], tenths[-1])
    ]
    return np.abs(errors).mean()


def load_tasks(is_held_back: bool) -> Iterator[Task]:
    for kind, loaders in TABLES.items():
        for name, load in loaders.items():
            if (name in HELD_BACK) == is_held_back:
                yield Task(name, kind, load())


def report(is_held_back: bool) -> None:
    records = {}
    for task in load_tasks(is_held_back):
        results = collect_results(task, {"peers": run_peers, "clinbayes": run_clinbayes})
        row = records[task.name] = {"Kind": task.kind, "Rows": len(task.table)}
        row |= {method: compute_loss(task, results[method]) for method in [*PEERS, "clinbayes"]}
        row["Ratio"] = row["clinbayes"] / min(row[peer] for peer in PEERS)
        row |= {"Seconds": results["seconds"].mean(), "Converged": results["converged"].sum()}
        for method in ("Linear", "clinbayes") if task.kind in ("binary", "censored") else ():
            row[f"Extremes, {method}"] = compute_extreme_error(task, results[method])
        print(task.name, row, file=sys.stderr, flush=True)
    table = pd.DataFrame.from_dict(records, orient="index")
    print(show(table, 4))
    print(f"Geometric mean ratio: {stats.gmean(table['Ratio']):.3f}")
    print(show(table.filter(like="Extremes").mean(), 4))


if __name__ == "__main__":
    for group in sys.argv[1:] or ("tuning", "held-back"):
        print(f"\n## {group}\n", flush=True)
        report({"tuning": False, "held-back": True}[group])

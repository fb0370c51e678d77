"""Time one table's queries with whichever clinbayes is on the path. See queries.py."""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from _tjm_tables import TUNING_TABLES

from clinbayes import tjm

QUERY_ROW_COUNT = 200
MISSING_PROPORTION = 0.05


def split_table(name):
    """The learning rows, and a fifth that are held out."""
    table = TUNING_TABLES[name]().sample(frac=1, random_state=0)
    return table[len(table) // 5 :], table[: len(table) // 5]


def learn_model(table, outcome="outcome"):
    return tjm.learn(table, outcome=outcome, seed=1)


def select_numeric_column(table):
    return table.select_dtypes("number").nunique().idxmax()


def list_calls(model, numeric_model, numeric, rows):
    """The outcome of `numeric_model` is the column `numeric`, which is a predictor in `model`."""
    times = rows[numeric].quantile([0.2, 0.5, 0.8]).tolist()
    incomplete = rows.mask(np.random.default_rng(0).random(rows.shape) < MISSING_PROPORTION)
    estimate = model.probability({"outcome": 1}, rows)
    return {
        "predict": lambda: model.predict("outcome", rows),
        "probability": lambda: model.probability({"outcome": 1}, rows),
        "probability, one patient": lambda: model.probability({"outcome": 1}, rows.iloc[0]),
        "interval": estimate.interval,
        "mean": lambda: numeric_model.mean(numeric, rows),
        "survival": lambda: numeric_model.survival(numeric, times, rows),
        "quantiles": lambda: numeric_model.quantiles(numeric, given=rows),
        "mean of a predictor": lambda: model.mean(numeric, rows),
        "impute": lambda: model.impute(incomplete),
        "impute, random": lambda: model.impute(incomplete, random=True, seed=1),
    }


def time_call(call):
    start_time = time.process_time()
    result = call()
    return result, time.process_time() - start_time


def measure_table(name):
    table = split_table(name)[0]
    tjm.learn(table.iloc[:, -2:], outcome="outcome", seed=1, max_sweeps=20)  # compile
    model, seconds = time_call(lambda: learn_model(table))
    results = {"learn": seconds}
    numeric = select_numeric_column(table)
    models = model, learn_model(table, numeric), numeric
    for call in list_calls(*models, table[:20]).values():  # compile
        call()
    for label, call in list_calls(*models, table[:QUERY_ROW_COUNT]).items():
        results[label] = time_call(call)[1]
    vars(model)["disclosures"] = ()  # the tables are public, so rare values may be saved
    with tempfile.TemporaryDirectory() as directory:
        model.save(path := Path(directory, "model.tjm"))
        results["saved file"] = path.stat().st_size / 1e6
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure_table(sys.argv[1])))

# /// script
# requires-python = "==3.14.*"
# dependencies = ["pylace==0.10.1"]
# ///
"""Lace on one fold: `uv run _lace.py DIRECTORY SEED`, with 16 states of 500 steps.

It reads train.parquet and test.parquet, and prints P(outcome = 1) and the CPU seconds of the
fit as JSON. pylace has no build for Python 3.15, so it runs in a separate process.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from lace import Engine

train, test = (pl.read_parquet(Path(sys.argv[1], f"{n}.parquet")) for n in ("train", "test"))
start_time = time.process_time()
engine = Engine.from_df(train, n_states=16, rng_seed=int(sys.argv[2]))
engine.update(500, quiet=True)
seconds = time.process_time() - start_time
rows = test.drop("ID", "outcome").iter_rows(named=True)
given = [{name: value for name, value in row.items() if value is not None} for row in rows]
probabilities = np.exp([engine.logp(pl.Series("outcome", ["1.0"]), row) for row in given])
print(json.dumps([probabilities.tolist(), seconds]))

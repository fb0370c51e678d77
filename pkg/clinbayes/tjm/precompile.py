"""Compile the sampler into the disk cache. `_core.compilation` runs this in a second process."""

import numpy as np
import pandas as pd

from clinbayes._core.validation import create_rng
from clinbayes.tjm.preprocessing.column_types import infer_encoders
from clinbayes.tjm.preprocessing.encoding import encode_table
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.sampler import initialization, sweep

if __name__ == "__main__":
    # Every table gives the kernels the same argument types.
    table, rng = pd.DataFrame({"x": [False, True]}), create_rng(0)
    schema = Schema(infer_encoders(table, None))
    data = encode_table(schema, schema.encode(table), len(table), 1, None)
    sweep.run_sweeps(data, initialization.create_initial_state(data, rng), np.zeros(0, bool), rng)

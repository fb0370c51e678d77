"""A saved model contains no participant's row, id or stage."""

import json

import numpy as np
import pytest

from users import study

pytestmark = pytest.mark.filterwarnings(study.IGNORE_CONVERGENCE_WARNING)
ROW_COUNT = 173  # a prime, so that no other array has a multiple of this length


@pytest.mark.parametrize("train", [study.fit, study.fit_subtypes, study.learn])
def test_saved_file_has_no_participant_data(train, tmp_path):
    table = study.create_cohort(ROW_COUNT).set_index("id")
    # A full-precision value cannot occur in the file by coincidence.
    table[study.MARKERS] += np.random.default_rng(1).random((ROW_COUNT, 3)) / 100
    train(table).save(tmp_path / "model")

    with np.load(tmp_path / "model") as archive:
        arrays = dict(archive)
    header = arrays.pop("header").tobytes().decode()
    stored = [array.ravel() for array in arrays.values()]
    json.loads(header, parse_float=lambda text: stored.append([float(text)]))

    assert not [participant for participant in table.index if participant in header]
    assert not [name for name, array in arrays.items() if ROW_COUNT in array.shape]
    assert not np.isin(table[study.MARKERS], np.concatenate(stored)).any()

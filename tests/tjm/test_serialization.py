import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from clinbayes import tjm
from clinbayes._core import storage

FORMAT_1_PATH = Path(__file__).with_name("format-1.tjm")


def test_round_trip_preserves_results(each_model, table, tmp_path):
    each_model.save(tmp_path / "model.tjm")
    loaded = tjm.load(tmp_path / "model.tjm")
    assert loaded.predict("ill", table[:9]).equals(each_model.predict("ill", table[:9]))
    assert loaded.sample(9, seed=1).equals(each_model.sample(9, seed=1))
    assert loaded.diagnostics().equals(each_model.diagnostics())
    assert loaded.variates.equals(each_model.variates)


def test_pandas_bins_round_trip_as_levels(table, tmp_path):
    binned = table[["ill"]].assign(band=pd.cut(table.marker, [0, 1, 2, 99]))
    tjm.learn(binned, seed=1).save(tmp_path / "model.tjm")
    model = tjm.load(tmp_path / "model.tjm")
    by_row = model.predict("ill", binned.iloc[:1])["yes"].iloc[0]
    assert model.predict("ill", binned.iloc[0])["yes"] == approx(by_row)
    assert model.predict("ill", {"band": "(2, 99]"})["yes"] > 0.6


def test_format_1_file_gives_recorded_results():
    model = tjm.load(FORMAT_1_PATH)
    p = model.probability({"ill": "yes"}, {"age": 75.4, "grade": "fair", "marker": 2.0})
    assert p.value == approx(0.623260803, abs=1e-8)  # what it gave when it was saved
    assert p.interval() == approx((0.5578954, 0.7395518))


def read_file(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(bytes(arrays.pop("header"))), arrays


def test_format_1_file_is_saved_again_whole(tmp_path):
    tjm.load(FORMAT_1_PATH).save(tmp_path / "model.tjm")
    header, arrays = read_file(tmp_path / "model.tjm")
    expected_header, expected_arrays = read_file(FORMAT_1_PATH)
    expected_header["model"]["convergence"]["ess_target"] = 400
    expected_header["version"] = 2
    expected_header["model"] |= {"outcome_groups": [], "outcomes": []}
    for variate in expected_header["model"]["variates"]:
        if variate["kind"] == "numeric":
            variate["follow_up"] = np.inf
    assert header == expected_header
    np.testing.assert_equal(arrays, expected_arrays)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda model, arrays: model.pop("limit"),
        lambda model, arrays: model["convergence"].pop("rhat"),
        lambda model, arrays: model["variates"][3]["scale"].pop("joints"),
        lambda model, arrays: model["variates"][0].update(kind="circular"),
        lambda model, arrays: arrays.pop("populations.cuts"),
        lambda model, arrays: arrays.update({"mixture.sd": arrays["mixture.sd"][1:]}),
    ],
)
def test_malformed_file_is_rejected(corrupt, tmp_path):
    header, arrays = read_file(FORMAT_1_PATH)
    corrupt(header["model"], arrays)
    storage.save(tmp_path / "model.tjm", "tjm", header["model"], arrays)
    with pytest.raises(ValueError, match="is damaged") as error:
        tjm.load(tmp_path / "model.tjm")
    assert isinstance(error.value.__cause__, storage.MalformedFileError)

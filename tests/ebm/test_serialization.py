"""The saved file's keys, and files written by the first release."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from clinbayes import ebm

SAVED_DIRECTORY = Path(__file__).parent / "saved"
COMMON_KEYS = {
    "header", "scale.slopes", "scale.typical", "scale.pivot", "scale.unit", "scale.bends",
    "scale.centre", "scale.spread", "scale.blur", "summary.position_probabilities",
    "summary.precedence_probabilities", "summary.subtype_shares", "draws.positions", "draws.shares",
}  # fmt: skip
DISTRIBUTION_KEYS = {"draws.parameters", "draws.stray_rates", "draws.healthy"}
EXTRA_KEYS = {
    "sudden": DISTRIBUTION_KEYS | {"draws.frequencies", "draws.mistaken"},
    "subtypes": DISTRIBUTION_KEYS | {"draws.frequencies", "draws.mistaken"},
    "gradual": DISTRIBUTION_KEYS | {"draws.model"},
    "z-score": {"thresholds.marker", "thresholds.threshold", "thresholds.ceiling"},
}


def read_file(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(bytes(arrays["header"]))["model"], arrays


@pytest.mark.parametrize("kind", EXTRA_KEYS)
def test_saved_keys_and_values_match_format_1(kind, tmp_path):
    ebm.load(SAVED_DIRECTORY / f"{kind}.npz").save(tmp_path / "fit.npz")
    header, arrays = read_file(tmp_path / "fit.npz")
    assert set(arrays) == COMMON_KEYS | EXTRA_KEYS[kind]
    assert set(header) == {"subtyped", "progression", "layout", "events", "convergence"}
    assert header["layout"].pop("allow_extremes") == []
    assert header["convergence"].pop("ess_target") == 400
    assert set(header["layout"]) == {
        "biomarkers",
        "diseased",
        "labels",
        "covariates",
        "levels",
        "long",
    }
    assert set(header["convergence"]) == {"quantities", "rhat", "ess", "sweeps", "chains"}
    expected_header, expected_arrays = read_file(SAVED_DIRECTORY / f"{kind}.npz")
    assert header == expected_header
    for key in set(arrays) - {"header"}:
        np.testing.assert_array_equal(arrays[key], expected_arrays[key], strict=True)


@pytest.mark.parametrize("kind", EXTRA_KEYS)
def test_format_1_files_stage_people(kind):
    fit = ebm.load(SAVED_DIRECTORY / f"{kind}.npz")
    table = pd.DataFrame(
        {"ADAS": [-6, -20], "AB": [250, 150], "FUS-FCI": [-10, -20], "MMSE": [28, 22]}
    )
    if kind == "z-score":
        table = pd.DataFrame(dict.fromkeys("abc", (0, 5)))
    assert fit.stage(table)["stage"].tolist() == [0, len(fit.events)]


@pytest.mark.parametrize("kind", EXTRA_KEYS)
def test_load_rejects_missing_array(kind, tmp_path):
    _, arrays = read_file(SAVED_DIRECTORY / f"{kind}.npz")
    for missing_key in arrays:
        np.savez(tmp_path / "fit.npz", **{k: v for k, v in arrays.items() if k != missing_key})
        with pytest.raises(ValueError, match="damaged"):
            ebm.load(tmp_path / "fit.npz")


def test_load_rejects_out_of_range_index(tmp_path):
    _, arrays = read_file(SAVED_DIRECTORY / "z-score.npz")
    arrays["thresholds.marker"][0] = 99
    np.savez(tmp_path / "fit.npz", **arrays)
    with pytest.raises(ValueError, match="damaged"):
        ebm.load(tmp_path / "fit.npz")

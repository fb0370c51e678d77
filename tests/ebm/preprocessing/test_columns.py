"""The accepted table formats, and the error messages for invalid input."""

import numpy as np
import pandas as pd
import pytest

from clinbayes import ebm

ORDER = ["AB", "ADAS", "MMSE"]
COHORT = ebm.simulate(60, order=ORDER, seed=1)
DATA = COHORT.data
KNOWN = ebm.default_parameters().loc[ORDER]


@pytest.fixture(scope="module")
def fit():
    return ebm.fit(DATA, "diseased", seed=1)


@pytest.mark.parametrize(
    ("recode", "healthy"),
    [
        ({False: 0, True: 1}, None),
        ({False: "FALSE", True: "TRUE"}, None),
        ({False: "CN", True: "AD"}, "cn"),
        ({False: 1, True: 0}, 1),
    ],
)
def test_diagnosis_accepts_any_two_labels(fit, recode, healthy):
    table = DATA.assign(diseased=DATA["diseased"].map(recode))
    other = ebm.fit(table, "diseased", healthy=healthy, seed=1)
    pd.testing.assert_frame_equal(other.stage(table, "diseased"), fit.stage(DATA, "diseased"))


def test_long_tables_with_any_ids_and_names(fit):
    long = COHORT.long().sample(frac=1, random_state=1)
    long["participant"] = "P-" + long["participant"].astype(str)
    renamed = long.set_axis(["who", "diseased", "test", "result"], axis=1)
    for table, options in ((long, {}), (renamed, {"long": ("who", "test", "result")})):
        other = ebm.fit(table, "diseased", **options, seed=1)
        expected = fit.stage_probabilities(DATA).loc[7]
        np.testing.assert_allclose(other.stage_probabilities(table).loc["P-7"], expected)
    single_measurement = long[(long["participant"] == "P-7") & (long["biomarker"] == "AB")]
    assert fit.stage(single_measurement).index.tolist() == ["P-7"]


ZSCORE_OPTIONS = {"subtypes": 1, "biomarkers": ORDER, "thresholds": [1, 2], "z_max": 5}
INVALID_CALLS = {
    "no column 'ab'. Did you mean 'AB'": lambda: ebm.fit(DATA, "diseased", ["ab", "MMSE"]),
    "lists 'AB' twice": lambda: ebm.fit(DATA, "diseased", ["AB", "AB"]),
    "at least two biomarkers": lambda: ebm.fit(DATA, "diseased", "AB"),
    "'participant' looks like an id": lambda: ebm.fit(DATA.reset_index(), "diseased"),
    "'sex' has just two values": lambda: ebm.fit(DATA.assign(sex=DATA.index % 2), "diseased"),
    "'AB' is the same for everyone": lambda: ebm.fit(DATA.assign(AB=1.0), "diseased"),
    "'AB' has only missing values": lambda: ebm.fit(DATA.assign(AB=np.nan), "diseased"),
    "'AB' is too large": lambda: ebm.fit(DATA.assign(AB=DATA["AB"] * 1e200), "diseased"),
    "Say which label means healthy": lambda: ebm.fit(DATA.assign(dx=["a", "b"] * 30), "dx", ORDER),
    "must be the controls' label": lambda: ebm.fit(DATA, "diseased", healthy=""),
    "holds 3 labels": lambda: ebm.fit(DATA.assign(dx=[0, 1, 2] * 20), "dx", ORDER),
    "0 people who may be diseased": lambda: ebm.fit(DATA.assign(diseased=0), "diseased"),
    "more than one value of 'AB'": lambda: ebm.fit(
        pd.concat([COHORT.long(), COHORT.long().query("biomarker == 'AB'")]), "diseased"
    ),
    "more than one value of 'diseased'": lambda: ebm.fit(
        COHORT.long().assign(diseased=[0, 1] * 90), "diseased"
    ),
    "'age' is missing in row 0": lambda: ebm.fit(
        DATA.assign(age=[np.nan, *range(59)]), "diseased", covariates=["age"]
    ),
    "'age' does not vary": lambda: ebm.fit(DATA.assign(age=70), "diseased", covariates=["age"]),
    "'up' or 'down', not 'high'": lambda: ebm.fit(DATA, "diseased", directions={"AB": "high"}),
    "a mean and a positive SD": lambda: ebm.fit(DATA, "diseased", known=KNOWN.assign(normal_sd=0)),
    "contradicts its known means": lambda: ebm.fit(
        DATA, "diseased", known=KNOWN, directions={"AB": "up"}
    ),
    "Too many biomarkers": lambda: ebm.fit(pd.DataFrame(np.eye(201)), biomarkers=range(201)),
    "subtypes must be a whole number": lambda: ebm.fit_subtypes(DATA, 0, diseased="diseased"),
    "not a z-score": lambda: ebm.fit_subtypes(DATA, **ZSCORE_OPTIONS),
    "Thresholds must rise": lambda: ebm.fit_subtypes(
        DATA, **ZSCORE_OPTIONS | {"thresholds": [2, 1]}
    ),
    "two or more numbers": lambda: ebm.cross_validate(DATA, 3, diseased="diseased"),
    "needs 4 weights": lambda: ebm.simulate(order=ORDER, stage_shares=[1, 1]),
    "lowest to highest": lambda: ebm.simulate(
        order=["a:z2", "a:z1"], thresholds={"a": [1, 2]}, z_max=3
    ),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_input_raises_specific_error(message):
    with pytest.raises(ValueError, match=message):
        INVALID_CALLS[message]()


def test_staging_names_a_missing_column(fit):
    with pytest.raises(ValueError, match="no column 'AB'"):
        fit.stage(DATA.drop(columns="AB"))

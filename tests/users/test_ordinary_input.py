"""Missing-value codes, diagnosis codes and unconverged files, through each model's public calls."""

import numpy as np
import pandas as pd
import pytest

import clinbayes
from clinbayes import ebm, tjm
from users import study

pytestmark = pytest.mark.filterwarnings(study.IGNORE_CONVERGENCE_WARNING)
MARKER = study.MARKERS[0]
ROLES = {"biomarkers": study.MARKERS, "diseased": "diagnosis", "healthy": "Control"}


def create_coded_table(code):
    table = study.create_cohort()
    table.loc[table.index[::10], MARKER] = code
    return table


@pytest.mark.parametrize("code", [-999, 9999])
@pytest.mark.parametrize(
    "call",
    [
        study.learn,
        study.fit,
        study.fit_subtypes,
        lambda table: tjm.describe(table[study.MARKERS], {MARKER: "continuous"}),
        lambda table: ebm.z_scores(table, **ROLES),
        lambda table: ebm.cross_validate(table, **ROLES),
        lambda table: ebm.log_likelihood(
            table, [f"{name}:z1" for name in study.MARKERS], thresholds=[1], z_max=2
        ),
        lambda table: study.fit(study.create_cohort()).stage(table),
        lambda table: study.learn(study.create_cohort()).predict("diagnosis", table),
        lambda table: study.learn(study.create_cohort()).impute(table),
    ],
)
def test_missing_value_code_is_rejected(call, code):
    with pytest.raises(ValueError, match=f"{MARKER}' holds {code} in .* missing-value code"):
        call(create_coded_table(code))


def test_missing_value_code_in_covariate_is_rejected():
    table = study.create_cohort().assign(age=np.resize([*range(60, 75), 999], 90))
    with pytest.raises(ValueError, match="'age' holds 999"):
        ebm.z_scores(table, covariates=["age"], **ROLES)


def test_declared_extremes_are_accepted(tmp_path):
    table = create_coded_table(9999)
    described = tjm.describe(table[study.MARKERS], {MARKER: tjm.Numeric(high=9999)})
    assert described.loc[MARKER, "high"] == 9999
    with pytest.raises(ValueError, match="missing-value code"):
        tjm.describe(table[study.MARKERS], {MARKER: tjm.Numeric(low=-9999)})
    study.fit(table, allow_extremes=[MARKER]).save(tmp_path / "fit")
    assert len(ebm.load(tmp_path / "fit").stage(table)) == len(table)


def test_codes_that_differ_by_trailing_zero_are_never_merged():
    table = pd.DataFrame({"reason": np.repeat(["250.1", "250.10", "401.9"], 10)})
    with pytest.raises(ValueError, match="two codes but one number"):
        tjm.describe(table)
    assert tjm.describe(table, {"reason": "nominal"})["levels"].item() == "250.1, 250.10, 401.9"


def test_ordinal_rejects_unordered_levels():
    with pytest.raises(ValueError, match="not an ordered sequence"):
        tjm.describe(pd.DataFrame({"grade": list("ab")}), {"grade": tjm.Ordinal({"a", "b"})})


@pytest.mark.parametrize(
    ("train", "load", "options"),
    [
        (study.fit, ebm.load, {"max_sweeps": 20}),
        (study.learn, tjm.load, {"max_sweeps": 20}),
        (study.learn, tjm.load, {"max_sweeps": 3_000, "ess": 50_000}),
    ],
)
def test_unconverged_model_warns_again_when_loaded(train, load, options, tmp_path):
    with pytest.warns(clinbayes.ConvergenceWarning):
        train(study.create_cohort(), **options).save(tmp_path / "model")
    with pytest.warns(clinbayes.ConvergenceWarning, match="NOT converged"):
        assert not load(tmp_path / "model").converged


def test_whole_number_codes_with_trailing_zeros_are_refused():
    with pytest.raises(ValueError, match="two codes but one number"):
        tjm.describe(pd.DataFrame({"reason": ["250.0", "250.00", "401.9"]}))

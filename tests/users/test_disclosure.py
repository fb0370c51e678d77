"""No value or level that fewer than five people hold can be read from a saved model."""

import json

import numpy as np
import pandas as pd
import pytest

from clinbayes import datasets, ebm, tjm
from users import study

pytestmark = pytest.mark.filterwarnings(study.IGNORE_CONVERGENCE_WARNING)
ROW_COUNT = 200


def prepend_values(background, *values):
    """A column that starts with `values`, and continues with `background`."""
    return [*values, *np.broadcast_to(background, ROW_COUNT).tolist()[len(values) :]]


def draw_counts(mean):
    return np.random.default_rng(1).poisson(mean, ROW_COUNT)


def learn_column(column, declaration=None, **options):
    table = pd.DataFrame({"diseased": np.arange(ROW_COUNT) % 2, "planted": column})
    return tjm.learn(table, variates={"planted": declaration}, **study.SHORT_RUN_OPTIONS | options)


def read_header(path):
    with np.load(path) as archive:
        return json.loads(archive["header"].tobytes())["model"]


def assert_save_raises(model, directory, name="planted"):
    with pytest.raises(ValueError, match=f"(?s)fewer than 5 people.*'{name}'"):
        model.save(directory / "model")
    assert not list(directory.iterdir())


RARE_LEVEL = prepend_values(["a", "b"] * 100, "kuru", "kuru", "kuru", "kuru")
DISCLOSIVE_COLUMNS = {
    "one measurement": (prepend_values(np.nan, 48_213), None),
    "one measurement in a declared range": (prepend_values(np.nan, 48_213), tjm.Numeric(0, 1e6, 1)),
    "two measurements": (prepend_values(np.nan, 317, 642), None),
    "four measurements": (prepend_values(np.nan, 317, 642, 515, 98), None),
    "one nonzero value": (prepend_values(0, 57), None),
    "two nonzero values": (prepend_values(0, 57, 3), None),
    "one uncensored value": ([48_213] + [tjm.at_most(50)] * 199, None),
    "isolated outlier": (prepend_values(draw_counts(40), 4_321), None),
    "nominal level": (RARE_LEVEL, None),
    "nominal level of a declared kind": (RARE_LEVEL, "nominal"),
    "ordinal level": (pd.Categorical(RARE_LEVEL, ordered=True), None),
}


@pytest.mark.parametrize("case", DISCLOSIVE_COLUMNS)
def test_tjm_save_raises_for_rare_values(case, tmp_path):
    assert_save_raises(learn_column(*DISCLOSIVE_COLUMNS[case]), tmp_path)


def test_tjm_prior_save_raises_for_rare_level(tmp_path):
    assert_save_raises(tjm.prior(pd.DataFrame({"planted": RARE_LEVEL}), draws=20), tmp_path)


@pytest.mark.parametrize(
    ("column", "declaration"),
    [
        (RARE_LEVEL, tjm.Nominal(["a", "b", "kuru"])),
        (prepend_values(0, 1, 3), tjm.Numeric(0, 3, 1)),
        (prepend_values(["a", "b"] * 100, *["kuru"] * 5), None),
        (prepend_values(np.nan, *[2.5] * 5), None),
    ],
)
def test_tjm_saves_declared_or_common_values(column, declaration, tmp_path):
    model = learn_column(column, declaration)
    model.save(tmp_path / "first")
    tjm.load(tmp_path / "first").save(tmp_path / "second")
    assert tjm.load(tmp_path / "second").predict("planted").equals(model.predict("planted"))


@pytest.mark.parametrize(
    ("background", "alternatives"),
    [
        (draw_counts(2), (43, 57, 66)),
        (-draw_counts(2), (-43, -57, -66)),
        (np.resize([0, 1, 2, 30, 31], ROW_COUNT), (11, 17, 23)),
    ],
)
def test_tjm_header_does_not_depend_on_rare_count(background, alternatives, tmp_path):
    headers = []
    for value in alternatives:
        learn_column(prepend_values(background, value)).save(tmp_path / "model")
        headers.append(read_header(tmp_path / "model")["variates"])
    assert headers[0] == headers[1] == headers[2]


def test_tjm_distribution_has_no_peak_at_rare_count(tmp_path):
    learn_column(prepend_values(draw_counts(2), 57), max_sweeps=2_000).save(tmp_path / "model")
    probabilities = tjm.load(tmp_path / "model").distribution("planted", values=range(50, 65)).value
    assert probabilities.is_monotonic_decreasing


def test_tjm_scale_does_not_hold_a_quartile():
    rng = np.random.default_rng(1)
    values = rng.uniform(5, 9, 201) * (np.arange(201) % 2)
    scale = tjm.prior(pd.DataFrame({"dose": values}), draws=20).schema["dose"].scale
    quartiles = scale.transform(np.quantile(values, [0.25, 0.75]))
    assert np.ptp(quartiles) != pytest.approx(4.266, abs=1e-6)


@pytest.mark.parametrize("load_table", [datasets.pbc, datasets.synthetic_mci])
def test_tjm_saves_bundled_tables(load_table, tmp_path):
    tjm.prior(load_table(), draws=20).save(tmp_path / "model")


@pytest.mark.parametrize("fit", [study.fit, study.fit_subtypes])
@pytest.mark.parametrize(
    "covariate", [prepend_values(["a", "b"] * 100, "kuru", "kuru"), prepend_values(0.0, 37.5, 12.0)]
)
def test_ebm_save_raises_for_rare_covariate_value(fit, covariate, tmp_path):
    table = study.create_cohort(ROW_COUNT).sort_values("diagnosis").assign(planted=covariate)
    assert_save_raises(fit(table, covariates=["planted"]), tmp_path)


def test_ebm_save_raises_for_rare_level_that_no_control_holds(tmp_path):
    table = study.create_cohort(ROW_COUNT).sort_values("diagnosis", ascending=False)
    table["planted"] = prepend_values(["b", "c"] * 100, "a")
    assert_save_raises(study.fit(table, covariates=["planted"]), tmp_path)


def test_ebm_save_raises_for_sparse_biomarker(tmp_path):
    table = study.create_cohort(ROW_COUNT).sort_values("diagnosis", ignore_index=True)
    table.loc[table.index[3:][table["diagnosis"][3:] == "Control"], "amyloid"] = np.nan
    assert_save_raises(study.fit(table), tmp_path, "amyloid")


def test_ebm_save_raises_for_rare_diagnosis(tmp_path):
    table = study.create_cohort(ROW_COUNT).assign(
        diagnosis=prepend_values("Control", *["kuru"] * 4)
    )
    assert_save_raises(study.fit(table), tmp_path, "diagnosis")


def test_ebm_scale_does_not_hold_a_quantile(tmp_path):
    table = study.create_cohort(ROW_COUNT)
    table["tau"] = np.random.default_rng(1).lognormal(3, 0.8, ROW_COUNT).round()
    study.fit(table, covariates=[]).save(tmp_path / "model")
    ebm.load(tmp_path / "model").save(tmp_path / "copy")
    with np.load(tmp_path / "copy") as archive:
        skews, centers, units = (archive[f"scale.{key}"] for key in ("bends", "pivot", "unit"))
    index = study.MARKERS.index("tau")
    assert skews[index]
    # Interpolated quantiles of integers would be multiples of 1/40.
    for statistic in (centers[index], 1.349 * units[index]):
        assert 40 * statistic != pytest.approx(round(40 * statistic), abs=1e-6)

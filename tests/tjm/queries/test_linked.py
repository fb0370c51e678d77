"""Linked variates, against SciPy's multivariate normal and a known distribution."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

from clinbayes import tjm
from clinbayes.tjm.queries.outliers import MahalanobisDetector
from naive import tjm as naive

COVARIANCE = np.array([[1, 0.9, 0.5], [0.9, 1, 0.3], [0.5, 0.3, 1]])


SHIFT = np.array([0.8, 0.2, 0.3])


SLOPES = np.linalg.solve(COVARIANCE, SHIFT)


def generate_cohort(rows, seed=1):
    """Synthetic patients whose outcome depends on the small difference between two measurements."""
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < 0.5
    x = rng.multivariate_normal([0, 0, 0], COVARIANCE, rows) + np.outer(ill - 0.5, SHIFT)
    return pd.DataFrame(x, columns=list("abc")).assign(ill=ill, left=rng.random(rows) < 0.5)


def compute_risk(table):
    return expit(table[list("abc")] @ SLOPES)


@pytest.fixture(scope="module")
def model():
    return tjm.learn(generate_cohort(500), seed=1)


@pytest.fixture(scope="module")
def thinned_model(model):
    mixture = model.rao_blackwellized_draws.thin(4, 16)
    return replace(model, rao_blackwellized_draws=mixture, posterior_draws=mixture)


def transform_cells(model, **cells):
    schema = model.schema
    return {schema.index[n]: schema[n].scale.transform(np.array(x)) for n, x in cells.items()}


def test_linked_and_grouping_variates_are_selected(model):
    assert (model.linked, model.pivot) == (list("abc"), "ill")
    assert model.converged and model.occupied.max() <= model.components


def test_independent_and_bimodal_variates_are_not_linked():
    rng, table = np.random.default_rng(1), generate_cohort(500)
    table["noise"] = rng.normal(size=500)
    table["bimodal"] = 8 * (rng.random(500) < 0.5) + rng.normal(size=500) + table.a
    with pytest.warns(UserWarning, match="NOT converged"):
        assert tjm.learn(table, seed=1, max_sweeps=20).linked == list("abc")


def test_suppressor_effect_is_learned_among_noise_variates():
    others = pd.DataFrame(np.random.default_rng(2).random((500, 6)) < 0.5, columns=list("uvwxyz"))
    model, new = tjm.learn(generate_cohort(500).join(others), seed=1), generate_cohort(200, seed=2)
    assert (model.predict("ill", new)[True] - compute_risk(new)).abs().mean() < 0.06


@pytest.mark.parametrize("names", ["a", "bc", "abc"])
def test_densities_match_scipy(thinned_model, names):
    point = {name: 0.3 * index - 0.2 for index, name in enumerate(names)}
    log_jacobian = sum(
        thinned_model.schema[n].scale.compute_log_jacobian(np.array(x)) for n, x in point.items()
    )
    expected = np.exp(
        naive.compute_linked_log_frequency(
            thinned_model.rao_blackwellized_draws, transform_cells(thinned_model, **point)
        )
        + log_jacobian
    )
    total = np.exp(naive.compute_log_frequency(thinned_model.rao_blackwellized_draws))
    np.testing.assert_allclose(thinned_model.probability(point).draws, expected / total, rtol=1e-8)
    first, *others = names
    rest = {name: point[name] for name in others}
    chained = thinned_model.probability({first: point[first]}, rest).value
    chained *= thinned_model.probability(rest).value if rest else 1
    assert chained == approx(expected.sum() / total.sum())


@pytest.mark.parametrize("b", [(0.5, 1.0), (0.5, np.inf)])
def test_ranges_match_scipy_in_every_draw(thinned_model, b):
    box = transform_cells(thinned_model, a=(-np.inf, 0.8), b=b)
    expected = np.exp(
        naive.compute_linked_log_frequency(thinned_model.rao_blackwellized_draws, None, box)
    )
    event = {"a": tjm.below(0.8), "b": b if b[1] < np.inf else tjm.above(b[0])}
    result = thinned_model.probability(event)
    np.testing.assert_allclose(result.draws, expected, atol=0.005)
    assert result.value == approx(expected.mean(), abs=0.001)
    chained = thinned_model.probability({"a": event["a"]}, {"b": event["b"]}).value
    assert chained * thinned_model.probability({"b": event["b"]}).value == approx(
        expected.mean(), abs=0.001
    )


def test_suppressor_effect_is_learned(model):
    new = generate_cohort(300, seed=2)
    assert (model.predict("ill", new)[True] - compute_risk(new)).abs().mean() < 0.05


def test_means_quantiles_and_samples_follow_the_regression(model):
    given, centre, sd = {"b": 1.1, "ill": True}, 0.4 + 0.9 * (1.1 - 0.1), np.sqrt(1 - 0.81)
    assert model.mean("a", given).value == approx(centre, abs=0.1)
    result = model.quantiles("a", [0.16, 0.84], given)
    np.testing.assert_allclose(result, [centre - sd, centre + sd], atol=0.12)
    rows = model.sample(40_000, given, seed=1)
    np.testing.assert_allclose(rows.b, 1.1)
    np.testing.assert_allclose(rows.a.quantile([0.16, 0.84]), result, atol=0.015)
    partial = (0.5 - 0.9 * 0.3) / np.sqrt((1 - 0.81) * (1 - 0.09))
    assert rows.a.corr(rows.c) == approx(partial, abs=0.1)


def test_random_imputation_keeps_the_correlations(model):
    filled = model.impute(
        generate_cohort(600, seed=2).assign(a=np.nan, c=np.nan), random=True, seed=1
    )
    truth = COVARIANCE + np.outer(SHIFT, SHIFT) / 4
    truth /= np.sqrt(np.outer(np.diag(truth), np.diag(truth)))
    np.testing.assert_allclose(filled[list("abc")].corr(), truth, atol=0.15)
    assert filled.a.corr(filled.b) == approx(truth[0, 1], abs=0.04)


def test_information_between_linked_variates(model):
    result = model.mutual_information("a", "b", {"ill": True}).value
    assert result == approx(-0.5 * np.log2(1 - 0.81), abs=0.15)


def test_single_row_matches_batch(model):
    rows = (
        generate_cohort(12, seed=2)
        .astype(object)
        .mask(np.random.default_rng(1).random((12, 5)) < 0.3)
    )
    rows.loc[:3, "a"], rows.loc[2:5, "b"] = tjm.above(0.0), tjm.between(-1.0, 1.0)
    single = [model.probability({"ill": True}, row).value for _, row in rows.iterrows()]
    np.testing.assert_allclose(model.predict("ill", rows)[True], single)


def test_rounded_and_missing_cells_are_learned():
    rng, table = np.random.default_rng(1), generate_cohort(800).round(1)
    table = table.astype({"ill": "boolean"}).mask(rng.random(table.shape) < 0.15)
    model, new = tjm.learn(table, seed=1), generate_cohort(300, seed=2).round(1)
    assert model.pivot == "ill"
    assert (model.predict("ill", new)[True] - compute_risk(new)).abs().mean() < 0.06
    ends = model.schema["a"].scale.transform(np.array([0.45, 0.55]))
    exact = naive.compute_log_frequency(
        model.rao_blackwellized_draws, intervals=[(model.schema.index["a"], *ends)]
    )
    proportions = model.predict("ill")
    assert model.likelihood("ill", {"a": 0.5}) @ proportions == approx(
        np.exp(exact).mean(), rel=1e-3
    )


def test_collinear_columns_are_learned():
    table, new = (
        t.assign(copy=t.a, total=t.a + t.c)
        for t in (generate_cohort(400), generate_cohort(200, seed=2))
    )
    model = tjm.learn(table, seed=1)
    assert (model.predict("ill", new)[True] - compute_risk(new)).abs().mean() < 0.07


def test_multivariate_outlier_is_flagged(model):
    assert not model.probability({"ill": True}, generate_cohort(500, seed=2)).unusual.any()
    with pytest.warns(tjm.UnusualPatientWarning, match="do not go together"):
        assert model.probability({"ill": True}, {"a": 2.5, "b": -2.5}).unusual


def test_distances_match_the_true_covariance(model):
    patients = generate_cohort(50, seed=2)[list("abc")].mask(np.eye(50, 3, dtype=bool))
    result = MahalanobisDetector.from_mixture(
        model.schema, model.rao_blackwellized_draws
    ).compute_squared_distances(model.schema.encode(patients), 50)
    total = pd.DataFrame(COVARIANCE + np.outer(SHIFT, SHIFT) / 4, list("abc"), list("abc"))
    known = (row.dropna() for _, row in patients.iterrows())
    expected = [x @ np.linalg.solve(total.loc[x.index, x.index], x) for x in known]
    np.testing.assert_allclose(result, expected, rtol=0.3, atol=0.4)


def test_conditional_mean_extrapolates_linearly(model):
    with pytest.warns(tjm.UnusualPatientWarning):
        means = model.mean("a", pd.DataFrame({"b": [1e3, 2e3, -1e3]})).value
    assert means[1] == approx(2 * means[0], rel=0.05) and means[2] < -300


def test_nearly_exact_relation_is_imputed_to_within_its_noise():
    x = np.arange(1, 101)
    table = pd.DataFrame({"x": x, "y": 2 * x + np.random.default_rng(1).normal(size=100)})
    model = tjm.learn(table, variates={"x": "integer"}, seed=1)
    imputed = model.impute(table.assign(y=np.nan), random=True, seed=1)
    assert np.sqrt(((imputed.y - table.y) ** 2).mean()) < 2.5

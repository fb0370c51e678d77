"""A named outcome's predictions, on synthetic data with known truth."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

from clinbayes import tjm


def test_every_predictor_of_a_wide_table_counts(rng):
    wide = pd.DataFrame(rng.normal(size=(300, 24)) + rng.normal(size=(300, 1))).add_prefix("x")
    truth = stats.norm.cdf(wide.x3 - wide.x17)
    model = tjm.learn(wide.assign(y=rng.random(300) < truth), outcome="y", seed=1)
    assert np.abs(model.predict("y", wide)[True] - truth).mean() < 0.09
    # Given x3 alone, x3 - x17 is normal with mean x3 / 2 and variance 3 / 2.
    risks = model.predict("y", pd.DataFrame({"x3": [-2.0, 2.0]}))[True]
    np.testing.assert_allclose(risks, stats.norm.cdf(np.array([-1, 1]) / np.sqrt(2.5)), atol=0.08)
    with pytest.raises(ValueError, match="banana"):
        model.predict("y", {"x9": "banana"})


def test_additive_risks_are_calibrated_in_the_extreme_tenths(rng):
    table = pd.DataFrame(rng.normal(size=(2_600, 8))).add_prefix("x")
    truth = special.expit(0.7 * table.sum(axis=1))
    model = tjm.learn(table.assign(y=rng.random(2_600) < truth)[:600], outcome="y", seed=1)
    risks = model.predict("y", table[600:])[True].sort_values()
    for tenth in risks[:200], risks[-200:]:
        assert tenth.mean() == approx(truth[tenth.index].mean(), abs=0.03)


def test_interaction_without_main_effects_is_learned(rng):
    table = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    truth = special.expit(3 * table.a * table.b)
    model = tjm.learn(table.assign(y=rng.random(400) < truth), outcome="y", seed=1)
    assert np.abs(model.predict("y", table)[True] - truth).mean() < 0.08


def test_missing_predictors_do_not_widen_a_sharp_relation(rng):
    x = np.arange(1.0, 201)
    table = pd.DataFrame({"x": np.where(x % 5 == 0, np.nan, x), "y": 2 * x + rng.normal(size=200)})
    model = tjm.learn(table, variates={"x": "integer"}, outcome="y", seed=1)
    np.testing.assert_allclose(model.quantiles("y", [0.16, 0.84], {"x": 101}), [201, 203], atol=0.8)
    assert (model.impute(table, random=True, seed=1).x - x).abs().mean() < 1


def test_survival_is_right_for_the_oldest(rng):
    """Gompertz mortality, in which a few early deaths dominate the log of the time."""
    age = (50 + rng.gamma(2, 7, 1_000)).clip(max=100).round()
    rate = 0.003 * np.exp(0.1 * (age - 50))
    years = pd.Series(np.log1p(0.1 * rng.exponential(1 / rate)) / 0.1, name="years")
    table = pd.DataFrame({"age": age, "years": tjm.censor(years.clip(upper=14), right=years > 14)})
    model, truth = tjm.learn(table, seed=1), np.exp(-rate * np.expm1(1) / 0.1)
    assert model.outcomes == ["years"]
    survival = model.survival("years", [10], table)[10]
    for rows in age >= 85, age < 55:
        assert survival[rows].mean() == approx(truth[rows].mean(), abs=0.04)


@pytest.fixture(scope="module")
def prevalent_cohort():
    """People who enter at various ages, if still alive. Men have twice the hazard."""
    rng = np.random.default_rng(1)
    is_male, entry = rng.random(1_200) < 0.5, rng.uniform(60, 85, 1_200)
    age = 60 + rng.exponential(np.where(is_male, 10, 20))
    ages = tjm.censor(pd.Series(np.minimum(age, entry + 8)), right=age > entry + 8)
    return pd.DataFrame({"male": is_male, "entry": entry, "age": ages})[age > entry]


def compute_product_limit(cohort, start, times):
    """Survival from `start`, in which each person is at risk only after entry."""
    exits = np.array([getattr(cell, "low", cell) for cell in cohort.age])
    deaths = np.array([cell for cell in cohort.age if isinstance(cell, float) and cell > start])
    at_risk = ((cohort.entry.to_numpy() < deaths[:, None]) & (deaths[:, None] <= exits)).sum(axis=1)
    return [np.prod(1 - (deaths <= time) / at_risk) for time in times]


def test_delayed_entry_removes_immortal_time(prevalent_cohort):
    model = tjm.learn(prevalent_cohort, entry="entry", seed=1)
    assert list(model.variates.index) == ["male", "age"]
    for is_male, group in prevalent_cohort.groupby("male"):
        survival = model.survival("age", [75, 85], {"male": is_male, "age": tjm.above(65)}).value
        np.testing.assert_allclose(survival, compute_product_limit(group, 65, [75, 85]), atol=0.05)


def test_delayed_entry_needs_no_predictor(prevalent_cohort):
    group = prevalent_cohort[:300].drop(columns="male")
    model = tjm.learn(group, entry="entry", seed=1)
    assert model.survival("age", [60]).value.item() == approx(1)
    survival = model.survival("age", [80], {"age": tjm.above(65)}).value
    np.testing.assert_allclose(survival, compute_product_limit(group, 65, [80]), atol=0.05)


@pytest.mark.parametrize("value", [np.nan, 200])
def test_impossible_entry_is_rejected(prevalent_cohort, value):
    table = prevalent_cohort.copy()
    table.loc[table.index[3], "entry"] = value
    with pytest.raises(ValueError, match=rf"'entry' is {value} in row {table.index[3]}"):
        tjm.learn(table, entry="entry")


@pytest.mark.filterwarnings("ignore::clinbayes.ConvergenceWarning")
def test_constant_outcome_or_predictor_is_accepted(rng):
    table = pd.DataFrame({"x": rng.normal(size=30), "site": "A", "dose": 3.5})
    assert tjm.learn(table, outcome="dose", seed=1, max_sweeps=60).mean("dose").value == approx(3.5)
    model = tjm.learn(table[["x", "site"]], outcome="x", seed=1, max_sweeps=60)
    assert model.mean("x").value == approx(table.x.mean(), abs=0.15)

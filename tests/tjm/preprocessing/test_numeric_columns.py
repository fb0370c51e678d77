from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from clinbayes import tjm

UNBOUNDED = {
    "rounded normal": lambda rng, size: rng.normal(1, 0.18, size).round(1),
    "coarsely rounded normal": lambda rng, size: rng.normal(5, 0.1, size).round(1),
    "finely rounded normal": lambda rng, size: rng.normal(70, 8, size).round(),
    "sparse Poisson": lambda rng, size: rng.poisson(0.6, size),
    "Poisson": lambda rng, size: rng.poisson(3, size),
    "negative binomial": lambda rng, size: rng.negative_binomial(2, 0.6, size),
    "geometric": lambda rng, size: rng.geometric(0.6, size),
}


BOUNDED = {
    "uniform rating": (lambda rng: rng.integers(1, 6, 200), 1, 5),
    "tapering rating": (lambda rng: rng.choice(5, 200, p=[0.1, 0.2, 0.4, 0.2, 0.1]) + 1, 1, 5),
    "centred rating": (lambda rng: rng.integers(-2, 3, 200), -2, 2),
    "cognitive test": (lambda rng: rng.normal(26, 4, 500).round().clip(0, 30), None, 30),
    "assay limits": (lambda rng: rng.normal(size=200).clip(-1, 1.5), -1, 1.5),
}


def describe_samples(generate, sample_count):
    columns = {seed: generate(np.random.default_rng(seed)) for seed in range(sample_count)}
    return tjm.describe(pd.DataFrame(columns))


@pytest.mark.parametrize("name", UNBOUNDED)
def test_sample_maximum_is_seldom_a_ceiling(name):
    ceilings = [
        describe_samples(partial(UNBOUNDED[name], size=size), 50)["high"].notna()
        for size in (40, 200, 1000)
    ]
    assert np.mean(ceilings) <= 0.04


@pytest.mark.parametrize("name", BOUNDED)
def test_true_bounds_are_inferred(name):
    generate, low, high = BOUNDED[name]
    result = describe_samples(generate, 30)
    assert (result["high"] == high).mean() >= 0.9
    assert low is None or (result["low"] == low).mean() >= 0.9


@pytest.fixture(scope="module")
def bounds_table():
    rng = np.random.default_rng(1)
    creatinine = rng.normal(1, 0.18, 200).round(1)
    return pd.DataFrame(
        {
            "ill": rng.random(200) < 1 / (1 + np.exp(6 * (1.1 - creatinine))),
            "creatinine": creatinine,
            "visits": rng.poisson(2, 200),
            "rating": rng.integers(1, 6, 200),
            "dose": 2.5,
        }
    )


@pytest.fixture(scope="module")
def bounds_model(bounds_table):
    return tjm.learn(bounds_table, seed=1)


@pytest.mark.parametrize("name", ["creatinine", "visits"])
def test_probability_above_maximum_is_small_and_positive(bounds_model, bounds_table, name):
    estimate = bounds_model.probability({name: tjm.above(bounds_table[name].max())})
    low, high = estimate.interval()
    assert 0 < low < estimate.value < high < 0.04


@pytest.mark.filterwarnings("ignore::clinbayes.tjm.UnusualPatientWarning")
def test_values_above_maximum_are_distinguished(bounds_model):
    risks = bounds_model.predict("ill", pd.DataFrame({"creatinine": [1.5, 1.7, 1.9]}))[True]
    assert risks.round(3).is_unique


def test_count_without_ceiling_can_be_predicted(bounds_model, bounds_table):
    probabilities = bounds_model.predict("visits")
    assert probabilities.index.max() > bounds_table["visits"].max()
    assert probabilities[2] == approx(bounds_model.probability({"visits": 2}).value, abs=1e-3)
    accuracy = bounds_model.accuracy("visits", ["ill"], samples=2000)
    assert accuracy.value == approx(probabilities.max(), abs=0.03)


@pytest.mark.parametrize(
    ("name", "value"), [("rating", 6), ("rating", 0), ("visits", -1), ("dose", 2.6)]
)
def test_value_beyond_inferred_bound_is_flagged(bounds_model, bounds_table, name, value):
    given = {name: value}
    for query in (
        partial(bounds_model.predict, "ill", given),
        partial(bounds_model.quantiles, "creatinine", given=given),
        partial(bounds_model.sample, 1, given),
        partial(bounds_model.impute, given, random=True),
        partial(tjm.prior(bounds_table, draws=40, seed=1).predict, "ill", given),
    ):
        with pytest.warns(tjm.UnusualPatientWarning, match=f"{name}.*inferred bound"):
            query()


def test_unbounded_count_prediction_matches_each_value(bounds_model):
    probabilities = bounds_model.predict("visits")
    exact = bounds_model.distribution("visits", values=probabilities.index).value
    assert probabilities.sum() == approx(1)
    np.testing.assert_allclose(probabilities, exact, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::clinbayes.tjm.UnusualPatientWarning")
@pytest.mark.parametrize("offset", [0, 5])
def test_predict_rejects_condition_beyond_listed_values(bounds_model, offset):
    given = {"visits": tjm.at_least(bounds_model.predict("visits").index[-1] + offset)}
    with pytest.raises(ValueError, match="predict lists 'visits' from 0 to"):
        bounds_model.predict("visits", given)


@pytest.mark.parametrize(
    ("limit", "measured"),
    [(50, [50]), (50, [73.2]), (50, [120]), (50, [120, 190]), (50, [30]), (0, [1.5])],
)
def test_detection_limit_does_not_imply_rounding(limit, measured):
    table = pd.DataFrame({"load": [tjm.below(limit)] * 40 + measured})
    assert tjm.describe(table).loc["load", "kind"] == "continuous"
    model = tjm.learn(table, seed=1)
    assert model.probability({"load": tjm.below(limit)}).value > 0.85

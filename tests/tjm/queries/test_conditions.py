"""Conditions on the queried variate, and the containers that hold a query's arguments."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from clinbayes import tjm

CONTAINERS = [dict, pd.Series, lambda patient: pd.DataFrame([patient])]


SEQUENCES = [tuple, np.array, pd.Index, pd.Series, pd.array, lambda v: dict.fromkeys(v).keys()]


RANGES = {
    "marker": tjm.above(2),
    "age": (70, 75),
    "seconds": tjm.at_least(90),
    "score": tjm.between(1, 3),
}


def flatten_values(result):
    return np.ravel(getattr(result, "value", result))


@pytest.mark.parametrize("convert", CONTAINERS)
def test_survival_conditions_on_range_in_any_container(each_model, convert):
    marginal = each_model.survival("marker", [2, 4], {"ill": "yes"}).value
    given = convert({"ill": "yes", "marker": tjm.above(2)})
    expected = [1, marginal[4] / marginal[2]]
    assert flatten_values(each_model.survival("marker", [2, 4], given)) == approx(expected)
    event = {"marker": tjm.above(4)}
    assert flatten_values(each_model.probability(event, given)) == approx(expected[1:])
    density = each_model.distribution("marker", {"ill": "yes"}, 3).value[3] / marginal[2]
    assert flatten_values(each_model.distribution("marker", given, [1, 3])) == approx([0, density])


@pytest.mark.parametrize("name", RANGES)
def test_mean_and_quantiles_match_conditional_sample(each_model, name):
    patient = {"ill": "yes", name: RANGES[name]}
    values = each_model.sample(100_000, patient, seed=1)[name]
    for convert in CONTAINERS:
        mean = flatten_values(each_model.mean(name, convert(patient)))
        assert mean == approx([values.mean()], abs=4 * values.sem())
        quantile = flatten_values(each_model.quantiles(name, [0.3], convert(patient)))
        assert quantile == approx([values.quantile(0.3)], rel=0.01)


@pytest.mark.parametrize("convert", CONTAINERS)
@pytest.mark.parametrize(
    ("name", "condition"), [("blood", ["B", "O"]), ("grade", tjm.at_least("fair"))]
)
def test_level_queries_condition_on_subset(each_model, convert, name, condition):
    given, mask = convert({"age": 75, name: condition}), np.array([0, 1, 1])
    marginal = each_model.predict(name, {"age": 75})
    expected = marginal.to_numpy() * mask / (marginal @ mask)
    assert flatten_values(each_model.predict(name, given)) == approx(expected)
    assert flatten_values(each_model.distribution(name, given)) == approx(expected)
    likelihood = each_model.likelihood(name, {"age": 75}).to_numpy() * mask
    assert flatten_values(each_model.likelihood(name, given)) == approx(likelihood)
    prior = pd.Series([0.5, 0.3, 0.2], marginal.index)
    expected = prior.to_numpy() * likelihood / (prior @ likelihood)
    assert flatten_values(each_model.predict(name, given, prior[::-1])) == approx(expected)
    estimate = each_model.probability({name: marginal.index[2]}, given, prior)
    assert flatten_values(estimate) == approx(expected[2:])
    with pytest.raises(ValueError, match=f"prior is 0 for every level of '{name}'"):
        each_model.predict(name, given, pd.Series([1, 0, 0], marginal.index))


@pytest.mark.parametrize("name", ["marker", "score"])
def test_each_row_has_its_own_condition(each_model, name):
    conditions = [tjm.above(2), None, (1, 3), tjm.above(2)]
    patients = pd.DataFrame({"ill": ["yes", "no", "yes", "no"], name: conditions}, [7, 3, 3, 1])
    for query in (
        lambda given: each_model.survival(name, [1, 2, 4], given),
        lambda given: each_model.quantiles(name, given=given),
        lambda given: each_model.mean(name, given),
        lambda given: each_model.probability({name: tjm.above(3)}, given),
    ):
        expected = [flatten_values(query(patient)) for patient in patients.to_dict("records")]
        assert flatten_values(query(patients)) == approx(np.ravel(expected))


@pytest.mark.parametrize("right", [True, [True, False, True]])
def test_censored_outcome_does_not_leak_into_its_prediction(each_model, table, right):
    patients = table[:3].assign(marker=tjm.censor(table.marker[:3], right=right))
    patients = pickle.loads(pickle.dumps(patients))
    for given, predictors in (
        (patients, patients.drop(columns="marker")),
        (patients.iloc[0], patients.iloc[0].drop("marker")),
    ):
        expected = flatten_values(each_model.survival("marker", [0.3, 2], predictors))
        assert flatten_values(each_model.survival("marker", [0.3, 2], given)) == approx(expected)


@pytest.mark.parametrize(
    ("outcome", "predictor", "given"),
    [
        ("grade", "ill", {"grade": ["fair", "severe"]}),
        ("ill", "score", {"score": (2, 4)}),
        ("age", "ill", {"age": (70, 73)}),
        ("ill", "age", {"age": (70, 73)}),
    ],
)
def test_entropy_conditions_on_range_of_named_variate(each_model, outcome, predictor, given):
    counts = each_model.sample(100_000, given, seed=1).value_counts([predictor, outcome])
    counts = counts[counts > 0]
    conditional = counts / counts.groupby(predictor).transform("sum")
    expected = -(counts @ np.log2(conditional)) / counts.sum()
    estimate = each_model.entropy(outcome, predictor, pd.Series(given), samples=10_000)
    assert estimate.value == approx(expected, abs=0.015)


def test_censored_predictor_is_used(each_model):
    given = tjm.censor(pd.Series([3.0], name="marker"), right=True).to_frame()
    expected = flatten_values(each_model.predict("ill", {"marker": tjm.above(3)}))
    assert flatten_values(each_model.predict("ill", given)) == approx(expected)


@pytest.mark.parametrize("observation", [1.5, tjm.Range(1, 2, censored=True)])
def test_mixed_conditions_and_observations_are_rejected(model, observation):
    with pytest.raises(ValueError, match=r"'marker' holds the condition > 2 .* drop the column"):
        model.survival("marker", [3], pd.DataFrame({"marker": [observation, tjm.above(2)]}))


def test_binned_column_matches_its_rows(model):
    patients = pd.DataFrame({"age": pd.cut([65, 75], [60, 70, 80])})
    expected = flatten_values(model.predict("ill", patients.iloc[1]))
    assert model.predict("ill", patients).iloc[1].to_numpy() == approx(expected)


@pytest.mark.parametrize("convert", CONTAINERS)
def test_impute_rejects_misspelt_name(model, convert):
    with pytest.raises(ValueError, match="no variate 'agee'"):
        model.impute(convert({"agee": 70}))


@pytest.mark.parametrize("convert", SEQUENCES)
def test_lists_may_be_any_sequence(model, convert):
    for query, values in (
        (lambda v: model.survival("marker", v), [1.0, 2.0]),
        (lambda v: model.quantiles("marker", v), [0.2, 0.8]),
        (lambda v: model.distribution("blood", values=v), ["O", "A"]),
        (lambda v: model.predict("ill", {"blood": v}), ["O", "A"]),
        (lambda v: model.accuracy("ill", v, samples=100), ["blood", "grade"]),
    ):
        assert flatten_values(query(convert(values))) == approx(flatten_values(query(values)))


def test_event_rows_are_matched_by_label(model, table):
    rows = table[:6]
    expected = model.probability(rows[["ill"]], rows).value
    pd.testing.assert_series_equal(model.probability(rows[["ill"]][::-1], rows).value, expected)
    with pytest.raises(ValueError, match="event has 5 entries for the 6 of given"):
        model.probability(rows[["ill"]][:5], rows)
    with pytest.raises(ValueError, match="event lacks the label 0"):
        model.probability(table[["ill"]][1:7], rows)

"""Information and utility against exact sums over a fixed mixture."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from naive import tjm as naive


def compute_joint(model, outcome, given=None):
    """P(outcome, grade and score), with a row for each level of the outcome."""
    levels = [model.schema[name].levels for name in (outcome, "grade", "score")]
    grid = pd.MultiIndex.from_product(levels, names=[outcome, "grade", "score"]).to_frame(False)
    return model.probability(grid, given).value.to_numpy().reshape(len(levels[0]), -1)


@pytest.fixture(scope="module")
def constant_model(each_model):
    mixture = each_model.rao_blackwellized_draws.take_draws(np.zeros(400, int))
    return replace(each_model, rao_blackwellized_draws=mixture, posterior_draws=mixture)


@pytest.mark.parametrize("given", [None, {"marker": 2.0}])
@pytest.mark.parametrize("is_constant", [True, False])
def test_mutual_information_is_exact_within_its_error(
    constant_model, each_model, is_constant, given
):
    model = constant_model if is_constant else each_model
    exact = naive.compute_mutual_information(compute_joint(model, "ill", given))
    result = model.mutual_information(["ill"], ["grade", "score"], given)
    assert result.value == approx(exact, abs=4 * result.error)
    assert result.error < 0.003


def test_mutual_information_between_sets(constant_model):
    names = ["ill", "blood", "grade", "score"]
    grid = pd.MultiIndex.from_product([constant_model.schema[n].levels for n in names], names=names)
    joint = constant_model.probability(grid.to_frame(False)).value.to_numpy().reshape(6, -1)
    result = constant_model.mutual_information(names[:2], names[2:])
    assert result.value == approx(naive.compute_mutual_information(joint), abs=4 * result.error)


def test_a_continuous_predictor_matches_quadrature(constant_model):
    edges = np.r_[0, np.geomspace(0.05, 50, 300), np.inf]
    bins = pd.DataFrame({"marker": pd.IntervalIndex.from_breaks(edges)})
    joint = np.array([constant_model.probability(bins.assign(ill=y)).value for y in ("no", "yes")])
    result = constant_model.mutual_information("marker", "ill")
    assert result.value == approx(naive.compute_mutual_information(joint), abs=4 * result.error)


def test_entropy_accuracy_and_utility(constant_model):
    joint, predictors = compute_joint(constant_model, "ill"), ["grade", "score"]
    utilities = pd.DataFrame({"yes": [0, 5, 10], "no": [10, 8, 0]})
    for result, exact in [
        (
            constant_model.entropy("ill", predictors),
            -(joint * np.log2(joint / joint.sum(axis=0))).sum(),
        ),
        (constant_model.accuracy("ill", predictors), joint.max(axis=0).sum()),
        (
            constant_model.expected_utility("ill", predictors, utilities),
            (utilities[["no", "yes"]].to_numpy() @ joint).max(axis=0).sum(),
        ),
    ]:
        assert result.value == approx(exact, abs=4 * result.error)


def test_credible_interval_exceeds_monte_carlo_error(model):
    result = model.mutual_information("ill", "score")
    low, high = result.interval()
    assert low < result.value < high and high - low > 20 * result.error
    assert model.mutual_information("ill", "blood").value < 0.01


def test_overlapping_sets_are_rejected(model):
    with pytest.raises(ValueError, match="'ill' is named twice"):
        model.mutual_information("ill", ["ill", "age"])

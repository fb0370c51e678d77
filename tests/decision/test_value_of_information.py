import warnings

import numpy as np
import pandas as pd
import pytest

from clinbayes import case_study, decision, synthetic, tjm
from naive import decisions as naive

POPULATION = synthetic.Population()
UTILITIES = case_study.utilities("Olivia")
GIVEN = {"age": 75.4, "ravlt_rec": 10, "tmt_b": np.nan}


def create_random_problem(seed):
    rng, conditions = np.random.default_rng(seed), ["a", "b", "c"]
    utilities = pd.DataFrame(rng.normal(size=(3, 3)), columns=conditions)
    results = pd.DataFrame(rng.dirichlet([0.5] * 4, size=3).T, columns=conditions)
    return utilities, pd.Series(rng.dirichlet([2] * 3), index=conditions), results


@pytest.mark.parametrize("seed", range(12))
def test_value_matches_policy_enumeration(seed):
    utilities, probabilities, results = create_random_problem(seed)
    test = decision.value_of_test(utilities, probabilities[::-1], results[["b", "c", "a"]], 0.1)
    gain = naive.compute_optimal_policy_utility(utilities, probabilities, results)
    gain -= naive.compute_optimal_action_utility(utilities, probabilities)
    assert (test.value, test.net) == pytest.approx((gain, gain - 0.1), abs=1e-12)


def test_value_is_between_zero_and_value_of_perfect_information():
    for seed in range(60):
        utilities, probabilities, results = create_random_problem(seed)
        test = decision.value_of_test(utilities, probabilities, results)
        prior_utilities = decision.decide(utilities, probabilities).expected
        assert 0 <= test.value <= utilities.max() @ probabilities - prior_utilities.max() + 1e-12
        assert (test.value > 0) == (test.change > 0)
        assert (test.chances @ test.expected).tolist() == pytest.approx(prior_utilities.tolist())


def test_value_matches_worked_example():
    utilities = pd.DataFrame({"well": [10, 8], "ill": [0, 6]}, index=["wait", "treat"])
    scan = pd.DataFrame({"well": [0.8, 0.2, 0], "ill": [0.1, 0.9, 0]}, index=["-", "+", "never"])
    test = decision.value_of_test(utilities, {"well": 0.7, "ill": 0.3}, scan, cost=1)
    assert test.chances.to_dict() == pytest.approx({"-": 0.59, "+": 0.41})
    assert (test.value, test.change) == pytest.approx((0.94, 0.59))
    assert test.interval(0.99).loc["wait"].tolist() == pytest.approx([1.4 / 0.41, 5.6 / 0.59])
    assert test.interval(0.1).loc["wait"].tolist() == pytest.approx([5.6 / 0.59] * 2)
    assert "net -0.06" in repr(test)


def test_invalid_results_and_costs_are_rejected():
    utilities, probabilities, results = create_random_problem(1)
    with pytest.raises(ValueError, match="must sum to 1"):
        decision.value_of_test(utilities, probabilities, results[1:])
    for cost in (-1, np.nan, "free"):
        with pytest.raises(ValueError, match="cost"):
            decision.value_of_test(utilities, probabilities, results, cost)


def compute_exact_value(test, prior):
    """The value of `test` by enumeration of its results."""
    marginal = POPULATION.likelihood(pd.DataFrame([GIVEN])).iloc[0]
    joint = POPULATION.likelihood(
        pd.DataFrame({**GIVEN, test: synthetic.DISCRETIZATIONS[test].values})
    )
    return decision.value_of_test(
        UTILITIES, decision.update(prior, marginal), joint / marginal
    ).value


@pytest.mark.parametrize("prior", [None, {"yes": 0.65, "no": 0.35}])
def test_monte_carlo_value_matches_enumeration(prior):
    costs = {"ravlt_del": 0.3, "tmt_b": 0.0, "hippocampus": 0.5, "apoe4": 0.1}
    ranking = decision.rank_tests(
        POPULATION, UTILITIES, "conversion", GIVEN, costs=costs, prior=prior, draws=20_000, seed=1
    )
    exact = pd.Series(
        {test: compute_exact_value(test, prior or POPULATION.base_rate) for test in costs}
    )
    assert ranking.index.tolist() == (exact - pd.Series(costs)).sort_values().index[::-1].tolist()
    assert ((ranking["value"] - exact).abs() - 4 * ranking["error"]).max() < 1e-12
    assert 0 < ranking["error"].max() < 0.01


def test_fitted_model_matches_population_and_warns_only_for_observed_outliers():
    cohort = synthetic.cohort(600, seed=1)[["conversion", "ravlt_del", "tmt_a"]]
    model = tjm.learn(cohort, seed=1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        learned = decision.rank_tests(model, UTILITIES, "conversion", {}, draws=20_000, seed=1)
    expected = decision.value_of_measuring(
        POPULATION, UTILITIES, "conversion", "ravlt_del", {}, seed=1
    )
    assert learned.index.tolist() == ["ravlt_del", "tmt_a"]
    assert learned.at["ravlt_del", "value"] == pytest.approx(expected.value, abs=0.15)
    with pytest.warns(tjm.UnusualPatientWarning):
        decision.rank_tests(model, UTILITIES, "conversion", {"tmt_a": 38_000}, seed=1)


def test_standard_error_matches_variation_across_seeds():
    tests = [
        decision.value_of_measuring(
            POPULATION, UTILITIES, "conversion", "ravlt_del", GIVEN, draws=1000, seed=seed
        )
        for seed in range(16)
    ]
    standard_deviation = np.std([test.value for test in tests], ddof=1)
    assert 0.6 < np.mean([test.error for test in tests]) / standard_deviation < 1.6


def test_rank_tests_defaults_to_all_unmeasured_variates():
    patients = case_study.patients()
    curtis = decision.rank_tests(
        POPULATION, UTILITIES, "conversion", patients.loc["Curtis"], seed=1
    )
    assert curtis.index.tolist() == ["hippocampus"]
    assert decision.rank_tests(
        POPULATION, UTILITIES, "conversion", patients.loc["Olivia"], seed=1
    ).empty


@pytest.mark.parametrize(
    ("test", "given", "draws", "message"),
    [
        ("age", GIVEN, 100, "'age' is not an unmeasured variate"),
        ("ravlt-del", GIVEN, 100, "Did you mean 'ravlt_del'"),
        ("cft", {"conversion": "yes"}, 100, "among the given values"),
        ("cft", GIVEN, 10**9, "draws must be"),
        ("cft", pd.DataFrame([GIVEN]), 100, "one patient"),
    ],
)
def test_value_of_measuring_rejects_invalid_input(test, given, draws, message):
    with pytest.raises(ValueError, match=message):
        decision.value_of_measuring(POPULATION, UTILITIES, "conversion", test, given, draws=draws)

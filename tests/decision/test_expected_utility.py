import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from clinbayes import case_study, decision

UTILITIES = case_study.utilities("Olivia")
UNIFORM = {"yes": 0.5, "no": 0.5}


def get_outcome_probabilities(p):
    return {"yes": p, "no": 1 - p}


def test_update_matches_published_posterior():
    posterior = decision.update(
        get_outcome_probabilities(0.65), {"no": 1.85685e-11, "yes": 8.97179e-12}
    )
    assert posterior["yes"] == pytest.approx(0.47294, abs=5e-6)


@pytest.mark.parametrize(
    ("name", "expected", "best"),
    [
        ("Olivia", [6.98321, 7.18993, 7.09496, 3.01679], "beta"),
        ("Ariel", [5.27060, 6.16236, 6.58118, 4.72940], "gamma"),
        ("Bianca", [6.98321, 6.49161, 6.39664, 3.01679], "alpha"),
        ("Curtis", [2.97440, 4.78464, 5.89232, 7.02560], "delta"),
    ],
)
def test_decide_matches_published_results(name, expected, best):
    published = case_study.published().loc[name]
    probabilities = get_outcome_probabilities(published["direct"])
    if name == "Ariel":
        likelihood = {"yes": published["likelihood_yes"], "no": published["likelihood_no"]}
        probabilities = decision.update(get_outcome_probabilities(published["prior"]), likelihood)
    choice = decision.decide(case_study.utilities(name), probabilities)
    assert choice.expected.tolist() == pytest.approx(expected, abs=2e-5)
    assert (choice.best, choice.tied) == (best, ()) == (published["best"], ())


@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1, 1e307])
def test_update_is_invariant_to_likelihood_scale(scale):
    posterior = decision.update(get_outcome_probabilities(0.001), {"yes": 9 * scale, "no": scale})
    assert posterior["yes"] == pytest.approx(0.009 / 1.008)


@pytest.mark.parametrize("labels", [(True, False), (1, 0), (2.5, "well")])
def test_non_string_labels_are_accepted(labels):
    diseased, healthy = labels
    utilities = pd.DataFrame({healthy: [10, 8], diseased: [0, 6]})
    posterior = decision.update({diseased: 0.1, healthy: 0.9}, {healthy: 0.1, diseased: 0.9})
    assert decision.decide(utilities, posterior).expected.tolist() == pytest.approx([5, 7])
    assert decision.thresholds(utilities, diseased)["high"].tolist() == [0.25, 1]


@pytest.mark.parametrize(
    ("prior", "likelihood", "message"),
    [
        ({"yes": 65, "no": 35}, UNIFORM, "sum to 1, not 100"),
        ({"yes": 0.65}, {"yes": 1}, "sum to 1, not 0.65"),
        ({"yes": 1.2, "no": -0.2}, UNIFORM, "negative.*-0.2"),
        ({"yes": np.nan, "no": 1}, UNIFORM, "'yes' is missing from the prior"),
        ({"yes": "n/a", "no": 1}, UNIFORM, "'yes' is missing from the prior"),
        ({}, UNIFORM, "No condition"),
        ([0.5, 0.5], UNIFORM, "by condition"),
        (UNIFORM, {"Yes": 1, "no": 1}, "'Yes' in the likelihood.*Did you mean 'yes'"),
        (UNIFORM, {"yes": 1}, "'no' is missing from the likelihood"),
        (UNIFORM, {"yes": -25.0, "no": -24.0}, "negative"),
        (UNIFORM, {"yes": np.inf, "no": 1}, "finite"),
        (get_outcome_probabilities(0), {"yes": 1, "no": 0}, "impossible"),
        (pd.Series([0.5, 0.5], index=["yes", "yes"]), UNIFORM, "more than once"),
    ],
)
def test_update_rejects_invalid_input(prior, likelihood, message):
    with pytest.raises(ValueError, match=message):
        decision.update(prior, likelihood)


@pytest.mark.parametrize(
    ("utilities", "message"),
    [
        (UTILITIES.T, "not one of the conditions"),
        (UTILITIES.assign(dead=0), "'dead' is missing from the probabilities"),
        (UTILITIES.where(UTILITIES != 3), "'yes' is missing from the utilities"),
        (UTILITIES.rename(index={"beta": "alpha"}), "'alpha' appears more than once"),
        (UTILITIES.assign(yes="high"), "'high'"),
        (UTILITIES.iloc[:0], "empty"),
        (UTILITIES.to_numpy(), "DataFrame"),
    ],
)
def test_decide_rejects_invalid_input(utilities, message):
    with pytest.raises(ValueError, match=message):
        decision.decide(utilities, UNIFORM)


@pytest.mark.parametrize(
    "utilities", [UTILITIES, UTILITIES[::-1], UTILITIES * 1e-9, UTILITIES * 0.7 + 1e6]
)
def test_ties_are_invariant_to_row_order_and_utility_scale(utilities):
    choice = decision.decide(utilities, get_outcome_probabilities(1 / 3))
    assert (choice.best, choice.tied) == ("beta", ("beta", "gamma"))
    assert "Tied for best: beta and gamma" in repr(choice)
    assert decision.decide(utilities, get_outcome_probabilities(0.33334)).tied == ()


def test_labels_are_escaped():
    utilities = pd.DataFrame({"$a$": [1, 0], "b": [0, 0]}, index=["<b>|$x$", "_wait"])
    assert "<b>" not in decision.decide(utilities, {"$a$": 1, "b": 0})._repr_markdown_()
    ax = decision.plot_expected_utility(utilities, "$a$", ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().texts] == [r"<b>|\$x\$", " _wait"]
    assert ax.lines[0].get_ydata().tolist() == [0, 1]


def test_thresholds_of_case_study_patients():
    assert decision.thresholds(UTILITIES, "yes")["high"].tolist() == pytest.approx(
        [1 / 4, 1 / 3, 8 / 13, 1]
    )
    bianca = decision.thresholds(case_study.utilities("Bianca"), "yes")
    assert bianca.index.tolist() == ["alpha", "gamma", "delta", "beta"]
    assert bianca["low"].tolist() == pytest.approx([0, 3 / 8, 7 / 12, np.nan], nan_ok=True)


def test_identical_actions_have_equal_intervals():
    intervals = decision.thresholds(
        pd.concat([UTILITIES, UTILITIES[1:2].rename({"beta": "b"})]), "yes"
    )
    assert (
        intervals.loc["b"].tolist()
        == intervals.loc["beta"].tolist()
        == pytest.approx([1 / 4, 1 / 3])
    )


@pytest.mark.parametrize("seed", range(10))
def test_thresholds_match_decide_at_random_probabilities(seed):
    rng = np.random.default_rng(seed)
    utilities = pd.DataFrame(rng.integers(0, 6, (7, 3)), columns=["a", "b", "c"])
    intervals = decision.thresholds(utilities, "b", others={"c": 0.25, "a": 0.75})
    for p in rng.random(20):
        choice = decision.decide(utilities, {"a": 0.75 * (1 - p), "b": p, "c": 0.25 * (1 - p)})
        covering = intervals.index[(intervals["low"] < p) & (p < intervals["high"])]
        assert set(covering) == {choice.best, *choice.tied}


def test_thresholds_rejects_invalid_input():
    with pytest.raises(ValueError, match="pass `others`"):
        decision.thresholds(UTILITIES.assign(dead=0), "yes")
    with pytest.raises(ValueError, match="Did you mean 'yes'"):
        decision.thresholds(UTILITIES, "Yes")


def test_chance_of_being_best_equals_posterior_mass_between_thresholds():
    grid, posterior = (np.arange(20_000) + 0.5) / 20_000, stats.beta(6, 12)
    probabilities = decision.chance_of_being_best(
        UTILITIES, pd.DataFrame(get_outcome_probabilities(grid)), weights=posterior.pdf(grid)
    )
    exact = np.diff(posterior.cdf([0, 1 / 4, 1 / 3, 8 / 13, 1]))
    assert probabilities.tolist() == pytest.approx(exact, abs=2e-4)


def test_tied_actions_divide_draw_weight_equally():
    probabilities = decision.chance_of_being_best(
        UTILITIES, pd.DataFrame(get_outcome_probabilities(np.array([0.25, 1])))
    )
    assert probabilities.tolist() == [0.25, 0.25, 0, 0.5]


@pytest.mark.parametrize("weights", [[1], [0, 0], [1, -1], [1, np.nan]])
def test_invalid_weights_are_rejected(weights):
    with pytest.raises(ValueError, match="weight"):
        decision.chance_of_being_best(UTILITIES, pd.DataFrame([UNIFORM, UNIFORM]), weights)


def test_net_benefit_equals_mean_utility_of_individual_decisions():
    rng = np.random.default_rng(1)
    risks = pd.DataFrame({"model": rng.random(40)})
    happened = risks["model"] > rng.random(40)
    for t, benefit in decision.net_benefit(happened, risks, [0.2, 0.7])["model"].items():
        utilities = pd.DataFrame({True: [0, 1], False: [0, -t / (1 - t)]}, index=["wait", "treat"])
        actions = [decision.decide(utilities, {True: p, False: 1 - p}).best for p in risks["model"]]
        gains = [utilities.at[pair] for pair in zip(actions, happened, strict=True)]
        assert benefit == pytest.approx(np.mean(gains))


@pytest.mark.parametrize(
    ("happened", "risks", "at", "message"),
    [
        (pd.Series([1, 0], index=[1, 2]), [0.2, 0.4], [0.5], "same index"),
        (pd.Series([1, 2]), [0.2, 0.4], [0.5], "0 and 1"),
        (pd.Series([1, 0]), [20, 40], [0.5], "Risks must"),
        (pd.Series([1, 0]), [0.2, 0.4], [1], "thresholds"),
    ],
)
def test_net_benefit_rejects_invalid_input(happened, risks, at, message):
    with pytest.raises(ValueError, match=message):
        decision.net_benefit(happened, pd.DataFrame({"model": risks}), at)

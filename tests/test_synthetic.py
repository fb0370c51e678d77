import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from clinbayes import case_study, synthetic

POPULATION = synthetic.Population()


@pytest.fixture(scope="module")
def samples():
    return POPULATION.sample(100_000, seed=1)


def test_population_matches_published_probabilities():
    assert POPULATION.base_rate["yes"] == pytest.approx(0.463, abs=5e-4)
    risks = POPULATION.predict("conversion", case_study.patients())["yes"]
    assert risks.tolist() == pytest.approx(case_study.published()["direct"].tolist(), abs=0.003)


def test_mutual_information_matches_published_values():
    result = POPULATION.worth(case_study.predictor_sets(), seed=1)
    assert len(result) == 27
    # The paper's own numerical error reaches 0.004 Sh.
    assert (result["information"] - case_study.published_information()).abs().max() < 0.006
    assert result.at["All twelve", "accuracy"] == pytest.approx(0.68, abs=0.02)


def test_predict_matches_empirical_frequencies(samples):
    pair = ["ravlt_del", "apoe4"]
    empirical = (samples["conversion"] == "yes").groupby([samples[name] for name in pair])
    risk = POPULATION.predict("conversion", empirical.size().index.to_frame())["yes"]
    z = (empirical.mean() - risk) / np.sqrt(risk * (1 - risk) / empirical.size())
    assert z.abs().max() < 4


def test_information_and_accuracy_match_empirical_values(samples):
    counts = pd.crosstab([samples["ravlt_del"], samples["gds"]], samples["conversion"])
    marginal_entropies = entropy(counts.sum(axis=0), base=2) + entropy(counts.sum(axis=1), base=2)
    result = POPULATION.worth({"pair": ["ravlt_del", "gds"]}, seed=2).loc["pair"]
    empirical = marginal_entropies - entropy(counts.to_numpy().ravel(), base=2)
    assert result["information"] == pytest.approx(empirical, abs=0.005)
    assert result["accuracy"] == pytest.approx(counts.max(axis=1).sum() / len(samples), abs=0.006)


def test_likelihood_is_normalized_and_marginalizes_missing_values():
    table = pd.DataFrame({"tmt_b": synthetic.DISCRETIZATIONS["tmt_b"].values, "age": np.nan})
    assert POPULATION.likelihood(table).sum().tolist() == pytest.approx([1, 1])


def test_conditional_sampling_matches_rejection_sampling(samples):
    given = {"conversion": "no", "ravlt_del": 0, "gds": 1}
    conditional = POPULATION.sample(20_000, given, seed=1)
    filtered = samples[(samples[list(given)] == pd.Series(given)).all(axis=1)]
    assert (conditional[list(given)] == pd.Series(given)).all(axis=None)
    for name in ("ravlt_imm", "cft", "hippocampus"):
        assert conditional[name].mean() == pytest.approx(
            filtered[name].mean(), abs=4 * filtered[name].sem()
        )


def test_cohort_has_requested_conversion_and_missing_rates():
    cohort = synthetic.cohort(5000, converting=0.3, missing=0.2, seed=1)
    assert (cohort["conversion"] == "yes").sum() == 1500
    assert cohort["tmt_b"].isna().mean() == pytest.approx(0.2, abs=0.02)
    assert (cohort["tmt_b"].max(), cohort["ravlt_del"].min()) == (300, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: synthetic.cohort(10**7), "people must be .* to 1,000,000, not 10000000"),
        (lambda: synthetic.cohort(0), "whole number"),
        (lambda: synthetic.cohort(converting=46.3), "proportion"),
        (lambda: POPULATION.likelihood(pd.DataFrame({"ravlt": [3]})), "no predictor 'ravlt'"),
        (lambda: POPULATION.likelihood(pd.DataFrame({"gds": [9]})), "'gds' has no level 9"),
        (lambda: POPULATION.predict("age", case_study.patients()), "'conversion' alone"),
        (lambda: case_study.utilities("Oliver"), "Did you mean 'Olivia'"),
    ],
)
def test_invalid_input_is_rejected(call, message):
    with pytest.raises(ValueError, match=message):
        call()

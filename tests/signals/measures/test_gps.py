from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from clinbayes import signals
from clinbayes.signals import GammaMixture
from naive import signals as naive

TRUTH = GammaMixture(0.8, 0.2, 6.0, 6.0, 0.15)


def create_counts(n, expected):
    table = pd.DataFrame({"exposure": 0, "event": range(len(n)), "count": n, "E": expected})
    return signals.Counts.from_pairs(table, expected="E")


def simulate_pairs(size):
    rng = np.random.default_rng(1)
    expected = rng.lognormal(-0.5, 1.8, size)
    is_first_component = rng.random(size) < TRUTH.weight
    ratio = np.where(
        is_first_component, rng.gamma(0.8, 1 / 0.2, size), rng.gamma(6.0, 1 / 6.0, size)
    )
    n = rng.poisson(ratio * expected)
    return n[n > 0], expected[n > 0], ratio[n > 0]


def test_fit_recovers_prior_and_intervals_have_nominal_coverage():
    n, expected, ratio = simulate_pairs(100_000)
    ranking = signals.gps(create_counts(n, expected))
    assert astuple(ranking.attrs["prior"]) == pytest.approx(astuple(TRUTH), rel=0.15)
    truth = ratio[ranking["event"]]
    assert (truth < ranking["eb05"]).mean() == pytest.approx(0.05, abs=0.005)
    assert (truth > ranking["eb95"]).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("truncation", ["mixture", "components"])
def test_reference_optimizer_cannot_improve_fit(truncation):
    n, expected, _ = simulate_pairs(5000)
    counts = create_counts(n, expected)
    prior = GammaMixture.fit(counts, truncation=truncation)
    log_likelihood = naive.compute_log_likelihood(prior, n, expected, truncation)
    assert prior.log_likelihood(counts, truncation=truncation) == pytest.approx(
        log_likelihood, abs=1e-7
    )

    def compute_loss(x):
        trial = GammaMixture(*np.exp(x[:4]), special.expit(x[4]))
        return -naive.compute_log_likelihood(trial, n, expected, truncation)

    start = [*np.log(astuple(prior)[:4]), special.logit(prior.weight)]
    assert (
        -optimize.minimize(compute_loss, start, options={"maxiter": 5}).fun < log_likelihood + 0.001
    )


@pytest.mark.parametrize(
    "prior", [TRUTH, GammaMixture(1e-5, 0.12, 2.1, 2.0, 0.1), GammaMixture(1, 0.02, 9e3, 9e3, 0.01)]
)
def test_posterior_matches_reference(prior):
    rng = np.random.default_rng(1)
    n = np.ceil(rng.lognormal(1, 1.5, 40))
    ranking = signals.gps(create_counts(n, n * rng.lognormal(-1, 2, 40)), prior=prior)
    for row in ranking.itertuples():
        expected = naive.compute_gps(prior, row.observed, row.expected)
        assert (row.ebgm, row.eb05, row.eb95) == pytest.approx(expected, rel=1e-5)


def test_single_signal_is_detected_without_prior_collapse():
    rng = np.random.default_rng(1)
    expected = rng.lognormal(1, 1, 3000)
    n = rng.poisson(expected)
    n[0], expected[0] = 25, 2.0
    ranking = signals.gps(create_counts(n, expected))
    assert ranking.query("signal")["event"].tolist() == [0]
    assert ranking["eb95"][0] / ranking["eb05"][0] > 1.5


def test_too_few_pairs_and_invalid_prior_raise():
    with pytest.raises(ValueError, match="at least 50 pairs"):
        signals.gps(create_counts([1, 2], [1.0, 1.0]))
    with pytest.raises(ValueError, match="weight below 1"):
        GammaMixture(1, 1, 1, 1, 1.5)

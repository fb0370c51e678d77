import numpy as np
import pytest
from scipy import special, stats

from clinbayes._core import normal

INTERVALS = [(-np.inf, 0), (-0.2, 0.1), (-3, 1), (0.1, np.inf), (1, 2.5), (-9, -8.99), (30, np.inf)]


@pytest.mark.parametrize(("low", "high"), INTERVALS)
def test_truncated_draws_match_scipy(low, high):
    rng = np.random.default_rng(1)
    draws = [normal.sample_truncated_normal(float(low), float(high), rng) for _ in range(20_000)]
    assert stats.kstest(draws, stats.truncnorm(low, high).cdf).pvalue > 1e-4


@pytest.mark.parametrize(("low", "high"), INTERVALS)
def test_truncated_quantiles_match_scipy(low, high):
    probabilities = np.linspace(0.001, 0.999, 41)
    result = sorted(
        normal.compute_truncated_quantile(float(low), float(high), probability)
        for probability in probabilities
    )
    np.testing.assert_allclose(result, stats.truncnorm(low, high).ppf(probabilities), atol=1e-5)


@pytest.mark.parametrize(("low", "high"), INTERVALS)
def test_interval_masses_match_scipy_far_into_the_tails(low, high):
    rng = np.random.default_rng(1)
    mean, sd, result = rng.normal(0, 20, 500), rng.lognormal(0, 1, 500), np.empty(500)
    normal.compute_log_masses(float(low), float(high), mean, sd, result)
    a, b = (low - mean) / sd, (high - mean) / sd
    inside = np.clip(0, a, b)
    expected = stats.norm.logpdf(inside) - stats.truncnorm.logpdf(inside, a, b)
    np.testing.assert_allclose(result, expected, rtol=1e-8, atol=1e-7)


def test_narrow_masses_match_quadrature_or_are_refused():
    rng, out, accepted_count = np.random.default_rng(1), np.empty(1), 0
    nodes, weights = np.polynomial.legendre.leggauss(60)
    for _ in range(2_000):
        half_width, mean, sd = 10 ** rng.uniform(-6, -0.5), rng.normal(0, 10), rng.lognormal(-1, 1)
        if normal.try_narrow_log_masses(-half_width, half_width, np.r_[mean], np.r_[sd], out):
            logs = stats.norm.logpdf(nodes * half_width, mean, sd)
            expected = special.logsumexp(logs, b=weights * half_width)
            assert out[0] == pytest.approx(expected, abs=1e-9, rel=1e-14)
            accepted_count += 1
    assert 1_000 < accepted_count < 2_000

"""The prior of the gamma-Poisson shrinker, fitted by maximum marginal likelihood.

A `gps` ranking holds a `GammaMixture`, so pickled rankings refer to this module by name.
"""

from dataclasses import astuple, dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.optimize import OptimizeResult, minimize
lazy from scipy.special import betaln, digamma, expit
lazy from scipy.stats import gamma

from clinbayes.signals import constants, terms
from clinbayes.signals.counts import Counts, Pairs, select_pairs

type Truncation = Literal["mixture", "components"]


@dataclass(frozen=True)
class GammaMixture:
    """A prior for observed / expected: a mixture of two gammas, with `weight` on the first.

    Examples
    --------
    >>> GammaMixture(0.2, 0.1, 2, 4, 1 / 3).density([1.0]).round(3).tolist()
    [0.237]
    """

    shape1: float
    rate1: float
    shape2: float
    rate2: float
    weight: float

    def __post_init__(self) -> None:
        if not (all(0 < value < np.inf for value in astuple(self)) and self.weight < 1):
            raise ValueError(f"Shapes and rates must be above 0, and the weight below 1: {self}.")

    @classmethod
    def fit(
        cls, counts: Counts, min_margin: int = 1, *, truncation: Truncation = "mixture"
    ) -> GammaMixture:
        """The prior that maximizes the zero-truncated marginal likelihood of the counts.

        Parameters
        ----------
        counts, min_margin
            As for `bcpnn`. Every reported pair is used, and at least 50 are needed.
        truncation
            "mixture" conditions the whole mixture on a count above zero, as the model implies.
            "components" conditions each gamma separately, as the R package openEBGM does.

        Returns
        -------
        GammaMixture
            The empirical Bayes prior, for `gps`.

        Examples
        --------
        >>> from clinbayes import signals
        >>> counts = signals.simulate(5000, seed=1).reports.count()
        >>> prior = GammaMixture.fit(counts)
        >>> prior.log_likelihood(counts) > GammaMixture(0.2, 0.1, 2, 4, 0.3).log_likelihood(counts)
        True
        """
        return fit_prior(select_pairs(counts, 1, min_margin), truncation)

    def log_likelihood(
        self, counts: Counts, min_margin: int = 1, *, truncation: Truncation = "mixture"
    ) -> float:
        """The zero-truncated log marginal likelihood of `counts`, which `fit` maximizes.

        Parameters
        ----------
        counts, min_margin, truncation
            As for `GammaMixture.fit`.

        Returns
        -------
        float
            The natural logarithm, summed over the reported pairs.

        Examples
        --------
        >>> from clinbayes import signals
        >>> counts = signals.simulate(5000, seed=1).reports.count()
        >>> round(GammaMixture(0.2, 0.1, 2, 4, 0.3).log_likelihood(counts))
        -5228
        """
        pairs = select_pairs(counts, 1, min_margin)
        sample = create_sample(pairs.observed, pairs.expected)
        return -_compute_loss(_to_unconstrained(self), sample, truncation)[0]

    def density(self, ratio: np.ndarray) -> np.ndarray:
        """The prior density at these values of observed / expected.

        Parameters
        ----------
        ratio
            Values of observed / expected.

        Returns
        -------
        ndarray
            The density at each value.

        Examples
        --------
        >>> GammaMixture(1, 1, 1, 2, 0.5).density([0.5, 1.0]).round(3).tolist()
        [0.671, 0.319]
        """
        first = gamma.pdf(ratio, self.shape1, scale=1 / self.rate1)
        second = gamma.pdf(ratio, self.shape2, scale=1 / self.rate2)
        return self.weight * first + (1 - self.weight) * second


class Sample(NamedTuple):
    """Weighted pairs. n = distinct[inverse], so gamma functions need only the distinct counts."""

    n: np.ndarray
    expected: np.ndarray
    weight: np.ndarray
    inverse: np.ndarray
    distinct: np.ndarray


def create_sample(n: np.ndarray, expected: np.ndarray, weight: np.ndarray | float = 1.0) -> Sample:
    """A `Sample` from arrays shaped (pair,)."""
    return Sample(n, expected, np.full(len(n), weight), *pd.factorize(n))


def compute_log_marginals(
    shapes: np.ndarray, rates: np.ndarray, sample: Sample
) -> tuple[np.ndarray, np.ndarray]:
    """The negative binomial log probabilities of n and of zero, each shaped (component, pair)."""
    log_coefficient = -betaln(shapes, sample.distinct + 1) - np.log(shapes + sample.distinct)
    log_zero = -shapes * np.log1p(sample.expected / rates)
    log_power = -sample.n * np.log1p(rates / sample.expected)
    return log_coefficient.take(sample.inverse, axis=1) + log_zero + log_power, log_zero


def _to_unconstrained(prior: GammaMixture) -> np.ndarray:
    return np.log([*astuple(prior)[:4], prior.weight / (1 - prior.weight)])


def _compute_loss(theta: np.ndarray, sample: Sample, truncation: str) -> tuple[float, np.ndarray]:
    """The negative zero-truncated log likelihood, and its gradient in the unconstrained `theta`."""
    terms.check_choice(truncation, "truncation", ("mixture", "components"))
    is_mixture = truncation == "mixture"
    shapes, rates = np.exp(theta[:4]).reshape(2, 2, 1).swapaxes(0, 1)
    weights = expit([[theta[4]], [-theta[4]]])
    log_joint, log_zero = compute_log_marginals(shapes, rates, sample)
    nonzero = -np.expm1(log_zero)
    log_joint += np.log(weights if is_mixture else weights / nonzero)
    log_max = log_joint.max(0)
    posterior = np.exp(log_joint - log_max)
    marginal = posterior[0] + posterior[1]
    posterior /= marginal  # P(component | n)
    prior = weights * nonzero if is_mixture else weights
    normalizer = prior[0] + prior[1]
    prior = prior / normalizer  # P(component | n > 0)
    log_likelihood = log_max + np.log(marginal / normalizer)

    # The derivative of the log likelihood with respect to log_zero.
    d_log_zero = posterior + (prior if is_mixture else posterior) * (1 - nonzero) / nonzero
    digammas = (digamma(shapes + sample.distinct) - digamma(shapes)).take(sample.inverse, axis=1)
    d_shape = posterior * shapes * digammas + d_log_zero * log_zero
    d_rate = d_log_zero * shapes * sample.expected - posterior * sample.n * rates
    d_rate /= sample.expected + rates
    scores = (d_shape[0], d_rate[0], d_shape[1], d_rate[1], posterior[0] - prior[0])
    sums = [np.einsum("p,p", sample.weight, values) for values in (log_likelihood, *scores)]
    return -float(sums[0]), -np.array(sums[1:])


def _squash_sample(sample: Sample) -> Sample:
    """Data squashing: bin the pairs by count and ratio, and keep each bin's geometric mean."""
    count_bin = np.round(np.log(sample.n) * 4)
    ratio_bin = np.round(np.log(sample.n / sample.expected) * np.minimum(2 + np.sqrt(sample.n), 12))
    bins = pd.factorize(ratio_bin * 256 + count_bin)[0]
    sizes = np.bincount(bins)
    n, expected = (np.exp(np.bincount(bins, np.log(values)) / sizes) for values in sample[:2])
    return create_sample(n, expected, sizes / len(bins))


def fit_prior(pairs: Pairs, truncation: Truncation = "mixture") -> GammaMixture:
    """Multistart optimization on squashed data, refined with the gradient of the exact loss."""
    pair_count = len(pairs.observed)
    if pair_count < constants.MIN_GPS_PAIRS:
        raise ValueError(
            f"Fitting the prior needs at least {constants.MIN_GPS_PAIRS} pairs, not {pair_count}. "
            "Pass one, such as prior=GammaMixture(0.2, 0.1, 2, 4, 1/3), or use bcpnn."
        )
    exact = create_sample(pairs.observed, pairs.expected, 1 / pair_count)
    squashed = _squash_sample(exact) if pair_count > constants.GPS_SQUASH_THRESHOLD else exact
    bounds = np.log(constants.GPS_PRIOR_BOUNDS)

    def minimize_surrogate(start: np.ndarray, slope: np.ndarray, ftol: float) -> OptimizeResult:
        """Minimize the squashed loss plus a linear correction with gradient `slope`."""

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = _compute_loss(theta, squashed, truncation)
            return loss + slope @ (theta - start), gradient + slope

        options = {"ftol": ftol, "maxiter": 500}
        return minimize(objective, start, jac=True, method="SLSQP", bounds=bounds, options=options)

    starts = [_to_unconstrained(GammaMixture(*start)) for start in constants.GPS_STARTS]
    optima = [minimize_surrogate(start, np.zeros(5), 1e-9) for start in starts]
    best = min(optima, key=lambda optimum: optimum.fun).x
    loss, gradient = _compute_loss(best, exact, truncation)
    for _ in range(20):
        squashed_loss, squashed_gradient = _compute_loss(best, squashed, truncation)
        optimum = minimize_surrogate(best, gradient - squashed_gradient, 1e-14)
        if (squashed_loss - optimum.fun) * pair_count < constants.GPS_LOG_LIKELIHOOD_TOLERANCE:
            break
        theta = optimum.x
        for _ in range(8):  # backtracking line search
            new_loss, new_gradient = _compute_loss(theta, exact, truncation)
            if new_loss < loss:
                break
            theta = (theta + best) / 2
        else:
            break
        best, loss, gradient = theta, new_loss, new_gradient
    shape1, rate1, shape2, rate2 = np.exp(best[:4]).tolist()
    if shape1 > shape2:  # the more diffuse component comes first
        return GammaMixture(shape2, rate2, shape1, rate1, float(expit(-best[4])))
    return GammaMixture(shape1, rate1, shape2, rate2, float(expit(best[4])))

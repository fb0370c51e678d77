"""Many small Bayesian regressions u that share one design. Loops run across them, to vectorise.

In regression u, observation m is pull[m, u] / weight[m, u], with precision weight[m, u] and mean
design[m] . coefficients.
"""

import math

import numpy as np

from clinbayes._core.jit import jit

_OVERSHOOT = 0.8


@jit
def fit(
    design: np.ndarray, weight: np.ndarray, pull: np.ndarray, prior_sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The precision's Cholesky root[a, b, u], its diagonal inverted; and root' times the mean."""
    terms, units = len(prior_sd), weight.shape[1]
    root, white = np.zeros((terms, terms, units)), np.zeros((terms, units))
    for m in range(len(weight)):
        for a in range(terms):
            x = design[m, a]
            for u in range(units):
                white[a, u] += x * pull[m, u]
            for b in range(a + 1):
                product = x * design[m, b]
                for u in range(units):
                    root[a, b, u] += product * weight[m, u]
    for a in range(terms):
        for b in range(a + 1):
            for c in range(b):
                for u in range(units):
                    root[a, b, u] -= root[a, c, u] * root[b, c, u]
            if b < a:
                for u in range(units):
                    root[a, b, u] *= root[b, b, u]
                    white[a, u] -= root[a, b, u] * white[b, u]
        prior = 1 / prior_sd[a] ** 2
        for u in range(units):
            root[a, a, u] = 1 / math.sqrt(max(root[a, a, u], 0.0) + prior)
            white[a, u] *= root[a, a, u]
    return root, white


@jit
def redraw(
    root: np.ndarray, white: np.ndarray, coefficients: np.ndarray, rng: np.random.Generator
) -> None:
    """Move coefficients[a, u] within the posterior that `fit` found.

    The new ones tend to land across the posterior mean from the old, which moves the chain about
    twice as far as a fresh draw.
    """
    terms, units = white.shape
    draw, noise = np.empty((terms, units)), math.sqrt(1 - _OVERSHOOT**2)
    for a in range(terms - 1, -1, -1):
        for u in range(units):
            draw[a, u] = (1 + _OVERSHOOT) * white[a, u] + noise * rng.standard_normal()
        for b in range(a + 1, terms):
            for u in range(units):
                draw[a, u] -= root[b, a, u] * draw[b, u]
        for u in range(units):
            draw[a, u] *= root[a, a, u]
            coefficients[a, u] = draw[a, u] - _OVERSHOOT * coefficients[a, u]


@jit
def predict(
    root: np.ndarray, white: np.ndarray, points: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """[u, m] the posterior mean and variance of points[:, m] . coefficients, for the first few."""
    terms, units = white.shape
    mean, variance = np.zeros((units, count)), np.zeros((units, count))
    solved = np.empty((terms, count))
    for u in range(units):
        for a in range(terms):
            for m in range(count):
                solved[a, m] = points[a, m]
            for b in range(a):
                entry = root[a, b, u]
                for m in range(count):
                    solved[a, m] -= entry * solved[b, m]
            inverse, coefficient = root[a, a, u], white[a, u]
            for m in range(count):
                solved[a, m] = x = solved[a, m] * inverse
                mean[u, m] += x * coefficient
                variance[u, m] += x * x
    return mean, variance

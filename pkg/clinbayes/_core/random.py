"""The random draws that the samplers' kernels share."""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit

MIN_LOG_ACCEPTANCE_RATIO = -40.0  # its exponential is below the resolution of a uniform draw


@jit
def accept_proposal(log_acceptance_ratio: float, rng: Generator) -> bool:
    """The Metropolis-Hastings test: true with probability min(1, exp(log_acceptance_ratio)).

    It always consumes one draw, so rounding near a ratio of 1 cannot shift the random stream.
    """
    uniform = rng.random()
    return log_acceptance_ratio >= 0.0 or (
        log_acceptance_ratio > MIN_LOG_ACCEPTANCE_RATIO and uniform < np.exp(log_acceptance_ratio)
    )


@jit
def sample_categorical(weights: np.ndarray, uniform: float) -> int:
    """Inverse-CDF sampling: the index i with probability proportional to weights[i] >= 0."""
    total = 0.0
    for weight in weights:
        total += weight
    target = uniform * total
    cumulative = 0.0
    for index in range(len(weights) - 1):
        cumulative += weights[index]
        if cumulative > target:
            return index
    return len(weights) - 1


@jit
def sample_categorical_logits(log_weights: np.ndarray, uniform: float) -> int:
    """`sample_categorical` for `log_weights`, which are overwritten."""
    maximum = -np.inf
    for value in log_weights:
        maximum = max(maximum, value)
    for index in range(len(log_weights)):
        log_weights[index] = np.exp(log_weights[index] - maximum)
    return sample_categorical(log_weights, uniform)

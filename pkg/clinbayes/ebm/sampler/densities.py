"""The measurement density, and the vectorized likelihood arithmetic that the samplers share.

A measurement has density (1 - e) N(mean, sd^2) + e Cauchy(0, OUTLIER_SCALE), where e is its
biomarker's outlier rate. The last axis of each array is the person, so inner loops vectorize.
"""

from typing import NamedTuple

import numpy as np

from clinbayes._core.jit import jit, jit_fastmath
from clinbayes._core.special import fast_exp, fast_log
from clinbayes.ebm import constants

SQRT_TWO_PI = 2.5066282746310002


class CohortData(NamedTuple):
    """Standardized values. The undiagnosed come first, then patients, then controls."""

    values: np.ndarray  # (biomarker, person), NaN where missing
    outlier_density: np.ndarray  # (biomarker, person)
    undiagnosed_count: int
    staged_count: int  # everyone but the controls
    quantization_variance: np.ndarray  # (biomarker,): the variance of the rounding error
    directions: np.ndarray  # (biomarker,): 1 or -1 where declared, else 0
    is_known: np.ndarray  # (biomarker, 2): for the normal and the abnormal distribution


def compute_outlier_density(values: np.ndarray) -> np.ndarray:
    return constants.OUTLIER_SCALE / (np.pi * (constants.OUTLIER_SCALE**2 + values**2))


@jit_fastmath
def fill_density(
    density: np.ndarray,
    values: np.ndarray,
    outlier_density: np.ndarray,
    mean: float,
    sd: float,
    quantization_variance: float,
    outlier_rate: float,
) -> None:
    """One biomarker's density for the first len(density) people; 1 where a value is missing."""
    coefficient = -0.5 / (sd * sd)
    normalizer = (1.0 - outlier_rate) / (SQRT_TWO_PI * sd)
    for i in range(len(density)):
        residual = values[i] - mean
        inlier = normalizer * fast_exp(coefficient * (residual * residual + quantization_variance))
        density[i] = inlier + outlier_rate * outlier_density[i] if residual == residual else 1.0


@jit
def copy_vector(target: np.ndarray, source: np.ndarray) -> None:
    """target[:] = source, which takes numba seconds to compile when written as a slice."""
    for index in range(len(target)):
        target[index] = source[index]


@jit_fastmath
def sum_logs(values: np.ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += fast_log(values[i])
    return total


@jit
def logsumexp(values: np.ndarray) -> float:
    maximum, total = values[0], 0.0
    for index in range(len(values)):
        maximum = max(maximum, values[index])
    for index in range(len(values)):
        total += fast_exp(values[index] - maximum)
    return maximum + fast_log(total)


@jit_fastmath
def exponentiate_columns(weights: np.ndarray, log_scale: np.ndarray) -> None:
    """Exponentiate `weights` (row, person) after moving each column's maximum to `log_scale`."""
    row_count, person_count = weights.shape
    for i in range(person_count):
        log_scale[i] = -np.inf
    for row in range(row_count):
        for i in range(person_count):
            log_scale[i] = max(log_scale[i], weights[row, i])
    for row in range(row_count):
        for i in range(person_count):
            weights[row, i] = fast_exp(max(weights[row, i] - log_scale[i], -constants.MAX_EXPONENT))


@jit_fastmath
def fill_state_likelihoods(
    likelihoods: np.ndarray,
    log_scale: np.ndarray,
    log_densities: np.ndarray,
    values: np.ndarray,
    outlier_density: np.ndarray,
    means: np.ndarray,
    sds: np.ndarray,
    quantization_variance: np.ndarray,
    outlier_rates: np.ndarray,
) -> None:
    """Fill `likelihoods` (state, person) with p(values | state) / exp(log_scale[person]).

    `means` and `sds` are (state, biomarker). The scratch array `log_densities` (biomarker, person)
    caches each term, so only the biomarkers that differ from the previous state are recomputed.
    """
    density = log_scale  # scratch, until the last line
    for state in range(len(means)):
        row = likelihoods[state]
        for i in range(len(row)):
            row[i] = likelihoods[state - 1, i] if state else 0.0
        for marker in range(len(values)):
            mean, sd = means[state, marker], sds[state, marker]
            if state and mean == means[state - 1, marker] and sd == sds[state - 1, marker]:
                continue
            variance, rate = quantization_variance[marker], outlier_rates[marker]
            fill_density(density, values[marker], outlier_density[marker], mean, sd, variance, rate)
            for i in range(len(row)):
                log_density = fast_log(max(density[i], constants.MIN_DENSITY))
                row[i] += log_density - (log_densities[marker, i] if state else 0.0)
                log_densities[marker, i] = log_density
    exponentiate_columns(likelihoods, log_scale)

"""Updates of the factor model that is the prior of the components' means.

With its mean integrated out, a component's average of n values is
N(loading . factor, between_component_sd^2 + variance / n).
"""

import math

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit, jit_fastmath, jit_inline
from clinbayes._core.normal import compute_log_masses
from clinbayes._core.random import accept_proposal
from clinbayes._core.special import fast_log
from clinbayes.tjm.constants import (
    BETWEEN_COMPONENT_SD_SCALE,
    BETWEEN_COMPONENT_SD_STEP,
    LOADING_SCALE,
    NODE_SCALE_STEP,
    UNIT_VARIANCE,
)
from clinbayes.tjm.sampler import regression
from clinbayes.tjm.sampler.proposals import propose_scale_factor
from clinbayes.tjm.sampler.state import Data, State, SufficientStatistics


@jit_inline
def get_block_start(last: int, linked_count: int) -> int:
    """The first variate of the block that ends at `last`.

    A block shares its variance and hyperparameters. The linked variates form one block, and every
    other variate is a block of its own.
    """
    return 0 if last < linked_count else last


@jit
def transpose(matrix: np.ndarray) -> np.ndarray:
    """matrix.T.copy(), which numba is slow to compile."""
    result = np.empty((matrix.shape[1], matrix.shape[0]))
    for a in range(matrix.shape[0]):
        for b in range(matrix.shape[1]):
            result[b, a] = matrix[a, b]
    return result


@jit
def weight_averages(
    state: State, statistics: SufficientStatistics, intercept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The precision [v, k] of each component's average, and precision x (average - intercept)."""
    count, total, variance = statistics.value_count, statistics.total, state.variance
    precision, weighted_response = np.empty(count.shape), np.empty(count.shape)
    for v in range(len(count)):
        between_variance, offset = state.between_component_sd[v] ** 2, intercept[v]
        for k in range(count.shape[1]):
            inverse = 1 / (count[v, k] * between_variance + variance[v, k])
            precision[v, k] = count[v, k] * inverse
            weighted_response[v, k] = (total[v, k] - count[v, k] * offset) * inverse
    return precision, weighted_response


@jit_inline
def compute_loading_posterior(
    state: State, statistics: SufficientStatistics
) -> tuple[np.ndarray, np.ndarray]:
    """Regress each variate's component averages on the factors; see `compute_posterior`."""
    precision, response = weight_averages(state, statistics, np.zeros(len(state.loading)))
    return regression.compute_posterior(
        transpose(state.factor), transpose(precision), transpose(response), state.loading_scale
    )


@jit
def update_factors(state: State, statistics: SufficientStatistics, rng: Generator) -> None:
    """factor | loading, then loading | factor: normal regressions with the means integrated out."""
    loading, transposed = state.loading, transpose(state.loading)
    factor_count = len(state.factor) - 1
    precision, response = weight_averages(state, statistics, transposed[factor_count])
    prior_sd = np.zeros(factor_count)
    for f in range(factor_count):
        prior_sd[f] = 1.0
    lower, whitened_mean = regression.compute_posterior(loading, precision, response, prior_sd)
    regression.update_coefficients(lower, whitened_mean, state.factor, rng)
    lower, whitened_mean = compute_loading_posterior(state, statistics)
    regression.update_coefficients(lower, whitened_mean, transposed, rng)
    for v in range(len(loading)):
        for f in range(factor_count + 1):
            loading[v, f] = transposed[f, v]


@jit
def compute_prior_means(state: State, start: int, stop: int) -> np.ndarray:
    """loading . factor, shaped [v, k - start], for the components from `start` to `stop`."""
    loading, factor = state.loading, state.factor
    prior_means = np.zeros((len(loading), stop - start))
    for f in range(len(factor)):
        scores = factor[f, start:stop]
        for v in range(len(loading)):
            weight = loading[v, f]
            for k in range(stop - start):
                prior_means[v, k] += weight * scores[k]
    return prior_means


@jit_inline
def _compute_sd_log_prior_ratio(current: float, proposed: float) -> float:
    """The log ratio of the half-normal prior, as a density in log between_component_sd."""
    penalty = (proposed**2 - current**2) / (2 * BETWEEN_COMPONENT_SD_SCALE**2)
    return math.log(proposed / current) - penalty


@jit_fastmath
def update_between_component_sds(
    data: Data,
    state: State,
    statistics: SufficientStatistics,
    prior_means: np.ndarray,
    rng: Generator,
) -> None:
    """Random-walk Metropolis on each block's log SD, around `prior_means` [v, k]."""
    count, total, variance = statistics.value_count, statistics.total, state.variance
    for last in range(max(data.linked_count - 1, 0), len(count)):
        first, current = get_block_start(last, data.linked_count), state.between_component_sd[last]
        proposed = current * propose_scale_factor(BETWEEN_COMPONENT_SD_STEP, rng)
        log_acceptance_ratio = _compute_sd_log_prior_ratio(current, proposed)
        increase = proposed**2 - current**2
        for v in range(first, last + 1):
            for k in range(count.shape[1]):
                n = count[v, k]
                before, after = n * current**2 + variance[v, k], n * proposed**2 + variance[v, k]
                residual = total[v, k] - n * prior_means[v, k]
                quadratic = residual**2 * increase / (before * after)
                log_acceptance_ratio += 0.5 * (fast_log(before / after) + quadratic)
        if accept_proposal(log_acceptance_ratio, rng):
            for v in range(first, last + 1):
                state.between_component_sd[v] = proposed


@jit
def update_loading_scales(state: State, rng: Generator) -> None:
    """Gibbs: scale_f^2 ~ InvGamma(1 + V / 2, LOADING_SCALE^2 + sum_v loading[v, f]^2 / 2)."""
    loading = state.loading
    for f in range(loading.shape[1] - 1):
        rate = LOADING_SCALE**2
        for v in range(len(loading)):
            rate += loading[v, f] ** 2 / 2
        state.loading_scale[f] = math.sqrt(rate / rng.standard_gamma(1 + len(loading) / 2))


@jit
def reparameterize_factors(state: State, occupied_count: int, rng: Generator) -> None:
    """Parameter expansion: shift (normal) and rescale (gamma) each factor, and undo it in loadings.

    The likelihood is flat in these directions, so the other updates move along them slowly.
    """
    factor, loading, scale = state.factor, state.loading, state.loading_scale
    intercept = len(factor) - 1
    for f in range(intercept):
        precision, linear_term = float(occupied_count), 0.0
        for k in range(occupied_count):
            linear_term -= factor[f, k]
        for v in range(len(loading)):
            precision += (loading[v, f] / scale[intercept]) ** 2
            linear_term += loading[v, f] * loading[v, intercept] / scale[intercept] ** 2
        shift = linear_term / precision + rng.standard_normal() / math.sqrt(precision)
        rate = (LOADING_SCALE / scale[f]) ** 2
        for k in range(occupied_count):
            rate += (factor[f, k] + shift) ** 2 / 2
        multiplier = math.sqrt(rng.standard_gamma(1 + occupied_count / 2) / rate)
        for k in range(occupied_count):
            factor[f, k] = (factor[f, k] + shift) * multiplier
        for v in range(len(loading)):
            loading[v, intercept] -= loading[v, f] * shift
            loading[v, f] /= multiplier
        scale[f] /= multiplier


@jit
def rescale_probit_nodes(
    data: Data, state: State, interval_counts: np.ndarray, rng: Generator
) -> None:
    """Metropolis on a common scale of each node's SD, loadings and means, given counts [p, k].

    Where components separate a node almost perfectly, its latent values pin the means. This step
    integrates the latent values out.
    """
    occupied_count, mean, loading = interval_counts.shape[1], state.mean, state.loading
    sd, proposed_mean = np.empty(occupied_count), np.empty(occupied_count)
    current_logs, proposed_logs = np.empty(occupied_count), np.empty(occupied_count)
    for node in range(data.node_count):
        v, multiplier = data.numeric_count + node, propose_scale_factor(NODE_SCALE_STEP, rng)
        between_sd = state.between_component_sd[v]
        log_acceptance_ratio = _compute_sd_log_prior_ratio(between_sd, multiplier * between_sd)
        for f in range(loading.shape[1]):
            z = loading[v, f] / state.loading_scale[f]
            log_acceptance_ratio += math.log(multiplier) + 0.5 * (1 - multiplier**2) * z**2
        for k in range(occupied_count):
            sd[k], proposed_mean[k] = math.sqrt(UNIT_VARIANCE), multiplier * mean[v, k]
        for p in range(2 * node, 2 * node + 2):
            low, high = data.interval_bounds[p, 0], data.interval_bounds[p, 1]
            compute_log_masses(low, high, proposed_mean, sd, proposed_logs)
            compute_log_masses(low, high, mean[v], sd, current_logs)
            for k in range(occupied_count):
                log_acceptance_ratio += interval_counts[p, k] * (proposed_logs[k] - current_logs[k])
        if accept_proposal(log_acceptance_ratio, rng):
            state.between_component_sd[v] *= multiplier
            for f in range(loading.shape[1]):
                loading[v, f] *= multiplier
            for k in range(occupied_count):
                mean[v, k] = proposed_mean[k]

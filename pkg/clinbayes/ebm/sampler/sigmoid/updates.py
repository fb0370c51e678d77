"""The Gibbs and Metropolis steps of the sigmoid model that condition on everyone's time."""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit, jit_fastmath
from clinbayes._core.random import accept_proposal
from clinbayes._core.special import fast_exp, fast_log
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import SQRT_TWO_PI, CohortData, copy_vector
from clinbayes.ebm.sampler.random import sample_beta
from clinbayes.ebm.sampler.sigmoid import curves
from clinbayes.ebm.sampler.sigmoid.curves import (
    LOG_SD,
    LOG_SD_RATIO,
    LOG_WIDTH,
    MEAN,
    MIDPOINT,
    SHIFT,
)
from clinbayes.ebm.sampler.sigmoid.state import SigmoidState, SigmoidWorkspace

# Every other step is on the midpoint, which mixes slowest and determines the order.
_OTHER_STEPS = (SHIFT, LOG_WIDTH, MEAN, LOG_SD, SHIFT, LOG_WIDTH, LOG_SD_RATIO)
_SCAN_ORDER = tuple(index for other in _OTHER_STEPS for index in (MIDPOINT, other))


@jit_fastmath
def sample_outliers(
    data: CohortData, state: SigmoidState, workspace: SigmoidWorkspace, marker: int, rng: Generator
) -> None:
    """Update one biomarker's outlier rate and indicators, given the times and curves.

    An independence Metropolis step proposes the rate from its prior, with indicators marginalized.
    Gibbs steps then draw the Bernoulli indicators | rate, and the Beta rate | indicators.
    """
    values, outlier_density = data.values[marker], data.outlier_density[marker]
    times, means, sds = workspace.times, workspace.means, workspace.sds
    scratch = workspace.person_scratch
    mean, sd, ratios = scratch[0], scratch[1], scratch[2]
    for i in range(len(times)):
        mean[i], sd[i] = means[times[i], marker], sds[times[i], marker]
    (a, b), variance = constants.OUTLIER_RATE_PRIOR, data.quantization_variance[marker]
    rate, proposed, log_ratio = state.outlier_rates[marker], sample_beta(a, b, rng), 0.0
    for i in range(len(times)):
        exponent = 0.5 * ((values[i] - mean[i]) ** 2 + variance) / sd[i] ** 2
        ratio = SQRT_TWO_PI * sd[i] * outlier_density[i]
        ratio *= fast_exp(min(exponent, constants.MAX_EXPONENT))
        ratios[i] = ratio = ratio if values[i] == values[i] else 1.0
        log_ratio += fast_log((1 - proposed + proposed * ratio) / (1 - rate + rate * ratio))
    rate = proposed if accept_proposal(log_ratio, rng) else rate
    # One uniform draw serves until the probability of no outlier so far falls below it.
    survival, uniform, outlier_count, inlier_count = 1.0, rng.random(), 0.0, 0.0
    mask, inlier_values = state.inlier_mask[marker], workspace.inlier_values[marker]
    for i in range(len(times)):
        if values[i] == values[i]:
            survival *= (1 - rate) / (1 - rate + rate * ratios[i])
            if survival > uniform:
                mask[i], inlier_values[i], inlier_count = 1.0, values[i], inlier_count + 1
            else:
                mask[i], inlier_values[i], outlier_count = 0.0, 0.0, outlier_count + 1
                survival, uniform = 1.0, rng.random()
    state.outlier_rates[marker] = sample_beta(a + outlier_count, b + inlier_count, rng)


@jit
def fill_moments(data: CohortData, state: SigmoidState, workspace: SigmoidWorkspace) -> int:
    """Fill `moments` and `time_counts` from the sampled times. Returns the diseased count."""
    moments, counts, times = workspace.moments, workspace.time_counts, workspace.times
    mask, values = state.inlier_mask, workspace.inlier_values
    moments.fill(0.0)
    counts.fill(0.0)
    for i in range(len(times)):
        time = np.uint64(times[i])  # unsigned: no wraparound check
        counts[time] += 1
        for marker in range(len(values)):
            moments[marker, 0, time] += mask[marker, i]
            moments[marker, 1, time] += values[marker, i]
            moments[marker, 2, time] += values[marker, i] ** 2
    for marker in range(len(values)):
        variance = data.quantization_variance[marker]
        for index in range(len(counts)):
            moments[marker, 2, index] += moments[marker, 0, index] * variance
    return len(times) - int(counts[0])


@jit_fastmath
def _estimate_shift(mean: float, progress: np.ndarray, moments: np.ndarray) -> tuple[float, float]:
    """The ridge estimate of the shift, and its standard error in units of the residual SD."""
    projection, precision = 0.0, constants.SHIFT_RIDGE_PENALTY
    for time in range(len(progress)):
        projection += progress[time] * (moments[1, time] - mean * moments[0, time])
        precision += progress[time] ** 2 * moments[0, time]
    return projection / precision, 1 / np.sqrt(precision)


@jit
def _perturb_curve(
    curve: np.ndarray, index: int, count: float, shift_error: float, is_known: bool, rng: Generator
) -> None:
    """A symmetric random-walk proposal for curve[index], scaled for `count` observations."""
    noise = rng.standard_normal()
    if index == SHIFT:
        curve[SHIFT] += constants.SHIFT_STEP * np.exp(curve[LOG_SD]) * shift_error * noise
    elif index == MEAN:
        curve[MEAN] += constants.MEAN_STEP * np.exp(curve[LOG_SD]) / np.sqrt(count) * noise
    elif index == LOG_SD:
        curve[LOG_SD] += constants.LOG_SD_STEP / np.sqrt(count) * noise
    elif index == LOG_SD_RATIO:
        scale = constants.SD_RATIO_TAIL_STEP
        if rng.random() < constants.SD_RATIO_LOCAL_PROBABILITY:
            count += constants.SD_RATIO_PRIOR_OBSERVATION_COUNT
            scale = constants.LOG_SD_RATIO_STEP / np.sqrt(count)
        curve[LOG_SD_RATIO] += noise * scale
        curve[LOG_SD] -= 0.0 if is_known else constants.SD_RATIO_COMPENSATION * (noise * scale)
    elif index == LOG_WIDTH:
        minimum, extent = constants.LOG_WIDTH_STEP_RANGE
        curve[LOG_WIDTH] += noise * (minimum + extent * rng.random())
    else:
        minimum, extent = constants.MIDPOINT_STEP_RANGE
        curve[MIDPOINT] += noise * (minimum + extent * rng.random() ** 2)


@jit
def sample_curve(
    data: CohortData, state: SigmoidState, workspace: SigmoidWorkspace, marker: int, rng: Generator
) -> None:
    """Random-walk Metropolis steps on p(curve | moments) of one biomarker, at O(1) in people.

    A later midpoint implies a larger shift. So every step also moves the shift, preserving its
    distance in standard errors from its estimate.
    """
    curve, proposed = state.curves[marker], workspace.proposed_curves[0]
    moments, progress = workspace.moments[marker], workspace.progress
    is_known = data.is_known[marker, 0]
    count = constants.PRIOR_OBSERVATION_COUNT
    for time in range(len(progress)):
        count += moments[0, time]
    curves.fill_progress(progress, curve)
    estimate, error = _estimate_shift(curve[MEAN], progress, moments)
    log_density = curves.compute_log_likelihood(curve, progress, moments)
    log_density += curves.compute_log_prior(curve)
    for index in _SCAN_ORDER:
        if is_known and index <= LOG_SD:
            continue
        copy_vector(proposed, curve)
        _perturb_curve(proposed, index, count, error, is_known, rng)
        if not curves.is_in_support(proposed):
            continue
        curves.fill_progress(progress, proposed)
        new_estimate, new_error = _estimate_shift(proposed[MEAN], progress, moments)
        proposed[SHIFT] = new_estimate + (proposed[SHIFT] - estimate) * new_error / error
        if data.directions[marker] * proposed[SHIFT] < 0:
            continue
        new_log_density = curves.compute_log_likelihood(proposed, progress, moments)
        new_log_density += curves.compute_log_prior(proposed)
        if accept_proposal(new_log_density - log_density + np.log(new_error / error), rng):
            copy_vector(curve, proposed)
            log_density, estimate, error = new_log_density, new_estimate, new_error


@jit
def sample_time_distribution(
    state: SigmoidState, workspace: SigmoidWorkspace, diseased_count: int, rng: Generator
) -> None:
    """Random-walk Metropolis steps on p(log a, log b | time_counts), for the Beta frequencies."""
    shape, log_frequencies = state.curves[-1], workspace.log_frequencies
    log_density, log_a, log_b = -np.inf, shape[0], shape[1]
    step = 1 / np.sqrt(diseased_count + constants.PRIOR_OBSERVATION_COUNT)
    for _ in range(1 + constants.TIME_SHAPE_PROPOSALS):  # the first pass evaluates the current one
        curves.fill_log_frequencies(log_frequencies, log_a, log_b)
        proposed = curves.compute_normal_log_density(log_a, constants.LOG_SHAPE_PRIOR)
        proposed += curves.compute_normal_log_density(log_b, constants.LOG_SHAPE_PRIOR)
        for point in range(len(log_frequencies)):
            proposed += workspace.time_counts[point + 1] * log_frequencies[point]
        if accept_proposal(proposed - log_density, rng):
            shape[0], shape[1], log_density = log_a, log_b, proposed
        # The two are positively correlated, so their common direction takes the longer step.
        common, contrast = 2.0 * step * rng.standard_normal(), step * rng.standard_normal()
        log_a, log_b = shape[0] + common + contrast, shape[1] + common - contrast


@jit
def round_curves(data: CohortData, state: SigmoidState) -> None:
    """Drop the low bits, in which processors differ, before HMC can amplify them."""
    scale, is_known = constants.CURVE_ROUNDING_SCALE, data.is_known
    for row in range(len(state.curves)):
        curve = state.curves[row]
        for j in range(SHIFT if row < len(is_known) and is_known[row, 0] else 0, len(curve)):
            curve[j] = np.floor(curve[j] * scale + 0.5) / scale

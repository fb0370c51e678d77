"""The sigmoid model's log posterior and its gradient, with everyone's time marginalized."""

import numpy as np

from clinbayes._core.jit import jit, jit_fastmath
from clinbayes._core.special import fast_exp, fast_log
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData, exponentiate_columns
from clinbayes.ebm.sampler.random import OF_UNDIAGNOSED
from clinbayes.ebm.sampler.sigmoid.curves import (
    CURVE_SIZE,
    LOG_A,
    LOG_B,
    LOG_SD,
    LOG_SD_RATIO,
    LOG_WIDTH,
    MEAN,
    MIDPOINT,
    SHIFT,
    compute_log_likelihood,
    compute_log_prior,
    compute_normal_log_density,
    compute_variances,
    fill_progress,
    fill_trajectories,
    interpolate_variance,
)
from clinbayes.ebm.sampler.sigmoid.state import SigmoidState, SigmoidWorkspace


@jit_fastmath
def fill_time_posterior(
    data: CohortData, state: SigmoidState, workspace: SigmoidWorkspace, curves: np.ndarray
) -> float:
    """Fill the trajectories of `curves`, and `time_weights` with p(time | inlier values, curves).

    Returns the staged people's log-likelihood, up to a constant.
    """
    means, sds, log_frequencies = workspace.means, workspace.sds, workspace.log_frequencies
    fill_trajectories(means, sds, log_frequencies, workspace.progress, curves)
    weights, mask, values = workspace.time_weights, state.inlier_mask, workspace.inlier_values
    (time_count, person_count), undiagnosed_count = weights.shape, data.undiagnosed_count
    healthy = state.healthy_proportions[OF_UNDIAGNOSED]
    for time in range(time_count):
        log_prior = log_frequencies[time - 1] if time else np.log(healthy / (1 - healthy))
        for i in range(person_count):
            weights[time, i] = log_prior if time or i < undiagnosed_count else -np.inf
        for marker in range(len(values) if time or undiagnosed_count else 0):
            mean, sd = means[time, marker], sds[time, marker]
            quadratic = -0.5 / sd**2
            constant = quadratic * (mean * mean + data.quantization_variance[marker]) - fast_log(sd)
            linear = -2 * quadratic * mean
            for i in range(person_count):
                x = values[marker, i]
                weights[time, i] += constant * mask[marker, i] + x * (linear + quadratic * x)
    log_scale, totals = workspace.staged_scratch[0], workspace.staged_scratch[1]
    exponentiate_columns(weights, log_scale)
    for time in range(time_count):
        for i in range(person_count):
            totals[i] = weights[time, i] + (totals[i] if time else 0.0)
    log_likelihood = undiagnosed_count * np.log(1 - healthy)
    for i in range(person_count):
        log_likelihood += log_scale[i] + fast_log(totals[i])
        totals[i] = 1 / totals[i]
    for time in range(time_count):
        for i in range(person_count):
            weights[time, i] *= totals[i]
    return log_likelihood


@jit_fastmath
def fill_expected_moments(
    data: CohortData, state: SigmoidState, workspace: SigmoidWorkspace, curves: np.ndarray
) -> float:
    """The E step: fill `moments` and `time_counts` with their means under `time_weights`.

    Returns the controls' log-likelihood, up to a constant.
    """
    weights, staged_count, log_likelihood = workspace.time_weights, data.staged_count, 0.0
    for marker in range(len(data.values)):
        mask, values = state.inlier_mask[marker], workspace.inlier_values[marker]
        moments, variance = workspace.moments[marker], data.quantization_variance[marker]
        control_mask, control_values = mask[staged_count:], values[staged_count:]
        count = total = squares = 0.0
        for i in range(len(control_values)):
            count += control_mask[i]
            total += control_values[i]
            squares += control_values[i] ** 2
        moments[0, 0], moments[1, 0], moments[2, 0] = count, total, squares + count * variance
        log_likelihood += compute_log_likelihood(curves[marker], workspace.progress[:1], moments)
        for time in range(0 if data.undiagnosed_count else 1, len(weights)):
            if time:
                count = total = squares = 0.0
            for i in range(staged_count):
                count += weights[time, i] * mask[i]
                total += weights[time, i] * values[i]
                squares += weights[time, i] * values[i] * values[i]
            moments[0, time], moments[1, time] = count, total
            moments[2, time] = squares + count * variance
    for time in range(len(weights)):
        count = 0.0
        for i in range(staged_count):
            count += weights[time, i]
        workspace.time_counts[time] = count
    return log_likelihood


@jit_fastmath
def fill_likelihood_gradient(workspace: SigmoidWorkspace, curves: np.ndarray) -> None:
    """Fill `gradient` with that of the log-likelihood, given `moments` and `time_counts`.

    By Fisher's identity, their expected values give the gradient with times marginalized. A local
    `d_x` is the derivative with respect to x.
    """
    progress, counts, grid_size = workspace.progress, workspace.time_counts, len(workspace.sds) - 1
    for marker in range(len(curves) - 1):
        curve, moments = curves[marker], workspace.moments[marker]
        fill_progress(progress, curve)
        variances, shift, normal_mean = compute_variances(curve), curve[SHIFT], curve[MEAN]
        midpoint, rate = curve[MIDPOINT], fast_exp(-curve[LOG_WIDTH])
        d_level = d_shift = d_log_sd = d_log_abnormal_sd = d_log_onset = d_time = d_log_rate = 0.0
        for time in range(grid_size + 1):
            w, count, total = progress[time], moments[0, time], moments[1, time]
            mean, variance = normal_mean + shift * w, interpolate_variance(w, shift, variances)
            squares, slope = moments[2, time] - mean * (2 * total - mean * count), w * (1 - w)
            d_mean = (total - mean * count) / variance
            d_variance = 0.5 * (squares / variance - count) / variance
            onset_term = 2 * shift * slope * variances[2]
            variance_slope = variances[1] - variances[0] + onset_term * shift * (1 - 2 * w)
            d_logit = slope * (d_mean * shift + d_variance * variance_slope)
            d_level += d_mean
            d_shift += d_mean * w + d_variance * onset_term * slope
            d_log_sd += d_variance * 2 * (1 - w) * variances[0]
            d_log_abnormal_sd += d_variance * 2 * w * variances[1]
            d_log_onset += d_variance * onset_term * shift * slope
            d_time += d_logit * rate
            d_log_rate += d_logit * rate * ((time - 0.5) / grid_size - midpoint)
        gradient = workspace.gradient[marker * CURVE_SIZE :]
        gradient[MEAN], gradient[SHIFT] = d_level, d_shift
        gradient[LOG_SD], gradient[LOG_SD_RATIO] = d_log_sd + d_log_abnormal_sd, d_log_abnormal_sd
        gradient[MIDPOINT], gradient[LOG_WIDTH] = -d_time, -d_log_rate - d_log_onset
    patient_count = d_a = d_b = 0.0
    for point in range(grid_size):
        patient_count += counts[point + 1]
    for point in range(grid_size):
        residual = counts[point + 1] - patient_count * fast_exp(workspace.log_frequencies[point])
        d_a += residual * fast_log((point + 0.5) / grid_size)
        d_b += residual * fast_log(1 - (point + 0.5) / grid_size)
    workspace.gradient[LOG_A - CURVE_SIZE] = d_a * np.exp(curves[-1, LOG_A])
    workspace.gradient[LOG_B - CURVE_SIZE] = d_b * np.exp(curves[-1, LOG_B])


@jit
def _compute_normal_score(value: float, prior: tuple[float, float]) -> float:
    return (prior[0] - value) / prior[1] ** 2


@jit
def add_prior_gradient(workspace: SigmoidWorkspace, curves: np.ndarray) -> float:
    """Add the log prior's gradient to `gradient`, and return the log prior."""
    log_prior = 0.0
    for marker in range(len(curves) - 1):
        curve, gradient = curves[marker], workspace.gradient[marker * CURVE_SIZE :]
        log_prior += compute_log_prior(curve)
        shift, ratio, log_sd = curve[SHIFT], curve[LOG_SD_RATIO], curve[LOG_SD]
        cauchy = 2 * shift / (shift**2 + constants.SHIFT_SCALE**2 * fast_exp(2 * log_sd))
        gradient[MEAN] += _compute_normal_score(curve[MEAN], constants.CURVE_MEAN_PRIOR)
        gradient[LOG_SD] += (
            _compute_normal_score(log_sd, constants.LOG_SD_PRIOR) + cauchy * shift - 1
        )
        gradient[SHIFT] += _compute_normal_score(shift, constants.SHIFT_TAPER) - cauchy
        gradient[LOG_SD_RATIO] += _compute_normal_score(ratio, constants.LOG_SD_RATIO_TAPER)
        gradient[LOG_SD_RATIO] -= 2 * ratio / (ratio**2 + constants.LOG_SD_RATIO_SCALE**2)
        gradient[LOG_WIDTH] += _compute_normal_score(curve[LOG_WIDTH], constants.LOG_WIDTH_PRIOR)
    for j in range(2):
        value, prior = curves[-1, j], constants.LOG_SHAPE_PRIOR
        log_prior += compute_normal_log_density(value, prior)
        workspace.gradient[j - CURVE_SIZE] += _compute_normal_score(value, prior)
    return log_prior

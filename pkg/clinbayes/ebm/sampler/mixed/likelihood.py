"""One form of the likelihood for every kind of biomarker.

Up to a constant, a visit's log-likelihood at a stage is the sum over events of

    trajectory * (feature - mask * trajectory / 2).

For a z-score, the trajectory is its mean and the feature its value. For any other event, the
trajectory steps from 0 to 1, the mask is 0, and the feature is the event's log likelihood ratio.

Exponentials take most of the time, so each visit's terms are float32, in strict arithmetic that
gives the same bits on every processor. Sums over people are float64.
"""

import numpy as np
from numpy import float32

from clinbayes._core.jit import jit, jit_fastmath, jit_inline_strict
from clinbayes._core.special import compute_exp_series, fast_log
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import fill_density, sum_logs
from clinbayes.ebm.sampler.mixed.events import CONTINUOUS, ORDINAL, EventLayout, fill_trajectories
from clinbayes.ebm.sampler.mixed.state import MixedData, MixedState, MixedWorkspace
from clinbayes.ebm.sampler.mixed.visits import filter_stages
from clinbayes.ebm.sampler.random import OF_PATIENTS, OF_UNDIAGNOSED


@jit_inline_strict
def exp_float32(x: float32) -> float32:
    """exp(x) to six digits, for x clipped to [-80, 80]. Vectorizes twice as wide as `fast_exp`."""
    x = min(max(x, float32(-80)), float32(80))
    # Adding 2^23 rounds to an integer power of two, and leaves its biased exponent in the low bits.
    biased = x * float32(1.442695) + float32(2**23 + 127)
    r = x - (biased - float32(2**23 + 127)) * float32(0.6931472)
    return compute_exp_series(r) * np.int32(float32(biased).view(np.int32) << 23).view(float32)


@jit
def fill_features(
    data: MixedData, layout: EventLayout, state: MixedState, workspace: MixedWorkspace, marker: int
) -> float:
    """Fill one biomarker's features. Returns the log-likelihood's constant term."""
    values, first, features = data.values[marker], layout.bounds[marker], workspace.features
    visit_count, constant = features.shape[1], 0.0
    if layout.kinds[marker] == CONTINUOUS:
        densities, row = workspace.densities[marker], state.parameters[marker]
        variance, rate = data.quantization_variance[marker], state.outlier_rates[marker]
        for side in range(2):
            mean, sd = row[2 * side], row[2 * side + 1]
            outlier_density = data.outlier_density[marker]
            fill_density(densities[side], values, outlier_density, mean, sd, variance, rate)
        for i in range(visit_count):
            features[first, i] = fast_log(densities[1, i] / densities[0, i])
        constant = sum_logs(densities[0])
    elif layout.kinds[marker] == ORDINAL:
        table, level_count = state.level_probabilities[marker], layout.bounds[marker + 1] - first
        for recorded in range(level_count + 1):
            count = 0
            for i in range(len(values)):
                count += values[i] == recorded
            constant += count * np.log(table[0, recorded])
            for level in range(level_count):
                log_ratio = float32(np.log(table[level + 1, recorded] / table[level, recorded]))
                feature = features[first + level]
                for i in range(visit_count):
                    feature[i] = log_ratio if values[i] == recorded else feature[i]
    else:
        masks = workspace.masks
        for i in range(visit_count):
            masks[first, i] = values[i] == values[i]
            features[first, i] = values[i] if values[i] == values[i] else 0.0
    return constant


@jit_fastmath
def _fill_log_likelihoods(workspace: MixedWorkspace, subtype: int) -> None:
    """Accumulate the log-likelihoods over the stages, from their first and second differences.

    Trajectories are piecewise linear, so a stage costs time only for those whose slope changes.
    """
    trajectories, logs = workspace.trajectories[subtype], workspace.log_likelihoods[subtype]
    features, masks, differences = workspace.features, workspace.masks, workspace.differences
    totals, slopes, curvatures = differences[0], differences[1], differences[2]
    differences.fill(0.0)
    for stage in range(len(logs)):
        for event in range(len(features)):
            start = trajectories[stage - 1, event] if stage > 0 else 0.0
            old = start - (trajectories[stage - 2, event] if stage > 1 else 0.0)
            new = trajectories[stage, event] - start
            if abs(new - old) > constants.MIN_SLOPE_CHANGE:
                for i in range(len(totals)):
                    residual = features[event, i] - (start + (new + old) / 2) * masks[event, i]
                    slopes[i] += (new - old) * residual
                    curvatures[i] += (new * new - old * old) * masks[event, i]
        for i in range(len(totals)):
            totals[i] += slopes[i]
            slopes[i] -= curvatures[i]
            logs[stage, i] = totals[i]


@jit
def marginalize_stages(
    data: MixedData, state: MixedState, workspace: MixedWorkspace, subtype: int
) -> None:
    """Fill one subtype's row of `person_likelihoods`."""
    totals, log_scales = workspace.person_likelihoods[subtype], workspace.person_log_scales
    if len(data.gaps):
        for person in range(len(totals)):
            exponent = filter_stages(data, state, workspace, subtype, person) - log_scales[person]
            totals[person] = np.exp(
                min(max(exponent, -constants.MAX_EXPONENT), constants.MAX_EXPONENT)
            )
        return
    likelihoods, diseased = workspace.likelihoods[subtype], workspace.float32_scratch
    diseased.fill(0.0)
    for stage in range(1, len(likelihoods)):
        frequency = float32(state.stage_frequencies[subtype, stage - 1])
        for i in range(len(totals)):
            diseased[i] += frequency * likelihoods[stage, i]
    undiagnosed, patients = state.healthy_proportions[OF_UNDIAGNOSED], data.undiagnosed_count
    misdiagnosed = state.healthy_proportions[OF_PATIENTS]
    for i in range(len(totals)):
        healthy = undiagnosed if i < patients else misdiagnosed
        totals[i] = healthy * likelihoods[0, i] + (1 - healthy) * diseased[i]


@jit_fastmath
def marginalize_subtypes(state: MixedState, workspace: MixedWorkspace) -> float:
    """The sum of people's scaled log-likelihoods."""
    likelihoods, totals = workspace.person_likelihoods, workspace.scratch[-1]
    totals.fill(0.0)
    for subtype, proportion in enumerate(state.subtype_proportions):
        for i in range(len(totals)):
            totals[i] += proportion * likelihoods[subtype, i]
    return sum_logs(totals)


@jit
def fill_likelihoods(
    data: MixedData, layout: EventLayout, state: MixedState, workspace: MixedWorkspace
) -> float:
    """Recompute the features and likelihoods. Returns the log scale that the likelihoods omit."""
    logs, likelihoods = workspace.log_likelihoods, workspace.likelihoods
    maxima = workspace.float32_scratch
    subtype_count, stage_count, visit_count = logs.shape
    log_scale = 0.0
    for marker in range(len(layout.kinds)):
        log_scale += fill_features(data, layout, state, workspace, marker)
    maxima.fill(-np.inf)
    for subtype in range(subtype_count):
        fill_trajectories(workspace.trajectories[subtype], workspace.positions[subtype], layout)
        _fill_log_likelihoods(workspace, subtype)
        for stage in range(stage_count):
            for i in range(visit_count):
                maxima[i] = max(maxima[i], logs[subtype, stage, i])
    for subtype in range(subtype_count):
        for stage in range(stage_count):
            row, exponentials = logs[subtype, stage], likelihoods[subtype, stage]
            for i in range(visit_count):
                row[i] -= maxima[i]
                exponentials[i] = exp_float32(row[i])
    for i in range(visit_count):
        log_scale += maxima[i]
    log_scales = workspace.person_log_scales
    for person in range(len(log_scales) if len(data.gaps) else 0):
        log_scales[person] = filter_stages(data, state, workspace, subtype_count - 1, person)
        log_scale += log_scales[person]
    for subtype in range(subtype_count):
        marginalize_stages(data, state, workspace, subtype)
    return log_scale

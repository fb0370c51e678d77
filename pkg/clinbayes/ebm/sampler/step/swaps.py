"""The likelihood of step events, and the swaps of events with everyone's stage marginalized."""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit_fastmath
from clinbayes._core.random import accept_proposal
from clinbayes._core.special import fast_log
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData, exponentiate_columns, fill_density
from clinbayes.ebm.sampler.random import OF_PATIENTS, OF_UNDIAGNOSED
from clinbayes.ebm.sampler.step.conjugate import Gaussian, rescale_abnormal
from clinbayes.ebm.sampler.step.state import KNOWN_EFFECT, StepState, StepWorkspace


@jit_fastmath
def fill_ratio(
    data: CohortData,
    state: StepState,
    workspace: StepWorkspace,
    marker: int,
    abnormal: Gaussian,
    ratio: np.ndarray,
) -> None:
    """Fill `ratio` (staged person,) with one biomarker's density under `abnormal`, over normal."""
    values, outlier_density = data.values[marker], data.outlier_density[marker]
    variance, rate = data.quantization_variance[marker], state.outlier_rates[marker]
    fill_density(ratio, values, outlier_density, abnormal[0], abnormal[1], variance, rate)
    normal_density = workspace.normal_densities[marker]
    for i in range(len(ratio)):
        ratio[i] /= normal_density[i]


@jit_fastmath
def fill_densities(
    data: CohortData, state: StepState, workspace: StepWorkspace, marker: int
) -> None:
    """Recompute one biomarker's row of `normal_densities` and of `likelihood_ratios`."""
    values, outlier_density = data.values[marker], data.outlier_density[marker]
    variance, rate = data.quantization_variance[marker], state.outlier_rates[marker]
    density, row = workspace.normal_densities[marker], state.parameters[marker]
    fill_density(density, values, outlier_density, row[0], row[1], variance, rate)
    ratio = workspace.likelihood_ratios[marker]
    fill_ratio(data, state, workspace, marker, (row[2], row[3]), ratio)


@jit_fastmath
def fill_stage_weights(data: CohortData, state: StepState, workspace: StepWorkspace) -> float:
    """Fill `stage_weights` with p(row) p(values | row) / p(values | stage 0), scaled by person.

    Returns the sum of the log scales.
    """
    subtype_count, marker_count = state.orders.shape
    weights, cumulative = workspace.stage_weights, workspace.scratch[0]
    for subtype in range(subtype_count):
        for i in range(len(cumulative)):
            cumulative[i] = 0.0
        for position in range(marker_count):
            frequency = state.stage_frequencies[subtype, position]
            log_prior = np.log(state.subtype_proportions[subtype] * frequency)
            row = weights[subtype * marker_count + position]
            ratio = workspace.likelihood_ratios[state.orders[subtype, position]]
            for i in range(len(row)):
                cumulative[i] += fast_log(ratio[i])
                row[i] = cumulative[i] + log_prior
    undiagnosed_count, healthy = data.undiagnosed_count, state.healthy_proportions[OF_UNDIAGNOSED]
    misdiagnosed = state.healthy_proportions[OF_PATIENTS]
    log_odds = np.log(healthy / (1 - healthy)), np.log(misdiagnosed / (1 - misdiagnosed))
    for i in range(len(cumulative)):
        weights[-1, i] = log_odds[0] if i < undiagnosed_count else log_odds[1]
    exponentiate_columns(weights, cumulative)
    log_scale = undiagnosed_count * np.log(1 - healthy)
    log_scale += (data.staged_count - undiagnosed_count) * np.log(1 - misdiagnosed)
    for i in range(len(cumulative)):
        log_scale += cumulative[i]
    return log_scale


@jit_fastmath
def swap_adjacent_events(state: StepState, workspace: StepWorkspace, rng: Generator) -> None:
    """Gibbs steps on the order of each adjacent pair of events, given the rest of the order.

    A swap changes only the row of `stage_weights` between the two, so it costs O(people).
    """
    weights, tail_sums = workspace.stage_weights, workspace.tail_sums
    (row_count, person_count), marker_count = weights.shape, state.orders.shape[1]
    head_sum, swapped = workspace.scratch[0], workspace.scratch[1]
    for i in range(person_count):
        head_sum[i] = 0.0
    for row in range(row_count - 2, -1, -1):
        for i in range(person_count):
            tail_sums[row, i] = tail_sums[row + 1, i] + weights[row + 1, i]
    for row in range(row_count - 1):
        order, position = state.orders[row // marker_count], row % marker_count
        weight, tail_sum = weights[row], tail_sums[row]
        if position < marker_count - 1:
            first = workspace.likelihood_ratios[order[position]]
            second = workspace.likelihood_ratios[order[position + 1]]
            log_odds = 0.0
            for i in range(person_count):
                swapped[i] = weight[i] * second[i] / first[i]
                others = head_sum[i] + tail_sum[i]
                log_odds += fast_log((others + swapped[i]) / (others + weight[i]))
            if rng.random() * (1 + np.exp(-log_odds)) < 1:
                order[position], order[position + 1] = order[position + 1], order[position]
                weight = swapped
                for i in range(person_count):
                    weights[row, i] = swapped[i]
        for i in range(person_count):
            head_sum[i] += weight[i]


@jit_fastmath
def swap_and_rescale(
    data: CohortData, state: StepState, workspace: StepWorkspace, rng: Generator
) -> None:
    """A Metropolis-Hastings swap of two late events of a single order, with moment matching.

    Few people have reached a late event, so one position can double their number, and a swap
    that held the abnormal distributions fixed would be rejected.
    """
    order, parameters, weights = state.orders[0], state.parameters, workspace.stage_weights
    count, scratch, ratios = len(order), workspace.scratch, workspace.likelihood_ratios
    late = count - 1 - int(min(constants.LATE_EVENT_COUNT, count - 1) * rng.random() ** 2)
    early = late - 1 - int(min(constants.MAX_SWAP_DISTANCE, late) * rng.random() ** 2)
    a, b, between, after = order[early], order[late], 0.0, 0.0
    if state.effect_classes[a] == KNOWN_EFFECT or state.effect_classes[b] == KNOWN_EFFECT:
        return
    for row in range(early, count):
        between += state.stage_frequencies[0, row] * (row < late)
        after += state.stage_frequencies[0, row] * (row >= late)
    factor, p, q = 1 + between / after, parameters[a], parameters[b]
    new_a, log_ratio = rescale_abnormal((p[0], p[1]), (p[2], p[3]), state.effect_classes[a], factor)
    new_b, term = rescale_abnormal((q[0], q[1]), (q[2], q[3]), state.effect_classes[b], 1 / factor)
    log_ratio += term
    if log_ratio == -np.inf:
        return
    ratio_a, ratio_b = scratch[3], scratch[4]
    fill_ratio(data, state, workspace, a, new_a, ratio_a)
    fill_ratio(data, state, workspace, b, new_b, ratio_b)
    # Rows 0 to 2 of `scratch` sum the weights before, between and after the two events.
    for segment in range(3):
        for i in range(len(ratio_a)):
            scratch[segment, i] = 0.0
    for row in range(len(weights)):
        segment = 1 if early <= row < late else 2 if late <= row < count else 0
        for i in range(len(ratio_a)):
            scratch[segment, i] += weights[row, i]
    for i in range(len(ratio_a)):
        changed = scratch[1, i] + scratch[2, i] * ratio_a[i] / ratios[b, i]
        proposed = scratch[0, i] + changed * ratio_b[i] / ratios[a, i]
        log_ratio += fast_log(proposed / (scratch[0, i] + scratch[1, i] + scratch[2, i]))
    if accept_proposal(log_ratio, rng):
        for row in range(early, count):
            for i in range(len(ratio_a)):
                second_factor = ratio_a[i] / ratios[b, i] if row >= late else 1.0
                weights[row, i] *= ratio_b[i] / ratios[a, i] * second_factor
        for i in range(len(ratio_a)):
            ratios[a, i], ratios[b, i] = ratio_a[i], ratio_b[i]
        (p[2], p[3]), (q[2], q[3]) = new_a, new_b
        order[early], order[late] = b, a

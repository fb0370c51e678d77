"""Metropolis-Hastings moves of an event together with the stage frequencies and its error rates.

An event is a point on the line of cumulative stage frequencies. Moving that point alone leaves the
proportion of people past every other event as it was, which a move in the order does not.
"""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit
from clinbayes._core.random import accept_proposal
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import copy_vector, logsumexp
from clinbayes.ebm.sampler.mixed.events import ORDINAL, EventLayout
from clinbayes.ebm.sampler.mixed.likelihood import fill_likelihoods, marginalize_subtypes
from clinbayes.ebm.sampler.mixed.orders import fill_positions, is_ascending, sample_pair
from clinbayes.ebm.sampler.mixed.state import MixedData, MixedState, MixedWorkspace
from clinbayes.ebm.sampler.random import sample_index


@jit
def _compute_log_density(
    data: MixedData, layout: EventLayout, state: MixedState, workspace: MixedWorkspace
) -> float:
    """The log-likelihood, plus the log prior of the stage frequencies."""
    frequencies, concentrations = state.stage_frequencies, data.concentrations
    log_gammas, log_priors = data.log_gammas, np.zeros(concentrations.shape[1])
    for subtype in range(len(frequencies)):
        for component in range(len(log_priors)):
            total = 0
            for stage in range(len(concentrations)):
                alpha = concentrations[stage, component]
                log_priors[component] += (alpha - 1) * np.log(frequencies[subtype, stage])
                log_priors[component] -= log_gammas[alpha]
                total += alpha
            log_priors[component] += log_gammas[total]
    log_scale = fill_likelihoods(data, layout, state, workspace)
    return log_scale + marginalize_subtypes(state, workspace) + logsumexp(log_priors)


@jit
def _shift_event(order: np.ndarray, frequencies: np.ndarray, index: int, shift: float) -> bool:
    """Move the point of the event at `index`. False if it leaves the line, or is the first."""
    if index == 0:
        return False
    while not -frequencies[index - 1] < shift < frequencies[index]:
        step = 1 if shift > 0 else -1
        if not 0 < index + step < len(order):
            return False
        ahead, behind = index - (step < 0), index - (step > 0)
        shift -= step * frequencies[ahead]
        frequencies[behind] += frequencies[ahead]
        frequencies[ahead] = 0.0
        order[index], order[index + step] = order[index + step], order[index]
        index += step
    frequencies[index - 1] += shift
    frequencies[index] -= shift
    return True


@jit
def _compute_level_proportion(
    layout: EventLayout, state: MixedState, workspace: MixedWorkspace, event: int
) -> float:
    """The proportion of the diseased who are past `event`, and not past its biomarker's next."""
    total, is_last = 0.0, event + 1 == layout.bounds[layout.markers[event] + 1]
    for subtype, proportion in enumerate(state.subtype_proportions):
        positions = workspace.positions[subtype]
        for stage in range(
            positions[event], len(positions) + 1 if is_last else positions[event + 1]
        ):
            total += proportion * state.stage_frequencies[subtype, stage - 1]
    return total


@jit
def _rescale_level(
    data: MixedData, layout: EventLayout, state: MixedState, event: int, factor: float
) -> float:
    """Moment matching: preserve the distribution of recorded levels when the level of `event`
    covers 1 / `factor` as many people. Returns log(prior ratio x Jacobian)."""
    marker = layout.markers[event]
    if layout.kinds[marker] != ORDINAL:
        return 0.0
    table, level = state.level_probabilities[marker], event - layout.bounds[marker] + 1
    dimension = layout.bounds[marker + 1] - layout.bounds[marker]
    log_ratio = dimension * np.log(factor)
    for recorded in range(dimension + 1):
        old, below = table[level, recorded], table[level - 1, recorded]
        table[level, recorded] = below + factor * (old - below)
        if table[level, recorded] <= 0:
            return -np.inf
        log_ratio += (data.level_priors[level, recorded] - 1) * np.log(table[level, recorded] / old)
    return log_ratio


@jit
def relocate_events(
    data: MixedData,
    layout: EventLayout,
    state: MixedState,
    workspace: MixedWorkspace,
    proposal_count: int,
    rng: Generator,
) -> None:
    """Shift one event or exchange two, with stages marginalized. Leaves the likelihoods stale."""
    current, tables = (
        _compute_log_density(data, layout, state, workspace),
        state.level_probabilities,
    )
    for _ in range(proposal_count):
        subtype = sample_index(len(state.orders), rng)
        order, frequencies = state.orders[subtype], state.stage_frequencies[subtype]
        positions, (source, target) = workspace.positions[subtype], sample_pair(len(order), rng)
        is_exchange = rng.random() < constants.RELOCATION_EXCHANGE_PROBABILITY
        if is_exchange and not 0 <= target < len(order):
            continue
        backup = order.copy(), frequencies.copy(), tables.copy()
        a, b = order[source], order[target if is_exchange else source]
        before_a = _compute_level_proportion(layout, state, workspace, a)
        before_b = _compute_level_proportion(layout, state, workspace, b)
        if is_exchange:
            order[source], order[target], is_valid = b, a, True
        else:
            shift = (target - source) * 2 * rng.random() / len(order)
            is_valid = _shift_event(order, frequencies, source, shift)
        fill_positions(positions, order)
        is_valid &= is_ascending(layout, positions, a) and is_ascending(layout, positions, b)
        log_ratio, proposed = 0.0 if is_valid else -np.inf, -np.inf
        if is_valid and rng.random() < 0.5:
            factor = before_a / _compute_level_proportion(layout, state, workspace, a)
            log_ratio += _rescale_level(data, layout, state, a, factor)
            factor = before_b / _compute_level_proportion(layout, state, workspace, b)
            log_ratio += _rescale_level(data, layout, state, b, factor) if is_exchange else 0.0
        if log_ratio > -np.inf:
            proposed = _compute_log_density(data, layout, state, workspace)
        if accept_proposal(log_ratio + proposed - current, rng):
            current = proposed
        else:
            copy_vector(order, backup[0])
            copy_vector(frequencies, backup[1])
            copy_vector(tables.ravel(), backup[2].ravel())
            fill_positions(positions, order)

"""Metropolis steps on an order: with the stages marginalized, and given the stages.

The first kind is needed when a few biomarkers determine each stage. The second costs nothing per
person, and mixes well when many biomarkers do.
"""

import numpy as np
from numpy import float32
from numpy.random import Generator

from clinbayes._core.jit import jit, jit_inline_strict
from clinbayes._core.random import accept_proposal
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import copy_vector
from clinbayes.ebm.sampler.mixed.events import Z_SCORE, EventLayout, fill_trajectories, get_segment
from clinbayes.ebm.sampler.mixed.likelihood import (
    exp_float32,
    marginalize_stages,
    marginalize_subtypes,
)
from clinbayes.ebm.sampler.mixed.state import MixedData, MixedState, MixedWorkspace
from clinbayes.ebm.sampler.random import sample_index


@jit
def sample_pair(event_count: int, rng: Generator) -> tuple[int, int]:
    """Two indices into an order, from a symmetric proposal. The second may be out of range."""
    source, limit = sample_index(event_count, rng), event_count // 2
    if rng.random() < constants.LOCAL_MOVE_PROBABILITY:
        limit = constants.MAX_LOCAL_DISTANCE
    distance = 1 + sample_index(sample_index(limit, rng) + 1, rng)
    return source, source + (distance if rng.random() < 0.5 else -distance)


@jit_inline_strict
def is_ascending(layout: EventLayout, positions: np.ndarray, event: int) -> bool:
    """Whether the events of the biomarker of `event` are in ascending order."""
    marker = layout.markers[event]
    for later in range(layout.bounds[marker] + 1, layout.bounds[marker + 1]):
        if positions[later] < positions[later - 1]:
            return False
    return True


@jit
def fill_positions(positions: np.ndarray, order: np.ndarray) -> None:
    for index in range(len(order)):
        positions[order[index]] = index + 1


@jit
def propose_order(
    layout: EventLayout, state: MixedState, workspace: MixedWorkspace, subtype: int, rng: Generator
) -> bool:
    """Put an insertion or an exchange in `proposed_order` and `positions`. False if invalid."""
    order, positions = workspace.proposed_order, workspace.positions[subtype]
    source, target = sample_pair(len(order), rng)
    if not 0 <= target < len(order):
        return False
    copy_vector(order, state.orders[subtype])
    step = 1 if target > source else -1
    if rng.random() < constants.EXCHANGE_PROBABILITY:
        step = target - source
    for index in range(source, target, step):
        order[index], order[index + step] = order[index + step], order[index]
    fill_positions(positions, order)
    return is_ascending(layout, positions, order[source]) and is_ascending(
        layout, positions, order[target]
    )


@jit
def _apply_trajectories(workspace: MixedWorkspace, subtype: int) -> None:
    """Update the stages at which `proposed_trajectories` differ, and back up their likelihoods."""
    old, new = workspace.trajectories[subtype], workspace.proposed_trajectories
    logs, likelihoods = workspace.log_likelihoods[subtype], workspace.likelihoods[subtype]
    features, masks = workspace.features, workspace.masks
    backup, is_changed = workspace.backup, workspace.is_changed
    for stage in range(len(old)):
        is_changed[stage] = False
        for event in range(len(features)):
            before, after = old[stage, event], new[stage, event]
            if before == after:
                continue
            for i in range(0 if is_changed[stage] else logs.shape[1]):
                backup[0, stage, i], backup[1, stage, i] = logs[stage, i], likelihoods[stage, i]
            is_changed[stage] = True
            step, middle = float32(after - before), float32((after + before) / 2)
            for i in range(logs.shape[1]):
                logs[stage, i] += step * (features[event, i] - middle * masks[event, i])
        for i in range(logs.shape[1] if is_changed[stage] else 0):
            likelihoods[stage, i] = exp_float32(logs[stage, i])


@jit
def move_events(
    data: MixedData,
    layout: EventLayout,
    state: MixedState,
    workspace: MixedWorkspace,
    subtype: int,
    proposal_count: int,
    rng: Generator,
) -> None:
    """Metropolis steps on one subtype's order, with stages and subtypes marginalized."""
    order, positions = state.orders[subtype], workspace.positions[subtype]
    by_person, backup = workspace.person_likelihoods[subtype], workspace.scratch[-3]
    trajectories, current = workspace.proposed_trajectories, marginalize_subtypes(state, workspace)
    for _ in range(proposal_count):
        if not propose_order(layout, state, workspace, subtype, rng):
            continue
        fill_trajectories(trajectories, positions, layout)
        _apply_trajectories(workspace, subtype)
        copy_vector(backup, by_person)
        marginalize_stages(data, state, workspace, subtype)
        proposed = marginalize_subtypes(state, workspace)
        is_accepted = accept_proposal(proposed - current, rng)
        if is_accepted:
            current = proposed
            copy_vector(order, workspace.proposed_order)
        else:
            copy_vector(by_person, backup)
        for stage in range(len(trajectories)):
            if is_accepted:
                copy_vector(workspace.trajectories[subtype, stage], trajectories[stage])
            elif workspace.is_changed[stage]:
                copy_vector(workspace.log_likelihoods[subtype, stage], workspace.backup[0, stage])
                copy_vector(workspace.likelihoods[subtype, stage], workspace.backup[1, stage])
    fill_positions(positions, order)


@jit
def _fill_cumulative_sums(layout: EventLayout, workspace: MixedWorkspace, subtype: int) -> None:
    """Over the subtype's visits before each stage k, sum: feature, feature k, mask, mask k and
    mask k^2."""
    sums, features, masks = workspace.cumulative_sums, workspace.features, workspace.masks
    stages, subtypes = workspace.stages, workspace.subtypes
    for event in range(len(sums)):
        marker, row = layout.markers[event], sums[event]
        if layout.kinds[marker] == Z_SCORE and event > layout.bounds[marker]:
            continue
        row.fill(0.0)
        for i in range(features.shape[1]):
            weight = subtypes[i] == subtype
            row[stages[i] + 1, 0] += weight * features[event, i]
            row[stages[i] + 1, 2] += weight * masks[event, i]
        for stage in range(len(row) - 1):
            total, count = row[stage + 1, 0], row[stage + 1, 2]
            terms = total, total * stage, count, count * stage, count * stage * stage
            for index in range(5):
                row[stage + 1, index] = row[stage, index] + terms[index]


@jit_inline_strict
def _score_event(layout: EventLayout, sums: np.ndarray, positions: np.ndarray, event: int) -> float:
    """The terms of log p(values | stages) that depend on the position of `event`."""
    marker, score = layout.markers[event], 0.0
    if layout.kinds[marker] != Z_SCORE:
        return -sums[event, positions[event], 0]
    row = layout.bounds[marker]
    for knot in range(event, event + 2):
        start, end, a, b = get_segment(layout, positions, marker, knot)
        coefficients = a, b, -0.5 * a * a, -a * b, -0.5 * b * b
        for index in range(5):
            score += coefficients[index] * (sums[row, end, index] - sums[row, start, index])
    return score


@jit
def exchange_events(
    layout: EventLayout, state: MixedState, workspace: MixedWorkspace, subtype: int, rng: Generator
) -> None:
    """Metropolis exchanges in one subtype's order, given everyone's subtype and stages."""
    order, positions = state.orders[subtype], workspace.positions[subtype]
    sums = workspace.cumulative_sums
    _fill_cumulative_sums(layout, workspace, subtype)
    for _ in range(constants.EXCHANGE_PROPOSALS * len(order)):
        source, target = sample_pair(len(order), rng)
        if not 0 <= target < len(order):
            continue
        a, b = order[source], order[target]
        old = _score_event(layout, sums, positions, a) + _score_event(layout, sums, positions, b)
        positions[a], positions[b] = positions[b], positions[a]
        if is_ascending(layout, positions, a) and is_ascending(layout, positions, b):
            new = _score_event(layout, sums, positions, a) + _score_event(
                layout, sums, positions, b
            )
            if accept_proposal(new - old, rng):
                order[source], order[target] = b, a
                continue
        positions[a], positions[b] = positions[b], positions[a]

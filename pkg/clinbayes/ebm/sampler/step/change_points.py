"""Collapsed Metropolis-Hastings moves of events within the stage partition.

With people sorted by stage, an event is a change point in their sequence. The abnormal
distributions and the stage frequencies are integrated out, so a move costs O(1) in people.
"""

from typing import NamedTuple

from numpy.random import Generator

from clinbayes._core.jit import jit
from clinbayes._core.random import accept_proposal, sample_categorical
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData, logsumexp
from clinbayes.ebm.sampler.random import sample_index
from clinbayes.ebm.sampler.step import conjugate
from clinbayes.ebm.sampler.step.conjugate import Gaussian, Marginal, Moments
from clinbayes.ebm.sampler.step.partition import fill_partition_priors, find_position
from clinbayes.ebm.sampler.step.state import KNOWN_EFFECT, LookupTables, StepState, StepWorkspace

_EXCHANGE, _GLOBAL_MOVE, _LOCAL_MOVE = range(3)


class Proposal(NamedTuple):
    """New values for one biomarker."""

    marker: int
    abnormal_moments: Moments
    normal: Gaussian
    marginal: Marginal
    log_acceptance_ratio: float  # this biomarker's term


@jit
def _propose(
    data: CohortData,
    state: StepState,
    tables: LookupTables,
    workspace: StepWorkspace,
    marker: int,
    old_rank: int,
    new_rank: int,
    is_distant: bool,
) -> Proposal:
    """Move a change point of `marker`. A distant move also transports its normal distribution."""
    sums, row = workspace.cumulative_moments[marker], state.parameters[marker]
    current = workspace.abnormal_moments[marker]
    moments = (
        current[0] + (sums[old_rank, 0] - sums[new_rank, 0]),
        current[1] + (sums[old_rank, 1] - sums[new_rank, 1]),
        current[2] + (sums[old_rank, 2] - sums[new_rank, 2]),
    )
    normal, log_ratio = (row[0], row[1]), 0.0
    if state.effect_classes[marker] == KNOWN_EFFECT:
        marginal = conjugate.compute_known_log_ratio(moments, normal, (row[2], row[3])), 0.0, 0.0
    else:
        if is_distant and not data.is_known[marker, 0]:
            overall = sums[-1, 0], sums[-1, 1], sums[-1, 2]
            previous = current[0], current[1], current[2]
            normal, log_ratio = conjugate.transport_normal(normal, overall, previous, moments)
        terms = tables.log_normalizers[int(moments[0])]
        marginal = conjugate.compute_marginal(moments, normal, (terms[0], terms[1], terms[2]))
    log_ratio = log_ratio + marginal[0] - workspace.log_marginal_likelihoods[marker]
    return Proposal(marker, moments, normal, marginal, log_ratio)


@jit
def _sample_effect(
    data: CohortData, state: StepState, proposal: Proposal, rng: Generator
) -> tuple[bool, int, Gaussian]:
    """Draw the abnormal distribution: whether its direction is allowed, its class, and itself."""
    marker, moments, normal, marginal, _ = proposal
    effect = state.effect_classes[marker]
    if effect == KNOWN_EFFECT:
        return True, effect, (state.parameters[marker, 2], state.parameters[marker, 3])
    effect, abnormal = conjugate.sample_abnormal(moments, normal, marginal, rng)
    return data.directions[marker] * (abnormal[0] - normal[0]) >= 0, effect, abnormal


@jit
def _apply_proposal(
    state: StepState, workspace: StepWorkspace, proposal: Proposal, effect: int, abnormal: Gaussian
) -> None:
    moments, row = workspace.abnormal_moments[proposal.marker], state.parameters[proposal.marker]
    moments[0], moments[1], moments[2] = proposal.abnormal_moments
    (row[0], row[1]), (row[2], row[3]) = proposal.normal, abnormal
    workspace.log_marginal_likelihoods[proposal.marker] = proposal.marginal[0]
    state.effect_classes[proposal.marker] = effect


@jit
def sample_distributions(
    data: CohortData,
    state: StepState,
    tables: LookupTables,
    workspace: StepWorkspace,
    marker: int,
    rng: Generator,
) -> None:
    """Gibbs steps on one biomarker's normal and abnormal distributions, given the partition."""
    sums, moments = workspace.cumulative_moments[marker], workspace.abnormal_moments[marker]
    points, row = workspace.change_points, state.parameters[marker]
    moments[0] = moments[1] = moments[2] = 0.0
    for subtype in range(len(points)):
        start = points[subtype, find_position(state.orders[subtype], marker)]
        for power in range(3):
            moments[power] += sums[points[subtype, -1], power] - sums[start, power]
    if not data.is_known[marker, 0]:
        rest = sums[-1, 0] - moments[0], sums[-1, 1] - moments[1], sums[-1, 2] - moments[2]
        effect, direction = state.effect_classes[marker], data.directions[marker]
        row[0], row[1] = conjugate.sample_normal(
            rest, (row[0], row[1]), (row[2], row[3]), effect, direction, rng
        )
    # A move of zero length. A literal False would make numba compile `_propose` a second time.
    rank, is_distant = points[0, 0], marker < 0
    proposal = _propose(data, state, tables, workspace, marker, rank, rank, is_distant)
    workspace.log_marginal_likelihoods[marker] = proposal.marginal[0]
    is_allowed, effect, abnormal = _sample_effect(data, state, proposal, rng)
    if is_allowed:
        _apply_proposal(state, workspace, proposal, effect, abnormal)


@jit
def _propose_insertion(
    tables: LookupTables,
    workspace: StepWorkspace,
    subtype: int,
    source: int,
    is_global: bool,
    rng: Generator,
) -> int:
    """A symmetric random walk of the event at position `source` among people and other events.

    Returns its new position, and fills the proposed change points and partition priors.
    """
    points, proposed = workspace.change_points[subtype], workspace.proposed_change_points
    concentrations, log_gammas = tables.concentrations, tables.log_gammas
    marker_count, log_priors = len(concentrations), workspace.log_partition_priors
    slot_count = points[-1] - points[0] + marker_count - 1
    distance = 1 + sample_index(slot_count if is_global else 1 + slot_count // marker_count, rng)
    slot = points[source] - points[0] + source - 1 + (distance if rng.random() < 0.5 else -distance)
    slot, target = 1 + points[0] + slot % slot_count, source
    while target > 1 and points[target - 1] + target - 1 >= slot:
        target -= 1
    while target < marker_count - 1 and points[target + 1] + target < slot:
        target += 1
    low, high, step = min(source, target), max(source, target), 1 if target > source else -1
    for position in range(low - 1, high + 2):
        proposed[position] = points[position + step * (low <= position <= high)]
    proposed[target] = slot - target
    for component in range(log_priors.shape[1]):
        log_prior = log_priors[0, component]
        for stage in range(low - 1, high + 1):
            old, new = points[stage + 1] - points[stage], proposed[stage + 1] - proposed[stage]
            alpha = concentrations[stage, component]
            change = log_gammas[alpha + new] - log_gammas[alpha + old]
            log_prior += change + (log_gammas[1 + old] - log_gammas[1 + new])
        log_priors[1, component] = log_prior
    return target


@jit
def move_change_points(
    data: CohortData,
    state: StepState,
    tables: LookupTables,
    workspace: StepWorkspace,
    subtype: int,
    rng: Generator,
) -> None:
    """Metropolis-Hastings steps on one subtype's order and change points, given the ranks.

    The steps cycle through an exchange of two events, a global insertion and a local insertion.
    An accepted step also draws the abnormal distributions that it integrated out.
    """
    order, points = state.orders[subtype], workspace.change_points[subtype]
    log_priors = workspace.log_partition_priors
    log_prior = new_log_prior = logsumexp(fill_partition_priors(tables, workspace))
    for iteration in range(constants.CHANGE_POINT_PROPOSALS * len(order)):
        move, source = iteration % 3, 1 + sample_index(len(order) - 1, rng)
        if move == _GLOBAL_MOVE:
            source = find_position(order, sample_categorical(tables.proposal_weights, rng.random()))
            if source == 0:  # the whole subtype is past its first event: only an exchange moves it
                continue
        if move == _EXCHANGE:
            target = source - 1 if iteration % 2 else sample_index(source, rng)
            new = points[target]
        else:
            is_global = move == _GLOBAL_MOVE
            target = _propose_insertion(tables, workspace, subtype, source, is_global, rng)
            new, new_log_prior = workspace.proposed_change_points[target], logsumexp(log_priors[1])
        marker, other, old = order[source], order[target], points[source]
        is_distant = move != _LOCAL_MOVE
        proposal = partner = _propose(data, state, tables, workspace, marker, old, new, is_distant)
        log_ratio = new_log_prior - log_prior
        if move == _EXCHANGE:
            partner = _propose(data, state, tables, workspace, other, new, old, is_distant)
            log_ratio = partner.log_acceptance_ratio
        if not accept_proposal(log_ratio + proposal.log_acceptance_ratio, rng):
            continue
        is_allowed, effect, abnormal = _sample_effect(data, state, proposal, rng)
        if not is_allowed:
            continue
        if move == _EXCHANGE:
            is_allowed, other_effect, other_abnormal = _sample_effect(data, state, partner, rng)
            if not is_allowed:
                continue
            _apply_proposal(state, workspace, partner, other_effect, other_abnormal)
            order[source] = other
        else:
            log_prior, step = new_log_prior, 1 if target > source else -1
            for component in range(log_priors.shape[1]):
                log_priors[0, component] = log_priors[1, component]
            for position in range(source, target, step):
                order[position], points[position] = order[position + step], points[position + step]
        order[target], points[target] = marker, new
        _apply_proposal(state, workspace, proposal, effect, abnormal)

"""Metropolis steps on the mean time in each stage: given the stages, and with them marginalized."""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit
from clinbayes._core.random import accept_proposal
from clinbayes._core.special import fast_log
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import copy_vector
from clinbayes.ebm.sampler.mixed.likelihood import marginalize_stages, marginalize_subtypes
from clinbayes.ebm.sampler.mixed.state import MixedData, MixedState, MixedWorkspace
from clinbayes.ebm.sampler.mixed.visits import fill_transitions
from clinbayes.ebm.sampler.random import sample_index


@jit
def _compute_log_prior(durations: np.ndarray, longest_gap: float) -> float:
    """The log durations are normal about a common mean, which is integrated out."""
    total, squares = 0.0, 0.0
    for duration in durations:
        if duration < constants.MIN_DURATION_FRACTION * longest_gap:
            return -np.inf
        log_ratio = np.log(duration / longest_gap)
        total, squares = total + log_ratio, squares + log_ratio**2
    variance, mean_variance = constants.LOG_DURATION_SD**2, constants.MEAN_LOG_DURATION_SD**2
    return -0.5 * (squares - total**2 / (len(durations) + variance / mean_variance)) / variance


@jit
def _compute_log_density(
    data: MixedData, state: MixedState, workspace: MixedWorkspace, subtype: int
) -> float:
    """log p(one subtype's log durations, stages). Overwrites its `transitions`."""
    durations, transitions = state.durations[subtype], workspace.transitions[subtype]
    stages, subtypes, gap_indices = workspace.stages, workspace.subtypes, data.gap_indices
    log_density = _compute_log_prior(durations, data.gaps[-1])
    if log_density > -np.inf:
        fill_transitions(transitions, durations, data.gaps)
        for visit in range(len(gap_indices)):
            if gap_indices[visit] >= 0 and subtypes[visit] == subtype:
                probability = transitions[gap_indices[visit], stages[visit], stages[visit - 1]]
                log_density += fast_log(max(probability, constants.MIN_DENSITY))
    return log_density


@jit
def sample_durations(
    data: MixedData, state: MixedState, workspace: MixedWorkspace, subtype: int, rng: Generator
) -> None:
    """Random-walk steps on each of one subtype's log durations, given the visits' stages."""
    durations, stages, gap_indices = state.durations[subtype], workspace.stages, data.gap_indices
    exit_counts = np.zeros(len(durations))
    for visit in range(len(gap_indices)):
        if gap_indices[visit] >= 0 and workspace.subtypes[visit] == subtype:
            for stage in range(stages[visit - 1], stages[visit]):
                exit_counts[stage] += 1
    current = _compute_log_density(data, state, workspace, subtype)
    start = sample_index(len(durations), rng)
    for offset in range(min(len(durations), constants.MAX_DURATION_PROPOSALS)):
        stage = (start + offset) % len(durations)
        previous, step = durations[stage], constants.DURATION_STEP / np.sqrt(1 + exit_counts[stage])
        durations[stage] *= np.exp(step * rng.standard_normal())
        proposed = _compute_log_density(data, state, workspace, subtype)
        if accept_proposal(proposed - current, rng):
            current = proposed
        else:
            durations[stage] = previous


@jit
def transfer_durations(
    data: MixedData, state: MixedState, workspace: MixedWorkspace, subtype: int, rng: Generator
) -> None:
    """Random-walk steps on the log ratio of adjacent durations, which keep their sum.

    The stages on either side of a weak event are hard to tell apart, so they are marginalized.
    """
    durations, transitions = state.durations[subtype], workspace.transitions[subtype]
    totals, backup = workspace.person_likelihoods[subtype], workspace.scratch[-3]
    current = _compute_log_prior(durations, data.gaps[-1]) + marginalize_subtypes(state, workspace)
    for _ in range(constants.VISIT_PROPOSALS if len(durations) > 1 else 0):
        stage = sample_index(len(durations) - 1, rng)
        first, second = durations[stage], durations[stage + 1]
        ratio = first / second * np.exp(constants.TRANSFER_STEP * rng.standard_normal())
        durations[stage + 1] = (first + second) / (1 + ratio)
        durations[stage] = ratio * durations[stage + 1]
        copy_vector(backup, totals)
        proposed = _compute_log_prior(durations, data.gaps[-1])
        if proposed > -np.inf:
            fill_transitions(transitions, durations, data.gaps)
            marginalize_stages(data, state, workspace, subtype)
            proposed += marginalize_subtypes(state, workspace)
        if accept_proposal(proposed - current, rng):
            current = proposed
        else:
            durations[stage], durations[stage + 1] = first, second
            copy_vector(totals, backup)
    fill_transitions(transitions, durations, data.gaps)

"""The hidden Markov model of repeat visits. One visit is the special case with no transition.

The stage is a continuous-time chain that leaves stage k, for k + 1, at rate 1 / durations[k].
"""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit, jit_fastmath
from clinbayes._core.random import sample_categorical
from clinbayes._core.special import fast_log
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.mixed.state import MixedData, MixedState, MixedWorkspace
from clinbayes.ebm.sampler.random import OF_PATIENTS, OF_UNDIAGNOSED


def group_gaps(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each group of nearly equal `gaps`, and each gap's group, or -1 for NaN."""
    is_follow_up, indices = ~np.isnan(gaps), np.full(len(gaps), -1)
    follow_ups = gaps[is_follow_up]
    log_ratios = np.log(follow_ups / follow_ups.min(initial=np.inf))
    groups = np.unique((log_ratios / constants.GAP_RESOLUTION).round(), return_inverse=True)[1]
    indices[is_follow_up] = groups
    return np.bincount(groups, follow_ups) / np.bincount(groups), indices


@jit_fastmath
def fill_transitions(transitions: np.ndarray, durations: np.ndarray, gaps: np.ndarray) -> None:
    """Fill `transitions` (gap, next stage, stage) with exp(Q gap), by uniformization.

    The `gaps` ascend, and each matrix continues from the previous one. No term is negative, so
    equal durations are as accurate as any others.
    """
    stage_count, shortest = len(durations) + 1, np.inf
    for duration in durations:
        shortest = min(shortest, duration)
    term = np.zeros((stage_count, stage_count))
    for index in range(len(gaps)):
        matrix, remaining = transitions[index], (gaps[index] - (gaps[index - 1] if index else 0))
        remaining /= shortest
        for row in range(stage_count):
            for column in range(stage_count):
                matrix[row, column] = (
                    transitions[index - 1, row, column] if index else row == column
                )
        while remaining > 0:
            mean = min(remaining, constants.MAX_EXPONENT)  # of the Poisson number of jumps
            remaining, weight, jump_count = remaining - mean, np.exp(-mean), 0
            for row in range(stage_count):
                for column in range(row + 1):
                    term[row, column] = matrix[row, column]
                    matrix[row, column] *= weight
            while jump_count < mean or weight > constants.MIN_PROBABILITY:
                jump_count += 1
                weight *= mean / jump_count
                for row in range(stage_count - 1, -1, -1):
                    stay = 1 - shortest / durations[row] if row < len(durations) else 1.0
                    enter = shortest / durations[row - 1] if row else 0.0
                    for column in range(row + 1):
                        value = stay * term[row, column] + enter * term[row - 1, column]
                        term[row, column] = value
                        matrix[row, column] += weight * value


@jit
def filter_stages(
    data: MixedData, state: MixedState, workspace: MixedWorkspace, subtype: int, person: int
) -> float:
    """The forward algorithm: fill `filtered`, and return the person's log-likelihood."""
    likelihoods, transitions = workspace.likelihoods, workspace.transitions
    filtered, frequencies, gap_indices = (
        workspace.filtered,
        state.stage_frequencies,
        data.gap_indices,
    )
    group = OF_UNDIAGNOSED if person < data.undiagnosed_count else OF_PATIENTS
    healthy, first, log_likelihood = (
        state.healthy_proportions[group],
        data.visit_bounds[person],
        0.0,
    )
    scale = 1.0  # normalizes the previous row of `filtered`
    for step in range(data.visit_bounds[person + 1] - first):
        total, gap = 0.0, gap_indices[first + step]
        for stage in range(filtered.shape[1]):
            if step:
                prior = 0.0
                for source in range(stage + 1):
                    prior += transitions[subtype, gap, stage, source] * filtered[step - 1, source]
            else:
                prior = (1 - healthy) * frequencies[subtype, stage - 1] if stage else healthy
            filtered[step, stage] = prior * scale * likelihoods[subtype, stage, first + step]
            total += filtered[step, stage]
        scale, log_likelihood = 1 / total, log_likelihood + fast_log(total)
    return log_likelihood


@jit
def sample_stages(
    data: MixedData,
    state: MixedState,
    workspace: MixedWorkspace,
    subtypes: np.ndarray,
    rng: Generator,
) -> None:
    """Gibbs step on everyone's stages given `subtypes`: forward filtering, backward sampling."""
    filtered, stages, bounds = workspace.filtered, workspace.stages, data.visit_bounds
    transitions, visit_subtypes = workspace.transitions, workspace.subtypes
    for person in range(len(bounds) - 1):
        subtype = subtypes[person]
        filter_stages(data, state, workspace, subtype, person)
        for visit in range(bounds[person + 1] - 1, bounds[person] - 1, -1):
            weights = filtered[visit - bounds[person]]
            if visit + 1 < bounds[person + 1]:
                gap = data.gap_indices[visit + 1]
                for stage in range(len(weights)):
                    weights[stage] *= transitions[subtype, gap, stages[visit + 1], stage]
            visit_subtypes[visit] = subtype
            stages[visit] = sample_categorical(weights, rng.random())

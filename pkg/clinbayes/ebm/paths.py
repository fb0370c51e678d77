"""Infer and simulate the stages at repeat visits, for given stage durations.

A person's visits are consecutive. `gaps` holds the time since the previous one, or NaN.
"""

import numpy as np

from clinbayes.ebm import constants
from clinbayes.ebm.preprocessing.visits import find_first_visits
from clinbayes.ebm.sampler.mixed.visits import fill_transitions


def _group_by_visit_number(gaps: np.ndarray) -> list[np.ndarray]:
    """The indices of everyone's first visits, then of their second visits, and so on."""
    numbers = np.arange(len(gaps)) - find_first_visits(gaps)
    return [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]


def smooth_states(
    priors: np.ndarray, likelihoods: np.ndarray, durations: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The forward-backward algorithm, for `priors` and `likelihoods` shaped (visit, state).

    Returns the posterior (visit, subtype, stage), and log p(visit | earlier visits).
    """
    subtype_count, stage_count = len(durations), durations.shape[1] + 1
    distinct, indices = np.unique(np.nan_to_num(gaps), return_inverse=True)
    transitions = np.empty((subtype_count, len(distinct), stage_count, stage_count))
    for subtype in range(subtype_count):
        fill_transitions(transitions[subtype], durations[subtype], distinct)
    likelihoods = likelihoods.reshape(-1, subtype_count, stage_count)
    predicted = priors.reshape(likelihoods.shape).copy()
    posterior, totals = np.empty_like(predicted), np.empty(len(gaps))
    visits_by_number = _group_by_visit_number(gaps)
    for number, visits in enumerate(visits_by_number):
        if number:
            matrices = transitions[:, indices[visits]]
            predicted[visits] = np.einsum("cvba,vca->vcb", matrices, posterior[visits - 1])
        joint = predicted[visits] * likelihoods[visits]
        totals[visits] = joint.sum(axis=(1, 2))
        posterior[visits] = joint / totals[visits, None, None]
    for visits in visits_by_number[:0:-1]:
        ratios = posterior[visits] / np.maximum(predicted[visits], constants.MIN_DENSITY)
        posterior[visits - 1] *= np.einsum("cvba,vcb->vca", transitions[:, indices[visits]], ratios)
    return posterior, np.log(totals)


def sample_paths(
    stages: np.ndarray, durations: np.ndarray, gaps: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`stages` with the follow-up visits simulated. `durations` is shaped (visit, stage)."""
    stages = stages.copy()
    for visits in _group_by_visit_number(gaps)[1:]:
        is_ahead = np.arange(durations.shape[1]) >= stages[visits - 1, None]
        exit_times = (rng.exponential(durations[visits]) * is_ahead).cumsum(axis=1)
        stages[visits] = (exit_times <= gaps[visits, None]).sum(axis=1)
    return stages

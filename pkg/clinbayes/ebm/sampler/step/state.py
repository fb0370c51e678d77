"""The arrays of the step-event sampler. "Staged" people are all but the controls."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import gammaln

from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData

KNOWN_EFFECT = -1  # the effect class of a biomarker whose abnormal distribution is given


class StepState(NamedTuple):
    orders: np.ndarray  # (subtype, position): the biomarker at that position
    subtype_proportions: np.ndarray  # (subtype,)
    stage_frequencies: np.ndarray  # (subtype, stage - 1), among the diseased
    parameters: np.ndarray  # (biomarker, 4): the normal mean and SD, then the abnormal
    effect_classes: np.ndarray  # (biomarker,): an index into EFFECT_WEIGHTS, or KNOWN_EFFECT
    outlier_rates: np.ndarray  # (biomarker,)
    healthy_proportions: np.ndarray  # at stage 0: OF_UNDIAGNOSED, OF_COHORT and OF_PATIENTS
    accepted_jump_count: np.ndarray  # (1,): of independence proposals, since the chain began


class LookupTables(NamedTuple):
    """Quantities that are computed once for a cohort."""

    log_normalizers: np.ndarray  # (abnormal count, effect class), of the marginal likelihood
    concentrations: np.ndarray  # (stage - 1, component) of the stage frequencies' prior
    log_gammas: np.ndarray  # log Gamma(n) at index n
    proposal_weights: np.ndarray  # (biomarker,): for global change-point moves


class StepWorkspace(NamedTuple):
    """Intermediate results of a sweep. A "row" is a (subtype, stage - 1) pair, or last, stage 0."""

    normal_densities: np.ndarray  # (biomarker, person)
    likelihood_ratios: np.ndarray  # (biomarker, staged person): abnormal over normal
    stage_weights: np.ndarray  # (row, staged person): the unnormalized posterior
    tail_sums: np.ndarray  # (row, staged person): of the weights in later rows
    scratch: np.ndarray  # (5, staged person)
    assignments: np.ndarray  # (staged person,): the sampled row
    # The stage partition: people sorted by row. An index into that sequence is a "rank".
    sorted_people: np.ndarray  # (person,)
    row_bounds: np.ndarray  # (2, row + 1): each row's first rank, and its count so far
    change_points: np.ndarray  # (subtype, position + 1): the first rank past the event; the end
    cumulative_moments: np.ndarray  # (biomarker, rank + 1, 3): of the inliers before that rank
    outlier_probabilities: np.ndarray  # (person,)
    abnormal_moments: np.ndarray  # (biomarker, 3)
    log_marginal_likelihoods: np.ndarray  # (biomarker,)
    log_partition_priors: np.ndarray  # (2, component): the current and the proposed
    proposed_change_points: np.ndarray  # (position + 1,)


def compute_concentrations(marker_count: int) -> np.ndarray:
    """Dirichlet parameters (stage - 1, component). Integers, so log-gammas can be tabulated."""
    profile = np.sin(np.pi * (np.arange(marker_count) + 0.5) / marker_count) ** 2
    peaks = np.outer(profile, constants.PEAK_CONCENTRATIONS)
    peaked = np.maximum(peaks + 0.501, 1)  # rounds ties up on every processor
    symmetric = np.tile(constants.SYMMETRIC_CONCENTRATIONS, (marker_count, 1))
    return np.column_stack([symmetric, peaked]).astype(np.int64)


def create_tables(staged_count: int, parameters: np.ndarray) -> LookupTables:
    counts, dfs = np.arange(staged_count + 1)[:, None], np.array(constants.EFFECT_DFS)
    log_normalizers = (
        np.log(constants.EFFECT_WEIGHTS)
        + gammaln((dfs + counts) / 2)
        - gammaln(dfs / 2)
        - 0.5 * np.log(1 + counts * constants.EFFECT_VARIANCE_RATIOS)
        - 0.5 * counts * np.log(dfs / 2)
    )
    concentrations = compute_concentrations(len(parameters))
    log_gammas = gammaln(np.arange(staged_count + concentrations.sum(axis=0).max() + 1))
    # Weak biomarkers are the ones whose plausible positions lie far apart.
    mean, sd, abnormal_mean, abnormal_sd = parameters.T
    squared_effects = (abnormal_mean - mean) ** 2 / (sd * abnormal_sd)
    weights = constants.MIN_PROPOSAL_WEIGHT + 1 / (1 + squared_effects) ** 2
    return LookupTables(log_normalizers, concentrations, log_gammas, weights)


def create_workspace(data: CohortData, tables: LookupTables, subtype_count: int) -> StepWorkspace:
    (marker_count, person_count), staged_count = data.values.shape, data.staged_count
    row_count = subtype_count * marker_count + 1
    return StepWorkspace(
        normal_densities=np.empty((marker_count, person_count)),
        likelihood_ratios=np.empty((marker_count, staged_count)),
        stage_weights=np.empty((row_count, staged_count)),
        tail_sums=np.zeros((row_count, staged_count)),
        scratch=np.empty((5, staged_count)),
        assignments=np.empty(staged_count, np.int64),
        sorted_people=np.arange(person_count, dtype=np.uint32),  # unsigned: no wraparound check
        row_bounds=np.empty((2, row_count + 1), np.int64),
        change_points=np.empty((subtype_count, marker_count + 1), np.int64),
        cumulative_moments=np.zeros((marker_count, person_count + 1, 3)),
        outlier_probabilities=np.empty(person_count),
        abnormal_moments=np.empty((marker_count, 3)),
        log_marginal_likelihoods=np.empty(marker_count),
        log_partition_priors=np.empty((2, tables.concentrations.shape[1])),
        proposed_change_points=np.empty(marker_count + 1, np.int64),
    )

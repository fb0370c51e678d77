"""The arrays of the mixed sampler. "Staged" people and visits are all but the controls'."""

from typing import NamedTuple

import numpy as np
from numpy import float32


class MixedData(NamedTuple):
    """The undiagnosed come first, then patients, then controls. A person's visits are in order."""

    values: np.ndarray  # (biomarker, visit), NaN where missing; an ordinal's level from 0
    outlier_density: np.ndarray  # this and the next three are as in `CohortData`
    quantization_variance: np.ndarray
    directions: np.ndarray
    is_known: np.ndarray
    visit_bounds: np.ndarray  # (staged person + 1,): each one's first visit, and then the count
    undiagnosed_count: int  # of people, as is the next
    control_count: int
    gaps: np.ndarray  # the distinct times between visits, ascending; empty without follow-up
    gap_indices: np.ndarray  # (staged visit,): of the time since the previous visit, or -1
    level_priors: np.ndarray  # (true level, recorded level): Dirichlet concentrations
    log_normalizers: np.ndarray  # this and the next two are as in `LookupTables`
    concentrations: np.ndarray
    log_gammas: np.ndarray


class MixedState(NamedTuple):
    """A biomarker's row is unused in the arrays that describe another kind."""

    orders: np.ndarray  # (subtype, position): the event at that position
    subtype_proportions: np.ndarray  # (subtype,)
    stage_frequencies: np.ndarray  # (subtype, stage - 1), among the diseased at the first visit
    healthy_proportions: np.ndarray  # at stage 0: OF_UNDIAGNOSED, OF_COHORT and OF_PATIENTS
    parameters: np.ndarray  # this and the next two are as in `StepState`
    effect_classes: np.ndarray
    outlier_rates: np.ndarray
    level_probabilities: np.ndarray  # (biomarker, true level, recorded level)
    durations: np.ndarray  # (subtype, stage): the mean time in each stage but the last


class MixedWorkspace(NamedTuple):
    """Intermediate results of a sweep. Visits and people are the staged ones, unless noted."""

    positions: np.ndarray  # (subtype, event), from 1
    densities: np.ndarray  # (biomarker, normal or abnormal, any visit)
    features: np.ndarray  # (event, visit): see likelihood.py
    masks: np.ndarray  # (event, visit): 1 for a measured z-score, else 0
    trajectories: np.ndarray  # (subtype, stage, event)
    log_likelihoods: np.ndarray  # (subtype, stage, visit), less each visit's maximum
    likelihoods: np.ndarray  # the same, exponentiated
    person_likelihoods: np.ndarray  # (subtype, person), with stages marginalized
    person_log_scales: np.ndarray  # (person,): keeps the product over many visits in range
    transitions: np.ndarray  # (subtype, gap, next stage, stage)
    filtered: np.ndarray  # (one person's visit, stage): p(stage | the visits so far)
    subtypes: np.ndarray  # (any visit,): as sampled; this and the next are 0 for controls
    stages: np.ndarray
    cumulative_sums: np.ndarray  # (event, stage + 1, 5): see `exchange_events`
    # For proposals, and to undo those that are rejected:
    proposed_order: np.ndarray
    proposed_trajectories: np.ndarray
    is_changed: np.ndarray  # (stage,)
    backup: np.ndarray  # (2, stage, visit): of `log_likelihoods` and `likelihoods`
    float32_scratch: np.ndarray  # (visit,)
    differences: np.ndarray  # (3, visit): see `_fill_log_likelihoods`
    scratch: np.ndarray  # (subtype + 3, person)


def create_workspace(data: MixedData, state: MixedState) -> MixedWorkspace:
    (subtype_count, event_count), (marker_count, total) = state.orders.shape, data.values.shape
    person_count, visit_count = len(data.visit_bounds) - 1, len(data.gap_indices)
    stage_count = event_count + 1
    return MixedWorkspace(
        positions=np.argsort(state.orders) + 1,
        densities=np.empty((marker_count, 2, total)),
        features=np.zeros((event_count, visit_count), float32),
        masks=np.zeros((event_count, visit_count), float32),
        trajectories=np.zeros((subtype_count, stage_count, event_count)),
        log_likelihoods=np.empty((subtype_count, stage_count, visit_count), float32),
        likelihoods=np.empty((subtype_count, stage_count, visit_count), float32),
        person_likelihoods=np.empty((subtype_count, person_count)),
        person_log_scales=np.zeros(person_count),
        transitions=np.empty((subtype_count, len(data.gaps), stage_count, stage_count)),
        filtered=np.empty((np.diff(data.visit_bounds).max(), stage_count)),
        subtypes=np.zeros(total, np.int64),
        stages=np.zeros(total, np.int64),
        cumulative_sums=np.empty((event_count, stage_count + 1, 5)),
        proposed_order=np.empty(event_count, np.int64),
        proposed_trajectories=np.zeros((stage_count, event_count)),
        is_changed=np.empty(stage_count, bool),
        backup=np.empty((2, stage_count, visit_count), float32),
        float32_scratch=np.empty(visit_count, float32),
        differences=np.empty((3, visit_count)),
        scratch=np.empty((subtype_count + 3, person_count)),
    )

"""The arrays of the sigmoid sampler. "Staged" people are all but the controls."""

from typing import NamedTuple

import numpy as np

from clinbayes.ebm.sampler.densities import CohortData
from clinbayes.ebm.sampler.sigmoid.curves import CURVE_SIZE, get_grid_size


class SigmoidState(NamedTuple):
    curves: np.ndarray  # (biomarker + 1, CURVE_SIZE)
    outlier_rates: np.ndarray  # (biomarker,)
    healthy_proportions: np.ndarray  # at stage 0: OF_UNDIAGNOSED and OF_COHORT
    inlier_mask: np.ndarray  # (biomarker, person): 1.0 if measured and not an outlier, else 0.0


class SigmoidWorkspace(NamedTuple):
    """Intermediate results of a sweep."""

    inlier_values: np.ndarray  # (biomarker, person), 0 outside the mask
    means: np.ndarray  # (time, biomarker)
    sds: np.ndarray
    log_frequencies: np.ndarray  # (time - 1,)
    progress: np.ndarray  # (time,)
    time_weights: np.ndarray  # (time, staged person)
    log_densities: np.ndarray  # (biomarker, staged person)
    staged_scratch: np.ndarray  # (2, staged person)
    person_scratch: np.ndarray  # (3, person)
    times: np.ndarray  # (person,): the sampled time, which is 0 for controls
    time_counts: np.ndarray  # (time,)
    moments: np.ndarray  # (biomarker, 3, time)
    proposed_curves: np.ndarray  # shaped like `curves`
    position: np.ndarray  # a flat view of `proposed_curves`
    gradient: np.ndarray  # (position,)
    velocity: np.ndarray  # (position,)
    momentum: np.ndarray  # (free parameter,)


def create_workspace(data: CohortData, state: SigmoidState, free_count: int) -> SigmoidWorkspace:
    (marker_count, person_count), staged_count = data.values.shape, data.staged_count
    time_count, position = get_grid_size(marker_count) + 1, np.empty(state.curves.size)
    return SigmoidWorkspace(
        inlier_values=np.where(state.inlier_mask, data.values, 0.0),
        means=np.empty((time_count, marker_count)),
        sds=np.empty((time_count, marker_count)),
        log_frequencies=np.empty(time_count - 1),
        progress=np.empty(time_count),
        time_weights=np.empty((time_count, staged_count)),
        log_densities=np.empty((marker_count, staged_count)),
        staged_scratch=np.empty((2, staged_count)),
        person_scratch=np.empty((3, person_count)),
        times=np.zeros(person_count, np.int64),
        time_counts=np.empty(time_count),
        moments=np.empty((marker_count, 3, time_count)),
        proposed_curves=position.reshape(-1, CURVE_SIZE),
        position=position,
        gradient=np.zeros_like(position),
        velocity=np.empty_like(position),
        momentum=np.empty(free_count),
    )

"""The events of each kind of biomarker, and the trajectories that an order of them implies."""

from typing import NamedTuple

import numpy as np

from clinbayes._core.jit import jit, jit_inline_strict
from clinbayes.ebm import constants

CONTINUOUS, ORDINAL, Z_SCORE = range(3)


class EventLayout(NamedTuple):
    """A biomarker's events are contiguous and ascending. A continuous biomarker has one."""

    markers: np.ndarray  # (event,): the biomarker's index
    thresholds: np.ndarray  # (event,): the z-score or the level that the event reaches
    z_max: np.ndarray  # (biomarker,): infinite unless it is a z-score
    kinds: np.ndarray  # (biomarker,): CONTINUOUS, ORDINAL or Z_SCORE
    bounds: np.ndarray  # (biomarker + 1,): each one's first event, and then the event count


def create_layout(
    markers: np.ndarray, thresholds: np.ndarray, z_max: np.ndarray, is_ordinal: np.ndarray
) -> EventLayout:
    kinds = np.select([is_ordinal, np.isfinite(z_max)], [ORDINAL, Z_SCORE], CONTINUOUS)
    bounds = np.searchsorted(markers, np.arange(len(kinds) + 1))
    return EventLayout(markers, thresholds, z_max, kinds, bounds)


def clip_scores(values: np.ndarray, layout: EventLayout) -> np.ndarray:
    """`values` (biomarker, visit), with the z-scores among them clipped."""
    margin = np.where(layout.kinds == Z_SCORE, constants.Z_SCORE_MARGIN, np.inf)[:, None]
    return np.clip(values, -margin, layout.z_max[:, None] + margin)


@jit_inline_strict
def get_segment(
    layout: EventLayout, positions: np.ndarray, marker: int, event: int
) -> tuple[int, int, float, float]:
    """The linear piece of a z-score's trajectory that ends at `event`, or one past its last.

    Returns its first stage, its end, and the intercept and slope of its mean by stage.
    """
    start, low, end, high = 0, 0.0, len(positions) + 1, layout.z_max[marker]
    if event > layout.bounds[marker]:
        start, low = positions[event - 1], layout.thresholds[event - 1]
    if event < layout.bounds[marker + 1]:
        end, high = positions[event], layout.thresholds[event]
    slope = (high - low) / (end - start)
    return start, end, low + slope * (0.5 - start), slope


@jit
def fill_trajectories(trajectories: np.ndarray, positions: np.ndarray, layout: EventLayout) -> None:
    """Fill `trajectories` (stage, event), which must start as zeros. Positions count from 1.

    A z-score's mean is in the column of its first event. Any other event's column steps to 1.
    """
    for marker in range(len(layout.kinds)):
        first, last = layout.bounds[marker], layout.bounds[marker + 1]
        if layout.kinds[marker] == Z_SCORE:
            for event in range(first, last + 1):
                start, end, intercept, slope = get_segment(layout, positions, marker, event)
                for stage in range(start, end):
                    trajectories[stage, first] = intercept + slope * stage
        else:
            for event in range(first, last):
                for stage in range(len(trajectories)):
                    trajectories[stage, event] = stage >= positions[event]

"""Create the sampler of each event type for a prepared cohort."""

from collections.abc import Sequence

import numpy as np

from clinbayes import tables
from clinbayes.ebm import constants
from clinbayes.ebm.preprocessing.columns import CONTROL, UNDIAGNOSED
from clinbayes.ebm.preprocessing.prepare import PreparedCohort, check_group_sizes
from clinbayes.ebm.sampler.base import EventSampler
from clinbayes.ebm.sampler.densities import CohortData, compute_outlier_density
from clinbayes.ebm.sampler.initialization import estimate_mixtures
from clinbayes.ebm.sampler.mixed.events import CONTINUOUS, EventLayout
from clinbayes.ebm.sampler.mixed.state import MixedData
from clinbayes.ebm.sampler.mixed.sweep import MixedSampler
from clinbayes.ebm.sampler.mixed.visits import group_gaps
from clinbayes.ebm.sampler.sigmoid.sweep import SigmoidSampler
from clinbayes.ebm.sampler.step.state import create_tables
from clinbayes.ebm.sampler.step.sweep import StepSampler

SAMPLER_CLASSES = {"sudden": StepSampler, "gradual": SigmoidSampler}


def create_mixed_data(
    data: CohortData, layout: EventLayout, groups: np.ndarray, gaps: np.ndarray
) -> MixedData:
    is_first, levels = np.isnan(gaps), np.arange(np.diff(layout.bounds).max() + 1)
    distances = np.abs(levels - levels[:, None])
    priors = np.where(
        distances, 1 / np.maximum(distances, 1), constants.CORRECT_LEVEL_CONCENTRATION
    )
    lookup = create_tables(data.staged_count, np.ones((len(layout.markers), 4)))
    return MixedData(
        data.values,
        data.outlier_density,
        data.quantization_variance,
        data.directions,
        data.is_known,
        np.append(np.flatnonzero(is_first[: data.staged_count]), data.staged_count),
        int((groups[is_first] == UNDIAGNOSED).sum()),
        int((groups[is_first] == CONTROL).sum()),
        *group_gaps(gaps[: data.staged_count]),
        priors,
        lookup.log_normalizers,
        lookup.concentrations,
        lookup.log_gammas,
    )


def create_samplers(
    cohort: PreparedCohort,
    subtype_count: int,
    progressions: Sequence[str] = ("sudden",),
    visits: np.ndarray | slice = slice(None),
) -> list[EventSampler]:
    """A sampler for each of `progressions`, or the mixed sampler, for whole people's `visits`."""
    cell_count = subtype_count * len(cohort.events) * len(cohort.groups)
    tables.check_size("people x events x subtypes", cell_count, constants.MAX_CELLS)
    values, groups = np.ascontiguousarray(cohort.values[:, visits]), cohort.groups[visits]
    common = ([str(name) for name in cohort.events], subtype_count, values, groups)
    layout, known, checked = cohort.layout, cohort.known.copy(), values.copy()
    if layout:  # only a continuous biomarker's starting values need data
        known[layout.kinds != CONTINUOUS], checked[layout.kinds != CONTINUOUS] = (0, 1, 1, 1), 0
    check_group_sizes(checked, groups, np.isnan(known[:, 0]), cohort.columns)
    data = CohortData(
        values=values,
        outlier_density=compute_outlier_density(values),
        undiagnosed_count=int((groups == UNDIAGNOSED).sum()),
        staged_count=int((groups != CONTROL).sum()),
        quantization_variance=cohort.standardizer.quantization_variance,
        directions=cohort.directions,
        is_known=np.ascontiguousarray(~np.isnan(known[:, ::2])),
    )
    parameters, proportions = estimate_mixtures(data, known)
    if layout is None:
        return [
            SAMPLER_CLASSES[name](*common, data, parameters, proportions) for name in progressions
        ]
    rows = values[layout.markers, : data.staged_count]
    reached = (rows >= layout.thresholds[:, None]).sum(axis=1) / (1 + (~np.isnan(rows)).sum(axis=1))
    is_continuous = layout.kinds[layout.markers] == CONTINUOUS
    proportions = np.where(is_continuous, proportions[layout.markers], reached)
    mixed_data = create_mixed_data(data, layout, groups, cohort.gaps[visits])
    return [MixedSampler(*common, mixed_data, layout, parameters, proportions)]

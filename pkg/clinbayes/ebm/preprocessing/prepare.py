"""Combine a table and the user's options into validated, standardized arrays."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clinbayes.ebm import constants
from clinbayes.ebm.preprocessing import options
from clinbayes.ebm.preprocessing.columns import CONTROL, ColumnSpec, encode_groups
from clinbayes.ebm.preprocessing.disclosure import find_disclosures
from clinbayes.ebm.preprocessing.ordinal import infer_signs
from clinbayes.ebm.preprocessing.screening import compute_difference_p_value
from clinbayes.ebm.preprocessing.transforms import Standardizer
from clinbayes.ebm.preprocessing.visits import find_first_visits
from clinbayes.ebm.sampler.mixed.events import (
    CONTINUOUS,
    ORDINAL,
    Z_SCORE,
    EventLayout,
    clip_scores,
)


def check_group_sizes(
    values: np.ndarray, groups: np.ndarray, needs_controls: np.ndarray, columns: ColumnSpec
) -> None:
    """Reject a cohort with too few values to estimate a normal or an abnormal distribution."""
    control_counts = (~np.isnan(values[:, groups == CONTROL])).sum(axis=1)
    other_counts = (~np.isnan(values[:, groups != CONTROL])).sum(axis=1)
    minimum = constants.MIN_GROUP_SIZE
    for marker, name in enumerate(columns.biomarkers):
        if needs_controls[marker] and control_counts[marker] < minimum:
            raise ValueError(
                f"{control_counts[marker]} healthy controls have a value of {name!r}, and at least "
                f"{minimum} are required. Add controls and name the diagnosis column with "
                "diseased=, or give the normal distributions with known=."
            )
        if other_counts[marker] < minimum:
            raise ValueError(
                f"{other_counts[marker]} people who may be diseased have a value of {name!r}, and "
                f"at least {minimum} are required. Check the diagnosis column, or drop {name!r}."
            )


def _check_scores(values: np.ndarray, layout: EventLayout, biomarkers: Sequence[Hashable]) -> None:
    """Reject raw values, and scores that fall with disease: both give confidently wrong orders."""
    for marker in np.flatnonzero(layout.kinds == Z_SCORE).tolist():
        name, row, z_max = biomarkers[marker], values[marker], layout.z_max[marker]
        median, count = np.nanmedian(row), (~np.isnan(row)).sum()
        minimum = constants.MIN_Z_SCORE_MEDIAN - constants.MEDIAN_TOLERANCE / np.sqrt(count)
        if not minimum <= median <= z_max + constants.Z_SCORE_MARGIN:
            raise ValueError(
                f"Column {name!r} has median {median:.3g}, so it is not a z-score that rises with "
                f"disease towards z_max={z_max:g}. Convert it with ebm.z_scores, or raise z_max."
            )


def sort_cohort(
    columns: ColumnSpec, wide: pd.DataFrame, keys: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows in an order that does not depend on the table's, with their groups and gaps.

    People are sorted by the group at their first visit, and then by its `keys` (key, row).
    """
    rows, gaps = columns.read_visits(wide, groups)
    firsts = rows[find_first_visits(gaps)]
    ranks = np.lexsort([*keys[:, firsts], groups[firsts]])
    return rows[ranks], groups[firsts[ranks]], gaps[ranks]


def _check_options(
    layout: EventLayout, columns: ColumnSpec, parameters: np.ndarray, signs: np.ndarray
) -> None:
    is_score, is_known = layout.kinds == Z_SCORE, ~np.isnan(parameters).all(axis=1)
    if (is_score & (is_known | (signs != 0) | bool(columns.covariates))).any():
        raise ValueError(
            "Z-scores are already adjusted and signed, so known=, directions= and "
            "covariates= do not apply. ebm.z_scores makes them from raw values."
        )
    if columns.covariates and CONTINUOUS not in layout.kinds:
        raise ValueError("covariates= adjusts continuous biomarkers, and there are none. Drop it.")
    conflicts = signs * (parameters[:, 2] - parameters[:, 0]) < 0
    if conflicts.any():
        name = columns.biomarkers[conflicts.argmax()]
        raise ValueError(f"The direction of {name!r} contradicts its known means. Drop one.")


@dataclass(frozen=True)
class PreparedCohort:
    """A standardized cohort, as ordered by `sort_cohort`. An ordinal's normal level is 0."""

    columns: ColumnSpec
    standardizer: Standardizer
    events: list[Hashable]
    values: np.ndarray  # (biomarker, visit)
    groups: np.ndarray  # (visit,)
    gaps: np.ndarray  # (visit,): the time since the person's previous visit, or NaN
    known: np.ndarray  # (biomarker, 4): standardized means and SDs, NaN where estimated
    directions: np.ndarray  # (biomarker,): 1 or -1 where declared, else 0
    layout: EventLayout | None  # None for continuous biomarkers without follow-up
    disclosures: tuple[str, ...] = ()
    difference_p_value: float | None = None

    @classmethod
    def from_table(
        cls,
        columns: ColumnSpec,
        wide: pd.DataFrame,
        known: pd.DataFrame | None = None,
        directions: Mapping[Hashable, str] | None = None,
        thresholds: options.Thresholds | None = None,
        z_max: options.ZMax | None = None,
    ) -> PreparedCohort:
        markers, thresholds = columns.biomarkers, options.to_mapping(thresholds, "thresholds")
        parameters = options.read_parameters(known, markers)
        signs = options.read_directions(directions, markers)
        is_known = ~np.isnan(parameters).all(axis=1)
        # A biomarker with a known distribution or its own thresholds is a quantity.
        quantities = {name for name, flag in zip(markers, is_known, strict=True) if flag}
        quantities.update(thresholds if isinstance(thresholds, Mapping) else ())
        levels = {name: v for name, v in columns.ordinal_levels.items() if name not in quantities}
        columns = replace(columns, ordinal_levels=levels)
        layout, _ = options.read_events(thresholds, z_max, markers, levels)
        _check_options(layout, columns, parameters, signs)

        raw, design = columns.read_values(wide), columns.read_design(wide)
        groups = encode_groups(wide, columns.diseased, columns.labels)
        rows, groups, gaps = sort_cohort(columns, wide, np.vstack([design, raw]), groups)
        raw, design, is_control = raw[:, rows], design[:, rows], groups == CONTROL
        is_continuous, is_ordinal = layout.kinds == CONTINUOUS, layout.kinds == ORDINAL
        check_group_sizes(raw, groups, is_continuous & np.isnan(parameters[:, 0]), columns)
        _check_scores(raw[:, ~is_control], layout, markers)

        standardizer = Standardizer.fit(raw, design, is_control, is_known, is_continuous, columns)
        standardizer.sd[is_ordinal] = infer_signs(
            raw[is_ordinal], is_control, signs[is_ordinal], list(levels)
        )
        is_reversed = standardizer.sd < 0
        standardizer.mean[is_reversed] = np.diff(layout.bounds)[is_reversed]
        steps = dict(zip(markers, np.sign(standardizer.sd).astype(int), strict=True))
        from_normal = {name: ascending[:: steps[name]] for name, ascending in levels.items()}
        _, events = options.read_events(thresholds, z_max, markers, from_normal)
        parameters[:, ::2] = standardizer.transform(parameters[:, ::2])
        parameters[:, 1::2] /= standardizer.sd[:, None]
        parameters[layout.kinds == Z_SCORE] = 0, 1, 1, 1  # nothing is learned
        values = clip_scores(standardizer.transform(standardizer.adjust(raw, design)), layout)

        # Later visits are not independent, and may hold values that no first visit does.
        first = np.isnan(gaps)
        disclosures = find_disclosures(
            columns, raw[:, first], design[:, first], groups[first], parameters
        ) + find_disclosures(columns, raw, design, groups, parameters)
        p_value = compute_difference_p_value(
            values[:, first], design[:, first], is_control[first], parameters
        )
        is_mixed = not (is_continuous.all() and first[~is_control].all())
        return cls(
            columns,
            standardizer,
            events,
            values,
            groups,
            gaps,
            parameters,
            signs,
            layout if is_mixed else None,
            tuple(dict.fromkeys(disclosures)),
            p_value,
        )

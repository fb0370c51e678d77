"""Recognize symptoms and ratings, and find which end of each scale is normal."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes.ebm import constants

_BINARY_LABELS = ({"0", "1"}, {"false", "true"}, {"no", "yes"})


def get_levels(column: pd.Series) -> list[Hashable]:
    return tables.to_categorical(column).cat.remove_unused_categories().cat.categories.tolist()


def infer_ordinal_levels(column: pd.Series) -> list[Hashable] | None:
    """A biomarker's levels in ascending order, or None if it is continuous."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        # The intervals of pd.cut become text, which a saved file can hold.
        return [str(v) if isinstance(v, pd.Interval) else v for v in get_levels(column)]
    if column.nunique() > constants.MAX_INFERRED_LEVELS:
        return None
    levels = get_levels(column)
    if {str(level).casefold() for level in levels} in _BINARY_LABELS:
        return sorted(levels, key=lambda level: str(level).casefold())
    values = tables.to_float_array(column)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if counts.sum() < constants.MIN_VALUES_PER_LEVEL * len(distinct):
        return None
    for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])) if len(distinct) > 2 else ():
        distance = np.abs(rest - distinct[end]).min()
        if counts[end] == 1 and distance > constants.TRIM_RANGE_MULTIPLE * np.ptp(rest):
            raise ValueError(
                f"Column {column.name!r} holds {distinct[end]:g} once, far from its other levels. "
                "Blank that cell or, if it is a level, make the column an ordered categorical."
            )
    return [int(v) if v.is_integer() else v for v in distinct.tolist()]


def infer_signs(
    codes: np.ndarray, is_control: np.ndarray, declared: np.ndarray, names: Sequence[Hashable]
) -> np.ndarray:
    """1 for each row of `codes` that rises with disease, and -1 for each that falls.

    The normal end is the one nearer the controls, unless the others are clearly nearer still.
    Without controls it is the lowest level, unless the other rows contradict that.
    """
    signs, margin = np.where(declared == 0, 1.0, declared), constants.DIRECTION_Z_MARGIN
    is_assumed = np.zeros(len(codes), bool)
    for index in np.flatnonzero(declared == 0):
        row = pd.Series(codes[index])
        controls, others = row[is_control].dropna(), row[~is_control].dropna()
        is_assumed[index] = len(controls) < constants.MIN_GROUP_SIZE
        if not is_assumed[index]:
            error = row.std() * np.sqrt(1 / len(controls) + 1 / len(others))
            z = (others.mean() - controls.mean()) / error
            signs[index] = np.copysign(1, z + np.copysign(margin, row.max() / 2 - controls.mean()))
    centered = np.nan_to_num(signs[:, None] * (codes - np.nanmean(codes, axis=1, keepdims=True)))
    products = centered * (centered.sum(axis=0) - centered)
    z_scores = is_assumed * products.sum(axis=1) / (np.linalg.norm(products, axis=1) + 1e-12)
    if z_scores.min(initial=0) < -constants.CLIP_SDS:
        name = names[z_scores.argmin()]
        raise ValueError(
            f"Column {name!r} falls as the other ratings rise, and there are no controls to show "
            f"which end is normal. Declare it, as in directions={{{name!r}: 'down'}}."
        )
    return signs

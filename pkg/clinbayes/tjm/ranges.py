"""Ranges of values: for questions such as "age 70 to 75", and for censored cells."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from clinbayes import tables
from clinbayes._core.validation import align_values, to_ordered_list


@dataclass(frozen=True, repr=False)
class Range:
    """Values from `low` to `high`. None leaves a side unbounded; `strict` leaves an end out.

    `between`, `above`, `below`, `at_least` and `at_most` are the usual ways to make one.
    `censor` sets `censored`, which marks an observation as opposed to a query's condition.

    Examples
    --------
    >>> Range(70, 75, strict=(False, True))
    [70, 75)
    """

    low: Any = None
    high: Any = None
    strict: tuple[bool, bool] = (False, False)
    censored: bool = field(default=False, compare=False, kw_only=True)

    def __repr__(self) -> str:
        if self.high is None:
            return f"{'>' if self.strict[0] else '>='} {self.low}"
        if self.low is None:
            return f"{'<' if self.strict[1] else '<='} {self.high}"
        return f"{'[('[self.strict[0]]}{self.low}, {self.high}{'])'[self.strict[1]]}"


def between(low: Any, high: Any) -> Range:
    """From `low` to `high`, both included.

    Parameters
    ----------
    low
        The lower end.
    high
        The upper end.

    Examples
    --------
    >>> between(70, 75).high
    75
    """
    return Range(low, high)


def above(value: Any) -> Range:
    """More than `value`.

    Parameters
    ----------
    value
        The end of the range.

    Examples
    --------
    >>> above(5).strict
    (True, False)
    """
    return Range(value, None, (True, False))


def below(value: Any) -> Range:
    """Less than `value`.

    Parameters
    ----------
    value
        The end of the range.

    Examples
    --------
    >>> below(5).strict
    (False, True)
    """
    return Range(None, value, (False, True))


def at_least(value: Any) -> Range:
    """`value` or more.

    Parameters
    ----------
    value
        The end of the range.

    Examples
    --------
    >>> at_least(5).strict
    (False, False)
    """
    return Range(value, None)


def at_most(value: Any) -> Range:
    """`value` or less.

    Parameters
    ----------
    value
        The end of the range.

    Examples
    --------
    >>> at_most(5).strict
    (False, False)
    """
    return Range(None, value)


def censor(values: pd.Series, *, right: Any = False, left: Any = False) -> pd.Series:
    """Mark the values that are only bounds.

    The cells are observations: a query about this column ignores them in a table or a row, as it
    ignores the column's exact values.

    Parameters
    ----------
    values
        The recorded values, such as follow-up times.
    right, left
        One boolean a row: true where the real value is above, or below, the recorded one.
        A Series is matched to `values` by label. For a value known to lie in an interval, put
        `Range(low, high, censored=True)` in the cell yourself.

    Examples
    --------
    >>> censor(pd.Series([400, 1500]), right=[False, True]).tolist()
    [400, > 1500]
    """
    if not isinstance(values, pd.Series):
        values = pd.Series(to_ordered_list(values, "values"))
    recorded = tables.to_float_array(values)
    cells = values.to_numpy(object, copy=True)
    is_censored = np.zeros(len(values), bool)
    for side, flags, bound in (("right", right, above), ("left", left, below)):
        flags = flags if is_list_like(flags) else np.full(len(values), flags)
        mask = tables.to_float_array(align_values(flags, values.index, side, "values"))
        is_invalid = ~np.isin(mask, (0, 1)) | (is_censored & (mask == 1))
        if (is_invalid := is_invalid & ~np.isnan(recorded)).any():
            raise ValueError(
                f"Row {values.index[is_invalid.argmax()]} of {values.name!r} has {side} = "
                f"{mask[is_invalid][0]}. Mark each value true or false, and true on one side "
                "at most."
            )
        is_censored |= mask == 1
        for row in np.flatnonzero((mask == 1) & ~np.isnan(recorded)):
            cells[row] = replace(bound(cells[row]), censored=True)
    return pd.Series(cells, index=values.index, name=values.name)


def split_ranges(column: pd.Series) -> tuple[pd.Series, dict[int, Any]]:
    """A column's scalar cells, and by row index those that hold a range or a list."""
    if column.dtype != object and not isinstance(column.dtype, pd.IntervalDtype):
        return column, {}
    cells = column.to_numpy(object, copy=True)
    ranges: dict[int, Any] = {}
    for row, cell in enumerate(cells):
        if isinstance(cell, pd.Interval):
            cell = Range(cell.left, cell.right, (cell.open_left, cell.open_right))
        if isinstance(cell, Range | tuple):
            ranges[row], cells[row] = cell, None
        elif is_list_like(cell) and isinstance(cell, Collection) and not isinstance(cell, Mapping):
            ranges[row], cells[row] = list(cell), None
    return pd.Series(cells, index=column.index, name=column.name, dtype=object), ranges


def split_levels(column: pd.Series) -> tuple[pd.Series, dict[int, Any]]:
    """`split_ranges` for a categorical variate: `pd.cut`'s bins are levels, and become text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if isinstance(column.cat.categories, pd.IntervalIndex):
            column = column.cat.rename_categories(str)
    elif column.dtype == object and any(isinstance(cell, pd.Interval) for cell in column):
        column = column.map(lambda cell: str(cell) if isinstance(cell, pd.Interval) else cell)
    return split_ranges(column)


def read_numeric(column: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[row] scalar values, [2, row] ends of ranges, each NaN elsewhere; and [2, row] strictness."""
    scalars, ranges = split_ranges(column)
    ends, strict = np.full((2, len(column)), np.nan), np.zeros((2, len(column)), bool)
    for row, cell in ranges.items():
        interval = Range(*cell) if isinstance(cell, tuple) and len(cell) == 2 else cell
        if isinstance(interval, Range):
            with suppress(TypeError, ValueError):  # a non-numeric end stays NaN
                ends[0, row] = -np.inf if interval.low is None else interval.low
                ends[1, row] = np.inf if interval.high is None else interval.high
            strict[:, row] = interval.strict
        if not ends[0, row] <= ends[1, row]:
            raise ValueError(
                f"{column.name!r} holds {cell!r} in row {column.index[row]}. "
                "Give a number, or a range of numbers such as between(low, high)."
            )
    return tables.to_float_array(scalars), ends, strict

"""One encoder for each variate type: from a column to cells, and from latent values back."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.missing_codes import find_missing_codes, raise_for_missing_codes
from clinbayes.tjm.constants import GRID_TOLERANCE, MAX_LISTED_VALUES
from clinbayes.tjm.preprocessing.cells import Intervals, LevelSets
from clinbayes.tjm.preprocessing.transforms import StandardScale
from clinbayes.tjm.ranges import Range, read_numeric, split_levels


def _get_level_codes(name: Hashable, values: Any, levels: tuple[Hashable, ...]) -> np.ndarray:
    codes = tables.encode_levels(pd.Series(list(values), name=name, dtype=object), levels)
    if len(codes) == 0 or (codes < 0).any():
        raise ValueError(f"{name!r} was given {values!r}. List one or more of its levels.")
    return np.unique(codes)


@dataclass(frozen=True)
class NominalEncoder:
    name: Hashable
    levels: tuple[Hashable, ...]

    def encode(self, column: pd.Series) -> LevelSets:
        scalars, ranges = split_levels(column)
        codes = np.array(tables.encode_levels(scalars, self.levels))
        sets: list[tuple[int, ...]] = [(level,) for level in range(len(self.levels))]
        for row, cell in ranges.items():
            if isinstance(cell, Range):
                raise ValueError(f"{self.name!r} has no order, so not {cell}: list its levels.")
            codes[row] = len(sets)
            sets.append(tuple(_get_level_codes(self.name, cell, self.levels)))
        return LevelSets(codes, sets)

    def decode(self, codes: np.ndarray) -> Any:
        return pd.Categorical.from_codes(codes, list(self.levels))


@dataclass(frozen=True)
class OrdinalEncoder:
    name: Hashable
    levels: tuple[Hashable, ...]
    knots: tuple[float, ...]  # between adjacent levels, on the standard scale

    def _get_code_range(self, cell: Any) -> tuple[int, int]:
        """The first and last level of a range or a list."""
        if not isinstance(cell, Range):
            codes = _get_level_codes(self.name, cell, self.levels)
            if np.ptp(codes) + 1 != len(codes):
                raise ValueError(f"{cell!r} skips a level of {self.name!r}. List adjacent levels.")
            return codes[0], codes[-1]
        first, last = 0, len(self.levels) - 1
        if cell.low is not None:
            first = _get_level_codes(self.name, [cell.low], self.levels)[0] + cell.strict[0]
        if cell.high is not None:
            last = _get_level_codes(self.name, [cell.high], self.levels)[0] - cell.strict[1]
        return first, last

    def _to_intervals(self, first: np.ndarray, last: np.ndarray) -> Intervals:
        edges = np.array([-np.inf, *self.knots, np.inf])
        return Intervals(edges[first], edges[last + 1]).set_empty(first > last)

    def encode(self, column: pd.Series) -> Intervals:
        scalars, ranges = split_levels(column)
        codes = tables.encode_levels(scalars, self.levels)
        first, last = np.maximum(codes, 0), np.where(codes < 0, len(self.levels) - 1, codes)
        for row, cell in ranges.items():
            first[row], last[row] = self._get_code_range(cell)
        return self._to_intervals(first, last)

    def discretize(self, z: np.ndarray) -> Intervals:
        """The cells in which the latent values `z` would be recorded."""
        codes = np.searchsorted(self.knots, z)
        return self._to_intervals(codes, codes)

    def decode(self, z: np.ndarray) -> Any:
        codes = np.searchsorted(self.knots, z)
        return pd.Categorical.from_codes(codes, list(self.levels), ordered=True)


@dataclass(frozen=True)
class NumericEncoder:
    name: Hashable
    step: float  # of the rounding grid, or 0 for a continuous variate
    origin: float  # a point of the grid
    low: float
    high: float
    is_declared: tuple[bool, bool]  # of each bound; values beyond an inferred one are clipped
    usual_range: tuple[float, float]  # values outside it are far from every learning value
    scale: StandardScale
    knots: tuple[float, ...]  # if values are few, the edges between them on the standard scale
    follow_up: float = np.inf  # if some rows are right-censored, no row says anything above this

    @property
    def levels(self) -> tuple[Hashable, ...] | None:
        """Every possible value, if they are few."""
        return (self.low,) if self.low == self.high else self._list_grid(self.low, self.high)

    def list_usual_values(self) -> tuple[Hashable, ...] | None:
        """For a variate with knots but an open end, the values in its usual range, if few."""
        low, high = self.round_values(np.array(self.usual_range))
        return self._list_grid(low, high) if self.knots else None

    def _list_grid(self, low: float, high: float) -> tuple[Hashable, ...] | None:
        if not (self.step and high - low < MAX_LISTED_VALUES * self.step):
            return None
        grid = self.round_values(np.arange(low, high + self.step / 2, self.step))
        return tuple(self._cast_integers(grid).tolist())

    def _cast_integers(self, x: np.ndarray) -> np.ndarray:
        is_integer = self.step and self.step % 1 == 0 and self.origin % 1 == 0
        return x.astype(np.int64) if is_integer and np.abs(x).max(initial=0) < 2**62 else x

    def round_values(self, x: np.ndarray) -> np.ndarray:
        """The nearest values on the grid and within the bounds."""
        if self.step:
            x = self.origin + self.step * np.round((x - self.origin) / self.step)
            x = np.round(x, 9 - int(np.floor(np.log10(self.step))))
        return np.clip(x, self.low, self.high)

    def is_outside_support(self, x: np.ndarray) -> np.ndarray:
        """Whether each value is off the grid or beyond the bounds. False for NaN."""
        is_moved = np.abs(self.round_values(x) - x) > GRID_TOLERANCE * self.step
        return is_moved | (x == self.scale.open_low)

    def encode(self, column: pd.Series) -> Intervals:
        values, ends, strict = read_numeric(column)
        check_bounds(column, values, self.low, self.high, self.is_declared, self.scale)
        values = np.clip(values, self.low, self.high)
        values[values == self.scale.open_low] = self.usual_range[0]
        if self.step:  # a range denotes the grid values within it
            inset = np.where(strict, GRID_TOLERANCE, -GRID_TOLERANCE)
            steps = (ends - self.origin) / self.step
            steps = np.array([np.ceil(steps[0] + inset[0]), np.floor(steps[1] - inset[1])])
            ends, strict = self.origin + self.step * steps, np.zeros_like(strict)
        first, last = np.where(np.isnan(ends[0]), values, ends)
        tolerance = GRID_TOLERANCE * self.step
        # A cell that includes a floor or ceiling includes the latent tail beyond it.
        has_floor = np.where(strict[0], first < self.low, first <= self.low + tolerance)
        has_ceiling = np.where(strict[1], last > self.high, last >= self.high - tolerance)
        cells = self._to_intervals(
            first, last, has_floor | np.isnan(first), has_ceiling | np.isnan(last)
        )
        is_empty = (first > last) | (strict.any(axis=0) & (first == last))
        is_empty |= np.where(strict[0], first >= self.high, first > self.high + tolerance)
        is_empty |= np.where(strict[1], last <= self.low, last < self.low - tolerance)
        return cells.set_empty(is_empty | (cells.low == np.inf) | (cells.high == -np.inf))

    def _to_intervals(
        self, first: np.ndarray, last: np.ndarray, has_floor: np.ndarray, has_ceiling: np.ndarray
    ) -> Intervals:
        return Intervals(
            np.where(has_floor, -np.inf, self.scale.transform(first - self.step / 2)),
            np.where(has_ceiling, np.inf, self.scale.transform(last + self.step / 2)),
        )

    def discretize(self, z: np.ndarray) -> Intervals:
        """The cells in which the latent values `z` would be recorded."""
        x = self.decode(z).astype(float)
        return self._to_intervals(x, x, x <= self.low, x >= self.high)

    def decode(self, z: np.ndarray) -> Any:
        x = self.round_values(self.scale.inverse_transform(z))
        if self.scale.open_low is not None:
            x = np.maximum(x, np.nextafter(self.scale.open_low, np.inf))
        if self.scale.open_high is not None:
            x = np.minimum(x, np.nextafter(self.high, -np.inf))
        return self._cast_integers(x)


type ColumnEncoder = NominalEncoder | OrdinalEncoder | NumericEncoder


def get_follow_up(encoder: ColumnEncoder) -> float:
    return encoder.follow_up if isinstance(encoder, NumericEncoder) else np.inf


def check_bounds(
    column: pd.Series,
    values: np.ndarray,
    low: float,
    high: float,
    is_declared: tuple[bool, bool],
    scale: StandardScale,
) -> None:
    """Reject a value outside a declared range."""
    is_outside = (is_declared[0] & (values < low)) | (is_declared[1] & (values > high))
    is_outside |= (is_declared[0] & (values == scale.open_low)) | (values == scale.open_high)
    if is_outside.any():
        row = is_outside.argmax()
        strict = (scale.open_low is not None, scale.open_high is not None)
        raise ValueError(
            f"{column.name!r} is {values[row]:g} in row {column.index[row]}, outside its declared "
            f"range {Range(f'{low:g}', f'{high:g}', strict)}. Correct the value, or the range."
        )


def check_missing_codes(
    name: Hashable,
    values: np.ndarray,
    is_declared: tuple[bool, bool],
    accepted: tuple[float, float] = (np.inf, -np.inf),
) -> None:
    """Reject missing-value codes, except at a declared end or within the `accepted` range."""
    if not ((values < accepted[0]) | (values > accepted[1])).any():
        return
    codes = {
        code: count
        for code, count in find_missing_codes(values).items()
        if not (is_declared[int(code > np.nanmean(values))] or accepted[0] <= code <= accepted[1])
    }
    override = f"variates={{{name!r}: tjm.Numeric(low, high)}}, with a range that includes them"
    raise_for_missing_codes(name, codes, override)

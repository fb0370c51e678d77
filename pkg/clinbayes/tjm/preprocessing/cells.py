"""Encoded cells: for each row, the set of values that a variate may have."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clinbayes.tjm import constants
from clinbayes.tjm.constants import MIN_WIDE_INTERVAL


class Intervals(NamedTuple):
    """An ordered variate's cells on the standard scale.

    A point has equal ends, a missing cell has infinite ones, and an empty cell has low > high.
    """

    low: np.ndarray
    high: np.ndarray

    @property
    def is_known(self) -> np.ndarray:
        return (self.low > -np.inf) | (self.high < np.inf)

    @property
    def is_empty(self) -> np.ndarray:
        return self.low > self.high

    @property
    def is_narrow(self) -> np.ndarray:
        return self.high - self.low < MIN_WIDE_INTERVAL

    @property
    def is_coarse(self) -> bool:
        """Whether there are so few distinct intervals that a lookup table is quickest."""
        return len(self.factorize(self.is_known)[0]) <= constants.MAX_COARSE_VALUES

    @property
    def midpoints(self) -> np.ndarray:
        """The midpoint of each narrow cell, and the value nearest to zero in any other."""
        narrow = self.is_narrow
        return np.where(narrow, np.where(narrow, self, 0.0).mean(axis=0), np.clip(0.0, *self))

    def factorize(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct intervals [j, 2] of the rows in `mask`, and each row's j, or -1."""
        pairs = np.column_stack(self)[mask].view(complex).ravel()  # one hashable number a pair
        codes = np.full(len(mask), -1)
        codes[mask], distinct = pd.factorize(pairs)
        return distinct.view(float).reshape(-1, 2), codes

    def take_rows(self, rows: Any) -> Intervals:
        return Intervals(self.low[rows], self.high[rows])

    def append_missing(self) -> Intervals:
        return Intervals(np.append(self.low, -np.inf), np.append(self.high, np.inf))

    def set_empty(self, mask: np.ndarray) -> Intervals:
        """A copy in which the rows in `mask` have no possible value."""
        return Intervals(np.where(mask, np.inf, self.low), np.where(mask, -np.inf, self.high))

    def intersect(self, other: Intervals) -> Intervals:
        overlap = Intervals(np.maximum(self.low, other.low), np.minimum(self.high, other.high))
        # Ranges that share only an end have an empty intersection, not a point.
        are_ranges = (self.low < self.high) & (other.low < other.high)
        return overlap.set_empty(are_ranges & (overlap.low == overlap.high))


class LevelSets(NamedTuple):
    """A nominal variate's cells. Each code is an index into `sets`, or -1 for a missing cell."""

    codes: np.ndarray
    sets: list[tuple[int, ...]]

    @property
    def is_known(self) -> np.ndarray:
        return self.codes >= 0

    @property
    def is_empty(self) -> np.ndarray:
        return np.array([not levels for levels in self.sets] + [False])[self.codes]

    def to_mask(self, level_count: int) -> np.ndarray:
        """[row, level] whether the cell allows the level."""
        masks = np.zeros((len(self.sets) + 1, level_count), bool)
        for mask, levels in zip(masks, [*self.sets, range(level_count)], strict=True):
            mask[list(levels)] = True
        return masks[self.codes]

    def take_rows(self, rows: Any) -> LevelSets:
        return LevelSets(self.codes[rows], self.sets)

    def append_missing(self) -> LevelSets:
        return LevelSets(np.append(self.codes, -1), self.sets)

    def intersect(self, other: LevelSets) -> LevelSets:
        sets = []
        for i, j in zip(self.codes, other.codes, strict=True):
            if min(i, j) >= 0:
                sets.append(tuple(set(self.sets[i]) & set(other.sets[j])))
            else:
                sets.append(self.sets[i] if i >= 0 else other.sets[j])
        return LevelSets(np.where(self.is_known | other.is_known, np.arange(len(sets)), -1), sets)


type Cells = dict[Hashable, Intervals | LevelSets]


def split_rows(row_count: int, elements_per_row: int) -> list[np.ndarray]:
    """Blocks of row indices whose intermediate arrays fit in bounded memory."""
    size = np.clip(constants.BLOCK_ELEMENTS // elements_per_row, 1, constants.MAX_BLOCK_ROWS)
    return np.array_split(np.arange(row_count), -(-row_count // size))


def take_rows(cells: Cells, rows: Any) -> Cells:
    return {name: cell.take_rows(rows) for name, cell in cells.items()}


def repeat_first_row(cells: Cells, count: int) -> Cells:
    return take_rows(cells, np.zeros(count, int))


def find_impossible_rows(cells: Cells, row_count: int) -> np.ndarray:
    """A mask of the rows in which some variate has no possible value."""
    return np.any([np.zeros(row_count, bool), *(cell.is_empty for cell in cells.values())], axis=0)


def intersect_conditions(first: Cells, second: Cells) -> Cells:
    """The cells that satisfy both sets of conditions, row by row."""
    shared = first.keys() & second.keys()
    return first | second | {name: first[name].intersect(second[name]) for name in shared}  # type: ignore[arg-type]


def group_by_condition(cells: Cells, name: Hashable, row_count: int) -> list[tuple[Any, Cells]]:
    """For each distinct cell of `name`: its rows' indices, and the cell unless it is missing."""
    if (cell := cells.get(name)) is None:
        return [(np.arange(row_count), {})]
    keys: list[Any] = (
        [cell.sets[code] if code >= 0 else None for code in cell.codes]
        if isinstance(cell, LevelSets)
        else list(zip(*cell, strict=True))
    )
    groups: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        groups.setdefault(key, []).append(row)
    is_known = cell.is_known
    return [
        (np.array(rows), {name: cell.take_rows(rows[:1])} if is_known[rows[0]] else {})
        for rows in groups.values()
    ]


def stack_columns(columns: list[np.ndarray], row_count: int, dtype: type) -> np.ndarray:
    """A C-contiguous [row, column] array, even if `columns` is empty."""
    return np.array(columns, dtype).reshape(len(columns), row_count).T.copy()

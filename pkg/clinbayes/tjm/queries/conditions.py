"""Encoded cells as the arrays that the query kernels take."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np

from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, LevelSets, stack_columns
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.ghk import EVENT, GIVEN, MISSING, POINT, QUERIED, LinkedCells


class Conditions(NamedTuple):
    """The cells of rows i. Each distinct interval or level set is one row j of a lookup table."""

    point_variates: np.ndarray  # [p] the variate v of each column of points
    points: np.ndarray  # [i, p] exact values on the standard scale, or NaN
    table_rows: np.ndarray  # [i, column] j, or -1; the intervals precede the sets
    interval_variates: np.ndarray  # [interval] v
    intervals: np.ndarray  # [interval, 2]
    set_starts: np.ndarray  # [set + 1] indices into set_levels
    set_levels: np.ndarray
    knots: np.ndarray
    knot_starts: np.ndarray  # [v + 1]
    linked: LinkedCells

    @property
    def row_count(self) -> int:
        return len(self.points)

    @property
    def table_size(self) -> int:
        return len(self.intervals) + len(self.set_starts) - 1

    def take_rows(self, rows: Any) -> Conditions:
        return self._replace(
            points=self.points[rows],
            table_rows=self.table_rows[rows],
            linked=self.linked._replace(
                role=self.linked.role[rows], bounds=self.linked.bounds[rows]
            ),
        )


def build_linked_cells(
    schema: Schema, cells: Cells, row_count: int, queried: Collection[Hashable] = ()
) -> LinkedCells:
    role = np.full((row_count, len(schema.linked)), MISSING)
    bounds = np.zeros((*role.shape, 2))
    for v, (name, usual_width) in enumerate(schema.linked.items()):
        if isinstance(cell := cells.get(name), Intervals):
            rows = cell.is_known & (cell.low <= cell.high)
            bounds[rows, v] = np.column_stack(cell)[rows]
            max_width = min(
                constants.MAX_POINT_WIDTH_RATIO * usual_width, constants.MIN_WIDE_INTERVAL
            )
            is_point = bounds[rows, v] @ [-1, 1] <= max_width
            role[rows, v] = EVENT if name in queried else np.where(is_point, POINT, GIVEN)
        elif name in queried:
            role[:, v] = QUERIED
    return LinkedCells(role, bounds, np.array(list(schema.linked.values()), float) ** 2 / 12)


def build_conditions(
    schema: Schema, cells: Cells, row_count: int, queried: Collection[Hashable] = ()
) -> Conditions:
    """Arrange `cells` for the kernels. Linked variates in `queried` are factorized last."""
    point_variates, points, table_rows = [], [], []
    interval_variates: list[int] = []
    intervals = [np.empty((0, 2))]
    sets: list[list[int]] = []
    for v, encoder in enumerate(schema.numeric):
        if v >= len(schema.linked) and isinstance(cell := cells.get(encoder.name), Intervals):
            is_point = (cell.low == cell.high) & np.isfinite(cell.low)
            if is_point.any():
                point_variates.append(v)
                points.append(np.where(is_point, cell.low, np.nan))
            if (is_interval := cell.is_known & ~is_point).any():
                distinct, codes = cell.factorize(is_interval)
                table_rows.append(np.where(is_interval, len(interval_variates) + codes, -1))
                interval_variates += [v] * len(distinct)
                intervals.append(distinct)
    for first_level, nominal in zip(schema.level_starts, schema.nominal, strict=False):
        if isinstance(cell := cells.get(nominal.name), LevelSets):
            distinct, codes = np.unique(cell.codes[cell.is_known], return_inverse=True)
            table_rows.append(np.full(row_count, -1))
            table_rows[-1][cell.is_known] = len(interval_variates) + len(sets) + codes
            sets += [[first_level + level for level in cell.sets[code]] for code in distinct]
    return Conditions(
        np.array(point_variates, np.int64),
        stack_columns(points, row_count, float),
        stack_columns(table_rows, row_count, np.int64),
        np.array(interval_variates, np.int64),
        np.concatenate(intervals),
        np.cumsum([0, *map(len, sets)]),
        np.array([level for levels in sets for level in levels], np.int64),
        schema.knots,
        schema.knot_starts,
        build_linked_cells(schema, cells, row_count, queried),
    )

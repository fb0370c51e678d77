"""A learning table's cells as the arrays that the sampler takes."""

import heapq
from collections.abc import Hashable

import numpy as np

from clinbayes.tjm.constants import ENCODING_DECIMALS, MAX_FACTORS, MIN_CONCENTRATION_LIMIT
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, stack_columns
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.preprocessing.transforms import compute_normal_cutpoints
from clinbayes.tjm.sampler.state import Data


def _widen_ties(cell: Intervals) -> Intervals:
    """Treat tied points as rounded, by extending each halfway to the adjacent values.

    As exact points, a few ties would collapse a component's variance to zero.
    """
    is_point = cell.low == cell.high
    distinct, codes, ties = np.unique(cell.low[is_point], return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return cell
    half_widths = np.diff(distinct) / 2
    low, high = cell.low.copy(), cell.high.copy()
    low[is_point] -= (np.r_[half_widths[0], half_widths] * (ties > 1))[codes]
    high[is_point] += (np.r_[half_widths, half_widths[-1]] * (ties > 1))[codes]
    return Intervals(low, high)


def _build_huffman_paths(counts: np.ndarray) -> list[list[int]]:
    """Each level's path, as 2 * node + branch, in the tree that visits the fewest probit nodes."""
    paths: list[list[int]] = [[] for _ in counts]
    subtrees = sorted((count + 1, [level]) for level, count in enumerate(counts))
    for node in range(len(counts) - 1):
        left, right = heapq.heappop(subtrees), heapq.heappop(subtrees)
        for branch, (_, levels) in enumerate((left, right)):
            for level in levels:
                paths[level].append(2 * node + branch)
        heapq.heappush(subtrees, (left[0] + right[0], left[1] + right[1]))
    return paths


def _initialize_cutpoints(knots: np.ndarray, cell: Intervals) -> np.ndarray:
    """[2, knot] cutpoints that match the observed proportions, and the row count below each."""
    if len(knots) < 3:
        return np.array([knots, knots])
    counts = np.bincount(np.searchsorted(knots, cell.high[cell.is_known]), minlength=len(knots) + 1)
    scores = compute_normal_cutpoints(counts)
    cutpoints = np.interp(scores, scores[[0, -1]], knots[[0, -1]])
    return np.array([np.round(cutpoints, ENCODING_DECIMALS), np.cumsum(counts + 0.5)[:-1]])


def encode_table(
    schema: Schema, cells: Cells, row_count: int, max_components: int, group_variate: Hashable
) -> Data:
    """Represent each cell as a point, or as an outcome that lists intervals; see `Data`."""
    numeric_count, linked_count = len(schema.numeric), len(schema.linked)
    outcomes: list[np.ndarray] = []
    outcome_intervals: list[list[int]] = []
    interval_variate: list[int] = []
    interval_bounds = [np.empty((0, 2))]
    for nominal in schema.nominal:  # each probit node has two intervals, split at zero
        codes, node_count = cells[nominal.name][0], len(nominal.levels) - 1
        outcomes.append(np.where(codes < 0, -1, len(outcome_intervals) + codes))
        paths = _build_huffman_paths(np.bincount(codes[codes >= 0], minlength=node_count + 1))
        first = len(interval_variate)
        outcome_intervals += [[first + interval for interval in path] for path in paths]
        interval_variate += [numeric_count + (first + p) // 2 for p in range(2 * node_count)]
        interval_bounds += [np.array([[-np.inf, 0.0], [0.0, np.inf]])] * node_count
    level_count, node_count = len(outcome_intervals), len(interval_variate) // 2

    points: list[np.ndarray] = []
    point_variate = []
    rounded_cells, rounded_bounds = [np.empty((0, 2), int)], [np.empty((0, 2))]
    knots, cutpoints = np.round(schema.knots, ENCODING_DECIMALS), [np.empty((2, 0))]
    for v, encoder in enumerate(schema.numeric):
        cell = _widen_ties(Intervals(*np.round(np.array(cells[encoder.name]), ENCODING_DECIMALS)))
        cutpoints.append(_initialize_cutpoints(knots[schema.get_knot_slice(encoder.name)], cell))
        is_point = cell.high == cell.low if encoder.knots or cell.is_coarse else cell.is_narrow
        is_point |= v < linked_count  # a linked variate has a latent point in every row
        if is_point.any():
            rows = np.flatnonzero(is_point & (cell.low < cell.high))
            rounded_cells.append(np.column_stack([rows, np.full(len(rows), len(points))]))
            rounded_bounds.append(np.column_stack(cell)[rows])
            points.append(np.where(is_point, cell.midpoints, 0.0))
            point_variate.append(np.where(is_point, v, numeric_count))
        if (is_interval := cell.is_known & ~is_point).any():
            distinct, codes = cell.factorize(is_interval)
            outcomes.append(np.where(is_interval, len(outcome_intervals) + codes, -1))
            outcome_intervals += [[len(interval_variate) + p] for p in range(len(distinct))]
            interval_variate += [v] * len(distinct)
            interval_bounds.append(distinct)

    indices, bounds = np.vstack(rounded_cells).astype(np.uint32), np.vstack(rounded_bounds)
    linked = np.flatnonzero(indices[:, 1] < linked_count)
    linked = linked[np.argsort(Intervals(*bounds[linked].T).is_narrow, kind="stable")]
    outcomes = [np.where(column < 0, len(outcome_intervals), column) for column in outcomes]
    has_groups = group_variate is not None
    group_column = schema.index[group_variate] if has_groups else 0
    initial_cutpoints, rows_below = np.hstack(cutpoints)
    return Data(
        points=stack_columns(points, row_count, np.float32),
        point_variate=stack_columns(point_variate, row_count, np.uint32),
        rounded_cells=indices[len(linked) :],
        rounded_bounds=bounds[len(linked) :],
        linked_cells=indices[linked],
        linked_bounds=bounds[linked],
        outcomes=stack_columns(outcomes, row_count, np.uint32),
        outcome_starts=np.cumsum([0, *map(len, outcome_intervals)]),
        outcome_intervals=np.array([p for path in outcome_intervals for p in path], np.int64),
        interval_variate=np.array(interval_variate, np.int64),
        interval_bounds=np.concatenate(interval_bounds),
        knots=knots,
        knot_starts=schema.knot_starts,
        initial_cutpoints=initial_cutpoints,
        rows_below=rows_below,
        numeric_count=numeric_count,
        node_count=node_count,
        level_count=level_count,
        max_components=max_components,
        max_concentration=max(MIN_CONCENTRATION_LIMIT, max_components / 4),
        factor_count=min((len(schema.index) - linked_count) // 3 + 2, MAX_FACTORS),
        linked_count=linked_count,
        group_column=group_column,
        group_count=len(schema.nominal[group_column].levels) if has_groups else 0,
        first_group_outcome=int(schema.level_starts[group_column]),
        ungrouped_rows=np.flatnonzero(~cells[group_variate].is_known if has_groups else []),
    )

"""Select the variates that are correlated within components, and their grouping variate."""

from collections.abc import Hashable

import numpy as np
lazy from scipy.special import ndtri

from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, LevelSets, take_rows
from clinbayes.tjm.preprocessing.schema import Schema


def _compute_z_score(basis: np.ndarray, cell: LevelSets) -> float:
    """The standardized Pillai trace between an orthonormal `basis` and a nominal variate."""
    codes = cell.codes[cell.is_known]
    indicators = codes[:, None] == np.unique(codes)[1:]
    if indicators.size == 0:
        return 0.0
    target = np.linalg.qr(indicators - indicators.mean(axis=0))[0]
    degrees_of_freedom = basis.shape[1] * target.shape[1]
    chi_square = len(target) * ((basis[cell.is_known].T @ target) ** 2).sum()
    return round(float((chi_square - degrees_of_freedom) / np.sqrt(2 * degrees_of_freedom)), 6)


def _select_group_variate(cells: Cells, values: np.ndarray) -> Hashable:
    """The nominal variate with few levels that `values` predict best, or None."""
    candidates = {
        name: cell
        for name, cell in cells.items()
        if isinstance(cell, LevelSets) and 2 <= len(cell.sets) <= constants.MAX_GROUPS
    }
    if not candidates:
        return None
    # With more directions than a third of the rows, chance would explain nearly everything.
    basis = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[0]
    basis = basis[:, : len(values) // 3 + 1]
    z_scores = {name: _compute_z_score(basis, cell) for name, cell in candidates.items()}
    best = max(z_scores, key=z_scores.__getitem__)
    return best if z_scores[best] > constants.MIN_GROUP_Z_SCORE else None


def _compute_gains(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Log-likelihood gains beyond chance, in nats a row, of the first `count` columns.

    The remaining columns are group indicators. The first gain is from regression on all other
    columns, or on the indicators alone if that gains more. The second is the suppressor effect:
    information about the group that a column gives only when the others are known.
    """
    row_count, column_count = values.shape
    standard = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)
    ridge = constants.LINKING_RIDGE * column_count / row_count
    correlation = standard.T @ standard / row_count + ridge * np.eye(column_count)
    precision = np.diag(np.linalg.inv(correlation))[:count]
    precision_ratio = precision / np.diag(np.linalg.inv(correlation[:count, :count]))
    cross = correlation[count:, :count]
    explained = (cross * np.linalg.solve(correlation[count:, count:], cross)).sum(axis=0)

    def compute_gain(variance_ratio: np.ndarray, terms: int) -> np.ndarray:
        null_limit = min((terms + 2 * np.sqrt(2 * terms)) / row_count, 1)  # mean plus two SDs
        return np.asarray(0.5 * (np.log(variance_ratio) - null_limit))

    gains = np.maximum(
        compute_gain(precision * (1 + ridge), column_count),
        compute_gain(precision_ratio, column_count - count),
    )
    unexplained = 1 - explained / (1 + ridge)
    return gains, compute_gain(precision_ratio * unexplained, column_count - count)


def _compute_non_normality(cell: Intervals) -> float:
    """A histogram's divergence from a normal, in nats a row, plus a penalty for wide cells."""
    (low, high), bin_count = cell.take_rows(cell.is_narrow), constants.LINKING_BIN_COUNT
    scores = ndtri(np.arange(1, bin_count) / bin_count)
    edges = np.mean(low + high) / 2 + np.std(low + high) / 2 * scores[:, None]
    cdf = ((edges - low) / np.maximum(high - low, 1e-9)).clip(0, 1).mean(axis=1)
    proportions = np.diff(np.r_[0, cdf, 1]).clip(1e-9)
    divergence = proportions @ np.log(bin_count * proportions) - bin_count / 2 / len(low)
    return float(max(divergence, 0) + (cell.is_known & ~cell.is_narrow).mean() / 2)


def select_linked_variates(
    schema: Schema, cells: Cells, row_count: int, has_outcome: bool
) -> tuple[dict[Hashable, float], Hashable]:
    """The variates to link, each with its usual cell width; and the grouping variate, or None.

    Linked variates share one variance in each component, so a non-normal one would spend
    components on its own shape. A variate is linked if its gain exceeds its non-normality. The
    predictors of an outcome in a wide table will have one component, so all of them are linked.
    """
    cells = take_rows(cells, slice(None, None, row_count // constants.LINKING_MAX_ROWS + 1))
    cells = {name: cells[name] for name in sorted(cells, key=str)}
    candidates = {
        name: cell
        for name, cell in cells.items()
        if isinstance(cell, Intervals)
        and cell.is_narrow.mean() > 0.5
        and not (cell.is_coarse or schema.numeric[schema.index[name]].knots)
    }
    if len(candidates) < 2:
        return {}, None
    values = np.column_stack([cell.midpoints for cell in candidates.values()])
    group_variate = _select_group_variate(cells, values)
    if isinstance(groups := cells.get(group_variate), LevelSets):
        values = np.column_stack([values, groups.codes[:, None] == np.arange(1, len(groups.sets))])
    gains, suppressor_gains = _compute_gains(values, len(candidates))
    gains -= [_compute_non_normality(cell) for cell in candidates.values()]
    net_gain = dict(zip(candidates, gains.round(6), strict=True))
    linked, links_all = {}, has_outcome and len(candidates) > constants.WIDE_TABLE_VARIATES
    for name in sorted(net_gain, key=lambda name: -net_gain[name])[: constants.MAX_LINKED_VARIATES]:
        if links_all or net_gain[name] > constants.MIN_LINK_GAIN:
            low, high = candidates[name].take_rows(candidates[name].is_narrow)
            linked[name] = float(np.sqrt(np.mean((high - low) ** 2)))
    # Where other variates need components anyway, those represent moderate correlations too.
    # But they miss a risk that depends on the difference between two measurements.
    suppressor_gains = suppressor_gains[[name in linked for name in candidates]].round(6)
    is_needed = (
        links_all
        or max(net_gain.values()) > constants.STRONG_LINK_GAIN
        or len(linked) >= constants.MIN_LINKED_PROPORTION * len(cells)
        or (suppressor_gains > constants.MIN_SUPPRESSOR_GAIN).any()
    )
    return (linked, group_variate) if is_needed and len(linked) > 1 else ({}, None)

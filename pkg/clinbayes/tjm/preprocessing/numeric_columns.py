"""Infer a numeric column's rounding step, bounds, transform and knots."""

from dataclasses import replace

import numpy as np
import pandas as pd
lazy from scipy.special import ndtr, pdtrc

from clinbayes import tables
from clinbayes._core.disclosure import MIN_GROUP_SIZE
from clinbayes.tjm import constants
from clinbayes.tjm.constants import GRID_TOLERANCE
from clinbayes.tjm.preprocessing.encoders import NumericEncoder, check_bounds, check_missing_codes
from clinbayes.tjm.preprocessing.times import (
    check_no_negative_times,
    compute_follow_up,
    select_time_scale,
)
from clinbayes.tjm.preprocessing.transforms import StandardScale, fit_linear_scale, fit_scale
from clinbayes.tjm.ranges import read_numeric
from clinbayes.tjm.variates import Numeric, Variate


def _infer_step(distinct: np.ndarray) -> float:
    """The largest step that divides all differences between the sorted `distinct` values, or 0."""
    offsets, differences = distinct - distinct[0], np.diff(distinct)
    # Floating-point error is judged against the IQR, which an outlier cannot inflate.
    differences = differences[differences > 1e-9 * np.ptp(np.quantile(distinct, [0.25, 0.75]))]
    if len(differences) == 0:
        return 0.0
    minimum, span = differences.min(), offsets[-1]
    fractions = minimum / np.arange(1, constants.MAX_STEP_DIVISOR + 1)
    decimals = 10.0 ** (np.floor(np.log10(minimum)) - np.arange(constants.STEP_DECIMAL_COUNT))
    for candidate in sorted([*fractions, *decimals], reverse=True):
        step = span / np.round(span / candidate)
        residuals = np.abs(offsets / step - np.round(offsets / step))
        if span / step < constants.MAX_GRID_SIZE and residuals.max() < GRID_TOLERANCE / 2:
            rounded = float(f"{step:.3g}")
            return rounded if abs(rounded / step - 1) * span / step < GRID_TOLERANCE / 2 else step
    return 0.0


def _infer_grid(distinct: np.ndarray, declaration: Numeric) -> tuple[float, float]:
    """The step that values are rounded to, or 0, and one point of their grid."""
    step = _infer_step(distinct) if declaration.step is None else float(declaration.step)
    anchor = distinct[0] if declaration.step is None else declaration.low
    if not step or anchor is None or not np.isfinite(anchor):
        return step, 0.0
    includes_zero = abs(anchor / step - round(anchor / step)) <= GRID_TOLERANCE
    return step, 0.0 if includes_zero else float(anchor % step)


def _has_point_mass(counts: np.ndarray) -> bool:
    """Whether the first of the sorted distinct values is far more frequent than its neighbours."""
    threshold = max(
        MIN_GROUP_SIZE,
        constants.PILE_UP_MIN_PROPORTION * counts.sum(),
        constants.PILE_UP_MIN_RATIO * counts[1:4].max(initial=0),
    )
    return bool(counts[0] >= threshold)


def _is_truncated(counts: np.ndarray, variance: float) -> bool:
    """Whether `counts`, one for each grid value from an end inward, stop too abruptly for a tail.

    The next count outward is extrapolated as for a normal with this `variance`, in squared steps.
    """
    # One standard error is subtracted, since a sample's last count is often high by chance.
    end_count = counts[0] - np.sqrt(counts[0])
    ratio = min(1.0, end_count / max(counts[1], 1) * np.exp(-1 / variance))
    return bool(end_count * ratio >= constants.MIN_EXPECTED_TAIL_ROWS)


def _find_short_scale_bounds(
    distinct: np.ndarray, counts: np.ndarray, step: float
) -> tuple[bool, bool]:
    """Whether a variate with few grid values has a floor, and whether it has a ceiling."""
    steps = np.repeat(np.round((distinct - distinct[0]) / step).astype(int), counts)
    grid_counts = np.bincount(steps)
    if len(grid_counts) == 1:
        return False, False
    has_floor, has_ceiling = (_is_truncated(grid_counts[::sign], steps.var()) for sign in (1, -1))
    # Whole numbers from 0 or 1 are a count or a rating. A rating's frequencies may taper, but it
    # stops where even a Poisson count, the least dispersed of the usual kinds, would continue.
    thresholds = {0: constants.MIN_EXPECTED_TAIL_ROWS, 1: constants.MIN_EXPECTED_TAIL_ROWS_FROM_ONE}
    if step == 1 and distinct[0] in thresholds:
        has_ceiling |= len(steps) * pdtrc(steps.max(), steps.mean()) >= thresholds[distinct[0]]
        has_floor |= has_ceiling
    return has_floor and counts[0] >= MIN_GROUP_SIZE, has_ceiling and counts[-1] >= MIN_GROUP_SIZE


def _infer_bounds(distinct: np.ndarray, counts: np.ndarray, step: float) -> tuple[float, float]:
    """A floor and a ceiling at a point mass, or where a short scale is truncated."""
    has_floor = has_ceiling = len(distinct) == 1
    if len(distinct) > 1 and np.ptp(distinct) < constants.SHORT_SCALE_STEPS * step:
        has_floor, has_ceiling = _find_short_scale_bounds(distinct, counts, step)
    elif len(distinct) > 1 and step and counts[-1] == counts.max():
        # On a longer test, the maximum score may be the mode without being a point mass.
        has_ceiling = _is_truncated(counts[::-1], np.repeat(distinct / step, counts).var())
    return (
        float(distinct[0]) if has_floor or _has_point_mass(counts) else -np.inf,
        float(distinct[-1]) if has_ceiling or _has_point_mass(counts[::-1]) else np.inf,
    )


def _compute_usual_range(
    extent: np.ndarray, value_count: int, scale: StandardScale, step: float
) -> tuple[float, float]:
    """`extent` plus a margin on the standard scale, or in original units if that is narrower."""
    small_sample_margin = constants.USUAL_RANGE_SMALL_SAMPLE_MARGIN / value_count**1.5
    margin = np.array([-1, 1]) * (constants.USUAL_RANGE_MARGIN + small_sample_margin)
    transformed = scale.inverse_transform(extent + margin * np.ptp(extent))
    linear = scale.inverse_transform(extent)
    linear = linear + margin * np.ptp(linear)
    low, high = max(transformed[0], linear[0]), min(transformed[1], linear[1])
    return float(low - step), float(high + step)


def _snap_bounds(low: float, high: float, step: float, origin: float) -> tuple[float, float]:
    """Bounds moved inward to the grid."""
    if not step:
        return low, high
    low = origin + step * np.ceil((low - origin) / step - GRID_TOLERANCE)
    high = origin + step * np.floor((high - origin) / step + GRID_TOLERANCE)
    return float(f"{low + 0.0:.15g}"), float(f"{high:.15g}")


def is_declared_scale(declaration: Variate | str | None) -> bool:
    """Whether a declaration lists every value of a short numeric scale, as `Ordinal` would."""
    match declaration:
        case Numeric(low, high, step) if low is not None and high is not None and step:
            return high - low < constants.MAX_COARSE_VALUES * step
    return False


def _compute_tail_offsets(step_count: int) -> np.ndarray:
    """Offsets 2, 4, 8, ... of the knots that cover a sparse tail of `step_count` grid values."""
    if step_count == 0:
        return np.empty(0)
    return 2.0 ** np.arange(1, np.ceil(np.log2(max(step_count, constants.MIN_TAIL_STEPS))) + 1)


def _compute_edges(
    distinct: np.ndarray, is_public: np.ndarray, step: float, bounds: tuple[float, float]
) -> np.ndarray:
    """The edges of the values marked `is_public`, and of wider intervals over the tails.

    Edges are saved, so the other values have none of their own. All lie inside `bounds`.
    """
    if not is_public.any():
        return np.empty(0)
    anchor = distinct[is_public][0]
    steps = np.round((distinct - anchor) / step)
    inner = np.union1d(steps[is_public] - 0.5, steps[is_public] + 0.5)
    lower = inner[0] - _compute_tail_offsets(int(-steps[0]))
    upper = inner[-1] + _compute_tail_offsets(int(steps[-1] - steps[is_public][-1]))
    low, high = np.round((np.array(bounds) - anchor) / step)
    return anchor + step * np.unique(np.clip(np.r_[lower, inner, upper], low + 0.5, high - 0.5))


def _needs_cutpoints(
    distinct: np.ndarray, counts: np.ndarray, step: float, scale: StandardScale
) -> bool:
    """Whether the values are few, or are moderately many and heaped, as on multiples of ten."""
    row_count, value_count = counts.sum(), len(distinct)
    if not step or np.ptp(distinct) > constants.MAX_KNOT_SPAN_STEPS * step:
        return False
    if value_count <= constants.MAX_COARSE_VALUES:
        return bool(constants.MIN_ROWS_PER_COARSE_VALUE * value_count <= row_count)
    max_count = min(constants.MAX_HEAPED_VALUES, row_count / constants.MIN_ROWS_PER_HEAPED_VALUE)
    if value_count > max_count:
        return False
    z = scale.transform(np.repeat(distinct, counts))
    edges = scale.transform(np.array([distinct - step / 2, distinct + step / 2]))
    low, high = ndtr((edges - z.mean()) / z.std())
    low[0], high[-1] = 0, 1
    divergence = counts @ np.log(counts / row_count / np.maximum(high - low, 1e-6))
    return bool(divergence > value_count + constants.MIN_HEAPING_DIVERGENCE * row_count)


def _select_scale(
    values: np.ndarray, step: float, bounds: tuple[float, float], is_unsigned: bool
) -> StandardScale:
    """A scale that removes skew, and never crosses a bound that `values` do not reach."""
    low, high, minimum = *bounds, values.min()
    open_low = low if not step and not is_unsigned and -np.inf < low < minimum else None
    open_high = high if not step and values.max() < high < np.inf else None
    scale = fit_scale(values, open_low, open_high, step)
    # If values approach zero without reaching it, zero must not receive a point mass.
    avoids_zero = is_unsigned and minimum > constants.ZERO_CLEARANCE_STEPS * step
    if avoids_zero and scale.transform(np.zeros(1))[0] > -constants.NEGLIGIBLE_TAIL_DISTANCE:
        # Values with no skew stay linear, as their relations may be, and bend only below them all.
        is_linear = not scale.width and open_high is None
        width = max(minimum / 2, constants.MIN_BEND_WIDTH * values.std())
        width = 2 ** np.floor(np.log2(width)) if is_linear else 0.0
        return fit_scale(values, 0.0, open_high, step, width=width, select_link=not is_linear)
    return scale


def infer_numeric_encoder(column: pd.Series, declaration: Numeric) -> NumericEncoder:
    """An encoder that follows `declaration`, with whatever that omits inferred from `column`."""
    name = column.name
    exact, ends, strict = read_numeric(column)
    values = np.concatenate([exact[~np.isnan(exact)], ends[np.isfinite(ends)]])
    tables.check_observed(pd.Series(values, name=name))
    magnitude = np.abs(values).max()
    if magnitude and not 1 / constants.MAX_MAGNITUDE <= magnitude <= constants.MAX_MAGNITUDE:
        raise ValueError(f"{name!r} has values of size {magnitude:g}. Change its unit.")
    low = -np.inf if declaration.low is None else float(declaration.low)
    high = np.inf if declaration.high is None else float(declaration.high)
    is_declared = (declaration.low is not None, declaration.high is not None)
    if not (low < high and 0 <= (declaration.step or 0) < np.inf):
        raise ValueError(f"{name!r} is declared as {declaration}. Give low < high and step >= 0.")
    check_bounds(column, exact, low, high, is_declared, StandardScale())
    check_missing_codes(name, exact, is_declared)
    is_right = np.isposinf(ends[1]) & np.isfinite(ends[0])
    times = np.fmax(exact, np.where(is_right, ends[0], ends[1]))
    if is_right.any() and not is_declared[0]:
        check_no_negative_times(column, times)

    distinct, counts = np.unique(values, return_counts=True)
    step, origin = _infer_grid(distinct, declaration)
    is_censored = np.isfinite(ends).any()
    if not is_censored:  # a censoring limit is not an observed value
        floor, ceiling = _infer_bounds(distinct, counts, step)
        low, high = low if is_declared[0] else floor, high if is_declared[1] else ceiling
    is_unsigned = low == -np.inf and not is_declared[0] and distinct[0] >= 0
    is_unsigned &= not (strict[1] & (ends[1] == 0)).any()
    low = 0.0 if is_unsigned else low
    if is_right.any() and -np.inf < low <= distinct[0]:
        scale = select_time_scale(times, is_right, step, (low, high), is_unsigned)
    else:
        scale = _select_scale(values, step, (low, high), is_unsigned)
    extent, knots = scale.compute_extent(values[values != scale.open_low], step), []
    if _needs_cutpoints(distinct, counts, step, scale) and not (is_censored and high == np.inf):
        is_public = (counts >= MIN_GROUP_SIZE) | is_declared_scale(declaration)
        edges = _compute_edges(distinct, is_public, step, _snap_bounds(low, high, step, origin))
        if len(edges) > 1:
            scale = fit_linear_scale(edges, values)
            knots, extent = scale.transform(edges).tolist(), scale.compute_extent(edges)
    low = step if is_unsigned and scale.open_low == 0 else low
    low, high = _snap_bounds(low, high, step, origin)
    usual = _compute_usual_range(extent, len(values), scale, step)
    encoder = NumericEncoder(name, step, origin, low, high, is_declared, usual, scale, tuple(knots))
    if is_right.any() and (follow_up := compute_follow_up(values, step)) < high:
        encoder = replace(encoder, follow_up=follow_up)
    if step and declaration.step is None and is_censored:
        # Any two numbers lie on a grid, so a limit and one measurement are no evidence of rounding.
        # Nor is a grid that has no value inside one of the ranges.
        is_unsupported = len(distinct) == 2 and np.isfinite(exact).sum() == 1
        if is_unsupported or encoder.encode(column).is_empty.any():
            return infer_numeric_encoder(column, replace(declaration, step=0))
    return encoder

"""Predictive quantiles of an ordered variate given others."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from clinbayes._core.jit import jit_fastmath
from clinbayes._core.normal import compute_scaled_tail
from clinbayes._core.probabilities import compute_weighted_quantiles
from clinbayes._core.roots import find_roots
from clinbayes._core.special import fast_exp
from clinbayes._core.validation import to_list
from clinbayes.tjm.constants import (
    MAX_STANDARD_VALUE,
    MIN_EXPONENT,
    NEGLIGIBLE_WEIGHT,
    QUANTILE_START_COMPONENTS,
    TINY,
)
from clinbayes.tjm.preprocessing.cells import (
    Cells,
    Intervals,
    group_by_condition,
    split_rows,
    take_rows,
)
from clinbayes.tjm.preprocessing.encoders import NominalEncoder, get_follow_up
from clinbayes.tjm.queries.follow_up import withhold
from clinbayes.tjm.queries.frequencies import compute_log_kernels
from clinbayes.tjm.queries.means import partition_at_knots
from clinbayes.tjm.queries.mixture import normalize_log_weights, resample_systematically
from clinbayes.tjm.queries.outcome_posterior import OutcomePosterior, is_simulated
from clinbayes.tjm.queries.particles import Particles
from clinbayes.tjm.queries.patients import Given, Patients, read_given
from clinbayes.tjm.queries.posterior import Posterior, map_blocks

_SQRT_TWO_PI = np.sqrt(2 * np.pi)


@jit_fastmath
def _evaluate_mixtures(
    weights: np.ndarray, moments: np.ndarray, signs: np.ndarray, rows: np.ndarray, z: np.ndarray
) -> np.ndarray:
    """[3, j] the CDF of normal mixture rows[j] at z[j], and its first two derivatives.

    `weights` is [i, c]. `moments` [2, i, c] has the means and SDs, or one row of them for all i.
    Where `signs` [i] is -1 the CDF is less its total, which keeps the upper tail's precision.
    """
    result, size, previous = np.empty((3, len(rows))), np.uint64(0), -1
    weight, mean, sd = np.empty(len(weights.T)), np.empty(len(weights.T)), np.empty(len(weights.T))
    for j, i in enumerate(rows):
        if i != previous:  # gather the components that matter
            source, size, previous = min(i, moments.shape[1] - 1), np.uint64(0), i
            for c in range(len(weight)):
                weight[size] = weights[i, c]
                mean[size], sd[size] = moments[0, source, c], moments[1, source, c]
                size += np.uint64(weights[i, c] > NEGLIGIBLE_WEIGHT)
        point, sign, mass, density, slope = z[j], signs[i], 0.0, 0.0, 0.0
        for c in range(size):
            inverse = 1 / sd[c]
            standard = (point - mean[c]) * inverse
            height = weight[c] * fast_exp(max(-0.5 * standard * standard, MIN_EXPONENT))
            tail = height * compute_scaled_tail(abs(standard))
            mass += tail if sign * standard < 0 else weight[c] - tail
            density += height * inverse
            slope -= height * standard * inverse * inverse
        result[0, j] = sign * mass
        result[1, j], result[2, j] = density / _SQRT_TWO_PI, slope / _SQRT_TWO_PI
    return result


def _invert_mixtures(
    weights: np.ndarray, moments: np.ndarray, cell: Intervals, levels: np.ndarray, z: np.ndarray
) -> np.ndarray:
    """[i, level] quantiles of normal mixtures, each truncated to its `cell`, starting from `z`."""
    low, high = np.clip(cell, -MAX_STANDARD_VALUE, MAX_STANDARD_VALUE)
    evaluate_mixtures = partial(_evaluate_mixtures, weights, moments, np.where(low > 0, -1.0, 1.0))
    starts, stops = np.zeros(len(weights)), weights.sum(axis=1)
    truncated = np.flatnonzero(cell.is_known)
    for cdf, end in ((starts, low), (stops, high)):
        cdf[truncated] = evaluate_mixtures(truncated, end[truncated])[0]
    totals, rows = (stops - starts).clip(TINY), np.arange(z.size) // len(levels)
    targets = ((starts / totals)[:, None] + levels).ravel()

    def evaluate(active: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cdf, density, slope = evaluate_mixtures(rows[active], x.copy()) / totals[rows[active]]
        return cdf - targets[active], density, slope

    return find_roots(evaluate, z.ravel(), low[rows], high[rows]).reshape(z.shape)


def _solve_quantiles(
    posterior: Posterior, name: Hashable, cells: Cells, levels: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[row, level] quantiles on the standard scale, and [row] the new-component probability."""
    mixture, v, cells = posterior.mixture, posterior.schema.index[name], take_rows(cells, rows)
    is_linked = name in posterior.schema.linked
    conditions = posterior.exclude_variates(cells, len(rows), [name])
    logs, moments = compute_log_kernels(mixture, conditions, int(is_linked))
    moments = moments[:, 0] if is_linked else np.array([mixture.mean[[v]], mixture.sd[[v]]])
    weights = normalize_log_weights(np.add(logs, mixture.log_weight, out=logs))
    cell: Any = cells.get(name, Intervals(*np.repeat([[-np.inf], [np.inf]], len(rows), axis=1)))
    sample = np.array([resample_systematically(row, QUANTILE_START_COMPONENTS) for row in weights])
    sample_moments = np.ascontiguousarray(np.take_along_axis(moments, sample[None], axis=2))
    z = np.zeros((len(rows), len(levels)))
    z = _invert_mixtures(np.ones(sample.shape), sample_moments, cell, levels, z)
    z = _invert_mixtures(weights, np.ascontiguousarray(moments), cell, levels, z)
    return z, weights @ mixture.is_empty


def _interpolate_quantiles(
    posterior: Posterior, name: Hashable, patients: Patients, levels: np.ndarray
) -> np.ndarray:
    """[row, level] standard quantiles of a variate with knots, from the CDF at those knots.

    All rows must have the same condition on the variate, or none.
    """
    cells = partition_at_knots(posterior.schema, name)
    if isinstance(condition := take_rows(patients.cells, [0]).get(name), Intervals):
        cells = cells.intersect(condition)
        cells = cells.take_rows(cells.low < cells.high)
        if len(cells.low) == 0:  # so far into a tail that only the nearest value is probable
            posterior.flag_outliers(patients, 1.0)
            nearest = np.nextafter(np.clip(0.0, *condition), np.add(*condition) / 2)
            return np.full((len(patients), len(levels)), nearest)
    masses = posterior.compute_probabilities(patients, {name: cells}, len(cells.low))[0]
    edges = np.append(cells.low[0], cells.high)
    return np.array([np.interp(levels * m.sum(), np.append(0, m.cumsum()), edges) for m in masses])


def _simulate_quantiles(
    posterior: OutcomePosterior, name: Hashable, patients: Patients, levels: np.ndarray
) -> np.ndarray:
    """[row, level] standard quantiles of the particles, refined for the last outcome in a query."""
    count = posterior.count_regressions({name, *patients.cells})
    regression = posterior.regressions[count - 1]

    def summarize(particles: Particles, rows: np.ndarray) -> tuple[np.ndarray]:
        weights, values = particles.flatten([name])
        return (compute_weighted_quantiles(values, weights, levels),)

    def solve(particles: Particles, rows: np.ndarray) -> tuple[np.ndarray]:
        distribution = regression.condition(particles.values, len(rows))
        cell = posterior.schema.add_missing_cells(take_rows(patients.cells, rows), len(rows))[name]
        return (distribution.compute_pooled_quantiles(cell, particles.weights, levels),)

    cells = patients.cells, len(patients)
    posterior.flag_outliers(patients, posterior.compute_new_component_probability(*cells))
    if name != regression.outcome.name:
        return posterior.map_samples(summarize, *cells, [name])[0]
    return posterior.map_particles(solve, *cells, count - 1, regression.basis, (), len(levels))[0]


def compute_standard_quantiles(
    posterior: Posterior, name: Hashable, patients: Patients, levels: np.ndarray
) -> np.ndarray:
    """[row, level] predictive quantiles on the standard scale."""
    if is_simulated(posterior, {name, *patients.cells}):
        return _simulate_quantiles(posterior, name, patients, levels)
    posterior = posterior.marginal
    if posterior.schema.numeric[posterior.schema.index[name]].knots:
        z = np.empty((len(patients), len(levels)))
        for rows, _ in group_by_condition(patients.cells, name, len(patients)):
            z[rows] = _interpolate_quantiles(posterior, name, patients.take_rows(rows), levels)
    else:
        blocks = split_rows(len(patients), len(posterior.mixture.log_weight))
        solve_block = partial(_solve_quantiles, posterior, name, patients.cells, levels)
        z, new_component_probability = map_blocks(solve_block, blocks)
        posterior.flag_outliers(patients, new_component_probability)
    return z


def compute_quantiles(
    posterior: Posterior, name: Hashable, shares: Sequence[float], given: Given
) -> Any:
    """The predictive quantiles at the cumulative probabilities `shares`."""
    encoder, levels = posterior.schema[name], np.array(to_list(shares), float)
    if isinstance(encoder, NominalEncoder):
        raise ValueError(f"{name!r} has no order, so it has no quantiles. Use predict.")
    if not ((levels > 0) & (levels < 1)).all():
        raise ValueError(f"Quantiles of {name!r} need shares between 0 and 1, not {shares!r}.")
    patients = read_given(posterior.schema, given, [name])
    z = compute_standard_quantiles(posterior, name, patients, levels)
    values = encoder.decode(z.ravel())
    if (follow_up := get_follow_up(encoder)) < np.inf and (values > follow_up).any():
        values = values * withhold(encoder, values > follow_up, "quantile")
    if patients.is_single:
        return pd.Series(values, levels, name=name)
    columns = {level: values[index :: len(levels)] for index, level in enumerate(levels)}
    return pd.DataFrame(columns, patients.index)

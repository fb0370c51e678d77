"""The linked variates' multivariate normal density or mass, factorized one variate at a time.

Points come first, and are exact. Each interval then contributes its exact conditional mass, and the
later variates are conditioned on a value drawn within it. This is the unbiased
Geweke-Hajivassiliou-Keane (GHK) simulator.
"""

from typing import NamedTuple

import numpy as np

from clinbayes._core.jit import jit_fastmath
from clinbayes._core.normal import (
    LOG_SQRT_TWO_PI,
    compute_log_likelihoods,
    compute_truncated_quantile,
)
from clinbayes._core.references import borrow
from clinbayes._core.special import cholesky, fast_log
from clinbayes.tjm.constants import MAX_POINT_MAGNITUDE

# A cell's role, in the order of the factorization. GIVEN and EVENT are intervals in the condition
# and in the event. QUERIED has no value, and its conditional mean and SD are requested.
POINT, GIVEN, EVENT, QUERIED, MISSING = range(5)
SEED_MULTIPLIER = 65_536 * np.pi  # irrational, so that float32 seeds give a full set of digits


class LinkedCells(NamedTuple):
    """The cells of the linked variates v in each row i."""

    role: np.ndarray  # [i, v]
    bounds: np.ndarray  # [i, v, 2] on the standard scale
    quantization_variance: np.ndarray  # [v] what rounding adds to a point

    @property
    def is_simulated(self) -> np.ndarray:
        """[i] whether the row has an interval that is not its last cell."""
        follows_points = (self.role > POINT) & (self.role < MISSING)
        return follows_points.sum(axis=1) > np.maximum((self.role == QUERIED).sum(axis=1), 1)


class Factorization(NamedTuple):
    """`LinkedCells` in the order j of evaluation, with rows e sorted by their pattern of roles."""

    rows: np.ndarray  # [e] the original row i
    is_new_pattern: np.ndarray  # [e] whether the roles differ from those of row e - 1
    variates: np.ndarray  # [e, j] v
    stops: np.ndarray  # [e, 3] the j at which the points, intervals and queried cells stop
    bounds: np.ndarray  # [e, j, 2]
    log_width: np.ndarray  # [e] summed over the rounded points
    lattice_offset: np.ndarray  # [e] in [0, 1), different in each replicate of a row
    quantization_variance: np.ndarray  # [v]

    @classmethod
    def from_cells(cls, cells: LinkedCells, lattice_offset: np.ndarray) -> Factorization:
        rows = np.lexsort([lattice_offset, *cells.role.T])
        role, bounds = cells.role[rows], cells.bounds[rows]
        widths = np.where(role[..., None] == POINT, bounds, 0.0) @ [-1.0, 1.0]
        variates = np.argsort(role, axis=1, kind="stable")
        return cls(
            rows,
            np.append(True, (role[1:] != role[:-1]).any(axis=1)),
            variates,
            np.column_stack([(role <= last).sum(axis=1) for last in (POINT, EVENT, QUERIED)]),
            np.take_along_axis(bounds, variates[..., None], axis=1),
            np.log(np.where(widths > 0, widths, 1.0)).sum(axis=1),
            lattice_offset[rows],
            cells.quantization_variance,
        )


@jit_fastmath
def _sample_residuals(
    low: float,
    high: float,
    seeds: np.ndarray,
    offset: float,
    mean: np.ndarray,
    sd: np.ndarray,
    out: np.ndarray,
) -> None:
    """Inverse-CDF draws of x - mean[c], for x ~ N(mean[c], sd[c]^2) truncated to (low, high).

    All arrays are [c]. The uniforms are the low-order digits of `seeds` plus `offset`, so a query
    is repeatable. The tent transform makes the errors of evenly spaced offsets cancel.
    """
    for c in range(len(out)):
        shifted = seeds[c] * SEED_MULTIPLIER + offset
        uniform = 2 * abs(shifted - np.floor(shifted) - 0.5)
        lower, upper = (low - mean[c]) / sd[c], (high - mean[c]) / sd[c]
        out[c] = sd[c] * compute_truncated_quantile(lower, upper, uniform)


@jit_fastmath
def add_linked_terms(
    mean: np.ndarray,
    sd: np.ndarray,
    covariances: np.ndarray,
    starts: np.ndarray,
    factorization: Factorization,
    log_kernels: np.ndarray,
    moments: np.ndarray | None,
) -> None:
    """Add log N(row i's linked cells | component c) to `log_kernels` [i, c - starts[0]], by GHK.

    `mean` and `sd` are [v, c], `covariances` is [draw, v, v] and `starts` is [draw + 1].
    `moments` [2, m, i, c - starts[0]] receives the conditional mean and SD of each row's last m
    variates after its points; an interval's mean is the value drawn in it. It is None if all
    cells are points or missing, and the simulator is then not compiled.
    """
    cells, variate_count, max_size = borrow(factorization), covariances.shape[1], 0
    variates, stops, bounds = cells.variates, cells.stops, cells.bounds
    for draw in range(len(covariances)):
        max_size = max(max_size, starts[draw + 1] - starts[draw])
    factor, whitened_point = np.empty((variate_count, variate_count)), np.empty(variate_count)
    whitened_mean = np.empty((variate_count, max_size))
    scale, half_precision, log_constant = np.empty(max_size), np.empty(max_size), np.empty(max_size)
    for draw in range(len(covariances)):
        # Unsigned indices need no test for a negative value, which would prevent vectorization.
        first, size = np.uint64(starts[draw]), np.uint64(starts[draw + 1] - starts[draw])
        column = np.uint64(starts[draw] - starts[0])
        if moments is not None:
            residual = np.empty((variate_count, starts[draw + 1] - starts[draw]))
            location, deviation, log_mass = np.empty(size), np.empty(size), np.empty(size)
        for e in range(len(stops)):
            i, point_stop, interval_stop = cells.rows[e], stops[e, 0], stops[e, 1]
            stop = stops[e, 2]
            if stop == 0:
                continue
            if cells.is_new_pattern[e]:
                for j in range(stop):
                    for k in range(j, stop):
                        factor[j, k] = covariances[draw, variates[e, j], variates[e, k]]
                    if j < point_stop:
                        factor[j, j] += cells.quantization_variance[variates[e, j]]
                cholesky(factor, stop)
                log_normalizer = 0.0
                for j in range(stop):  # forward substitution; later variates are only residualized
                    v = variates[e, j]
                    for c in range(size):
                        whitened_mean[j, c] = mean[v, first + c]
                    for k in range(min(j, point_stop)):
                        coefficient = factor[k, j]
                        for c in range(size):
                            whitened_mean[j, c] -= coefficient * whitened_mean[k, c]
                    if j < point_stop:
                        diagonal = factor[j, j]
                        log_normalizer += fast_log(diagonal) + LOG_SQRT_TWO_PI
                        for c in range(size):
                            whitened_mean[j, c] /= diagonal
                v = variates[e, 0]
                shared_sd = np.sqrt(covariances[draw, v, v])
                for c in range(size):
                    scale[c] = ratio = sd[v, first + c] / shared_sd
                    half_precision[c] = 0.5 / (ratio * ratio)
                    log_constant[c] = -point_stop * fast_log(ratio) - log_normalizer

            log_width = cells.log_width[e]
            for c in range(size):
                log_kernels[i, column + c] += log_constant[c] + log_width
            for j in range(stop):
                explained, low, high = 0.0, bounds[e, j, 0], bounds[e, j, 1]
                for k in range(min(j, point_stop)):
                    explained += factor[k, j] * whitened_point[k]
                if j < point_stop:
                    point = min(max((low + high) / 2, -MAX_POINT_MAGNITUDE), MAX_POINT_MAGNITUDE)
                    whitened_point[j] = point = (point - explained) / factor[j, j]
                    for c in range(size):
                        difference = point - whitened_mean[j, c]
                        log_kernels[i, column + c] -= half_precision[c] * difference * difference
                elif moments is not None:
                    variance, slot = 0.0, moments.shape[1] - stop + j
                    for k in range(min(j, interval_stop), j + 1):
                        variance += factor[k, j] ** 2
                    for c in range(size):
                        location[c] = whitened_mean[j, c] + explained
                        deviation[c] = scale[c] * np.sqrt(variance)
                    for k in range(point_stop, min(j, interval_stop)):
                        for c in range(size):
                            location[c] += factor[k, j] * residual[k, c]
                    if j < interval_stop:
                        compute_log_likelihoods(low, high, location, deviation, log_mass)
                        for c in range(size):
                            log_kernels[i, column + c] += log_mass[c]
                        if j == stop - 1 and slot < 0:
                            break
                        seeds = mean[variates[e, j], starts[draw] : starts[draw + 1]]
                        shift = (2 * j + 1) * cells.lattice_offset[e]
                        _sample_residuals(low, high, seeds, shift, location, deviation, residual[j])
                        for c in range(size):
                            location[c] += residual[j, c]
                            residual[j, c] /= factor[j, j]
                    if slot >= 0:
                        for c in range(size):
                            moments[0, slot, i, column + c] = location[c]
                            moments[1, slot, i, column + c] = deviation[c]

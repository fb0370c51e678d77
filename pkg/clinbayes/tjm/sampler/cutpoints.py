"""The ordered-probit cutpoints of a variate that takes few values, such as a grade.

On the standard scale fixed knots divide its values. Each draw moves the inner knots to its own
cutpoints, so a value can be much commoner than its neighbours without a component of its own.
"""

import math

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit
from clinbayes._core.normal import compute_log_masses
from clinbayes._core.random import accept_proposal
from clinbayes.tjm.constants import (
    CUTPOINT_BASE_SHAPE,
    CUTPOINT_CONCENTRATION_RANGE,
    CUTPOINT_CONCENTRATION_STEP,
    CUTPOINT_STEP_VARIANCE,
)
from clinbayes.tjm.sampler.proposals import propose_scale_factor
from clinbayes.tjm.sampler.state import Data, State


@jit
def warp_value(z: float, source: np.ndarray, target: np.ndarray) -> float:
    """Map knots to cutpoints, or the reverse: linear between them, and the identity outside."""
    if len(source) < 3 or not source[0] < z < source[-1]:
        return z
    j = 1
    while source[j] < z:
        j += 1
    fraction = (source[j] - z) / (source[j] - source[j - 1])
    return float(target[j] - fraction * (target[j] - target[j - 1]))


@jit
def update_interval_bounds(data: Data, state: State) -> None:
    """Move the bounds of every numeric interval from the knots to the present cutpoints."""
    for p in range(2 * data.node_count, len(data.interval_variate)):
        v = data.interval_variate[p]
        start, stop = data.knot_starts[v], data.knot_starts[v + 1]
        knots, cutpoints = data.knots[start:stop], state.cutpoints[start:stop]
        for end in range(2):
            state.interval_bounds[p, end] = warp_value(
                data.interval_bounds[p, end], knots, cutpoints
            )


@jit
def _compute_log_likelihood(
    data: Data, state: State, interval_counts: np.ndarray, v: int, left: int, right: int
) -> float:
    """Of the intervals of variate `v` that have an end between the knots `left` and `right`."""
    start, stop, occupied_count = (
        data.knot_starts[v],
        data.knot_starts[v + 1],
        interval_counts.shape[1],
    )
    knots, cutpoints = data.knots[start:stop], state.cutpoints[start:stop]
    sd, logs, total = np.empty(occupied_count), np.empty(occupied_count), 0.0
    for k in range(occupied_count):
        sd[k] = math.sqrt(state.variance[v, k])
    minimum, maximum = data.knots[left], data.knots[right]
    for p in range(2 * data.node_count, len(interval_counts)):
        low, high = data.interval_bounds[p, 0], data.interval_bounds[p, 1]
        if data.interval_variate[p] == v and (minimum < low < maximum or minimum < high < maximum):
            low, high = warp_value(low, knots, cutpoints), warp_value(high, knots, cutpoints)
            compute_log_masses(low, high, state.mean[v], sd, logs)
            for k in range(occupied_count):
                total += interval_counts[p, k] * logs[k]
    return total


@jit
def _compute_log_prior(data: Data, state: State, v: int, concentration: float) -> float:
    """The Dirichlet log density of the spacings of `v`'s cutpoints, as a density in their logs."""
    knots, cutpoints = data.knots, state.cutpoints
    first, last = data.knot_starts[v], data.knot_starts[v + 1] - 1
    span = knots[last] - knots[first]
    total = math.lgamma(CUTPOINT_BASE_SHAPE * (last - first) + concentration)
    for j in range(first, last):
        shape = CUTPOINT_BASE_SHAPE + concentration * (knots[j + 1] - knots[j]) / span
        total += shape * math.log((cutpoints[j + 1] - cutpoints[j]) / span) - math.lgamma(shape)
    return total


@jit
def update_cutpoint_concentrations(data: Data, state: State, rng: Generator) -> None:
    """Random-walk Metropolis on the log concentration of each variate's Dirichlet prior."""
    for v in range(data.numeric_count):
        if data.knot_starts[v + 1] - data.knot_starts[v] < 3:
            continue
        current = state.cutpoint_concentration[v]
        multiplier = propose_scale_factor(CUTPOINT_CONCENTRATION_STEP, rng)
        proposed = np.float64(np.float32(current * multiplier))
        if CUTPOINT_CONCENTRATION_RANGE[0] <= proposed <= CUTPOINT_CONCENTRATION_RANGE[1]:
            log_acceptance_ratio = _compute_log_prior(data, state, v, proposed)
            log_acceptance_ratio -= _compute_log_prior(data, state, v, current)
            if accept_proposal(log_acceptance_ratio, rng):
                state.cutpoint_concentration[v] = proposed


@jit
def update_cutpoints(data: Data, state: State, interval_counts: np.ndarray, rng: Generator) -> None:
    """Metropolis steps that move one cutpoint and rescale its neighbours within a random radius.

    The latent values are integrated out, given `interval_counts` [p, k]. Cutpoints around a rare
    value lie close together, and could hardly move one at a time.
    """
    knots, cutpoints, rows_below = data.knots, state.cutpoints, data.rows_below
    previous = np.empty(len(cutpoints))
    for v in range(data.numeric_count):
        first, last = data.knot_starts[v], data.knot_starts[v + 1] - 1
        if last - first < 2:
            continue
        density = state.cutpoint_concentration[v] / (knots[last] - knots[first])
        radius = 1 + int(rng.random() ** 2 * (last - first) / 2)
        for j in range(first + 1 + int(rng.random() * 2 * radius), last, 2 * radius):
            left, right = max(j - radius, first), min(j + radius, last)
            left_shape = CUTPOINT_BASE_SHAPE * (j - left) + density * (knots[j] - knots[left])
            right_shape = CUTPOINT_BASE_SHAPE * (right - j) + density * (knots[right] - knots[j])
            step_variance = CUTPOINT_STEP_VARIANCE * (
                1 / (left_shape + rows_below[j] - rows_below[left])
                + 1 / (right_shape + rows_below[right] - rows_below[j])
            )
            fraction = (cutpoints[j] - cutpoints[left]) / (cutpoints[right] - cutpoints[left])
            odds_ratio = propose_scale_factor(math.sqrt(step_variance), rng)
            right_scale = 1 / (1 - fraction + odds_ratio * fraction)
            left_scale = odds_ratio * right_scale
            log_ratio = left_shape * math.log(left_scale) + right_shape * math.log(right_scale)
            log_ratio -= _compute_log_likelihood(data, state, interval_counts, v, left, right)
            for m in range(left + 1, right):
                end, scale = (left, left_scale) if m <= j else (right, right_scale)
                previous[m] = cutpoints[m]
                cutpoints[m] = np.float32(cutpoints[end] + scale * (cutpoints[m] - cutpoints[end]))
            log_ratio += _compute_log_likelihood(data, state, interval_counts, v, left, right)
            for m in range(left, right):
                if cutpoints[m] >= cutpoints[m + 1]:  # float32 can merge two
                    log_ratio = -np.inf
            if not accept_proposal(log_ratio, rng):
                for m in range(left + 1, right):
                    cutpoints[m] = previous[m]

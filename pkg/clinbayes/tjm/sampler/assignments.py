"""The sampler's inner loop: redraw each row's component."""

from typing import Any

import numpy as np

from clinbayes._core.jit import jit, jit_fastmath, jit_inline
from clinbayes._core.normal import compute_log_masses
from clinbayes._core.special import fast_log
from clinbayes.tjm.sampler import simd as lanes
from clinbayes.tjm.sampler.simd import WIDTH, load, store
from clinbayes.tjm.sampler.state import Data, State

WINDOW = 16  # the number of occupied components moves within a window this wide in one sweep
_LOG2_E = 1 / np.log(2.0)
_NOTHING = -1e30


@jit
def _power_of_two(x: Any) -> Any:
    """2 ** x to float32 precision, for lanes of x <= 0."""
    x = lanes.maximum(x, -80.0)
    whole = (x + 12582912.0) - 12582912.0  # 1.5 * 2^23 leaves no room for a fraction
    r = (x - whole) * 0.6931471805599453
    square = r * r
    tail = (r * (1 / 120) + 1 / 24) + square * (1 / 720)
    series = (r + 1.0) + square * ((r * (1 / 6) + 0.5) + square * tail)
    return series * lanes.whole_power_of_two(whole)


@jit_inline
def slots_for(components: int) -> int:
    """Room for this many components in whole groups of lanes."""
    return -(-components // WIDTH) * WIDTH


@jit
def lane_table(rows: int, slots: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no load straddles two."""
    space = np.zeros(rows * slots + WIDTH, np.float32)
    skip = (WIDTH - np.int64(space.ctypes.data) // 4 % WIDTH) % WIDTH
    return space[skip : skip + rows * slots].reshape(rows, slots)


@jit_fastmath
def outcome_logs(
    data: Data,
    bounds: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    outcomes: int,
    components: int,
) -> np.ndarray:
    """[j, k] the log probability of the first outcomes in the first components, then zeros."""
    sd = np.empty((len(mean), components))
    for v in range(len(sd)):
        for k in range(components):
            sd[v, k] = np.sqrt(variance[v, k])
    logs = np.zeros((outcomes + 1, components))
    forked = np.empty((2 * data.node_count, components))  # the parts that levels share
    for p in range(len(forked)):
        v = data.interval_variate[p]
        compute_log_masses(bounds[p, 0], bounds[p, 1], mean[v], sd[v], forked[p])
    for j in range(outcomes):
        for place in range(data.outcome_starts[j], data.outcome_starts[j + 1]):
            p = data.outcome_intervals[place]
            if j < data.level_count:
                for k in range(components):
                    logs[j, k] += forked[p, k]
            else:
                v, (low, high) = data.interval_variate[p], bounds[p]
                compute_log_masses(low, high, mean[v], sd[v], logs[j])
    return logs


@jit_fastmath
def _score_tables(data: Data, state: State, slots: int) -> tuple[np.ndarray, ...]:
    """In bits, a point x scores height - (slope * x - offset)^2, and an outcome its own row.

    Linked variates share one slope and height, so their offsets are plain means.
    """
    outcomes = len(data.outcome_starts) - 1
    logs = outcome_logs(data, state.bounds, state.mean, state.variance, outcomes, slots)
    bits = lane_table(len(logs), slots)
    for j in range(len(logs)):
        for k in range(slots):
            bits[j, k] = max(logs[j, k] * _LOG2_E, -1e20)
    rows = data.numeric_count + 1
    slope, offset, height = (
        lane_table(rows, slots),
        lane_table(rows, slots),
        lane_table(rows, slots),
    )
    for v in range(data.numeric_count):
        for k in range(slots):
            steepness = np.sqrt(0.5 * _LOG2_E / state.variance[v, k])
            slope[v, k], offset[v, k] = steepness, steepness * state.mean[v, k]
            height[v, k] = fast_log(steepness) * _LOG2_E
    for v in range(data.linked_count):
        for k in range(slots):
            offset[v, k] = state.mean[v, k]
    return bits, slope, offset, height


@jit
def update_labels(
    data: Data, state: State, sizes: np.ndarray, most: int, rng: np.random.Generator
) -> None:
    """label_i ~ (n_k + alpha / K) prod_v K_v(x_iv | component k), n_k counting the other rows.

    The weights are integrated out, and so are the latent values behind outcomes.

    Only a few empty components are scored; they share the prior weight of all the empty ones.
    `most` is an auxiliary variable, the occupied count plus a uniform draw from 0..WINDOW-1.
    Given it, that count must stay in (most - WINDOW, most], which keeps the update exact.
    """
    label, value, variate, outcomes = state.label, state.value, data.point_variate, state.outcomes
    limit, occupied = min(most, data.max_components), len(sizes)
    slots = slots_for(limit)
    bits, slope, offset, height = _score_tables(data, state, slots)
    share = state.concentration[0] / data.max_components
    size, scratch = lane_table(1, slots), lane_table(1, slots)
    for k in range(occupied):
        size[0, k] = sizes[k]

    for i in range(len(label)):
        old = label[i]
        alone = size[0, old] == 1
        if alone and occupied - 1 <= most - WINDOW:
            continue
        size[0, old] -= np.float32(1)
        occupied -= alone
        birth = (
            share * (data.max_components - occupied) / (slots - occupied) if occupied < limit else 0
        )

        top = lanes.fill(_NOTHING)
        for k in range(0, slots, WIDTH):
            score = lanes.fill(0.0)
            for column in range(data.linked_count):
                miss = load(offset, column, k) - value[i, column]
                score += miss * miss
            score = load(height, 0, k) * data.linked_count - score * load(slope, 0, k) * load(
                slope, 0, k
            )
            for column in range(data.linked_count, value.shape[1]):
                v = variate[i, column]
                miss = load(slope, v, k) * value[i, column] - load(offset, v, k)
                score += load(height, v, k) - miss * miss
            for column in range(outcomes.shape[1]):
                score += load(bits, outcomes[i, column], k)
            if birth == 0:
                score = lanes.where_positive(load(size, 0, k), score, _NOTHING)
            store(scratch, 0, k, score)
            top = lanes.maximum(top, score)

        top, running = lanes.largest(top), lanes.fill(0.0)
        for k in range(0, slots, WIDTH):
            members = load(size, 0, k)
            prior = lanes.where_positive(members, members + share, birth)
            own = lanes.cumulative(prior * _power_of_two(load(scratch, 0, k) - top))
            store(scratch, 0, k, own + running)
            running += lanes.last(own)
        target, new = running * rng.random(), 0
        for k in range(0, slots, WIDTH):
            new += lanes.count_at_most(load(scratch, 0, k), target)
        if new >= slots or (birth == 0 and size[0, new] == 0):  # only by rounding
            new = old
        occupied += size[0, new] == 0
        size[0, new] += np.float32(1)
        label[i] = new

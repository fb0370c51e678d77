"""From a chain's state to one draw of the mixture, as queries read it, in two versions.

A *population* is a whole draw. Its *average* has the weights, means and loadings integrated out,
given the rest of the state. Both have the same expectation, but the average varies far less.
"""

import math

import numpy as np

from clinbayes._core.jit import jit, jit_fastmath
from clinbayes._core.special import fast_exp, fast_log
from clinbayes.tjm.sampler import components as updates
from clinbayes.tjm.sampler import regression
from clinbayes.tjm.sampler.assignments import outcome_logs
from clinbayes.tjm.sampler.state import UNIT_VARIANCE, Data, State, Tally

Generator = np.random.Generator
_LEAST_LOG = -600.0
_EMPTIES_A_ROW = 1.5  # an average has this many empty components for each row's worth of weight


@jit
def get_record_shape(data: Data) -> tuple[int, int]:
    """The length of a recorded component, and the most that one draw has."""
    return 2 + 2 * data.numeric_count + data.level_count, data.max_components * max(
        data.group_count, 1
    )


@jit
def _drawn_weights(data: Data, state: State, size: np.ndarray, rng: Generator) -> np.ndarray:
    """The weights of the occupied components, and then of the empty ones that are kept.

    Most empty components weigh next to nothing. One lighter than `least` is kept with probability
    weight / least and then weighs `least`, which leaves every expected frequency as it was.
    """
    weights, top, total = np.empty(data.max_components), -np.inf, 0.0
    for k in range(data.max_components):  # in logs, since a gamma with a small shape underflows
        shape = state.concentration[0] / data.max_components + (size[k] if k < len(size) else 0.0)
        weights[k] = math.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape
        top = max(top, weights[k])
    for k in range(data.max_components):
        weights[k] = math.exp(weights[k] - top)
        total += weights[k]
    least = 0.5 / (len(state.label) + 200)
    kept, lottery = 0, rng.random() * least
    for k in range(data.max_components):
        weight = weights[k] / total
        if k >= len(size) and weight < least:
            lottery -= weight
            if lottery > 0:
                continue
            lottery, weight = lottery + least, least
        weights[kept] = weight
        kept += 1
    return weights[:kept]


@jit
def _expected_weights(data: Data, state: State, size: np.ndarray) -> np.ndarray:
    """The same on average, with a few empty components that stand for them all."""
    share, free = state.concentration[0] / data.max_components, data.max_components - len(size)
    empties = min(math.ceil(_EMPTIES_A_ROW * share * free), free)
    weights = np.empty(len(size) + empties)
    for k in range(len(weights)):
        rows = size[k] + share if k < len(size) else share * free / empties
        weights[k] = rows / (len(state.label) + state.concentration[0])
    return weights


@jit
def expected_normals(state: State, tally: Tally, count: int) -> tuple[np.ndarray, np.ndarray]:
    """[v, k] the mean and variance of a new value in each of the first components."""
    root, white = updates.fit_loadings(state, tally)
    mean, variance = regression.predict(root, white, state.factor, count)
    for v in range(len(mean)):
        between = state.spread[v] ** 2
        for k in range(count):
            held, within = k < len(tally.size), state.variance[v, k]
            number, total = (tally.number[v, k], tally.total[v, k]) if held else (0.0, 0.0)
            inverse = 1 / (within + number * between)
            trust = within * inverse  # in the loadings, against the component's own rows
            mean[v, k] = trust * mean[v, k] + between * inverse * total
            variance[v, k] = within + trust * (between + trust * variance[v, k])
    return mean, variance


@jit_fastmath
def _unlinked(root: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    """Solve root @ x = columns, for the first few columns."""
    solved = np.empty((len(root), count))
    for v in range(len(root)):
        for k in range(count):
            solved[v, k] = columns[v, k]
        for w in range(v):
            for k in range(count):
                solved[v, k] -= root[v, w] * solved[w, k]
        for k in range(count):
            solved[v, k] /= root[v, v]
    return solved


@jit_fastmath
def _write_covariance(root: np.ndarray, out: np.ndarray) -> None:
    inverse = _unlinked(root, np.eye(len(root)), len(root))
    for v in range(len(root)):
        for w in range(v + 1):
            total = 0.0
            for u in range(w + 1):
                total += inverse[v, u] * inverse[w, u]
            out[v, w] = out[w, v] = UNIT_VARIANCE * total


@jit_fastmath
def _write(
    data: Data,
    state: State,
    components: tuple[np.ndarray, np.ndarray, np.ndarray],
    occupied: int,
    covariance: np.ndarray,
    out: np.ndarray,
    first: int,
) -> int:
    """Put (weights, means, variances) in the columns of `out` from `first`; return the next one.

    A column holds the log weight, whether the component is empty, the means, SDs and level shares.
    With a pivot, each component is written once for each of its levels, shifted to suit.
    """
    weights, mean, variance = components
    count, numeric, linked = len(weights), data.numeric_count, data.linked_count
    logs = outcome_logs(data, state.bounds, mean, variance, data.level_count, count)
    raw_mean = _unlinked(state.root, mean, count)
    shift = _unlinked(state.root, state.shift.T.copy(), data.group_count)
    for side in range(max(data.group_count, 1)):
        own = slice(first + side * count, first + (side + 1) * count)
        log_weight, empty = out[0, own], out[1, own]
        for k in range(count):
            chance = (
                max(logs[data.first_group_outcome + side, k], _LEAST_LOG)
                if data.group_count
                else 0.0
            )
            log_weight[k], empty[k] = fast_log(weights[k]) + chance, k >= occupied
        for v in range(numeric):
            source, centre, sd = (
                raw_mean[v] if v < linked else mean[v],
                out[2 + v, own],
                out[2 + numeric + v, own],
            )
            moved = shift[v, side] if v < linked and data.group_count else 0.0
            stretch = covariance[v, v] / UNIT_VARIANCE if v < linked else 1.0
            for k in range(count):
                centre[k], sd[k] = source[k] + moved, np.sqrt(stretch * variance[v, k])
        for level in range(data.level_count):
            share = out[2 + 2 * numeric + level, own]
            if 0 <= level - data.first_group_outcome < data.group_count:
                share[:] = level - data.first_group_outcome == side
                continue
            for k in range(count):
                share[k] = fast_exp(max(logs[level, k], _LEAST_LOG))
    return first + count * max(data.group_count, 1)


@jit
def record(
    data: Data,
    state: State,
    tally: Tally,
    covariance: np.ndarray,
    out: np.ndarray,
    starts: np.ndarray,
    draw: int,
    rng: Generator,
) -> None:
    """Write a population to out[0] and its average to out[1], from the columns starts[:, draw]."""
    occupied = len(tally.size)
    drawn = _drawn_weights(data, state, tally.size, rng)
    expected = _expected_weights(data, state, tally.size)
    updates.redraw_empty(data, state, occupied, max(len(drawn), len(expected)), rng)
    _write_covariance(state.root, covariance)
    mean, variance = expected_normals(state, tally, len(expected))
    versions = (drawn, state.mean, state.variance), (expected, mean, variance)
    for version, components in enumerate(versions):
        starts[version, draw + 1] = _write(
            data, state, components, occupied, covariance, out[version], starts[version, draw]
        )

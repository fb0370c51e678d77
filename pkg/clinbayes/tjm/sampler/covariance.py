"""The sampler's updates of the linked variates, which are correlated within every component.

Their raw values x become root @ x - shift[side], which are independent within a component. The
rest of the sampler sees only those, and treats them like any other points.
"""

import math

import numpy as np

from clinbayes._core.jit import jit
from clinbayes._core.normal import truncated
from clinbayes._core.special import cholesky
from clinbayes.tjm.sampler import simd as lanes
from clinbayes.tjm.sampler.assignments import lane_table, outcome_logs, slots_for
from clinbayes.tjm.sampler.components import leap
from clinbayes.tjm.sampler.simd import WIDTH, load, store
from clinbayes.tjm.sampler.state import (
    FREEDOMS,
    LINK_BARRIER,
    MIN_WIDE_INTERVAL,
    NUGGET,
    SHIFT_RATE,
    TYPICAL_VARIANCE_MEAN,
    UNIT_VARIANCE,
    Data,
    State,
)

Generator = np.random.Generator
_BLOCK = 64  # rows summed in float32 before the sum moves to float64


@jit
def _column_squares(root: np.ndarray) -> np.ndarray:
    squares = np.zeros(len(root))
    for v in range(len(root)):
        for w in range(v + 1):
            squares[w] += root[v, w] ** 2
    return squares


@jit
def update_hidden(data: Data, state: State, narrow_too: bool, rng: Generator) -> None:
    """Redraw each missing, censored or rounded value, given the rest of its row."""
    cells, bounds, root, raw = data.linked_cells, data.linked_bounds, state.root, state.raw
    value, mean, squares = state.value, state.mean, _column_squares(root)
    for cell in range(len(cells)):
        low, high = bounds[cell, 0], bounds[cell, 1]
        if high - low < MIN_WIDE_INTERVAL and not narrow_too:
            break  # the wide cells come first
        i, w = cells[cell, 0], cells[cell, 1]
        k, pull = state.label[i], 0.0
        for v in range(w, data.linked_count):
            pull += root[v, w] * (mean[v, k] - value[i, v])
        m, sd = raw[i, w] + pull / squares[w], math.sqrt(state.variance[0, k] / squares[w])
        new = np.float32(m + sd * truncated((low - m) / sd, (high - m) / sd, rng))
        for v in range(w, data.linked_count):
            value[i, v] += root[v, w] * (new - raw[i, w])
        raw[i, w] = new


@jit
def update_sides(data: Data, state: State, occupied: int, rng: Generator) -> None:
    """Redraw the pivot's level where the table lacks it."""
    levels = data.first_group_outcome + data.group_count
    logs = outcome_logs(data, state.bounds, state.mean, state.variance, levels, occupied)
    value, shift = state.value, state.shift
    for i in data.ungrouped_rows:
        k, old = state.label[i], state.outcomes[i, data.group_column] - data.first_group_outcome
        new, best = 0, -np.inf
        for side in range(
            data.group_count
        ):  # the largest of logs plus Gumbel noise is an exact draw
            score = logs[data.first_group_outcome + side, k] - math.log(rng.standard_exponential())
            for v in range(data.linked_count):
                miss = value[i, v] + shift[old, v] - shift[side, v] - state.mean[v, k]
                score -= miss * miss / (2 * state.variance[0, k])
            if score > best:
                new, best = side, score
        for v in range(data.linked_count):
            value[i, v] += shift[old, v] - shift[new, v]
        state.outcomes[i, data.group_column] = data.first_group_outcome + new


@jit
def _design(data: Data, state: State) -> np.ndarray:
    """[i, column] minus one for the row's side and zero for the others, then its raw values."""
    design = lane_table(len(state.label), slots_for(data.group_count + data.linked_count))
    for i in range(len(design)):
        if data.group_count:
            design[i, state.outcomes[i, data.group_column] - data.first_group_outcome] = -1
        for v in range(data.linked_count):
            design[i, data.group_count + v] = state.raw[i, v]
    return design


@jit
def _add_products(table: np.ndarray, gram: np.ndarray, first: int) -> None:
    """Add table' table to the upper triangle of gram, from row and column `first` on."""
    columns, partial = len(gram) - first, lane_table(1, WIDTH)
    for start in range(0, len(table), _BLOCK):
        for a in range(columns):
            for lane in range(a - a % WIDTH, columns, WIDTH):
                total = lanes.fill(0.0)
                for i in range(start, min(start + _BLOCK, len(table))):
                    total += load(table, i, lane) * table[i, a]
                store(partial, 0, 0, total)
                for b in range(max(a, lane), min(lane + WIDTH, columns)):
                    gram[first + a, first + b] += partial[0, b - lane]


@jit
def _gram(data: Data, state: State, size: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The precision of a row of (loadings, shifts, root), with the means integrated out."""
    label, terms, slots = state.label, len(state.factor), design.shape[1]
    columns = data.group_count + data.linked_count
    gram = np.zeros((terms + columns, terms + columns))
    average = lane_table(len(size), slots)
    for i in range(len(label)):
        for lane in range(0, slots, WIDTH):
            store(average, label[i], lane, load(average, label[i], lane) + load(design, i, lane))
    between, scale = lane_table(len(size), slots_for(len(gram))), np.empty(len(size), np.float32)
    for k in range(len(size)):
        scale[k] = 1 / math.sqrt(state.variance[0, k])
        weight = 1 / math.sqrt(state.spread[0] ** 2 + state.variance[0, k] / size[k])
        for f in range(terms):
            between[k, f] = -weight * state.factor[f, k]
        for a in range(columns):
            average[k, a] /= size[k]
            between[k, terms + a] = weight * average[k, a]
    within = lane_table(len(label), slots)
    for i in range(len(label)):
        for lane in range(0, slots, WIDTH):
            miss = load(design, i, lane) - load(average, label[i], lane)
            store(within, i, lane, miss * scale[label[i]])
    _add_products(between, gram, 0)
    _add_products(within, gram, terms)
    for f in range(terms):
        gram[f, f] += 1 / state.reach[f] ** 2
    for a in range(terms, terms + data.group_count):
        gram[a, a] += 1 / state.shift_variance[0]
    barrier = LINK_BARRIER + NUGGET * len(label)
    for v in range(data.linked_count):
        a = terms + data.group_count + v
        gram[a, a] += (state.freedom[0] * state.breadth[v] + barrier) / UNIT_VARIANCE
    return gram


@jit
def update_links(data: Data, state: State, size: np.ndarray, rng: Generator) -> None:
    """Draw the root, shifts and loadings together, by Bartlett's decomposition; apply them."""
    design, terms = _design(data, state), len(state.factor)
    factor = _gram(data, state, size, design)
    cholesky(factor, len(factor))
    drawn, first = np.zeros((len(factor), data.linked_count)), terms + data.group_count
    for v in range(data.linked_count):
        for a in range(first + v):
            drawn[a, v] = rng.standard_normal()
        freedom = len(design) + state.freedom[0] + v
        drawn[first + v, v] = math.sqrt(2 * rng.standard_gamma(freedom / 2))
    for a in range(len(factor) - 1, -1, -1):
        for b in range(a + 1, len(factor)):
            for v in range(data.linked_count):
                drawn[a, v] -= factor[a, b] * drawn[b, v]
        for v in range(data.linked_count):
            drawn[a, v] /= factor[a, a]
    weights = lane_table(data.group_count + data.linked_count, slots_for(data.linked_count))
    for v in range(data.linked_count):
        for f in range(terms):
            state.loading[v, f] = drawn[f, v]
        for side in range(data.group_count):
            state.shift[side, v] = weights[side, v] = np.float32(drawn[terms + side, v])
        for w in range(v + 1):
            state.root[v, w] = weights[data.group_count + w, v] = np.float32(drawn[first + w, v])

    row = lane_table(1, weights.shape[1])
    for i in range(len(design)):
        for lane in range(0, data.linked_count, WIDTH):
            total = lanes.fill(0.0)
            for a in range(min(len(weights), data.group_count + lane + WIDTH)):
                total += load(weights, a, lane) * design[i, a]
            store(row, 0, lane, total)
        for v in range(data.linked_count):
            state.value[i, v] = row[0, v]


@jit
def update_link_priors(data: Data, state: State, rng: Generator) -> None:
    """The freedom by Metropolis, with the breadths integrated out; then the other scales."""
    linked, squares = data.linked_count, _column_squares(state.root) / UNIT_VARIANCE
    old = state.freedom[0]
    new, gain = old * leap(0.4, rng), 0.0
    for sign, freedom in ((1.0, new), (-1.0, old)):
        shape = (freedom + linked - 1) / 2
        gain += sign * linked * (shape * math.log(freedom / UNIT_VARIANCE / 2))
        gain += sign * linked * math.lgamma(shape + 1)
        for v in range(linked):
            gain += sign * (freedom * math.log(state.root[v, v]) - math.lgamma((freedom + v) / 2))
            rate = 1 / TYPICAL_VARIANCE_MEAN + freedom * squares[v] / 2
            gain -= sign * (shape + 1) * math.log(rate)
    if gain > -rng.standard_exponential() and FREEDOMS[0] <= new <= FREEDOMS[1]:
        state.freedom[0] = new
    freedom, shifts = state.freedom[0], SHIFT_RATE
    for v in range(linked):
        rate = 1 / TYPICAL_VARIANCE_MEAN + freedom * squares[v] / 2
        state.breadth[v] = np.float32(rng.standard_gamma((freedom + linked + 1) / 2) / rate)
        for side in range(data.group_count):
            shifts += state.shift[side, v] ** 2 / 2
    state.shift_variance[0] = np.float32(
        shifts / rng.standard_gamma((1 + data.group_count * linked) / 2)
    )

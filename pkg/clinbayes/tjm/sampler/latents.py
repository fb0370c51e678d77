"""From labels to sufficient statistics, drawing the latent values on the way."""

import math

import numpy as np

from clinbayes._core.jit import jit
from clinbayes._core.normal import truncated
from clinbayes.tjm.sampler.state import Data, State, Tally


@jit
def pack_components(state: State) -> np.ndarray:
    """Move the occupied components to the front, and return their sizes."""
    label, mean, variance, factor = state.label, state.mean, state.variance, state.factor
    size, place = np.zeros(mean.shape[1]), np.zeros(mean.shape[1], np.int32)
    for k in label:
        size[k] += 1
    occupied = 0
    for k in range(len(size)):
        if size[k] > 0:
            place[k], size[occupied] = occupied, size[k]
            for v in range(len(mean)):
                mean[v, occupied], variance[v, occupied] = mean[v, k], variance[v, k]
            for f in range(len(factor)):
                factor[f, occupied] = factor[f, k]
            state.dilation[occupied] = state.dilation[k]
            occupied += 1
    for i in range(len(label)):
        label[i] = place[label[i]]
    return size[:occupied]


@jit
def update_rounded(data: Data, state: State, rng: np.random.Generator) -> None:
    """Redraw each rounded point from its component's normal, cut to the values that round to it."""
    cells, bounds, variate = data.rounded_cells, data.rounded_bounds, data.point_variate
    label, value, mean, variance = state.label, state.value, state.mean, state.variance
    for cell in range(len(cells)):
        i, column = cells[cell, 0], cells[cell, 1]
        v, k = variate[i, column], label[i]
        m, sd = mean[v, k], math.sqrt(variance[v, k])
        standard = truncated((bounds[cell, 0] - m) / sd, (bounds[cell, 1] - m) / sd, rng)
        value[i, column] = m + sd * standard


@jit
def count_parts(data: Data, state: State, occupied: int) -> np.ndarray:
    """[p, k] how many of each component's rows have each part."""
    label, outcomes = state.label, state.outcomes
    hits = np.zeros((len(data.outcome_starts), occupied), np.int32)
    for i in range(len(label)):
        for column in range(outcomes.shape[1]):
            hits[outcomes[i, column], label[i]] += 1
    parts = np.zeros((len(data.interval_variate), occupied), np.int32)
    for j in range(len(hits) - 1):
        for place in range(data.outcome_starts[j], data.outcome_starts[j + 1]):
            p = data.outcome_intervals[place]
            for k in range(occupied):
                parts[p, k] += hits[j, k]
    return parts


@jit
def tally_values(
    data: Data, state: State, size: np.ndarray, parts: np.ndarray, rng: np.random.Generator
) -> Tally:
    """Sum each component's points, and a fresh latent value for each part of its outcomes."""
    label, value, variate = state.label, state.value, data.point_variate
    mean, variance = state.mean, state.variance
    by_component = np.zeros((len(size), data.numeric_count + 1, 3))
    for i in range(len(label)):
        k = label[i]
        for column in range(value.shape[1]):
            v, x = variate[i, column], np.float64(value[i, column])
            by_component[k, v, 0] += 1
            by_component[k, v, 1] += x
            by_component[k, v, 2] += x * x
    sums = np.zeros((3, len(mean), len(size)))
    for power in range(3):
        for v in range(data.numeric_count):
            for k in range(len(size)):
                sums[power, v, k] = by_component[k, v, power]
    for p in range(len(parts)):
        v, (low, high) = data.interval_variate[p], state.bounds[p]
        for k in range(len(size)):
            if parts[p, k] > 0:
                m, sd = mean[v, k], math.sqrt(variance[v, k])
                a, b, total, squares = (low - m) / sd, (high - m) / sd, 0.0, 0.0
                for _ in range(parts[p, k]):
                    x = m + sd * truncated(a, b, rng)
                    total, squares = total + x, squares + x * x
                sums[0, v, k] += parts[p, k]
                sums[1, v, k] += total
                sums[2, v, k] += squares
    return Tally(size, sums[0], sums[1], sums[2])

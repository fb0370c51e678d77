"""Values of variates within given components, by inversion of standard normal scores.

The caller supplies the scores, so they may be random or stratified.
"""

import math
from collections.abc import Callable, Collection, Hashable

import numpy as np
lazy from scipy.special import ndtr

from clinbayes._core.jit import jit_fastmath, jit_inline
from clinbayes._core.normal import compute_log_likelihoods, compute_truncated_quantile
from clinbayes._core.random import sample_categorical
from clinbayes._core.special import cholesky
from clinbayes.tjm.constants import LINKED_PROPOSAL_COUNT, MAX_POINT_MAGNITUDE
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, LevelSets
from clinbayes.tjm.preprocessing.encoders import NominalEncoder
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.conditions import build_linked_cells
from clinbayes.tjm.queries.ghk import GIVEN, POINT, SEED_MULTIPLIER, LinkedCells
from clinbayes.tjm.queries.mixture import Mixture
from clinbayes.tjm.sampler.cutpoints import warp_value

type Scores = Callable[[Hashable], np.ndarray]  # a variate's [row, sample], or one row for all
type Values = dict[Hashable, np.ndarray]  # level codes, or values on the standard scale


def create_random_scores(
    schema: Schema, shape: tuple[int, int], rng: np.random.Generator
) -> Scores:
    """A separate stream gives a variate the same values, whichever others are sampled.

    The name None has one too, for the choice of component.
    """
    entropy, names = int(rng.integers(2**62)), [None, *sorted(schema.encoders, key=str)]
    return lambda name: np.random.default_rng([entropy, names.index(name)]).standard_normal(shape)


@jit_inline
def _to_uniform(score: float) -> float:
    return 0.5 * math.erfc(-score / math.sqrt(2))


@jit_fastmath
def _sample_levels(
    probability: np.ndarray, is_allowed: np.ndarray, components: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """[i, sample] draws from `probability` [level, c], among the levels `is_allowed` [i, level]."""
    codes, weights = np.empty(components.shape, np.int64), np.empty(len(probability))
    for i in range(len(codes)):
        for n in range(codes.shape[1]):
            for level in range(len(weights)):
                weights[level] = probability[level, components[i, n]] * is_allowed[i, level]
            codes[i, n] = sample_categorical(weights, uniforms[min(i, len(uniforms) - 1), n])
    return codes


@jit_fastmath
def _sample_intervals(
    moments: tuple[np.ndarray, np.ndarray],
    warp: tuple[np.ndarray, np.ndarray],
    bounds: np.ndarray,
    components: np.ndarray,
    draws: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    """[i, sample] draws from normals with `moments` (mean, SD [c]), within `bounds` [i, 2].

    `warp` is the variate's knots [knot] and cutpoints [draw, knot].
    """
    (mean, sd), (knots, cutpoints), values = moments, warp, np.empty(components.shape)
    for i in range(len(values)):
        for n in range(values.shape[1]):
            c, target = components[i, n], cutpoints[draws[i, n]]
            score = scores[min(i, len(scores) - 1), n]
            if bounds[i, 0] > -np.inf or bounds[i, 1] < np.inf:
                low = (warp_value(bounds[i, 0], knots, target) - mean[c]) / sd[c]
                high = (warp_value(bounds[i, 1], knots, target) - mean[c]) / sd[c]
                score = compute_truncated_quantile(low, high, _to_uniform(score))
            value = warp_value(mean[c] + sd[c] * score, target, knots)
            values[i, n] = min(max(value, bounds[i, 0]), bounds[i, 1])
    return values


@jit_fastmath
def _sample_linked(
    moments: tuple[np.ndarray, np.ndarray, np.ndarray],
    cells: LinkedCells,
    order: np.ndarray,
    components: np.ndarray,
    draws: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    """[v, i, sample] draws of the linked variates given `cells`, one at a time in `order`.

    `moments` is the `Mixture`'s mean, SD and covariance, and `order` [i, j] sorts variates by role.
    With several intervals in a row such a draw ignores the later ones, so it is only a proposal for
    a short independence Metropolis chain.
    """
    (mean, sd, covariance), count = moments, order.shape[1]
    values = np.empty((count, components.shape[0], components.shape[1]))
    factor, residual, proposal = np.empty((count, count)), np.empty(count), np.empty(count)
    location, deviation, log_mass = np.empty(1), np.empty(1), np.empty(1)
    for i in range(len(order)):
        previous, interval_count, source = -1, 0, min(i, scores.shape[1] - 1)
        for v in range(count):
            interval_count += cells.role[i, v] == GIVEN
        for n in range(components.shape[1]):
            c, draw, accepted = components[i, n], draws[i, n], -np.inf
            if draw != previous:
                for j in range(count):
                    for k in range(j, count):
                        factor[j, k] = covariance[draw, order[i, j], order[i, k]]
                    if cells.role[i, order[i, j]] == POINT:
                        factor[j, j] += cells.quantization_variance[order[i, j]]
                cholesky(factor, count)
                previous = draw
            for attempt in range(LINKED_PROPOSAL_COUNT if interval_count > 1 else 1):
                log_weight, uniform = 0.0, 0.0
                for j in range(count):
                    v = order[i, j]
                    proposal[j] = 0.0
                    for k in range(j):
                        proposal[j] += factor[k, j] * residual[k]
                    scale = sd[v, c] / math.sqrt(covariance[draw, v, v])
                    centre, spread = mean[v, c] + scale * proposal[j], scale * factor[j, j]
                    low, high = cells.bounds[i, v, 0], cells.bounds[i, v, 1]
                    residual[j] = scores[v, source, n]
                    if cells.role[i, v] == POINT:
                        point = min(
                            max((low + high) / 2, -MAX_POINT_MAGNITUDE), MAX_POINT_MAGNITUDE
                        )
                        residual[j] = (point - centre) / spread
                    elif cells.role[i, v] == GIVEN:
                        uniform = _to_uniform(residual[j]) * (1 + attempt * SEED_MULTIPLIER) % 1
                        location[0], deviation[0] = centre, spread
                        compute_log_likelihoods(low, high, location, deviation, log_mass)
                        log_weight += log_mass[0]
                        ends = (low - centre) / spread, (high - centre) / spread
                        residual[j] = compute_truncated_quantile(ends[0], ends[1], uniform)
                    proposal[j] = centre + spread * residual[j]
                if uniform * SEED_MULTIPLIER % 1 < math.exp(min(log_weight - accepted, 0.0)):
                    accepted = log_weight
                    for j in range(count):
                        values[order[i, j], i, n] = proposal[j]
    return values


def sample_values(
    schema: Schema,
    mixture: Mixture,
    components: np.ndarray,
    names: Collection[Hashable],
    cells: Cells,
    get_scores: Scores,
) -> Values:
    """[row, sample] values of each of `names` from `components`, given each row's `cells`."""
    row_count, values = len(components), {}
    draws = np.repeat(np.arange(mixture.draw_count), np.diff(mixture.starts))[components]
    if not schema.linked.keys().isdisjoint(names):
        linked = build_linked_cells(schema, cells, row_count)
        order = np.argsort(linked.role, axis=1, kind="stable")
        moments = mixture.mean, mixture.sd, mixture.covariance
        scores = np.array([get_scores(name) for name in schema.linked])
        samples = _sample_linked(moments, linked, order, components, draws, scores)
        values = dict(zip(schema.linked, samples, strict=True))
    for name in (name for name in names if name not in values):
        cell, v = cells.get(name), schema.index[name]
        if isinstance(schema[name], NominalEncoder):
            probability = np.ascontiguousarray(
                mixture.level_probability[schema.get_level_slice(name)]
            )
            is_allowed = np.ones((row_count, len(probability)), bool)
            if isinstance(cell, LevelSets):
                is_allowed = cell.to_mask(len(probability))
            uniforms = ndtr(get_scores(name))
            values[name] = _sample_levels(probability, is_allowed, components, uniforms)
            continue
        bounds = np.tile([-np.inf, np.inf], (row_count, 1))
        bounds = np.column_stack(cell) if isinstance(cell, Intervals) else bounds
        knots = schema.get_knot_slice(name)
        warp = schema.knots[knots], np.ascontiguousarray(mixture.cutpoints[:, knots])
        values[name] = _sample_intervals(
            (mixture.mean[v], mixture.sd[v]), warp, bounds, components, draws, get_scores(name)
        )
    return {name: values[name] for name in names}

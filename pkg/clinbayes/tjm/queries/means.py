"""The mean of an ordered variate given others."""

from collections.abc import Hashable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, group_by_condition, take_rows
from clinbayes.tjm.preprocessing.encoders import NumericEncoder, get_follow_up
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.follow_up import withhold
from clinbayes.tjm.queries.frequencies import (
    GAUSS_HERMITE_RULE,
    GRID,
    TRAPEZOID_RULE,
    Targets,
    compute_frequencies,
    integrate_normals,
)
from clinbayes.tjm.queries.outcome_posterior import OutcomePosterior, is_simulated
from clinbayes.tjm.queries.particles import Particles
from clinbayes.tjm.queries.patients import Given, Patients, read_event, read_predictors
from clinbayes.tjm.queries.posterior import Evaluation, Evaluator, Expectations, Posterior
from clinbayes.tjm.ranges import above
from clinbayes.tjm.results import Estimate

_TAIL_OFFSETS = np.geomspace(0.25, GRID[-1], 10)  # doubling distances beyond the outer knots


def partition_at_knots(schema: Schema, name: Hashable) -> Intervals:
    """The intervals between a variate's knots, and widening ones that cover its tails."""
    knots = schema.knots[schema.get_knot_slice(name)]
    edges = np.r_[knots[0] - _TAIL_OFFSETS[::-1], knots, knots[-1] + _TAIL_OFFSETS]
    return Intervals(edges[:-1], edges[1:])


def _build_mean_targets(posterior: Posterior, name: Hashable, horizon: float) -> Targets:
    """Each component's mean of min(variate, `horizon`), followed by `Mixture.is_empty`."""
    schema, encoder, mixture = posterior.schema, posterior.schema[name], posterior.mixture
    levels = np.array(encoder.levels or (), float)
    targets = Targets(np.vstack([mixture.is_empty] * 2))

    def sum_over_cells(values: np.ndarray, cells: Cells, count: int) -> np.ndarray:
        blocks = mixture.split_draws(constants.BLOCK_ELEMENTS // count)
        masses = (posterior.build_targets(block, cells, count).values for block in blocks)
        return np.concatenate([values.clip(max=horizon) @ mass for mass in masses])

    is_short = 0 < len(levels) <= constants.MAX_ENUMERATED_MEAN_LEVELS and name not in schema.linked
    if not isinstance(encoder, NumericEncoder) or is_short:
        targets.values[0] = sum_over_cells(levels, *schema.encode_levels(name))
    elif encoder.knots:
        midpoints = encoder.decode(np.mean(cell := partition_at_knots(schema, name), axis=0))
        targets.values[0] = sum_over_cells(midpoints, {name: cell}, len(midpoints))
    else:
        function = encoder.round_values(encoder.scale.inverse_transform(GRID)).clip(max=horizon)
        rule = GAUSS_HERMITE_RULE if horizon == np.inf else TRAPEZOID_RULE
        if name in schema.linked:
            return targets._replace(function=function, rule=rule)
        v = schema.index[name]
        integrate_normals(function, rule, mixture.mean[v], mixture.sd[v], targets.values[0])
    return targets


def _partition_condition(schema: Schema, name: Hashable, cell: Any) -> tuple[Cells, np.ndarray]:
    """Cells that partition the condition `cell` on `name`, and the mean recorded value in each."""
    encoder = schema[name]
    if not isinstance(encoder, NumericEncoder) or encoder.levels is not None:
        return schema.encode_levels(name)[0], np.array(encoder.levels, float)
    low, high = np.ravel(cell)
    # Nodes are densest where the range is nearest to the centre of the standard scale.
    centre, sd = np.clip(0.0, low, high), constants.STANDARD_SD
    start, stop = np.arcsinh(np.clip([low - centre, high - centre], GRID[0], GRID[-1]) / sd)
    nodes = centre + sd * np.sinh(np.linspace(start, stop, constants.QUADRATURE_NODE_COUNT))
    # No edge may split the cell of one recorded value, such as a floor or a rounded value.
    inner = np.unique(np.round(encoder.discretize(nodes), 9))
    edges = np.r_[low, inner[(low + 1e-6 < inner) & (inner < high - 1e-6)], high]
    finite = edges.clip(nodes[0], nodes[-1])
    inset = np.diff(finite) * 1e-4
    values = (encoder.decode(finite[:-1] + inset) + encoder.decode(finite[1:] - inset)) / 2
    return {name: Intervals(edges[:-1], edges[1:])}, values


def _withhold_means(
    posterior: Posterior, name: Hashable, patients: Patients, horizon: float
) -> np.ndarray:
    """`withhold` for each patient whose mean up to `horizon` depends on values past follow-up."""
    encoder = posterior.schema[name]
    if horizon <= (follow_up := get_follow_up(encoder)):
        return np.ones(len(patients))
    event = read_event(posterior.schema, {name: above(follow_up)})
    tail = posterior.compute_probabilities(patients, event.cells, 1)[0][:, 0]
    return withhold(encoder, tail > constants.MAX_EXTRAPOLATED_PROBABILITY, "mean")


def estimate_mean(
    posterior: Posterior, name: Hashable, given: Given, horizon: float = np.inf
) -> Estimate:
    """The mean of a variate as it is recorded, rounded and bounded, and capped at `horizon`."""
    schema = posterior.schema
    levels, patients = schema[name].levels, read_predictors(schema, given, name)
    if levels is not None and not all(isinstance(level, int | float) for level in levels):
        raise ValueError(f"The levels of {name!r} are not numbers, so it has no mean.")
    if not isinstance(horizon, Real) or not horizon > -np.inf:
        raise ValueError(f"horizon must be a number, in the units of {name!r}, not {horizon!r}.")
    multiplier = _withhold_means(posterior, name, patients, horizon)

    def evaluate(posterior: Posterior, targets: Targets, block: np.ndarray) -> Evaluation:
        logs, draws = np.empty((2, len(block), posterior.mixture.draw_count))
        probability, cells = np.empty(len(block)), take_rows(patients.cells, block)
        for rows, condition in group_by_condition(cells, name, len(block)):
            if not condition:
                conditions = posterior.exclude_variates(take_rows(cells, rows), len(rows), [name])
                logs[rows], means, probability[rows] = Expectations.from_frequencies(
                    *compute_frequencies(posterior.mixture, conditions, targets)
                )
                draws[rows] = means[..., 0]
                continue
            partition, values = _partition_condition(schema, name, condition[name])
            for batch in np.array_split(rows, -(-len(rows) // constants.QUADRATURE_BATCH_ROWS)):
                logs[batch], masses, probability[batch] = posterior.compute_expectations(
                    take_rows(cells, batch), len(batch), partition, len(values)
                )
                draws[batch] = masses @ values.clip(max=horizon)
        draws *= multiplier[block, None]
        return Evaluation.from_draws(draws, Expectations(logs, draws[..., None], probability))

    def average(particles: Particles, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        samples, encoder = particles.values[name], schema[name]
        if isinstance(encoder, NumericEncoder):
            values = encoder.decode(samples)
        else:
            codes = encoder.decode(samples.ravel()).codes.reshape(samples.shape)
            values = np.array(levels, float)[codes]
        weights, values = np.broadcast_arrays(particles.weights.clip(constants.TINY), values)
        return weights.mean(axis=1), np.average(values.clip(max=horizon), axis=1, weights=weights)

    def simulate(posterior: OutcomePosterior, block: np.ndarray) -> Evaluation:
        cells = take_rows(patients.cells, block)
        weights, draws = posterior.map_samples(average, cells, len(block), [name])
        draws *= multiplier[block, None]
        return Evaluation.from_draws(draws, posterior.create_expectations(cells, weights, draws))

    def create_evaluator(posterior: Posterior) -> Evaluator:
        if is_simulated(posterior, {name, *patients.cells}):
            return partial(simulate, posterior)
        return partial(evaluate, posterior.marginal, _build_mean_targets(posterior, name, horizon))

    quantity = "mean" if horizon == np.inf else "restricted mean"
    return posterior.estimate(patients, create_evaluator, quantity)

"""Probabilities, densities and likelihoods of some variates given others."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from clinbayes._core.probabilities import to_probabilities
from clinbayes._core.validation import match_labels
from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.cells import (
    Cells,
    Intervals,
    find_impossible_rows,
    group_by_condition,
    intersect_conditions,
    repeat_first_row,
    take_rows,
)
from clinbayes.tjm.preprocessing.encoders import NominalEncoder, NumericEncoder
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.follow_up import withhold_events
from clinbayes.tjm.queries.mixture import normalize_log_weights
from clinbayes.tjm.queries.patients import (
    Given,
    Patients,
    read_event,
    read_given,
    read_patients,
    read_predictors,
)
from clinbayes.tjm.queries.posterior import Evaluation, Evaluator, Posterior
from clinbayes.tjm.ranges import read_numeric
from clinbayes.tjm.results import Curve, Estimate

# The rows of a query, a function that evaluates some of them, and the name of the quantity.
type PreparedQuery = tuple[Patients, Callable[[Posterior, np.ndarray], Evaluation], str]


def _find_unsupported_rows(schema: Schema, events: Patients) -> np.ndarray:
    """A mask of the events that name a value off a variate's grid or beyond its bounds."""
    mask = np.zeros(len(events), bool)
    for name, column in events.columns.items():
        if isinstance(encoder := schema[name], NumericEncoder):
            mask |= encoder.is_outside_support(read_numeric(column)[0])
    return mask


def find_allowed_levels(levels: Cells, count: int, condition: Cells) -> np.ndarray:
    """A mask of the `count` encoded `levels` that satisfy a one-row `condition`."""
    joint = intersect_conditions(levels, repeat_first_row(condition, count))
    return ~find_impossible_rows(joint, count)


def estimate_probability(posterior: Posterior, event: Given, given: Given) -> Estimate:
    """P(y | x) = mean F(x, y) / mean F(x)."""
    patients, evaluate, quantity = prepare_probability(posterior.schema, event, given)
    return posterior.estimate(patients, lambda draws: partial(evaluate, draws), quantity)


def prepare_probability(schema: Schema, event: Given, given: Given) -> PreparedQuery:
    query = read_event(schema, event)
    return create_probability_evaluator(schema, query, read_given(schema, given, query.columns))


def create_probability_evaluator(
    schema: Schema, query: Patients, patients: Patients
) -> PreparedQuery:
    """Pair the events in `query` with `patients`, and choose how to evaluate each pair."""
    if not (query.is_single or patients.is_single):
        query = query.take_rows(match_labels(query.index, patients.index, "event", "given"))
    events, patients = query.broadcast_to(patients), patients.broadcast_to(query)
    joint, row_count = intersect_conditions(patients.cells, events.cells), len(patients)
    is_impossible = find_impossible_rows(joint, row_count) | _find_unsupported_rows(schema, events)
    log_jacobian = schema.compute_log_jacobian(events.cells, patients.cells)
    jacobian = np.exp(log_jacobian) * withhold_events(schema, events)
    is_density = any(
        isinstance(cell, Intervals) and (cell.low == cell.high).any()
        for cell in events.cells.values()
    )
    names = query.cells.keys()
    shared_names = names & patients.cells.keys()
    # An event that can be a `Targets` needs one pass over the components instead of two.
    is_target = query.is_single and not shared_names and len(names & schema.linked.keys()) <= 1

    def evaluate(posterior: Posterior, rows: np.ndarray) -> Evaluation:
        cells = take_rows(patients.cells, rows)
        if is_target:
            result = posterior.compute_expectations(cells, len(rows), query.cells, 1)
        else:
            result = posterior.compute_conditionals(cells, take_rows(joint, rows), len(rows), names)
        draws = result.means[..., 0]
        draws = np.where(is_impossible[rows, None], 0.0, draws * jacobian[rows, None])
        evaluation, limit = Evaluation.from_draws(draws, result), np.inf if is_density else 1
        return evaluation._replace(
            draws=draws.clip(max=limit), value=evaluation.value.clip(max=limit)
        )

    return patients, evaluate, "density" if is_density else "probability"


def _read_prior(schema: Schema, name: Hashable, prior: Any, patients: Patients) -> np.ndarray:
    """[level] probabilities. Each patient's condition on `name` must have positive probability."""
    if isinstance(prior, Mapping | pd.Series):
        prior = pd.Series(prior, dtype=object)
        prior = prior.set_axis(schema.match_levels(name, prior.index))
    probabilities = to_probabilities(prior, schema.list_levels(name), f"prior of {name!r}")
    levels, count = schema.encode_levels(name)
    for rows, condition in group_by_condition(patients.cells, name, len(patients)):
        if not probabilities[find_allowed_levels(levels, count, condition)].any():
            raise ValueError(
                f"prior is 0 for every level of {name!r} in the condition "
                f"{patients.columns[name].iloc[rows[0]]!r}. Change the prior or the condition."
            )
    return probabilities


def apply_prior(
    joint: np.ndarray,
    base_rates: np.ndarray,
    prior: np.ndarray,
    in_event: np.ndarray,
    new_component_probability: np.ndarray,
) -> Evaluation:
    """Replace `base_rates` [1, draw, level] by `prior` in `joint` [row, draw, level], F(x, y)."""
    joint = np.maximum(joint, constants.TINY)
    updated = prior * joint.mean(axis=1) / base_rates.mean(axis=1)
    updated /= updated.sum(axis=1, keepdims=True)
    value = updated @ in_event
    relative = joint / joint.mean(axis=1, keepdims=True) - base_rates / base_rates.mean(axis=1)
    influence_values = np.einsum("idl,il->id", relative, updated * (in_event - value[:, None]))
    # Each draw supplies its own likelihoods, and `prior` replaces its base rates.
    unnormalized = prior * joint / base_rates
    totals = unnormalized.sum(axis=2)
    draws, weights = unnormalized @ in_event / totals, normalize_log_weights(np.log(totals))
    return Evaluation(draws, weights, value, influence_values, new_component_probability)


def estimate_with_prior(posterior: Posterior, event: Given, given: Given, prior: Any) -> Estimate:
    """P(y | x) in proportion to prior(y) P(x | y)."""
    schema = posterior.schema
    query = read_event(schema, event)
    if not query.is_single or len(query.cells) != 1:
        raise ValueError(
            "With a prior over levels, event must name one variate, such as {'outcome': 'yes'}. "
            "For any other event, give its own probability, as in prior=0.3."
        )
    (name,) = query.cells
    patients = read_predictors(schema, given, name)
    prior, (levels, count) = _read_prior(schema, name, prior, patients), schema.encode_levels(name)
    in_event = find_allowed_levels(levels, count, query.cells)
    in_event &= ~_find_unsupported_rows(schema, query)

    def create_evaluator(posterior: Posterior) -> Evaluator:
        base_rates = posterior.compute_expectations({}, 1, levels, count).means
        return partial(evaluate, posterior, np.maximum(base_rates, constants.TINY))

    def evaluate(posterior: Posterior, base_rates: np.ndarray, rows: np.ndarray) -> Evaluation:
        cells = take_rows(patients.cells, rows)
        logs, means, probability = posterior.compute_expectations(cells, len(rows), levels, count)
        joint = normalize_log_weights(logs)[..., None] * means
        return apply_prior(joint, base_rates, prior, in_event, probability)

    return posterior.estimate(patients, create_evaluator, "probability", 4 * count)


def predict_levels(posterior: Posterior, name: Hashable, given: Given, prior: Any) -> Any:
    """Each level's probability for each patient, normalized over the listed levels."""
    schema = posterior.schema
    patients, levels = read_predictors(schema, given, name), schema.encode_levels(name)
    labels = pd.Index(schema.list_levels(name), name=name)
    values = posterior.compute_probabilities(patients, *levels)[0]
    totals = values.sum(axis=1)
    if schema[name].levels is None and totals.min() < constants.MIN_LISTED_PROBABILITY:
        raise ValueError(
            f"predict lists {name!r} from {labels[0]} to {labels[-1]}, which has probability "
            f"{totals.min():.2f} in row {patients.index[totals.argmin()]}. Use distribution with "
            "values=, or declare its bounds with Numeric(low, high)."
        )
    if prior is not None:
        base_rates = posterior.compute_probabilities(read_given(schema, None), *levels)[0]
        values = values * _read_prior(schema, name, prior, patients) / base_rates
    return patients.to_frame(values / values.sum(axis=1, keepdims=True), labels, "probability")


def compute_likelihoods(posterior: Posterior, name: Hashable, given: Given) -> Any:
    """P(x | y) for each level y, as a density in any continuous variates of x."""
    schema = posterior.schema
    patients, levels = read_predictors(schema, given, name), schema.encode_levels(name)
    posterior = posterior.use_joint_frequencies()
    values, logs = posterior.compute_probabilities(patients, *levels)
    base_rates, log_total = posterior.compute_probabilities(read_given(schema, None), *levels)
    marginal = np.exp(logs - log_total + schema.compute_log_jacobian(patients.cells, {}))
    labels = pd.Index(schema.list_levels(name), name=name)
    return patients.to_frame(marginal[:, None] * values / base_rates, labels, "likelihood")


def compute_curve(
    posterior: Posterior,
    name: Hashable,
    values: Sequence[Any],
    labels: Sequence[Any],
    given: Given,
    quantity: str,
) -> Any:
    """The probability of each value or range of a variate: a Curve, or a row for each patient."""
    schema, count = posterior.schema, len(values)
    patients = read_given(schema, given, [name])
    if count == 0:
        raise ValueError(f"Give at least one value of {name!r}.")
    events = read_patients(schema, pd.DataFrame({name: pd.Series(list(values), dtype=object)}))
    index = pd.Index(labels, name=name)
    jacobian = np.exp(schema.compute_log_jacobian(events.cells, {}))
    jacobian = jacobian * ~_find_unsupported_rows(schema, events) * withhold_events(schema, events)
    if not patients.is_single:
        probabilities = posterior.compute_probabilities(patients, events.cells, count)[0]
        return patients.to_frame(probabilities * jacobian, index, quantity)

    def evaluate(posterior: Posterior) -> Evaluation:
        result = posterior.compute_expectations(patients.cells, 1, events.cells, count)
        return Evaluation.from_draws((result.means[0] * jacobian).T, result)

    point, full = evaluate(posterior), evaluate(posterior.use_posterior_draws())
    posterior.flag_outliers(patients, point.new_component_probability)
    is_nominal = isinstance(schema[name], NominalEncoder)
    return Curve(
        pd.Series(point.value, index, name=quantity),
        pd.Series(posterior.compute_error(point.influence_values), index, name="error"),
        full.draws.T,
        full.weights[0],
        quantity,
        quantity == "probability" and (is_nominal or count <= constants.MAX_DISCRETE_CURVE_POINTS),
    )

"""Shapley values of a patient's log odds. An omitted predictor is marginalized exactly."""

from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
lazy from scipy import special

from clinbayes._core.validation import check_integer, create_rng
from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.cells import Cells, split_rows
from clinbayes.tjm.queries.patients import Given, Patients, read_event, read_given
from clinbayes.tjm.queries.posterior import Posterior, map_blocks
from clinbayes.tjm.queries.probability import create_probability_evaluator

type SubsetFunction = Callable[[np.ndarray], np.ndarray]  # of masks [subset, predictor]


def _enumerate_shapley_values(function: SubsetFunction, count: int) -> np.ndarray:
    """Each predictor's marginal contribution, averaged over all subsets of the others."""
    subsets, bits = np.arange(2**count)[:, None], 2 ** np.arange(count)
    masks = (subsets & bits) > 0
    values = function(masks)
    weights = 1 / (count * special.comb(count - 1, masks.sum(axis=1)[:-1]))
    return weights @ (values[subsets | bits] - values[subsets])[:-1]


def _sample_shapley_values(
    function: SubsetFunction, count: int, pair_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The same over random permutations, each paired with its reverse; and the standard errors."""
    ranks = rng.permuted(np.tile(np.arange(count), (pair_count, 1)), axis=1)
    ranks = np.vstack([ranks, count - 1 - ranks])
    prefixes = (ranks[:, None] < np.arange(count + 1)[:, None]).reshape(-1, count)
    masks, codes = np.unique(prefixes, axis=0, return_inverse=True)
    increments = np.diff(function(masks)[codes].reshape(len(ranks), -1))
    samples = np.take_along_axis(increments, ranks, axis=1).reshape(2, -1, count).mean(axis=0)
    return samples.mean(axis=0), samples.std(axis=0, ddof=1) / np.sqrt(pair_count)


def _mask_predictors(patient: Patients, names: list[Hashable], masks: np.ndarray) -> Patients:
    """A copy of `patient` for each row of `masks`, with the `names` outside that mask missing."""
    is_omitted = dict(zip(names, ~masks.T, strict=True))
    cells: Cells = {
        name: cell.append_missing().take_rows(np.zeros(len(masks), int) + is_omitted.get(name, 0))
        for name, cell in patient.cells.items()
    }
    return replace(patient, cells=cells, index=pd.RangeIndex(len(masks)), is_single=False)


def explain_probability(
    posterior: Posterior, event: Given, given: Given, pair_count: int, seed: int | None
) -> pd.DataFrame:
    """A row for each given predictor. Conditions on the outcome hold in every subset."""
    schema, rng = posterior.schema, create_rng(seed)
    pair_count = check_integer(pair_count, "samples", 2, constants.MAX_PERMUTATION_PAIRS)
    query = read_event(schema, event)
    patient = read_given(schema, given, query.columns)
    if len(patient) != 1 or not query.is_single:
        raise ValueError("Give one event and one patient, as dicts. For a table, call once a row.")
    outcomes = schema.list_outcome_columns(query.columns)
    known = [name for name, cell in patient.cells.items() if cell.is_known[0]]
    names = sorted((name for name in known if name not in outcomes), key=str)

    def evaluate_subsets(masks: np.ndarray) -> list[np.ndarray]:
        subsets = _mask_predictors(patient, names, masks)
        _, evaluate, quantity = create_probability_evaluator(schema, query, subsets)
        if quantity == "density":
            raise ValueError(f"The event {event!r} has a density, and no odds. Give a range.")

        def summarize(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            result = evaluate(posterior, rows)
            return result.value, result.new_component_probability

        return map_blocks(summarize, split_rows(len(subsets), posterior.draw_count * 5))

    def compute_log_odds(masks: np.ndarray) -> np.ndarray:
        return special.logit(evaluate_subsets(masks)[0]) / np.log(2)

    ends, new_component_probability = evaluate_subsets(np.repeat([[False], [True]], len(names), 1))
    if (np.abs(special.logit(ends)) > constants.MAX_LOG_ODDS).any():
        raise ValueError(f"The event {event!r} is certain or impossible, so it has no log odds.")
    posterior.flag_outliers(patient, new_component_probability[1:])
    if len(names) <= constants.MAX_EXACT_PREDICTORS:
        evidence = _enumerate_shapley_values(compute_log_odds, len(names))
        error = np.zeros(len(names))
    else:
        evidence, error = _sample_shapley_values(compute_log_odds, len(names), pair_count, rng)
    values = np.fromiter((patient.columns[name].iloc[0] for name in names), object)
    index = pd.Index(names, name="predictor", tupleize_cols=False)
    table = pd.DataFrame({"value": values, "evidence": evidence, "error": error}, index)
    table.attrs = {"baseline": float(ends[0]), "probability": float(ends[1])}
    return table.sort_values("evidence", key=np.abs, ascending=False, kind="stable")

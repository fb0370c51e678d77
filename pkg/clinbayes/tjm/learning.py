"""From a table to a model: encode it, fit the mixture, and regress any outcomes on the rest."""

import warnings
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from clinbayes._core import mcmc
from clinbayes._core.validation import check_integer, create_rng
from clinbayes.tjm import constants
from clinbayes.tjm.mixture_learning import fit_mixture
from clinbayes.tjm.model import Model
from clinbayes.tjm.options import SamplingOptions
from clinbayes.tjm.outcome_learning import fit_regressions
from clinbayes.tjm.preprocessing.cells import Cells, Intervals, LevelSets, take_rows
from clinbayes.tjm.preprocessing.column_types import infer_encoders
from clinbayes.tjm.preprocessing.disclosure import find_disclosures
from clinbayes.tjm.preprocessing.encoding import encode_table
from clinbayes.tjm.preprocessing.entry import declare_origin, encode_entry
from clinbayes.tjm.preprocessing.linking import select_linked_variates
from clinbayes.tjm.preprocessing.outcomes import find_outcome_groups, select_outcomes
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.mixture import Mixture
from clinbayes.tjm.queries.outcome_posterior import OutcomePosterior
from clinbayes.tjm.queries.outliers import MahalanobisDetector
from clinbayes.tjm.sampler import initialization
from clinbayes.tjm.variates import Declarations


class ComponentWarning(UserWarning):
    """Nearly every component was in use, so the mixture may be too coarse for the table."""


def _encode_rows(schema: Schema, table: pd.DataFrame) -> Cells:
    cells = schema.encode(table)
    for name, cell in cells.items():
        is_invalid = cell.is_empty
        if isinstance(cell, LevelSets):
            is_invalid |= cell.codes >= len(schema.list_levels(name))
        if is_invalid.any():
            row = is_invalid.argmax()
            raise ValueError(
                f"{name!r} holds {table[name].iloc[row]!r} in row {table.index[row]}. "
                "To learn, a cell needs one level, or a range with a possible value in it."
            )
    return cells


def _sort_rows(cells: Cells) -> Cells:
    """Sort by content, so that the order of the table's rows cannot change a result."""
    keys: list[np.ndarray] = []
    for name in sorted(cells, key=lambda name: (isinstance(cells[name], LevelSets), str(name))):
        keys += cell if isinstance(cell := cells[name], Intervals) else [cell.codes]
    return take_rows(cells, np.lexsort(keys))


def _merge_results(results: list[mcmc.SamplingResult]) -> tuple[mcmc.Convergence, np.ndarray]:
    """All the samplers' diagnostics, and their traces thinned to a common length."""
    traces = [result.draws["monitored"] for result in results]
    length = min(trace.shape[1] for trace in traces)
    traces = [trace[:, np.arange(length) * trace.shape[1] // length] for trace in traces]
    parts = [result.convergence for result in results]
    convergence = replace(
        parts[0],
        quantities=[name for part in parts for name in part.quantities],
        rhat=[value for part in parts for value in part.rhat],
        ess=[value for part in parts for value in part.ess],
    )
    return convergence, np.concatenate(traces, axis=2)


def _resolve_components(requested: int | None, row_count: int, schema: Schema) -> int:
    if requested is not None:
        return check_integer(requested, "components", 1, constants.MAX_COMPONENTS)
    if schema.outcomes and len(schema.linked) > constants.WIDE_TABLE_VARIATES:
        return 1  # chains seldom agree on a partition in so many dimensions
    small, medium, large = constants.DEFAULT_COMPONENTS
    if row_count > constants.LARGE_TABLE_ROWS:
        return large
    is_wide = len(schema.index) - len(schema.linked) > constants.WIDE_TABLE_VARIATES
    return medium if row_count > constants.MEDIUM_TABLE_ROWS or is_wide else small


def learn(
    table: pd.DataFrame,
    *,
    variates: Declarations | None = None,
    outcome: Hashable | list[Hashable] | None = None,
    entry: Hashable | None = None,
    seed: int | None = None,
    components: int | None = None,
    chains: int = 4,
    ess: float = mcmc.ESS_TARGET,
    max_sweeps: int | None = None,
    progress: bool = True,
) -> Model:
    """Learn the population that a table's rows come from.

    Parameters
    ----------
    table
        One row a patient and one column a variate. Cells may be missing, or hold a `Range`.
    variates
        Overrides for what `describe` infers: by column, a `Nominal`, `Ordinal` or `Numeric`, or
        one of "nominal", "ordinal", "numeric", "integer" and "continuous".
    outcome
        The variate that you mean to predict. It is regressed on all the others, which predicts it
        better and faster than the mixture alone does. By default, it is the table's right-censored
        variate, if there is exactly one. A list names the columns of one outcome, such as a time
        and its cause: see `Model.outcome_groups`.
    entry
        For delayed entry, the column that holds the time at which each patient's follow-up began,
        on the scale of a censored outcome. It is not a variate of the model.
    seed
        Makes the result repeatable, whatever the number of threads.
    components
        The mixture's truncation level: 64, 128 or 256 by default, as the table grows.
        With an outcome and more than 21 finely measured predictors, it is 1.
    chains
        How many chains run, one a core at a time.
    ess
        Sampling ends when each monitored prediction has this effective sample size, and an R-hat
        of at most 1.01. Four times as much halves the Monte Carlo error, and keeps about four
        times as many draws for queries.
    max_sweeps
        The budget of each chain. If it ends first, a `ConvergenceWarning` says so.
    progress
        Whether to show a progress bar in a terminal or notebook.

    Examples
    --------
    >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
    >>> model = learn(table, seed=1)
    >>> round(model.probability({"ill": 1}, given={"test": "+"}).value, 1)
    0.8
    """
    options = SamplingOptions(seed, chains, ess, max_sweeps, progress)
    declared = outcome if isinstance(outcome, list) else [outcome] * (outcome is not None)
    if entry is not None:
        table, entries, variates = declare_origin(table, entry, declared, variates)
    schema = Schema(infer_encoders(table, variates))
    declared, cells = [schema[name].name for name in declared], _encode_rows(schema, table)
    schema.outcome_groups = find_outcome_groups(table, cells, declared)
    outcomes, row_count = select_outcomes(schema, cells, declared), len(table)
    if entry is not None:
        cells[entry] = encode_entry(schema[outcomes[0]], entries)
    cells = _sort_rows(cells)
    predictors = {name: cells[name] for name in schema.encoders if name not in outcomes}
    linked, group_variate = select_linked_variates(schema, predictors, row_count, bool(outcomes))
    schema = Schema(list(schema.encoders.values()), (), linked, schema.outcome_groups, outcomes)
    disclosures = find_disclosures(schema, table, variates)
    requested, components = components, _resolve_components(components, row_count, schema)
    data = encode_table(schema, cells, row_count, components, group_variate)
    posterior_draws, mixture, results = fit_mixture(schema, cells, data, options)
    detector = MahalanobisDetector.from_mixture(schema, mixture)
    posterior = OutcomePosterior(schema, mixture, posterior_draws, chains, detector, None)
    regressions, regression_results = fit_regressions(posterior, cells, entry, options)
    convergence, traces = _merge_results(results + regression_results)
    convergence.warn_if_unconverged()
    model = Model(
        schema,
        mixture,
        posterior_draws,
        rows=row_count,
        components=components,
        pivot=group_variate,
        outlier_threshold=detector.compute_threshold(cells, row_count),
        convergence=convergence,
        traces=traces,
        disclosures=disclosures,
        regressions=regressions,
    )
    is_full = np.quantile(model.occupied, 0.95) > constants.MAX_OCCUPIED_PROPORTION * components
    if is_full and (requested or components > 1):
        warnings.warn(
            f"Up to {model.occupied.max()} of the {components} components were in use. "
            f"Learn again with components={min(2 * components, constants.MAX_COMPONENTS)}, "
            "or with fewer variates.",
            ComponentWarning,
            stacklevel=2,
        )
    return model


def prior(
    table: pd.DataFrame,
    *,
    variates: Declarations | None = None,
    draws: int = 1_000,
    seed: int | None = None,
    components: int | None = None,
) -> Model:
    """Draws from the prior. The table supplies the variates, their scales and their bounds.

    A floor or ceiling comes from the table, so the prior already has a point mass there.

    Parameters
    ----------
    table
        One row a patient and one column a variate.
    variates
        Overrides for the inferred kinds, as in `learn`.
    draws
        How many populations are drawn.
    seed
        Makes the result repeatable.
    components
        The mixture's truncation level, as in `learn`.

    Examples
    --------
    >>> model = prior(pd.DataFrame({"ill": [True] * 99 + [False]}), seed=1)
    >>> round(model.probability({"ill": True}).value, 1)
    0.5
    """
    schema = Schema(infer_encoders(table, variates))
    draws = check_integer(draws, "draws", *constants.PRIOR_DRAW_LIMITS)
    components = _resolve_components(components, len(table), schema)
    data = encode_table(schema, schema.encode(table.iloc[:0]), 0, components, None)
    rng = create_rng(seed)
    samples = [initialization.sample_prior_mixture(data, rng) for _ in range(draws)]
    records, cutpoints = zip(*samples, strict=True)
    covariance = np.empty((draws, 0, 0))
    mixture = Mixture.from_records(records, covariance, np.array(cutpoints), data.numeric_count)
    disclosures = find_disclosures(schema, table, variates)
    return Model(schema, mixture, mixture, rows=0, components=components, disclosures=disclosures)

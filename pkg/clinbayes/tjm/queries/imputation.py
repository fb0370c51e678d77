"""Fill in the missing cells of a table."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from clinbayes._core.validation import check_integer, create_rng
from clinbayes.tjm.constants import MAX_IMPUTATIONS
from clinbayes.tjm.preprocessing.encoders import NominalEncoder
from clinbayes.tjm.queries.follow_up import censor_at_follow_up
from clinbayes.tjm.queries.patients import Given, Patients, read_given
from clinbayes.tjm.queries.posterior import Posterior
from clinbayes.tjm.queries.quantiles import compute_standard_quantiles


def _replace_cells(column: pd.Series, rows: np.ndarray, values: Any) -> pd.Series:
    """A copy of `column` with `values` at `rows`, keeping its dtype where that can hold them."""
    cells = column.to_numpy(object, copy=True)
    cells[rows] = np.asarray(values, object)
    result = pd.Series(cells, column.index, name=column.name, dtype=object)
    if isinstance(column.dtype, pd.CategoricalDtype):
        new_levels = pd.Index(cells[rows]).unique().difference(column.cat.categories)
        return result.astype(column.cat.add_categories(new_levels).dtype)
    if isinstance(column.dtype, pd.api.extensions.ExtensionDtype) and column.dtype != "str":
        return result.convert_dtypes()
    return result.infer_objects()


def _estimate_cells(posterior: Posterior, patients: Patients, name: Hashable) -> np.ndarray:
    """For each row, the modal level code or the standard median of a variate."""
    if isinstance(posterior.schema[name], NominalEncoder):
        levels = posterior.schema.encode_levels(name)
        return posterior.compute_probabilities(patients, *levels)[0].argmax(axis=1)
    return compute_standard_quantiles(posterior, name, patients, np.r_[0.5])[:, 0]


def _complete_table(
    posterior: Posterior, table: pd.DataFrame, random: bool, copies: int | None, seed: int | None
) -> list[pd.DataFrame]:
    schema, rng = posterior.schema, create_rng(seed)
    patients = read_given(schema, table)
    missing = {
        name: np.flatnonzero(~cell.is_known & (table[name].isna() | table[name].map(type).eq(str)))
        for name, cell in patients.cells.items()
    }
    missing = {name: rows for name, rows in missing.items() if len(rows)}

    def fill_cells(values: Iterable[np.ndarray]) -> pd.DataFrame:
        result = table.copy()
        for (name, rows), column in zip(missing.items(), values, strict=True):
            cells = censor_at_follow_up(schema[name], schema[name].decode(column))
            result[name] = _replace_cells(table[name], rows, cells)
        return result

    if not missing:
        return [table.copy() for _ in range(copies or 1)]
    if not (random or copies):
        estimates = (
            _estimate_cells(posterior, patients.take_rows(rows), name)
            for name, rows in missing.items()
        )
        return [fill_cells(estimates)]
    posterior.flag_outliers(patients, 0.0)
    incomplete = np.unique(np.concatenate(list(missing.values())))
    positions = {name: np.searchsorted(incomplete, rows) for name, rows in missing.items()}
    patients, results = patients.take_rows(incomplete), []
    sources = [posterior]
    if copies:  # single draws, evenly spaced so that they are nearly independent
        fractions = (np.arange(copies) + rng.random()) / copies
        sources = list(map(posterior.use_posterior_draws().select_draws, fractions[:, None]))
    for source in sources:
        samples = source.sample(patients.cells, len(patients), missing, 1, rng)
        results.append(fill_cells(samples[name][rows, 0] for name, rows in positions.items()))
    return results


def impute_missing(
    posterior: Posterior, given: Given, random: bool, copies: int | None, seed: int | None
) -> Any:
    """Fill missing cells with their median or mode, or with one joint draw for each row."""
    schema = posterior.schema
    copies = None if copies is None else check_integer(copies, "copies", 1, MAX_IMPUTATIONS)
    if isinstance(given, pd.DataFrame):
        results = _complete_table(posterior, given, random, copies, seed)
    else:
        # Completing the row would hide a misspelt name, so it is validated first, as a row.
        read_given(schema, pd.Series(given, dtype=object) if isinstance(given, Mapping) else given)
        row = dict.fromkeys(schema.encoders) | dict({} if given is None else given)
        table = pd.DataFrame({name: pd.Series([cell], dtype=object) for name, cell in row.items()})
        tables = _complete_table(posterior, table, random, copies, seed)
        results = [completed.iloc[0].rename(None) for completed in tables]
    return results if copies else results[0]

"""Find the variates whose rare values a saved model would reveal."""

import numpy as np
import pandas as pd

from clinbayes._core.disclosure import MIN_GROUP_SIZE, find_rare_levels, find_sparse_values
from clinbayes.tables import encode_levels
from clinbayes.tjm.constants import ISOLATION_DISTANCE
from clinbayes.tjm.preprocessing.encoders import NumericEncoder
from clinbayes.tjm.preprocessing.numeric_columns import is_declared_scale
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.ranges import read_numeric, split_levels
from clinbayes.tjm.variates import Declarations, Nominal, Ordinal


def _find_isolated_values(encoder: NumericEncoder, values: np.ndarray) -> list[str]:
    """Report clusters of fewer than `MIN_GROUP_SIZE` values that are far from all other values."""
    values = np.sort(values)
    differences = np.diff(encoder.scale.transform(values))
    boundaries = np.flatnonzero(differences > ISOLATION_DISTANCE) + 1
    for cluster in np.split(values, boundaries):
        if len(cluster) < MIN_GROUP_SIZE:
            return [
                f"Column {encoder.name!r} has an outlier, {cluster[0]:g}, far from all other "
                "values. Correct it, clip it to their range, set it to missing, or drop the column."
            ]
    return []


def _find_numeric_disclosures(encoder: NumericEncoder, column: pd.Series) -> list[str]:
    exact, range_ends, _ = read_numeric(column)
    # A row counts once, even if it holds a range with two finite ends.
    lower, upper = np.where(np.isfinite(range_ends), range_ends, np.nan)
    values = np.fmax(exact, np.fmax(lower, upper))
    remedy = "Drop it, or declare its possible values in variates= with tjm.Ordinal([...])."
    if messages := find_sparse_values(encoder.name, values, remedy):
        return messages
    # Between knots, the cutpoints spread a rare value's probability over its whole interval.
    return [] if encoder.knots else _find_isolated_values(encoder, values[~np.isnan(values)])


def find_disclosures(
    schema: Schema, table: pd.DataFrame, variates: Declarations | None
) -> tuple[str, ...]:
    """One message for each variate of `schema` that must not be saved as it is."""
    messages = []
    for name, encoder in schema.encoders.items():
        declaration = (variates or {}).get(name)
        if isinstance(encoder, NumericEncoder):
            if not is_declared_scale(declaration):
                messages += _find_numeric_disclosures(encoder, table[name])
        elif not isinstance(declaration, Nominal | Ordinal) or declaration.levels is None:
            codes = encode_levels(split_levels(table[name])[0], encoder.levels)
            remedy = (
                "Merge them, drop the column, or declare levels that may be published with "
                f"variates={{{name!r}: tjm.Nominal([...])}} or tjm.Ordinal([...])."
            )
            messages += find_rare_levels(
                name, encoder.levels, np.bincount(codes[codes >= 0]), remedy
            )
    return tuple(messages)

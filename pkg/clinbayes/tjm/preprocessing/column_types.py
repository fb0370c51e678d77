"""Infer each column's variate type, and build its encoder."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.validation import to_ordered_list
from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.encoders import (
    ColumnEncoder,
    NominalEncoder,
    NumericEncoder,
    OrdinalEncoder,
)
from clinbayes.tjm.preprocessing.numeric_columns import infer_numeric_encoder
from clinbayes.tjm.preprocessing.transforms import compute_normal_cutpoints
from clinbayes.tjm.ranges import split_levels, split_ranges
from clinbayes.tjm.variates import Declarations, Nominal, Numeric, Ordinal, Variate

_NAMED_TYPES: dict[Any, Variate] = {
    "nominal": Nominal(),
    "binary": Nominal(),
    "ordinal": Ordinal(),
    "numeric": Numeric(),
    "integer": Numeric(step=1),
    "continuous": Numeric(step=0),
}
_DATE = r"\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}\b|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}$"


def _reject_column(column: pd.Series, content: str, remedy: str) -> None:
    raise ValueError(
        f"Column {column.name!r} looks like {content}, such as '{column.dropna().iloc[0]}'. "
        f"{remedy} To model it all the same, name its kind in variates=."
    )


def _infer_type(column: pd.Series) -> Variate:
    """Ids, dates and free text are rejected, since they do not generalize to a new patient."""
    tables.check_observed(column)
    scalars, ranges = split_ranges(column)
    if ranges:
        return Numeric()
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return Ordinal()
    if column.dtype.kind == "m":
        _reject_column(column, "durations", "Divide it by a unit, such as pd.Timedelta(days=1).")
    if is_numeric := tables.is_numeric_column(scalars):
        tables.check_not_codes(scalars)
    convert = tables.to_float_array if is_numeric else tables.to_categorical
    values = pd.Series(convert(scalars), name=column.name)
    tables.check_observed(values)
    if not is_numeric:
        texts = pd.Series(values.dropna().unique()).astype(str)
        if texts.str.match(_DATE).mean() > 0.5:
            _reject_column(column, "dates", "Turn them into an age or a time elapsed, or drop it.")
        min_count, min_proportion = constants.FREE_TEXT_MIN_DISTINCT
        is_varied = len(texts) > max(min_count, min_proportion * values.count())
        if is_varied and texts.str.count(" ").mean() >= constants.FREE_TEXT_MIN_SPACES:
            _reject_column(column, "free text", "Code it as a few categories, or drop it.")
    if tables.is_identifier_column(column):
        _reject_column(column, "an id", "Make it the table's index, or drop it.")
    return Numeric() if is_numeric and values.nunique() != 2 else Nominal()


def _infer_levels(scalars: pd.Series, declared: Sequence[Hashable] | None) -> tuple[Hashable, ...]:
    if declared is None:
        is_numeric_text = scalars.dtype.kind == "O" and tables.is_numeric_column(scalars)
        if is_numeric_text and not tables.find_colliding_codes(scalars):
            scalars = pd.Series(tables.to_float_array(scalars), name=scalars.name)
        categorical = tables.to_categorical(scalars)
        tables.check_observed(categorical)
        return tuple(categorical.cat.categories.tolist())
    if isinstance(declared, str) or not 0 < len(declared) == len(set(declared)):
        raise ValueError(f"List each level of {scalars.name!r} once, not {declared!r}.")
    return tuple(pd.Index(list(declared)).tolist())


def _infer_ordinal_encoder(scalars: pd.Series, declaration: Ordinal) -> OrdinalEncoder:
    if declaration.levels is not None:
        to_ordered_list(declaration.levels, f"The levels of {scalars.name!r}")
    levels = _infer_levels(scalars, declaration.levels)
    codes = tables.encode_levels(scalars, levels)
    knots = compute_normal_cutpoints(np.bincount(codes[codes >= 0], minlength=len(levels)))
    knots = np.linspace(knots[0], knots[-1], len(knots)) if len(knots) else knots
    return OrdinalEncoder(scalars.name, levels, tuple(knots.tolist()))


def _infer_encoder(column: pd.Series, declaration: Variate | str | None) -> ColumnEncoder:
    match declaration:
        case None:
            return _infer_encoder(column, _infer_type(column))
        case str() if declaration in _NAMED_TYPES:
            return _infer_encoder(column, _NAMED_TYPES[declaration])
        case Numeric():
            return infer_numeric_encoder(column, declaration)
        case Ordinal():
            return _infer_ordinal_encoder(split_levels(column)[0], declaration)
        case Nominal(levels):
            return NominalEncoder(column.name, _infer_levels(split_levels(column)[0], levels))
    raise ValueError(
        f"{column.name!r} is declared as {declaration!r}, which is not a Nominal, Ordinal or "
        f"Numeric, or the name of a kind. {tables.suggest_names(declaration, _NAMED_TYPES)}"
    )


def infer_encoders(table: pd.DataFrame, variates: Declarations | None) -> list[ColumnEncoder]:
    """An encoder for each column, as declared in `variates` or else as inferred."""
    variates = {} if variates is None else variates
    if not isinstance(variates, Mapping):
        raise ValueError(f"variates must map column names to kinds, not be {variates!r}.")
    tables.check_table(table, variates)
    if table.shape[1] == 0:
        raise ValueError("The table is empty: it has no columns.")
    tables.check_size("rows", len(table), constants.MAX_ROWS)
    tables.check_size("variates", table.shape[1], constants.MAX_VARIATES)
    tables.check_size("cells", table.size, constants.MAX_CELLS)
    encoders = [_infer_encoder(column, variates.get(name)) for name, column in table.items()]
    counts = {item.name: len(item.levels) for item in encoders if isinstance(item, NominalEncoder)}
    if counts:
        label = f"nominal levels (most in {max(counts, key=counts.__getitem__)!r})"
        tables.check_size(label, sum(counts.values()), constants.MAX_NOMINAL_LEVELS)
    return encoders


def _describe_encoder(encoder: ColumnEncoder) -> dict[str, Any]:
    if isinstance(encoder, NumericEncoder):
        is_integer = encoder.step == 1 and encoder.origin == 0
        kind = "integer" if is_integer else "rounded" if encoder.step else "continuous"
        kind = "constant" if encoder.low == encoder.high else kind
        low, high = (end if np.isfinite(end) else np.nan for end in (encoder.low, encoder.high))
        return {"kind": kind, "low": low, "high": high, "step": encoder.step or np.nan}
    is_ordinal, count = isinstance(encoder, OrdinalEncoder), len(encoder.levels)
    kind = "ordinal" if is_ordinal else {1: "constant", 2: "binary"}.get(count, "nominal")
    displayed = encoder.levels[: constants.MAX_DISPLAYED_LEVELS]
    suffix = f" and {count - len(displayed)} more" if count > len(displayed) else ""
    return {
        "kind": kind,
        "levels": (" < " if is_ordinal else ", ").join(map(str, displayed)) + suffix,
    }


def describe_encoders(encoders: Iterable[ColumnEncoder]) -> pd.DataFrame:
    """One row a variate: its kind, levels, bounds and rounding step."""
    rows = {encoder.name: _describe_encoder(encoder) for encoder in encoders}
    index = pd.Index(list(rows), name="variate")
    return pd.DataFrame(list(rows.values()), index, ["kind", "levels", "low", "high", "step"])


def describe(table: pd.DataFrame, variates: Declarations | None = None) -> pd.DataFrame:
    """Show how `learn` would read each column, without learning.

    Parameters
    ----------
    table
        One row a patient and one column a variate.
    variates
        Overrides for the inferred kinds, as in `learn`.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [71.5, 80.2, 66.0], "smoker": [True, False, False]})
    >>> describe(table)["kind"].tolist()
    ['rounded', 'binary']
    """
    return describe_encoders(infer_encoders(table, variates))

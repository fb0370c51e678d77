"""Read and validate the patients that a query is about."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes.tjm.preprocessing.cells import Cells, repeat_first_row, take_rows
from clinbayes.tjm.preprocessing.encoders import ColumnEncoder, NumericEncoder, check_missing_codes
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.ranges import read_numeric, split_levels, split_ranges

type Given = Mapping[Any, Any] | pd.Series | pd.DataFrame | None


@dataclass(frozen=True)
class Patients:
    """One patient, or a table of them, with their encoded cells."""

    columns: dict[Hashable, pd.Series]
    cells: Cells
    index: pd.Index
    is_single: bool

    def __len__(self) -> int:
        return len(self.index)

    def to_series(self, values: np.ndarray, name: Hashable) -> Any:
        """[row] `values` as a Series, or as a scalar for a single patient."""
        return values[0].item() if self.is_single else pd.Series(values, self.index, name=name)

    def to_frame(self, values: np.ndarray, columns: pd.Index, name: Hashable) -> Any:
        """[row, column] `values` as a DataFrame, or as a Series for a single patient."""
        frame = pd.DataFrame(values, self.index, columns)
        return frame.iloc[0].rename(name) if self.is_single else frame

    def take_rows(self, rows: np.ndarray) -> Patients:
        columns = {name: column.iloc[rows] for name, column in self.columns.items()}
        return Patients(columns, take_rows(self.cells, rows), self.index[rows], self.is_single)

    def broadcast_to(self, other: Patients) -> Patients:
        """A single patient's cells, repeated for each row of `other`."""
        if not self.is_single:
            return self
        cells = repeat_first_row(self.cells, len(other))
        return Patients(self.columns, cells, other.index, other.is_single)


def find_ranges(encoder: ColumnEncoder, column: pd.Series) -> dict[int, Any]:
    """By row index, the cells of `column` that hold a range or a list of levels."""
    return (split_ranges if isinstance(encoder, NumericEncoder) else split_levels)(column)[1]


def _holds_conditions(encoder: ColumnEncoder, column: pd.Series) -> bool:
    """Whether a queried variate's column holds conditions, as opposed to observed outcomes."""
    ranges = find_ranges(encoder, column)
    rows = [row for row, cell in ranges.items() if not getattr(cell, "censored", False)]
    if not rows:
        return False
    others = column.iloc[np.delete(np.arange(len(column)), rows)].dropna()
    for label, cell in others.items():
        if not (isinstance(cell, str) and cell.strip() in tables.MISSING):
            raise ValueError(
                f"The queried column {encoder.name!r} holds the condition {ranges[rows[0]]!r} in "
                f"row {column.index[rows[0]]} and the observation {cell!r} in row {label}. If all "
                "its cells are observed outcomes, drop the column from `given`. To condition on "
                "the ranges, set its other cells to None."
            )
    return True


def _read_column(encoder: ColumnEncoder, column: pd.Series) -> pd.Series:
    """For a numeric variate, the bins of `pd.cut` are ranges, as they are in a single row."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    is_binned = is_categorical and isinstance(encoder, NumericEncoder)
    return column.astype(object) if is_binned else column


def _read_cell(encoder: ColumnEncoder, value: Any) -> pd.Series:
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    cell = np.empty(1, float if is_number and isinstance(encoder, NumericEncoder) else object)
    cell[0] = value
    return pd.Series(cell, name=encoder.name, dtype=cell.dtype)


def read_patients(
    schema: Schema,
    given: Given,
    queried: Collection[Hashable] = (),
    ignored: Collection[Hashable] = (),
) -> Patients:
    """Encode a mapping, a table or one row of a table.

    In a table or a row, observations of the `queried` variates are ignored, while ranges and
    lists of levels are conditions. Unknown columns are ignored too, but only beside a full set of
    predictors: otherwise one might be a misspelling.
    """
    if not isinstance(given, Mapping | pd.Series | pd.DataFrame | None):
        kind = type(given).__name__
        raise ValueError(f"Give a patient as a dict, or patients as a DataFrame, not a {kind}.")
    given = {} if given is None else given
    names: list[Hashable] = [name for name, _ in given.items() if name not in ignored]
    if not isinstance(given, Mapping):
        tables.check_table(given if isinstance(given, pd.DataFrame) else given.to_frame().T)
        is_complete = all(name in names or name in queried for name in schema.encoders)
        names = [name for name in names if name in schema.encoders or not is_complete]
    is_single = not isinstance(given, pd.DataFrame)
    read = _read_cell if is_single else _read_column
    columns = {name: read(schema[name], given[name]) for name in names}
    if not isinstance(given, Mapping):
        for name in queried:
            if name in columns and not _holds_conditions(schema[name], columns[name]):
                del columns[name]
    for name, column in columns.items():
        if not is_single and isinstance(encoder := schema[name], NumericEncoder):
            values = read_numeric(column)[0]
            check_missing_codes(name, values, encoder.is_declared, encoder.usual_range)
    index = given.index if isinstance(given, pd.DataFrame) else pd.RangeIndex(1)
    return Patients(columns, schema.encode(columns), index, is_single)


def read_given(schema: Schema, given: Given, queried: Collection[Hashable] = ()) -> Patients:
    """`read_patients` for conditions, each of which must have a possible value."""
    queried = schema.list_outcome_columns([schema[name].name for name in queried])
    patients = read_patients(schema, given, queried, schema.left_out)
    for name, cell in patients.cells.items():
        if (is_empty := cell.is_empty).any():
            value = patients.columns[name].iloc[is_empty.argmax()]
            raise ValueError(f"No possible value of {name!r} is {value}, so it cannot be given.")
    return patients


def read_predictors(schema: Schema, given: Given, outcome: Hashable) -> Patients:
    """`read_given`, rejecting an exact value of `outcome`. A range or list is a condition."""
    patients = read_given(schema, given, [outcome])
    if outcome in patients.cells and patients.cells[outcome].is_known.any():
        column = patients.columns[outcome]
        if not find_ranges(schema[outcome], column):
            raise ValueError(
                f"{outcome!r} is the queried variate, so it cannot also be given as "
                f"{column.iloc[0]}. Remove it, or give a range or a list of levels."
            )
    return patients


def read_event(schema: Schema, event: Given) -> Patients:
    """`read_patients` for an event, which must name a value."""
    rows = read_patients(schema, event)
    if not any(np.any(column.notna()) for column in rows.columns.values()):
        raise ValueError("event must name a value, such as {'outcome': 'yes'}.")
    return rows

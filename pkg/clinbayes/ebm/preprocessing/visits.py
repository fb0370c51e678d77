"""Read who each row of a table describes, and when."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from clinbayes import tables

# Narrower than any identifier: site_id and family_id may repeat.
_PARTICIPANT_NAME = re.compile(
    r"(?i)(participant|subject|subj|patient|person)[\W_]*(id|no|number)?|(pat|pt|r|e|record)?_?id"
)
_YEAR = pd.Timedelta(days=365.25)


def has_key(table: pd.DataFrame, name: Hashable | None) -> bool:
    return name is not None and (name in table.columns or name in table.index.names)


def read_key(table: pd.DataFrame, name: Hashable) -> pd.Series:
    """The column or index level `name`, which may have no missing value."""
    if not has_key(table, name):
        tables.check_table(table, [name])
    column = (
        table[name] if name in table.columns else table.index.get_level_values(name).to_series()
    )
    if column.hasnans:
        row = table.index[column.isna().argmax()]
        raise ValueError(f"Column {name!r} is empty in row {row}. Fill it, or drop the row.")
    return column


def check_single_visits(table: pd.DataFrame) -> None:
    """Reject repeated participants, whose visits would count as independent people."""
    keys = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    for key in [*keys, *(table[name] for name in table.columns)]:
        if _PARTICIPANT_NAME.fullmatch(str(key.name)):
            identifiers = pd.Index(key).dropna()
            if identifiers.has_duplicates:
                raise ValueError(
                    f"{key.name!r} {identifiers[identifiers.duplicated()][0]} has several rows. "
                    f"For repeat visits, pass participant={key.name!r} and time=, the column of "
                    "visit times. If the rows are different people, give each its own id."
                )


def sort_visits(
    table: pd.DataFrame, participant: Hashable, time: Hashable, is_control: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows by person and time, and each one's time since the last, or NaN for a first visit.

    Visits as a control form a separate series from the same person's other visits.
    """
    identifiers, column = read_key(table, participant), read_key(table, time)
    people = tables.to_categorical(identifiers).cat.codes.to_numpy()
    if column.dtype.kind in "Mm":
        column = (column - column.min()) / _YEAR
    times = read_key(pd.DataFrame({time: tables.to_float_array(column)}, table.index), time)
    is_repeated = pd.MultiIndex.from_arrays([people, times]).duplicated()
    if is_repeated.any():
        row = is_repeated.argmax()
        raise ValueError(
            f"{participant!r} {identifiers.iloc[row]} has two rows at {time!r} "
            f"{read_key(table, time).iloc[row]}. Merge them, or correct the time."
        )
    rows = np.lexsort([times, people, is_control])
    gaps = np.diff(times.to_numpy()[rows], prepend=np.nan)
    gaps[1:][(np.diff(people[rows]) != 0) | np.diff(is_control[rows])] = np.nan
    return rows, gaps


def find_first_visits(gaps: np.ndarray) -> np.ndarray:
    """For each visit, the index of that person's first."""
    return np.maximum.accumulate(np.where(np.isnan(gaps), np.arange(len(gaps)), 0))

"""Delayed entry: a row is in the table only because its time exceeded its entry time."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes.tjm.preprocessing.encoders import ColumnEncoder
from clinbayes.tjm.preprocessing.times import compute_follow_up
from clinbayes.tjm.ranges import above, read_numeric, split_ranges
from clinbayes.tjm.variates import Declarations, Numeric


def declare_origin(
    table: pd.DataFrame, entry: Hashable, declared: list[Hashable], variates: Declarations | None
) -> tuple[pd.DataFrame, np.ndarray, Declarations]:
    """The table without `entry`, that column's values, and `variates` with a bound for the time.

    The data say nothing about times before the earliest entry. So, as in a Kaplan-Meier estimate,
    the population is that of the people who survive to it.
    """
    tables.check_table(table, [entry, *declared])
    entries, table = tables.to_float_array(table[entry]), table.drop(columns=[entry])
    names = [name for name in declared or table if name in table and split_ranges(table[name])[1]]
    names = [name for name in names if np.isposinf(read_numeric(table[name])[1][1]).any()]
    if len(names := names or declared[:1]) != 1:
        raise ValueError(
            f"entry={entry!r} needs one time to an event, but the censored columns are {names}. "
            "Name the time with outcome=."
        )
    exact, ends, _ = read_numeric(column := table[names[0]])
    if (is_invalid := ~np.isfinite(entries) | (entries > np.fmax(exact, ends[0]))).any():
        row = is_invalid.argmax()
        raise ValueError(
            f"{entry!r} is {entries[row]:g} in row {table.index[row]}, where {column.name!r} is "
            f"{column.iloc[row]}. Every row needs an entry time, no later than its own time."
        )
    variates = dict(variates or {})
    declaration = variates.get(column.name, Numeric())
    if isinstance(declaration, Numeric) and declaration.low is None:
        variates[column.name] = replace(declaration, low=-compute_follow_up(-entries, 0.0))
    return table, entries, variates


def encode_entry(time: ColumnEncoder, entries: np.ndarray) -> Any:
    """The range of times that each row had to have, to enter."""
    return time.encode(pd.Series(list(map(above, entries)), name=time.name, dtype=object))

"""Tables and summaries as Markdown, for display in a terminal, a notebook and the book."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_DEFAULT_DIGITS = 2
_MAX_UNGROUPED_INTEGER = 9999  # years have no thousands separator


@dataclass(frozen=True, repr=False)
class Markdown:
    """Text that a notebook renders."""

    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return self.text


def escape(text: object) -> str:
    """`text` on one line, with Markdown and HTML syntax escaped."""
    line = " ".join(str(text).split())
    line = re.sub(r"([\\`*|$\[\]~^@{}]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", line)
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _format_cell(value: Any, digits: int | str | None) -> str:
    """One cell as text. `digits` is None for a row label, which must keep every digit."""
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if digits in (None, "g") and isinstance(value, int | float | np.number):
        if (number := float(str(value))).is_integer():
            return str(int(value))  # "g" would round an id to six digits
        # 15 digits drop the representation error of a sum such as 0.1 + 0.2.
        return format(number, str(digits or ".15g"))
    if isinstance(value, float | np.floating):
        return format(value, digits if isinstance(digits, str) else f"z,.{digits}f")
    if isinstance(value, int | np.integer):
        grouping = "," if value > _MAX_UNGROUPED_INTEGER else ""
        return format(value, digits if isinstance(digits, str) else grouping)
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return str(value.date())
    return escape(value)


def show(
    table: pd.DataFrame | pd.Series,
    digits: int | str | Mapping[Any, int | str] = _DEFAULT_DIGITS,
    index: bool = True,
) -> Markdown:
    """Format a table as Markdown, with rounded numbers.

    Parameters
    ----------
    table
        The table to display. No row or column is truncated.
    digits
        Decimal places or a format such as ``".0%"``, for all columns or by column.
    index
        Whether to display the row labels.

    Examples
    --------
    >>> show(pd.DataFrame({"risk": [0.3017]}, index=["Olivia"]), digits=".0%")
    |  | risk |
    |:---|---:|
    | Olivia | 30% |
    """
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise ValueError(f"show takes a DataFrame or a Series, not a {type(table).__name__}.")
    frame = table.to_frame(table.name or "value") if isinstance(table, pd.Series) else table
    levels = range(frame.index.nlevels if index else 0)
    columns: list[tuple[Any, Any, Any]] = [
        (frame.index.names[i] or "", frame.index.get_level_values(i), None) for i in levels
    ]
    for name, column in frame.items():
        column_digits: Any = (
            digits.get(name, _DEFAULT_DIGITS) if isinstance(digits, Mapping) else digits
        )
        heading = ", ".join(map(str, name)) if isinstance(name, tuple) else name
        columns.append((heading, column, column_digits))
    header = [escape(name) for name, _, _ in columns]
    alignments = ["---:" if values.dtype.kind in "iuf" else ":---" for _, values, _ in columns]
    cells = [
        [_format_cell(value, column_digits) for value in values.array]
        for _, values, column_digits in columns
    ]
    rows = [f"| {' | '.join(row)} |" for row in (header, *zip(*cells, strict=True))]
    return Markdown("\n".join([rows[0], f"|{'|'.join(alignments)}|", *rows[1:]]))

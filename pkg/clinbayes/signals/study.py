"""The record of a study: carried by a ranking, given as tables, and written to a workbook."""

import io
import json
import math
import os
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
lazy import openpyxl
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from clinbayes import tables

_MAX_ROWS, _MAX_CELL_LENGTH, _MAX_TITLE_LENGTH = 1_048_575, 32_767, 31  # Excel's limits


def attach_record(ranking: pd.DataFrame, record: str, **settings: Any) -> None:
    """Store a provenance and the measure's settings in `ranking.attrs`, as text.

    pandas copies `attrs` in each operation and writes them to Parquet as JSON. Text suits both.
    """
    ranking.attrs["record"] = record
    ranking.attrs["settings"] = {name: str(value) for name, value in settings.items()}


def describe_study(ranking: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The record that a ranking carries, as tables by name.

    They are `settings`, of the reader and the measure, and for a ranking of `Reports` its `flow`,
    `groups` (if any), `ledger` and `files`.

    Parameters
    ----------
    ranking
        The result of a measure, such as `bcpnn`.

    Examples
    --------
    >>> from clinbayes import signals
    >>> reports = signals.simulate(1000, seed=1).reports.select(end=2030)
    >>> describe_study(signals.ror(reports.count()))["flow"]["remaining"].tolist()
    [1000, 1000]
    """
    if not isinstance(ranking, pd.DataFrame) or "record" not in ranking.attrs:
        raise ValueError(
            "ranking carries no record. Pass the result of a measure such as bcpnn, or rows of "
            "it: a merge or a CSV file loses the record."
        )
    record = json.loads(ranking.attrs["record"])
    settings = {"source": record.pop("source", "a table of counts"), **ranking.attrs["settings"]}
    settings |= {key: str(ranking.attrs[key]) for key in ("unit", "prior") if key in ranking.attrs}
    frames = {name: pd.DataFrame(columns).convert_dtypes() for name, columns in record.items()}
    return {"settings": pd.DataFrame(settings.items(), columns=["setting", "value"]), **frames}


def write_study(ranking: pd.DataFrame, path: str | os.PathLike, /, **extra: pd.DataFrame) -> None:
    """Write a ranking and its record to one Excel workbook. Text never becomes a formula or date.

    Parameters
    ----------
    ranking
        The result of a measure, or rows of it. Each table of `describe_study` gets a worksheet.
    path
        An .xlsx file, which is replaced if it exists.
    **extra
        More worksheets, as in ``cases=reports.list_cases(exposure, event)``.

    Examples
    --------
    >>> import tempfile
    >>> from clinbayes import signals
    >>> ranking = signals.bcpnn(signals.simulate(1000, seed=1).reports.count())
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_study(ranking.head(), path := Path(directory, "study.xlsx"))
    ...     list(pd.read_excel(path, sheet_name=None))
    ['ranking', 'settings', 'flow', 'ledger']
    """
    path, frames = Path(path).expanduser(), {"ranking": ranking, **describe_study(ranking)}
    if path.suffix.lower() != ".xlsx":
        raise ValueError(f"path must end in .xlsx, not {path.name!r}.")
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, frame in [*frames.items(), *extra.items()]:
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(f"{title} must be a DataFrame, not {type(frame).__name__}.")
        if title in workbook or len(title) > _MAX_TITLE_LENGTH:
            raise ValueError(f"The worksheet name {title!r} is taken or too long. Choose another.")
        tables.check_size(f"rows in the worksheet {title!r}", len(frame), _MAX_ROWS)
        if any(frame.index.names) or frame.index.dtype.kind not in "iu":
            frame = frame.reset_index(allow_duplicates=True)
        worksheet = workbook.create_sheet(title)
        worksheet.freeze_panes = "A2"
        for row in (frame.columns, *frame.astype(object).itertuples(index=False)):
            worksheet.append([_create_cell(worksheet, value) for value in row])
    buffer = io.BytesIO()  # so that an error leaves an existing file intact
    workbook.save(buffer)
    path.write_bytes(buffer.getvalue())


def _create_cell(worksheet: Any, value: Any) -> Any:
    """A number, date or blank as it is, and anything else as a cell of text."""
    if pd.isna(value) is True or str(value) == "":
        return None
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    if isinstance(value, date) and getattr(value, "tzinfo", None) is None:
        return value
    text = ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value))
    tables.check_size(f"characters in the cell {text[:20]!r}", len(text), _MAX_CELL_LENGTH)
    cell = WriteOnlyCell(worksheet, text)
    cell.data_type, cell.quotePrefix = "s", True  # the prefix keeps it text when it is edited
    return cell

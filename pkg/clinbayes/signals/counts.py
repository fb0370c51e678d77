"""The contingency table of products and events, and the selection of pairs for a measure."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.display import escape
from clinbayes._core.validation import check_integer
from clinbayes.signals import constants, sparse, terms
from clinbayes.signals.sparse import Cells, Margins
from clinbayes.signals.study import attach_record

BACKGROUND = ("Other", "Other Pt")


@dataclass(frozen=True, repr=False, eq=False)
class Counts:
    """Counts of product-event pairs with their margins, ready for any measure.

    Create them with `Counts.from_pairs`, `Counts.from_matrix` or `Reports.count`.

    Attributes
    ----------
    exposures, events
        The names of the products and of the events.
    unit
        "reports" if the margins count distinct reports, "pairs" if they are sums of a table.
    strata
        One row for each stratum, or None if the counts are crude.
    background
        Residual categories such as "Other", which count towards the margins and are never ranked.

    Examples
    --------
    >>> table = pd.DataFrame({"drug": ["A", "A", "B", "B"], "event": ["rash", "fever"] * 2,
    ...                       "count": [4, 15, 3, 88]})
    >>> Counts.from_pairs(table, exposure="drug")
    Counts of 110 pairs on 2 products and 2 events; crude.
    """

    exposures: pd.Index
    events: pd.Index
    unit: Literal["reports", "pairs"]
    strata: pd.DataFrame | None
    cells: Cells
    margins: Margins
    background: tuple[Hashable, ...] = ()
    given_expected: np.ndarray | None = None  # one for each cell
    record: str = "{}"  # the provenance of the reports, as JSON

    @classmethod
    def from_pairs(
        cls,
        table: pd.DataFrame,
        exposure: Hashable = "exposure",
        event: Hashable = "event",
        count: Hashable = "count",
        *,
        strata: Sequence[Hashable] | None = None,
        expected: Hashable | None = None,
        background: Sequence[Hashable] = BACKGROUND,
    ) -> Counts:
        """Counts from a table with a row for each pair. Rows of the same pair are summed.

        Parameters
        ----------
        table
            The pairs. An absent pair has a count of zero.
        exposure, event, count
            The columns that hold the product, the event and a whole number of reports.
        strata
            Columns to adjust for. A missing value in one is a stratum of its own.
        expected
            A column of expected counts that are already adjusted, in place of `strata`.
        background
            Residual categories of products or events, which are never ranked.

        Returns
        -------
        Counts
            Counts whose margins are sums of the table.

        Examples
        --------
        >>> table = pd.DataFrame({"exposure": ["A", "A", "B"], "event": "rash", "count": [4, 1, 3]})
        >>> Counts.from_pairs(table).table()["observed"].tolist()
        [5, 3]
        """
        strata = terms.to_unique_list(strata)
        columns = [exposure, event, count, *strata, *terms.to_unique_list(expected)]
        tables.check_table(table, columns)
        if len(set(columns)) < len(columns):
            raise ValueError(f"One column cannot be passed for two parameters, as in {columns}.")
        if strata and expected is not None:
            raise ValueError("Pass strata or expected, not both.")
        observed = _parse_counts(table[count])
        exposure_codes, exposures = terms.encode_names(table[exposure])
        event_codes, events = terms.encode_names(table[event])
        stratum_codes, levels = terms.encode_strata(table[strata])
        shape = (len(exposures), len(events), len(levels))
        sparse.check_margin_size(*shape)

        keys = (exposure_codes * len(events) + event_codes) * len(levels) + stratum_codes
        order = sparse.radix_argsort(keys)
        cell_keys, sums = sparse.sum_by_key(keys[order], observed[order])
        nonzero = slice(None) if sums.all() else sums > 0  # a slice avoids copies
        pair_keys, cell_strata = sparse.split_keys(cell_keys[nonzero], len(levels))
        cells, given = Cells(pair_keys, cell_strata, sums[nonzero]), None
        if expected is not None:
            given = _parse_expected(table[expected], observed)
            given = sparse.sum_by_key(keys[order], given[order])[1][nonzero]
        background = _resolve_background(background, exposures, events)
        margins, levels = sparse.sum_margins(cells, shape), levels if strata else None
        return cls(exposures, events, "pairs", levels, cells, margins, background, given)

    @classmethod
    def from_matrix(
        cls,
        matrix: pd.DataFrame,
        *,
        exposures: Literal["columns", "index"] = "columns",
        background: Sequence[Hashable] = BACKGROUND,
    ) -> Counts:
        """Counts from a matrix with a row for each event and a column for each product.

        Parameters
        ----------
        matrix
            Whole numbers, labelled by index and columns, as `datasets.faers` returns them.
        exposures
            "index" if the products are the rows instead.
        background
            Rows or columns that are residual categories, which are never ranked.

        Returns
        -------
        Counts
            Crude counts whose margins are the sums of the rows and columns.

        Examples
        --------
        >>> matrix = pd.DataFrame({"A": [4, 15], "B": [3, 88]}, index=["rash", "fever"])
        >>> Counts.from_matrix(matrix).total
        110
        """
        tables.check_table(matrix)
        terms.check_choice(exposures, "exposures", ("columns", "index"))
        if matrix.shape[1] == 0 or not tables.is_numeric_column(matrix.iloc[:, 0]):
            raise ValueError(
                "matrix must hold only counts. Move the names to its index with set_index, "
                "or use Counts.from_pairs for a table with a row for each pair."
            )
        values = np.stack([_parse_counts(column) for _, column in matrix.items()])
        axes = [_encode_axis(matrix.columns, "columns"), _encode_axis(matrix.index, "index")]
        if exposures == "index":
            axes, values = axes[::-1], values.T
        (exposure_codes, products), (event_codes, events) = axes
        values = values[np.ix_(exposure_codes.argsort(), event_codes.argsort())].ravel()
        keys = np.flatnonzero(values)
        cells = Cells(keys, np.zeros_like(keys), values[keys])
        margins = sparse.sum_margins(cells, (len(products), len(events), 1))
        background = _resolve_background(background, products, events)
        return cls(products, events, "pairs", None, cells, margins, background)

    def __post_init__(self) -> None:
        if self.total == 0:
            raise ValueError("Every count is zero, so there is nothing to compare.")
        tables.check_size("reports in total", self.total, constants.MAX_TOTAL)

    @property
    def total(self) -> int:
        """N: the number of distinct reports, or the sum of the table."""
        return int(self.margins.total.sum())

    @property
    def adjusted(self) -> bool:
        """Whether the expected counts are adjusted for confounders."""
        return self.strata is not None or self.given_expected is not None

    def table(self, min_count: int = 1, min_margin: int = 1) -> pd.DataFrame:
        """Each pair's observed and expected count, its two margins and the total.

        Parameters
        ----------
        min_count, min_margin
            As for `bcpnn`.

        Returns
        -------
        DataFrame
            A row for each pair: `exposure`, `event`, `observed`, `expected`, `exposure_total`,
            `event_total` and `total`.

        Examples
        --------
        >>> matrix = pd.DataFrame({"A": [4, 16], "B": [1, 79]}, index=["rash", "fever"])
        >>> pairs = Counts.from_matrix(matrix).table().set_index(["exposure", "event"])
        >>> pairs.loc[("A", "rash"), ["observed", "expected"]].tolist()
        [4.0, 1.0]
        """
        pairs = select_pairs(self, min_count, min_margin)
        ni, nj, total = np.array(pairs.get_crude_margins(), np.int64)
        return pairs.to_frame(np.arange(len(ni)), exposure_total=ni, event_total=nj, total=total)

    def two_by_two(self, exposure: Hashable, event: Hashable) -> pd.DataFrame:
        """One pair's 2x2 contingency table, summed over strata.

        Parameters
        ----------
        exposure, event
            The names of the product and of the event.

        Returns
        -------
        DataFrame
            The rows are the product and all others, and the columns the event and all others.

        Examples
        --------
        >>> matrix = pd.DataFrame({"A": [4, 16], "B": [1, 79]}, index=["rash", "fever"])
        >>> Counts.from_matrix(matrix).two_by_two("A", "rash").to_numpy().tolist()
        [[4, 16], [1, 79]]
        """
        i = terms.find_code(exposure, self.exposures, "exposure")
        j = terms.find_code(event, self.events, "event")
        n = self.cells.observed[self.cells.key == i * len(self.events) + j].sum()
        ni, nj = self.margins.exposure[i].sum(), self.margins.event[j].sum()
        return build_two_by_two(self.exposures[i], self.events[j], n, ni, nj, self.total)

    def __repr__(self) -> str:
        adjustment = "expected counts given" if self.adjusted else "crude"
        if self.strata is not None:
            adjustment = f"stratified by {', '.join(map(str, self.strata))}"
        background = ", ".join(map(repr, self.background))
        return (
            f"Counts of {terms.format_count(self.total, self.unit[:-1])} on "
            f"{terms.format_count(len(self.exposures), 'product')} and "
            f"{terms.format_count(len(self.events), 'event')}; "
            f"{adjustment}.{f' Background, never ranked: {background}.' if background else ''}"
        )

    def _repr_markdown_(self) -> str:
        return escape(repr(self))


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs that a measure ranks, in alphabetical order. Each array is shaped (pair,)."""

    counts: Counts
    exposure: np.ndarray
    event: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    hypothesis_count: int  # the number of pairs that min_count=0 would select
    settings: dict[str, Any]  # how they were selected, for the study record

    def get_crude_margins(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair's ni, nj and N, summed over strata."""
        margins = self.counts.margins
        total = np.full(len(self.observed), margins.total.sum())
        return margins.exposure.sum(1)[self.exposure], margins.event.sum(1)[self.event], total

    def to_frame(self, order: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
        """The names and counts of the pairs, followed by `columns`, with rows in `order`."""
        columns = {"observed": self.observed.astype(np.int64), "expected": self.expected, **columns}
        names = {
            "exposure": self.counts.exposures.take(self.exposure[order]),
            "event": self.counts.events.take(self.event[order]),
        }
        frame = pd.DataFrame(names | {name: columns[name][order] for name in columns}, copy=False)
        frame.attrs["counted"] = self.counts.unit
        return frame

    def rank_by(self, score: np.ndarray, unit: str, **columns: np.ndarray) -> pd.DataFrame:
        """`to_frame` in descending order of `score`, with the crude 2x2 cells and the study record.

        Ties stay in alphabetical order.
        """
        order, margins = np.argsort(-score, kind="stable"), self.counts.margins
        frame = self.to_frame(order, **columns)
        frame["a"] = a = frame["observed"]
        frame["b"] = margins.exposure.sum(1).astype(np.int64)[self.exposure[order]] - a
        frame["c"] = margins.event.sum(1).astype(np.int64)[self.event[order]] - a
        frame["d"] = self.counts.total - a - frame["b"] - frame["c"]
        frame.attrs["unit"] = unit
        attach_record(frame, self.counts.record, measure=next(iter(columns)), **self.settings)
        return frame


def select_pairs(counts: Counts, min_count: int, min_margin: int) -> Pairs:
    """Drop the terms with a margin below `min_margin`, then select pairs by `min_count`."""
    if not isinstance(counts, Counts):
        raise ValueError(
            f"Expected Counts, not {type(counts).__name__}. "
            "Use Counts.from_pairs, Counts.from_matrix or Reports.count first."
        )
    check_integer(min_count, "min_count", 0)
    check_integer(min_margin, "min_margin", 0)
    counts, exposure_mask, event_mask = _drop_rare_terms(counts, min_margin)
    if counts.background:
        exposure_mask &= ~counts.exposures.isin(counts.background)
        event_mask &= ~counts.events.isin(counts.background)

    keys, observed = sparse.sum_by_key(counts.cells.key, counts.cells.observed)
    if min_count == 0:
        if counts.given_expected is not None:
            raise ValueError("Unreported pairs have no given expected count: use min_count=1.")
        size = len(exposure_mask) * len(event_mask)
        tables.check_size("pairs to list with min_count=0", size, constants.MAX_LISTED_PAIRS)
        keys, observed = np.arange(size), np.bincount(keys, observed, size)
    selected = np.flatnonzero(observed >= min_count)
    exposure, event = sparse.split_keys(keys[selected], len(event_mask))
    mask = exposure_mask[exposure] & event_mask[event]
    selected, exposure, event = selected[mask], exposure[mask], event[mask]
    if counts.given_expected is None:
        expected = sparse.compute_expected(counts.margins, exposure, event)
    else:
        expected = counts.given_expected[selected]
    hypothesis_count = int(exposure_mask.sum()) * int(event_mask.sum())
    strata = [] if counts.strata is None else list(counts.strata)
    settings: dict[str, Any] = {
        "counted": counts.unit,
        "strata": strata,
        "min_count": min_count,
        "min_margin": min_margin,
    }
    return Pairs(counts, exposure, event, observed[selected], expected, hypothesis_count, settings)


def build_two_by_two(
    exposure: Hashable, event: Hashable, n: float, ni: float, nj: float, total: float
) -> pd.DataFrame:
    """A labelled 2x2 table from a count and its margins."""
    cells = np.array([[n, ni - n], [nj - n, total - ni - nj + n]], np.int64)
    return pd.DataFrame(cells, [exposure, f"not {exposure}"], [event, f"not {event}"])


def check_crude(counts: Counts, measure: str) -> None:
    """Raise ValueError if `counts` are adjusted, because `measure` would ignore the adjustment."""
    if counts.adjusted:
        raise ValueError(
            f"{measure} cannot use these adjusted counts. Count again without strata or expected "
            "counts, or use bcpnn(counts) or gps(counts), which adjust."
        )


def _drop_rare_terms(counts: Counts, min_margin: int) -> tuple[Counts, np.ndarray, np.ndarray]:
    """The counts without rare terms, and masks of the exposures and events that remain."""
    while True:
        exposure_mask = counts.margins.exposure.sum(1) >= min_margin
        event_mask = counts.margins.event.sum(1) >= min_margin
        # Margins of distinct reports do not change when a term is dropped.
        if counts.unit == "reports" or (exposure_mask.all() and event_mask.all()):
            return counts, exposure_mask, event_mask
        exposure, event = sparse.split_keys(counts.cells.key, len(event_mask))
        mask = exposure_mask[exposure] & event_mask[event]
        if mask.all():
            return counts, exposure_mask, event_mask
        if not mask.any():
            raise ValueError(f"No pair remains with min_margin={min_margin}. Lower it.")
        cells = Cells(*(values[mask] for values in counts.cells))
        shape = (len(exposure_mask), len(event_mask), len(counts.margins.total))
        given = None if counts.given_expected is None else counts.given_expected[mask]
        margins = sparse.sum_margins(cells, shape)
        counts = replace(counts, cells=cells, margins=margins, given_expected=given)


def _resolve_background(background: Sequence[Hashable], *axes: pd.Index) -> tuple[Hashable, ...]:
    """The background names as `axes` spell them. Only the default names may be absent."""
    if background is BACKGROUND:
        spellings = {case(name) for name in BACKGROUND for case in (str, str.upper, str.lower)}
        return tuple(sorted({name for axis in axes for name in axis[axis.isin(spellings)]}))
    names = list(dict.fromkeys(name for axis in axes for name in axis))
    return tuple(names[code] for code in terms.find_codes(background, names, "background"))


def _encode_axis(labels: pd.Index, axis: str) -> tuple[np.ndarray, pd.Index]:
    codes, names = terms.encode_names(pd.Series(labels.to_flat_index(), name=axis))
    if (is_duplicate := pd.Index(codes).duplicated()).any():
        raise ValueError(
            f"{labels[is_duplicate][0]!r} appears more than once in the matrix's {axis}. "
            "Sum the duplicates or rename one."
        )
    for name in names:
        if str(name).casefold() in ("total", "grand total") or name == "All":
            raise ValueError(
                f"{name!r} in the matrix's {axis} looks like a total, which would be counted "
                "twice. Drop it, or rename it if it is not a total."
            )
    return codes, names


def _parse_counts(column: pd.Series) -> np.ndarray:
    values = tables.to_float_array(column)
    is_valid = (values >= 0) & (values == np.floor(values))
    _check_cells(column, is_valid, "A count is a whole number from 0 up; write 0 for no reports.")
    return values


def _parse_expected(column: pd.Series, observed: np.ndarray) -> np.ndarray:
    values = tables.to_float_array(column)
    is_valid = (values > 0) | ((values == 0) & (observed == 0))
    _check_cells(column, is_valid, "The expected count of a reported pair must be above 0.")
    return values


def _check_cells(column: pd.Series, is_valid: np.ndarray, remedy: str) -> None:
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise ValueError(
            f"Column {column.name!r} holds {column.iloc[row]} in row {column.index[row]}. {remedy}"
        )

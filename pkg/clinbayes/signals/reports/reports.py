"""The public `Reports` class: filter reports, group their terms, and count them."""

import re
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
lazy from duckdb import DuckDBPyConnection as Cursor

from clinbayes import tables
from clinbayes._core.display import escape
from clinbayes.signals import terms
from clinbayes.signals.counts import Counts
from clinbayes.signals.reports import cases
from clinbayes.signals.reports.database import fetch_row
from clinbayes.signals.reports.grouping import list_members, recode_terms
from clinbayes.signals.reports.provenance import Provenance
from clinbayes.signals.reports.view import View
from clinbayes.signals.sparse import Margins, check_margin_size


@dataclass(frozen=True, repr=False, eq=False)
class Reports:
    """Reports that each list products and events, held in DuckDB so that they may exceed memory.

    Create them with `read_faers`, `read_vaers` or `read_reports`. `select`, `drop_reports`,
    `exclude` and `group` give new views of the same data, and may be chained. `len` is the number
    of reports that count: those with at least one product and one event.

    Attributes
    ----------
    ledger
        The audit log: how many rows were read, repaired, merged or excluded, and why.

    Examples
    --------
    >>> from clinbayes import signals
    >>> reports = signals.simulate(1000, seed=1).reports
    >>> reports.select(where={"age": "child"}).count(strata=["sex"]).strata["sex"].tolist()
    ['F', 'M']
    """

    ledger: pd.DataFrame
    _view: View
    _provenance: Provenance

    @property
    def exposures(self) -> pd.Index:
        """The names of the products."""
        return self._view.exposures.names

    @property
    def events(self) -> pd.Index:
        """The names of the events."""
        return self._view.events.names

    @property
    def indications(self) -> pd.Index:
        """The names of the indications. Only `read_faers` reads any."""
        return pd.Index([]) if self._view.indications is None else self._view.indications.names

    @property
    def flow(self) -> pd.DataFrame:
        """Each `step` from the files to this view, with the reports `removed` and `remaining`."""
        return self._provenance.build_flow(self.ledger, self._view)

    @property
    def groups(self) -> pd.DataFrame:
        """Each `term` of each `group`, its `role`, and whether it was ever `reported`."""
        return self._provenance.groups.copy()

    @property
    def details(self) -> list[Hashable]:
        """The covariates of each report, for use as strata or in `select`."""
        return list(self._view.details)

    def select(
        self,
        *,
        start: str | int | date | None = None,
        end: str | int | date | None = None,
        serious: bool | None = None,
        ids: Iterable[Hashable] | None = None,
        where: Mapping[Hashable, Any] | None = None,
        exposures: Iterable[Hashable] | None = None,
        events: Iterable[Hashable] | None = None,
        indications: Iterable[Hashable] | None = None,
    ) -> Reports:
        """The reports that meet every condition given.

        Parameters
        ----------
        start, end
            The first and last year, month or day, as in 1999, "1999-07" or "1999-07-15". Both
            are included. Reports without a date are then excluded.
        serious
            True for the serious reports, False for those known not to be.
        ids
            The ids of the reports.
        where
            The level or levels that details must have, as in ``{"sex": "F"}``. None is unknown.
        exposures, events, indications
            Names, of which a report must list at least one. It keeps its other terms.

        Returns
        -------
        Reports
            A view of the selected reports.

        Examples
        --------
        >>> from clinbayes import signals
        >>> reports = signals.simulate(1000, seed=1).reports
        >>> len(reports.select(where={"sex": "F"}, exposures=["Drug 01"]))
        139
        """
        view = self._view
        where = {k: terms.to_unique_list([v] if v is None else v) for k, v in (where or {}).items()}
        listed = _collect_lists(exposures=exposures, events=events, indications=indications)
        predicates, filters = list(view.predicates), list(view.value_filters)
        predicates += [view.build_term_sql(key[:-1], names) for key, names in listed.items()]
        if start is not None:
            first_day = _parse_period(start).start_time.date()
            predicates.append(f"{view.get_sql('date')} >= DATE '{first_day}'")
        if end is not None:
            last_day = _parse_period(end).end_time.date()
            predicates.append(f"{view.get_sql('date')} <= DATE '{last_day}'")
        if serious is not None:
            if not isinstance(serious, bool | np.bool_):
                raise ValueError(f"serious must be True or False, not {serious!r}.")
            predicates.append(f"{view.get_sql('serious')} = {bool(serious)}")
        with view.database.open_cursor() as cursor:
            if ids is not None:
                ids = terms.to_unique_list(ids)
                filters.append(("report", _match_ids(cursor, ids)))
            for name, levels in where.items():
                filters.append((view.get_sql(name), _match_levels(cursor, view, name, levels)))
        arguments = {"start": start, "end": end, "serious": serious, "ids": ids, "where": where}
        return self._add_step(
            "select", arguments | listed, predicates=tuple(predicates), value_filters=tuple(filters)
        )

    def drop_reports(
        self,
        *,
        exposures: Iterable[Hashable] | None = None,
        events: Iterable[Hashable] | None = None,
        indications: Iterable[Hashable] | None = None,
    ) -> Reports:
        """Remove every report that lists any of these names, with all its other terms.

        This unmasks: it takes a dominant product or event out of the comparison.

        Parameters
        ----------
        exposures, events, indications
            The names of products, of events and of indications.

        Returns
        -------
        Reports
            A view of the remaining reports.

        Examples
        --------
        >>> from clinbayes import signals
        >>> reports = signals.simulate(1000, seed=1).reports.drop_reports(exposures=["Drug 01"])
        >>> reports.flow["step"].iloc[-1]
        "drop_reports(exposures=['Drug 01'])"
        """
        listed = _collect_lists(exposures=exposures, events=events, indications=indications)
        added = [f"NOT ({self._view.build_term_sql(key[:-1], listed[key])})" for key in listed]
        return self._add_step("drop_reports", listed, predicates=(*self._view.predicates, *added))

    def exclude(
        self, *, events: Iterable[Hashable] = (), exposures: Iterable[Hashable] = ()
    ) -> Reports:
        """Remove these names from the reports. One left with no event or product stops counting.

        To unmask, use `drop_reports`. An excluded product's events stay with the products that
        were given with it, and can flag them, so that case gives a warning.

        Parameters
        ----------
        events, exposures
            The names of the events and of the products to remove.

        Returns
        -------
        Reports
            A view without those names.

        Examples
        --------
        >>> from clinbayes import signals
        >>> reports = signals.simulate(1000, seed=1).reports
        >>> "Event 001" in reports.exclude(events=["Event 001"]).events
        False
        """
        listed = _collect_lists(exposures=exposures, events=events)
        result = self._add_step(
            "exclude",
            {key: names for key, names in listed.items() if names},
            exposures=recode_terms(self._view.exposures, "exposure", listed.get("exposures", [])),
            events=recode_terms(self._view.events, "event", listed.get("events", [])),
        )
        if names := listed.get("exposures"):
            predicates = (*self._view.predicates, self._view.build_term_sql("exposure", names))
            if remaining_count := replace(result._view, predicates=predicates).report_count:
                warnings.warn(
                    f"exclude removes only the names {names}. Their events stay with the other "
                    f"products on {terms.format_count(remaining_count, 'report')}, which can "
                    "create false signals. To remove those reports, use drop_reports(exposures=).",
                    stacklevel=2,
                )
        return result

    def group(
        self,
        *,
        events: Mapping[Hashable, Iterable[Hashable]] | None = None,
        exposures: Mapping[Hashable, Iterable[Hashable]] | None = None,
    ) -> Reports:
        """Replace terms by groups, given as ``{"Fits": ["Convulsion", "Febrile convulsion"]}``.

        A report counts once for a group, however many of its members it lists. Groups may overlap.
        A member that was never reported gives a warning, and is marked in `groups`. A group with
        no reported member is an error.

        Parameters
        ----------
        events, exposures
            The members of each group of events and of products, by the group's name.

        Returns
        -------
        Reports
            A view in which the groups replace their members.

        Examples
        --------
        >>> from clinbayes import signals
        >>> reports = signals.simulate(1000, seed=1).reports
        >>> grouped = reports.group(events={"Either": ["Event 001", "Event 002"]})
        >>> "Either" in grouped.events, "Event 001" in grouped.events
        (True, False)
        """
        vocabularies, arguments, frames = {}, {}, [self._provenance.groups]
        for role, groups in (("exposure", exposures), ("event", events)):
            if groups is not None:
                vocabulary = getattr(self._view, f"{role}s")
                frames.append(members := list_members(vocabulary, role, groups))
                members = members[members["reported"]]
                vocabularies[f"{role}s"] = recode_terms(
                    vocabulary, role, members["term"], members["group"]
                )
                arguments[f"{role}s"] = list(groups)
        provenance = replace(self._provenance, groups=pd.concat(frames, ignore_index=True))
        return replace(self, _provenance=provenance)._add_step("group", arguments, **vocabularies)

    def list_cases(self, exposure: Hashable, event: Hashable) -> pd.DataFrame:
        """The reports that list both `exposure` and `event`, a row for each, in order of id.

        The columns are `report`, the details, and all its `exposures` and `events` as reported,
        joined by "; ". The readers of FAERS and VAERS add `age_years`, `onset_days` and
        `onset_status`, and FAERS adds `primaryid` and `indications`.

        Parameters
        ----------
        exposure, event
            The names of the product and of the event.

        Returns
        -------
        DataFrame
            The case listing.

        Examples
        --------
        >>> from clinbayes import signals
        >>> reports = signals.simulate(1000, seed=1).reports
        >>> reports.list_cases("Drug 01", "Event 001").columns.tolist()
        ['report', 'year', 'date', 'age', 'sex', 'exposures', 'events']
        """
        return cases.list_cases(self._view, exposure, event)

    def count(self, strata: Sequence[Hashable] | None = None) -> Counts:
        """Count the distinct reports of every product, event and pair.

        Parameters
        ----------
        strata
            Details to adjust for, such as ``["age", "sex", "year"]``. An unknown value is a
            stratum of its own.

        Returns
        -------
        Counts
            Counts whose margins are numbers of reports, for any measure.

        Examples
        --------
        >>> from clinbayes import signals
        >>> reports = signals.simulate(1000, seed=1).reports
        >>> counts = reports.count(strata=["age"])
        >>> counts.total, counts.adjusted
        (1000, True)
        """
        with self._view.open_selection(strata) as (cursor, levels):
            check_margin_size(len(self.exposures), len(self.events), len(levels))
            pairs, exposures, events, totals = self._view.count_reports(cursor, len(levels))
        by_exposure = np.zeros((len(self.exposures), len(levels)))
        by_event = np.zeros((len(self.events), len(levels)))
        by_exposure[exposures.key, exposures.stratum] = exposures.observed
        by_event[events.key, events.stratum] = events.observed
        margins = Margins(by_exposure, by_event, totals.observed)
        levels = levels if levels.shape[1] else None
        record = serialize_provenance(self)
        return Counts(self.exposures, self.events, "reports", levels, pairs, margins, record=record)

    def __len__(self) -> int:
        return self._view.report_count

    def __repr__(self) -> str:
        rows = self.ledger.groupby("action")["rows"].sum()
        return (
            f"{terms.format_count(len(self), 'report')} on "
            f"{terms.format_count(len(self.exposures), 'product')} and "
            f"{terms.format_count(len(self.events), 'event')}. "
            f"Details: {', '.join(map(str, self.details)) or 'none'}. Rows repaired: "
            f"{rows.get('repaired', 0):,}; left out: {rows.get('left out', 0):,} (see .ledger)."
        )

    def _repr_markdown_(self) -> str:
        return escape(repr(self))

    def _add_step(self, method: str, arguments: Mapping[str, Any], **changes: Any) -> Reports:
        provenance = self._provenance.add_step(method, arguments, self._view)
        return replace(self, _view=replace(self._view, **changes), _provenance=provenance)


def get_view(reports: Reports) -> View:
    """The view of `reports`. Raise ValueError for any other type."""
    if not isinstance(reports, Reports):
        raise ValueError(
            f"Expected Reports, not {type(reports).__name__}. "
            "Use read_faers, read_vaers or read_reports."
        )
    return reports._view


def serialize_provenance(reports: Reports) -> str:
    """The JSON record of where `reports` came from, for a ranking to carry."""
    return reports._provenance.serialize(reports.ledger, reports._view)


def _collect_lists(**arguments: Any) -> dict[str, list[Hashable]]:
    """The arguments that are not None, as lists."""
    return {key: terms.to_unique_list(v) for key, v in arguments.items() if v is not None}


def _parse_period(value: str | int | date) -> pd.Period:
    text = str(value)[:10] if isinstance(value, date | np.datetime64) else str(value)
    if re.fullmatch(r"\d{4}(-\d\d){0,2}", text):
        with suppress(ValueError):
            return pd.Period(text)
    raise ValueError(f"{value!r} is not a date. Write it as in 1999, '1999-07' or '1999-07-15'.")


def _match_ids(cursor: Cursor, ids: list[Hashable]) -> pd.DataFrame:
    """`ids` in the stored type. An id that was never read raises ValueError."""
    (id_type,) = fetch_row(cursor, "SELECT typeof(report) FROM reports LIMIT 1")
    cursor.register("ids", pd.DataFrame({"id": [str(i).strip() for i in ids]}, dtype="string"))
    # A cast to an integer rounds, and 5.4 is not report 5.
    integer = "CASE WHEN NOT regexp_matches(id, '\\.0*[1-9]') THEN try_cast(id AS BIGINT) END"
    report = "id" if id_type == "VARCHAR" else integer
    missing_count, example = fetch_row(
        cursor,
        f"""CREATE TEMP VIEW requested AS SELECT id, {report} AS report FROM ids;
            SELECT count(*), min(id)
            FROM requested ANTI JOIN reports USING (report) ANTI JOIN excluded USING (report)""",
    )
    if missing_count:
        raise ValueError(f"No report has the id {example!r} (one of {missing_count:,}). Omit them.")
    return cursor.execute("SELECT report AS value FROM requested").df()


def _match_levels(cursor: Cursor, view: View, name: Hashable, levels: list) -> pd.DataFrame:
    """The stored values of the detail `name` that are spellings of `levels`."""
    sql = view.get_sql(name)
    stored = cursor.execute(f"SELECT DISTINCT {sql} AS value FROM reports").df()
    labels = tables.to_categorical(view.decode_values(sql, stored["value"]).rename(name)).cat
    codes = tables.encode_levels(pd.Series(levels, dtype=object, name=name), labels.categories)
    return stored[labels.codes.isin(codes)]

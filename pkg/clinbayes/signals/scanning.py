"""Sequential monitoring: the cumulative IC of every pair by period, and its first alert."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.display import escape
from clinbayes._core.jit import jit, jit_fastmath
from clinbayes._core.validation import check_integer
from clinbayes.signals import constants, sparse, terms
from clinbayes.signals.measures.bcpnn import compute_gamma_quantile, compute_noren_ic
from clinbayes.signals.reports.reports import Reports, get_view
from clinbayes.signals.reports.view import BucketCounts, View

_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}

type Frequency = Literal["day", "week", "month", "quarter", "year"]


class Timeline(NamedTuple):
    """The last day of each period, and each bucket's period (-1 if undated) and stratum."""

    period_ends: pd.DatetimeIndex
    period: np.ndarray
    stratum: np.ndarray


class _Updates(NamedTuple):
    """Cells sorted by period. Those of period t are at indices starts[t] to starts[t + 1]."""

    starts: np.ndarray
    key: np.ndarray
    stratum: np.ndarray
    values: np.ndarray  # shaped (cell, quantity)


@dataclass(frozen=True, repr=False, eq=False)
class Scan:
    """The result of sequential monitoring: when each pair was first flagged.

    Attributes
    ----------
    alerts
        A row for every reported pair, earliest alert first: `exposure`, `event`, `first_alert`
        (the last day of the period, or NaT), `observed_then`, and as of the last period
        `observed`, `expected`, `ic`, `ic025`, `ic975` and `signal`.
    undated
        The number of reports that were excluded for having no date.
    """

    alerts: pd.DataFrame
    undated: int
    _exposures: pd.Index
    _events: pd.Index
    _timeline: Timeline
    _counts: BucketCounts
    _min_count: int

    def history(self, exposure: Hashable, event: Hashable) -> pd.DataFrame:
        """One pair by period: its `new` reports, and the cumulative columns of `alerts`.

        Parameters
        ----------
        exposure, event
            The names of the product and of the event.

        Returns
        -------
        DataFrame
            A row for each period, for `plot_history`.

        Examples
        --------
        >>> from clinbayes import signals
        >>> reports = signals.simulate(1000, seed=1).reports
        >>> signals.scan(reports, every="year").history("Drug 01", "Event 001")["new"].tolist()
        [15, 18, 21, 20, 16]
        """
        i = terms.find_code(exposure, self._exposures, "exposure")
        j = terms.find_code(event, self._events, "event")
        by_bucket = [
            np.bincount(bucket[keys == key], observed[keys == key], len(self._timeline.period))
            for (keys, bucket, observed), key in zip(
                self._counts, (i * len(self._events) + j, i, j, 0), strict=True
            )
        ]
        return compute_history(self._timeline, np.stack(by_bucket), self._min_count)

    def __repr__(self) -> str:
        ends, flagged = self._timeline.period_ends, self.alerts["first_alert"].notna()
        undated = f" {self.undated:,} undated reports took no part." if self.undated else ""
        return (
            f"Scan of {len(flagged):,} pairs over {len(ends):,} periods to {ends[-1].date()}: "
            f"{flagged.sum():,} were flagged at some time, and {self.alerts['signal'].sum():,} "
            f"are at the end.{undated}"
        )

    def _repr_markdown_(self) -> str:
        return escape(repr(self))


def scan(
    reports: Reports,
    *,
    every: Frequency = "month",
    strata: Sequence[Hashable] | None = None,
    min_count: int = 1,
) -> Scan:
    """Find when each pair's cumulative IC025 (Norén 2013, in bits) first rose above 0.

    Each interim analysis uses only the reports received by then. Repeated testing inflates the
    false positive rate, and no multiplicity correction is made.

    Parameters
    ----------
    reports
        Reports with dates.
    every
        The interval between analyses. Weeks end on Sunday.
    strata
        Details to adjust for.
    min_count
        The minimum number of reports for an alert. Fewer than 3 never raise one.

    Examples
    --------
    >>> from clinbayes import signals
    >>> result = scan(signals.simulate(5000, seed=1).reports, every="year")
    >>> len(result.history("Drug 01", "Event 001"))
    5
    """
    check_integer(min_count, "min_count", 0)
    view = get_view(reports)
    with view.open_selection(strata, build_period_sql(view, every)) as (cursor, buckets):
        timeline = build_timeline(buckets, every)
        shape = (len(reports.exposures), len(reports.events), int(timeline.stratum.max()) + 1)
        sparse.check_margin_size(*shape)
        counts = view.count_reports(cursor, len(buckets))
    is_dated = timeline.period[counts.pairs.stratum] >= 0
    keys, bucket, new = (values[is_dated] for values in counts.pairs)
    starts = sparse.find_run_starts(keys)
    exposure, event = np.divmod(keys[starts], len(reports.events))

    # IC025 > 0 exactly when E is below a threshold that depends only on the cumulative count.
    sizes = np.diff(starts, append=len(keys))
    cumulative = np.cumsum(new)
    cumulative -= (cumulative - new)[starts].repeat(sizes)
    quantile = compute_gamma_quantile(cumulative, constants.TAIL_PROBABILITY)
    threshold = np.where(cumulative >= min_count, quantile - constants.PSEUDOCOUNT, -1.0)
    pair_index = np.arange(len(starts)).repeat(sizes)
    pairs = _sort_by_period(timeline, pair_index, bucket, cumulative, threshold)
    exposures, events, totals = (_sort_by_period(timeline, *cells) for cells in counts[1:])
    alert_period, alert_count, expected = _find_first_alerts(
        exposure, event, pairs, exposures, events, totals, shape
    )
    observed = cumulative[starts + sizes - 1]
    ic = compute_noren_ic(observed, expected)
    columns = {
        "exposure": reports.exposures.take(exposure),
        "event": reports.events.take(event),
        "first_alert": timeline.period_ends.take(alert_period, fill_value=pd.NaT),
        "observed_then": pd.arrays.IntegerArray(alert_count, alert_period < 0),
        "observed": observed.astype(np.int64),
        "expected": expected,
        **ic,
        "signal": (ic["ic025"] > 0) & (observed >= min_count),
    }
    order = np.lexsort((-ic["ic025"], alert_period, alert_period < 0))
    alerts = pd.DataFrame({name: values[order] for name, values in columns.items()})
    undated_count = int(counts.totals.observed[timeline.period < 0].sum())
    return Scan(
        alerts, undated_count, reports.exposures, reports.events, timeline, counts, min_count
    )


def build_period_sql(view: View, every: str) -> str:
    """SQL for the first day of a report's period, in days since 1970."""
    terms.check_choice(every, "every", _FREQUENCIES)
    return f"(date_trunc('{every}', {view.get_sql('date')})::DATE - DATE '1970-01-01')"


def build_timeline(buckets: pd.DataFrame, every: str) -> Timeline:
    """Split `buckets`, whose first column is from `build_period_sql`, into periods and strata."""
    days = buckets.iloc[:, 0].to_numpy(float, na_value=np.nan)
    is_dated = ~np.isnan(days)
    if not is_dated.any():
        raise ValueError("None of these reports has a date.")
    periods = pd.DatetimeIndex(days[is_dated].astype("M8[D]")).to_period(_FREQUENCIES[every])
    first, last = periods.min(), periods.max()
    period = np.full(len(buckets), -1)
    period[is_dated] = periods.asi8 - first.ordinal
    tables.check_size(f"periods from {first} to {last}", period.max(), constants.MAX_PERIODS)
    ends = pd.period_range(first, last).asfreq("D", "end").to_timestamp()
    return Timeline(ends.rename("date"), period, terms.encode_strata(buckets.iloc[:, 1:])[0])


def compute_history(timeline: Timeline, by_bucket: np.ndarray, min_count: int = 1) -> pd.DataFrame:
    """One pair's cumulative IC by period, from n, ni, nj and N shaped (4, bucket)."""
    is_dated, ends = timeline.period >= 0, timeline.period_ends
    period, stratum = timeline.period[is_dated], timeline.stratum[is_dated]
    new = np.bincount(period, by_bucket[0, is_dated], len(ends))
    # Each bucket changes one stratum's summand of E, so E is the cumulative sum of those changes.
    ni, nj, total = pd.DataFrame(by_bucket[1:, is_dated].T).groupby(stratum).cumsum().to_numpy().T
    summand = pd.Series(ni * nj / total)
    change = summand - summand.groupby(stratum).shift(fill_value=0.0)
    observed, expected = new.cumsum(), np.bincount(period, change, len(ends)).cumsum()
    counts = {"new": new.astype(np.int64), "observed": observed.astype(np.int64)}
    ic = compute_noren_ic(observed, expected)
    signal = (ic["ic025"] > 0) & (observed >= min_count)
    return pd.DataFrame({**counts, "expected": expected, **ic, "signal": signal}, ends)


def _sort_by_period(
    timeline: Timeline, keys: np.ndarray, bucket: np.ndarray, *values: np.ndarray
) -> _Updates:
    period = timeline.period[bucket]
    order = sparse.radix_argsort(period + 1)
    starts = np.searchsorted(period[order], np.arange(len(timeline.period_ends) + 1))
    stratum = timeline.stratum[bucket[order]]
    return _Updates(starts, keys[order], stratum, np.column_stack(values)[order])


@jit
def _apply_updates(margin: np.ndarray, updates: _Updates, period: int) -> None:
    """Add one period's counts to `margin`, shaped (term, stratum)."""
    for k in range(updates.starts[period], updates.starts[period + 1]):
        margin[updates.key[k], updates.stratum[k]] += updates.values[k, 0]


@jit_fastmath
def _sum_expected(proportions: np.ndarray, i: int, nj: np.ndarray, j: int) -> float:
    """E as the dot product of `proportions[i]` and `nj[j]`. Both arrays are (term, stratum)."""
    expected = 0.0
    for s in range(proportions.shape[1]):
        expected += proportions[i, s] * nj[j, s]
    return expected


@jit
def _find_first_alerts(
    exposure: np.ndarray,
    event: np.ndarray,
    pairs: _Updates,
    exposures: _Updates,
    events: _Updates,
    totals: _Updates,
    shape: tuple[int, int, int],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's period of first alert (-1 for none), its count in that period, and its final E.

    `exposure`, `event` and the results are shaped (pair,); `shape` is (exposure, event, stratum).
    The margins are updated incrementally. Each period tests only the active set: the pairs with a
    positive threshold for E and no alert yet.
    """
    ni, nj = np.zeros((shape[0], shape[2])), np.zeros((shape[1], shape[2]))
    total, proportions = np.zeros((1, shape[2])), np.zeros((shape[0], shape[2]))
    pair_count, active_count = len(exposure), 0
    alert_period, alert_count = np.full(pair_count, -1), np.zeros(pair_count, np.int64)
    threshold, active = np.zeros(pair_count), np.empty(pair_count, np.int64)
    for period in range(len(totals.starts) - 1):
        if totals.starts[period] == totals.starts[period + 1]:
            continue
        _apply_updates(ni, exposures, period)
        _apply_updates(nj, events, period)
        _apply_updates(total, totals, period)
        for k in range(totals.starts[period], totals.starts[period + 1]):
            s = totals.stratum[k]
            for i in range(shape[0]):
                proportions[i, s] = ni[i, s] / total[0, s]
        for k in range(pairs.starts[period], pairs.starts[period + 1]):
            p = pairs.key[k]
            if alert_period[p] < 0 and pairs.values[k, 1] > 0:
                if threshold[p] == 0:
                    active[active_count], active_count = p, active_count + 1
                alert_count[p], threshold[p] = pairs.values[k, 0], pairs.values[k, 1]
        remaining_count = 0
        for k in range(active_count):
            p = active[k]
            if _sum_expected(proportions, exposure[p], nj, event[p]) < threshold[p]:
                alert_period[p] = period
            else:
                active[remaining_count], remaining_count = p, remaining_count + 1
        active_count = remaining_count
    expected = np.empty(pair_count)
    for p in range(pair_count):
        expected[p] = _sum_expected(proportions, exposure[p], nj, event[p])
    return alert_period, alert_count, expected

"""A pair's reports beside the others: their characteristics and their time to onset."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinbayes._core.display import show
from clinbayes.signals import terms
from clinbayes.signals.reports.cases import ONSET_LABELS, create_onset_view
from clinbayes.signals.reports.reports import Reports, get_view
from clinbayes.signals.reports.view import count_margins, flag_pair

_ONSET_GROUPS = ["cases", "same product, other events", "same event, other products"]
_QUANTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}


def summarize_cases(
    reports: Reports, exposure: Hashable, event: Hashable, details: Sequence[Hashable] | None = None
) -> pd.DataFrame:
    """The characteristics of a pair's reports, beside those of all the other reports.

    Parameters
    ----------
    reports, exposure, event
        As for `explain`.
    details
        The details to tabulate. By default, all but `date`.

    Returns
    -------
    DataFrame
        A row for each `detail` and `level`, where a missing level is unknown: the numbers of
        `cases` and `others`, with `case_proportion` and `other_proportion`.

    Examples
    --------
    >>> from clinbayes import signals
    >>> reports = signals.simulate(1000, seed=1).reports
    >>> summarize_cases(reports, "Drug 01", "Event 001", ["sex"])["level"].tolist()
    ['F', 'M']
    """
    view = get_view(reports)
    pair, frames = view.find_pair(exposure, event), []
    default = [name for name, sql in view.details.items() if sql != view.details.get("date")]
    for name in terms.to_unique_list(default if details is None else details):
        with view.open_selection([name]) as (cursor, levels):
            flag_pair(cursor, *pair)
            n, _, _, total = count_margins(cursor, "bucket", "flags", len(levels)).astype(np.int64)
        frame = pd.DataFrame({"detail": [name] * len(n), "level": levels[name].astype(object)})
        for noun, counts in (("case", n), ("other", total - n)):
            frame[f"{noun}s"] = counts
            frame[f"{noun}_proportion"] = frame[f"{noun}s"] / counts.sum()
        frames.append(frame)
    if not frames:
        raise ValueError("There are no details to summarize. Pass details to read_reports.")
    return pd.concat(frames, ignore_index=True)


@dataclass(frozen=True, repr=False, eq=False)
class Onset:
    """Days to onset for a pair's cases, its product's other events and its event's other products.

    Attributes
    ----------
    summary
        A row for each group: its `reports`; how many have a time that is `known`, `partial` (a
        date without its day), `impossible` or `missing`; and the quartiles `q25`, `median`, `q75`.
    cumulative
        By day, the proportion of each group's known times that are no longer.
    """

    summary: pd.DataFrame
    cumulative: pd.DataFrame

    def __repr__(self) -> str:
        return self.summary.to_string()

    def _repr_markdown_(self) -> str:
        return str(show(self.summary, digits=1))


def summarize_onset(reports: Reports, exposure: Hashable, event: Hashable) -> Onset:
    """The time from the start of a product to an event, beside that in related reports.

    It is NUMDAYS in VAERS. In FAERS it runs from the product's earliest `start_dt` to `event_dt`.
    Both have one date of onset for all the events of a report.

    Parameters
    ----------
    reports
        The result of `read_vaers` or `read_faers`.
    exposure, event
        The names of the product and of the event.

    Examples
    --------
    >>> import tempfile
    >>> from clinbayes import signals
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     reports = signals.read_faers(signals.simulate_faers(directory, seed=1))
    >>> summarize_onset(reports, "DRUG 5", "Event 20").summary["median"].idxmin()
    'cases'
    """
    view = get_view(reports)
    if not view.has_onsets:
        raise ValueError(
            "These reports have no times to onset. Use read_faers, or VAERS's NUMDAYS."
        )
    with view.open_selection(None) as (cursor, _):
        flag_pair(cursor, *view.find_pair(exposure, event))
        create_onset_view(cursor, view, exposure, "has_exposure OR has_event")
        rows = cursor.execute(
            """SELECT CASE WHEN NOT has_exposure THEN 2 WHEN NOT has_event THEN 1 ELSE 0 END
                   AS group_index, status, days FROM flagged_onsets"""
        ).df()
    group = pd.Categorical.from_codes(rows["group_index"], _ONSET_GROUPS)
    status = pd.Categorical.from_codes(rows["status"], ONSET_LABELS)
    summary = rows.groupby([group, status], observed=False).size().unstack()
    summary = summary.set_axis(_ONSET_GROUPS).set_axis(ONSET_LABELS, axis=1)
    summary.insert(0, "reports", summary.sum(axis=1))
    days = rows["days"].astype(float)
    for name, probability in _QUANTILES.items():
        summary[name] = days.groupby(group, observed=False).quantile(probability).to_numpy()
    by_day = pd.crosstab(days, group).reindex(columns=_ONSET_GROUPS, fill_value=0)
    return Onset(summary, (by_day.cumsum() / by_day.sum()).rename_axis(columns=None))

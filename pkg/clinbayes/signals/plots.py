"""Plots of rankings, histories and onsets. Each returns its axes and computes nothing."""

import textwrap
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.dates import ConciseDateFormatter
lazy from matplotlib.ticker import FixedLocator

from clinbayes import style, tables
from clinbayes._core.validation import check_integer
from clinbayes.signals import constants
from clinbayes.signals.case_series import Onset
from clinbayes.signals.terms import encode_pairs


class _Measure(NamedTuple):
    estimate: str
    low: str
    high: str
    name: str
    level: str
    scale: str
    null_value: float


_MEASURES = (
    _Measure("ic", "ic025", "ic975", "Information component (bits)", "95% credible", "linear", 0),
    _Measure("prr", "prr025", "prr975", "Proportional reporting ratio", "95% confidence", "log", 1),
    _Measure("ror", "ror025", "ror975", "Reporting odds ratio", "95% confidence", "log", 1),
    _Measure("ebgm", "eb05", "eb95", "Shrunken observed / expected", "90% credible", "log", 1),
    _Measure("omega", "omega025", "omega975", "Omega (bits)", "95% credible", "linear", 0),
)


def plot_ranking(ranking: pd.DataFrame, top: int = 15, ax: Axes | None = None) -> Axes:
    """The first pairs of a ranking by `bcpnn`, `prr`, `ror`, `gps` or `omega`, with intervals.

    Flagged pairs are in colour. An infinite estimate is a triangle at the edge.

    Parameters
    ----------
    ranking
        The result of one of those measures.
    top
        The number of pairs to draw.
    ax
        The axes to draw on. By default, those of a new figure.

    Examples
    --------
    >>> from clinbayes import datasets, signals
    >>> ranking = signals.bcpnn(signals.Counts.from_matrix(datasets.faers("statins")))
    >>> len(plot_ranking(ranking, top=5).get_yticks())
    5
    """
    check_integer(top, "top", 1)
    measure, rows = _identify_measure(ranking), ranking.head(top)
    tables.check_size("pairs in one plot", len(rows), constants.MAX_PLOTTED_PAIRS)
    ax = style.axes(ax, (7.0, 0.9 + 0.3 * len(rows)))
    values = rows[list(measure[:3])].to_numpy().T
    finite = values[np.isfinite(values) & ((values > 0) | (measure.scale == "linear"))]
    left, right = finite.min(initial=measure.null_value), finite.max(initial=measure.null_value)
    estimate, low, high = np.clip(values, left, right)
    positions = np.arange(len(rows))
    colours = np.where(rows["signal"], style.ESTIMATE, style.DATA)
    ax.hlines(positions, low, high, colors=colours.tolist())
    is_in_range = estimate == values[0]
    for marker, mask in (("o", is_in_range), (">", values[0] > right), ("<", values[0] < left)):
        ax.scatter(estimate[mask], positions[mask], 20, colours[mask], marker=marker, zorder=3)
    ax.axvline(measure.null_value, color=style.BLACK, linewidth=0.8)
    pairs = zip(rows["exposure"], rows["event"], rows["observed"], strict=True)
    names = [style.label(textwrap.fill(f"{x}: {y} ({n:,})", 56)) for x, y, n in pairs]
    ax.set_yticks(positions, names, fontsize="small")
    ax.set(xscale=measure.scale, ylim=(len(rows) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel(f"{measure.name},\nwith {measure.level} interval")
    return ax


def plot_history(history: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """One pair's cumulative IC through a time scan, with its interval and its first alert.

    Parameters
    ----------
    history
        The result of `Scan.history`.
    ax
        The axes to draw on. By default, those of a new figure.

    Examples
    --------
    >>> from clinbayes import signals
    >>> result = signals.scan(signals.simulate(2000, seed=1).reports)
    >>> plot_history(result.history("Drug 01", "Event 001")).get_ylabel()
    'Information component (bits)'
    """
    tables.check_table(history, ["new", "ic", "ic025", "ic975", "signal"])
    ax, dates = style.axes(ax), history.index
    band = {"color": style.ESTIMATE, "alpha": 0.2, "linewidth": 0, "label": "95% credible interval"}
    ax.fill_between(dates, history["ic025"], history["ic975"], step="post", **band)  # type: ignore[arg-type]
    ax.step(dates, history["ic"], where="post", color=style.ESTIMATE, label="Estimate")
    ax.axhline(0, color=style.BLACK, linewidth=0.8)
    if history["signal"].any():
        first = history["signal"].idxmax()
        ax.axvline(first, color=style.VERMILION, linestyle="--", label=f"Alert, {first:%Y-%m-%d}")
    ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.set(xlabel="Reports received up to", ylabel=_MEASURES[0].name)
    ax.legend(loc="lower right")
    return ax


def plot_onset(onset: Onset, ax: Axes | None = None) -> Axes:
    """The cumulative distribution of the time to onset, for a pair and for the other reports.

    Parameters
    ----------
    onset
        The result of `summarize_onset`.
    ax
        The axes to draw on. By default, those of a new figure.

    Examples
    --------
    >>> import tempfile
    >>> from clinbayes import signals
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     reports = signals.read_faers(signals.simulate_faers(directory, seed=1))
    >>> len(plot_onset(signals.summarize_onset(reports, "DRUG 5", "Event 20")).lines)
    3
    """
    if not isinstance(onset, Onset):
        raise ValueError(f"Pass the result of summarize_onset, not a {type(onset).__name__}.")
    ax, colours = style.axes(ax), (style.VERMILION, style.BLUE, style.GREEN)
    for (name, curve), colour in zip(onset.cumulative.items(), colours, strict=True):
        label = f"{str(name).capitalize()} ({onset.summary['known'][name]:,})"
        ax.step(curve.index, curve, where="post", color=colour, label=label)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_major_locator(FixedLocator([0, 1, 3, 7, 14, 30, 90, 365, 1_000, 3_650]))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlim=(0, None), xlabel="Days to onset", ylabel="Cumulative proportion of reports")
    ax.legend(loc="lower right")
    return ax


def plot_measures(first: pd.DataFrame, second: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The lower limits of two rankings against each other, coloured by the number of reports.

    Parameters
    ----------
    first, second
        The rankings for the horizontal and the vertical axis.
    ax
        The axes to draw on. By default, those of a new figure.

    Examples
    --------
    >>> from clinbayes import datasets, signals
    >>> counts = signals.Counts.from_matrix(datasets.faers("statins"))
    >>> plot_measures(signals.bcpnn(counts), signals.prr(counts)).get_yscale()
    'log'
    """
    x_measure, y_measure = _identify_measure(first), _identify_measure(second)
    (first_keys, second_keys), _, _ = encode_pairs([first, second])
    joined = first[["observed"]].assign(key=first_keys, x=first[x_measure.low])
    joined = joined.merge(pd.DataFrame({"key": second_keys, "y": second[y_measure.low]}))
    if joined.empty:
        raise ValueError("The two rankings have no pair in common.")
    ax = style.axes(ax)
    bands = (
        (10, np.inf, "10 or more", style.BLUE),
        (3, 9, "3 to 9", style.GREEN),
        (0, 2, "under 3", style.ORANGE),
    )
    for minimum, maximum, name, colour in bands:
        rows = joined[joined["observed"].between(minimum, maximum)]
        if len(rows):
            ax.plot(rows["x"], rows["y"], ".", ms=3, color=colour, label=name, rasterized=True)
    ax.axvline(x_measure.null_value, color=style.BLACK, linewidth=0.8)
    ax.axhline(y_measure.null_value, color=style.BLACK, linewidth=0.8)
    ax.set(xscale=x_measure.scale, xlabel=f"{x_measure.name}, lower limit")
    ax.set(yscale=y_measure.scale, ylabel=f"{y_measure.name},\nlower limit")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
    ax.legend(title="Reports", markerscale=3, loc="lower right")
    return ax


def _identify_measure(ranking: pd.DataFrame) -> _Measure:
    if isinstance(ranking, pd.DataFrame) and ranking.empty:
        raise ValueError("The ranking is empty. Lower min_count or min_margin.")
    tables.check_table(ranking, ["exposure", "event", "observed", "signal"])
    for measure in _MEASURES:
        if set(measure[:3]) <= set(ranking):
            return measure
    raise ValueError(
        "This table has no intervals. Pass a ranking from bcpnn, prr, ror, gps or omega."
    )

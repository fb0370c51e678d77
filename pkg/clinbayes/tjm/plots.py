"""Plots of curves, frequencies, calibration, explanations and traces."""

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from clinbayes import style, tables
from clinbayes._core.trace_plot import plot_chain_traces
from clinbayes.tjm.calibration import Calibration
from clinbayes.tjm.model import Model
from clinbayes.tjm.queries.mixture import resample_systematically
from clinbayes.tjm.results import Curve, Estimate

_AXIS_LABELS = {
    "probability": "Probability",
    "density": "Density",
    "survival": "Survival probability",
}


def plot_curve(
    curve: Curve,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    colour: str = style.ESTIMATE,
    mass: float | None = 0.89,
    lines: int = 0,
) -> Axes:
    """Draw a distribution or survival curve.

    Parameters
    ----------
    curve
        From `Model.distribution` or `Model.survival`.
    ax
        The axes to draw on. By default, a new figure's.
    label
        The legend's entry.
    colour
        Any Matplotlib colour.
    mass
        The mass of the pointwise credible band; None for no band.
    lines
        The number of posterior draws to plot as thin lines.

    Examples
    --------
    >>> import pandas as pd
    >>> from clinbayes import tjm
    >>> model = tjm.learn(pd.DataFrame({"group": list("AAB") * 30}), seed=1)
    >>> plot_curve(model.distribution("group")).get_xlabel()
    'group'
    """
    if not isinstance(curve, Curve):
        raise ValueError("plot_curve takes one patient's model.distribution or model.survival.")
    ax = style.axes(ax)
    values = curve.value.index
    is_categorical = curve.discrete and values.dtype.kind not in "iuf"
    x = np.arange(len(values)) if is_categorical else values.to_numpy(float)
    for draw in resample_systematically(curve.weights, lines):
        ax.plot(x, curve.draws[draw], color=colour, alpha=0.35, linewidth=0.7)
    if mass is not None:
        band = curve.interval(mass)
        if curve.discrete:
            ax.vlines(x, band["low"], band["high"], color=colour, alpha=0.35, linewidth=5)
        else:
            ax.fill_between(x, band["low"], band["high"], color=colour, alpha=0.2, linewidth=0)
    name = None if label is None else style.label(label)
    ax.plot(x, curve.value, "o" if curve.discrete else "-", color=colour, label=name)
    if is_categorical:
        ax.set_xticks(x, [style.label(level) for level in values])
    ax.set(xlabel=style.label(values.name), ylabel=_AXIS_LABELS[curve.what])
    ax.set_ylim(0, None, auto=True)
    if label is not None:
        ax.legend()
    return ax


def plot_frequency(
    estimate: Estimate,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    colour: str = style.ESTIMATE,
) -> Axes:
    """Plot the posterior density of the population's value, with a line at the estimate.

    Parameters
    ----------
    estimate
        An estimate for one patient.
    ax
        The axes to draw on. By default, a new figure's.
    label
        The legend's entry.
    colour
        Any Matplotlib colour.

    Examples
    --------
    >>> import pandas as pd
    >>> from clinbayes import tjm
    >>> model = tjm.learn(pd.DataFrame({"group": list("AAB") * 30}), seed=1)
    >>> plot_frequency(model.probability({"group": "A"})).get_xlabel()
    'Frequency in the whole population'
    """
    ax = style.axes(ax)
    is_probability = estimate.what == "probability"
    bins = np.linspace(0, 1, 51).tolist() if is_probability else 40
    ax.hist(estimate.draws, bins, weights=estimate.weights, density=True, color=colour, alpha=0.35)
    ax.axvline(estimate.value, color=colour, label=None if label is None else style.label(label))
    quantity = "Frequency" if is_probability else estimate.what[0].upper() + estimate.what[1:]
    ax.set(xlabel=f"{quantity} in the whole population", ylabel="Probability density")
    if label is not None:
        ax.legend()
    return ax


def plot_calibration(
    calibration: Calibration,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    colour: str = style.ESTIMATE,
) -> Axes:
    """Plot each risk group's observed frequency and its interval against its predicted risk.

    Parameters
    ----------
    calibration
        The result of `Model.check_calibration`.
    ax
        The axes to draw on. By default, a new figure's.
    label
        The legend's entry.
    colour
        Any Matplotlib colour.

    Examples
    --------
    >>> from clinbayes import tjm
    >>> table = pd.DataFrame({"group": list("AAB") * 30})
    >>> calibration = tjm.learn(table, seed=1).check_calibration({"group": "A"}, table)
    >>> plot_calibration(calibration).get_xlabel()
    'Predicted risk'
    """
    if not isinstance(calibration, Calibration):
        raise ValueError("plot_calibration takes the result of model.check_calibration.")
    ax, groups = style.axes(ax), calibration.groups
    ax.axline((0, 0), slope=1, color=style.DATA, linestyle="--", linewidth=1)
    ax.vlines(groups["predicted"], groups["low"], groups["high"], color=colour)
    name = None if label is None else style.label(label)
    ax.plot(groups["predicted"], groups["observed"], "o", color=colour, label=name)
    ax.set(xlabel="Predicted risk", ylabel="Observed frequency")
    if label is not None:
        ax.legend()
    return ax


def plot_explanation(explanation: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot each predictor's weight of evidence, with a bar of one standard error if it is sampled.

    Parameters
    ----------
    explanation
        The result of `Model.explain_prediction`.
    ax
        The axes to draw on. By default, a new figure's.

    Examples
    --------
    >>> explanation = pd.DataFrame({"value": 81, "evidence": 0.7, "error": 0.0}, index=["age"])
    >>> plot_explanation(explanation).get_yticklabels()[0].get_text()
    'age = 81'
    """
    tables.check_table(explanation, ["value", "evidence", "error"])
    ax, positions = style.axes(ax), -np.arange(len(explanation))
    colours = np.where(explanation["evidence"] > 0, style.DISEASED, style.HEALTHY)
    ax.barh(positions, explanation["evidence"], xerr=explanation["error"], color=colours)
    ax.axvline(0, color=style.TRUTH, linewidth=0.8)
    labels = [
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in explanation["value"].items()
    ]
    ax.set_yticks(positions, [style.label(label) for label in labels])
    ax.set_xlabel("Weight of evidence for the event (Sh)")
    return ax


def plot_traces(model: Model, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each chain's trace of a row of `diagnostics()`, by default that with the worst R-hat.

    Parameters
    ----------
    model
        A model from `learn`. A loaded one has no traces.
    quantity
        A row label of `Model.diagnostics`.
    ax
        The axes to draw on. By default, a new figure's.

    Examples
    --------
    >>> import pandas as pd
    >>> from clinbayes import tjm
    >>> model = tjm.learn(pd.DataFrame({"group": list("AAB") * 30}), seed=1)
    >>> len(plot_traces(model).lines)
    4
    """
    report = model.diagnostics()
    quantity = quantity or str(report["rhat"].idxmax())
    return plot_chain_traces(model.traces, report.index.tolist(), quantity, ax)

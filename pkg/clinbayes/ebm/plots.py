"""Plots of a fit. Each takes an optional `ax` and returns the axes."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import LinearSegmentedColormap, to_rgb
lazy from matplotlib.patches import Patch
lazy from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinbayes import style, tables
from clinbayes._core.trace_plot import plot_chain_traces
from clinbayes._core.validation import align_values
from clinbayes.ebm.results import Fit, SubtypeFit
from clinbayes.ebm.sampler.mixed.events import Z_SCORE

# Not blue or vermilion, which mean normal and abnormal.
_THRESHOLD_COLORS = (style.GREEN, style.ORANGE, style.PURPLE, style.SKY, style.BLACK, style.GREY)


def _has_only_scores(fit: Fit | SubtypeFit) -> bool:
    return fit.posterior.layout is not None and bool((fit.posterior.layout.kinds == Z_SCORE).all())


def _split_by_threshold(fit: Fit | SubtypeFit, positions: pd.DataFrame) -> tuple[list, dict]:
    """Biomarkers by their first event, and for each threshold a table with a row for each."""
    events = fit.posterior.layout
    assert events is not None
    markers = pd.Series([fit.columns.biomarkers[marker] for marker in events.markers], fit.events)
    levels = pd.Series(events.thresholds, fit.events)
    rows = markers[positions.index].unique().tolist()
    layers = {
        f"z = {level:g}": positions.loc[names.index].rename(markers).reindex(rows, fill_value=0)
        for level, names in markers.groupby(levels)
    }
    return rows, layers


def plot_positions(
    fit: Fit | SubtypeFit, subtype: int | None = None, ax: Axes | None = None
) -> Axes:
    """The positional variance diagram: the stronger a cell's colour, the likelier that position.

    With only z-scores, a row is a biomarker, and each threshold has a colour. With several
    subtypes, name one; `plot_subtypes` draws them all.

    Examples
    --------
    >>> from clinbayes import ebm
    >>> fit = ebm.fit(ebm.simulate(seed=1).data, diseased="diseased", seed=1)
    >>> ebm.plot_positions(fit).get_xlabel()
    'Position in the order'
    """
    by_subtype = fit.positions if isinstance(fit, SubtypeFit) else {1: fit.positions}
    number = 1 if subtype is None and len(by_subtype) == 1 else subtype
    if number not in by_subtype:
        raise ValueError(
            f"Choose subtype= from {list(by_subtype)}, or call plot_subtypes for them all."
        )
    positions, is_new_figure = by_subtype[number], ax is None
    rows, layers = (
        _split_by_threshold(fit, positions) if _has_only_scores(fit) else (positions.index, {})
    )
    ax = style.axes(ax, (6.0, 1.3 + min(0.26 * len(rows), 16)))
    extent = (0.5, len(positions) + 0.5, len(rows) - 0.5, -0.5)
    if layers:
        colors = [_THRESHOLD_COLORS[index % len(_THRESHOLD_COLORS)] for index in range(len(layers))]
        absorption = sum(
            layer.to_numpy()[..., None] * (1 - np.array(to_rgb(color)))
            for layer, color in zip(layers.values(), colors, strict=True)
        )
        ax.imshow(np.clip(1 - absorption, 0, 1), extent=extent, aspect="auto")
        handles = [
            Patch(color=color, label=name) for name, color in zip(layers, colors, strict=True)
        ]
        title = "SDs from normal;\npaler is less likely"
        ax.legend(handles=handles, title=title, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        colormap = LinearSegmentedColormap.from_list("probability", ["white", style.ESTIMATE])
        image = ax.imshow(positions, colormap, vmin=0, vmax=1, extent=extent, aspect="auto")
        if is_new_figure:
            ax.figure.colorbar(image, ax=ax, label="Probability")
    uninformative = [] if layers else fit.uninformative
    names = [style.label(name) + " (?)" * (name in uninformative) for name in rows]
    ax.set_yticks(range(len(rows)), names)
    ax.xaxis.set_major_locator(MaxNLocator(nbins="auto", integer=True))
    ax.set_xlabel("Position in the order")
    if isinstance(fit, SubtypeFit):
        ax.set_title(f"Subtype {number} ({fit.shares[number]:.0%})")
    return ax


def plot_subtypes(fit: SubtypeFit, ax: Sequence[Axes] | None = None) -> list[Axes]:
    """A positional variance diagram for each subtype, one above another, with one legend."""
    if not isinstance(fit, SubtypeFit):
        raise ValueError("This fit has one order and no subtypes. Call plot_positions.")
    count, height = len(fit.shares), 0.7 + min(0.22 * len(fit.columns.biomarkers), 12)
    if ax is None:
        size = (6.0, count * height + 0.3)
        ax = list(plt.subplots(count, figsize=size, squeeze=False, layout="constrained")[1].flat)
    if len(ax) != count:
        raise ValueError(f"ax must list {count} axes, one a subtype.")
    panels = [plot_positions(fit, number, panel) for number, panel in enumerate(ax, 1)]
    for above, panel in pairwise(panels):
        above.set_xlabel("")
        if legend := panel.get_legend():
            legend.remove()
    if not _has_only_scores(fit):
        panels[0].figure.colorbar(panels[0].images[0], ax=panels, label="Probability", shrink=0.6)
    return panels


def plot_distributions(
    fit: Fit | SubtypeFit,
    biomarker: Hashable,
    table: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One biomarker's fitted normal and abnormal densities.

    With `table`, they are weighted by the proportions of its people who are before and after the
    event, and drawn with their sum over its histogram.
    """
    densities, ax = fit.densities(biomarker, table), style.axes(ax)
    if table is not None:
        edges = np.linspace(densities.index[0], densities.index[-1], 41)
        values = fit.adjusted(table)[biomarker].dropna()
        ax.hist(
            values, edges.tolist(), density=True, color=style.DATA, alpha=0.35, label="everyone"
        )
    for name, color in (("normal", style.HEALTHY), ("abnormal", style.DISEASED)):
        ax.plot(densities.index, densities[name], color=color, label=name)
    if table is not None:
        ax.plot(densities.sum(axis=1), "--", color=style.BLACK, linewidth=1, label="sum")
    adjusted = ", adjusted" if fit.columns.covariates else ""
    ax.set(xlabel=style.label(biomarker) + adjusted, ylabel="Density", yticks=[])
    ax.set_ylim(top=1.15 * ax.get_ylim()[1])
    ax.legend(ncols=4, loc="upper center", fontsize="small", handlelength=1, columnspacing=1)
    return ax


def plot_stages(
    staged: pd.DataFrame, groups: pd.Series | None = None, ax: Axes | None = None
) -> Axes:
    """The proportion of each group at each stage, from the table that `fit.stage` gives.

    `groups` is any labelling of the same people, such as their diagnosis or subtype. People who
    have no stage are left out.
    """
    tables.check_table(staged, ["stage"])
    labels = pd.Series("everyone", staged.index)
    if groups is not None:
        labels = align_values(groups, staged.index, "groups", "the staged table")
    has_stage = staged["stage"].notna().to_numpy()
    if not has_stage.any():
        raise ValueError("Column 'stage' has only missing values. Stage people who have values.")
    staged, labels = staged[has_stage], labels[has_stage]
    labels = tables.to_categorical(labels).cat.remove_unused_categories()
    names, codes = list(labels.cat.categories), labels.cat.codes.to_numpy()
    if (codes < 0).any():
        codes, names = np.where(codes < 0, len(names), codes), [*names, "unknown"]
    proportions = pd.crosstab(staged["stage"].to_numpy(), codes, normalize="columns")
    ax, width = style.axes(ax), 0.8 / len(names)
    for index, name in enumerate(names):
        offsets, color = (
            proportions.index + (index + 0.5) * width - 0.4,
            style.CYCLE[index % len(style.CYCLE)],
        )
        ax.bar(offsets, proportions[index], width, color=color, label=style.label(name))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(xlabel="Stage", ylabel="Proportion of the group")
    if groups is not None:
        title = getattr(groups, "name", None)
        ax.legend(title=None if title is None else style.label(title))
    return ax


def plot_traces(
    fit: Fit | SubtypeFit, quantity: str = "log-likelihood", ax: Axes | None = None
) -> Axes:
    """Each chain's trace for one row of `fit.diagnostics()`. Chains that agree overlap."""
    return plot_chain_traces(fit.traces, fit.convergence.quantities, quantity, ax)

"""The trace plot that both samplers' results share."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from clinbayes import style, tables


def plot_chain_traces(
    traces: np.ndarray | None, quantities: Sequence[str], quantity: str, ax: Axes | None
) -> Axes:
    """Plot each chain's draws of `quantity`, from `traces` shaped (chain, draw, quantity)."""
    if traces is None:
        raise ValueError("Only a newly fitted model has traces; they are never saved. Fit again.")
    if quantity not in quantities:
        suggestion = tables.suggest_names(quantity, quantities)
        raise ValueError(f"{quantity!r} is not a monitored quantity. {suggestion}")
    ax = style.axes(ax)
    for chain, trace in enumerate(traces[:, :, quantities.index(quantity)]):
        ax.plot(trace, color=style.CYCLE[chain % len(style.CYCLE)], linewidth=0.6, alpha=0.7)
    ax.set(xlabel="Draw", ylabel=style.label(quantity))
    return ax

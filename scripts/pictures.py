"""Draw the landing page's three pictures, and the README's: `python scripts/pictures.py`."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from clinbayes import datasets, ebm, signals, style, tjm
from environment import ROOT

OUTPUT_DIRECTORY = ROOT / "assets" / "pictures"
FIGURE_SIZE = (3.2, 2.4)


def plot_progression(ax: Axes) -> None:
    """The order of events in a small synthetic cohort."""
    cohort = ebm.simulate(participants=100, seed=1)
    positions = ebm.fit(cohort.data, diseased="diseased", seed=1).positions
    colormap = LinearSegmentedColormap.from_list("probability", ["white", style.ESTIMATE])
    ax.pcolormesh(positions, cmap=colormap, vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    tick_positions = np.arange(len(positions)) + 0.5
    ax.set_xticks(tick_positions, positions.columns)
    ax.set_yticks(tick_positions, positions.index, fontsize="small")
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_xlabel("Order (synthetic cohort)")


def plot_signals(ax: Axes) -> None:
    """One statin's events, by decreasing information component."""
    ranking = signals.bcpnn(signals.Counts.from_matrix(datasets.faers("statins")))
    pairs = ranking[ranking["exposure"] == "Pravastatin"]
    ranks = np.arange(len(pairs))
    colors = np.where(pairs["signal"], style.ESTIMATE, style.DATA).tolist()
    ax.hlines(ranks, pairs["ic025"], pairs["ic975"], colors=colors, linewidth=1.2)
    ax.scatter(pairs["ic"], ranks, 9, colors)
    ax.axvline(0, color=style.BLACK, linewidth=0.8)
    ax.invert_yaxis()
    ax.spines["left"].set_visible(False)
    ax.set(yticks=[], ylabel="Events, ranked", xlabel="Excess reports on a statin (bits)")


def plot_prognosis(ax: Axes) -> None:
    """Survival in the Mayo trial, at two levels of bilirubin."""
    pbc = datasets.pbc()
    years = tjm.censor(pbc["days"] / 365.25, right=pbc["status"] != "died")
    model = tjm.learn(pbc[["age", "bilirubin", "albumin"]].assign(years=years), seed=1)
    for name, level, colour in [("Normal", 0.8, style.HEALTHY), ("Raised", 3.0, style.DISEASED)]:
        curve = model.survival("years", np.linspace(0, 10, 41), {"age": 55, "bilirubin": level})
        tjm.plot_curve(curve, ax, label=f"{name} bilirubin", colour=colour)
    ax.legend(loc="lower left", fontsize="small", handlelength=1.2)
    ax.set(xlabel="Years of follow-up", xlim=(0, 10), ylim=(0, 1))


PICTURES = {
    "progression": (plot_progression, "What goes wrong first?"),
    "signals": (plot_signals, "Which reports need a look?"),
    "prognosis": (plot_prognosis, "What lies ahead for this patient?"),
}

if __name__ == "__main__":
    style.use()
    plt.rcParams.update({"savefig.dpi": 180, "figure.constrained_layout.h_pad": 0.1})
    plt.rcParams["figure.constrained_layout.w_pad"] = 0.1
    overview, panels = plt.subplots(1, 3, figsize=(3.3 * FIGURE_SIZE[0], 1.25 * FIGURE_SIZE[1]))
    for panel, (name, (plot, question)) in zip(panels, PICTURES.items(), strict=True):
        figure, ax = plt.subplots(figsize=FIGURE_SIZE)
        plot(ax)
        figure.savefig(OUTPUT_DIRECTORY / f"{name}.png")
        plot(panel)
        panel.set_title(question, fontweight="bold")
    overview.savefig(OUTPUT_DIRECTORY / "overview.png")

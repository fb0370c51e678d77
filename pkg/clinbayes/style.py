"""One colour-blind-safe palette (Okabe and Ito's), and the helpers that all plots use."""

lazy import matplotlib.pyplot as plt
lazy from cycler import cycler
lazy from matplotlib.axes import Axes

__all__ = ["use"]

BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, GREY, BLACK = "#E69F00", "#56B4E9", "#8A8A8A", "#222222"
CYCLE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, GREY, BLACK)

# Semantic colours, which have the same meaning in every plot.
HEALTHY, DISEASED = BLUE, VERMILION
ESTIMATE, TRUTH, DATA = BLUE, BLACK, GREY


def use() -> None:
    """Apply the book's style to matplotlib's global rcParams. The package never calls this.

    Examples
    --------
    >>> with plt.rc_context():
    ...     use()
    ...     plt.rcParams["axes.spines.top"]
    False
    """
    plt.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=CYCLE),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": "medium",
            "figure.constrained_layout.use": True,
            "figure.dpi": 120,
            "figure.facecolor": "white",
            "figure.figsize": (7.0, 3.6),
            "font.size": 10,
            "legend.frameon": False,
        }
    )


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Return `ax`, or if it is None, the axes of a new figure of `size` inches."""
    if ax is not None:
        return ax
    return plt.subplots(figsize=size, layout="constrained")[1]


def label(text: object) -> str:
    """Escape `text` for matplotlib, where $ starts mathtext and a leading _ hides a label."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped

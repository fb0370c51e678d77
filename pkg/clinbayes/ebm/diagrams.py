"""The graphical model of each of the simulator's three scenarios."""

lazy from matplotlib.axes import Axes
lazy from matplotlib.patches import Circle, FancyArrowPatch, Rectangle

from clinbayes import style
from clinbayes._core.validation import check_integer

_RADIUS = 0.36
# Each node's label and coordinates, the first scenario that has it, and whether it is observed.
_NODES = {
    "value": ("$x_{nj}$", (2.0, 1.0), 1, True),
    "normal": (r"$\phi_n$", (3.6, 0.5), 1, False),
    "abnormal": (r"$\theta_n$", (3.6, 1.5), 2, False),
    "diagnosis": ("$z_j$", (0.5, 2.6), 2, True),
    "stage": ("$k_j$", (0.5, 1.0), 3, False),
    "order": ("$S$", (3.6, 2.9), 3, False),
}
_ARROWS = {
    1: [("normal", "value")],
    2: [("normal", "value"), ("abnormal", "value"), ("diagnosis", "value")],
    3: [(name, "value") for name in ("normal", "abnormal", "stage", "order")]
    + [("diagnosis", "stage")],
}
_PLATES = (("people $j$", (-0.1, -0.05), 2.8, 3.5), ("biomarkers $n$", (1.3, -0.55), 2.95, 2.65))


def plot_model(scenario: int = 3, ax: Axes | None = None) -> Axes:
    """Draw a scenario's graphical model. Shaded nodes are observed, and boxes mean repetition.

    Examples
    --------
    >>> plot_model(scenario=1).get_title()
    'Scenario 1'
    """
    check_integer(scenario, "scenario", 1, 3)
    ax = style.axes(ax, (3.0, 3.0))
    for label, (x, y), width, height in _PLATES:
        ax.add_patch(Rectangle((x, y), width, height, fill=False, edgecolor=style.GREY))
        is_label_on_top = label.startswith("people")
        position = (x + width - 0.08, y + (height - 0.25 if is_label_on_top else 0.22))
        ax.text(*position, label, ha="right", va="center", fontsize="small", color=style.BLACK)
    circles = {}
    for name, (label, position, first_scenario, is_observed) in _NODES.items():
        if first_scenario <= scenario:
            fill = "#D9D9D9" if is_observed else "white"
            circles[name] = Circle(position, _RADIUS, facecolor=fill, edgecolor=style.BLACK)
            ax.add_patch(circles[name])
            ax.text(*position, label, ha="center", va="center", color=style.BLACK)
    for start, end in _ARROWS[scenario]:
        patches = {"patchA": circles[start], "patchB": circles[end]}
        arrow_style = {"arrowstyle": "-|>", "mutation_scale": 10, "color": style.BLACK}
        ax.add_patch(FancyArrowPatch(_NODES[start][1], _NODES[end][1], **patches, **arrow_style))  # type: ignore[arg-type]
    ax.set(xlim=(-0.2, 4.35), ylim=(-0.65, 3.55), aspect="equal", title=f"Scenario {scenario}")
    ax.set_axis_off()
    return ax

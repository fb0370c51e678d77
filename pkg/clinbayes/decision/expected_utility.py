"""Bayes' rule, the action that maximizes expected utility, and its sensitivity."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from clinbayes import style, tables
from clinbayes._core.display import escape, show
from clinbayes._core.probabilities import (
    Labelled,
    check_non_negative,
    normalize_probabilities,
    to_condition_matrix,
    to_probabilities,
    to_single_row,
    to_utility_matrix,
)
from clinbayes._core.validation import align_values

# Relative to the largest utility. It is about 500 machine epsilons, which covers the rounding
# error of a dot product.
_TIE_TOLERANCE = 1e-13
# A narrower interval is rounding error around a point where three utility lines intersect.
_MIN_INTERVAL_WIDTH = 1e-12


@dataclass(frozen=True, repr=False, eq=False)
class Decision:
    """The `best` action, and the `expected` utility of each.

    If several actions share the maximum, `tied` lists them in alphabetical order and `best` is the
    first. Otherwise `tied` is empty.
    """

    best: Hashable
    expected: pd.Series
    tied: tuple[Hashable, ...]

    def __repr__(self) -> str:
        names = " and ".join(map(str, self.tied))
        summary = f"Tied for best: {names}" if self.tied else f"Best action: {self.best}"
        return f"{summary} (expected utility {self.expected.max():.3g})"

    def _repr_markdown_(self) -> str:
        return f"{escape(repr(self))}\n\n{show(self.expected, digits='#.3g').text}"


def compute_tie_tolerance(utilities: np.ndarray) -> float:
    """The absolute difference below which two expected utilities are tied."""
    return _TIE_TOLERANCE * float(np.abs(utilities).max())


def find_optimal_actions(expected: np.ndarray, utilities: np.ndarray) -> np.ndarray:
    """A mask of the actions (last axis) that attain the maximum of `expected`."""
    return expected >= expected.max(axis=-1, keepdims=True) - compute_tie_tolerance(utilities)


def update(prior: Labelled, likelihood: Labelled) -> pd.Series:
    """Bayes' rule: each condition's posterior probability.

    Parameters
    ----------
    prior
        Each condition's prior probability. These must sum to one.
    likelihood
        The evidence's probability or density under each condition. Only their ratios matter.

    Examples
    --------
    >>> update({"yes": 0.65, "no": 0.35}, {"yes": 8.97179e-12, "no": 1.85685e-11}).round(5)
    yes    0.47294
    no     0.52706
    Name: probability, dtype: float64
    """
    conditions = to_single_row(prior, "prior").columns
    prior_probabilities = to_probabilities(prior, conditions, "prior")
    row = to_condition_matrix(to_single_row(likelihood, "likelihood"), conditions, "likelihood")[0]
    likelihoods = np.where(prior_probabilities > 0, check_non_negative(row, "likelihood"), 0)
    if not likelihoods.any():
        raise ValueError(
            "The likelihood is 0 for every condition that the prior allows, so the evidence is "
            "impossible. Check both."
        )
    unnormalized = prior_probabilities * (likelihoods / likelihoods.max())
    return pd.Series(unnormalized / unnormalized.sum(), index=conditions, name="probability")


def decide(utilities: pd.DataFrame, probabilities: Labelled) -> Decision:
    """Choose the action with the highest expected utility.

    Parameters
    ----------
    utilities
        The utility of each action (row) under each condition (column).
    probabilities
        Each condition's probability. These must sum to one.

    Examples
    --------
    >>> utilities = pd.DataFrame({"well": [10, 8], "ill": [0, 6]}, index=["wait", "treat"])
    >>> decide(utilities, {"well": 0.7, "ill": 0.3})
    Best action: treat (expected utility 7.4)
    """
    utility_values = to_utility_matrix(utilities)
    expected = utility_values @ to_probabilities(probabilities, utilities.columns, "probabilities")
    best = tuple(sorted(utilities.index[find_optimal_actions(expected, utility_values)], key=str))
    series = pd.Series(expected, index=utilities.index, name="expected utility")
    return Decision(best[0], series, best if len(best) > 1 else ())


def _compute_endpoint_utilities(
    utilities: pd.DataFrame, condition: Hashable, others: Labelled | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each action's expected utility when the condition's probability is 0, and when it is 1."""
    values = to_utility_matrix(utilities)
    tables.check_table(utilities, [condition])
    is_condition = np.array([name == condition for name in utilities.columns])
    other_conditions = utilities.columns[~is_condition]
    if others is not None:
        proportions = to_probabilities(others, other_conditions, "proportions in `others`")
    elif len(other_conditions) == 1:
        proportions = np.ones(1)
    else:
        raise ValueError(
            f"With {len(is_condition)} conditions, pass `others`: the probability of each "
            f"other condition, given that {condition!r} is false."
        )
    return values[:, ~is_condition] @ proportions, values[:, is_condition][:, 0]


def thresholds(
    utilities: pd.DataFrame, condition: Hashable, others: Labelled | None = None
) -> pd.DataFrame:
    """The interval of a condition's probability over which each action is best.

    Parameters
    ----------
    utilities
        As for `decide`.
    condition
        The condition whose probability moves from 0 to 1.
    others
        With three or more conditions, the others' probabilities given that `condition` is false.

    Returns
    -------
    DataFrame
        ``low`` and ``high`` for each action, in ascending order. Actions that are always tied have
        the same interval. A dominated action comes last, with both bounds missing.

    Examples
    --------
    >>> utilities = pd.DataFrame({"well": [10, 8], "ill": [0, 6]}, index=["wait", "treat"])
    >>> thresholds(utilities, "ill")
            low  high
    wait   0.00  0.25
    treat  0.25  1.00
    """
    at_zero, at_one = _compute_endpoint_utilities(utilities, condition, others)
    tolerance = compute_tie_tolerance(np.r_[at_zero, at_one])
    intervals = np.full((len(utilities), 2), np.nan)
    for action in range(len(utilities)):
        # The utility difference from each other action is linear, from `start` at 0 to `end` at 1.
        differences = np.array([at_zero[action] - at_zero, at_one[action] - at_one])
        start, end = np.where(np.abs(differences) > tolerance, differences, 0)
        if ((start < 0) & (end < 0)).any():
            continue
        low = (start[start < 0] / (start - end)[start < 0]).max(initial=0)
        high = (start[end < 0] / (start - end)[end < 0]).min(initial=1)
        if high - low > _MIN_INTERVAL_WIDTH:
            intervals[action] = low, high
    table = pd.DataFrame(intervals, index=utilities.index, columns=["low", "high"])
    return table.sort_values("low", kind="stable")


def chance_of_being_best(
    utilities: pd.DataFrame, frequencies: pd.DataFrame, weights: Any = None
) -> pd.Series:
    """The posterior probability that each action is optimal under the population's frequencies.

    This is a probabilistic sensitivity analysis. The action to take is still that of `decide`.

    Parameters
    ----------
    utilities
        As for `decide`.
    frequencies
        Posterior draws (rows) of each condition's frequency (columns) among such patients.
    weights
        The draws' weights, if they are unequal; a Series is matched by label. Actions that tie in
        a draw divide its weight equally.

    Examples
    --------
    >>> utilities = pd.DataFrame({"well": [10, 8], "ill": [0, 6]}, index=["wait", "treat"])
    >>> ill = np.array([0.1, 0.3, 0.4, 0.5])
    >>> chance_of_being_best(utilities, pd.DataFrame({"ill": ill, "well": 1 - ill})).to_dict()
    {'wait': 0.25, 'treat': 0.75}
    """
    values = to_utility_matrix(utilities)
    draws = normalize_probabilities(
        to_condition_matrix(frequencies, utilities.columns, "frequencies"), "frequencies"
    )
    if weights is not None:
        aligned = align_values(weights, frequencies.index, "weights", "frequencies")
        weights = check_non_negative(tables.to_float_array(aligned), "weights")
        if not weights.sum() > 0:
            raise ValueError(f"Give one weight for each of the {len(draws)} draws, not all 0.")
    is_optimal = find_optimal_actions(draws @ values.T, values)
    probabilities = np.average(
        is_optimal / is_optimal.sum(axis=1, keepdims=True), axis=0, weights=weights
    )
    return pd.Series(probabilities, index=utilities.index, name="chance of being best")


def plot_expected_utility(
    utilities: pd.DataFrame,
    condition: Hashable,
    others: Labelled | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each action's expected utility against a condition's probability.

    The upper envelope shows the best action.

    Parameters
    ----------
    utilities, condition, others
        As for `thresholds`.
    ax
        The axes to draw on. By default, those of a new figure.

    Examples
    --------
    >>> utilities = pd.DataFrame({"well": [10, 8], "ill": [0, 6]}, index=["wait", "treat"])
    >>> len(plot_expected_utility(utilities, "ill").lines)
    2
    """
    at_zero, at_one = _compute_endpoint_utilities(utilities, condition, others)
    ax = style.axes(ax)
    for index, action in enumerate(utilities.index):
        color = style.CYCLE[index % len(style.CYCLE)]
        ax.plot([0, 1], [at_zero[index], at_one[index]], color=color, label=style.label(action))
    ax.set(
        xlim=(0, 1), xlabel=f"Probability of {style.label(condition)}", ylabel="Expected utility"
    )
    ax.legend()
    return ax

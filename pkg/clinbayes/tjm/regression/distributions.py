"""An outcome's distribution given its predictors, in each posterior draw.

Arrays are [row, replicate, draw], and any axis of length one broadcasts.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import softmax

from clinbayes._core.roots import find_roots
from clinbayes.tjm.constants import MAX_STANDARD_VALUE, MIN_EXPONENT, TINY
from clinbayes.tjm.preprocessing.cells import Intervals, LevelSets
from clinbayes.tjm.regression.constants import MAX_SAMPLED_VALUE, POINT_HALF_WIDTH, QUANTILE_STEP


def get_contrasts(level_count: int) -> np.ndarray:
    """[output, level] each linear predictor's weight in each logit. Two levels need only one."""
    return np.eye(level_count)[int(level_count == 2) :]


def widen_points(cell: Intervals) -> np.ndarray:
    """[2, row] finite ends. An exact value becomes a narrow interval, so all cells have a mass."""
    ends = np.array(cell) + POINT_HALF_WIDTH * np.outer([-1, 1], cell.low == cell.high)
    return ends.clip(-MAX_STANDARD_VALUE, MAX_STANDARD_VALUE)


class Categorical(NamedTuple):
    """Multinomial logistic regression."""

    probabilities: np.ndarray  # [level, row, replicate, draw]

    @classmethod
    def from_locations(cls, locations: np.ndarray, level_count: int) -> Categorical:
        return cls(softmax(np.tensordot(get_contrasts(level_count).T, locations, 1), axis=0))

    def _restrict(self, cell: LevelSets) -> np.ndarray:
        return self.probabilities * cell.to_mask(len(self.probabilities)).T[..., None, None]

    def compute_masses(self, cell: LevelSets) -> np.ndarray:
        """The probability of each row's own cell."""
        return self._restrict(cell).sum(axis=0)

    def tabulate_masses(self, events: LevelSets) -> np.ndarray:
        """[event, ...] the probability of each of `events` in every row."""
        return np.tensordot(events.to_mask(len(self.probabilities)), self.probabilities, 1)

    def compute_quantiles(self, cell: LevelSets, levels: np.ndarray) -> np.ndarray:
        """The codes at the cumulative probabilities `levels`, given each row's cell."""
        cumulative = np.cumsum(self._restrict(cell), axis=0)
        return (cumulative[:-1] < (levels * cumulative[-1])[None]).sum(axis=0)


class Transformation(NamedTuple):
    """A conditional transformation model: P(Z > z) = (1 + v exp(t))^(-1 / v).

    t = (h(z) - location) / scale, and h is increasing and piecewise linear. With the frailty
    variance v near 0 the hazards are proportional, and with v = 1 the odds are.
    """

    location: np.ndarray
    scale: np.ndarray
    nodes: np.ndarray  # [node] on the outcome's standard scale
    heights: np.ndarray  # [node, draw] h at the nodes
    frailty_variance: np.ndarray  # [draw]

    def _transform(self, z: np.ndarray) -> np.ndarray:
        """[..., draw] h(z), extrapolated linearly."""
        segment = np.searchsorted(self.nodes[1:-1], z)
        fraction = (z - self.nodes[segment]) / np.diff(self.nodes)[segment]
        return self.heights[segment] + fraction[..., None] * np.diff(self.heights, axis=0)[segment]

    def compute_survival(self, z: np.ndarray) -> np.ndarray:
        """[..., row, replicate, draw] P(Z > z), for z [..., row]."""
        values = (self._transform(z)[..., None, :] - self.location) / self.scale
        values += np.log(self.frailty_variance)
        np.exp(values.clip(MIN_EXPONENT, -MIN_EXPONENT, out=values), out=values)
        np.divide(np.log1p(values, out=values), -self.frailty_variance, out=values)
        return np.exp(values.clip(MIN_EXPONENT, out=values), out=values)

    def compute_masses(self, cell: Intervals) -> np.ndarray:
        """The probability of each row's own cell, or the density at its exact value."""
        masses = np.subtract(*self.compute_survival(widen_points(cell)))
        return masses.clip(0) / _get_point_widths(cell)[:, None, None]

    def tabulate_masses(self, events: Intervals) -> np.ndarray:
        """[event, ...] the same for each of `events` in every row."""
        ends, (low, high) = np.unique(widen_points(events), return_inverse=True)
        survival = self.compute_survival(ends[:, None])
        masses = (survival[low] - survival[high]).clip(0)
        return masses / _get_point_widths(events)[:, None, None, None]

    def compute_quantiles(self, cell: Intervals, levels: np.ndarray) -> np.ndarray:
        """The standard values at the cumulative probabilities `levels`, given each row's cell."""
        start, stop = self.compute_survival(widen_points(cell)) if cell.is_known.any() else (1, 0)
        with np.errstate(divide="ignore", over="ignore"):
            hazard = -np.log(start + levels * (stop - start))
            t = np.log(np.expm1(self.frailty_variance * hazard) / self.frailty_variance)
        nodes = np.r_[-MAX_SAMPLED_VALUE, self.nodes, MAX_SAMPLED_VALUE]
        heights = self._transform(nodes)
        targets = (self.location + self.scale * t).clip(heights[0], heights[-1])
        # Each draw's heights are offset above the previous draw's, so one call inverts them all.
        offsets = np.cumsum(heights[-1] - heights[0] + 1) - heights[-1]
        z = np.interp(
            targets + offsets, (heights + offsets).T.ravel(), np.tile(nodes, len(offsets))
        )
        return z.clip(*np.array(cell)[..., None, None])

    def compute_pooled_quantiles(
        self, cell: Intervals, weights: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """[row, level] the quantiles of the weighted mixture over replicates and draws."""
        weights = np.broadcast_arrays(weights.clip(TINY), self.location)[0]
        location, scale = np.broadcast_arrays(self.location, self.scale, weights)[:2]

        def compute_pooled_survival(rows: np.ndarray, z: np.ndarray) -> np.ndarray:
            survival = self._replace(location=location[rows], scale=scale[rows]).compute_survival(z)
            return np.asarray(np.einsum("...ird,ird->...i", survival, weights[rows]))

        def evaluate(active: np.ndarray, z: np.ndarray) -> tuple[Any, Any, Any]:
            own = rows[active]
            left, right = compute_pooled_survival(own, z + QUANTILE_STEP * np.c_[[0, 1]])
            cdf = (start[own] - left) / totals[own]
            return cdf - targets[active], (left - right) / totals[own] / QUANTILE_STEP, 0.0

        ends, rows = widen_points(cell), np.arange(len(weights)).repeat(len(levels))
        start, stop = compute_pooled_survival(np.arange(len(weights)), ends)
        totals, targets = (start - stop).clip(TINY), np.tile(levels, len(weights))
        # The quantiles of one distribution with the average parameters are a near start.
        average = Transformation(
            location.mean(axis=(1, 2), keepdims=True),
            scale.mean(axis=(1, 2), keepdims=True),
            self.nodes,
            self.heights.mean(axis=1, keepdims=True),
            self.frailty_variance.mean(keepdims=True),
        )
        initial = average.compute_quantiles(cell, levels[:, None])
        return find_roots(evaluate, initial.ravel(), *ends[:, rows]).reshape(-1, len(levels))


def _get_point_widths(cell: Intervals) -> np.ndarray:
    return np.where(cell.low == cell.high, 2 * POINT_HALF_WIDTH, 1.0)

"""The transform from a numeric variate's original units to the mixture's standard scale.

Saved models hold these transforms, so they use only averages and quantized order statistics.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.special import ndtri

from clinbayes._core.disclosure import MIN_GROUP_SIZE, quantize
from clinbayes.tjm import constants


@dataclass(frozen=True)
class StandardScale:
    """z = (g(x) - centre) / unit, an increasing map onto the real line.

    The link g removes skew, so that components are not spent on it. With no open bound it is
    asinh((x - location) / width), or the identity if `width` is 0. With one, it is the inverse
    softplus of the distance to the bound over `width`, or its logarithm if `width` is 0. With two,
    it is a logit. Outside `linear_limits`, g is linear, so that heavy tails stay moderate in x.
    """

    centre: float = 0.0
    unit: float = 1.0
    location: float = 0.0
    width: float = 0.0
    open_low: float | None = None
    open_high: float | None = None
    linear_limits: tuple[float, float] = (-np.inf, np.inf)

    @property
    def open_bounds(self) -> list[tuple[int, float]]:
        """Each open bound, after the sign of x - bound."""
        bounds = ((1, self.open_low), (-1, self.open_high))
        return [(sign, bound) for sign, bound in bounds if bound is not None]

    def _apply_link(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """g(x) and its derivative."""
        if not self.open_bounds:
            if not self.width:
                return x, np.ones_like(x)
            ratio = (x - self.location) / self.width
            return np.arcsinh(ratio), 1 / (self.width * np.hypot(ratio, 1))
        y, slope = np.zeros_like(x), np.zeros_like(x)
        for sign, bound in self.open_bounds:
            distance = np.maximum(sign * (x - bound), 0.0)
            if self.width:  # log(exp(distance / width) - 1)
                y += sign * distance / self.width
                distance = -self.width * np.expm1(-distance / self.width)
            with np.errstate(divide="ignore", over="ignore"):
                y, slope = y + sign * np.log(distance / (self.width or 1)), slope + 1 / distance
        return y, slope

    def _invert_link(self, y: np.ndarray) -> np.ndarray:
        match self.open_bounds:
            case [(_, low), (_, high)]:
                return low + (high - low) * (1 + np.tanh(y / 2)) / 2
            case [(sign, bound)] if self.width:
                return bound + sign * self.width * np.logaddexp(0, sign * y)
            case [(sign, bound)]:
                return bound + sign * np.exp(sign * y)
        return self.location + self.width * np.sinh(y) if self.width else y

    def transform(self, x: np.ndarray) -> np.ndarray:
        clipped = np.clip(x, *self.linear_limits)
        y, slope = self._apply_link(clipped)
        with np.errstate(invalid="ignore"):
            y = np.where(x == clipped, y, y + slope * (x - clipped))
        return (y - self.centre) / self.unit

    def inverse_transform(self, z: np.ndarray) -> np.ndarray:
        y = self.centre + self.unit * z
        limits, slopes = self._apply_link(np.array(self.linear_limits))
        x = self._invert_link(np.clip(y, *limits))
        if np.isfinite(limits[0]):
            x = x + np.minimum(y - limits[0], 0) / slopes[0]
        if np.isfinite(limits[1]):
            x = x + np.maximum(y - limits[1], 0) / slopes[1]
        return x

    def compute_log_jacobian(self, x: np.ndarray) -> np.ndarray:
        """log dz/dx."""
        return np.log(self._apply_link(np.clip(x, *self.linear_limits))[1] / self.unit)

    def compute_extent(self, values: np.ndarray, step: float = 0.0) -> np.ndarray:
        """The minimum and maximum of `values` on the standard scale, rounded outward.

        With a `step`, several grid values give the same result, so it identifies neither extreme.
        """
        low, high = values.min(), values.max()
        if step:
            mean, width = values.mean(), MIN_GROUP_SIZE * step
            limit = -np.inf if self.open_low is None else min(low, self.open_low + step / 2)
            low = max(mean - width * np.ceil((mean - low) / width), limit)
            high = mean + width * np.ceil((high - mean) / width)
        z = self.transform(np.array([low, high]))
        return np.array([np.floor(z[0] - 0.01), np.ceil(z[1] + 0.01)])


def compute_normal_cutpoints(counts: np.ndarray) -> np.ndarray:
    """Cutpoints at which one normal gives each ordered level its smoothed proportion."""
    return constants.STANDARD_SD * ndtri(np.cumsum(counts + 0.5)[:-1] / (counts + 0.5).sum())


def fit_linear_scale(edges: np.ndarray, values: np.ndarray) -> StandardScale:
    """The linear scale that maps the outer `edges` to their normal cutpoints."""
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    low, high = compute_normal_cutpoints(counts)[[0, -1]]
    unit = np.ptp(edges) / (high - low)
    return StandardScale(centre=float(edges[0] - unit * low), unit=float(unit))


def _select_link(values: np.ndarray, default: StandardScale) -> StandardScale:
    """The link that maximizes the normal probability plot correlation of sorted `values`."""
    count = min(len(values), constants.MAX_QUANTILE_PLOT_POINTS)
    sample = values[((np.arange(count) + 0.5) / count * len(values)).astype(int)]
    sample[[0, -1]] = values[[0, -1]]  # an outlier must influence the choice
    distinct, first, ties = np.unique(sample, return_index=True, return_counts=True)
    if len(distinct) < constants.MIN_QUANTILE_PLOT_POINTS or len(default.open_bounds) == 2:
        return default
    normal_scores = ndtri((first + ties / 2) / len(sample))
    # Blends of two quantiles. They are quantized, since values on a grid could be solved for.
    pairs = np.quantile(distinct, [[0, 0.2, 0.45, 0.7, 0.9], [0.1, 0.3, 0.55, 0.8, 0.98]])
    blends = np.average(pairs, axis=0, weights=[math.pi, math.e])
    resolution = constants.QUANTILE_RESOLUTION * (blends[3] - blends[1])
    low, lower, median, upper, high = quantize(blends, values, resolution)
    candidates, iqr = [default], upper - lower
    if default.open_bounds:
        distance = abs(median - default.open_bounds[0][1])
        candidates += [replace(default, width=distance * ratio) for ratio in (2, 1, 1 / 2, 1 / 4)]
    else:
        for width in iqr * 2.0 ** np.arange(1, -6, -1):
            locations = low - width, high + width
            candidates += [StandardScale(location=location, width=width) for location in locations]
        candidates += [StandardScale(location=median, width=iqr * ratio) for ratio in (2, 1, 1 / 2)]

    def compute_correlation(scale: StandardScale) -> float:
        covariance = np.cov(scale.transform(distinct), normal_scores, aweights=ties)
        return float(np.round(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]), 3))

    return max(candidates, key=compute_correlation)


def fit_scale(
    values: np.ndarray,
    open_low: float | None,
    open_high: float | None,
    step: float = 0.0,
    select_link: bool = True,
    width: float = 0.0,
) -> StandardScale:
    """A scale on which `values` have a mean of 0 and an SD near 3."""
    values, scale = (
        np.sort(values),
        StandardScale(width=width, open_low=open_low, open_high=open_high),
    )
    scale = _select_link(values, scale) if select_link else scale
    y = scale.transform(values)
    iqr = max(abs(y[0]), 1.0)
    if np.ptp(y):
        # The ratio is rounded, since with one quartile at a floor the IQR is a person's value.
        ratio = max(np.ptp(np.quantile(y, [0.25, 0.75])) / y.std(), constants.MIN_IQR_TO_SD_RATIO)
        resolution = constants.QUANTILE_RESOLUTION
        iqr = y.std() * resolution * np.round(ratio / resolution)
    scale = replace(scale, centre=float(y.mean()), unit=float(iqr / constants.STANDARD_IQR))
    return add_linear_limits(scale, values, step)


def add_linear_limits(scale: StandardScale, values: np.ndarray, step: float) -> StandardScale:
    """A copy of `scale` that turns linear a little beyond `values`, except at an open bound."""
    margin = constants.LINEAR_TAIL_MARGIN * np.array([-1, 1])
    low, high = scale.inverse_transform(scale.compute_extent(values, step) + margin).tolist()
    limits = (
        low if scale.open_low is None else -np.inf,
        high if scale.open_high is None else np.inf,
    )
    return replace(scale, linear_limits=limits)

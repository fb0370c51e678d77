"""The scale and the follow-up of a right-censored variate, which is usually a time to an event."""

from dataclasses import replace

import numpy as np
import pandas as pd
lazy from scipy import stats

from clinbayes._core.disclosure import MIN_GROUP_SIZE
from clinbayes.tjm import constants
from clinbayes.tjm.preprocessing.transforms import StandardScale, add_linear_limits, fit_scale


def check_no_negative_times(column: pd.Series, times: np.ndarray) -> None:
    """Reject a few negative `times` among positive ones, which wrong dates produce."""
    is_negative = times < 0
    if 0 < is_negative.sum() <= constants.MAX_NEGATIVE_TIME_PROPORTION * np.isfinite(times).sum():
        row = is_negative.argmax()
        raise ValueError(
            f"{column.name!r} is censored like a time, but is {column.iloc[row]} in row "
            f"{column.index[row]}. Correct it. If the variate can be negative, pass "
            f"variates={{{column.name!r}: tjm.Numeric(low=-np.inf)}}."
        )


def compute_follow_up(values: np.ndarray, step: float) -> float:
    """The largest of `values`, rounded up so that it is no one person's unless several share it."""
    maximum = values.max()
    if (values == maximum).sum() >= MIN_GROUP_SIZE or not np.ptp(values):
        return float(maximum)
    resolution = max(10 ** np.floor(np.log10(np.ptp(values)) - 1), MIN_GROUP_SIZE * step)
    return float(f"{resolution * np.ceil(maximum / resolution):.15g}")


def _fit_time_scale(
    times: np.ndarray, is_censored: np.ndarray, bounds: tuple[float, float | None], step: float
) -> StandardScale:
    """The scale, within the open `bounds`, on which the Kaplan-Meier estimate is nearest normal.

    The recorded `times` alone would describe the study's follow-up more than the variate.
    """
    default = StandardScale(open_low=bounds[0], open_high=bounds[1])
    events, counts = np.unique(times[~is_censored], return_counts=True)
    if len(events) < constants.MIN_QUANTILE_PLOT_POINTS or bounds[1] is not None:
        return fit_scale(times, *bounds, step, select_link=False)
    cdf = stats.ecdf(stats.CensoredData.right_censored(times, is_censored)).cdf.evaluate(events)
    normal_scores = stats.norm.ppf((cdf + np.r_[0, cdf[:-1]]) / 2)
    mean_time = times[~is_censored].mean() - bounds[0]

    def compute_covariance(scale: StandardScale) -> np.ndarray:
        return np.cov(scale.transform(events), normal_scores, fweights=counts)

    def compute_correlation(scale: StandardScale) -> float:
        covariance = compute_covariance(scale)
        return float(np.round(covariance[0, 1] / np.sqrt(covariance.diagonal().prod()), 3))

    candidates = [replace(default, width=mean_time * r) for r in constants.TIME_WIDTH_RATIOS]
    scale = max(candidates, key=compute_correlation)
    slope = np.sqrt(np.divide(*compute_covariance(scale).diagonal()))
    centre = np.average(scale.transform(events) - slope * normal_scores, weights=counts)
    scale = replace(scale, centre=float(centre), unit=float(slope / constants.STANDARD_SD))
    return add_linear_limits(scale, times, step)


def select_time_scale(
    times: np.ndarray,
    is_right: np.ndarray,
    step: float,
    bounds: tuple[float, float],
    is_unsigned: bool,
) -> StandardScale:
    """The scale of a variate with a lower bound, whose rows `is_right` are censored."""
    (low, high), is_known = bounds, np.isfinite(times)
    times, is_right = times[is_known], is_right[is_known]
    # If the bound is a possible value, as day 0 is, the latent scale starts just below it.
    if times.min() == low or (step and not is_unsigned):
        shortest = (times[times > low] - low).min(initial=np.ptp(times) or 1.0)
        low -= (step or 2 ** np.floor(np.log2(shortest))) / 2
    open_high = high if not step and times.max() < high < np.inf else None
    return _fit_time_scale(times, is_right, (float(low), open_high), step)

"""The sigmoid model: its trajectories, its priors, and its likelihood given everyone's time.

Each patient has a latent time on a grid in (0, 1), with Beta-shaped frequencies. At time t a
biomarker has completed a fraction w = 1 / (1 + exp(-(t - midpoint) / width)) of its change, and
its event is the midpoint. Onset varies between people, which adds variance where w is steep.

A "time" axis starts with the healthy, for whom w = 0. Given everyone's time, the sufficient
statistics are `moments` (biomarker, 3, time): the count, sum and sum of squares of the inliers.
"""

import numpy as np

from clinbayes._core.jit import jit, jit_fastmath
from clinbayes._core.special import fast_exp, fast_log
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import logsumexp

# `curves` is shaped (biomarker + 1, CURVE_SIZE). Its last row holds the Beta's log parameters.
CURVE_SIZE = 6
MEAN, LOG_SD, SHIFT, LOG_SD_RATIO, MIDPOINT, LOG_WIDTH = range(CURVE_SIZE)
LOG_A, LOG_B = range(2)

type Variances = tuple[float, float, float]  # normal, abnormal, and (ONSET_SD / width)^2


def get_grid_size(marker_count: int) -> int:
    is_coarse = marker_count <= constants.MAX_COARSE_GRID_BIOMARKERS
    return constants.COARSE_TIME_COUNT if is_coarse else constants.FINE_TIME_COUNT


@jit
def compute_normal_log_density(value: float, prior: tuple[float, float]) -> float:
    return -0.5 * ((value - prior[0]) / prior[1]) ** 2


@jit
def is_in_support(curve: np.ndarray) -> bool:
    return 0 < curve[MIDPOINT] < 1 and curve[LOG_WIDTH] > constants.MIN_LOG_WIDTH


@jit
def compute_log_prior(curve: np.ndarray) -> float:
    """The log prior density of one biomarker's `curve`, up to a constant."""
    shift, ratio = curve[SHIFT], curve[LOG_SD_RATIO]
    scale = constants.SHIFT_SCALE * fast_exp(curve[LOG_SD])
    return (
        compute_normal_log_density(curve[MEAN], constants.CURVE_MEAN_PRIOR)
        + compute_normal_log_density(curve[LOG_SD], constants.LOG_SD_PRIOR)
        + compute_normal_log_density(curve[LOG_WIDTH], constants.LOG_WIDTH_PRIOR)
        + compute_normal_log_density(ratio, constants.LOG_SD_RATIO_TAPER)
        + compute_normal_log_density(shift, constants.SHIFT_TAPER)
        - fast_log((scale + shift**2 / scale) * (constants.LOG_SD_RATIO_SCALE**2 + ratio**2))
    )


@jit
def fill_progress(progress: np.ndarray, curve: np.ndarray) -> None:
    """Fill `progress` (time,) with w."""
    grid_size, rate = len(progress) - 1, fast_exp(-curve[LOG_WIDTH])
    odds, decay = fast_exp((curve[MIDPOINT] - 0.5 / grid_size) * rate), fast_exp(-rate / grid_size)
    progress[0] = 0.0
    for time in range(1, grid_size + 1):
        progress[time] = 1 / (1 + odds)
        odds *= decay


@jit
def compute_variances(curve: np.ndarray) -> Variances:
    normal = fast_exp(2 * curve[LOG_SD])
    abnormal = normal * fast_exp(2 * curve[LOG_SD_RATIO])
    return normal, abnormal, constants.ONSET_SD**2 * fast_exp(-2 * curve[LOG_WIDTH])


@jit
def interpolate_variance(w: float, shift: float, variances: Variances) -> float:
    return (1 - w) * variances[0] + w * variances[1] + (shift * w * (1 - w)) ** 2 * variances[2]


@jit
def fill_log_frequencies(log_frequencies: np.ndarray, log_a: float, log_b: float) -> None:
    """The log proportion of patients at each grid point: a Beta(a, b) density, normalized."""
    grid_size, a, b = len(log_frequencies), np.exp(log_a), np.exp(log_b)
    for point in range(grid_size):
        time = (point + 0.5) / grid_size
        log_frequencies[point] = (a - 1) * fast_log(time) + (b - 1) * fast_log(1 - time)
    log_total = logsumexp(log_frequencies)
    for point in range(grid_size):
        log_frequencies[point] -= log_total


@jit
def fill_trajectories(
    means: np.ndarray,
    sds: np.ndarray,
    log_frequencies: np.ndarray,
    progress: np.ndarray,
    curves: np.ndarray,
) -> None:
    """Fill `means` and `sds` (time, biomarker) and `log_frequencies`. `progress` is scratch."""
    for marker in range(len(curves) - 1):
        curve = curves[marker]
        fill_progress(progress, curve)
        variances = compute_variances(curve)
        for time in range(len(progress)):
            means[time, marker] = curve[MEAN] + curve[SHIFT] * progress[time]
            sds[time, marker] = np.sqrt(
                interpolate_variance(progress[time], curve[SHIFT], variances)
            )
    fill_log_frequencies(log_frequencies, curves[-1, LOG_A], curves[-1, LOG_B])


def compute_trajectories(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Means and SDs shaped (time, biomarker), and the patients' frequencies on the grid."""
    size = get_grid_size(len(curves) - 1)
    (means, sds), log_frequencies = np.empty((2, size + 1, len(curves) - 1)), np.empty(size)
    fill_trajectories(means, sds, log_frequencies, np.empty(size + 1), curves)
    return means, sds, np.exp(log_frequencies)


@jit_fastmath
def compute_log_likelihood(curve: np.ndarray, progress: np.ndarray, moments: np.ndarray) -> float:
    """One biomarker's log-likelihood at the first len(progress) times, up to a constant."""
    variances, normal_mean, shift, total = compute_variances(curve), curve[MEAN], curve[SHIFT], 0.0
    for time in range(len(progress)):
        mean = normal_mean + shift * progress[time]
        variance = interpolate_variance(progress[time], shift, variances)
        squares = moments[2, time] - mean * (2 * moments[1, time] - mean * moments[0, time])
        total += moments[0, time] * fast_log(variance) + squares / variance
    return -0.5 * total

"""R-hat, effective sample size (ESS) and Monte Carlo error, as in Vehtari et al. (2021).

R-hat is ArviZ's. Its ESS changes the process's warning filters while it runs, which would lose
other threads' warnings, so ESS is computed here, for all quantities at once.
"""

import numpy as np
lazy from arviz_stats.base import array_stats
lazy from scipy import fft, special, stats

_MIN_DRAW_COUNT = 4  # a chain; with fewer, its halves have no variance and no error is estimated


def _split_chains(traces: np.ndarray) -> np.ndarray:
    """Each half of each chain of `traces` [..., chain, draw] as a chain of its own."""
    half = traces.shape[-1] // 2
    return np.concatenate([traces[..., :half], traces[..., -half:]], axis=-2)


def _compute_ess(traces: np.ndarray) -> np.ndarray:
    """The ESS of the mean of `traces` [..., chain, draw], by Geyer's initial monotone sequence."""
    chain_count, draw_count = traces.shape[-2:]
    means, length = traces.mean(axis=-1, keepdims=True), fft.next_fast_len(2 * draw_count)
    power = (np.abs(fft.rfft(traces - means, length)) ** 2).mean(axis=-2)
    autocovariance = fft.irfft(power, length)[..., :draw_count] / draw_count
    within_variance = autocovariance[..., :1] * draw_count / (draw_count - 1)
    pooled_variance = autocovariance[..., :1] + means.var(axis=-2, ddof=1)
    autocorrelation = 1 - (within_variance - autocovariance) / pooled_variance
    autocorrelation[..., 0] = 1
    lag_count = 2 * max((draw_count - 1) // 2, 1)
    even = autocorrelation[..., :lag_count:2]
    pair_sums = even + autocorrelation[..., 1:lag_count:2]
    is_summed = np.logical_and.accumulate(pair_sums > 0, axis=-1)
    is_summed[..., -1] = False
    total = (np.minimum.accumulate(pair_sums, axis=-1) * is_summed).sum(axis=-1)
    # Of the first pair that is left out, the even lag still counts unless it is noise below zero.
    last_terms = np.where(pair_sums >= 0, even, np.maximum(even, 0))
    last_term = np.take_along_axis(last_terms, is_summed.sum(axis=-1, keepdims=True), -1)[..., 0]
    size = chain_count * draw_count
    return size / np.maximum(2 * total - 1 + last_term, 1 / np.log10(size))


def compute_diagnostics(traces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rank-normalized R-hat and bulk ESS of `traces` [chain, draw, quantity]."""
    # A quantity that is constant in all chains, such as a certain position, has converged.
    rhat = np.ones(traces.shape[2])
    ess = np.full(traces.shape[2], float(traces.shape[0] * traces.shape[1]))
    is_varying = np.ptp(traces, axis=(0, 1)) != 0
    if is_varying.any():
        varying = np.moveaxis(traces[:, :, is_varying], 2, 0).astype(float)
        halves = _split_chains(varying)
        ranks = stats.rankdata(halves.reshape(len(halves), -1), axis=1)
        normal_scores = special.ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4))  # Blom's
        with np.errstate(divide="ignore", invalid="ignore"):
            rhat[is_varying] = np.nan_to_num(array_stats.rhat(varying), nan=np.inf, posinf=np.inf)
            ess[is_varying] = np.nan_to_num(_compute_ess(normal_scores.reshape(halves.shape)))
    return rhat, ess


def compute_monte_carlo_error(traces: np.ndarray) -> np.ndarray:
    """The standard error of the mean of `traces` [..., chain, draw]."""
    if traces.shape[-1] < _MIN_DRAW_COUNT:
        return np.zeros(traces.shape[:-2])
    with np.errstate(divide="ignore", invalid="ignore"):
        ess = _compute_ess(_split_chains(traces))
        return np.nan_to_num(traces.std(axis=(-2, -1), ddof=1) / np.sqrt(ess))

"""The normal-inverse-chi-squared prior of one biomarker's two distributions, and its updates.

The abnormal distribution is centered on the normal one. Given its effect class e,

    abnormal variance ~ scaled inverse chi-squared(EFFECT_DFS[e], normal variance)
    abnormal mean     ~ N(normal mean, EFFECT_VARIANCE_RATIOS[e] * abnormal variance)
"""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit
from clinbayes._core.random import accept_proposal
from clinbayes._core.special import fast_exp, fast_log
from clinbayes.ebm.constants import (
    EFFECT_DFS,
    EFFECT_VARIANCE_RATIOS,
    NORMAL_MEAN_PRIOR_VARIANCE,
    NORMAL_VARIANCE_PRIOR_DF,
    NORMAL_VARIANCE_PRIOR_SCALE,
)
from clinbayes.ebm.sampler.step.state import KNOWN_EFFECT

type Moments = tuple[float, float, float]  # the count, sum and sum of squares of some values
type Gaussian = tuple[float, float]  # mean and SD
type Marginal = tuple[float, float, float]  # a log likelihood ratio; P(small), P(medium effect)

_PRIOR_SQUARES = NORMAL_VARIANCE_PRIOR_DF * NORMAL_VARIANCE_PRIOR_SCALE


@jit
def _center_moments(moments: Moments, mean: float) -> Moments:
    count, total, squares = moments
    return count, total - count * mean, max(squares - mean * (2 * total - count * mean), 0.0)


@jit
def compute_known_log_ratio(moments: Moments, normal: Gaussian, abnormal: Gaussian) -> float:
    """The log likelihood ratio, abnormal to normal, of values with these `moments`."""
    return (
        moments[0] * np.log(normal[1] / abnormal[1])
        + 0.5 * _center_moments(moments, normal[0])[2] / normal[1] ** 2
        - 0.5 * _center_moments(moments, abnormal[0])[2] / abnormal[1] ** 2
    )


@jit
def compute_marginal(moments: Moments, normal: Gaussian, log_normalizers: Moments) -> Marginal:
    """The same ratio with the abnormal distribution integrated out: a Student-t mixture."""
    (count, total, squares), variance = _center_moments(moments, normal[0]), normal[1] ** 2

    def compute_term(effect: int) -> float:
        scatter = squares - total * total / (count + 1 / EFFECT_VARIANCE_RATIOS[effect])
        df = EFFECT_DFS[effect]
        return log_normalizers[effect] - 0.5 * (df + count) * np.log(1 + scatter / (df * variance))

    small, medium, large = compute_term(0), compute_term(1), compute_term(2)
    maximum = max(max(small, medium), large)
    small, medium = np.exp(small - maximum), np.exp(medium - maximum)
    mass = small + medium + np.exp(large - maximum)
    return maximum + np.log(mass) + 0.5 * squares / variance, small / mass, medium / mass


@jit
def rescale_abnormal(
    normal: Gaussian, abnormal: Gaussian, effect: int, factor: float
) -> tuple[Gaussian, float]:
    """Moment matching: the abnormal distribution that preserves the patients' mean and variance
    when it covers 1 / `factor` as many. Also returns log(prior ratio x Jacobian)."""
    shift, variance, normal_variance = abnormal[0] - normal[0], abnormal[1] ** 2, normal[1] ** 2
    new_shift = factor * shift
    new_variance = factor * (variance + shift**2 - normal_variance) + normal_variance - new_shift**2
    if new_variance <= 0:
        return abnormal, -np.inf
    df, ratio = EFFECT_DFS[effect], EFFECT_VARIANCE_RATIOS[effect]
    log_prior_ratio = -0.5 * (
        (df + 3) * np.log(new_variance / variance)
        + (df * normal_variance + new_shift**2 / ratio) / new_variance
        - (df * normal_variance + shift**2 / ratio) / variance
    )
    return (normal[0] + new_shift, np.sqrt(new_variance)), log_prior_ratio + 2 * np.log(factor)


@jit
def _summarize_normal(overall: Moments, abnormal: Moments) -> Moments:
    """The regularized count, mean and log variance of the values that are not abnormal."""
    count = overall[0] - abnormal[0] + 1
    mean = (overall[1] - abnormal[1]) / count
    squares = max(overall[2] - abnormal[2] - count * mean * mean, 0.0)
    return count, mean, fast_log((squares + _PRIOR_SQUARES) / count)


@jit
def _compute_log_density(overall: Moments, mean: float, log_variance: float, sd: float) -> float:
    """The normal distribution's log prior, plus the log-likelihood of all values under it."""
    squares = _center_moments(overall, mean)[2] + _PRIOR_SQUARES
    power = (overall[0] + NORMAL_VARIANCE_PRIOR_DF) * log_variance
    return -0.5 * (power + squares / (sd * sd) + mean * mean / NORMAL_MEAN_PRIOR_VARIANCE)


@jit
def transport_normal(
    normal: Gaussian, overall: Moments, old: Moments, new: Moments
) -> tuple[Gaussian, float]:
    """A deterministic map of the normal distribution, as abnormal moments go from `old` to `new`.

    It preserves the distance, in standard errors, from the normal values' mean and log variance.
    Also returns log(Jacobian x prior ratio x likelihood ratio of all values under it).
    """
    before, after = _summarize_normal(overall, old), _summarize_normal(overall, new)
    log_variance, variance_scale = 2 * fast_log(normal[1]), np.sqrt(before[0] / after[0])
    mean_scale = variance_scale * fast_exp(0.5 * (after[2] - before[2]))
    mean = after[1] + mean_scale * (normal[0] - before[1])
    new_log_variance = after[2] + variance_scale * (log_variance - before[2])
    sd = fast_exp(0.5 * new_log_variance)
    log_ratio = _compute_log_density(overall, mean, new_log_variance, sd)
    log_ratio -= _compute_log_density(overall, normal[0], log_variance, normal[1])
    return (mean, sd), log_ratio + fast_log(variance_scale * mean_scale)


@jit
def sample_abnormal(
    moments: Moments, normal: Gaussian, marginal: Marginal, rng: Generator
) -> tuple[int, Gaussian]:
    """Conjugate draws given the abnormal values: the effect class, variance | class from a
    scaled inverse chi-squared distribution, and mean | variance from a normal one."""
    uniform = rng.random()
    effect = int(uniform > marginal[1]) + int(uniform > marginal[1] + marginal[2])
    count, total, squares = _center_moments(moments, normal[0])
    precision = count + 1 / EFFECT_VARIANCE_RATIOS[effect]
    scale = EFFECT_DFS[effect] * normal[1] ** 2 + (squares - total * total / precision)
    variance = 0.5 * scale / rng.standard_gamma(0.5 * (EFFECT_DFS[effect] + count))
    shift = total / precision + np.sqrt(variance / precision) * rng.standard_normal()
    return effect, (normal[0] + shift, np.sqrt(variance))


@jit
def sample_normal(
    moments: Moments,
    normal: Gaussian,
    abnormal: Gaussian,
    effect: int,
    direction: float,
    rng: Generator,
) -> Gaussian:
    """Metropolis-within-Gibbs given the normal values: mean | variance, then variance | mean.

    The mean is normal, truncated by `direction`. The variance's proposal is its conjugate
    posterior, and the acceptance ratio is that of the abnormal distribution's prior.
    """
    mean, variance, is_known = normal[0], normal[1] ** 2, effect == KNOWN_EFFECT
    coupling = 0.0 if is_known else 1 / (EFFECT_VARIANCE_RATIOS[effect] * abnormal[1] ** 2)
    precision = moments[0] / variance + 1 / NORMAL_MEAN_PRIOR_VARIANCE + coupling
    center = (moments[1] / variance + coupling * abnormal[0]) / precision
    proposed = center + rng.standard_normal() / np.sqrt(precision)
    if direction * (abnormal[0] - proposed) >= 0:
        mean = proposed
    scale = _PRIOR_SQUARES + _center_moments(moments, mean)[2]
    proposed = 0.5 * scale / rng.standard_gamma(0.5 * (NORMAL_VARIANCE_PRIOR_DF + moments[0]))
    log_ratio = np.log(proposed / variance) - (proposed - variance) / abnormal[1] ** 2
    if is_known or accept_proposal(0.5 * EFFECT_DFS[effect] * log_ratio, rng):
        variance = proposed
    return mean, np.sqrt(variance)

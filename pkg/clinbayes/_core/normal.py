"""The normal distribution on an interval: its mass, and draws from it."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from clinbayes._core.jit import jit_fastmath, jit_inline, jit_inline_strict
from clinbayes._core.special import fast_exp, fast_log

_HUGE = 1e100  # stands for infinity, whose arithmetic would give NaN
_MAX_NARROW_WIDTH = 0.3  # for the SDs near 1 that callers have, a wider interval usually fails
LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)


def _fit_scaled_tail_series() -> tuple[float, ...]:
    """Coefficients of P(Z > x) exp(x^2 / 2) / t in u = 2t - 1, where t = 1 / (1 + x / 4)."""

    def compute_exact(u: float) -> float:
        t = (u + 1) / 2
        x = 4 * (1 / t - 1)
        if x < 20:
            return 0.5 * math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2) / t
        fraction = x  # Laplace's continued fraction, where erfc would underflow
        for depth in range(20, 0, -1):
            fraction = x + depth / fraction
        return 1 / (fraction * math.sqrt(2 * math.pi) * t)

    return tuple(
        Chebyshev.interpolate(np.vectorize(compute_exact), 16).convert(kind=Polynomial).coef[::-1]
    )


_SERIES = np.array(_fit_scaled_tail_series())


@jit_inline
def compute_scaled_tail(x: float) -> float:
    """P(Z > x) exp(x^2 / 2), for x >= 0."""
    t = 1.0 / (1.0 + 0.25 * x)
    u = 2.0 * t - 1.0
    # Four interleaved Horner chains, which the processor overlaps, in place of one long chain.
    square, a, b, c, d = u * u, _SERIES[0], _SERIES[1], _SERIES[2], _SERIES[3]
    fourth = square * square
    for index in range(4, 16, 4):
        a, b = a * fourth + _SERIES[index], b * fourth + _SERIES[index + 1]
        c, d = c * fourth + _SERIES[index + 2], d * fourth + _SERIES[index + 3]
    return t * (((a * u + b) * square + (c * u + d)) * u + _SERIES[16])


@jit_inline
def _compute_upper_tail(x: float) -> tuple[float, float]:
    """P(Z > x) as exp(first) * second, so that it cannot underflow."""
    scaled, log_density = compute_scaled_tail(abs(x)), -0.5 * x * x
    return (log_density, scaled) if x > 0 else (0.0, 1.0 - scaled * fast_exp(log_density))


@jit_fastmath
def compute_log_masses(
    low: float, high: float, mean: np.ndarray, sd: np.ndarray, out: np.ndarray
) -> None:
    """log P(low < X < high) for many normals, accurate far into the tails and vectorized."""
    low, high = min(max(low, -_HUGE), _HUGE), min(max(high, -_HUGE), _HUGE)
    if low == -_HUGE or high == _HUGE:  # a tail, which is half the work
        sign, edge = (1.0, low) if high == _HUGE else (-1.0, high)
        for c in range(len(out)):
            log_scale, near_tail = _compute_upper_tail(sign * (edge - mean[c]) / sd[c])
            out[c] = log_scale + fast_log(near_tail)
        return
    for c in range(len(out)):
        inverse = 1.0 / sd[c]
        a, b = (low - mean[c]) * inverse, (high - mean[c]) * inverse
        near, far = max(a, -b), max(b, -a)  # mirrored so that the far end is on the right
        log_scale, near_tail = _compute_upper_tail(near)
        mode = max(near, 0.0)
        far_tail = compute_scaled_tail(far) * fast_exp(-0.5 * (far - mode) * (far + mode))
        out[c] = log_scale + fast_log(max(near_tail - far_tail, 1e-300))


@jit_fastmath
def try_narrow_log_masses(
    low: float, high: float, mean: np.ndarray, sd: np.ndarray, out: np.ndarray
) -> bool:
    """`compute_log_masses` in a third of the time, if the interval is narrow for every normal.

    It integrates the density's Taylor series about the midpoint, whose terms are Hermite
    polynomials. Returns False, with `out` undefined, if that would not give ten digits.
    """
    if not 0 < high - low < _MAX_NARROW_WIDTH:
        return False
    midpoint, half_width, failure_count = (low + high) / 2, (high - low) / 2, 0
    for c in range(len(out)):
        inverse = 1.0 / sd[c]
        z, h = (midpoint - mean[c]) * inverse, half_width * inverse
        zh, hh = z * h, h * h
        even, odd, series, factorial = 1.0, zh, 1.0, 1.0
        for n in range(2, 13, 2):  # even is He_n(z) h^n
            even = zh * odd - (n - 1) * hh * even
            odd = zh * even - n * hh * odd
            factorial *= n * (n + 1)
            series += even * (1 / factorial)
        out[c] = fast_log(2 * h * series) - 0.5 * z * z - LOG_SQRT_TWO_PI
        failure_count += zh * zh + 12 * hh > 2
    return failure_count == 0


@jit_fastmath
def compute_log_likelihoods(
    low: float, high: float, mean: np.ndarray, sd: np.ndarray, out: np.ndarray
) -> None:
    """`compute_log_masses`, or the log densities if the interval is a point."""
    if low < high:
        compute_log_masses(low, high, mean, sd, out)
        return
    for c in range(len(out)):
        out[c] = -0.5 * ((low - mean[c]) / sd[c]) ** 2 - fast_log(sd[c]) - LOG_SQRT_TWO_PI


@jit_inline
def compute_truncated_quantile(low: float, high: float, probability: float) -> float:
    """A quantile of the truncated standard normal, counted from the end nearer zero."""
    sign = 1.0 if high > -low else -1.0
    near, far = min(max(low, -high, -_HUGE), _HUGE), min(max(high, -low), _HUGE)
    log_scale, near_tail = _compute_upper_tail(near)
    mode = max(near, 0.0)
    far_tail = compute_scaled_tail(abs(far)) * fast_exp(-0.5 * (far - mode) * (far + mode))
    log_tail = log_scale + fast_log(max(near_tail + probability * (far_tail - near_tail), 1e-300))
    is_upper = log_tail < -math.log(2)
    log_tail = log_tail if is_upper else fast_log(max(1 - fast_exp(log_tail), 1e-300))
    # Hastings's approximation is within 0.003, and one Newton step on the log tail squares that.
    t = np.sqrt(-2 * log_tail)
    x = t - (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t))
    scaled = compute_scaled_tail(x)
    x += (fast_log(scaled) - 0.5 * x * x - log_tail) * scaled * math.sqrt(2 * math.pi)
    return sign * min(max(x if is_upper else -x, near), far)


@jit_inline_strict
def sample_truncated_normal(low: float, high: float, rng: np.random.Generator) -> float:
    """An exact standard normal draw between `low` and `high`, by Robert's rejection sampler."""
    sign = 1.0 if high > -low else -1.0
    near, far = max(low, -high), max(high, -low)
    mode = max(near, 0.0)
    while True:
        if (far - mode) * (far + mode) < 3.0:  # nearly flat: propose uniformly
            x = near + (far - near) * rng.random()
            log_deficit = 0.5 * (x - mode) * (x + mode)
        elif near < 0.3:  # holds much of the normal's mass: propose from it, or from its right half
            x = rng.standard_normal()
            x = abs(x) if near >= 0 else x
            log_deficit = 0.0
        else:  # a tail: propose from the best exponential
            rate = 0.5 * (near + math.sqrt(near * near + 4.0))
            x = near + rng.standard_exponential() / rate
            log_deficit = 0.5 * (x - rate) ** 2
        if near <= x <= far:
            if log_deficit == 0.0:
                break
            uniform = rng.random()
            if uniform < 1.0 - log_deficit or uniform < math.exp(-log_deficit):
                break
    return sign * x

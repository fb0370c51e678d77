"""Elementary functions that vectorize, and the Cholesky factorization, for use in kernels."""

from typing import Any

import numpy as np
from numpy import float32

from clinbayes._core.jit import jit, jit_inline, jit_inline_strict


@jit_inline
def fast_exp(x: float) -> float:
    """exp(x) to 13 digits in a form that vectorizes. x is clipped to [-700, 700]."""
    x = min(max(x, -700.0), 700.0)
    power = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - power * 0.6931471805599453
    series = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800)))
    series = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * series)))
    series = 1.0 + r * (1.0 + r * (0.5 + r * (1 / 6 + r * series)))
    # Adding 2^52 leaves the biased exponent in the low bits, with no float-to-integer conversion.
    exponent = np.float64(power + (2.0**52 + 1023.0)).view(np.int64)
    return float(series * np.int64(exponent << 52).view(np.float64))


@jit_inline
def fast_log(x: float) -> float:
    """log(x) to 13 digits in a form that vectorizes, for x from 1e-307 up."""
    bits = np.float64(x).view(np.int64)
    power = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    r = (mantissa - 1.0) / (mantissa + 1.0)
    s = r * r
    series = 1 / 9 + s * (1 / 11 + s * (1 / 13 + s * (1 / 15)))
    series = 1.0 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * series)))
    return float(np.int32(power) * 0.6931471805599453 + 2.0 * r * series)


@jit_inline_strict
def compute_exp_series(r: Any) -> Any:
    """exp(r) to six digits for |r| <= log(2) / 2, where `r` is a float32 or a SIMD vector."""
    square = r * r
    tail = (float32(1 / 24) + r * float32(1 / 120)) + square * float32(1 / 720)
    return (float32(1) + r) + square * ((float32(0.5) + r * float32(1 / 6)) + square * tail)


@jit
def cholesky(matrix: np.ndarray, size: int) -> None:
    """Overwrite the upper triangle of a leading block with U, such that U' U was the block."""
    for a in range(size):
        diagonal = matrix[a, a] = np.sqrt(max(matrix[a, a], 1e-30))
        for b in range(a + 1, size):
            matrix[a, b] /= diagonal
        for b in range(a + 1, size):
            multiple = matrix[a, b]
            for c in range(np.uint64(b), np.uint64(size)):
                matrix[b, c] -= multiple * matrix[a, c]

"""Counts as arrays: the nonzero cells, and the margins of each stratum."""

from typing import NamedTuple

import numpy as np

from clinbayes import tables
from clinbayes.signals import constants


class Cells(NamedTuple):
    """Nonzero counts in coordinate format, sorted by key and then by stratum.

    The key of a pair is exposure * event_count + event.
    """

    key: np.ndarray
    stratum: np.ndarray
    observed: np.ndarray


class Margins(NamedTuple):
    """Totals shaped (exposure, stratum), (event, stratum) and (stratum,)."""

    exposure: np.ndarray
    event: np.ndarray
    total: np.ndarray


def check_margin_size(exposure_count: int, event_count: int, stratum_count: int) -> None:
    """Raise ValueError if the dense margins would exceed their limit."""
    label = "margins, (products + events) x strata; put a continuous detail into bands"
    tables.check_size(label, (exposure_count + event_count) * stratum_count, constants.MAX_MARGINS)


def compute_expected(margins: Margins, exposure: np.ndarray, event: np.ndarray) -> np.ndarray:
    """E, the sum over strata of ni nj / N, for pairs sorted by exposure."""
    if len(margins.total) == 1:
        return margins.exposure[exposure, 0] * margins.event[event, 0] / margins.total[0]
    expected = np.empty(len(exposure))
    proportions = margins.exposure / np.maximum(margins.total, 1)
    starts = find_run_starts(exposure)
    for start, stop in zip(starts, np.append(starts, len(exposure))[1:], strict=True):
        # einsum sums in a fixed order, so equal pairs tie exactly; BLAS does not guarantee that.
        block = margins.event[event[start:stop]]
        expected[start:stop] = np.einsum("ps,s->p", block, proportions[exposure[start]])
    return expected


def split_keys(keys: np.ndarray, divisor: int) -> tuple[np.ndarray, np.ndarray]:
    """A faster `np.divmod`: NumPy vectorizes floor division by a scalar, but not divmod."""
    quotient = keys // divisor
    product = quotient * divisor
    return quotient, np.subtract(keys, product, out=product)


def radix_argsort(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of nonnegative integers. NumPy has a radix sort for 16-bit keys only."""
    shifts = range(0, int(keys.max(initial=1)).bit_length(), 16)
    return np.lexsort([(keys >> shift).astype(np.uint16) for shift in shifts])


def find_run_starts(sorted_keys: np.ndarray) -> np.ndarray:
    """The first index of each run of equal keys."""
    is_start = np.ones(len(sorted_keys), bool)
    is_start[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return np.flatnonzero(is_start)


def sum_by_key(sorted_keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and the sum of `values` for each."""
    starts = find_run_starts(sorted_keys)
    if len(starts) == len(values):
        return sorted_keys, values
    return sorted_keys[starts], np.add.reduceat(values, starts)


def sum_margins(cells: Cells, shape: tuple[int, int, int]) -> Margins:
    """The margins of a table shaped (exposure, event, stratum), as sums of its cells."""
    exposure_count, event_count, stratum_count = shape

    def sum_by_term(codes: np.ndarray, size: int) -> np.ndarray:
        keys = codes if stratum_count == 1 else codes * stratum_count + cells.stratum
        return np.bincount(keys, cells.observed, size * stratum_count).reshape(size, stratum_count)

    exposure, event = split_keys(cells.key, event_count)
    by_exposure = sum_by_term(exposure, exposure_count)
    return Margins(by_exposure, sum_by_term(event, event_count), by_exposure.sum(0))

"""The proportional reporting ratio (PRR) and the reporting odds ratio (ROR)."""

import numpy as np
import pandas as pd

from clinbayes._core.jit import jit
from clinbayes.signals import constants
from clinbayes.signals.counts import Counts, check_crude, select_pairs
from clinbayes.signals.sparse import Cells, Margins


def prr(counts: Counts, min_count: int = 1, min_margin: int = 1) -> pd.DataFrame:
    """Rank pairs by the lower 95% limit of the proportional reporting ratio.

    The PRR is the proportion of the product's reports that list the event, divided by that for all
    other products. Stratified counts give the Mantel-Haenszel ratio. Where a zero cell makes the
    ratio 0 or infinite, its other limit comes from adding 1/2 to each cell (Haldane's correction).
    Where it is 0 / 0, it is reported as 1, with limits 0 and infinity.

    Parameters
    ----------
    counts, min_count, min_margin
        As for `bcpnn`.

    Returns
    -------
    DataFrame
        Best first: `exposure`, `event`, `observed`, `expected`, `prr`, its limits `prr025` and
        `prr975`, and `signal` (prr025 > 1 and at least 3 reports).

    Examples
    --------
    >>> table = pd.DataFrame({"A": [4, 15], "Other": [3, 88]}, index=["rash", "Other"])
    >>> prr(Counts.from_matrix(table))[["prr", "prr025", "prr975"]].round(2).values.tolist()
    [[6.39, 1.55, 26.23]]
    """
    return _rank_by_ratio("prr", counts, min_count, min_margin)


def ror(counts: Counts, min_count: int = 1, min_margin: int = 1) -> pd.DataFrame:
    """Rank pairs by the lower 95% limit of the reporting odds ratio.

    This is `prr` with odds in place of proportions, and columns `ror`, `ror025` and `ror975`.

    Parameters
    ----------
    counts, min_count, min_margin
        As for `prr`.

    Examples
    --------
    >>> table = pd.DataFrame({"A": [4, 15], "Other": [3, 88]}, index=["rash", "Other"])
    >>> ror(Counts.from_matrix(table))[["ror", "ror025", "ror975"]].round(2).values.tolist()
    [[7.82, 1.59, 38.51]]
    """
    return _rank_by_ratio("ror", counts, min_count, min_margin)


def _rank_by_ratio(name: str, counts: Counts, min_count: int, min_margin: int) -> pd.DataFrame:
    pairs = select_pairs(counts, min_count, min_margin)
    if counts.strata is None:
        check_crude(counts, name.upper())
    ratio, low, high = _compute_ratios(
        pairs.exposure, pairs.event, pairs.counts.cells, pairs.counts.margins, name == "ror"
    )
    columns = {name: ratio, f"{name}025": low, f"{name}975": high}
    signal = (low > 1) & (pairs.observed >= constants.MIN_SIGNAL_COUNT)
    return pairs.rank_by(low, "ratio", **columns, signal=signal)


@jit
def _pool_strata(tables: np.ndarray, is_odds_ratio: bool) -> tuple[float, float, float]:
    """The numerator and denominator of the Mantel-Haenszel ratio, and the variance of its log.

    `tables` is shaped (stratum, 4), with rows (a, b, c, d). The variance is Greenland-Robins for a
    risk ratio and Robins-Breslow-Greenland for an odds ratio, whose notation r, s, p, q is used.
    """
    numerator = denominator = sum_pr = sum_cross = sum_qs = 0.0
    for k in range(len(tables)):
        a, b, c, d = tables[k, 0], tables[k, 1], tables[k, 2], tables[k, 3]
        scale = 1 / (a + b + c + d)
        if is_odds_ratio:
            r, s = a * d * scale, b * c * scale
            sum_pr += (a + d) * scale * r
            sum_cross += ((a + d) * s + (b + c) * r) * scale
            sum_qs += (b + c) * scale * s
        else:
            r, s = a * (c + d) * scale, c * (a + b) * scale
            sum_cross += (a * d * (a + b) + b * c * (c + d)) * scale**2
        numerator += r
        denominator += s
    variance = sum_cross / (numerator * denominator)
    if is_odds_ratio:
        variance = (sum_pr / numerator**2 + variance + sum_qs / denominator**2) / 2
    return numerator, denominator, variance


@jit
def _apply_haldane_correction(tables: np.ndarray) -> None:
    """Add 1/2 to each column of `tables`, (stratum, 4), split among strata in proportion to E."""
    expected, total_expected = np.empty(len(tables)), 0.0
    for k in range(len(tables)):
        a, b, c, d = tables[k, 0], tables[k, 1], tables[k, 2], tables[k, 3]
        expected[k] = (a + b) * (a + c) / (a + b + c + d)
        total_expected += expected[k]
    for k in range(len(tables)):
        for cell in range(4):
            tables[k, cell] += expected[k] / total_expected / 2


@jit
def _compute_interval(tables: np.ndarray, is_odds_ratio: bool) -> tuple[float, float, float]:
    """The pooled ratio of `tables`, (stratum, 4), and its 95% Wald limits on the log scale."""
    numerator, denominator, variance = _pool_strata(tables, is_odds_ratio)
    if numerator == 0 and denominator == 0:
        return 1.0, 0.0, np.inf
    ratio = numerator / denominator
    if numerator == 0 or denominator == 0 or variance == 0:
        _apply_haldane_correction(tables)
        numerator, denominator, variance = _pool_strata(tables, is_odds_ratio)
    centre, factor = numerator / denominator, np.exp(constants.Z_975 * np.sqrt(variance))
    return ratio, min(centre / factor, ratio), max(centre * factor, ratio)


@jit
def _compute_ratios(
    exposure: np.ndarray, event: np.ndarray, cells: Cells, margins: Margins, is_odds_ratio: bool
) -> np.ndarray:
    """Mantel-Haenszel ratios and their limits, shaped (3, pair), over the informative strata.

    `exposure` and `event` are codes shaped (pair,), in the same order as `cells`.
    """
    results, tables = np.empty((3, len(exposure))), np.empty((len(margins.total), 4))
    cell = 0
    for p in range(len(exposure)):
        key, table_count = exposure[p] * len(margins.event) + event[p], 0
        while cell < len(cells.key) and cells.key[cell] < key:
            cell += 1
        for s in range(len(margins.total)):
            n = 0.0
            if cell < len(cells.key) and cells.key[cell] == key and cells.stratum[cell] == s:
                n, cell = cells.observed[cell], cell + 1
            ni, nj = margins.exposure[exposure[p], s], margins.event[event[p], s]
            if 0 < ni < margins.total[s] and nj > 0:
                tables[table_count, 0], tables[table_count, 1] = n, ni - n
                tables[table_count, 2] = nj - n
                tables[table_count, 3] = margins.total[s] - ni - nj + n
                table_count += 1
        interval = _compute_interval(tables[:table_count], is_odds_ratio)
        results[0, p], results[1, p], results[2, p] = interval
    return results

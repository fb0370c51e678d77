"""Synthetic reports with planted signals and a confounder, for checking the measures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.validation import check_integer, create_rng
from clinbayes.signals import constants
from clinbayes.signals.readers.long_tables import read_reports
from clinbayes.signals.reports.reports import Reports

# The generating process that the docstring of `simulate` describes.
_CHILD_PROBABILITY, _SECOND_PRODUCT_PROBABILITY, _MEAN_EXTRA_EVENTS = 0.3, 0.2, 1.5
_FIRST_DAY, _DAY_COUNT = np.datetime64("2020-01-01", "s"), 1827  # five years
_BLOCK_SIZE = 500_000  # reports generated at a time, to bound the temporary arrays


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """Synthetic reports as long tables, and the ground truth for every pair.

    Attributes
    ----------
    exposures, events, details
        The tables that `read_reports` takes. The details are `date`, `age` and `sex`.
    truth
        Every `exposure` and `event`, whether a signal was `planted`, and whether the pair is
        `confounded`: both terms are more frequent in the same age group.
    """

    exposures: pd.DataFrame
    events: pd.DataFrame
    details: pd.DataFrame
    truth: pd.DataFrame

    @cached_property
    def reports(self) -> Reports:
        """The tables, loaded by `read_reports`."""
        return read_reports(self.exposures, self.events, self.details)

    def __repr__(self) -> str:
        return (
            f"{len(self.details):,} synthetic reports, with signals planted in "
            f"{self.truth['planted'].sum():,} of {len(self.truth):,} pairs."
        )

    def _repr_markdown_(self) -> str:
        return repr(self)


def simulate(
    reports: int = 20_000,
    *,
    exposures: int = 40,
    events: int = 200,
    planted: int = 100,
    ratio: float = 4.0,
    confounding: float = 5.0,
    seed: int | None = None,
) -> Simulation:
    """Simulate reports in which some products cause some events.

    Three reports in ten are about a child. Each lists one product, or one time in five draws a
    second, and draws 1 + Poisson(1.5) events. The kth product or event is about 1/k as common as
    the first. Every fourth one is more frequent in children, and the next one in adults.

    Parameters
    ----------
    reports, exposures, events
        The number of each.
    planted
        The number of randomly chosen pairs that are true signals.
    ratio
        The factor by which a product multiplies the weight of an event that is planted with it.
    confounding
        The ratio of an age-dependent term's weights in the two age groups; 1 for no confounding.
    seed
        The same seed gives the same reports.

    Examples
    --------
    >>> simulate(1000, seed=1)
    1,000 synthetic reports, with signals planted in 100 of 8,000 pairs.
    """
    check_integer(reports, "reports", 1, constants.MAX_SIMULATED_REPORTS)
    pair_count = check_integer(exposures, "exposures", 1) * check_integer(events, "events", 1)
    tables.check_size("pairs", pair_count, constants.MAX_LISTED_PAIRS)
    check_integer(planted, "planted", 0, pair_count)
    for name, factor in (("ratio", ratio), ("confounding", confounding)):
        if not 0 < factor < np.inf:
            raise ValueError(f"{name} must be a number above 0, not {factor!r}.")

    rng = create_rng(seed)
    signal = np.zeros((exposures, events), bool)
    signal.flat[rng.choice(signal.size, planted, replace=False)] = True
    product_cdfs = _stack_cdfs(_compute_weights(exposures, confounding))
    event_cdfs = _stack_cdfs(
        _compute_weights(events, confounding)[:, None] * np.where(signal, ratio, 1)
    )

    age = (rng.random(reports) >= _CHILD_PROBABILITY).astype(np.int8)
    blocks = []
    for start in range(0, reports, _BLOCK_SIZE):
        ids = np.arange(start, min(start + _BLOCK_SIZE, reports), dtype=np.int32)
        product_counts = 1 + (rng.random(len(ids)) < _SECOND_PRODUCT_PROBABILITY)
        product_ids = ids.repeat(product_counts)
        products = _sample_rows(product_cdfs, age[product_ids], rng)
        # Each event comes from one of its report's products, picked at random.
        event_report = (ids - start).repeat(1 + rng.poisson(_MEAN_EXTRA_EVENTS, len(ids)))
        cause = (product_counts.cumsum() - product_counts)[event_report] + rng.integers(
            product_counts[event_report]
        )
        rows = age[ids[event_report]].astype(np.int64) * exposures + products[cause]
        blocks.append(
            (product_ids, products, ids[event_report], _sample_rows(event_cdfs, rows, rng))
        )
    product_ids, products, event_ids, event_codes = map(np.concatenate, zip(*blocks, strict=True))

    drugs, event_names = _create_names("Drug", exposures), _create_names("Event", events)
    details = {
        "report": np.arange(reports, dtype=np.int32),
        "date": _FIRST_DAY + rng.integers(_DAY_COUNT, size=reports).astype("timedelta64[D]"),
        "age": pd.Categorical.from_codes(age, ["child", "adult"]),
        "sex": pd.Categorical.from_codes(rng.integers(2, size=reports, dtype=np.int8), ["F", "M"]),
    }
    truth = pd.MultiIndex.from_product([drugs, event_names], names=["exposure", "event"])
    is_confounded = (np.outer(_get_age_effects(exposures), _get_age_effects(events)) > 0) & (
        confounding != 1
    )
    exposure_column = pd.Categorical.from_codes(products, drugs)
    event_column = pd.Categorical.from_codes(event_codes, event_names)
    return Simulation(
        pd.DataFrame({"report": product_ids, "exposure": exposure_column}),
        pd.DataFrame({"report": event_ids, "event": event_column}),
        pd.DataFrame(details, copy=False),
        truth.to_frame(False).assign(planted=signal.ravel(), confounded=is_confounded.ravel()),
    )


def _create_names(prefix: str, size: int) -> list[str]:
    return [f"{prefix} {k + 1:0{len(str(size))}}" for k in range(size)]


def _get_age_effects(size: int) -> np.ndarray:
    """1 for a term that is more frequent in children, -1 for one in adults, and otherwise 0."""
    return np.resize([0, 0, 1, -1], size)


def _compute_weights(size: int, confounding: float) -> np.ndarray:
    """Weights shaped (age group, term)."""
    return confounding ** np.outer([0.5, -0.5], _get_age_effects(size)) / np.arange(1, size + 1)


def _stack_cdfs(weights: np.ndarray) -> np.ndarray:
    """Each row's CDF plus the row's index, so that one sorted array holds all the rows."""
    cdfs = weights.reshape(-1, weights.shape[-1]).cumsum(1)
    return cdfs / cdfs[:, -1:] + np.arange(len(cdfs))[:, None]


def _sample_rows(cdfs: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One categorical draw from each of `rows` of the stacked `cdfs`, by inverse transform."""
    indices = np.searchsorted(cdfs.ravel(), rows + rng.random(len(rows)))
    return (indices % cdfs.shape[1]).astype(np.int32)

"""A posterior predictive check of the biomarkers' rank correlations and distributions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from scipy.spatial.distance import squareform

from clinbayes.ebm import constants
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.preprocessing.columns import PATIENT, UNDIAGNOSED
from clinbayes.ebm.sampler.mixed.events import ORDINAL


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """How a cohort compares with cohorts drawn from a fit, and how stable its order is.

    Attributes
    ----------
    p_value
        The proportion of replicates whose discrepancy in rank correlations is at least as large.
    pairs
        Each pair's observed and predicted correlation, worst first.
    biomarkers
        A row a biomarker, worst first. `correlation_error` is the observed less the predicted
        correlation with its worst `partner`, and `distribution_error` is the same for the
        proportion of people below its worst quantile. `z` is its largest error in the replicates'
        SDs, and `misfit` is true if 95% of replicates have no such `z` in any biomarker.
    stability
        A row an event: its `position` in the fit's order, the `low` and `high` positions among
        bootstrap refits, and the proportion of refits that leave it `unchanged`. It is empty if
        no resample was fitted.

    Examples
    --------
    >>> from clinbayes import ebm
    >>> data = ebm.simulate(order=["AB", "ADAS", "MMSE"], seed=1).data
    >>> ebm.fit(data, diseased="diseased", seed=1).check(data).stability["position"].to_dict()
    {'AB': 1, 'ADAS': 2, 'MMSE': 3}
    """

    p_value: float
    pairs: pd.DataFrame
    biomarkers: pd.DataFrame
    stability: pd.DataFrame

    @property
    def fits(self) -> bool:
        """Whether `p_value` is at least 0.05: a convention, and not a false positive rate."""
        return self.p_value >= constants.SIGNIFICANCE_LEVEL

    def __repr__(self) -> str:
        comparison = "resemble" if self.fits else "differ from"
        lines = [f"Correlations {comparison} the replicates' (predictive p = {self.p_value:.3f})."]
        lines += [
            f"Misfit in {row.Index}: correlation with {row.partner} off by "
            f"{row.correlation_error:+.2f}, distribution function by {row.distribution_error:+.2f}."
            for row in self.biomarkers[self.biomarkers["misfit"]].itertuples()
        ]
        if len(unchanged := self.stability["unchanged"]):
            lines.append(
                f"An event keeps its position in {unchanged.mean():.0%} of resamples on average, "
                f"and the least stable in {unchanged.min():.0%}."
            )
        return "\n".join(lines)


def _compute_correlations(values: np.ndarray) -> np.ndarray:
    """Spearman's correlation of each pair; a missing value takes the middle rank."""
    ranks = pd.DataFrame(values.T).rank().to_numpy()
    centered = np.nan_to_num(ranks - ((~np.isnan(ranks)).sum(axis=0) + 1) / 2)
    products = centered.T @ centered
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-12))
    return (products / np.outer(norms, norms))[np.triu_indices(len(values), 1)]


def _match_ties(replicate: np.ndarray, values: np.ndarray, sorted_values: np.ndarray) -> np.ndarray:
    """The observed values in the replicate's rank order, so missing values and ties match."""
    matched = np.empty_like(values)
    np.put_along_axis(matched, np.argsort(replicate + 0 * values), sorted_values, axis=1)
    return matched


def _compute_distribution(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The proportion of measured `values` below `points` (biomarker, point). Ties count half."""
    signs = np.nansum(np.sign(points[:, :, None] - values[:, None]), axis=-1)
    return (1 + signs / np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)) / 2


def _tabulate_biomarkers(
    errors: np.ndarray, z_scores: np.ndarray, threshold: float, names: Sequence[Hashable]
) -> pd.DataFrame:
    """`errors` and `z_scores` hold the pairs' correlations, then each biomarker's quantiles."""
    rows, pair_count = np.arange(len(names)), len(names) * (len(names) - 1) // 2
    magnitudes = np.abs(z_scores)
    pair_indices = squareform(np.arange(pair_count))
    partners = (squareform(magnitudes[:pair_count]) - np.eye(len(names))).argmax(axis=1)
    point_indices = np.arange(pair_count, len(errors)).reshape(len(names), -1)
    pairs = pair_indices[rows, partners]
    points = point_indices[rows, np.abs(errors[point_indices]).argmax(axis=1)]
    z = np.maximum(magnitudes[pairs], magnitudes[point_indices].max(axis=1))
    columns = {
        "partner": [names[index] for index in partners],
        "correlation_error": errors[pairs],
        "distribution_error": errors[points],
        "z": z,
        "misfit": z > threshold,
    }
    table = pd.DataFrame(columns, pd.Index(names, name="biomarker"))
    return table.sort_values("z", ascending=False, kind="stable")


def run_predictive_check(
    posterior: Posterior,
    values: np.ndarray,
    groups: np.ndarray,
    names: Sequence[Hashable],
    rng: np.random.Generator,
) -> tuple[float, pd.DataFrame, pd.DataFrame]:
    """The `p_value`, `pairs` and `biomarkers` of a `Check`, from one visit a person."""
    group = PATIENT if PATIENT in groups else UNDIAGNOSED
    values = values[:, groups == group]
    gaps = np.full(values.shape[1], np.nan)
    is_ordinal = posterior.layout.kinds[:, None] == ORDINAL if posterior.layout else False
    if values.shape[1] < constants.MIN_CHECK_SIZE:
        raise ValueError(
            f"The check needs at least {constants.MIN_CHECK_SIZE} people who are not controls."
        )
    sorted_values, statistics = np.sort(values), []
    points = pd.DataFrame(values.T).quantile(constants.CHECK_QUANTILES, interpolation="nearest")
    points = points.to_numpy().T
    for draw in np.linspace(0, len(posterior) - 1, constants.REPLICATE_COUNT).astype(int):
        cohort = posterior.sample_group(draw, gaps, group, rng)
        matched = _match_ties(cohort, values, sorted_values)
        correlations = _compute_correlations(np.where(is_ordinal, cohort + 0 * values, matched))
        statistics.append(
            np.append(correlations, _compute_distribution(cohort + 0 * values, points))
        )
    observed = np.append(_compute_correlations(values), _compute_distribution(values, points))
    predicted, sds = np.mean(statistics, axis=0), np.std(statistics, axis=0) + 1e-12
    z_scores, replicated = (observed - predicted) / sds, (statistics - predicted) / sds
    first, second = (
        [names[index] for index in side.tolist()] for side in np.triu_indices(len(names), 1)
    )
    count = len(first)
    pairs = pd.DataFrame(
        {
            "first": first,
            "second": second,
            "observed": observed[:count],
            "predicted": predicted[:count],
            "z": z_scores[:count],
        }
    )
    is_more_extreme = (replicated[:, :count] ** 2).sum(axis=1) >= (z_scores[:count] ** 2).sum()
    threshold = np.quantile(np.abs(replicated).max(axis=1), 1 - constants.SIGNIFICANCE_LEVEL)
    return (
        float((is_more_extreme.sum() + 1) / (constants.REPLICATE_COUNT + 1)),
        pairs.sort_values("z", key=abs, ascending=False, ignore_index=True),
        _tabulate_biomarkers(observed - predicted, z_scores, threshold, names),
    )

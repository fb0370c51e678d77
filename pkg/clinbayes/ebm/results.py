"""The result objects of `fit` and `fit_subtypes`: summaries, staging and saving."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clinbayes._core import mcmc
from clinbayes._core.disclosure import check_disclosures
from clinbayes._core.display import escape, show
from clinbayes._core.validation import check_integer, create_rng
from clinbayes.ebm import constants, replication
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.predictive_check import Check
from clinbayes.ebm.preprocessing import options
from clinbayes.ebm.preprocessing.columns import (
    CONTROL,
    PATIENT,
    ColumnSpec,
    Table,
    check_missing_codes,
    encode_groups,
)
from clinbayes.ebm.preprocessing.transforms import Standardizer
from clinbayes.ebm.preprocessing.visits import find_first_visits
from clinbayes.ebm.sampler.mixed.events import (
    CONTINUOUS,
    ORDINAL,
    Z_SCORE,
    EventLayout,
    clip_scores,
)
from clinbayes.tables import check_observed
lazy from clinbayes.ebm import serialization  # lazy, because it imports this module


def _find_quantile_index(probabilities: np.ndarray, level: float) -> np.ndarray:
    """The first column, counting from 0, at which each row's cumulative sum reaches `level`."""
    return (probabilities.cumsum(axis=-1) < level - 1e-9).sum(axis=-1)


def _mask_integers(values: np.ndarray, is_missing: np.ndarray) -> Any:
    """`values` with <NA> where `is_missing`. The dtype is nullable only if one is missing."""
    return pd.arrays.IntegerArray(values, is_missing.copy()) if is_missing.any() else values


def _summarize_draws(draws: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """The mean and 95% credible interval of each column of `draws`."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
    return pd.DataFrame({"mean": draws.mean(axis=0), "low": low, "high": high}, index)


@dataclass(frozen=True, repr=False, eq=False)
class EventFit:
    """What `Fit` and `SubtypeFit` share."""

    columns: ColumnSpec
    standardizer: Standardizer
    events: list[Hashable]
    posterior: Posterior
    position_probabilities: np.ndarray  # (subtype, event, position), from every draw
    precedence_probabilities: np.ndarray  # (subtype, event, event)
    subtype_proportions: np.ndarray
    convergence: mcmc.Convergence
    traces: np.ndarray | None = None  # (chain, draw, quantity); never saved
    disclosures: tuple[str, ...] = ()  # the reasons why `save` raises, if any
    difference_p_value: float | None = None  # None in a file that was saved without it

    @property
    def has_difference(self) -> bool:
        """Whether the patients detectably differ from the controls. If not, the order is noise.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> ebm.fit(ebm.simulate(seed=1).data, diseased="diseased", seed=1).has_difference
        True
        """
        p_value = self.difference_p_value
        return p_value is None or p_value < constants.DIFFERENCE_SIGNIFICANCE_LEVEL

    @property
    def converged(self) -> bool:
        """Whether every monitored quantity has R-hat at most 1.01 and ESS at least 400."""
        return self.convergence.converged

    def diagnostics(self) -> pd.DataFrame:
        """R-hat and effective sample size of each monitored quantity."""
        return self.convergence.table()

    @property
    def progression(self) -> str:
        """The event type: "sudden", "gradual", or "z-score" if any biomarker is one."""
        return self.posterior.progression

    @property
    def distributions(self) -> pd.DataFrame:
        """Each continuous biomarker's normal and abnormal mean and SD, in its own units.

        Where skew was corrected, they are the median and half the central 68% range.
        """
        medians = self._median_parameters
        median, low, high = (
            self.standardizer.inverse_transform(medians[:, ::2] + z * medians[:, 1::2])
            for z in (0, -1, 1)
        )
        values = np.stack([median, (high - low) / 2], axis=-1).reshape(-1, 4)
        index = pd.Index(self.columns.biomarkers, name="biomarker")
        table = pd.DataFrame(values, index, options.PARAMETER_NAMES)
        table = table.assign(direction=self._directions, skewed=self.standardizer.curvature != 0)
        markers = self._layout.markers[self._rank_events(0)]
        return table.iloc[markers[self._layout.kinds[markers] == CONTINUOUS]]

    @property
    def accuracies(self) -> pd.DataFrame:
        """The probability that each true level of each ordinal biomarker is recorded correctly.

        For a symptom, these are its specificity and its sensitivity.

        Returns
        -------
        DataFrame
            By biomarker and level: the `mean`, and the 95% credible interval `low` to `high`.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> ratings = dict.fromkeys(["falls", "rigidity", "tremor"], [0.9, 0.8])
        >>> data = ebm.simulate(1000, ratings=ratings, seed=1).data
        >>> fit = ebm.fit(data, "diseased", list(ratings), seed=1)
        >>> fit.accuracies.loc["falls", "mean"].round(1).to_dict()
        {0: 0.9, 1: 0.8}
        """
        if not self.columns.ordinal_levels:
            raise ValueError("This fit has no ordinal biomarker. See distributions.")
        draws, parts = self.posterior.draws["level_probabilities"], {}
        for name, levels in self.columns.ordinal_levels.items():
            marker, codes = self._get_marker_index(name), np.arange(len(levels))
            index = pd.Index(levels[:: int(self.standardizer.sd[marker])], object, name="level")
            parts[name] = _summarize_draws(draws[:, marker, codes, codes], index)
        return pd.concat(parts, names=["biomarker"])

    @property
    def durations(self) -> pd.DataFrame:
        """The mean time spent in each stage but the last, in the unit of the fit's `time`.

        Returns
        -------
        DataFrame
            By stage, and subtype if any: the `mean`, and the 95% credible interval `low` to `high`.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> data = ebm.simulate(600, order=["AB", "MMSE"], visits=4, durations=2, seed=1).data
        >>> fit = ebm.fit(data, "diseased", participant="participant", time="time", seed=1)
        >>> fit.durations.loc[1].round().tolist()
        [2.0, 2.0, 2.0]
        """
        if "durations" not in self.posterior.draws:
            raise ValueError("Durations need patients' repeat visits: pass participant= and time=.")
        index = pd.RangeIndex(len(self.events), name="stage")
        by_subtype = enumerate(self.posterior.draws["durations"].swapaxes(0, 1), 1)
        return self._join_subtypes({n: _summarize_draws(draws, index) for n, draws in by_subtype})

    @property
    def uninformative(self) -> list[Hashable]:
        """Events that may well change nothing, so that their positions mean little."""
        layout, draws = self._layout, self.posterior.draws
        kinds = layout.kinds[layout.markers]
        effect_size = np.full((len(self.posterior), len(self.events)), np.inf)
        if CONTINUOUS in kinds:
            mean, sd, abnormal_mean, abnormal_sd = self._parameters.transpose(2, 0, 1)
            sizes = np.hypot((abnormal_mean - mean) / sd, np.sqrt(2) * np.log(abnormal_sd / sd))
            effect_size[:, kinds == CONTINUOUS] = sizes[:, layout.kinds == CONTINUOUS]
        for event in np.flatnonzero(kinds == ORDINAL):
            marker, level = layout.markers[event], int(layout.thresholds[event])
            rows = draws["level_probabilities"][:, marker, level - 1 : level + 1]
            overlaps = np.sqrt(rows.prod(axis=1))[:, : np.diff(layout.bounds)[marker] + 1]
            effect_size[:, event] = 2 * np.arccos(overlaps.sum(axis=1).clip(max=1))  # Cohen's h
        probabilities = (effect_size < constants.MIN_EFFECT_SIZE).mean(axis=0)
        is_uninformative = (probabilities > constants.SIGNIFICANCE_LEVEL) | (
            not self.has_difference
        )
        return [self.events[event] for event in self._rank_events(0) if is_uninformative[event]]

    def densities(self, biomarker: Hashable, table: Table | None = None) -> pd.DataFrame:
        """One continuous biomarker's normal and abnormal densities.

        Parameters
        ----------
        biomarker
            Its name.
        table
            Weights each density by the proportion of its measured people who are before, or after,
            the event. That uses the fit's diagnosis column, where the table has it.

        Returns
        -------
        DataFrame
            The densities on a grid in the biomarker's units. Without `table`, each has area 1.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> data = ebm.simulate(order=["AB", "MMSE"], seed=1).data
        >>> fit = ebm.fit(data, diseased="diseased", seed=1)
        >>> list(fit.densities("AB"))
        ['normal', 'abnormal']
        """
        marker = self._get_marker_index(biomarker)
        if self._layout.kinds[marker] == ORDINAL:
            raise ValueError(f"{biomarker!r} is ordinal, so it has no density. See accuracies.")
        if self._layout.kinds[marker] == Z_SCORE:
            raise ValueError(
                f"Z-score events have no fitted distributions: {biomarker!r} has SD 1."
            )
        draws = self._parameters[:, marker]
        low, high = (bound[marker] for bound in self._compute_bounds(constants.DENSITY_GRID_SDS))
        grid = np.linspace(low, high, constants.DENSITY_GRID_SIZE)
        units = self.standardizer.inverse_transform(
            np.tile(grid, (len(self.columns.biomarkers), 1))
        )[marker]
        means, sds = draws[:, ::2], draws[:, 1::2]
        curves = (np.exp(-0.5 * ((grid[:, None, None] - means) / sds) ** 2) / sds).mean(axis=1)
        if table is not None:
            wide, values, groups = self._standardize(table)
            check_observed(wide[biomarker])
            people = ~np.isnan(values[marker])
            after = self.posterior.compute_event_proportion(
                values[:, people], groups[people], self._layout.bounds[marker]
            )
            curves *= [1 - after, after]
        result = pd.DataFrame(curves, pd.Index(units, name=biomarker), ["normal", "abnormal"])
        return result.mul(np.gradient(grid, units) / np.sqrt(2 * np.pi), axis=0)

    def adjusted(self, table: Table) -> pd.DataFrame:
        """The biomarkers as they would be with the controls' average covariates.

        Parameters
        ----------
        table
            As in `stage`.

        Returns
        -------
        DataFrame
            A column a biomarker, in its own units.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> data = ebm.simulate(order=["AB", "MMSE"], seed=1).data
        >>> fit = ebm.fit(data, diseased="diseased", seed=1)
        >>> fit.adjusted(data).shape
        (200, 2)
        """
        wide = self.columns.read_table(table, None)
        return self.columns.decode_values(wide, self._adjust(wide))

    def stage_probabilities(
        self, table: Table, diseased: Hashable | None = None, prior: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """Each visit's probability of each stage.

        Parameters
        ----------
        table, diseased, prior
            As in `stage`.

        Returns
        -------
        DataFrame
            A row a visit, and a column for each stage from 0 to N.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> data = ebm.simulate(order=["AB", "MMSE"], seed=1).data
        >>> fit = ebm.fit(data, diseased="diseased", seed=1)
        >>> int(fit.stage_probabilities({"AB": 150, "MMSE": 28}).iloc[0].idxmax())
        1
        """
        index, by_stage, *_ = self._classify(table, diseased, prior)
        return pd.DataFrame(by_stage, index, pd.RangeIndex(by_stage.shape[1], name="stage"))

    def stage(
        self, table: Table, diseased: Hashable | None = None, prior: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """Stage one person or thousands.

        Parameters
        ----------
        table
            Wide or long, with the fit's biomarkers and covariates, or a dict for one person.
            Values may be missing. If it has the fit's `participant` and `time`, each visit is
            staged with that person's earlier and later visits.
        diseased
            A column of diagnoses, labelled as in the fit. By default none is used.
        prior
            Weights of the stages 0 to N, in place of the fitted cohort's proportions. With
            repeat visits, they apply to each person's first.

        Returns
        -------
        DataFrame
            One row a visit: the median `stage`, its 95% credible interval from `low` to `high`,
            and `outlier`, true if a value is so extreme that it should be checked. With subtypes,
            also the likeliest `subtype` and its `probability`, which are missing at stage 0. A
            person with no values has no stage or subtype. Such columns have dtype Int64.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> data = ebm.simulate(order=["AB", "MMSE"], seed=1).data
        >>> fit = ebm.fit(data, diseased="diseased", seed=1)
        >>> fit.stage({"AB": 150, "MMSE": 20})["stage"].tolist()
        [2]
        """
        index, by_stage, by_subtype, is_outlier, is_empty = self._classify(table, diseased, prior)
        levels = {"stage": 0.5, "low": 0.025, "high": 0.975}
        stages = {name: _find_quantile_index(by_stage, level) for name, level in levels.items()}
        result = {name: _mask_integers(values, is_empty) for name, values in stages.items()}
        if isinstance(self, SubtypeFit):
            is_unknown = is_empty | (stages["stage"] == 0)  # no event distinguishes the subtypes
            result["subtype"] = _mask_integers(by_subtype.argmax(axis=1) + 1, is_unknown)
            result["probability"] = np.where(is_unknown, np.nan, by_subtype.max(axis=1))
        return pd.DataFrame({**result, "outlier": is_outlier}, index)

    def check(
        self, table: pd.DataFrame, seed: int | None = 1, resamples: int = constants.RESAMPLE_COUNT
    ) -> Check:
        """A posterior predictive check of `table`, and the order's stability in its resamples.

        People who follow different orders weaken, or reverse, the correlations that one order
        implies. The predictive check leaves out controls, where the table has the fit's diagnosis
        column, and follow-up visits.

        Parameters
        ----------
        table
            Wide or long.
        seed
            Makes the check repeatable.
        resamples
            How many short refits to bootstrap resamples of the people; 0 skips them.

        Returns
        -------
        Check
            Which biomarkers misfit, and how far each event moves.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> data = ebm.simulate(order=["AB", "MMSE"], seed=1).data
        >>> fit = ebm.fit(data, diseased="diseased", seed=1)
        >>> fit.check(data, resamples=0).fits
        True
        """
        resamples = check_integer(resamples, "resamples", 0)
        return replication.check_fit(self, table, resamples, create_rng(seed))

    def simulate_replicate(self, table: pd.DataFrame, seed: int | None = None) -> pd.DataFrame:
        """A posterior predictive replicate of `table`, from one random posterior draw.

        Parameters
        ----------
        table
            Wide or long. Each person keeps their covariates, any diagnosis and their missing
            values, and gets a new stage and new measurements.
        seed
            Makes the replicate repeatable.

        Returns
        -------
        DataFrame
            A copy of `table` with simulated biomarkers in its own units, which are not rounded.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> data = ebm.simulate(order=["AB", "MMSE"], seed=1).data
        >>> ebm.fit(data, diseased="diseased", seed=1).simulate_replicate(data, seed=1).shape
        (200, 3)
        """
        return replication.replicate_table(self, table, create_rng(seed))

    def save(self, path: str | Path) -> None:
        """Write the fit, with no participant's row, id or stage, for `ebm.load`.

        Raises `ValueError` if the file would reveal an undeclared value or level that fewer than
        five people hold.
        """
        check_disclosures(self.disclosures)
        serialization.save_fit(self, path)

    @cached_property
    def _layout(self) -> EventLayout:
        return self.posterior.layout or options.read_events(None, None, self.events, {})[0]

    @property
    def _parameters(self) -> np.ndarray:
        if CONTINUOUS not in self._layout.kinds:
            raise ValueError(
                "Z-score events have no fitted distributions: each SD is 1. For ordinal "
                "biomarkers, see accuracies."
            )
        return self.posterior.draws["parameters"]

    @property
    def _directions(self) -> np.ndarray:
        is_rising = self.standardizer.sd > 0
        if CONTINUOUS in self._layout.kinds:
            is_rising &= self._median_parameters[:, 2] > self._median_parameters[:, 0]
        return np.where(is_rising, "up", "down")

    def _join_subtypes(self, parts: dict[int, pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(parts, names=["subtype"]) if isinstance(self, SubtypeFit) else parts[1]

    def _get_marker_index(self, biomarker: Hashable) -> int:
        options.check_biomarker_names([biomarker], self.columns.biomarkers, "The call")
        return self.columns.biomarkers.index(biomarker)

    def _compute_bounds(self, sd_count: float) -> tuple[np.ndarray, np.ndarray]:
        """The standardized values that lie `sd_count` SDs outside both distributions."""
        means, sds = self._median_parameters[:, ::2], self._median_parameters[:, 1::2]
        return (means - sd_count * sds).min(axis=1), (means + sd_count * sds).max(axis=1)

    @cached_property
    def _median_parameters(self) -> np.ndarray:
        return np.median(self._parameters, axis=0)

    def _adjust(self, wide: pd.DataFrame) -> np.ndarray:
        values, design = self.columns.read_values(wide), self.columns.read_design(wide)
        return self.standardizer.adjust(values, design)

    def _standardize(self, table: Table) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """The wide table, its standardized values, and its groups if it has the diagnoses."""
        has_diagnosis = self.columns.diseased in getattr(table, "columns", ())
        diseased = self.columns.diseased if has_diagnosis else None
        wide = self.columns.read_table(table, diseased)
        groups = encode_groups(wide, diseased, self.columns.labels)
        return wide, self.standardizer.transform(self._adjust(wide)), groups

    def _describe_no_difference(self) -> str:
        """What is displayed in place of the order; empty if the groups differ."""
        if self.has_difference:
            return ""
        return (
            "Found nothing: no evidence that patients differ from controls in these biomarkers "
            f"(p = {self.difference_p_value:.2f}), so do not use the order or the stages. "
            "Check the diagnoses, or add people or biomarkers."
        )

    def _warn_if_no_difference(self) -> None:
        if message := self._describe_no_difference():
            warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parents[1]),))

    def _classify(
        self, table: Table, diseased: Hashable | None, prior: Sequence[float] | None
    ) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        wide = self.columns.read_table(table, diseased)
        groups = encode_groups(wide, diseased, self.columns.labels or [0, 1])
        values = self.standardizer.transform(self._adjust(wide))
        clipped, is_continuous = clip_scores(values, self._layout), self._layout.kinds == CONTINUOUS
        is_outlier = np.abs(values - clipped) > constants.OUTLIER_SDS - constants.Z_SCORE_MARGIN
        if is_continuous.any():
            low, high = self._compute_bounds(constants.OUTLIER_SDS)
            is_outlier |= ((low > values.T) | (high < values.T)).T & is_continuous[:, None]
            # Clip on the abnormal side only: a value far out on the normal side is an outlier.
            low, high = self._compute_bounds(constants.CLIP_SDS)
            low = np.where(is_continuous & (self._directions == "down"), low, -np.inf)
            high = np.where(is_continuous & (self._directions == "up"), high, np.inf)
            clipped = np.clip(clipped, low[:, None], high[:, None])
        if is_outlier.any():
            columns = self.columns
            check_missing_codes(wide, columns.get_numeric_columns(), columns.allow_extremes)
        weights = None if prior is None else _read_prior(prior, len(self.events), groups)
        rows, gaps = np.arange(len(wide)), np.full(len(wide), np.nan)
        if "durations" in self.posterior.draws:
            rows, gaps = self.columns.read_visits(wide, groups)
        by_stage, by_subtype = self.posterior.classify(
            clipped[:, rows], groups[rows], weights, gaps
        )
        firsts, inverse = find_first_visits(gaps), rows.argsort()
        is_empty = np.bincount(firsts, ~np.isnan(values[:, rows]).all(axis=0))[firsts] == 0
        return (
            wide.index,
            by_stage[inverse],
            by_subtype[inverse],
            is_outlier.any(axis=0),
            is_empty[inverse],
        )

    def _compute_mean_positions(self, subtype: int) -> np.ndarray:
        return self.position_probabilities[subtype] @ np.arange(1, len(self.events) + 1)

    def _rank_events(self, subtype: int) -> np.ndarray:
        return np.argsort(self._compute_mean_positions(subtype).round(9), kind="stable")

    def _create_index(self, rows: Any) -> pd.Index:
        name = "biomarker" if self.events == self.columns.biomarkers else "event"
        return pd.Index([self.events[row] for row in rows], name=name)

    def _get_order(self, subtype: int) -> list[Hashable]:
        return [self.events[row] for row in self._rank_events(subtype)]

    def _tabulate_positions(self, subtype: int) -> pd.DataFrame:
        rows = self._rank_events(subtype)
        probabilities = self.position_probabilities[subtype, rows]
        positions = pd.RangeIndex(1, len(rows) + 1, name="position")
        return pd.DataFrame(probabilities, self._create_index(rows), positions)

    def _tabulate_precedence(self, subtype: int) -> pd.DataFrame:
        rows = self._rank_events(subtype)
        index = self._create_index(rows)
        probabilities = self.precedence_probabilities[subtype][np.ix_(rows, rows)]
        return pd.DataFrame(probabilities, index, index.rename("before"))

    def _summarize_positions(self, subtype: int) -> pd.DataFrame:
        rows, probabilities = self._rank_events(subtype), self.position_probabilities[subtype]
        low, high = (_find_quantile_index(probabilities, level) + 1 for level in (0.025, 0.975))
        summary = {"position": self._compute_mean_positions(subtype), "low": low, "high": high}
        return pd.DataFrame(summary, self._create_index(range(len(rows)))).iloc[rows]


@dataclass(frozen=True, repr=False, eq=False)
class Fit(EventFit):
    """One order of events, with its uncertainty. Made by `fit`.

    Examples
    --------
    >>> from clinbayes import ebm
    >>> cohort = ebm.simulate(participants=200, seed=1)
    >>> fit = ebm.fit(cohort.data, diseased="diseased", seed=1)
    >>> fit.positions.shape
    (10, 10)
    >>> list(fit.stage(cohort.data.head(1)))
    ['stage', 'low', 'high', 'outlier']
    """

    @property
    def order(self) -> list[Hashable]:
        """The events from first to last, by mean position."""
        return self._get_order(0)

    @property
    def positions(self) -> pd.DataFrame:
        """The probability of each event (row) at each position from 1 to N (column)."""
        return self._tabulate_positions(0)

    @property
    def precedence(self) -> pd.DataFrame:
        """The probability that the row's event comes before the column's."""
        return self._tabulate_precedence(0)

    def summary(self) -> pd.DataFrame:
        """The order as a table.

        Returns
        -------
        DataFrame
            Each event's mean `position`, its 95% credible interval from `low` to `high`, its
            biomarker's `direction`, and whether it is `uninformative`.

        Examples
        --------
        >>> from clinbayes import ebm
        >>> data = ebm.simulate(order=["AB", "MMSE"], seed=1).data
        >>> fit = ebm.fit(data, diseased="diseased", seed=1)
        >>> fit.summary()["direction"].to_dict()
        {'AB': 'down', 'MMSE': 'down'}
        """
        directions = self._directions[self._layout.markers[self._rank_events(0)]]
        table = self._summarize_positions(0).assign(direction=directions)
        return table.assign(uninformative=table.index.isin(self.uninformative))

    def __repr__(self) -> str:
        order = " > ".join(map(str, self.order))
        text = f"Fit of {self.progression} events: {order}. {self.convergence}"
        return self._describe_no_difference() or text

    def _repr_markdown_(self) -> str:
        return self._describe_no_difference() or (
            f"{show(self.summary(), digits=1)}\n\nEvents are {self.progression}. {self.convergence}"
        )


@dataclass(frozen=True, repr=False, eq=False)
class SubtypeFit(EventFit):
    """Several orders, keyed by subtype. Made by `fit_subtypes`.

    Subtypes are numbered from 1, largest first, in every table and plot.
    """

    @property
    def shares(self) -> pd.Series:
        """Each subtype's proportion of the patients."""
        index = pd.RangeIndex(1, len(self.subtype_proportions) + 1, name="subtype")
        return pd.Series(self.subtype_proportions, index, name="share", copy=True)

    @property
    def order(self) -> dict[int, list[Hashable]]:
        """Each subtype's events from first to last, by mean position."""
        return {number: self._get_order(number - 1) for number in self.shares.index}

    @property
    def positions(self) -> dict[int, pd.DataFrame]:
        """For each subtype, the probability of each event at each position from 1 to N."""
        return {number: self._tabulate_positions(number - 1) for number in self.shares.index}

    @property
    def precedence(self) -> dict[int, pd.DataFrame]:
        """For each subtype, the probability that the row's event comes before the column's."""
        return {number: self._tabulate_precedence(number - 1) for number in self.shares.index}

    def summary(self) -> pd.DataFrame:
        """Each event's mean position in each subtype, with its 95% credible interval."""
        summaries = {number: self._summarize_positions(number - 1) for number in self.shares.index}
        return pd.concat(summaries, names=["subtype"])

    def subtype_probabilities(
        self, table: Table, diseased: Hashable | None = None, prior: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """Each person's probability of each subtype. The arguments are `stage`'s."""
        index, _, by_subtype, *_ = self._classify(table, diseased, prior)
        return pd.DataFrame(by_subtype, index, self.shares.index)

    def __repr__(self) -> str:
        proportions = ", ".join(f"{proportion:.0%}" for proportion in self.shares)
        text = f"SubtypeFit of {self.progression} events, with proportions {proportions}."
        return self._describe_no_difference() or f"{text} {self.convergence}"

    def _repr_markdown_(self) -> str:
        lines = [
            f"- Subtype {number} ({self.shares[number]:.0%}): {' → '.join(map(escape, order))}"
            for number, order in self.order.items()
        ]
        return self._describe_no_difference() or "\n".join([*lines, "", str(self.convergence)])


def _read_prior(prior: Sequence[float], event_count: int, groups: np.ndarray) -> np.ndarray:
    weights = options.read_stage_weights(prior, event_count, "prior")
    if ((groups == CONTROL).any() and weights[0] == 0) or (
        (groups == PATIENT).any() and not weights[1:].any()
    ):
        raise ValueError("prior rules out every stage that some of the diagnoses allow. Widen it.")
    return np.maximum(weights, 1e-50 * (weights > 0))

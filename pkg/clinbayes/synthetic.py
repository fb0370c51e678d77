"""A synthetic population with mild cognitive impairment (MCI), whose distribution is known exactly.

It is a latent factor model. Two correlated factors, memory and speed, determine the risk of
conversion to Alzheimer's disease, and each predictor is a noisy, discretized indicator of one of
them. The factors take values on a grid, so every probability is a finite sum.

The predictors' medians and standard deviations are plausible values, not estimates.
scripts/calibrate_cohort.py fitted the other parameters to the figures in `case_study`. No
participant's data was used.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.special import expit, ndtr

from clinbayes import tables
from clinbayes._core.validation import check_integer, create_rng
from clinbayes.case_study import BASE_RATE

__all__ = ["Population", "cohort"]

OUTCOME, LEVELS = "conversion", ("no", "yes")
MEMORY, SPEED = 0, 1
MAX_ROWS = 1_000_000  # the factor likelihoods of this many rows take about 500 MB
_FACTOR_GRID = np.linspace(-4, 4, 33)  # four standard deviations each way, in steps of a quarter
_INCOMPLETE_PREDICTORS = ("hippocampus", "apoe4", "anart", "tmt_b")


class Discretization(NamedTuple):
    """A predictor's latent factor, its values, and the standard normal cutpoints between them."""

    factor: int
    values: np.ndarray
    cutpoints: np.ndarray


def _discretize_normal(
    factor: int,
    low: int,
    high: int,
    median: float,
    sd: float,
    steps_per_unit: int = 1,
    log: bool = False,
) -> Discretization:
    """A normal or log-normal variate, rounded and clipped to `low`..`high` steps.

    A step is 1 / `steps_per_unit`. With `log`, `sd` is on the logarithmic scale.
    """
    steps = np.arange(low, high + 1)
    edges = (steps[:-1] + 0.5) / steps_per_unit
    cutpoints = (np.log(edges / median) if log else edges - median) / sd
    values = steps if steps_per_unit == 1 else steps / steps_per_unit
    return Discretization(factor, values, cutpoints)


DISCRETIZATIONS = {
    "age": _discretize_normal(SPEED, 400, 1050, 73, 7.3, steps_per_unit=10),
    "sex": Discretization(MEMORY, np.array(["male", "female"]), np.array([0.25])),
    "hippocampus": _discretize_normal(
        MEMORY, 150, 1200, 0.0042, 0.16, steps_per_unit=100_000, log=True
    ),
    "apoe4": Discretization(MEMORY, np.array(["no", "yes"]), np.array([0.0])),
    "anart": _discretize_normal(SPEED, 0, 50, 11, 0.7, log=True),
    "cft": _discretize_normal(SPEED, 0, 60, 17, 5),
    "gds": _discretize_normal(SPEED, 0, 5, 1.4, 1.5),
    "ravlt_imm": _discretize_normal(MEMORY, 0, 75, 32, 10),
    "ravlt_del": _discretize_normal(MEMORY, 0, 15, 2.5, 4),
    "ravlt_rec": _discretize_normal(MEMORY, 0, 15, 10, 3.6),
    "tmt_a": _discretize_normal(SPEED, 1, 150, 38, 0.42, log=True),
    "tmt_b": _discretize_normal(SPEED, 1, 300, 110, 0.52, log=True),
}
# The correlation of each predictor's latent normal score with its factor.
_LOADINGS = {
    "age": -0.323,
    "sex": 0.22,
    "hippocampus": 0.504,
    "apoe4": -0.229,
    "anart": -0.339,
    "cft": 0.659,
    "gds": -0.089,
    "ravlt_imm": 0.874,
    "ravlt_del": 0.905,
    "ravlt_rec": 0.732,
    "tmt_a": -0.503,
    "tmt_b": -0.632,
}


def _sample_indices(probabilities: np.ndarray, rng: np.random.Generator, size: int) -> np.ndarray:
    return rng.choice(probabilities.size, size, p=probabilities.ravel() / probabilities.sum())


@dataclass(frozen=True)
class Population:
    """The distribution of `datasets.synthetic_mci`, with a model's `predict` and `sample`.

    The risk of conversion is ``ceiling`` times the logistic function of
    ``intercept + memory_effect * memory + speed_effect * speed``.

    Examples
    --------
    >>> from clinbayes import case_study
    >>> Population().predict("conversion", case_study.patients())["yes"].round(2).tolist()
    [0.3, 0.3, 0.3, 0.7]
    """

    loadings: Mapping[str, float] = field(default_factory=_LOADINGS.copy, repr=False)
    correlation: float = 0.2
    intercept: float = 1.057
    memory_effect: float = -1.828
    speed_effect: float = -1.128
    ceiling: float = 0.721

    @cached_property
    def abilities(self) -> np.ndarray:
        """The joint distribution of the outcome and factors, shaped (conversion, memory, speed)."""
        memory, speed, r = _FACTOR_GRID[:, None], _FACTOR_GRID[None, :], self.correlation
        density = np.exp(-(memory**2 - 2 * r * memory * speed + speed**2) / (2 * (1 - r**2)))
        log_odds = self.intercept + self.memory_effect * memory + self.speed_effect * speed
        risk = self.ceiling * expit(log_odds)
        return np.stack([1 - risk, risk]) * density / density.sum()

    @property
    def base_rate(self) -> pd.Series:
        """The marginal distribution of conversion."""
        return pd.Series(self.abilities.sum(axis=(1, 2)), index=LEVELS)

    @cached_property
    def readings(self) -> dict[str, np.ndarray]:
        """The measurement model: each predictor's P(value | factor), shaped (value, grid point)."""
        probabilities = {}
        for name, discretization in DISCRETIZATIONS.items():
            loading = self.loadings[name]
            cutpoints = np.r_[-np.inf, discretization.cutpoints, np.inf][:, None]
            cumulative = ndtr((cutpoints - loading * _FACTOR_GRID) / np.sqrt(1 - loading**2))
            probabilities[name] = np.diff(cumulative, axis=0)
        return probabilities

    def _compute_factor_likelihoods(
        self, codes: Mapping[str, np.ndarray], row_count: int
    ) -> np.ndarray:
        """P(predictors | factor), shaped (factor, row, grid point)."""
        likelihoods = np.ones((2, row_count, len(_FACTOR_GRID)))
        for name, code in codes.items():
            if name != OUTCOME:
                # Code -1, a missing value, indexes the row of ones.
                probabilities = np.vstack([self.readings[name], np.ones(len(_FACTOR_GRID))])
                likelihoods[DISCRETIZATIONS[name].factor] *= probabilities[code]
        return likelihoods

    def joint(self, codes: Mapping[str, np.ndarray], people: int) -> np.ndarray:
        """P(predictors, conversion), shaped (row, level), for `people` rows of `encode`'s codes.

        Parameters
        ----------
        codes
            By predictor, each row's index among its levels, or -1 for a missing value.
        people
            The number of rows.

        Returns
        -------
        ndarray
            The probabilities.

        Examples
        --------
        >>> Population().joint({}, 1).round(2).tolist()  # no predictors: the base rate
        [[0.54, 0.46]]
        """
        memory, speed = self._compute_factor_likelihoods(codes, people)
        return np.stack([np.einsum("ij,ij->i", memory @ w, speed) for w in self.abilities], axis=1)

    def likelihood(self, table: pd.DataFrame) -> pd.DataFrame:
        """P(a row's predictors | conversion), one column per level. Predictors may be missing.

        Parameters
        ----------
        table
            A row for each patient, with a column for any of the predictors.

        Returns
        -------
        DataFrame
            The probabilities, with the index of `table`.

        Examples
        --------
        >>> from clinbayes import case_study
        >>> patients = case_study.patients()
        >>> likelihood = Population().likelihood(patients).loc["Curtis"]
        >>> round(float(likelihood["yes"] / likelihood["no"]), 1)
        2.7
        """
        values = self.joint(encode(table), len(table)) / self.base_rate.to_numpy()
        return pd.DataFrame(values, index=table.index, columns=LEVELS)

    def predict(self, outcome: Hashable, table: pd.DataFrame) -> pd.DataFrame:
        """P(conversion | a row's predictors), one column per level. Predictors may be missing.

        Parameters
        ----------
        outcome
            "conversion", which is the only outcome.
        table
            A row for each patient, with a column for any of the predictors.

        Returns
        -------
        DataFrame
            The probabilities, with the index of `table`.

        Examples
        --------
        >>> from clinbayes import case_study
        >>> patients = case_study.patients()
        >>> Population().predict("conversion", patients).loc["Curtis"].round(1).to_dict()
        {'no': 0.3, 'yes': 0.7}
        """
        if outcome != OUTCOME:
            raise ValueError(f"The population predicts {OUTCOME!r} alone, not {outcome!r}.")
        joint = self.joint(encode(table), len(table))
        return pd.DataFrame(joint / joint.sum(axis=1)[:, None], index=table.index, columns=LEVELS)

    def sample(
        self, n: int, given: Mapping[Any, Any] | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Draw `n` complete rows, conditional on the `given` values.

        Parameters
        ----------
        n
            The number of rows, up to a million.
        given
            The values that every row has, by column.
        seed
            The seed of the random number generator.

        Returns
        -------
        DataFrame
            Conversion and the twelve predictors.

        Examples
        --------
        >>> Population().sample(3, given={"conversion": "yes"}, seed=1)["conversion"].tolist()
        ['yes', 'yes', 'yes']
        """
        n = check_integer(n, "n", 1, MAX_ROWS)
        return self._sample(n, {} if given is None else dict(given), create_rng(seed))

    def _sample(self, n: int, given: dict[Any, Any], rng: np.random.Generator) -> pd.DataFrame:
        observed = encode(pd.DataFrame([given], index=[0]))
        observed = {name: code for name, code in observed.items() if code[0] >= 0}
        memory, speed = self._compute_factor_likelihoods(observed, 1)
        weights = self.abilities * memory.T * speed
        if OUTCOME in observed:
            weights[1 - observed[OUTCOME][0]] = 0
        flat_indices = _sample_indices(weights, rng, n)
        outcome_codes, *factor_indices = np.unravel_index(flat_indices, weights.shape)
        columns = {OUTCOME: np.array(LEVELS)[outcome_codes]}
        for name, discretization in DISCRETIZATIONS.items():
            if name in observed:
                columns[name] = discretization.values[observed[name].repeat(n)]
                continue
            codes = np.empty(n, int)
            for grid_index, probabilities in enumerate(self.readings[name].T):
                is_at_point = factor_indices[discretization.factor] == grid_index
                codes[is_at_point] = _sample_indices(probabilities, rng, is_at_point.sum())
            columns[name] = discretization.values[codes]
        return pd.DataFrame(columns)

    def worth(
        self, sets: Mapping[str, Sequence[str]], draws: int = 50_000, seed: int | None = None
    ) -> pd.DataFrame:
        """The mutual information of conversion with each named set of predictors, by Monte Carlo.

        Parameters
        ----------
        sets
            The predictors in each set, by the set's name.
        draws
            The number of simulated patients.
        seed
            The seed of the random number generator.

        Returns
        -------
        DataFrame
            The mutual ``information`` in shannons, its Monte Carlo ``error``, and the ``accuracy``
            of the Bayes classifier, which predicts the more probable outcome.

        Examples
        --------
        >>> Population().worth({"recall": ["ravlt_del"]}, seed=1)["information"].round(2).tolist()
        [0.1]
        """
        samples = self.sample(draws, seed=seed)
        codes, rows = encode(samples), {}
        for name, predictors in sets.items():
            tables.check_table(samples, predictors)
            joint = self.joint({column: codes[column] for column in predictors}, draws)
            divergences = self.information_gains(joint)
            accuracy = (joint.max(axis=1) / joint.sum(axis=1)).mean()
            rows[name] = divergences.mean(), divergences.std() / np.sqrt(draws), accuracy
        return pd.DataFrame(rows, index=["information", "error", "accuracy"]).T

    def information_gains(self, joint: np.ndarray) -> np.ndarray:
        """Each row's Kullback-Leibler divergence of posterior from base rate, in shannons.

        Parameters
        ----------
        joint
            The result of `Population.joint`.

        Returns
        -------
        ndarray
            One divergence for each row.

        Examples
        --------
        >>> Population().information_gains(np.array([[0.1, 0.9]])).round(2).tolist()
        [0.62]
        """
        posterior = joint / joint.sum(axis=1)[:, None]
        return (posterior * np.log2(posterior / self.base_rate.to_numpy())).sum(axis=1)


def encode(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each value's index among its column's levels, or -1 where it is missing."""
    tables.check_table(table)
    levels = {OUTCOME: list(LEVELS)} | {k: v.values.tolist() for k, v in DISCRETIZATIONS.items()}
    for name in table.columns:
        if name not in levels:
            suggestion = tables.suggest_names(name, DISCRETIZATIONS)
            raise ValueError(f"There is no predictor {name!r}. {suggestion}")
    return {name: tables.encode_levels(table[name], levels[name]) for name in table.columns}


def cohort(
    people: int = 704, converting: float = BASE_RATE, missing: float = 0.01, seed: int | None = None
) -> pd.DataFrame:
    """Draw a synthetic cohort. With ``seed=1`` it is `datasets.synthetic_mci`.

    Parameters
    ----------
    people
        The number of rows, up to a million.
    converting
        The proportion who convert. Sampling is stratified, so it is exact up to rounding.
    missing
        The probability that each hippocampus, APOE4, ANART and TMT-B value is missing.
    seed
        The seed of the random number generator.

    Examples
    --------
    >>> cohort(200, converting=0.3, seed=1)["conversion"].value_counts().to_dict()
    {'no': 140, 'yes': 60}
    """
    for name, proportion in (("converting", converting), ("missing", missing)):
        if not 0 <= proportion <= 1:
            raise ValueError(f"{name} must be a proportion from 0 to 1, not {proportion!r}.")
    people = check_integer(people, "people", 1, MAX_ROWS)
    rng, population = create_rng(seed), Population()
    converter_count = round(people * converting)
    sizes = zip(LEVELS, (people - converter_count, converter_count), strict=True)
    table = pd.concat([population._sample(n, {OUTCOME: level}, rng) for level, n in sizes if n])
    table = table.iloc[rng.permutation(people)].reset_index(drop=True)
    return table.assign(
        **{name: table[name].mask(rng.random(people) < missing) for name in _INCOMPLETE_PREDICTORS}
    )

"""The expected value of sample information (EVSI) of one more test for one patient."""

import threading
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.exceptions import UnusualPatientWarning
from clinbayes._core.probabilities import (
    Labelled,
    compute_credible_interval,
    normalize_probabilities,
    to_condition_matrix,
    to_probabilities,
    to_single_row,
    to_utility_matrix,
)
from clinbayes._core.validation import check_integer
from clinbayes.decision.expected_utility import decide, find_optimal_actions, update

_BATCH_COUNT = 20  # enough for a batch-means standard error that is accurate to about 16%
MIN_DRAWS = 5 * _BATCH_COUNT  # five draws in each batch
MAX_DRAWS = 1_000_000  # the drawn rows are held in memory
_PROBABILITY_FLOOR = 1e-300  # avoids 0 / 0 for a condition that every drawn result excludes
_WARNING_FILTER_LOCK = threading.Lock()  # warning filters are global state, shared by all threads


type Outcome = Hashable | Mapping[Any, Any]  # a variate, or an event


class Model(Protocol):
    """The interface that `value_of_measuring` and `rank_tests` require of a model.

    For an event, it also needs ``probability(event, table).value``. Any ``outcome_groups`` list
    columns that record one outcome, which are never offered as tests of it.
    """

    def sample(self, n: int, /, *, given: Any, seed: Any) -> pd.DataFrame:
        """Draw `n` rows from the predictive distribution conditional on `given`."""

    def predict(self, outcome: Any, table: pd.DataFrame, /) -> pd.DataFrame:
        """Each row's probability of each level of the outcome."""


@dataclass(frozen=True, repr=False, eq=False)
class ValueOfTest:
    """A test's expected value of sample information, before its result is known.

    Attributes
    ----------
    value, error
        The gain in expected utility, which is never negative, and its Monte Carlo error.
    cost
        The test's cost, in utility. `net` is the value less the cost.
    change
        The probability that the result changes the best action.
    chances, expected
        Each result's marginal probability, and each action's expected utility (columns) given
        that result (rows).
    """

    value: float
    error: float
    cost: float
    change: float
    chances: pd.Series
    expected: pd.DataFrame

    @property
    def net(self) -> float:
        return self.value - self.cost

    def interval(self, mass: float = 0.89) -> pd.DataFrame:
        """The equal-tailed credible interval of each action's expected utility after the test.

        Parameters
        ----------
        mass
            The probability that the interval holds.

        Returns
        -------
        DataFrame
            `low` and `high` for each action.

        Examples
        --------
        >>> utilities = pd.DataFrame({"well": [10, 8], "ill": [0, 6]}, index=["wait", "treat"])
        >>> scan = pd.DataFrame({"well": [0.8, 0.2], "ill": [0.1, 0.9]}, index=["clear", "suspect"])
        >>> result = value_of_test(utilities, {"well": 0.7, "ill": 0.3}, scan)
        >>> result.interval().loc["wait"].round(1).tolist()
        [3.4, 9.5]
        """
        values, weights = self.expected.to_numpy().T, self.chances.to_numpy()
        bounds = compute_credible_interval(values, weights, mass)
        return pd.DataFrame(bounds, index=self.expected.columns, columns=["low", "high"])

    def __repr__(self) -> str:
        return (
            f"The test is worth {self.value:.2g} and costs {self.cost:.2g} (net {self.net:.2g}). "
            f"The probability that it changes the best action is {self.change:.0%}."
        )

    def _repr_markdown_(self) -> str:
        return repr(self)


def value_of_test(
    utilities: pd.DataFrame, probabilities: Labelled, results: pd.DataFrame, cost: float = 0.0
) -> ValueOfTest:
    """The expected gain in utility from observing a test's result before acting.

    Parameters
    ----------
    utilities, probabilities
        As for `decide`, before the test.
    results
        The probability of each result (row) under each condition. Each column sums to one.
    cost
        The test's cost, including harm and delay, on the scale of the utilities.

    Examples
    --------
    >>> utilities = pd.DataFrame({"well": [10, 8], "ill": [0, 6]}, index=["wait", "treat"])
    >>> scan = pd.DataFrame({"well": [0.8, 0.2], "ill": [0.1, 0.9]}, index=["clear", "suspect"])
    >>> round(value_of_test(utilities, {"well": 0.7, "ill": 0.3}, scan, cost=0.5).net, 2)
    0.44
    """
    values = to_utility_matrix(utilities)
    prior = to_probabilities(probabilities, utilities.columns, "probabilities")
    likelihoods = to_condition_matrix(results, utilities.columns, "results")
    likelihoods = normalize_probabilities(likelihoods.T, "probabilities of a condition's results").T
    joint = likelihoods * prior
    if not isinstance(cost, int | float | np.number) or not 0 <= cost < np.inf:
        raise ValueError(f"A test's cost must be a number from 0 up, not {cost!r}.")
    is_possible = joint.any(axis=1)
    result_probabilities = joint[is_possible].sum(axis=1)
    expected = (joint[is_possible] / result_probabilities[:, None]) @ values.T
    prior_action = utilities.index.get_loc(decide(utilities, probabilities).best)
    changes_action = ~find_optimal_actions(expected, values)[:, prior_action]
    gains = changes_action * (expected.max(axis=1) - expected[:, prior_action])
    index = results.index[is_possible]
    return ValueOfTest(
        value=float(result_probabilities @ gains),
        error=0.0,
        cost=float(cost),
        change=float(result_probabilities @ changes_action),
        chances=pd.Series(result_probabilities, index=index, name="chance"),
        expected=pd.DataFrame(expected, index=index, columns=utilities.index),
    )


class _PreposteriorAnalysis:
    """One patient's outcome probabilities, and predictive draws of the unmeasured variates."""

    def __init__(
        self,
        model: Model,
        outcome: Outcome,
        given: Mapping[Any, Any] | pd.Series,
        prior: Labelled | float | None,
        draws: int,
        seed: int | None,
    ) -> None:
        draws = check_integer(draws, "draws", MIN_DRAWS, MAX_DRAWS)
        if not isinstance(given, Mapping | pd.Series):
            raise ValueError("`given` must be one patient's values, as in {'age': 75.4}.")
        if isinstance(given, pd.Series):
            tables.check_table(to_single_row(given, "given"))
        self.model, self.outcome = model, outcome
        self.observed = {name: value for name, value in given.items() if pd.isna(value) is not True}
        outcomes = list(outcome) if isinstance(outcome, Mapping) else [outcome]
        for group in getattr(model, "outcome_groups", ()):
            outcomes += group if set(group) & set(outcomes) else []
        for name in outcomes:
            # A range that is not a censored observation is a condition, such as the time survived.
            if name in self.observed and getattr(self.observed[name], "censored", True):
                raise ValueError(f"The outcome {name!r} is among the given values. Remove it.")
        observed_row = pd.DataFrame([self.observed], index=[0])
        self.probabilities = self._predict(observed_row).iloc[0]
        if prior is not None:
            if isinstance(outcome, Mapping) and isinstance(prior, int | float):
                prior = {True: prior, False: 1 - prior}
            base_rate = self._predict(pd.DataFrame(index=[0])).iloc[0]
            self.probabilities = update(prior, self.probabilities / base_rate)
        self.samples = model.sample(draws, given=self.observed, seed=seed)
        self.unmeasured = [name for name in self.samples if name not in (*outcomes, *self.observed)]

    def _predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each row's probability of each level of the outcome: False and True for an event."""
        if not isinstance(self.outcome, Mapping):
            return self.model.predict(self.outcome, table)
        estimate = self.model.probability(self.outcome, table)  # type: ignore[attr-defined]
        if estimate.what == "density" or estimate.value.isna().any():
            raise ValueError(f"{self.outcome!r} must be a level, or a range within follow-up.")
        return pd.DataFrame({False: 1 - estimate.value, True: estimate.value}).clip(0, 1)

    def evaluate_test(self, utilities: pd.DataFrame, test: Hashable, cost: float) -> ValueOfTest:
        if test not in self.unmeasured:
            hint = (
                tables.suggest_names(test, self.unmeasured) if self.unmeasured else "There is none."
            )
            raise ValueError(f"{test!r} is not an unmeasured variate of this patient. {hint}")
        codes, results = pd.factorize(self.samples[test], sort=self.samples[test].dtype != object)
        columns = {name: [value] * len(results) for name, value in self.observed.items()}
        # __init__ checked the observed values. Any large sample of results includes outliers.
        with (
            _WARNING_FILTER_LOCK,
            warnings.catch_warnings(action="ignore", category=UnusualPatientWarning),
        ):
            posteriors = self._predict(pd.DataFrame({**columns, test: results}))
        posteriors = posteriors.set_axis(pd.Index(results, name=test))

        def evaluate_draws(result_codes: np.ndarray) -> ValueOfTest:
            # P(result | condition) is proportional to P(result) P(condition | result). Normalizing
            # it preserves the patient's marginal probabilities, so the value is non-negative.
            counts = np.bincount(result_codes, minlength=len(results))
            joint = (posteriors + _PROBABILITY_FLOOR).mul(counts, axis=0)
            return value_of_test(utilities, self.probabilities, joint / joint.sum(), cost)

        values = [evaluate_draws(batch).value for batch in np.array_split(codes, _BATCH_COUNT)]
        error = float(np.std(values, ddof=1) / np.sqrt(_BATCH_COUNT))
        return replace(evaluate_draws(codes), error=error)


def value_of_measuring(
    model: Model,
    utilities: pd.DataFrame,
    outcome: Outcome,
    test: Hashable,
    given: Mapping[Any, Any] | pd.Series,
    *,
    cost: float = 0.0,
    prior: Labelled | float | None = None,
    draws: int = 4000,
    seed: int | None = None,
) -> ValueOfTest:
    """`value_of_test` for a patient's unmeasured variate, with results drawn from a model.

    Parameters
    ----------
    model
        Any object with ``sample`` and ``predict``, such as the result of `tjm.learn`.
    utilities
        As for `decide`. Its columns are the levels of the outcome, or for an event True and False.
    outcome, test
        The variate on which the utilities depend, and the variate that could be measured.
        `outcome` may be an event instead, such as ``{"days": tjm.at_most(1826)}``.
    given
        The patient's observed values. Missing values are ignored.
    cost
        As for `value_of_test`.
    prior
        The patient's prior probabilities of the outcome's levels, replacing the model's base rate.
        For an event, its probability.
    draws
        The number of results to draw, from 100 to a million.
    seed
        The seed of the random number generator.

    Examples
    --------
    >>> from clinbayes import case_study, synthetic
    >>> curtis, utilities = case_study.patients().loc["Curtis"], case_study.utilities("Curtis")
    >>> truth = synthetic.Population()
    >>> value_of_measuring(truth, utilities, "conversion", "hippocampus", curtis, seed=1).value
    0.0
    """
    analysis = _PreposteriorAnalysis(model, outcome, given, prior, draws, seed)
    return analysis.evaluate_test(utilities, test, cost)


def rank_tests(
    model: Model,
    utilities: pd.DataFrame,
    outcome: Outcome,
    given: Mapping[Any, Any] | pd.Series,
    *,
    costs: Labelled | None = None,
    prior: Labelled | float | None = None,
    draws: int = 4000,
    seed: int | None = None,
) -> pd.DataFrame:
    """Rank a patient's unmeasured variates, each evaluated separately, by value net of cost.

    Parameters
    ----------
    model, utilities, outcome, given, prior, draws
        As for `value_of_measuring`.
    costs
        The candidate tests and their costs. The default is every unmeasured variate, at no cost.
    seed
        The seed of the random number generator.

    Returns
    -------
    DataFrame
        The ``value``, ``error``, ``cost``, ``net`` and ``change`` of `ValueOfTest`, best first.

    Examples
    --------
    >>> from clinbayes import case_study, synthetic
    >>> truth, utilities = synthetic.Population(), case_study.utilities("Olivia")
    >>> costs = {"hippocampus": 0.2, "ravlt_del": 0.05}
    >>> list(rank_tests(truth, utilities, "conversion", {"age": 75.4}, costs=costs, seed=1).index)
    ['ravlt_del', 'hippocampus']
    """
    if not isinstance(costs, Mapping | pd.Series | None):
        raise ValueError(f"costs must map each test to its cost, as in {{'mri': 0.2}}: {costs!r}.")
    if isinstance(costs, pd.Series) and costs.index.has_duplicates:
        test = costs.index[costs.index.duplicated()][0]
        raise ValueError(f"costs lists the test {test!r} more than once. Keep one entry.")
    analysis = _PreposteriorAnalysis(model, outcome, given, prior, draws, seed)
    test_costs = dict.fromkeys(analysis.unmeasured, 0.0) if costs is None else dict(costs.items())
    tests, columns = sorted(test_costs, key=str), ["value", "error", "cost", "net", "change"]
    values = [analysis.evaluate_test(utilities, test, test_costs[test]) for test in tests]
    rows = [[getattr(value, column) for column in columns] for value in values]
    table = pd.DataFrame(rows, index=pd.Index(tests, name="test"), columns=columns, dtype=float)
    return table.sort_values("net", ascending=False, kind="stable")

"""The learned model, and its queries."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clinbayes._core import storage
from clinbayes._core.disclosure import check_disclosures
from clinbayes._core.mcmc import Convergence
from clinbayes._core.validation import to_list
from clinbayes.tjm.calibration import Calibration, compute_calibration
from clinbayes.tjm.constants import (
    CURVE_POINT_COUNT,
    CURVE_QUANTILES,
    INFORMATION_SAMPLES,
    PERMUTATION_PAIR_COUNT,
    RISK_GROUP_COUNT,
)
from clinbayes.tjm.preprocessing.column_types import describe_encoders
from clinbayes.tjm.preprocessing.encoders import NumericEncoder
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.explanation import explain_probability
from clinbayes.tjm.queries.imputation import impute_missing
from clinbayes.tjm.queries.information import (
    Names,
    estimate_entropy,
    estimate_mutual_information,
    estimate_utility,
)
from clinbayes.tjm.queries.means import estimate_mean
from clinbayes.tjm.queries.mixture import Mixture
from clinbayes.tjm.queries.outcome_posterior import OutcomePosterior
from clinbayes.tjm.queries.outliers import MahalanobisDetector
from clinbayes.tjm.queries.patients import Given, read_given
from clinbayes.tjm.queries.posterior import Posterior
from clinbayes.tjm.queries.predictive import sample_rows
from clinbayes.tjm.queries.priors import estimate_with_event_prior
from clinbayes.tjm.queries.probability import (
    compute_curve,
    compute_likelihoods,
    estimate_probability,
    estimate_with_prior,
    predict_levels,
)
from clinbayes.tjm.queries.quantiles import compute_quantiles, compute_standard_quantiles
from clinbayes.tjm.ranges import above
from clinbayes.tjm.regression.model import Regression
from clinbayes.tjm.results import Estimate
from clinbayes.tjm.serialization import deserialize_fields, save_model


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """What `learn` returns: posterior draws of a Dirichlet process mixture.

    In each query, `given` is one patient as a dict or Series, or many as a DataFrame. A value may
    be missing, a `Range`, or a list of levels. On the queried variate, a range or list is a
    condition, while a table's or row's observation, exact or from `censor`, is ignored.

    Examples
    --------
    >>> from clinbayes import tjm
    >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
    >>> tjm.learn(table, seed=1).predict("ill", table.iloc[[0, 99]]).round(1)[1].tolist()
    [0.8, 0.0]
    """

    schema: Schema
    rao_blackwellized_draws: Mixture  # for point estimates; see `sampler.recording`
    posterior_draws: Mixture  # for credible intervals
    rows: int
    components: int
    pivot: Hashable | None = None  # the grouping variate, whose level shifts the linked variates
    outlier_threshold: float | None = None  # a squared Mahalanobis distance
    convergence: Convergence | None = None
    traces: np.ndarray | None = None  # [chain, draw, monitored quantity]; never saved
    disclosures: tuple[str, ...] = ()  # the reasons why `save` raises, if any
    regressions: tuple[Regression, ...] = ()  # one for each of `outcomes`

    @cached_property
    def _posterior(self) -> Posterior:
        arguments = (
            self.schema,
            self.rao_blackwellized_draws,
            self.posterior_draws,
            self.convergence.chains if self.convergence else 1,
            MahalanobisDetector.from_mixture(self.schema, self.rao_blackwellized_draws),
            self.outlier_threshold,
        )
        return (
            OutcomePosterior(*arguments, self.regressions)
            if self.regressions
            else Posterior(*arguments)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_posterior"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib can load arrays as read-only memory maps, for which numba would compile again.
        state["schema"] = deepcopy(state["schema"])
        for name in ("rao_blackwellized_draws", "posterior_draws"):
            state[name] = Mixture(
                *(np.require(np.asarray(array), requirements="W") for array in state[name])
            )
        self.__dict__.update(state)

    @property
    def variates(self) -> pd.DataFrame:
        """Each variate's kind, levels, bounds and rounding."""
        return describe_encoders(self.schema.encoders.values())

    @property
    def left_out(self) -> list[Hashable]:
        """The predictors that a file of format 1 omitted from a wide table. Queries ignore them."""
        return list(self.schema.left_out)

    @property
    def outcomes(self) -> list[Hashable]:
        """The variates that are regressed on all the others, in order."""
        return list(self.schema.outcomes)

    @property
    def linked(self) -> list[Hashable]:
        """The variates that share a multivariate normal within each component."""
        return [name for name in self.schema.encoders if name in self.schema.linked]

    @property
    def outcome_groups(self) -> list[list[Hashable]]:
        """The lists of columns that record one outcome, such as a censored time and its cause.

        A query about one column ignores a table's observations of all those in its list.
        """
        return deepcopy(self.schema.outcome_groups)

    @property
    def occupied(self) -> np.ndarray:
        """How many components hold learning rows, in each draw."""
        mixture = self.rao_blackwellized_draws  # which repeats each component for each group
        group_count = 1 if self.pivot is None else len(self.schema.list_levels(self.pivot))
        return np.add.reduceat(1 - mixture.is_empty, mixture.starts[:-1]).astype(int) // group_count

    @property
    def converged(self) -> bool:
        """Whether every monitored prediction reached R-hat 1.01 and the requested ESS."""
        return self.convergence is None or self.convergence.converged

    def diagnostics(self) -> pd.DataFrame:
        """R-hat and effective sample size of each monitored prediction.

        Returns
        -------
        DataFrame
            The columns "rhat" and "ess", with a row a quantity.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> bool(model.diagnostics()["rhat"].max() <= 1.01)
        True
        """
        if self.convergence is None:
            raise ValueError("Draws from the prior are independent, so they have no diagnostics.")
        return self.convergence.table()

    def probability(
        self, event: Given, given: Given = None, prior: float | Mapping[Any, float] | None = None
    ) -> Estimate:
        """The probability of an event, or its density if it names a continuous variate's value.

        `event` takes the same forms as `given`. With a patient's own `prior`, the data supply only
        the likelihoods. It is the event's probability, or that of each level of its one variate.

        Parameters
        ----------
        event
            A dict of levels or ranges, such as a cause by a time.
        given
            One patient as a dict or Series, or many as a DataFrame. By default, the population.
        prior
            The patient's own probability of the event, or of each level, before `given`.

        Returns
        -------
        Estimate
            Numbers for one patient, and Series for a table.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> round(model.probability({"ill": 1}, {"test": "+"}).value, 1)
        0.8
        """
        if prior is None:
            return estimate_probability(self._posterior, event, given)
        if isinstance(prior, Mapping | pd.Series):
            return estimate_with_prior(self._posterior, event, given, prior)
        return estimate_with_event_prior(self._posterior, event, given, prior)

    def check_calibration(
        self,
        event: Given,
        table: pd.DataFrame,
        *,
        risks: Any = None,
        groups: int = RISK_GROUP_COUNT,
        mass: float = 0.89,
    ) -> Calibration:
        """Compare the predicted risks of an event with the outcomes in a held-out table.

        Parameters
        ----------
        event
            A level, a range, or a cause by a time, as for `probability`.
        table
            The predictors and the observed outcomes, which may be right-censored.
        risks
            One risk a row to score in place of the model's, as from cross-validation or a peer.
        groups, mass
            The number of risk groups, and the mass of each observed frequency's interval.

        Returns
        -------
        Calibration
            The risk groups, and the slope, Brier score and concordance.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> tjm.learn(table, seed=1).check_calibration({"ill": 1}, table).groups["events"].tolist()
        [0, 40]
        """
        return compute_calibration(self._posterior, event, table, risks, groups, mass)

    def explain_prediction(
        self,
        event: Given,
        patient: Given,
        *,
        samples: int = PERMUTATION_PAIR_COUNT,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """Divide a patient's log odds of an event, less the population's, among the predictors.

        Parameters
        ----------
        event
            A dict of levels or ranges, such as a cause by a time.
        patient
            One patient, as a dict or Series.
        samples
            The number of pairs of permutations, beyond ten predictors.
        seed
            Makes the result repeatable.

        Returns
        -------
        DataFrame
            Each given predictor's ``value``, and its Shapley value as ``evidence`` in shannons.
            Beyond ten predictors, `samples` pairs of permutations estimate it, with a standard
            ``error``. ``attrs`` has the ``baseline`` probability and the patient's ``probability``.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> explanation = tjm.learn(table, seed=1).explain_prediction({"ill": 1}, {"test": "+"})
        >>> bool(explanation.loc["test", "evidence"] > 2)
        True
        """
        return explain_probability(self._posterior, event, patient, samples, seed)

    def predict(
        self, variate: Hashable, given: Given = None, prior: Mapping[Any, float] | None = None
    ) -> Any:
        """The probability of each level: a Series for one patient, a column a level for a table.

        Parameters
        ----------
        variate
            The name of a column.
        given
            One patient as a dict or Series, or many as a DataFrame. By default, the population.
        prior
            Each level's probability, in place of the population's base rates.

        Returns
        -------
        Series or DataFrame
            Probabilities that sum to 1 for each patient.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> model.predict("ill", {"test": "+"}).round(1).tolist()
        [0.2, 0.8]
        """
        return predict_levels(self._posterior, variate, given, prior)

    def likelihood(self, variate: Hashable, given: Given) -> Any:
        """P(the patient's values | each level), shaped like `predict`, for `decision.update`.

        Parameters
        ----------
        variate
            The name of a column.
        given
            One patient as a dict or Series, or many as a DataFrame.

        Returns
        -------
        Series or DataFrame
            Densities, if a given value is continuous.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> model.likelihood("ill", {"test": "+"}).round(1).tolist()
        [0.2, 1.0]
        """
        return compute_likelihoods(self._posterior, variate, given)

    def distribution(self, variate: Hashable, given: Given = None, values: Any = None) -> Any:
        """The probability or density at each value: a `Curve`, or a row a patient for a table.

        By default the values are all the levels, or a grid over the population's usual range.

        Parameters
        ----------
        variate
            The name of a column.
        given
            One patient as a dict or Series, or many as a DataFrame. By default, the population.
        values
            The values at which to evaluate it.

        Returns
        -------
        Curve or DataFrame
            Densities for a continuous variate, and otherwise probabilities.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> model.distribution("ill").value.round(1).tolist()
        [0.6, 0.4]
        """
        encoder = self.schema[variate]
        if values is None:
            values = encoder.levels
        quantity = "probability"
        if isinstance(encoder, NumericEncoder):
            if values is None:
                population = read_given(self.schema, None)
                z = compute_standard_quantiles(
                    self._posterior, variate, population, CURVE_QUANTILES
                )
                low, high = encoder.decode(z[0]).clip(max=encoder.follow_up)
                values = np.unique(encoder.round_values(np.linspace(low, high, CURVE_POINT_COUNT)))
                if not encoder.step:  # a floor or ceiling has a probability, not a density
                    values = values[(encoder.low < values) & (values < encoder.high)]
                values = values[values <= encoder.follow_up]
            quantity = "probability" if encoder.step or encoder.levels else "density"
        values = to_list(values)
        return compute_curve(self._posterior, variate, values, values, given, quantity)

    def survival(self, variate: Hashable, times: Sequence[float], given: Given = None) -> Any:
        """P(variate > each time): a `Curve`, or a row a patient for a table.

        Parameters
        ----------
        variate
            The name of a column.
        times
            The times, in the variate's units.
        given
            One patient as a dict or Series, or many as a DataFrame. By default, the population.

        Returns
        -------
        Curve or DataFrame
            NaN at times beyond follow-up.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"x": np.random.default_rng(1).normal(size=400)})
        >>> model = tjm.learn(table, seed=1)
        >>> model.survival("x", [-3, 3]).value.round(1).tolist()
        [1.0, 0.0]
        """
        times = to_list(times)
        events = [above(time) for time in times]
        return compute_curve(self._posterior, variate, events, times, given, "survival")

    def mean(self, variate: Hashable, given: Given = None) -> Estimate:
        """The expected value of a numeric variate; NaN if it depends on values past follow-up.

        Parameters
        ----------
        variate
            The name of a column.
        given
            One patient as a dict or Series, or many as a DataFrame. By default, the population.

        Returns
        -------
        Estimate
            Numbers for one patient, and Series for a table.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> round(model.mean("ill", {"test": "+"}).value, 1)
        0.8
        """
        return estimate_mean(self._posterior, variate, given)

    def compute_restricted_mean(
        self, variate: Hashable, horizon: float, given: Given = None
    ) -> Estimate:
        """The expected value of min(variate, `horizon`): the area under its survival curve.

        Parameters
        ----------
        variate
            The name of a column.
        horizon
            The cap, in the variate's units and within its follow-up.
        given
            One patient as a dict or Series, or many as a DataFrame. By default, the population.

        Returns
        -------
        Estimate
            Numbers for one patient, and Series for a table.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> years = pd.Series(np.random.default_rng(1).exponential(5, 400), name="years")
        >>> table = tjm.censor(years.clip(upper=6), right=years > 6).to_frame()
        >>> round(tjm.learn(table, seed=1).compute_restricted_mean("years", horizon=5).value)
        3
        """
        return estimate_mean(self._posterior, variate, given, horizon)

    def quantiles(
        self, variate: Hashable, shares: Sequence[float] = (0.055, 0.5, 0.945), given: Given = None
    ) -> Any:
        """Quantiles of an ordered variate at the cumulative probabilities `shares`.

        Parameters
        ----------
        variate
            The name of a column.
        shares
            Cumulative probabilities between 0 and 1.
        given
            One patient as a dict or Series, or many as a DataFrame. By default, the population.

        Returns
        -------
        Series or DataFrame
            Values that could be recorded, or NaN beyond follow-up.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"x": np.random.default_rng(1).normal(size=400)})
        >>> model = tjm.learn(table, seed=1)
        >>> model.quantiles("x", [0.16, 0.84]).round().tolist()
        [-1.0, 1.0]
        """
        return compute_quantiles(self._posterior, variate, shares, given)

    def impute(
        self,
        table: Given,
        *,
        random: bool = False,
        copies: int | None = None,
        seed: int | None = None,
    ) -> Any:
        """A copy with missing cells filled in by their median or mode.

        With `random`, each row gets one joint draw instead. With `copies`, the result is a list of
        that many random completions, each from one posterior draw, as multiple imputation needs.

        Parameters
        ----------
        table
            A DataFrame, or one patient as a dict or Series.
        random
            Whether to sample the missing values.
        copies
            How many completed tables to return.
        seed
            Makes the result repeatable.

        Returns
        -------
        DataFrame, Series or list
            A Series for one patient, and a list with `copies`.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> model.impute({"ill": 1})["test"]
        '+'
        """
        return impute_missing(self._posterior, table, random, copies, seed)

    def sample(self, rows: int, given: Given = None, *, seed: int | None = None) -> pd.DataFrame:
        """Posterior predictive samples, rounded and bounded as the real ones are.

        Parameters
        ----------
        rows
            How many to draw.
        given
            One patient, as a dict or Series, to whose like the population is restricted.
        seed
            Makes the result repeatable.

        Returns
        -------
        DataFrame
            Synthetic patients, with a column for every variate.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> model.sample(5, {"test": "+"}, seed=1).shape
        (5, 2)
        """
        return sample_rows(self._posterior, rows, given, seed)

    def mutual_information(
        self,
        first: Names,
        second: Names,
        given: Given = None,
        *,
        samples: int = INFORMATION_SAMPLES,
        seed: int | None = 0,
    ) -> Estimate:
        """How much two sets of variates tell about each other, in shannons.

        The value is that of the machine's own probabilities. The interval is for someone who
        knew the whole population, who could do better, so the value may lie low in it.

        Parameters
        ----------
        first
            A variate, or a list of them.
        second
            Another variate, or a list of others.
        given
            One patient, as a dict or Series, to whose like the population is restricted.
        samples
            How many synthetic patients are scored. Four times as many halve the simulation's error.
        seed
            Makes the result repeatable.

        Returns
        -------
        Estimate
            In shannons.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> 0.5 < model.mutual_information("ill", "test").value < 0.7
        True
        """
        return estimate_mutual_information(self._posterior, first, second, given, samples, seed)

    def entropy(
        self,
        variates: Names,
        knowing: Names = (),
        given: Given = None,
        *,
        samples: int = INFORMATION_SAMPLES,
        seed: int | None = 0,
    ) -> Estimate:
        """The conditional entropy of `variates` given the variates in `knowing`, in shannons.

        Parameters
        ----------
        variates
            A variate, or a list of them.
        knowing
            A variate, or a list of those that will be known.
        given
            One patient, as a dict or Series, to whose like the population is restricted.
        samples
            How many synthetic patients are scored. Four times as many halve the simulation's error.
        seed
            Makes the result repeatable.

        Returns
        -------
        Estimate
            In shannons; a differential entropy for a continuous variate.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> round(model.entropy("test").value, 1)
        1.0
        """
        return estimate_entropy(self._posterior, variates, knowing, given, samples, seed)

    def expected_utility(
        self,
        outcome: Hashable,
        predictors: Names,
        utilities: pd.DataFrame,
        given: Given = None,
        *,
        samples: int = INFORMATION_SAMPLES,
        seed: int | None = 0,
    ) -> Estimate:
        """The mean utility of acting on these predictors; `utilities` has a column a level.

        Parameters
        ----------
        outcome
            The name of a variate with levels.
        predictors
            A variate, or a list of those that will be known.
        utilities
            A row an action and a column a level of the outcome.
        given
            One patient, as a dict or Series, to whose like the population is restricted.
        samples
            How many synthetic patients are scored. Four times as many halve the simulation's error.
        seed
            Makes the result repeatable.

        Returns
        -------
        Estimate
            In the units of `utilities`.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> utilities = pd.DataFrame({0: [10, 6], 1: [0, 6]}, index=["wait", "treat"])
        >>> round(model.expected_utility("ill", "test", utilities).value)
        8
        """
        return estimate_utility(
            self._posterior, outcome, predictors, utilities, given, samples, seed
        )

    def accuracy(
        self,
        outcome: Hashable,
        predictors: Names,
        given: Given = None,
        *,
        samples: int = INFORMATION_SAMPLES,
        seed: int | None = 0,
    ) -> Estimate:
        """How often the most probable level, given these predictors, is the true one.

        Parameters
        ----------
        outcome
            The name of a variate with levels.
        predictors
            A variate, or a list of those that will be known.
        given
            One patient, as a dict or Series, to whose like the population is restricted.
        samples
            How many synthetic patients are scored. Four times as many halve the simulation's error.
        seed
            Makes the result repeatable.

        Returns
        -------
        Estimate
            A proportion of patients.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> round(model.accuracy("ill", "test").value, 1)
        0.9
        """
        return estimate_utility(self._posterior, outcome, predictors, None, given, samples, seed)

    def save(self, path: str | Path) -> None:
        """Write the model, without its learning rows or traces, for `load` to read.

        Raises `ValueError` if the file would reveal an undeclared value or level that fewer than
        five people hold.

        Parameters
        ----------
        path
            The file's path.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> table = pd.DataFrame({"test": ["+"] * 50 + ["-"] * 50, "ill": [1] * 40 + [0] * 60})
        >>> model = tjm.learn(table, seed=1)
        >>> model.save("model.tjm")
        >>> tjm.load("model.tjm").rows
        100
        """
        check_disclosures(self.disclosures)
        save_model(self, path)

    def __repr__(self) -> str:
        if self.convergence is None:
            return f"The prior of a Turing-Jaynes machine for {len(self.schema.encoders)} variates."
        note = f" It set aside {len(self.left_out)} that add little." if self.left_out else ""
        return (
            f"A Turing-Jaynes machine that has learned {len(self.schema.encoders)} variates from "
            f"{self.rows:,} rows, using about {self.occupied.mean():.0f} of its {self.components} "
            f"components.{note} {self.convergence}"
        )

    def _repr_markdown_(self) -> str:
        return repr(self)


def load(path: str | Path) -> Model:
    """Read a model that `Model.save` wrote. It gives identical answers.

    Parameters
    ----------
    path
        The file's path.

    Examples
    --------
    >>> import pandas as pd
    >>> from clinbayes import tjm
    >>> tjm.learn(pd.DataFrame({"ill": [True, False] * 20}), seed=1).save("model.tjm")
    >>> load("model.tjm").rows
    40
    """
    model = Model(**storage.load(path, "tjm", deserialize_fields))
    if model.convergence is not None:
        model.convergence.warn_if_unconverged()
    return model

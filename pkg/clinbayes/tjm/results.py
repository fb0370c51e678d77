"""What queries return: a value, its Monte Carlo error, and its posterior distribution."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import batched, chain, starmap
from typing import Any

import numpy as np
import pandas as pd

from clinbayes._core.display import escape, show
from clinbayes._core.probabilities import compute_credible_interval, compute_weighted_quantiles
from clinbayes.tjm.constants import MAX_BLOCK_ROWS

type WeightedDraws = tuple[np.ndarray, np.ndarray]  # [row, draw] values and normalized weights

# A pickled Estimate for a table keeps the interval ends at these masses, in place of every draw.
_STORED_MASSES = np.sort(np.r_[np.arange(1, 100) / 100, 0.975, 0.995, 0.999])
_STORED_LEVELS = np.r_[(1 - _STORED_MASSES[::-1]) / 2, (1 + _STORED_MASSES) / 2]


def _restore_draws(quantiles: np.ndarray) -> Iterator[WeightedDraws]:
    """A distribution whose quantile at any level is the stored one at the nearest level."""
    weights = np.diff(np.r_[0, (_STORED_LEVELS[:-1] + _STORED_LEVELS[1:]) / 2, 1])
    yield quantiles, np.broadcast_to(weights, quantiles.shape)


def _subtract_draws(first: Estimate, second: Estimate) -> Iterator[WeightedDraws]:
    """Each draw's difference, under the mean of the two weights.

    That is the posterior given one new patient, who is equally likely to be either. The product of
    the weights would count twice any values that the two have in common.
    """
    rows = (chain.from_iterable(starmap(zip, item._iterate_draws())) for item in (first, second))
    for block in batched(zip(*rows, strict=True), MAX_BLOCK_ROWS, strict=False):
        draws, weights = np.array(block).transpose(2, 1, 0, 3)  # each [estimate, row, draw]
        yield draws[0] - draws[1], weights.mean(axis=0)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """The answer to a query: numbers for one patient, and Series for a table.

    Subtracting two estimates of one model gives an `Estimate` of their difference, whose interval
    pairs their posterior draws. Its `error` is an upper bound.

    Attributes
    ----------
    value
        The posterior estimate.
    error
        Its Monte Carlo standard error, which longer sampling would shrink.
    unusual
        Whether the patient is an outlier relative to the learning data.
    what
        "probability", "density", "mean", and so on.

    Examples
    --------
    >>> from clinbayes import tjm
    >>> model = tjm.learn(pd.DataFrame({"ill": [True] * 30 + [False] * 70}), seed=1)
    >>> p = model.probability({"ill": True})
    >>> [round(end, 1) for end in (p.value, *p.interval(0.89))]
    [0.3, 0.2, 0.4]
    """

    value: Any
    error: Any
    unusual: Any
    what: str
    # Draws are computed on demand, block by block, so memory stays bounded.
    _iterate_draws: Callable[[], Iterator[WeightedDraws]] = field(repr=False)
    _draws_id: int | None = None  # equal in two estimates whose draws can be paired

    def __sub__(self, other: Estimate) -> Estimate:
        if not isinstance(other, Estimate):
            return NotImplemented
        if self._draws_id is None or self._draws_id != other._draws_id:
            raise ValueError(
                "Only probabilities or means from one model share posterior draws, and a pickled "
                "table has none. Subtract the two .value attributes instead."
            )
        first, second = (getattr(item.value, "index", pd.Index([])) for item in (self, other))
        if not first.equals(second):
            raise ValueError("Subtract two single patients, or two tables with the same index.")
        return Estimate(
            self.value - other.value,
            self.error + other.error,
            self.unusual | other.unusual,
            "difference",
            partial(_subtract_draws, self, other),
            self._draws_id,
        )

    @cached_property
    def _weighted_draws(self) -> WeightedDraws:
        if isinstance(self.value, pd.Series):
            raise ValueError("Draws are kept for one patient at a time. Ask about one row.")
        return next(self._iterate_draws())

    @property
    def draws(self) -> np.ndarray:
        """Posterior draws of the quantity's value in the whole population.

        For a probability or mean, their mean under `weights` is close to `value`, but noisier.
        """
        return self._weighted_draws[0][0]

    @property
    def weights(self) -> np.ndarray:
        """The importance weights of `draws`, which condition on the patient's own values."""
        return self._weighted_draws[1][0]

    def interval(self, mass: float = 0.89) -> Any:
        """The equal-tailed credible interval of the whole population's value.

        Parameters
        ----------
        mass
            The posterior probability that the interval holds.

        Returns
        -------
        tuple or DataFrame
            A pair for one patient; the columns "low" and "high" for a table.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> model = tjm.learn(pd.DataFrame({"group": list("AAB") * 30}), seed=1)
        >>> [round(end, 1) for end in model.probability({"group": "A"}).interval()]
        [0.6, 0.7]
        """
        if isinstance(self.value, pd.Series):
            blocks = [compute_credible_interval(*block, mass) for block in self._iterate_draws()]
            return pd.DataFrame(np.vstack(blocks), index=self.value.index, columns=["low", "high"])
        low, high = compute_credible_interval(*self._weighted_draws, mass)[0].tolist()
        return low, high

    def table(self, mass: float = 0.89) -> pd.DataFrame:
        """The value, error and interval side by side, one row a patient.

        Parameters
        ----------
        mass
            The posterior probability that the interval holds.

        Returns
        -------
        DataFrame
            One row for one patient.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> model = tjm.learn(pd.DataFrame({"group": list("AAB") * 30}), seed=1)
        >>> list(model.probability({"group": "A"}).table())
        ['value', 'error', 'low', 'high']
        """
        columns = {"value": self.value, "error": self.error}
        if isinstance(self.value, pd.Series):
            return self.interval(mass).assign(**columns)[["value", "error", "low", "high"]]
        low, high = self.interval(mass)
        return pd.DataFrame({**columns, "low": low, "high": high}, index=[self.what])

    def __getstate__(self) -> dict[str, Any]:
        """Replace the reference to the model by the draws, or for a table by their quantiles."""
        if isinstance(self.value, pd.Series):
            blocks = [
                compute_weighted_quantiles(*block, _STORED_LEVELS)
                for block in self._iterate_draws()
            ]
            iterate_draws = partial(_restore_draws, np.concatenate(blocks))
            return vars(self) | {"_iterate_draws": iterate_draws, "_draws_id": None}
        return vars(self) | {"_iterate_draws": partial(iter, [self._weighted_draws])}

    def __copy__(self) -> Estimate:
        return replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Estimate:
        value, error, unusual = deepcopy((self.value, self.error, self.unusual), memo)
        return replace(self, value=value, error=error, unusual=unusual)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        if isinstance(self.value, pd.Series):
            return f"{self.what} for each of {len(self.value):,} rows: see .value and .table()"
        low, high = self.interval()
        return (
            f"{self.what} {self.value:.3g} (Monte Carlo error {self.error:.1g}); "
            f"89% credible interval {low:.2g} to {high:.2g}"
        )

    def _repr_markdown_(self) -> str:
        return escape(self)


@dataclass(frozen=True, repr=False, eq=False)
class Curve:
    """A distribution or survival curve of one variate, for one patient.

    Attributes
    ----------
    value, error
        Series over the variate's values: the curve, and its Monte Carlo error.
    draws, weights
        Posterior draws of the curve, one a row, and their importance weights.
    what
        "probability", "density" or "survival".
    discrete
        Whether the values are separate levels, and not points along a line.

    Examples
    --------
    >>> from clinbayes import tjm
    >>> model = tjm.learn(pd.DataFrame({"group": list("AAB") * 30}), seed=1)
    >>> model.distribution("group").value.round(1).to_dict()
    {'A': 0.7, 'B': 0.3}
    """

    value: pd.Series
    error: pd.Series
    draws: np.ndarray
    weights: np.ndarray
    what: str
    discrete: bool

    def interval(self, mass: float = 0.89) -> pd.DataFrame:
        """The pointwise equal-tailed credible interval of the whole population's curve.

        Parameters
        ----------
        mass
            The posterior probability that the interval holds.

        Returns
        -------
        DataFrame
            The columns "low" and "high", with a row for each value.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> model = tjm.learn(pd.DataFrame({"group": list("AAB") * 30}), seed=1)
        >>> model.distribution("group").interval().round(1).loc["A"].tolist()
        [0.6, 0.7]
        """
        weights = np.broadcast_to(self.weights, self.draws.T.shape)
        ends = compute_credible_interval(self.draws.T, weights, mass)
        return pd.DataFrame(ends, index=self.value.index, columns=["low", "high"])

    def table(self, mass: float = 0.89) -> pd.DataFrame:
        """The value, error and interval side by side.

        Parameters
        ----------
        mass
            The posterior probability that the interval holds.

        Returns
        -------
        DataFrame
            A row for each value.

        Examples
        --------
        >>> from clinbayes import tjm
        >>> model = tjm.learn(pd.DataFrame({"group": list("AAB") * 30}), seed=1)
        >>> list(model.distribution("group").table())
        ['value', 'error', 'low', 'high']
        """
        return pd.concat(
            [self.value.rename("value"), self.error.rename("error"), self.interval(mass)], axis=1
        )

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_markdown_(self) -> str:
        return show(self.table(), ".3g").text

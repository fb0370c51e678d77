"""The posterior draws of one outcome's regression."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clinbayes.tjm.preprocessing.encoders import ColumnEncoder, NominalEncoder
from clinbayes.tjm.regression.distributions import Categorical, Transformation
from clinbayes.tjm.regression.features import Basis, Features


def _multiply(coefficients: np.ndarray, parts: list[Features]) -> np.ndarray:
    """[output, row, replicate, draw] sums of `coefficients` [output, term, draw] times features."""
    total = np.zeros(())
    for terms, values in parts:
        own = coefficients[:, terms].astype(values.dtype, copy=False)
        if values.shape[-1] == 1:
            total = total + np.moveaxis(np.tensordot(values[..., 0], own, (0, 1)), 2, 0)
        else:
            total = total + np.einsum("otd,tird->oird", own, values)
    return total


class Regression(NamedTuple):
    """A nominal outcome uses only `location`. See `Transformation` for the other arrays."""

    outcome: ColumnEncoder
    basis: Basis
    nodes: np.ndarray  # [node]
    location: np.ndarray  # [output, term, draw] coefficients
    log_scale: np.ndarray  # [1, linear term, draw] coefficients
    heights: np.ndarray  # [node, draw]
    frailty_variance: np.ndarray  # [draw]

    def select_draws(self, fractions: np.ndarray) -> Regression:
        """A copy with only the draws at these `fractions` of the run."""
        draws = (fractions * self.location.shape[-1]).astype(int)
        return Regression._make([*self[:3], *(array.take(draws, axis=-1) for array in self[3:])])

    def condition(self, values: Mapping[Any, np.ndarray], row_count: int) -> Any:
        """The outcome's distribution at the predictors' `values` [row, replicate, draw]."""
        parts = self.basis.build_features(values)
        locations = _multiply(self.location, parts)
        locations = np.broadcast_to(locations, (len(locations), row_count, *locations.shape[2:]))
        if isinstance(self.outcome, NominalEncoder):
            return Categorical.from_locations(locations, len(self.outcome.levels))
        is_input, columns = self.basis.is_input, np.cumsum(self.basis.is_input) - 1
        inputs = [
            Features(columns[t[is_input[t]]], values[is_input[t]]) for t, values in parts[:-2]
        ]
        scale = np.exp(_multiply(self.log_scale, inputs)[0])
        return Transformation(locations[0], scale, self.nodes, self.heights, self.frailty_variance)

"""Particles: a row's unknown predictors drawn from the mixture, weighted by its known outcomes.

The predictors' mixture and the outcomes' regressions are independent a posteriori. So the mixture's
draws are resampled by F(x), and each of the regression's draws then has the same weight.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import ndtr, ndtri

from clinbayes._core.jit import jit_fastmath
from clinbayes.tjm.constants import TINY
from clinbayes.tjm.preprocessing.cells import Cells, take_rows
from clinbayes.tjm.queries.posterior import Posterior
from clinbayes.tjm.queries.sampling import Scores, Values, create_random_scores, sample_values
from clinbayes.tjm.regression.features import Basis, get_central_values
from clinbayes.tjm.regression.model import Regression


class Particles(NamedTuple):
    """Arrays are [row, replicate, draw], and any axis of length one broadcasts."""

    values: Values
    weights: np.ndarray  # the likelihood of the row's known outcomes

    def flatten(self, names: Collection[Hashable]) -> list[np.ndarray]:
        """[row, particle] the normalized weights, and then the values of each of `names`."""
        arrays = np.broadcast_arrays(
            self.weights.clip(TINY), *(self.values[name] for name in names)
        )
        weights, *values = (array.reshape(len(array), -1) for array in arrays)
        return [weights / weights.sum(axis=1, keepdims=True), *values]


@jit_fastmath
def _select_components(
    weights: np.ndarray, starts: np.ndarray, draws: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """[i, n] inverse-CDF draws from `weights` [i, c], within the mixture draws `draws` [i, slot].

    `uniforms` is [i or 1, n], with equally many consecutive n for each slot.
    """
    components = np.empty((len(weights), uniforms.shape[1]), np.int64)
    replicate_count = uniforms.shape[1] // draws.shape[1]
    for i in range(len(weights)):
        for slot in range(draws.shape[1]):
            first, last, total = starts[draws[i, slot]], starts[draws[i, slot] + 1], 0.0
            for c in range(first, last):
                total += weights[i, c]
            for n in range(slot * replicate_count, (slot + 1) * replicate_count):
                c, remainder = first, total * uniforms[min(i, len(uniforms) - 1), n]
                while c < last - 1 and remainder >= weights[i, c]:
                    c, remainder = c + 1, remainder - weights[i, c]
                components[i, n] = c
    return components


def resample_draws(weights: np.ndarray, count: int, offset: Any = 0.5) -> np.ndarray:
    """[row, count] systematic resampling of each row of the normalized `weights` [row, draw]."""
    ends = (np.cumsum(weights, axis=1) * count + offset).astype(int).clip(max=count)
    ends[:, -1] = count
    draws = np.tile(np.arange(weights.shape[1]), len(weights))
    return draws.repeat(np.diff(ends, axis=1, prepend=0).ravel()).reshape(-1, count)


@dataclass(frozen=True)
class Simulator:
    """Makes `replicate_count` particles for each of `draw_count` draws of the regressions.

    Without `rng`, all rows share one Latin hypercube, so that a query is repeatable and a
    difference between two patients has little simulation error.
    """

    posterior: Posterior
    draw_count: int
    replicate_count: int
    rng: np.random.Generator | None = None

    @cached_property
    def _get_stratified_scores(self) -> Scores:
        names = [None, *sorted(self.posterior.schema.encoders, key=str)]
        strata = np.tile(np.arange(self.replicate_count), (self.draw_count, 1))

        def get_scores(name: Hashable) -> np.ndarray:
            rng = np.random.default_rng(names.index(name))
            offsets = (rng.permutation(self.draw_count)[:, None] + 0.5) / self.draw_count
            uniforms = (rng.permuted(strata, axis=1) + offsets) / self.replicate_count
            return np.asarray(ndtri(uniforms)).reshape(1, -1)

        return cache(get_scores)

    def _create_scores(self, row_count: int) -> Scores:
        if self.rng is None:
            return self._get_stratified_scores
        shape = row_count, self.draw_count * self.replicate_count
        return create_random_scores(self.posterior.schema, shape, self.rng)

    def _arrange(self, samples: np.ndarray) -> np.ndarray:
        """[row, sample] in order of draw, as [row, replicate, draw]."""
        return samples.reshape(-1, self.draw_count, self.replicate_count).swapaxes(1, 2)

    def _sample_predictors(self, cells: Cells, masks: dict[Hashable, np.ndarray]) -> Values:
        """Each named predictor in the rows of its mask, and its central value in the others."""
        schema, mixture = self.posterior.schema, self.posterior.mixture
        row_count, values = len(next(iter(masks.values()))), {}
        weights = self.posterior.compute_component_weights(cells, row_count)
        totals = np.add.reduceat(weights, mixture.starts[:-1], axis=1)
        draws, uniforms = (
            resample_draws(totals, self.draw_count),
            ndtr(self._create_scores(row_count)(None)),
        )
        components = _select_components(weights, mixture.starts, draws, uniforms)
        linked = [name for name in masks if name in schema.linked]
        for names in [linked] * bool(linked) + [[name] for name in masks if name not in linked]:
            rows = np.flatnonzero(np.any([masks[name] for name in names], axis=0))
            given = take_rows({name: cells[name] for name in (*names, *schema.linked)}, rows)
            scores = self._create_scores(len(rows))
            samples = sample_values(schema, mixture, components[rows], names, given, scores)
            for name in names:
                shape = self.replicate_count, self.draw_count
                values[name] = np.tile(get_central_values(cells[name])[:, None, None], shape)
                values[name][masks[name]] = self._arrange(samples[name][masks[name][rows]])
        return values

    def simulate(
        self,
        cells: Cells,
        row_count: int,
        regressions: Sequence[Regression],
        basis: Basis,
        sampled: Collection[Hashable] = (),
    ) -> Particles:
        """Values of the predictors of `basis` and of the variates `sampled`, through `regressions`.

        Each outcome multiplies the weight by its cell's mass, and is then drawn within that cell.
        """
        schema = self.posterior.schema
        cells = schema.add_missing_cells(cells, row_count)
        values = {name: get_central_values(cells[name])[:, None, None] for name in basis.tables}
        masks = {name: np.ones(row_count, bool) for name in sampled}
        masks = {name: ~basis.is_exact(name, cells[name]) for name in basis.tables} | masks
        masks = {name: mask for name, mask in masks.items() if mask.any()}
        if predictors := {name: masks[name] for name in masks if name not in schema.outcomes}:
            values |= self._sample_predictors(cells, predictors)
        weights = np.ones((row_count, 1, self.draw_count))
        for regression in regressions:
            name, distribution = regression.outcome.name, regression.condition(values, row_count)
            if cells[name].is_known.any():
                weights = weights * distribution.compute_masses(cells[name])
            if name in masks:
                levels = ndtr(self._arrange(self._create_scores(row_count)(name)))
                values[name] = distribution.compute_quantiles(cells[name], levels)
        return Particles(values, weights)

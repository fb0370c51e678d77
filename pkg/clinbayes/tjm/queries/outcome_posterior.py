"""The posterior of F(x, y) = F(x) F(y | x): a mixture of predictors x, and regressions of y."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np

from clinbayes.tjm.constants import TINY
from clinbayes.tjm.preprocessing.cells import Cells, split_rows, take_rows
from clinbayes.tjm.queries.mixture import normalize_log_weights
from clinbayes.tjm.queries.particles import Particles, Simulator, resample_draws
from clinbayes.tjm.queries.posterior import Expectations, Posterior
from clinbayes.tjm.queries.sampling import Values
from clinbayes.tjm.regression import constants
from clinbayes.tjm.regression.features import Basis
from clinbayes.tjm.regression.model import Regression


@dataclass(frozen=True)
class OutcomePosterior(Posterior):
    """Each draw of the mixture stands beside `draw_ratio` draws of the regressions.

    A query that names no outcome is the mixture's, and exact. So is one about the first outcome
    given all predictors. Any other is simulated; see `particles`.
    """

    all_regressions: Sequence[Regression] = ()
    draw_ratio: int = constants.DRAWS_PER_MIXTURE_DRAW
    replicate_count: int = constants.REPLICATE_COUNT
    rng: np.random.Generator | None = None
    is_joint: bool = False  # whether log frequencies include F(x), which most queries cancel

    @property
    def draw_count(self) -> int:
        return self.draw_ratio * self.mixture.draw_count

    @cached_property
    def regressions(self) -> list[Regression]:
        fractions = (np.arange(self.draw_count) + 0.5) / self.draw_count
        return [regression.select_draws(fractions) for regression in self.all_regressions]

    @cached_property
    def marginal(self) -> Posterior:
        return Posterior(*(getattr(self, name) for name in Posterior.__match_args__))

    def _thin_marginal(self, draw_count: int) -> Posterior:
        count = min(max(draw_count, 1), self.mixture.draw_count)
        return self.marginal.select_draws(np.arange(count) / count)

    @cached_property
    def _simulator(self) -> Simulator:
        source = self._thin_marginal(self.mixture.draw_count // constants.SIMULATION_THINNING)
        return Simulator(source, self.draw_count, self.replicate_count, self.rng)

    @cached_property
    def _outlier_posterior(self) -> Posterior:
        return self._thin_marginal(self.mixture.draw_count // constants.OUTLIER_THINNING)

    def use_posterior_draws(self, row_count: int = 1) -> OutcomePosterior:
        fewest, most = constants.INTERVAL_REPLICATE_LIMITS
        count = max(most // row_count, fewest)
        return replace(self, mixture=self.posterior_draws, draw_ratio=1, replicate_count=count)

    def use_joint_frequencies(self) -> OutcomePosterior:
        return replace(self, is_joint=True)

    def select_draws(self, fractions: np.ndarray) -> OutcomePosterior:
        regressions = [regression.select_draws(fractions) for regression in self.all_regressions]
        mixture = self.marginal.select_draws(fractions).mixture
        return replace(self, mixture=mixture, all_regressions=regressions, draw_ratio=1)

    def count_regressions(self, names: Collection[Hashable]) -> int:
        """How many regressions it takes to reach the last outcome among `names`."""
        return max(
            (k + 1 for k, name in enumerate(self.schema.outcomes) if name in names), default=0
        )

    def map_particles(
        self,
        function: Callable[[Particles, np.ndarray], Sequence[np.ndarray]],
        cells: Cells,
        row_count: int,
        regression_count: int,
        basis: Basis,
        sampled: Collection[Hashable] = (),
        target_count: int = 1,
    ) -> list[np.ndarray]:
        """Call `function` on blocks of rows' particles and indices, and concatenate its results."""
        complete = self.schema.add_missing_cells(cells, row_count)
        masks = [~basis.is_exact(name, complete[name]) for name in basis.tables]
        is_unknown = np.array([*masks, np.full(row_count, bool(sampled))])
        order = np.lexsort([*is_unknown, is_unknown.any(axis=0)])  # like rows share a block
        size, blocks = self.draw_count * self.replicate_count, []
        groups = np.split(order, [(~is_unknown.any(axis=0)).sum()])  # complete rows, and the rest
        for rows in (group for group in groups if len(group)):
            cost = size * 8 * target_count + len(basis.is_input)
            if is_unknown[:, rows].any():
                term_count = np.isin(
                    basis.layout[1], [-1, *np.flatnonzero(is_unknown.any(1))]
                ).sum()
                cost += size * int(term_count) + len(self._simulator.posterior.mixture.log_weight)
            blocks += [rows[block] for block in split_rows(len(rows), cost)]
        regressions, results = self.regressions[:regression_count], []
        for rows in blocks:
            block = take_rows(cells, rows), len(rows)
            results.append(
                function(self._simulator.simulate(*block, regressions, basis, sampled), rows)
            )
        return [np.concatenate(arrays)[np.argsort(order)] for arrays in zip(*results, strict=True)]

    def map_samples(
        self, function: Any, cells: Cells, row_count: int, names: Collection[Hashable]
    ) -> list[np.ndarray]:
        """`map_particles`, with a value of each of `names` in every particle."""
        count = max(self.count_regressions({*cells, *names}), 1)
        basis = self.regressions[count - 1].basis
        return self.map_particles(function, cells, row_count, count, basis, names)

    def _compute_likelihoods(self, cells: Cells, row_count: int) -> np.ndarray:
        """[row, draw] F(the row's outcomes | its predictors)."""
        known = [
            name for name in self.schema.outcomes if name in cells and cells[name].is_known.any()
        ]
        if not known:
            return np.ones((row_count, self.draw_count))
        cells = {name: cell for name, cell in cells.items() if cell.is_known.any()}
        return self.map_samples(lambda item, _: [item.weights.mean(axis=1)], cells, row_count, ())[
            0
        ]

    def compute_new_component_probability(self, cells: Cells, row_count: int) -> np.ndarray:
        return self._outlier_posterior.compute_new_component_probability(cells, row_count)

    def create_expectations(
        self, cells: Cells, weights: np.ndarray, means: np.ndarray
    ) -> Expectations:
        """`weights` [row, draw] is the likelihood of each row's outcomes."""
        logs = np.log(weights.clip(TINY))
        if self.is_joint:
            logs += self.marginal.compute_log_evidence(cells, len(logs))[:, None]
        return Expectations(logs, means, self.compute_new_component_probability(cells, len(logs)))

    def _repeat_draws(self, result: Expectations) -> Expectations:
        logs, means = (array.repeat(self.draw_ratio, axis=1) for array in result[:2])
        return Expectations(logs, means, result.new_component_probability)

    def _apply_bayes_rule(
        self, given: Cells, joint: Cells, row_count: int, marginal: Expectations | None
    ) -> Expectations:
        """`marginal` is the mixture's answer for the events' predictors, if they name any.

        It is multiplied by the outcomes' likelihood given each event, over that without it.
        `joint` has a row for each pair of a row and an event.
        """
        weights = self._compute_likelihoods(given, row_count).clip(TINY)[..., None]
        likelihoods = self._compute_likelihoods(joint, len(next(iter(joint.values()))[0]))
        likelihoods = likelihoods.reshape(row_count, -1, self.draw_count).swapaxes(1, 2)
        if marginal is not None:
            draw_weights = normalize_log_weights(marginal.log_frequencies)
            draws = resample_draws(draw_weights, self.draw_count)[..., None]
            # Rescaled so that neither resampling nor this pairing of draws changes the mean.
            expected = np.einsum("id,idt->it", draw_weights, marginal.means) * likelihoods.sum(
                axis=1
            )
            likelihoods = likelihoods * np.take_along_axis(marginal.means, draws, axis=1)
            likelihoods *= (expected / likelihoods.sum(axis=1).clip(TINY))[:, None]
        return self.create_expectations(given, weights[..., 0], likelihoods / weights)

    def compute_conditionals(
        self, given: Cells, joint: Cells, row_count: int, names: Collection[Hashable]
    ) -> Expectations:
        if set(names) <= set(self.schema.outcomes):
            return self._apply_bayes_rule(given, joint, row_count, None)
        marginal = super().compute_conditionals(given, joint, row_count, names)
        if not self.count_regressions(joint):
            return self._repeat_draws(marginal)
        return self._apply_bayes_rule(given, joint, row_count, marginal)

    def _compute_marginal(
        self, cells: Cells, row_count: int, events: Cells, event_count: int, pooled: bool
    ) -> Expectations:
        cells = {name: cell for name, cell in cells.items() if name not in events}
        if not (count := self.count_regressions({*cells, *events})):
            result = super()._compute_marginal(cells, row_count, events, event_count, pooled)
            return self._repeat_draws(result)
        regression = self.regressions[count - 1]
        if list(events) != [regression.outcome.name]:
            joint = take_rows(cells, np.arange(row_count).repeat(event_count))
            joint |= take_rows(events, np.tile(np.arange(event_count), row_count))
            marginal = None
            if not events.keys() <= set(self.schema.outcomes):
                marginal = super()._compute_marginal(cells, row_count, events, event_count, pooled)
            return self._apply_bayes_rule(cells, joint, row_count, marginal)

        def average(particles: Particles, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            distribution = regression.condition(particles.values, len(rows))
            masses = distribution.tabulate_masses(events[regression.outcome.name])
            weights = np.broadcast_arrays(particles.weights.clip(TINY), masses[0])[0]
            axes = (-2, -1) if pooled else -2
            totals = weights.mean(axis=axes, keepdims=True)
            means = (masses * weights).mean(axis=axes, keepdims=True) / totals
            return totals[:, 0], np.moveaxis(means[:, :, 0], 0, -1)

        weights, means = self.map_particles(
            average, cells, row_count, count - 1, regression.basis, target_count=event_count
        )
        return self.create_expectations(cells, weights, means)

    def sample(
        self,
        cells: Cells,
        row_count: int,
        names: Collection[Hashable],
        count: int,
        rng: np.random.Generator,
    ) -> Values:
        """Sampling importance resampling, which is exact if no outcome is known."""
        known = [name for name, cell in cells.items() if cell.is_known.any()]
        if not self.count_regressions({*known, *names}):
            return super().sample(cells, row_count, names, count, rng)
        batch_size = min(count, constants.SAMPLE_BATCH_SIZE)
        pool_size = batch_size
        if self.count_regressions(known):
            pool_size = max(constants.SAMPLE_POOL_RATIO * batch_size, constants.MIN_SAMPLE_POOL)
        source = replace(self, replicate_count=-(-pool_size // self.draw_count), rng=rng)

        def resample(particles: Particles, rows: np.ndarray) -> list[np.ndarray]:
            weights, *values = particles.flatten(names)
            selected = resample_draws(weights, batch_size, rng.random((len(rows), 1)))
            return [np.take_along_axis(value, selected, axis=1) for value in values]

        batches = [
            source.map_samples(resample, cells, row_count, names)
            for _ in range(0, count, batch_size)
        ]
        order = rng.permutation(len(batches) * batch_size)[:count]
        samples = (np.hstack(arrays)[:, order] for arrays in zip(*batches, strict=True))
        return dict(zip(names, samples, strict=True))


def is_simulated(posterior: Posterior, names: Collection[Hashable]) -> TypeGuard[OutcomePosterior]:
    """Whether a query about the variates `names` needs the regressions."""
    return not set(posterior.schema.outcomes).isdisjoint(names)

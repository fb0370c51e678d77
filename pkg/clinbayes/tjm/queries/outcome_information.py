"""Expected scores, as in `information`, for a query that names a regressed outcome.

Each synthetic patient is predicted by a few particles, one of which is that patient. The bias is
inversely proportional to their number, and a jackknife over two halves of them removes it.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from clinbayes._core.parallel import map_parallel
from clinbayes.tjm.constants import TINY
from clinbayes.tjm.preprocessing.cells import Cells, repeat_first_row
from clinbayes.tjm.queries.outcome_posterior import OutcomePosterior
from clinbayes.tjm.queries.posterior import Evaluation
from clinbayes.tjm.queries.predictive import to_cells
from clinbayes.tjm.regression import constants
from clinbayes.tjm.results import Estimate, WeightedDraws

# Takes [row, level] true, predicted and marginal probabilities, and returns [row] scores.
type Score = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class ParticleScoreEstimator:
    """If there are `levels`, scores are summed over them. Otherwise the outcome is sampled."""

    posterior: OutcomePosterior
    outcome: list[Hashable]
    predictors: list[Hashable]
    given: Cells
    levels: tuple[Cells, int] | None
    score: Score

    def _predict(self, source: OutcomePosterior, cells: Cells, names: list[Hashable]) -> np.ndarray:
        """[row, level] the outcome's probability or density, given `names`."""
        observed = {name: cells[name] for name in self.outcome}
        row_count = len(observed[self.outcome[0]][0])
        given = repeat_first_row(self.given, row_count) | {name: cells[name] for name in names}
        if self.levels:
            result = source.compute_expectations(given, row_count, *self.levels, pooled=True)
            return Evaluation.from_draws(np.moveaxis(result.means, 2, 0), result).value.T
        result = source.compute_conditionals(given, given | observed, row_count, self.outcome)
        jacobian = np.exp(source.schema.compute_log_jacobian(observed, {}))
        return np.asarray(Evaluation.from_draws(result.means[..., 0], result).value * jacobian)[
            :, None
        ]

    def _compute_mean_score(
        self, source: OutcomePosterior, row_count: int, rng: np.random.Generator
    ) -> float:
        """Sample `row_count` patients from the draws in `source`, which then predict them."""
        schema, particle_count = source.schema, constants.INFORMATION_PARTICLE_COUNT
        source = replace(source, replicate_count=-(-particle_count // source.draw_count), rng=rng)
        samples = source.sample(self.given, 1, schema.encoders, row_count, rng)
        others = [name for name in schema.encoders if name not in self.outcome]
        cells = to_cells(schema, {name: value[0] for name, value in samples.items()}, others)
        own = self._predict(source, cells, others)
        truth = own / own.sum(axis=1, keepdims=True) if self.levels else np.ones_like(own)
        first, second = (
            np.array([self._predict(source, cells, names) for names in (self.predictors, [])])
            for _ in range(2)
        )

        def compute_score(predictions: np.ndarray, count: int) -> float:
            predicted, baseline = ((count * predictions + own) / (count + 1)).clip(TINY)
            return float(self.score(truth, predicted, baseline).mean())

        halves = compute_score(first, particle_count) + compute_score(second, particle_count)
        return 2 * compute_score((first + second) / 2, 2 * particle_count) - halves / 2

    def _score_groups(
        self, source: OutcomePosterior, group_size: int, row_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """[group] mean scores. Each group of draws spans the whole run."""
        count = constants.INFORMATION_GROUP_COUNT
        groups = (np.arange(group_size * count) / (group_size * count)).reshape(group_size, -1).T
        sources = map(source.select_draws, groups)
        jobs = zip(sources, [row_count] * count, rng.spawn(count), strict=True)
        return np.array(map_parallel(self._compute_mean_score, jobs))

    def estimate(self, quantity: str, samples: int, rng: np.random.Generator) -> Estimate:
        row_count = -(-samples // constants.INFORMATION_GROUP_COUNT)
        scores = self._score_groups(
            self.posterior, constants.INFORMATION_GROUP_SIZE, row_count, rng
        )

        @cache  # because it advances rng, and copies of the Estimate share it
        def get_draws() -> WeightedDraws:
            source = self.posterior.use_posterior_draws()
            draws = self._score_groups(source, 1, constants.INFORMATION_ROWS_PER_DRAW, rng)
            return draws[None], np.full((1, len(draws)), 1 / len(draws))

        error = float(scores.std(ddof=1) / np.sqrt(len(scores)))
        return Estimate(float(scores.mean()), error, False, quantity, lambda: iter([get_draws()]))

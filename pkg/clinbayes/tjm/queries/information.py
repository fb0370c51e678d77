"""Mutual information, entropy and attainable utility.

Each is the expected score of the model's own prediction. Synthetic patients are sampled from every
posterior draw, and predicted by a group of draws. A group that includes the patient's own draw has
an optimistic bias, and one without it an equal pessimistic bias, so the mean of the two scores is
independent of the group's size to first order.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clinbayes import tables
from clinbayes._core.parallel import map_parallel
from clinbayes._core.probabilities import to_condition_matrix
from clinbayes._core.validation import check_integer, create_rng, to_list
from clinbayes.tjm import constants
from clinbayes.tjm.constants import INFORMATION_GROUP_SIZE, INFORMATION_MAX_SUMMED_LEVELS, TINY
from clinbayes.tjm.preprocessing.cells import Cells, repeat_first_row
from clinbayes.tjm.preprocessing.schema import Schema
from clinbayes.tjm.queries.conditions import Conditions, build_conditions
from clinbayes.tjm.queries.frequencies import Targets, compute_frequencies
from clinbayes.tjm.queries.mixture import (
    Mixture,
    invert_cdf,
    normalize_log_weights,
    resample_systematically,
)
from clinbayes.tjm.queries.outcome_information import ParticleScoreEstimator, Score
from clinbayes.tjm.queries.outcome_posterior import is_simulated
from clinbayes.tjm.queries.patients import Given, find_ranges
from clinbayes.tjm.queries.posterior import Posterior
from clinbayes.tjm.queries.predictive import (
    condition_mixture,
    condition_on_patient,
    sample_components,
    to_cells,
)
from clinbayes.tjm.queries.probability import find_allowed_levels
from clinbayes.tjm.results import Estimate, WeightedDraws

type Names = Hashable | Sequence[Hashable]


class _Predictions(NamedTuple):
    """What the draws of its group give to each synthetic patient (x, y)."""

    log_frequencies: np.ndarray  # [row, draw] log F(x)
    conditional: np.ndarray  # [row, draw, level] F(y | x)
    marginal_log_frequencies: np.ndarray  # the same two, without the predictors
    marginal: np.ndarray
    truth: np.ndarray  # [row, level] F(y | x) in the patient's own draw


def _list_names(schema: Schema, names: Names) -> list[Hashable]:
    return list(dict.fromkeys(schema[name].name for name in to_list(names)))


def _count_levels(schema: Schema, names: Names) -> int:
    """The level count of a single variate that has levels, or else one too many to sum over."""
    names = _list_names(schema, names)
    levels = schema[names[0]].levels if len(names) == 1 else None
    return len(levels) if levels else INFORMATION_MAX_SUMMED_LEVELS + 1


def _compute_grouped_frequencies(
    mixture: Mixture, conditions: Conditions, targets: Targets, group_size: int
) -> tuple[np.ndarray, ...]:
    """`compute_frequencies` for equal blocks of rows, each under its own `group_size` draws."""
    rows_per_draw, results = conditions.row_count // mixture.draw_count, []
    for start in range(0, mixture.draw_count, group_size):
        stop = start + group_size
        rows = conditions.take_rows(slice(start * rows_per_draw, stop * rows_per_draw))
        results.append(compute_frequencies(mixture.slice_draws(start, stop), rows, targets))
    return tuple(map(np.concatenate, zip(*results, strict=True)))


def _thin_draws(posterior: Posterior) -> Posterior:
    """A copy with a limited number of draws, and a whole number of groups in each chain."""
    group_draw_count = INFORMATION_GROUP_SIZE * posterior.chain_count
    if posterior.mixture.draw_count < group_draw_count:
        return posterior
    count = min(posterior.mixture.draw_count, constants.INFORMATION_MAX_DRAWS)
    count = max(count // group_draw_count, 1) * group_draw_count
    return replace(posterior, mixture=posterior.mixture.thin(posterior.chain_count, count))


class _ScoreEstimator:
    """An outcome, its predictors, and the mixture conditioned on `given`.

    If `sum_levels`, scores are summed over the outcome's levels, which removes most of the noise.
    Otherwise the outcome is sampled.
    """

    def __init__(
        self,
        posterior: Posterior,
        outcome: Names,
        predictors: Names,
        given: Given,
        sum_levels: bool,
    ) -> None:
        self.joint_posterior, self.schema = posterior, posterior.schema
        self.posterior = _thin_draws(posterior.marginal)
        self.outcome = _list_names(self.schema, outcome)
        self.predictors = _list_names(self.schema, predictors)
        patients, self.mixture, weights = condition_on_patient(self.posterior, given)
        self.given = patients.cells
        if not self.outcome:
            raise ValueError("Name at least one variate to be predicted.")
        names = [*self.outcome, *self.predictors]
        known = [name for name, cell in patients.cells.items() if cell.is_known[0]]
        # A range on a named variate restricts the population, and the variate varies within it.
        self.ranges = {
            name: patients.cells[name]
            for name in known
            if name in names and find_ranges(self.schema[name], patients.columns[name])
        }
        names += [name for name in known if name not in self.ranges]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name!r} is named twice. Keep it in one set, or as given.")
        self.unrestricted = self.drop_ranges(self.posterior.mixture, self.mixture)
        self.weights = np.add.reduceat(weights, self.mixture.starts[:-1])
        self.levels = self.schema.encode_levels(self.outcome[0]) if sum_levels else None

    def drop_ranges(self, original: Mixture, restricted: Mixture) -> Mixture:
        """`original` given everything but `ranges`; with no ranges, that is `restricted`."""
        others = {name: cell for name, cell in self.given.items() if name not in self.ranges}
        return condition_mixture(self.schema, original, others) if self.ranges else restricted

    def restrict_levels(self, logs: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, ...]:
        """Condition log F(x) and F(each level | x) on the outcome's range, if it has one."""
        if not self.levels or self.outcome[0] not in self.ranges:
            return logs, means
        means = means * find_allowed_levels(*self.levels, self.ranges)
        mass = np.maximum(means.sum(axis=-1), TINY)
        return logs + np.log(mass), means / mass[..., None]

    def sample_patients(self, mixture: Mixture, count: int, rng: np.random.Generator) -> Cells:
        """`count` synthetic patients, equally many from each draw, by stratified sampling."""
        sizes, starts = np.diff(mixture.starts), mixture.starts[:-1]
        maxima = np.repeat(np.maximum.reduceat(mixture.log_weight, starts), sizes)
        weights = np.exp(mixture.log_weight - maxima)
        weights /= np.repeat(np.add.reduceat(weights, starts), sizes)
        components = invert_cdf(weights, (np.arange(count) + rng.random(count)) / count)
        names = self.predictors + ([] if self.levels else self.outcome)
        samples = sample_components(self.schema, mixture, components, names, self.ranges, rng)
        return to_cells(self.schema, samples, self.predictors)

    def predict(
        self,
        mixtures: tuple[Mixture, Mixture],
        draws: np.ndarray,
        rows_per_draw: int,
        rng: np.random.Generator,
    ) -> _Predictions:
        """Sample from `draws` [group, draw] of the first mixture, and predict with the second."""
        schema, group_size, row_count = self.schema, draws.shape[1], rows_per_draw * draws.size
        source = mixtures[0].take_draws(draws.ravel())
        mixture = mixtures[1].take_draws(draws.ravel()) if self.ranges else source
        cells = self.sample_patients(source, row_count, rng)
        summed = self.outcome if self.levels else []
        ranges = {name: cell for name, cell in self.ranges.items() if name not in summed}
        targets = Targets(np.empty((0, len(mixture.log_weight))))
        if self.levels:
            targets = self.posterior.build_targets(mixture, *self.levels)

        def evaluate(names: list[Hashable]) -> tuple[np.ndarray, ...]:
            queried = self.outcome if self.outcome[0] in names else summed
            given = repeat_first_row(ranges, row_count) | {name: cells[name] for name in names}
            conditions = build_conditions(schema, given, row_count, queried)
            results = _compute_grouped_frequencies(mixture, conditions, targets, group_size)
            return self.restrict_levels(*results)

        logs, conditional = evaluate(self.predictors)
        source_draw = np.arange(row_count) // rows_per_draw
        group_draws = (source_draw - source_draw % group_size)[:, None] + np.arange(group_size)
        baseline = compute_frequencies(
            mixture, build_conditions(schema, ranges, 1, summed), targets
        )
        base_logs, marginal = (array[0][group_draws] for array in self.restrict_levels(*baseline))
        if self.levels:
            truth = conditional[np.arange(row_count), source_draw % group_size]
        else:
            outcome_cells = {name: cells[name] for name in self.outcome}
            log_jacobian = schema.compute_log_jacobian(outcome_cells, {})[..., None]
            joint_logs = evaluate(self.predictors + self.outcome)[0]
            conditional = np.exp(joint_logs - logs + log_jacobian)[..., None]
            marginal = np.exp(evaluate(self.outcome)[0] - base_logs + log_jacobian)[..., None]
            truth = np.ones((row_count, 1))
        return _Predictions(logs, conditional, base_logs, marginal, truth)

    def compute_scores(
        self, draws: np.ndarray, rows_per_draw: int, score: Score, rng: np.random.Generator
    ) -> Any:
        """The mean score of each draw's patients, when its row of `draws` predicts them."""
        predictions = self.predict((self.mixture, self.unrestricted), draws, rows_per_draw, rng)
        logs, conditional, base_logs, marginal, truth = predictions
        rows, scores = np.arange(len(logs)), []
        source_draw = rows, rows // rows_per_draw % draws.shape[1]
        for _ in range(2):  # with the patient's own draw, and then without it
            predicted = np.einsum("id,idl->il", normalize_log_weights(logs), conditional)
            baseline = np.einsum("id,idl->il", normalize_log_weights(base_logs), marginal)
            scores.append(score(truth, predicted.clip(TINY), baseline.clip(TINY)))
            logs[source_draw] = base_logs[source_draw] = -np.inf
        return np.reshape(scores, (2, draws.size, rows_per_draw)).mean(axis=(0, 2))

    def compute_oracle_scores(self, score: Score, rng: np.random.Generator) -> WeightedDraws:
        """The mean score in each of some posterior draws, when that draw itself predicts."""
        original, count = self.posterior.posterior_draws, constants.INTERVAL_DRAW_COUNT
        mixture = condition_mixture(self.schema, original, self.given)
        weights = np.add.reduceat(normalize_log_weights(mixture.log_weight), mixture.starts[:-1])
        mixtures = mixture, self.drop_ranges(original, mixture)

        def score_draws(draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            result = self.predict(mixtures, draws[:, None], constants.INTERVAL_ROWS_PER_DRAW, rng)
            predicted, baseline = result.conditional[:, 0], result.marginal[:, 0]
            scores = score(result.truth, predicted.clip(TINY), baseline.clip(TINY))
            return scores.reshape(len(draws), -1).mean(axis=1)

        batches = np.split(resample_systematically(weights, count), constants.INTERVAL_JOB_COUNT)
        scores = map_parallel(score_draws, zip(batches, rng.spawn(len(batches)), strict=True))
        return np.concatenate(scores)[None], np.full((1, count), 1 / count)

    def estimate(self, score: Score, quantity: str, samples: int, seed: int | None) -> Estimate:
        samples = check_integer(samples, "samples", 1, constants.MAX_INFORMATION_SAMPLES)
        if is_simulated(self.joint_posterior, {*self.outcome, *self.predictors, *self.given}):
            query = self.outcome, self.predictors, self.given, self.levels, score
            simulator = ParticleScoreEstimator(self.joint_posterior, *query)
            return simulator.estimate(quantity, samples, create_rng(seed))
        count = self.mixture.draw_count
        rows_per_draw = -(-samples // count)
        group_size = count if count % INFORMATION_GROUP_SIZE else INFORMATION_GROUP_SIZE
        groups = np.arange(count).reshape(group_size, -1).T  # each group spans every chain
        batch_count = count * rows_per_draw // constants.INFORMATION_BATCH_ROWS + 1
        batches = np.array_split(groups, min(len(groups), batch_count))
        *rngs, oracle_rng = create_rng(seed).spawn(len(batches) + 1)
        jobs = [
            (batch, rows_per_draw, score, rng) for batch, rng in zip(batches, rngs, strict=True)
        ]
        scores = np.empty(count)
        scores[groups.ravel()] = np.concatenate(map_parallel(self.compute_scores, jobs))
        value = float(self.weights @ scores)
        error = float(self.posterior.compute_error((scores - value) * self.weights * count))
        # Cached because it advances oracle_rng, and copies of the Estimate share it.
        get_draws = cache(lambda: self.compute_oracle_scores(score, oracle_rng))
        return Estimate(value, error, False, quantity, lambda: iter([get_draws()]))


def estimate_mutual_information(
    posterior: Posterior, first: Names, second: Names, given: Given, samples: int, seed: int | None
) -> Estimate:
    """The mean of log2 [P(y | x) / P(y)]."""

    def score(truth: np.ndarray, predicted: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        return (truth * np.log2(predicted / baseline)).sum(axis=1)

    schema = posterior.schema
    first, second = sorted(
        [first, second], key=lambda names: (not to_list(names), _count_levels(schema, names))
    )
    sum_levels = _count_levels(schema, first) <= INFORMATION_MAX_SUMMED_LEVELS
    estimator = _ScoreEstimator(posterior, first, second, given, sum_levels)
    result = estimator.estimate(score, "mutual information in Sh", samples, seed)
    return replace(result, value=max(result.value, 0.0))


def estimate_entropy(
    posterior: Posterior, names: Names, knowing: Names, given: Given, samples: int, seed: int | None
) -> Estimate:
    """The mean of -log2 P(y | x)."""

    def score(truth: np.ndarray, predicted: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        return -(truth * np.log2(predicted)).sum(axis=1)

    sum_levels = _count_levels(posterior.schema, names) <= INFORMATION_MAX_SUMMED_LEVELS
    estimator = _ScoreEstimator(posterior, names, knowing, given, sum_levels)
    return estimator.estimate(score, "entropy in Sh", samples, seed)


def estimate_utility(
    posterior: Posterior,
    outcome: Hashable,
    predictors: Names,
    utilities: pd.DataFrame | None,
    given: Given,
    samples: int,
    seed: int | None,
) -> Estimate:
    """The mean utility of the Bayes action. With no `utilities`, the accuracy."""
    levels = posterior.schema.list_levels(outcome)
    matrix = np.eye(len(levels))  # [action, level]
    if utilities is not None:
        tables.check_table(utilities)
        columns = posterior.schema.match_levels(outcome, utilities.columns)
        matrix = to_condition_matrix(utilities.set_axis(columns, axis=1), levels, "utilities")

    def score(truth: np.ndarray, predicted: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        return (truth * matrix[(predicted @ matrix.T).argmax(axis=1)]).sum(axis=1)

    quantity = "accuracy" if utilities is None else "expected utility"
    estimator = _ScoreEstimator(posterior, outcome, predictors, given, sum_levels=True)
    return estimator.estimate(score, quantity, samples, seed)

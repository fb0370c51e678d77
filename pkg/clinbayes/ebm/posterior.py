"""Posterior draws of any event type, and the likelihoods and stages that they imply.

Each draw is a mixture of states. A state gives every biomarker a distribution, and belongs to a
subtype and stage, so staging, scoring and replication are written once for all event types.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np

from clinbayes._core.mcmc import Draws
from clinbayes.ebm import constants
from clinbayes.ebm.paths import sample_paths, smooth_states
from clinbayes.ebm.preprocessing.columns import CONTROL, PATIENT
from clinbayes.ebm.preprocessing.visits import find_first_visits
from clinbayes.ebm.sampler.densities import compute_outlier_density, fill_state_likelihoods
from clinbayes.ebm.sampler.mixed.events import CONTINUOUS, ORDINAL, EventLayout, fill_trajectories
from clinbayes.ebm.sampler.sigmoid.curves import MIDPOINT, compute_trajectories


class StateMixture(NamedTuple):
    means: np.ndarray  # (state, biomarker)
    sds: np.ndarray
    outlier_rates: np.ndarray  # (biomarker,)
    proportions: np.ndarray  # (state, subtype, stage): their joint distribution in the cohort
    is_healthy: np.ndarray  # (state,)
    misdiagnosis_rate: float = 0.0  # the proportion of patients who are in a healthy state
    level_probabilities: Mapping[int, np.ndarray] = {}  # (state, level) of each ordinal biomarker
    durations: np.ndarray | None = None  # (subtype, stage)

    def compute_group_weights(self) -> np.ndarray:
        """p(state | group), shaped (group, state)."""
        weights = np.tile(self.proportions.sum(axis=(1, 2)), (3, 1))
        weights[PATIENT, self.is_healthy] = weights[CONTROL, ~self.is_healthy] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        weights[PATIENT] += self.misdiagnosis_rate * (weights[CONTROL] - weights[PATIENT])
        return weights

    def fill_levels(self, values: np.ndarray, states: np.ndarray, rng: np.random.Generator) -> None:
        """Sample the ordinal biomarkers' columns of `values` (visit, biomarker)."""
        for marker, table in self.level_probabilities.items():
            values[:, marker] = rng.multinomial(1, table[states]).argmax(axis=1)


def create_step_mixture(draw: Draws) -> StateMixture:
    positions, healthy = draw["positions"], draw["healthy_proportion"]
    subtype_count, marker_count = positions.shape
    subtype, stage = np.divmod(np.arange(positions.size), marker_count)
    is_abnormal = np.vstack(
        [np.zeros(marker_count, bool), positions[subtype] <= 1 + stage[:, None]]
    )
    proportions = np.zeros((len(is_abnormal), subtype_count, marker_count + 1))
    proportions[0, :, 0] = healthy * draw["subtype_proportions"]
    diseased = (1 - healthy) * draw["subtype_proportions"][:, None] * draw["stage_frequencies"]
    proportions[1 + np.arange(positions.size), subtype, 1 + stage] = diseased.ravel()
    mean, sd, abnormal_mean, abnormal_sd = draw["parameters"].T
    means, sds = np.where(is_abnormal, abnormal_mean, mean), np.where(is_abnormal, abnormal_sd, sd)
    is_healthy, rate = np.arange(len(means)) == 0, float(draw["misdiagnosis_rate"])
    return StateMixture(means, sds, draw["outlier_rates"], proportions, is_healthy, rate)


def create_sigmoid_mixture(draw: Draws) -> StateMixture:
    curves, healthy = draw["curves"], draw["healthy_proportion"]
    means, sds, frequencies = compute_trajectories(curves)
    # A grid point represents an interval of time, which the midpoints in it divide into stages.
    edges, size = np.concatenate([[0], np.sort(curves[:-1, MIDPOINT]), [1]]), len(frequencies)
    overlap = np.diff(np.clip(edges * size - np.arange(size)[:, None], 0, 1))
    proportions = np.zeros((size + 1, 1, len(curves)))
    proportions[0, 0, 0] = healthy
    proportions[1:, 0] = (1 - healthy) * frequencies[:, None] * overlap
    return StateMixture(means, sds, draw["outlier_rates"], proportions, np.arange(size + 1) == 0)


def create_layout_mixture(draw: Draws, layout: EventLayout) -> StateMixture:
    """A state for each subtype and stage. Without frequencies in `draw`, stages are uniform."""
    subtype_count, event_count = draw["positions"].shape
    trajectories = np.zeros((subtype_count, event_count + 1, event_count))
    for subtype, positions in enumerate(draw["positions"]):
        fill_trajectories(trajectories[subtype], positions.astype(np.int64), layout)
    # A z-score's mean, or the true level of any other biomarker.
    means = np.add.reduceat(trajectories.reshape(-1, event_count), layout.bounds[:-1], axis=1)
    sds, level_probabilities = np.ones_like(means), {}
    for marker in np.flatnonzero(layout.kinds == ORDINAL).tolist():
        table = draw["level_probabilities"][marker, :, : np.diff(layout.bounds)[marker] + 1]
        level_probabilities[marker] = table[means[:, marker].astype(int)]
    for marker in np.flatnonzero(layout.kinds == CONTINUOUS).tolist():
        pairs = draw["parameters"][marker].reshape(2, 2)
        means[:, marker], sds[:, marker] = pairs[means[:, marker].astype(int)].T
    weights = np.full((subtype_count, event_count + 1), 1 / (event_count + 1))
    if "stage_frequencies" in draw:
        weights[:, 0] = draw["healthy_proportion"]
        weights[:, 1:] = (1 - draw["healthy_proportion"]) * draw["stage_frequencies"]
    weights *= draw["subtype_proportions"][:, None]
    return StateMixture(
        means,
        sds,
        draw.get("outlier_rates", np.zeros(len(layout.kinds))),
        np.diag(weights.ravel()).reshape(-1, *weights.shape),
        np.arange(len(means)) % (event_count + 1) == 0,
        float(draw.get("misdiagnosis_rate", 0.0)),
        level_probabilities,
        draw.get("durations"),
    )


def _multiply_by_levels(
    likelihoods: np.ndarray, log_scale: np.ndarray, values: np.ndarray, mixture: StateMixture
) -> None:
    """Include the ordinal biomarkers in the scaled `likelihoods` (state, visit)."""
    logs = np.log(likelihoods)
    for marker, table in mixture.level_probabilities.items():
        padded = np.column_stack([np.log(table), np.zeros(len(table))])
        logs += padded[:, np.nan_to_num(values[marker], nan=-1).astype(int)]
    maxima = logs.max(axis=0)
    log_scale += maxima
    np.exp(np.maximum(logs - maxima, -constants.MAX_EXPONENT), out=likelihoods)


@dataclass(frozen=True)
class Posterior:
    """Draws on the standardized scale. Positions count from 1; `values` are (biomarker, visit).

    `gaps` are as in paths.py. Without them, or without durations, each visit is a person.
    """

    progression: str  # "sudden", "gradual" or "z-score"
    draws: Draws
    quantization_variance: np.ndarray
    layout: EventLayout | None = None

    def __len__(self) -> int:
        return len(self.draws["positions"])

    def create_mixture(self, index: int) -> StateMixture:
        draw = {name: values[index] for name, values in self.draws.items()}
        if self.layout is not None:
            return create_layout_mixture(draw, self.layout)
        builders = {"sudden": create_step_mixture, "gradual": create_sigmoid_mixture}
        return builders[self.progression](draw)

    def _iterate_likelihoods(
        self, values: np.ndarray, gaps: np.ndarray | None = None
    ) -> Iterator[tuple[slice, StateMixture, np.ndarray, np.ndarray]]:
        """For each batch of people and each draw: scaled likelihoods, and their log scales."""
        subtype_count, event_count = self.draws["positions"].shape[1:]
        cell_count = subtype_count * event_count ** (1 if gaps is None else 2)
        starts = np.arange(0, values.shape[1], max(1, constants.BATCH_CELLS // cell_count))
        starts = starts if gaps is None else np.unique(find_first_visits(gaps)[starts])
        for batch in map(slice, starts, [*starts[1:], None], strict=True):
            batch_values = values[:, batch].copy()
            if self.layout:
                batch_values[self.layout.kinds == ORDINAL] = np.nan
            outlier_density, count = compute_outlier_density(batch_values), batch_values.shape[1]
            for mixture in map(self.create_mixture, range(len(self))):
                likelihoods, log_scale = np.empty((len(mixture.means), count)), np.empty(count)
                fill_state_likelihoods(
                    likelihoods,
                    log_scale,
                    np.empty_like(batch_values),
                    batch_values,
                    outlier_density,
                    mixture.means,
                    mixture.sds,
                    self.quantization_variance,
                    mixture.outlier_rates,
                )
                if mixture.level_probabilities:
                    _multiply_by_levels(likelihoods, log_scale, values[:, batch], mixture)
                yield batch, mixture, likelihoods, log_scale

    def _iterate_log_likelihoods(
        self, values: np.ndarray, groups: np.ndarray, gaps: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """For each batch and each draw: log p(a person's values | group), at their first visit."""
        for batch, mixture, likelihoods, log_scale in self._iterate_likelihoods(values, gaps):
            weights = mixture.compute_group_weights()
            if gaps is None or mixture.durations is None:
                by_group = weights @ likelihoods
                yield batch, log_scale + np.log(by_group[groups[batch], np.arange(len(log_scale))])
            else:
                priors = weights[groups[batch]]
                _, logs = smooth_states(priors, likelihoods.T, mixture.durations, gaps[batch])
                yield (
                    batch,
                    np.bincount(find_first_visits(gaps[batch]), log_scale + logs, len(logs)),
                )

    def compute_mean_log_likelihood(self, values: np.ndarray, groups: np.ndarray) -> float:
        batches = self._iterate_log_likelihoods(values, groups)
        return sum(log_likelihoods.sum() for _, log_likelihoods in batches) / len(self)

    def compute_log_predictive(
        self, values: np.ndarray, groups: np.ndarray, gaps: np.ndarray
    ) -> np.ndarray:
        """Each person's log posterior predictive density."""
        total, links = (
            np.full(values.shape[1], -np.inf),
            gaps if "durations" in self.draws else None,
        )
        for batch, log_likelihoods in self._iterate_log_likelihoods(values, groups, links):
            total[batch] = np.logaddexp(total[batch], log_likelihoods)
        return total[np.isnan(gaps)] - np.log(len(self))

    def classify(
        self, values: np.ndarray, groups: np.ndarray, prior: np.ndarray | None, gaps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Posterior probabilities shaped (visit, stage) and (visit, subtype)."""
        subtype_count, event_count = self.draws["positions"].shape[1:]
        by_stage = np.zeros((event_count + 1, len(groups)))
        by_subtype = np.zeros((subtype_count, len(groups)))
        gaps = np.where(groups == CONTROL, np.nan, gaps)
        links = gaps if "durations" in self.draws else None
        for batch, mixture, likelihoods, _ in self._iterate_likelihoods(values, links):
            weights = mixture.proportions
            if prior is not None:
                weights = weights * (prior / np.maximum(weights.sum(axis=(0, 1)), 1e-100))
            may_be_healthy, may_be_diseased = groups[batch] != PATIENT, groups[batch] != CONTROL
            if mixture.durations is not None:
                likelihoods *= np.where(
                    mixture.is_healthy[:, None], may_be_healthy, may_be_diseased
                )
                priors = np.broadcast_to(weights.sum(axis=(1, 2)), likelihoods.T.shape)
                joint, _ = smooth_states(priors, likelihoods.T, mixture.durations, gaps[batch])
                by_stage[:, batch] += joint.sum(axis=1).T / len(self)
                by_subtype[:, batch] += joint.sum(axis=2).T / len(self)
                continue
            stages = weights.sum(axis=1).T @ likelihoods
            stages[0] *= may_be_healthy
            stages[1:] *= may_be_diseased
            healthy = weights[:, :, 0].T @ likelihoods * may_be_healthy
            diseased = weights[:, :, 1:].sum(axis=2).T @ likelihoods * may_be_diseased
            normalizer = 1 / (stages.sum(axis=0) * len(self))
            by_stage[:, batch] += stages * normalizer
            by_subtype[:, batch] += (healthy + diseased) * normalizer
        return by_stage.T, by_subtype.T

    def compute_event_proportion(self, values: np.ndarray, groups: np.ndarray, event: int) -> float:
        """The expected proportion of these people whose stage is at or after `event`."""
        total, all_positions = 0.0, cycle(self.draws["positions"][:, :, [event]])
        for batch, mixture, likelihoods, _ in self._iterate_likelihoods(values):
            joint = mixture.proportions
            is_after = np.arange(joint.shape[2]) >= next(all_positions)
            by_state = (joint * is_after).sum(axis=(1, 2)) / (joint.sum(axis=(1, 2)) + 1e-300)
            weights = mixture.compute_group_weights()[groups[batch]].T * likelihoods
            total += (by_state @ weights / weights.sum(axis=0)).sum()
        return total / (len(self) * len(groups))

    def sample_group(
        self, index: int, gaps: np.ndarray, group: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The values at the visits of new people in one diagnostic `group`, under draw `index`."""
        mixture = self.create_mixture(index)
        weights = mixture.compute_group_weights()[group]
        states = rng.choice(len(weights), len(gaps), p=weights)
        if mixture.durations is not None and group != CONTROL:
            stage_count = mixture.proportions.shape[2]
            subtypes, stages = np.divmod(states[find_first_visits(gaps)], stage_count)
            stages = sample_paths(stages, mixture.durations[subtypes], gaps, rng)
            states = subtypes * stage_count + stages
        values = rng.normal(mixture.means[states], mixture.sds[states])
        is_outlier = rng.random(values.shape) < mixture.outlier_rates
        values[is_outlier] = constants.OUTLIER_SCALE * rng.standard_cauchy(is_outlier.sum())
        mixture.fill_levels(values, states, rng)
        return values.T

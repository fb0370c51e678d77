"""One sweep of the mixed sampler, with one order or several.

Every kind of biomarker enters the likelihood in one form (likelihood.py), so the updates of the
orders (orders.py) and of the stages and durations (visits.py) do not depend on the kind.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit_driver
from clinbayes._core.mcmc import Draws
from clinbayes._core.references import borrow
from clinbayes.ebm import constants
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.sampler.base import EventSampler, compute_draw_indices, compute_positions
from clinbayes.ebm.sampler.densities import copy_vector
from clinbayes.ebm.sampler.mixed import durations, orders, parameters, relocation, visits
from clinbayes.ebm.sampler.mixed.events import CONTINUOUS, ORDINAL, Z_SCORE, EventLayout
from clinbayes.ebm.sampler.mixed.likelihood import fill_likelihoods, marginalize_subtypes
from clinbayes.ebm.sampler.mixed.state import (
    MixedData,
    MixedState,
    MixedWorkspace,
    create_workspace,
)
from clinbayes.ebm.sampler.random import OF_COHORT, OF_PATIENTS
from clinbayes.ebm.sampler.step.state import KNOWN_EFFECT


class MixedDraws(NamedTuple):
    """Where a sweep is recorded. Each of `targets` has a row a draw, for the same of `sources`."""

    log_likelihood: np.ndarray
    orders: np.ndarray
    sources: tuple[np.ndarray, ...]  # flat views of the state's float arrays
    targets: tuple[np.ndarray, ...]


@jit_driver
def run_sweeps(
    data: MixedData,
    layout: EventLayout,
    state: MixedState,
    workspace: MixedWorkspace,
    draws: MixedDraws,
    draw_indices: np.ndarray,
    proposal_count: int,
    relocation_count: int,
    rng: Generator,
) -> None:
    """Run one sweep for each of `draw_indices`, and record it there unless the index is -1."""
    data, layout, state, workspace = borrow(data), borrow(layout), borrow(state), borrow(workspace)
    subtype_count, subtypes = len(state.orders), np.zeros(workspace.scratch.shape[1], np.int64)
    for index in draw_indices:
        for subtype in range(subtype_count):
            transitions = workspace.transitions[subtype]
            visits.fill_transitions(transitions, state.durations[subtype], data.gaps)
        if relocation_count:
            relocation.relocate_events(data, layout, state, workspace, relocation_count, rng)
        log_scale = fill_likelihoods(data, layout, state, workspace)
        for subtype in range(subtype_count):
            orders.move_events(data, layout, state, workspace, subtype, proposal_count, rng)
            if len(data.gaps):
                durations.transfer_durations(data, state, workspace, subtype, rng)
        if index >= 0:
            draws.log_likelihood[index] = log_scale + marginalize_subtypes(state, workspace)
            for subtype in range(subtype_count):
                copy_vector(draws.orders[index, subtype], state.orders[subtype])
            for field in range(len(draws.sources)):
                copy_vector(draws.targets[field][index], draws.sources[field])
        for _ in range(constants.PROPORTION_UPDATES if subtype_count > 1 else 0):
            parameters.sample_subtypes(state, workspace, subtypes, rng)
        visits.sample_stages(data, state, workspace, subtypes, rng)
        for subtype in range(subtype_count):
            orders.exchange_events(layout, state, workspace, subtype, rng)
            if len(data.gaps):
                durations.sample_durations(data, state, workspace, subtype, rng)
        for marker in range(len(layout.kinds)):
            if layout.kinds[marker] == ORDINAL:
                parameters.sample_level_probabilities(data, layout, state, workspace, marker, rng)
            elif layout.kinds[marker] == CONTINUOUS:
                parameters.sample_distributions(data, layout, state, workspace, marker, rng)
        parameters.sample_proportions(data, state, workspace, rng)


@dataclass
class MixedSampler(EventSampler):
    data: MixedData
    layout: EventLayout
    initial_parameters: np.ndarray  # (biomarker, 4)
    abnormal_proportions: np.ndarray  # (event,): roughly, of the staged visits that are past it

    @property
    def monitored(self) -> list[str]:
        stages = range(len(self.events) if len(self.data.gaps) else 0)
        return [*super().monitored, *(f"duration of stage {stage}" for stage in stages)]

    def _count_proposals(self) -> tuple[int, int]:
        """In a sweep, for `move_events` and `relocate_events`. Z-scores and visits slow both."""
        score_count = int((self.layout.kinds == Z_SCORE).sum())
        count = min(len(self.events), constants.Z_SCORE_PROPOSAL_BUDGET // max(1, score_count**2))
        if len(self.data.gaps):
            return min(count, constants.VISIT_PROPOSALS), 0
        return count, min(len(self.values) - score_count, constants.MAX_RELOCATIONS)

    @property
    def has_many_modes(self) -> bool:
        return True

    @property
    def sweep_nanoseconds(self) -> int:
        return super().sweep_nanoseconds * (len(self.events) if len(self.data.gaps) else 1)

    def create_state(self, rng: Generator) -> MixedState:
        shape = subtype_count, event_count = self.subtype_count, len(self.events)
        sd = constants.INITIAL_SUBTYPE_ORDER_SD if subtype_count > 1 else constants.INITIAL_ORDER_SD
        markers = self.layout.markers[
            np.argsort(rng.normal(0, sd, shape) - self.abnormal_proportions)
        ]
        priors = self.data.level_priors**2  # more accurate than the prior's mean
        return MixedState(
            orders=np.argsort(np.argsort(markers, kind="stable")),  # each one's events ascend
            subtype_proportions=np.full(subtype_count, 1 / subtype_count),
            stage_frequencies=np.full(shape, 1 / event_count),
            healthy_proportions=np.array([1 / event_count, 0.5, constants.INITIAL_RATE]),
            parameters=self.initial_parameters.copy(),
            effect_classes=np.where(self.data.is_known[:, 1], KNOWN_EFFECT, 1),
            outlier_rates=constants.INITIAL_RATE * (self.layout.kinds == CONTINUOUS),
            level_probabilities=np.tile(priors / priors[0].sum(), (len(self.values), 1, 1)),
            durations=np.full(shape, self.data.gaps.max(initial=0.0)),
        )

    def sample(self, state: MixedState, rng: Generator, record_mask: np.ndarray) -> Draws:
        count, kinds = record_mask.sum(), self.layout.kinds
        arrays = {
            "subtype_proportions": (state.subtype_proportions, True),
            "stage_frequencies": (state.stage_frequencies, True),
            "healthy_proportion": (state.healthy_proportions[OF_COHORT, ...], True),
            "misdiagnosis_rate": (state.healthy_proportions[OF_PATIENTS, ...], True),
            "parameters": (state.parameters, CONTINUOUS in kinds),
            "outlier_rates": (state.outlier_rates, CONTINUOUS in kinds),
            "level_probabilities": (state.level_probabilities, ORDINAL in kinds),
            "durations": (state.durations, len(self.data.gaps) > 0),
        }
        sources = tuple(
            array.reshape(-1)[: array.size * is_used] for array, is_used in arrays.values()
        )
        output = MixedDraws(
            np.empty(count),
            np.empty((count, *state.orders.shape), np.int64),
            sources,
            tuple(np.empty((count, len(source))) for source in sources),
        )
        workspace, indices = create_workspace(self.data, state), compute_draw_indices(record_mask)
        run_sweeps(
            self.data, self.layout, state, workspace, output, indices, *self._count_proposals(), rng
        )
        draws = {
            "log_likelihood": output.log_likelihood,
            "positions": compute_positions(output.orders),
        }
        for (name, (array, is_used)), target in zip(arrays.items(), output.targets, strict=True):
            if is_used:
                draws[name] = target.reshape(count, *array.shape)
        return draws

    def compute_score(self, draws: Draws) -> float:
        return float(draws["monitored"][:, 0].mean())

    def create_posterior(self, draws: Draws) -> Posterior:
        progression = "z-score" if Z_SCORE in self.layout.kinds else "sudden"
        return Posterior(progression, draws, self.data.quantization_variance, self.layout)

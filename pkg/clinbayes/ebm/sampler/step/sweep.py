"""One sweep of the sampler for step events, with one order or several.

A sweep costs O(people x biomarkers x subtypes), and updates the order in two ways:

1. With stages and subtypes marginalized, it swaps events (swaps.py).
2. Given the stages (partition.py), it moves events any distance (change_points.py). These moves
   take a weak biomarker past strong ones.

After a pilot run that did not converge, it also proposes jumps between modes (independence.py).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit, jit_driver
from clinbayes._core.mcmc import Draws
from clinbayes._core.references import borrow
from clinbayes.ebm import constants
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.sampler.base import EventSampler, compute_draw_indices, compute_positions
from clinbayes.ebm.sampler.densities import CohortData, sum_logs
from clinbayes.ebm.sampler.random import OF_COHORT, OF_PATIENTS, sample_assignments
from clinbayes.ebm.sampler.step import change_points, partition, swaps
from clinbayes.ebm.sampler.step.independence import KdeProposal, sample_independence_steps
from clinbayes.ebm.sampler.step.state import (
    KNOWN_EFFECT,
    LookupTables,
    StepState,
    StepWorkspace,
    create_tables,
    create_workspace,
)


class StepDraws(NamedTuple):
    """The recorded parts of `StepState`, each with a leading axis of draws."""

    log_likelihood: np.ndarray
    orders: np.ndarray
    subtype_proportions: np.ndarray
    stage_frequencies: np.ndarray
    parameters: np.ndarray
    outlier_rates: np.ndarray
    healthy_proportion: np.ndarray
    misdiagnosis_rate: np.ndarray


@jit
def _record_draw(
    state: StepState, workspace: StepWorkspace, draws: StepDraws, index: int, log_scale: float
) -> None:
    draws.log_likelihood[index] = log_scale + sum_logs(workspace.scratch[0])
    draws.healthy_proportion[index] = state.healthy_proportions[OF_COHORT]
    draws.misdiagnosis_rate[index] = state.healthy_proportions[OF_PATIENTS]
    for j in range(len(state.parameters)):  # j is a biomarker, a position and a stage
        draws.log_likelihood[index] += sum_logs(workspace.normal_densities[j])
        draws.outlier_rates[index, j] = state.outlier_rates[j]
        for column in range(4):
            draws.parameters[index, j, column] = state.parameters[j, column]
        for subtype in range(len(state.orders)):
            draws.orders[index, subtype, j] = state.orders[subtype, j]
            draws.stage_frequencies[index, subtype, j] = state.stage_frequencies[subtype, j]
            draws.subtype_proportions[index, subtype] = state.subtype_proportions[subtype]


@jit_driver
def run_sweeps(
    data: CohortData,
    state: StepState,
    tables: LookupTables,
    workspace: StepWorkspace,
    kde: KdeProposal | None,
    draws: StepDraws,
    draw_indices: np.ndarray,
    rng: Generator,
) -> None:
    """Run one sweep for each of `draw_indices`, and record it there unless the index is -1."""
    data, state, tables = borrow(data), borrow(state), borrow(tables)
    workspace, draws = borrow(workspace), borrow(draws)
    subtype_count, marker_count = state.orders.shape
    for index in draw_indices:
        for marker in range(marker_count):
            swaps.fill_densities(data, state, workspace, marker)
        if kde is not None:  # numba does not compile this branch for None
            sample_independence_steps(data, state, tables, workspace, borrow(kde), rng)
        log_scale = swaps.fill_stage_weights(data, state, workspace)
        for _ in range(constants.RESCALED_SWAP_COUNT if subtype_count == 1 else 0):
            swaps.swap_and_rescale(data, state, workspace, rng)
        swaps.swap_adjacent_events(state, workspace, rng)
        totals, remainders = workspace.scratch[0], workspace.scratch[1]
        sample_assignments(workspace.stage_weights, totals, remainders, workspace.assignments, rng)
        if index >= 0:
            _record_draw(state, workspace, draws, index, log_scale)
        partition.sort_by_stage(workspace, rng)
        for marker in range(marker_count):
            partition.sample_outliers(data, state, workspace, marker, rng)
        for marker in range(marker_count):
            change_points.sample_distributions(data, state, tables, workspace, marker, rng)
        for subtype in range(subtype_count):
            change_points.move_change_points(data, state, tables, workspace, subtype, rng)
        partition.sample_proportions(data, state, tables, workspace, rng)


@dataclass
class StepSampler(EventSampler):
    data: CohortData
    initial_parameters: np.ndarray  # this and the next come from `estimate_mixtures`
    abnormal_proportions: np.ndarray
    kde: KdeProposal | None = None

    @cached_property
    def tables(self) -> LookupTables:
        return create_tables(self.data.staged_count, self.initial_parameters)

    def create_state(self, rng: Generator) -> StepState:
        shape = subtype_count, marker_count = self.subtype_count, len(self.events)
        sd = constants.INITIAL_SUBTYPE_ORDER_SD if subtype_count > 1 else constants.INITIAL_ORDER_SD
        return StepState(
            orders=np.argsort(rng.normal(0, sd, shape) - self.abnormal_proportions),
            subtype_proportions=np.full(subtype_count, 1 / subtype_count),
            stage_frequencies=np.full(shape, 1 / marker_count),
            parameters=self.initial_parameters.copy(),
            effect_classes=np.where(self.data.is_known[:, 1], KNOWN_EFFECT, 1),
            outlier_rates=np.full(marker_count, constants.INITIAL_RATE),
            healthy_proportions=np.array([0.5, 0.5, constants.INITIAL_RATE]),
            accepted_jump_count=np.zeros(1, np.int64),
        )

    def sample(self, state: StepState, rng: Generator, record_mask: np.ndarray) -> Draws:
        count = record_mask.sum()
        draws = {
            "log_likelihood": np.empty(count),
            "orders": np.empty((count, *state.orders.shape), np.int64),
            "subtype_proportions": np.empty((count, self.subtype_count)),
            "stage_frequencies": np.empty((count, *state.orders.shape)),
            "parameters": np.empty((count, *state.parameters.shape)),
            "outlier_rates": np.empty((count, len(self.events))),
            "healthy_proportion": np.empty(count),
            "misdiagnosis_rate": np.empty(count),
        }
        workspace = create_workspace(self.data, self.tables, self.subtype_count)
        output, indices = StepDraws(**draws), compute_draw_indices(record_mask)
        run_sweeps(self.data, state, self.tables, workspace, self.kde, output, indices, rng)
        draws["positions"] = compute_positions(draws.pop("orders"))
        return draws

    def create_posterior(self, draws: Draws) -> Posterior:
        return Posterior("sudden", draws, self.data.quantization_variance)

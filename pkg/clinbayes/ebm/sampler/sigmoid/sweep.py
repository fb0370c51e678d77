"""One sweep of the sampler for sigmoid trajectories (see curves.py).

Each sweep draws everyone's time and then updates each curve (updates.py). Some sweeps also take
an HMC step with times marginalized (hmc.py), and some draw the times with outliers marginalized.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit, jit_driver
from clinbayes._core.mcmc import Draws
from clinbayes._core.references import borrow
from clinbayes.ebm import constants
from clinbayes.ebm.posterior import Posterior
from clinbayes.ebm.sampler.base import (
    EventSampler,
    compute_draw_indices,
    compute_positions,
    copy_state,
)
from clinbayes.ebm.sampler.densities import CohortData, copy_vector, fill_state_likelihoods
from clinbayes.ebm.sampler.random import (
    OF_COHORT,
    OF_UNDIAGNOSED,
    sample_assignments,
    sample_healthy_proportions,
)
from clinbayes.ebm.sampler.sigmoid import hmc, marginal, updates
from clinbayes.ebm.sampler.sigmoid.curves import (
    CURVE_SIZE,
    LOG_SD,
    LOG_WIDTH,
    MEAN,
    MIDPOINT,
    SHIFT,
)
from clinbayes.ebm.sampler.sigmoid.state import SigmoidState, SigmoidWorkspace, create_workspace


class SigmoidDraws(NamedTuple):
    """The recorded parts of `SigmoidState`, each with a leading axis of draws."""

    log_likelihood: np.ndarray
    curves: np.ndarray
    outlier_rates: np.ndarray
    healthy_proportion: np.ndarray


@jit
def _marginalize_outliers(
    data: CohortData, state: SigmoidState, workspace: SigmoidWorkspace
) -> None:
    """Fill `time_weights` in proportion to p(time | values, curves), for a blocked Gibbs step.

    When two of a person's values conflict, either may be the outlier, and each fixes the time.
    """
    weights, healthy = workspace.time_weights, state.healthy_proportions[OF_UNDIAGNOSED]
    fill_state_likelihoods(
        weights,
        workspace.staged_scratch[0],
        workspace.log_densities,
        data.values,
        data.outlier_density,
        workspace.means,
        workspace.sds,
        data.quantization_variance,
        state.outlier_rates,
    )
    undiagnosed_count = data.undiagnosed_count
    for time in range(len(weights)):
        prior = np.exp(workspace.log_frequencies[time - 1]) if time else healthy / (1 - healthy)
        for i in range(weights.shape[1]):
            weights[time, i] *= prior if time or i < undiagnosed_count else 0.0


@jit
def _record_draw(
    state: SigmoidState, draws: SigmoidDraws, index: int, log_likelihood: float
) -> None:
    draws.log_likelihood[index] = log_likelihood
    draws.healthy_proportion[index] = state.healthy_proportions[OF_COHORT]
    copy_vector(draws.outlier_rates[index], state.outlier_rates)
    for row in range(len(state.curves)):
        copy_vector(draws.curves[index, row], state.curves[row])


@jit_driver
def run_sweeps(
    data: CohortData,
    state: SigmoidState,
    workspace: SigmoidWorkspace,
    mass_factor: np.ndarray,
    draws: SigmoidDraws,
    draw_indices: np.ndarray,
    trial_count: int,
    rng: Generator,
) -> int:
    """Run one sweep for each of `draw_indices`, and record it there unless the index is -1.

    First take `trial_count` HMC steps, for tuning, and return how many were accepted. A separate
    entry point for those would compile HMC a second time.
    """
    data, state, workspace, draws = borrow(data), borrow(state), borrow(workspace), borrow(draws)
    accepted_count = 0
    for _ in range(trial_count):
        accepted_count += hmc.run_hmc_step(data, state, workspace, mass_factor, rng)
    for index in draw_indices:
        if len(mass_factor) and rng.random() < constants.HMC_PROBABILITY:
            hmc.run_hmc_step(data, state, workspace, mass_factor, rng)
        log_likelihood = marginal.fill_time_posterior(data, state, workspace, state.curves)
        if index >= 0:
            _record_draw(state, draws, index, log_likelihood)
        is_blocked = rng.random() < constants.BLOCKED_UPDATE_PROBABILITY
        if is_blocked:
            _marginalize_outliers(data, state, workspace)
        totals, remainders = workspace.staged_scratch[0], workspace.staged_scratch[1]
        sample_assignments(workspace.time_weights, totals, remainders, workspace.times, rng)
        for marker in range(len(data.values)):
            if is_blocked or rng.random() < constants.OUTLIER_UPDATE_PROBABILITY:
                updates.sample_outliers(data, state, workspace, marker, rng)
        diseased_count = updates.fill_moments(data, state, workspace)
        for marker in range(len(data.values)):
            updates.sample_curve(data, state, workspace, marker, rng)
        updates.sample_time_distribution(state, workspace, diseased_count, rng)
        updates.round_curves(data, state)
        healthy, healthy_count = state.healthy_proportions, data.staged_count - diseased_count
        sample_healthy_proportions(data, healthy, healthy_count, diseased_count, rng)
    return accepted_count


@dataclass
class SigmoidSampler(EventSampler):
    data: CohortData
    initial_parameters: np.ndarray  # this and the next come from `estimate_mixtures`
    abnormal_proportions: np.ndarray
    mass_factor: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # empty: no HMC

    @property
    def sweep_nanoseconds(self) -> int:
        return 3 * super().sweep_nanoseconds + 10 * self.mass_factor.size

    def set_initial_states(self, states: list[SigmoidState], rng: Generator) -> None:
        super().set_initial_states(states, rng)
        self.mass_factor = hmc.estimate_mass_factor(self.data, states, rng)
        # Under misfit the information understates the curvature, so the step may have to shrink.
        trials = [states[index % len(states)] for index in range(constants.HMC_TRIAL_COUNT)]
        for _ in range(constants.MAX_STEP_HALVINGS):
            rates = [self._estimate_acceptance_rate(state, rng) for state in trials]
            if np.mean(rates) > constants.MIN_HMC_ACCEPTANCE:
                break
            self.mass_factor /= 2

    def _estimate_acceptance_rate(self, state: SigmoidState, rng: Generator) -> float:
        state = copy_state(state)._replace(healthy_proportions=np.full(2, 0.5))
        count = constants.HMC_TRIAL_COUNT
        return self._run_kernel(state, rng, np.zeros(0, bool), count)[1] / count

    def _run_kernel(
        self, state: SigmoidState, rng: Generator, record_mask: np.ndarray, trial_count: int
    ) -> tuple[Draws, int]:
        count, factor = record_mask.sum(), self.mass_factor
        draws = {
            "log_likelihood": np.empty(count),
            "curves": np.empty((count, *state.curves.shape)),
            "outlier_rates": np.empty((count, len(self.events))),
            "healthy_proportion": np.empty(count),
        }
        workspace = create_workspace(self.data, state, factor.shape[1])
        output, indices = SigmoidDraws(**draws), compute_draw_indices(record_mask)
        return draws, run_sweeps(
            self.data, state, workspace, factor, output, indices, trial_count, rng
        )

    def create_state(self, rng: Generator) -> SigmoidState:
        mean, sd, abnormal_mean, _ = self.initial_parameters.T
        curves, margin = np.zeros((len(mean) + 1, CURVE_SIZE)), constants.INITIAL_MIDPOINT_MARGIN
        curves[:-1, MEAN], curves[:-1, LOG_SD] = mean, np.log(sd)
        curves[:-1, SHIFT] = abnormal_mean - mean
        curves[:-1, LOG_WIDTH] = constants.LOG_WIDTH_PRIOR[0]
        curves[:-1, MIDPOINT] = 1 - margin - (1 - 2 * margin) * self.abnormal_proportions
        curves[:-1, MIDPOINT] += rng.uniform(-margin, margin, len(mean))
        mask = 1.0 * (np.abs(self.data.values) < constants.MAX_INITIAL_INLIER)
        return SigmoidState(
            curves, np.full(len(mean), constants.INITIAL_RATE), np.full(2, 0.5), mask
        )

    def sample(self, state: SigmoidState, rng: Generator, record_mask: np.ndarray) -> Draws:
        draws, _ = self._run_kernel(state, rng, record_mask, trial_count=0)
        mean, log_sd, shift, log_ratio, midpoint, _ = np.moveaxis(draws["curves"][:, :-1], -1, 0)
        parameters = [mean, np.exp(log_sd), mean + shift, np.exp(log_sd + log_ratio)]
        draws["parameters"] = np.stack(parameters, axis=-1)
        draws["positions"] = compute_positions(np.argsort(midpoint))[:, None]
        draws["subtype_proportions"] = np.ones((len(midpoint), 1))
        return draws

    def create_posterior(self, draws: Draws) -> Posterior:
        return Posterior("gradual", draws, self.data.quantization_variance)

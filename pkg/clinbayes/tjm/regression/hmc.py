"""Hamiltonian Monte Carlo (HMC) on a regression's parameters, given their prior variances."""

from dataclasses import dataclass

import numpy as np

from clinbayes._core import mcmc
from clinbayes.tjm.regression import constants
from clinbayes.tjm.regression.evidence import Approximation


@dataclass
class _State:
    position: np.ndarray
    energy: float
    gradient: np.ndarray
    step_size: float = constants.INITIAL_STEP_SIZE
    iteration: int = 0


@dataclass(frozen=True)
class HamiltonianSampler:
    """The Laplace approximation is only the mass matrix, so the draws are exact."""

    approximation: Approximation
    monitored_rows: np.ndarray
    monitored: list[str]

    def start(self, rng: np.random.Generator) -> _State:
        # Far enough from the mode that chains differ, and near enough that the energy is moderate.
        position = constants.INITIAL_STEP_SIZE * rng.standard_normal(len(self.approximation.centre))
        return _State(position, *self.approximation.compute_energy(position))

    def _update(self, state: _State, rng: np.random.Generator) -> None:
        """One leapfrog trajectory and its Metropolis test. Warm-up adapts the step size."""
        position, gradient = state.position, state.gradient
        momentum = rng.standard_normal(len(position))
        initial_energy = state.energy + momentum @ momentum / 2
        step = state.step_size * (1 + constants.STEP_JITTER * rng.uniform(-1, 1))
        step_count = int(constants.TRAJECTORY_LENGTH / state.step_size) + 1
        with np.errstate(all="ignore"):  # a divergent trajectory is rejected
            for _ in range(min(step_count, constants.MAX_LEAPFROG_STEPS)):
                momentum = momentum - step / 2 * gradient
                position = position + step * momentum
                energy, gradient = self.approximation.compute_energy(position)
                momentum = momentum - step / 2 * gradient
            change = initial_energy - energy - momentum @ momentum / 2
        acceptance = np.exp(np.minimum(change, 0.0)) if np.isfinite(change) else 0.0
        if rng.random() < acceptance:
            state.position, state.energy, state.gradient = position, energy, gradient
        state.iteration += 1
        if state.iteration <= constants.WARMUP_ITERATIONS:
            gain = 2 / (state.iteration + 1) ** 0.6  # Robbins and Monro's
            # Rounding keeps last-bit differences between processors from growing.
            state.step_size *= 2 ** (
                round(16 * gain * (acceptance - constants.TARGET_ACCEPTANCE)) / 12
            )

    def advance(
        self, state: _State, rng: np.random.Generator, record_mask: np.ndarray
    ) -> tuple[_State, mcmc.Draws]:
        parameters = np.empty((record_mask.sum(), len(state.position)))
        monitored = np.empty((len(parameters), len(self.monitored)))
        for draw, is_recorded in zip(np.cumsum(record_mask) - 1, record_mask, strict=True):
            self._update(state, rng)
            if is_recorded:
                parameters[draw] = self.approximation.get_parameters(state.position)
                logs = self.approximation.likelihood.evaluate(parameters[draw])[0]
                monitored[draw] = logs[self.monitored_rows]
        return state, {"parameters": parameters, "monitored": monitored}

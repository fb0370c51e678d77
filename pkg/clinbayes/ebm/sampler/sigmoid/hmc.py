"""Hamiltonian Monte Carlo (HMC) on all the curves at once, with everyone's time marginalized.

Curves and times are strongly dependent, so Gibbs sampling takes thousands of sweeps to stretch
the time axis. HMC does so in a few. The inverse mass matrix is mass_factor @ mass_factor.T, where
`mass_factor` is shaped (position, free parameter).
"""

import numpy as np
from numpy.random import Generator
lazy from scipy.special import softmax

from clinbayes._core.jit import jit, jit_driver, jit_fastmath
from clinbayes._core.random import accept_proposal
from clinbayes._core.references import borrow
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData, copy_vector
from clinbayes.ebm.sampler.sigmoid import marginal
from clinbayes.ebm.sampler.sigmoid.curves import (
    CURVE_SIZE,
    LOG_SD,
    MEAN,
    MIDPOINT,
    SHIFT,
    compute_trajectories,
    is_in_support,
)
from clinbayes.ebm.sampler.sigmoid.state import SigmoidState, SigmoidWorkspace, create_workspace


@jit_fastmath
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@jit_fastmath
def _add_scaled(target: np.ndarray, scale: float, source: np.ndarray) -> None:
    for j in range(len(target)):
        target[j] += scale * source[j]


@jit
def _update_momentum(workspace: SigmoidWorkspace, mass_factor: np.ndarray, duration: float) -> None:
    """The leapfrog momentum step."""
    momentum, gradient = workspace.momentum, workspace.gradient
    for j in range(len(gradient)):
        _add_scaled(momentum, gradient[j] * duration, mass_factor[j])


@jit
def _update_position(workspace: SigmoidWorkspace, mass_factor: np.ndarray, duration: float) -> bool:
    """The leapfrog position step, with reflection of midpoints at 0 and 1. False if it diverges."""
    position, velocity, momentum = workspace.position, workspace.velocity, workspace.momentum
    for _ in range(len(position)):
        elapsed, boundary = duration, -1
        for j in range(len(position)):
            velocity[j] = _dot(mass_factor[j], momentum)
        for j in range(MIDPOINT, len(position) - CURVE_SIZE, CURVE_SIZE):
            hitting_time = ((velocity[j] > 0) - position[j]) / velocity[j]
            if hitting_time < elapsed:
                elapsed, boundary = hitting_time, j
        _add_scaled(position, elapsed, velocity)
        if boundary < 0:
            return True
        normal = mass_factor[boundary]
        _add_scaled(momentum, -2 * velocity[boundary] / _dot(normal, normal), normal)
        duration -= elapsed
    return False


@jit_driver
def run_hmc_step(
    data: CohortData,
    state: SigmoidState,
    workspace: SigmoidWorkspace,
    mass_factor: np.ndarray,
    rng: Generator,
) -> bool:
    """One HMC transition on p(curves | inlier values). Returns whether it was accepted."""
    proposed, momentum, gradient = workspace.proposed_curves, workspace.momentum, workspace.gradient
    for row in range(len(proposed)):
        copy_vector(proposed[row], state.curves[row])
    for j in range(len(momentum)):
        momentum[j] = rng.standard_normal()
    minimum, extent = constants.HMC_STEP_RANGE
    step_size = constants.HMC_STEP_SIZE * len(gradient) ** -0.25 * (minimum + extent * rng.random())
    initial_energy = energy = 0.5 * _dot(momentum, momentum)
    for step in range(constants.LEAPFROG_STEP_COUNT + 1):
        if step > 0 and not _update_position(workspace, mass_factor, step_size):
            return False
        log_density = marginal.fill_time_posterior(data, state, workspace, proposed)
        log_density += marginal.fill_expected_moments(data, state, workspace, proposed)
        marginal.fill_likelihood_gradient(workspace, proposed)
        log_density += marginal.add_prior_gradient(workspace, proposed)
        initial_energy -= log_density if step == 0 else 0.0
        duration = step_size if 0 < step < constants.LEAPFROG_STEP_COUNT else step_size / 2
        _update_momentum(workspace, mass_factor, duration)
        energy = 0.5 * _dot(momentum, momentum) - log_density
    for marker in range(len(proposed) - 1):
        curve = proposed[marker]
        if not is_in_support(curve) or data.directions[marker] * curve[SHIFT] < 0:
            return False
    if not (np.isfinite(energy) and accept_proposal(initial_energy - energy, rng)):
        return False
    for row in range(len(proposed)):
        copy_vector(state.curves[row], proposed[row])
    return True


@jit
def _sum_score_products(
    workspace: SigmoidWorkspace,
    curves: np.ndarray,
    powers: np.ndarray,
    probabilities: np.ndarray,
    information: np.ndarray,
) -> None:
    """Add each person's outer product of the score to `information` (position, position).

    `powers` (person, biomarker, 3) holds 1, x and x^2; `probabilities` is (person, time). A matrix
    product would start BLAS's threads, which then spin for longer than it takes.
    """
    workspace = borrow(workspace)
    moments, score = workspace.moments, workspace.gradient
    for i in range(len(powers)):
        for time in range(probabilities.shape[1]):
            weight = workspace.time_counts[time] = probabilities[i, time]
            for marker in range(len(moments)):
                for power in range(3):
                    moments[marker, power, time] = weight * powers[i, marker, power]
        marginal.fill_likelihood_gradient(workspace, curves)
        for j in range(len(score)):
            _add_scaled(information[j], score[j], score)


def _estimate_information(data: CohortData, state: SigmoidState, rng: Generator) -> np.ndarray:
    """The cohort's expected Fisher information, from the scores of simulated people."""
    means, sds, frequencies = compute_trajectories(state.curves)
    frequencies /= frequencies.sum()
    person_count, size = data.values.shape[1], state.curves.size
    count = max(constants.MIN_FISHER_REPLICATES, 2 * size)
    people = np.linspace(0, person_count - 1, count).astype(int)
    is_staged, times = people < data.staged_count, np.zeros(count, int)
    times[is_staged] = 1 + rng.choice(len(frequencies), is_staged.sum(), p=frequencies)
    values, mask = rng.normal(means[times], sds[times]), ~np.isnan(data.values[:, people].T)
    powers = np.ascontiguousarray(np.stack([mask, mask * values, mask * values**2], axis=-1))
    squares = (values[is_staged, None] - means[1:]) ** 2 + data.quantization_variance
    log_densities = mask[is_staged, None] * (-0.5 * squares / sds[1:] ** 2 - np.log(sds[1:]))
    probabilities = np.zeros((count, len(means)))
    probabilities[is_staged, 1:] = softmax(np.log(frequencies) + log_densities.sum(axis=2), axis=1)
    probabilities[~is_staged, 0] = 1
    workspace, information = create_workspace(data, state, 0), np.zeros((size, size))
    workspace.log_frequencies[:] = np.log(frequencies)
    _sum_score_products(workspace, state.curves, powers, probabilities, information)
    return information * person_count / count


def estimate_mass_factor(
    data: CohortData, states: list[SigmoidState], rng: Generator
) -> np.ndarray:
    """A square root of the Laplace approximation's covariance, with zero rows for known values."""
    curves = states[0].curves
    prior = np.tile(constants.CURVE_PRIOR_PRECISIONS, (len(curves), 1))
    prior[:-1, SHIFT] /= np.exp(2 * curves[:-1, LOG_SD]) + curves[:-1, SHIFT] ** 2
    prior[-1] = constants.LOG_SHAPE_PRIOR_PRECISION
    is_free = np.ones(curves.shape, bool)
    is_free[:-1, [MEAN, LOG_SD]] = ~data.is_known[:, :1]
    is_free[-1, 2:] = False
    free = np.flatnonzero(is_free)
    precision = np.mean([_estimate_information(data, state, rng) for state in states], axis=0)
    precision = (precision + np.diag(prior.ravel()))[np.ix_(free, free)]
    factor = np.zeros((curves.size, len(free)))
    # Rounded, so that LAPACK's last bits, which vary between processors, do not reach the chains.
    factor[free] = np.linalg.inv(np.linalg.cholesky(precision)).T.astype(np.float32)
    return factor

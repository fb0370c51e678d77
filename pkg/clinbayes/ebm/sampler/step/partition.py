"""The stage partition, and the Gibbs steps that condition on everyone's subtype and stage."""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit
from clinbayes._core.random import sample_categorical_logits
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData
from clinbayes.ebm.sampler.random import (
    OF_PATIENTS,
    sample_beta,
    sample_dirichlet,
    sample_healthy_proportions,
    sample_index,
)
from clinbayes.ebm.sampler.step.state import LookupTables, StepState, StepWorkspace


@jit
def find_position(order: np.ndarray, marker: int) -> int:
    position = 0
    while order[position] != marker:
        position += 1
    return position


@jit
def sort_by_stage(workspace: StepWorkspace, rng: Generator) -> None:
    """Counting sort of people by `assignments`, with a Fisher-Yates shuffle inside each row."""
    people, rows, points = workspace.sorted_people, workspace.assignments, workspace.change_points
    starts, counts = workspace.row_bounds[0], workspace.row_bounds[1]
    marker_count = points.shape[1] - 1
    for row in range(len(starts)):
        starts[row] = counts[row] = 0
    for i in range(len(rows)):
        starts[rows[i] + 1] += 1
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    for subtype in range(len(points)):
        for position in range(marker_count + 1):
            points[subtype, position] = starts[subtype * marker_count + position]
    for i in range(len(rows)):
        start, count = starts[rows[i]], counts[rows[i]]
        rank = start + sample_index(count + 1, rng)
        people[start + count] = people[rank]
        people[rank] = i
        counts[rows[i]] += 1


@jit
def sample_outliers(
    data: CohortData, state: StepState, workspace: StepWorkspace, marker: int, rng: Generator
) -> None:
    """Gibbs steps for one biomarker: Bernoulli outlier indicators | stages, then their Beta rate.

    Fills the biomarker's `cumulative_moments` from the inliers.
    """
    people, probabilities = workspace.sorted_people, workspace.outlier_probabilities
    values, outlier_density = data.values[marker], data.outlier_density[marker]
    density, ratio = workspace.normal_densities[marker], workspace.likelihood_ratios[marker]
    rate, variance = state.outlier_rates[marker], data.quantization_variance[marker]
    for i in range(len(people)):
        probabilities[i] = rate * outlier_density[i] / density[i]
    for subtype in range(len(state.orders)):
        points = workspace.change_points[subtype]
        for rank in range(points[find_position(state.orders[subtype], marker)], points[-1]):
            probabilities[people[rank]] /= ratio[people[rank]]
    # One uniform draw serves until the probability of no outlier so far falls below it.
    survival, uniform, moments = 1.0, rng.random(), workspace.cumulative_moments[marker]
    outlier_count, count, total, squares = 0.0, 0.0, 0.0, 0.0
    for rank in range(len(people)):
        value = values[people[rank]]
        if value == value:
            survival *= 1.0 - probabilities[people[rank]]
            if survival <= uniform:
                outlier_count, survival, uniform = outlier_count + 1, 1.0, rng.random()
            else:
                count, total, squares = count + 1, total + value, squares + (value**2 + variance)
        moments[rank + 1, 0], moments[rank + 1, 1], moments[rank + 1, 2] = count, total, squares
    a, b = constants.OUTLIER_RATE_PRIOR
    state.outlier_rates[marker] = sample_beta(a + outlier_count, b + count, rng)


@jit
def fill_partition_priors(tables: LookupTables, workspace: StepWorkspace) -> np.ndarray:
    """The partition's Dirichlet-multinomial log prior under each component, up to a constant."""
    concentrations, log_gammas = tables.concentrations, tables.log_gammas
    log_priors, points = workspace.log_partition_priors[0], workspace.change_points
    for component in range(len(log_priors)):
        log_prior = 0.0
        for subtype in range(len(points)):
            total = 0
            for stage in range(len(concentrations)):
                count = points[subtype, stage + 1] - points[subtype, stage]
                alpha = concentrations[stage, component]
                log_prior += log_gammas[alpha + count] - log_gammas[alpha] - log_gammas[1 + count]
                total += alpha
            size = points[subtype, -1] - points[subtype, 0]
            log_prior += log_gammas[total] - log_gammas[total + size]
        log_priors[component] = log_prior
    return log_priors


@jit
def sample_proportions(
    data: CohortData,
    state: StepState,
    tables: LookupTables,
    workspace: StepWorkspace,
    rng: Generator,
) -> None:
    """Gibbs steps given the stage counts: the prior's component, the Dirichlet stage frequencies
    and subtype proportions, and the Beta proportions at stage 0."""
    (subtype_count, marker_count), points = state.orders.shape, workspace.change_points
    component = sample_categorical_logits(fill_partition_priors(tables, workspace), rng.random())
    for subtype in range(subtype_count):
        state.subtype_proportions[subtype] = 1 + points[subtype, -1] - points[subtype, 0]
        frequencies = state.stage_frequencies[subtype]
        for stage in range(marker_count):
            count = points[subtype, stage + 1] - points[subtype, stage]
            frequencies[stage] = count + tables.concentrations[stage, component]
        sample_dirichlet(frequencies, rng)
    sample_dirichlet(state.subtype_proportions, rng)
    misdiagnosed_count, rows, healthy = 0, workspace.assignments, state.healthy_proportions
    for i in range(data.undiagnosed_count, data.staged_count):
        misdiagnosed_count += rows[i] == subtype_count * marker_count
    confirmed_count = data.staged_count - data.undiagnosed_count - misdiagnosed_count
    a, b = constants.MISDIAGNOSIS_RATE_PRIOR
    healthy[OF_PATIENTS] = sample_beta(a + misdiagnosed_count, b + confirmed_count, rng)
    healthy_count = data.staged_count - points[-1, -1] - misdiagnosed_count
    sample_healthy_proportions(data, healthy, healthy_count, points[-1, -1], rng)

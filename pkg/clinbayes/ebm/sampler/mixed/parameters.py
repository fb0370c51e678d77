"""Gibbs steps on the biomarkers' parameters and the proportions, given everyone's stages."""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit
from clinbayes._core.random import sample_categorical_logits
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import copy_vector
from clinbayes.ebm.sampler.mixed.events import EventLayout
from clinbayes.ebm.sampler.mixed.state import MixedData, MixedState, MixedWorkspace
from clinbayes.ebm.sampler.random import (
    OF_COHORT,
    OF_PATIENTS,
    OF_UNDIAGNOSED,
    sample_assignments,
    sample_beta,
    sample_dirichlet,
)
from clinbayes.ebm.sampler.step import conjugate
from clinbayes.ebm.sampler.step.state import KNOWN_EFFECT


@jit
def sample_level_probabilities(
    data: MixedData,
    layout: EventLayout,
    state: MixedState,
    workspace: MixedWorkspace,
    marker: int,
    rng: Generator,
) -> None:
    """Each true level's distribution of recorded levels ~ Dirichlet(prior + counts)."""
    first, last = layout.bounds[marker], layout.bounds[marker + 1]
    table, values, size = state.level_probabilities[marker], data.values[marker], last - first + 1
    stages, subtypes, positions = workspace.stages, workspace.subtypes, workspace.positions
    for level in range(size):
        copy_vector(table[level, :size], data.level_priors[level])
    for i in range(len(values)):
        if values[i] == values[i]:
            level = 0
            for event in range(first, last):
                level += stages[i] >= positions[subtypes[i], event]
            table[level, int(values[i])] += 1
    for level in range(size):
        sample_dirichlet(table[level, :size], rng)


@jit
def sample_distributions(
    data: MixedData,
    layout: EventLayout,
    state: MixedState,
    workspace: MixedWorkspace,
    marker: int,
    rng: Generator,
) -> None:
    """A continuous biomarker's outliers, their rate, and its two distributions, as for steps."""
    values, densities, row = (
        data.values[marker],
        workspace.densities[marker],
        state.parameters[marker],
    )
    stages, subtypes, positions = workspace.stages, workspace.subtypes, workspace.positions
    event, rate, outliers = layout.bounds[marker], state.outlier_rates[marker], data.outlier_density
    sums, outlier_count, variance = np.zeros((2, 3)), 0, data.quantization_variance[marker]
    for i in range(len(values)):
        if values[i] == values[i]:
            side = int(stages[i] >= positions[subtypes[i], event])
            if rng.random() * densities[side, i] < rate * outliers[marker, i]:
                outlier_count += 1
            else:
                sums[side, 0] += 1
                sums[side, 1] += values[i]
                sums[side, 2] += values[i] ** 2 + variance
    a, b = constants.OUTLIER_RATE_PRIOR
    state.outlier_rates[marker] = sample_beta(a + outlier_count, b + sums[0, 0] + sums[1, 0], rng)
    effect, direction = state.effect_classes[marker], data.directions[marker]
    if not data.is_known[marker, 0]:
        moments = sums[0, 0], sums[0, 1], sums[0, 2]
        row[0], row[1] = conjugate.sample_normal(
            moments, (row[0], row[1]), (row[2], row[3]), effect, direction, rng
        )
    if effect != KNOWN_EFFECT:
        moments, normal = (sums[1, 0], sums[1, 1], sums[1, 2]), (row[0], row[1])
        terms = data.log_normalizers[int(moments[0])]
        marginal = conjugate.compute_marginal(moments, normal, (terms[0], terms[1], terms[2]))
        effect, abnormal = conjugate.sample_abnormal(moments, normal, marginal, rng)
        if direction * (abnormal[0] - normal[0]) >= 0:
            state.effect_classes[marker], (row[2], row[3]) = effect, abnormal


@jit
def sample_subtypes(
    state: MixedState, workspace: MixedWorkspace, subtypes: np.ndarray, rng: Generator
) -> None:
    """Each person's subtype, with stages marginalized; then their Dirichlet proportions."""
    proportions, scratch = state.subtype_proportions, workspace.scratch
    weights, likelihoods = scratch[: len(proportions)], workspace.person_likelihoods
    for subtype, proportion in enumerate(proportions):
        for i in range(len(subtypes)):
            weights[subtype, i] = proportion * likelihoods[subtype, i]
    sample_assignments(weights, scratch[-1], scratch[-2], subtypes, rng)
    proportions.fill(1.0)
    for subtype in subtypes:
        proportions[subtype] += 1
    sample_dirichlet(proportions, rng)


@jit
def sample_proportions(
    data: MixedData, state: MixedState, workspace: MixedWorkspace, rng: Generator
) -> None:
    """The Dirichlet and Beta proportions of the stages, from the first visits."""
    counts = state.stage_frequencies
    concentrations, log_gammas = data.concentrations, data.log_gammas
    person_count, undiagnosed_count = len(data.visit_bounds) - 1, data.undiagnosed_count
    healthy_count, misdiagnosed_count = 0, 0
    counts.fill(0.0)
    for person in range(person_count):
        visit = data.visit_bounds[person]
        subtype, stage = workspace.subtypes[visit], workspace.stages[visit]
        if stage:
            counts[subtype, stage - 1] += 1
        elif person < undiagnosed_count:
            healthy_count += 1
        else:
            misdiagnosed_count += 1
    log_weights = np.zeros(concentrations.shape[1])  # Dirichlet-multinomial, by prior component
    for component in range(len(log_weights)):
        for subtype in range(len(counts)):
            total, size = 0, 0
            for stage in range(len(concentrations)):
                alpha, count = concentrations[stage, component], int(counts[subtype, stage])
                log_weights[component] += log_gammas[alpha + count] - log_gammas[alpha]
                total, size = total + alpha, size + count
            log_weights[component] += log_gammas[total] - log_gammas[total + size]
    component = sample_categorical_logits(log_weights, rng.random())
    for subtype in range(len(counts)):
        for stage in range(len(concentrations)):
            counts[subtype, stage] += concentrations[stage, component]
        sample_dirichlet(counts[subtype], rng)
    healthy, (a, b) = state.healthy_proportions, constants.MISDIAGNOSIS_RATE_PRIOR
    confirmed_count = person_count - undiagnosed_count - misdiagnosed_count
    healthy[OF_PATIENTS] = sample_beta(a + misdiagnosed_count, b + confirmed_count, rng)
    diseased_count = undiagnosed_count - healthy_count
    healthy[OF_UNDIAGNOSED] = sample_beta(1.0 + healthy_count, 1.0 + diseased_count, rng)
    healthy_count += misdiagnosed_count + data.control_count
    diseased_count += confirmed_count
    healthy[OF_COHORT] = sample_beta(1.0 + healthy_count, 1.0 + diseased_count, rng)

"""The random draws that the samplers of all event types share."""

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit, jit_fastmath
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData

# Indices into a state's `healthy_proportions`. The last is the misdiagnosis rate.
OF_UNDIAGNOSED, OF_COHORT, OF_PATIENTS = range(3)


@jit
def sample_index(count: int, rng: Generator) -> int:
    """A uniform draw from range(count)."""
    return int(rng.random() * count)


@jit
def sample_beta(a: float, b: float, rng: Generator) -> float:
    """A Beta(a, b) draw, clipped to lie strictly inside (0, 1)."""
    gamma = rng.standard_gamma(a)
    draw = gamma / (gamma + rng.standard_gamma(b))
    return min(max(draw, constants.MIN_PROBABILITY), 1.0 - constants.MIN_PROBABILITY)


@jit
def sample_dirichlet(values: np.ndarray, rng: Generator) -> None:
    """Overwrite the concentrations in `values` with a draw from Dirichlet(values)."""
    total = 0.0
    for index in range(len(values)):
        values[index] = max(rng.standard_gamma(values[index]), constants.MIN_FREQUENCY)
        total += values[index]
    for index in range(len(values)):
        values[index] /= total


@jit_fastmath
def sample_assignments(
    weights: np.ndarray,
    totals: np.ndarray,
    remainders: np.ndarray,
    assignments: np.ndarray,
    rng: Generator,
) -> None:
    """Vectorized inverse-CDF sampling of one row of `weights` (row, person) for each person.

    The other arrays are (person,). `totals` receives the column sums; `remainders` is scratch.
    """
    row_count, person_count = weights.shape
    for i in range(person_count):
        totals[i], assignments[i] = 0.0, 0
    for row in range(row_count):
        for i in range(person_count):
            totals[i] += weights[row, i]
    for i in range(person_count):
        remainders[i] = rng.random() * totals[i]
    for row in range(row_count - 1):
        for i in range(person_count):
            remainders[i] -= weights[row, i]
            assignments[i] += remainders[i] >= 0.0


@jit
def sample_healthy_proportions(
    data: CohortData,
    proportions: np.ndarray,
    undiagnosed_healthy_count: int,
    diseased_count: int,
    rng: Generator,
) -> None:
    """Gibbs step: each proportion at stage 0 ~ Beta(1 + healthy count, 1 + diseased count)."""
    count = undiagnosed_healthy_count
    proportions[OF_UNDIAGNOSED] = sample_beta(
        1.0 + count, 1.0 + data.undiagnosed_count - count, rng
    )
    count = data.values.shape[1] - diseased_count
    proportions[OF_COHORT] = sample_beta(1.0 + count, 1.0 + diseased_count, rng)

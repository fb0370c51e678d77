"""Independence Metropolis-Hastings jumps between the modes of a single order of step events.

A biomarker can have two modes: a large effect in a few people, or a small effect in many with
those few as outliers. Its position, distributions and outlier rate must then change together. So
each biomarker is represented as a point, and up to three points are proposed jointly from a
kernel density estimate (KDE) of the pilot draws, with everyone's stage marginalized.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from clinbayes._core.jit import jit, jit_fastmath
from clinbayes._core.mcmc import Draws
from clinbayes._core.random import accept_proposal, sample_categorical, sample_categorical_logits
from clinbayes._core.special import fast_exp, fast_log
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData, copy_vector, logsumexp, sum_logs
from clinbayes.ebm.sampler.random import OF_PATIENTS, OF_UNDIAGNOSED, sample_index
from clinbayes.ebm.sampler.step.state import KNOWN_EFFECT, LookupTables, StepState, StepWorkspace
from clinbayes.ebm.sampler.step.swaps import fill_densities

# A point's coordinates. A proportion sin(ANGLE)^2 of the patients have not reached the event, so
# the angles' ranks give the order and their differences give the stage frequencies.
ANGLE, MEAN, LOG_SD, ABNORMAL_MEAN, LOG_ABNORMAL_SD, SQRT_OUTLIER_RATE = range(6)
_DIMENSION = 6


class KdeProposal(NamedTuple):
    centers: np.ndarray  # (biomarker, coordinate, draw)
    inverse_bandwidths: np.ndarray  # the same shape; 0 for a known parameter
    marker_weights: np.ndarray  # (biomarker,): for selecting the first biomarker of a block
    pair_weights: np.ndarray  # (biomarker, biomarker): for selecting the others
    proposal_count: int  # in each sweep


@jit
def compute_points(
    order: np.ndarray,
    frequencies: np.ndarray,
    misdiagnosis_rate: float,
    parameters: np.ndarray,
    outlier_rates: np.ndarray,
) -> np.ndarray:
    """One draw's points, shaped (biomarker, coordinate)."""
    points, cumulative = np.empty((len(order), _DIMENSION)), misdiagnosis_rate
    for position, marker in enumerate(order):
        point, row = points[marker], parameters[marker]
        point[ANGLE] = np.arcsin(np.sqrt(min(cumulative, 1.0)))
        point[MEAN], point[ABNORMAL_MEAN] = row[0], row[2]
        point[LOG_SD], point[LOG_ABNORMAL_SD] = np.log(row[1]), np.log(row[3])
        point[SQRT_OUTLIER_RATE] = np.sqrt(outlier_rates[marker])
        cumulative += (1 - misdiagnosis_rate) * frequencies[position]
    return points


def _compute_inverse_bandwidths(data: CohortData, centers: np.ndarray) -> np.ndarray:
    """From the Fisher information that the coordinates would have if stages were observed."""
    person_count, precisions = data.values.shape[1], np.empty_like(centers)
    abnormal_count = data.staged_count * np.cos(centers[:, ANGLE]) ** 2
    precisions[:, ANGLE] = 4 * data.staged_count
    precisions[:, SQRT_OUTLIER_RATE] = 8 * (person_count + constants.OUTLIER_RATE_PRIOR[1])
    for side, count in enumerate([person_count - abnormal_count + 2, abnormal_count + 2]):
        mean, log_sd, is_free = MEAN + 2 * side, LOG_SD + 2 * side, ~data.is_known[:, [side]]
        precisions[:, mean] = is_free * count * np.exp(-2 * centers[:, log_sd])
        precisions[:, log_sd] = is_free * 2 * count
    return np.sqrt(precisions) / constants.KDE_BANDWIDTH


def fit_kde_proposal(data: CohortData, draws: Draws) -> KdeProposal:
    """A proposal from consecutive `draws`, weighted toward the biomarkers that mix slowly."""
    orders, frequencies = np.argsort(draws["positions"][:, 0]), draws["stage_frequencies"][:, 0]
    rest = draws["misdiagnosis_rate"], draws["parameters"], draws["outlier_rates"]
    points = np.array([compute_points(*d) for d in zip(orders, frequencies, *rest, strict=True)])
    batch_size = constants.KDE_BATCH_SIZE
    angles = points[: len(points) // batch_size * batch_size, :, ANGLE]
    angles = (angles - angles.mean(axis=0)) / angles.std(axis=0)
    batch_means = angles.reshape(-1, batch_size, angles.shape[1]).mean(axis=1)
    covariance = np.einsum("da,db->ab", batch_means, batch_means) / len(batch_means)
    indices = np.linspace(0, len(points) - 1, constants.KDE_CENTER_COUNT, dtype=int)
    centers, weights = np.moveaxis(points[indices], 0, -1).copy(), covariance**2
    count = int(constants.MAX_KDE_PROPOSALS * covariance.max())
    inverse_bandwidths = _compute_inverse_bandwidths(data, centers)
    return KdeProposal(centers, inverse_bandwidths, weights.sum(axis=1), weights, count)


@jit_fastmath
def _compute_log_kde(kde: KdeProposal, points: np.ndarray, is_moving: np.ndarray) -> float:
    """The KDE's log density at the moving biomarkers' `points`, up to a constant."""
    centers, scales, count = kde.centers, kde.inverse_bandwidths, kde.centers.shape[2]
    exponents, normalizers = np.zeros(count), np.ones(count)
    for marker in range(len(points)):
        for j in range(_DIMENSION if is_moving[marker] else 0):
            if scales[marker, j, 0] > 0:
                for draw in range(count):
                    residual = points[marker, j] - centers[marker, j, draw]
                    exponents[draw] -= 0.5 * (scales[marker, j, draw] * residual) ** 2
                    normalizers[draw] *= scales[marker, j, draw]
    total = 0.0
    for draw in range(count):
        total += normalizers[draw] * fast_exp(exponents[draw])
    return np.log(total)


@jit_fastmath
def compute_log_likelihood_ratio(data: CohortData, state: StepState, ratios: np.ndarray) -> float:
    """log p(values) / p(values | stage 0) of the staged people, by Horner's rule over stages."""
    order, frequencies, count = state.orders[0], state.stage_frequencies[0], data.staged_count
    totals, scales, log_ratio = np.zeros(count), np.ones(count), 0.0
    for position in range(len(order) - 1, -1, -1):
        marker, frequency = order[position], frequencies[position]
        for i in range(count):
            totals[i] = (totals[i] + scales[i] * frequency) * ratios[marker, i]
        if position % constants.RESCALING_INTERVAL == 0 and position > 0:
            for i in range(count):
                size = totals[i] + scales[i]
                log_ratio += fast_log(size)
                totals[i], scales[i] = totals[i] / size, scales[i] / size
    proportions, undiagnosed_count = state.healthy_proportions, data.undiagnosed_count
    of_undiagnosed, of_patients = proportions[OF_UNDIAGNOSED], proportions[OF_PATIENTS]
    for i in range(count):
        healthy = of_undiagnosed if i < undiagnosed_count else of_patients
        log_ratio += fast_log(healthy * scales[i] + (1 - healthy) * totals[i])
    return log_ratio


@jit
def _compute_log_frequency_prior(state: StepState, tables: LookupTables) -> float:
    """The log prior density of the cumulative stage frequencies, misdiagnosis included."""
    concentrations, log_gammas = tables.concentrations, tables.log_gammas
    (marker_count, count), rate = concentrations.shape, state.healthy_proportions[OF_PATIENTS]
    log_priors, totals = np.zeros(count), np.zeros(count, np.int64)
    for stage in range(marker_count):
        log_frequency = fast_log(state.stage_frequencies[0, stage])
        for component in range(count):
            alpha = concentrations[stage, component]
            log_priors[component] += (alpha - 1) * log_frequency - log_gammas[alpha]
            totals[component] += alpha
    for component in range(count):
        log_priors[component] += log_gammas[totals[component]]
    a, b = constants.MISDIAGNOSIS_RATE_PRIOR
    return logsumexp(log_priors) + (a - 1) * np.log(rate) + (b - marker_count) * np.log(1 - rate)


@jit
def _compute_log_effect_priors(parameters: np.ndarray) -> np.ndarray:
    """The joint log prior of each effect class and one biomarker's abnormal mean and log SD."""
    mean, sd, abnormal_mean, abnormal_sd = parameters
    log_priors = np.empty(len(constants.EFFECT_WEIGHTS))
    for effect in range(len(log_priors)):
        shape = constants.EFFECT_DFS[effect] / 2
        log_weight = np.log(constants.EFFECT_WEIGHTS[effect])
        scale = shape * (sd / abnormal_sd) ** 2
        variance = constants.EFFECT_VARIANCE_RATIOS[effect] * abnormal_sd**2
        log_priors[effect] = log_weight + shape * np.log(scale) - scale - lgamma(shape)
        log_priors[effect] -= 0.5 * (np.log(variance) + (abnormal_mean - mean) ** 2 / variance)
    return log_priors


@jit
def _compute_log_point_prior(
    data: CohortData, state: StepState, marker: int, point: np.ndarray
) -> float:
    """One biomarker's log prior, with the Jacobians of its coordinates."""
    row, root = state.parameters[marker], point[SQRT_OUTLIER_RATE]
    if data.directions[marker] * (row[2] - row[0]) < 0:
        return -np.inf
    a, b = constants.OUTLIER_RATE_PRIOR
    total = np.log(np.sin(2 * point[ANGLE]))
    total += (2 * a - 1) * np.log(root) + (b - 1) * np.log(1 - root**2)
    total -= 0.5 * row[0] ** 2 / constants.NORMAL_MEAN_PRIOR_VARIANCE
    sd_term = np.log(row[1]) + 0.5 * constants.NORMAL_VARIANCE_PRIOR_SCALE / row[1] ** 2
    total -= constants.NORMAL_VARIANCE_PRIOR_DF * sd_term
    if state.effect_classes[marker] != KNOWN_EFFECT:
        total += logsumexp(_compute_log_effect_priors(row))
    return total


@jit
def _sort_by_angle(order: np.ndarray, points: np.ndarray) -> bool:
    """Insertion sort of `order`. Returns whether it changed."""
    has_changed = False
    for k in range(1, len(order)):
        while k > 0 and points[order[k], ANGLE] < points[order[k - 1], ANGLE]:
            order[k], order[k - 1], k, has_changed = order[k - 1], order[k], k - 1, True
    return has_changed


@jit
def _assign_points(
    data: CohortData, state: StepState, points: np.ndarray, is_moving: np.ndarray
) -> None:
    """The inverse of `compute_points`, given the order in `state`."""
    order, upper = state.orders[0], 1.0
    rate = state.healthy_proportions[OF_PATIENTS] = np.sin(points[order[0], ANGLE]) ** 2
    for position in range(len(order) - 1, -1, -1):
        marker = order[position]
        lower = np.sin(points[marker, ANGLE]) ** 2
        frequency, upper = max(upper - lower, constants.MIN_FREQUENCY), lower
        state.stage_frequencies[0, position] = frequency / (1 - rate)
        if is_moving[marker]:
            point, row = points[marker], state.parameters[marker]
            state.outlier_rates[marker] = point[SQRT_OUTLIER_RATE] ** 2
            for side in range(2):
                if not data.is_known[marker, side]:
                    row[2 * side] = point[MEAN + 2 * side]
                    row[2 * side + 1] = np.exp(point[LOG_SD + 2 * side])


@jit
def _propose_points(
    kde: KdeProposal, points: np.ndarray, is_moving: np.ndarray, rng: Generator
) -> bool:
    """Select a block of biomarkers and redraw their `points`. False if outside the support."""
    first = third = sample_categorical(kde.marker_weights, rng.random())
    second = sample_categorical(kde.pair_weights[first], rng.random())
    if rng.random() < constants.THIRD_BIOMARKER_PROBABILITY:
        third = sample_categorical(kde.pair_weights[first], rng.random())
    draw, is_valid = sample_index(kde.centers.shape[2], rng), True
    for marker in range(len(points)):
        point, is_moving[marker] = points[marker], marker in (first, second, third)
        for j in range(_DIMENSION if is_moving[marker] else 0):
            scale = kde.inverse_bandwidths[marker, j, draw]
            if scale > 0:
                point[j] = kde.centers[marker, j, draw] + rng.standard_normal() / scale
        is_valid &= 0 < point[ANGLE] < np.pi / 2 and 0 < point[SQRT_OUTLIER_RATE] < 1
    return is_valid


@jit
def sample_independence_steps(
    data: CohortData,
    state: StepState,
    tables: LookupTables,
    workspace: StepWorkspace,
    kde: KdeProposal,
    rng: Generator,
) -> None:
    """Metropolis-Hastings steps on a block's points, given the other biomarkers' points.

    Keeps the densities in `workspace` current.
    """
    order, rate = state.orders[0], state.healthy_proportions[OF_PATIENTS]
    densities, ratios = workspace.normal_densities, workspace.likelihood_ratios
    frequencies = state.stage_frequencies[0]
    points = compute_points(order, frequencies, rate, state.parameters, state.outlier_rates)
    proposed, new_orders = points.copy(), state.orders.copy()
    is_moving, log_density = np.empty(len(order), np.bool_), np.nan
    for _ in range(kde.proposal_count):
        copy_vector(proposed.ravel(), points.ravel())
        copy_vector(new_orders[0], order)
        # Cheaper moves explore within a mode, so only a change of order is evaluated.
        is_valid = _propose_points(kde, proposed, is_moving, rng)
        if not (is_valid and _sort_by_angle(new_orders[0], proposed)):
            continue
        if np.isnan(log_density):
            log_density = compute_log_likelihood_ratio(data, state, ratios)
            log_density += _compute_log_frequency_prior(state, tables)
        new = StepState(
            new_orders,
            state.subtype_proportions,
            state.stage_frequencies.copy(),
            state.parameters.copy(),
            state.effect_classes,
            state.outlier_rates.copy(),
            state.healthy_proportions.copy(),
            state.accepted_jump_count,
        )
        _assign_points(data, new, proposed, is_moving)
        log_ratio = _compute_log_kde(kde, points, is_moving)
        log_ratio -= _compute_log_kde(kde, proposed, is_moving)
        for marker in range(len(order)):
            if is_moving[marker]:
                log_ratio -= sum_logs(densities[marker])
                log_ratio -= _compute_log_point_prior(data, state, marker, points[marker])
                fill_densities(data, new, workspace, marker)
                log_ratio += sum_logs(densities[marker])
                log_ratio += _compute_log_point_prior(data, new, marker, proposed[marker])
        new_log_density = compute_log_likelihood_ratio(data, new, ratios)
        new_log_density += _compute_log_frequency_prior(new, tables)
        is_accepted = accept_proposal(log_ratio + new_log_density - log_density, rng)
        if is_accepted:
            copy_vector(order, new_orders[0])
            copy_vector(points.ravel(), proposed.ravel())
            _assign_points(data, state, points, is_moving)
            log_density = new_log_density
            state.accepted_jump_count[0] += 1
        for marker in range(len(order)):
            if is_moving[marker] and not is_accepted:
                fill_densities(data, state, workspace, marker)
            elif is_moving[marker] and state.effect_classes[marker] != KNOWN_EFFECT:
                log_priors = _compute_log_effect_priors(state.parameters[marker])
                state.effect_classes[marker] = sample_categorical_logits(log_priors, rng.random())

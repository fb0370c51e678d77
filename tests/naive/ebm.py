"""The event-based model by brute force, written from its equations."""

from itertools import permutations, product

import numpy as np
from scipy.linalg import expm
from scipy.special import betaln, gammaln, logsumexp
from scipy.stats import norm


def compute_stage_log_likelihoods(values, order, parameters):
    """log p(person | stage) for stages 0..N; values are (person, biomarker)."""
    table = np.zeros((len(values), len(order) + 1))
    for stage in range(len(order) + 1):
        for position, b in enumerate(order, 1):
            mean, sd = parameters[b, 2:] if position <= stage else parameters[b, :2]
            table[:, stage] += np.nan_to_num(norm.logpdf(values[:, b], mean, sd))
    return table


def compute_order_posterior(
    values, parameters, outlier_density, outlier_rate_prior, concentrations, misdiagnosis_prior
):
    """Every order's probability for a few patients, summing over all their stages and outliers."""
    person_count, marker_count = values.shape
    patterns = np.array(list(product([0, 1], repeat=person_count)))
    a, b = outlier_rate_prior
    outlier_counts = patterns.sum(axis=1)
    pattern_prior = gammaln(a + outlier_counts) + gammaln(b + person_count - outlier_counts)
    stages = np.array(list(product(range(marker_count + 1), repeat=person_count)))
    counts = np.stack([(stages == k).sum(axis=1) for k in range(1, marker_count + 1)], axis=1)
    diseased_count = counts.sum(axis=1)
    stage_prior = betaln(
        misdiagnosis_prior[0] + person_count - diseased_count,
        misdiagnosis_prior[1] + diseased_count,
    ) + logsumexp(
        [
            (gammaln(alpha + counts) - gammaln(alpha)).sum(axis=1)
            + gammaln(alpha.sum())
            - gammaln(alpha.sum() + diseased_count)
            for alpha in concentrations
        ],
        axis=0,
    )
    log_weights = {}
    for order in permutations(range(marker_count)):
        total = stage_prior.copy()
        for position, marker in enumerate(order, 1):
            x, row = values[:, marker], parameters[marker]
            log_inlier_density = np.where(
                stages >= position, norm.logpdf(x, *row[2:]), norm.logpdf(x, *row[:2])
            )
            by_pattern = log_inlier_density @ (1 - patterns).T + patterns @ np.log(
                outlier_density[:, marker]
            )
            total += logsumexp(by_pattern + pattern_prior, axis=1)
        log_weights[order] = logsumexp(total)
    scale = logsumexp(list(log_weights.values()))
    return {order: np.exp(value - scale) for order, value in log_weights.items()}


def compute_zscore_means(order, z_max):
    """Means shaped (stage, biomarker); an order lists (biomarker, threshold) pairs."""
    count, columns = len(order), []
    for marker, maximum in enumerate(z_max):
        knots = [(position, z) for position, (b, z) in enumerate(order, 1) if b == marker]
        curve = np.interp(range(count + 2), *zip((0, 0), *knots, (count + 1, maximum), strict=True))
        columns.append((curve[:-1] + curve[1:]) / 2)
    return np.array(columns).T


def compute_zscore_likelihoods(values, order, z_max):
    """Shaped (person, stage)."""
    means = compute_zscore_means(order, z_max)
    return np.exp(np.nansum(norm.logpdf(values[:, None], means), axis=2))


def create_rate_matrix(durations):
    rates = 1 / np.array(durations)
    return np.diag(rates, 1) - np.diag([*rates, 0])


def enumerate_paths(prior, likelihoods, durations, gaps):
    """p(one person's values, subtype, stage at each visit), shaped as `likelihoods` is."""
    visit_count, subtype_count, stage_count = likelihoods.shape
    joint, visits = np.zeros_like(likelihoods), np.arange(visit_count)
    for subtype in range(subtype_count):
        rates = create_rate_matrix(durations[subtype])
        for path in product(range(stage_count), repeat=visit_count):
            weight = prior[subtype, path[0]] * likelihoods[visits, subtype, path].prod()
            for visit in visits[1:]:
                weight *= expm(rates * gaps[visit])[path[visit - 1], path[visit]]
            joint[visits, subtype, path] += weight
    return joint


def list_zscore_orders(events):
    """Every order in which each biomarker's thresholds rise."""
    return [
        order
        for order in permutations(events)
        if all(a[1] < b[1] for i, a in enumerate(order) for b in order[i + 1 :] if a[0] == b[0])
    ]


def compute_position_probabilities(posterior, events):
    table = np.zeros((len(events), len(events)))
    for order, probability in posterior.items():
        for position, event in enumerate(order):
            table[events.index(event), position] += probability
    return table

"""Sweeps must leave the joint distribution of parameters and data as it was."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

from clinbayes.tjm.queries.mixture import Mixture
from clinbayes.tjm.sampler import assignments, components, covariance, latents, recording, sweep
from naive import tjm_sampler as naive

MAX_Z_SCORE = (
    4.0  # standard errors; a correct sampler passes all seventy statistics 995 times in 1,000
)


def compute_test_statistics(data, state):
    k = state.assignment[2]
    mean, sd = state.mean[:, k], np.sqrt(state.variance[:, k])
    deviation = (mean - state.loading @ state.factor[:, k]) / state.between_component_sd
    residuals = (state.points[2] - mean[:4]) / sd[:4]
    latent_residuals = (
        (state.points[:2, :2].T - state.mean[:2, state.assignment[:2]]) / sd[0]
    ).ravel()
    node_signs = [data.outcomes[2, 0] == 0, data.outcomes[2, 1] == 3]
    scales = np.r_[
        state.between_component_sd[1:],
        state.loading_scale[:2],
        state.variance_prior_shape[1:] / 20,
        state.variance_prior_scale[2:] / 10,
    ]
    wishart = np.r_[
        np.diag(state.precision_cholesky), state.degrees_of_freedom / 16, state.wishart_scale / 10
    ]
    differences = np.diff(state.cutpoints) / 2
    unbounded = np.r_[
        np.log(
            np.r_[
                scales, sd[1:5] / 3, wishart, 100 * state.shift_variance, state.concentration / 20
            ]
        ),
        state.loading[[0, 2, 5], -1] / 3,
        np.log(
            np.abs(
                np.r_[
                    state.loading[[1, 3, 6], 0],
                    state.precision_cholesky[1, 0],
                    state.group_shift[0],
                ]
            )
        ),
        np.log(np.abs(np.r_[deviation, residuals, latent_residuals, state.factor[:2, k]])),
        state.factor[0, k],
        mean[[5, 4]] / 3 * (np.array(node_signs) - 0.5),
        (state.points[2, 3] - data.rounded_bounds[2].mean()) * residuals[3],
        (state.linked_values[2, 1] - data.linked_bounds[4].mean()) * residuals[1],
        np.log(np.r_[differences + 1e-9, state.cutpoint_concentration[4] / 32]),
        np.log(abs(differences[0] - 0.5) * np.sqrt(state.cutpoint_concentration[4])),
        np.log(np.r_[1, differences + 1e-9, 1][data.outcomes[2, 1] - 3]),
        (state.outcomes[0, 0] == 0) * state.mean[5, state.assignment[0]],
        state.group_shift[state.outcomes[1, 0], 1] * latent_residuals[3],
    ]
    shared = state.assignment[1] == state.assignment[2]
    distances = shared * np.tanh(abs(data.points[1, 1:3] - data.points[2, 1:3]) / 5)
    return np.r_[
        np.tanh(unbounded / 2),
        len(set(state.assignment)),
        shared,
        distances,
        state.variance_inflation[k],
    ]


def compute_max_drift(run_sweeps, replicates, length, row_count, max_components):
    """Geweke's idea with independent replicates: start from the joint, and look for any drift."""
    rng, changes = np.random.default_rng(1), []
    for _ in range(replicates):
        data, state = naive.sample_joint(rng, row_count, max_components)
        before = compute_test_statistics(data, state)
        run_sweeps(data, state, np.zeros(length, bool), rng)
        changes.append(compute_test_statistics(data, state) - before)
    return np.abs(np.mean(changes, axis=0) / stats.sem(changes)).max()


@pytest.mark.parametrize(("row_count", "max_components"), [(6, 3), (40, 40)])
def test_joint_distribution_is_invariant(row_count, max_components):
    assert compute_max_drift(sweep.run_sweeps, 3000, 20, row_count, max_components) < MAX_Z_SCORE


def run_interpreted_sweeps(data, state, record_mask, rng):
    """The sweep loop in Python, so that a patched update takes effect."""
    sweep._run_sweeps.function(data, state, record_mask, recording.allocate_records(data, 0), rng)


@pytest.mark.parametrize(
    ("module", "update", "multiplier", "sizes"),
    [
        (components, "update_means", 0, (300, 2, 6, 3)),  # ignores the factors
        (assignments, "update_assignments", 2, (600, 3, 12, 40)),  # counts each row twice
        (covariance, "compute_gram", 2, (300, 2, 12, 3)),  # counts each component twice
    ],
)
def test_joint_test_detects_incorrect_update(module, update, multiplier, sizes, monkeypatch):
    correct = getattr(module, update)

    def scale_third_argument(first, second, third, *others):
        return correct(first, second, multiplier * third, *others)

    monkeypatch.setattr(module, update, scale_third_argument)
    assert compute_max_drift(run_interpreted_sweeps, *sizes) > MAX_Z_SCORE


def test_chain_is_independent_of_block_lengths():
    records = []
    for lengths in ([30], [1, 12, 17]):
        rng = np.random.default_rng(1)
        data, state = naive.sample_joint(rng, 20, 16)
        runs = [sweep.run_sweeps(data, state, np.ones(n, bool), rng) for n in lengths]
        records.append(np.hstack([tables[1, :, : starts[1, -1]] for tables, starts, *_ in runs]))
    np.testing.assert_array_equal(*records)


def compute_recorded_probabilities(data, state, rng):
    """[version, event] of single values, pairs and a triple, in both versions of a draw."""
    tables, starts, covariances, cutpoints = sweep.run_sweeps(data, state, np.ones(1, bool), rng)
    result = []
    for table, (_, end) in zip(tables, starts, strict=True):
        m = Mixture.from_table(table[:, :end], [0, end], covariances, cutpoints, data.numeric_count)
        values = data.points[2, :, None]
        low, near = (ndtr((values + offset - m.mean[:4]) / m.sd[:4]) for offset in (-2, 2))
        cells = np.vstack([low, near - low, m.level_probability, m.is_empty])
        events = np.vstack([cells, cells[6] * cells, cells[4] * cells[7] * cells[8]])
        result.append(
            np.delete(events, len(cells) + np.array([2, 6]), axis=0) @ np.exp(m.log_weight)
        )
    return result


def test_rao_blackwellized_draw_is_unbiased_with_less_variance():
    rng = np.random.default_rng(1)
    draws = [
        compute_recorded_probabilities(*naive.sample_joint(rng, 8, 16), rng) for _ in range(4000)
    ]
    sampled, averaged = np.moveaxis(draws, 1, 0)
    differences = sampled - averaged
    assert np.abs(differences.mean(axis=0) / stats.sem(differences)).max() < MAX_Z_SCORE
    assert (averaged.var(axis=0) < sampled.var(axis=0)).all()


def test_predictive_moments_match_multivariate_normal_conditioning():
    rng = np.random.default_rng(1)
    data, state = naive.sample_joint(rng, 12, 4)
    sizes = assignments.compact_components(state)
    interval_counts = latents.count_intervals(data, state, len(sizes))
    statistics = latents.sample_sufficient_statistics(data, state, interval_counts, rng)
    mean, variance = recording.compute_predictive_moments(state, statistics, 6)
    v, label, factor = 3, state.assignment, state.factor[:, :6]
    between = factor.T * state.loading_scale**2 @ factor + state.between_component_sd[
        v
    ] ** 2 * np.eye(6)
    marginal = between[np.ix_(label, label)] + np.diag(state.variance[v, label])
    weights = np.linalg.solve(marginal, between[label]).T
    np.testing.assert_allclose(mean[v], weights @ state.points[:, v], rtol=1e-6)
    conditional = np.diag(between - weights @ between[label])
    np.testing.assert_allclose(variance[v], state.variance[v, :6] + conditional, rtol=1e-6)

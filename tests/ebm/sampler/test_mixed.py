"""The mixed sampler against its joint distribution, and visits against enumerated paths."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import expm

from clinbayes.ebm import constants
from clinbayes.ebm.paths import sample_paths, smooth_states
from clinbayes.ebm.preprocessing.columns import CONTROL, PATIENT, UNDIAGNOSED
from clinbayes.ebm.sampler.densities import CohortData, compute_outlier_density
from clinbayes.ebm.sampler.factory import create_mixed_data
from clinbayes.ebm.sampler.mixed.events import create_layout
from clinbayes.ebm.sampler.mixed.state import MixedState
from clinbayes.ebm.sampler.mixed.sweep import MixedSampler
from clinbayes.ebm.sampler.mixed.visits import fill_transitions
from clinbayes.ebm.sampler.step.state import compute_concentrations
from naive import ebm as naive

# A continuous biomarker, a z-score with two thresholds, and a rating with three levels.
MARKERS, THRESHOLDS = np.array([0, 1, 1, 2, 2]), np.array([1.0, 1, 3, 1, 2])
LAYOUT = create_layout(MARKERS, THRESHOLDS, np.array([np.inf, 4, np.inf]), np.arange(3) == 2)
PERSON_GROUPS = np.repeat([UNDIAGNOSED, PATIENT, CONTROL], [3, 5, 2])
LEVEL_PRIORS = np.array([[3, 1, 0.5], [1, 3, 1], [0.5, 1, 3]])
CONCENTRATIONS, GAPS, MAX_Z = compute_concentrations(5), [np.nan, 0.5, 2.0], 4.0


def sample_state(subtype_count, rng):
    effect = rng.choice(3, p=constants.EFFECT_WEIGHTS)
    df, ratio = constants.EFFECT_DFS[effect], constants.EFFECT_VARIANCE_RATIOS[effect]
    mean, sd = rng.normal(0, 2), 0.3 / np.sqrt(rng.chisquare(1))
    abnormal_sd = sd * np.sqrt(df / rng.chisquare(df))
    row = [mean, sd, rng.normal(mean, abnormal_sd * ratio**0.5), abnormal_sd]
    shuffles = [rng.permutation(MARKERS) for _ in range(subtype_count)]
    concentrations = rng.choice(CONCENTRATIONS.T)
    typical = rng.normal(np.log(2), constants.MEAN_LOG_DURATION_SD, (subtype_count, 1))
    durations = np.exp(rng.normal(typical, constants.LOG_DURATION_SD, (subtype_count, 5)))
    if durations.min() < 2 * constants.MIN_DURATION_FRACTION:
        return sample_state(subtype_count, rng)
    misdiagnosis_rate = max(rng.beta(*constants.MISDIAGNOSIS_RATE_PRIOR), 1e-12)
    return MixedState(
        np.argsort(np.argsort(shuffles, kind="stable")),
        rng.dirichlet(np.ones(subtype_count)),
        rng.dirichlet(concentrations, subtype_count),
        np.array([rng.random(), 0.5, misdiagnosis_rate]),
        np.tile(row, (3, 1)),
        np.full(3, effect),
        np.full(3, max(rng.beta(*constants.OUTLIER_RATE_PRIOR), 1e-12)),
        np.tile([rng.dirichlet(prior) for prior in LEVEL_PRIORS], (3, 1, 1)),
        durations,
    )


def sample_visit(state, subtype, stage, rng):
    positions = np.argsort(state.orders[subtype]) + 1
    mean, sd = state.parameters[0].reshape(2, 2)[int(stage >= positions[0])]
    is_outlier = rng.random() < state.outlier_rates[0]
    value = constants.OUTLIER_SCALE * rng.standard_cauchy() if is_outlier else rng.normal(mean, sd)
    curve = np.interp([stage, stage + 1], [0, *positions[1:3], 6], [0, 1, 3, 4])
    table = state.level_probabilities[2, (stage >= positions[3:]).sum()]
    return value, rng.normal(curve.mean()), (rng.random() > table.cumsum()).sum()


def sample_model(subtype_count, visit_count, rng, gap_scale=1.0):
    state, rows = sample_state(subtype_count, rng), []
    for group in PERSON_GROUPS:
        subtype = (rng.random() > state.subtype_proportions.cumsum()).sum()
        healthy = [state.healthy_proportions[0], state.healthy_proportions[2], 1][group]
        stage = 1 + (rng.random() > state.stage_frequencies[subtype].cumsum()).sum()
        stage *= rng.random() > healthy
        for gap in GAPS[:visit_count]:
            while group != CONTROL and stage < 5 and gap > 0:
                gap -= rng.exponential(state.durations[subtype, stage])
                stage += gap > 0
            rows.append(sample_visit(state, subtype, stage, rng))
    values, groups = np.array(rows).T.copy(), PERSON_GROUPS.repeat(visit_count)
    values[[0, 1, 2], [1, 2, 4]] = np.nan
    zeros, is_known = np.zeros(3), np.zeros((3, 2), bool)
    data = CohortData(
        values, compute_outlier_density(values), 0, 8 * visit_count, zeros, zeros, is_known
    )
    gaps = gap_scale * np.tile(GAPS[:visit_count], len(PERSON_GROUPS))
    data = create_mixed_data(data, LAYOUT, groups, gaps)
    return MixedSampler("abcde", subtype_count, values, groups, data, LAYOUT, None, None), state


def compute_statistics(state, values):
    positions, proportions = np.argsort(state.orders), state.subtype_proportions
    mean_positions, table = proportions @ positions, state.level_probabilities[2]
    logs, means = proportions @ np.log(state.durations), np.nanmean(values[1:], axis=1)
    frequencies = proportions @ state.stage_frequencies
    change = np.nansum(values[1, 2::3] - values[1, :-2:3][: len(values[1, 2::3])])
    return [
        *mean_positions, *positions[0] ** 2, proportions[0] ** 2, *table.diagonal(), table[0, 2],
        *np.outer(means, mean_positions).ravel(), means[1] * table[1, 2], *frequencies,
        means[0] * frequencies[-1], (frequencies**2).sum(), *state.healthy_proportions[::2],
        means[0] * state.healthy_proportions[0], *np.tanh(state.parameters[0]),
        state.outlier_rates[0], *logs, logs.var(), logs.mean() ** 2, change * logs.mean(),
    ]  # fmt: skip


def compute_max_z(sample, repeats):
    rng, changes = np.random.default_rng(1), []
    for _ in range(repeats):
        sampler, state = sample(rng)
        before = np.array(compute_statistics(state, sampler.values))
        sampler.sample(state, rng, np.zeros(8, bool))
        changes.append(compute_statistics(state, sampler.values) - before)
    errors = np.std(changes, axis=0) / np.sqrt(repeats)
    is_varying = errors > 1e-12
    return np.abs(np.mean(changes, axis=0)[is_varying] / errors[is_varying]).max()


@pytest.mark.parametrize("repeats", [500, pytest.param(8_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("subtype_count", "visit_count"), [(2, 1), (2, 3)])
def test_mixed_sampler_preserves_joint_distribution(subtype_count, visit_count, repeats):
    assert compute_max_z(partial(sample_model, subtype_count, visit_count), repeats) < MAX_Z


def test_incorrect_gaps_are_detected():
    assert compute_max_z(partial(sample_model, 1, 3, gap_scale=2), 500) > MAX_Z


@pytest.mark.parametrize("durations", [[1, 1, 1], [0.002, 5, 0.3]])
def test_transitions_match_matrix_exponential(durations):
    gaps, transitions = np.array([0.01, 0.5, 0.5, 7]), np.empty((4, 4, 4))
    fill_transitions(transitions, np.array(durations, float), gaps)
    expected = [expm(naive.create_rate_matrix(durations) * gap).T for gap in gaps]
    np.testing.assert_allclose(transitions, expected, atol=1e-9)


def test_smoothed_states_match_enumerated_paths():
    rng, gaps = np.random.default_rng(1), np.array([np.nan, 0.4, 2, np.nan, np.nan, 1])
    durations, likelihoods = rng.uniform(0.5, 3, (2, 3)), rng.random((6, 2, 4))
    prior = rng.dirichlet(np.ones(8))
    actual, logs = smooth_states(np.tile(prior, (6, 1)), likelihoods.reshape(6, 8), durations, gaps)
    for visits in (slice(0, 3), slice(3, 4), slice(4, 6)):
        joint = naive.enumerate_paths(
            prior.reshape(2, 4), likelihoods[visits], durations, gaps[visits]
        )
        np.testing.assert_allclose(actual[visits], joint / joint[0].sum(), atol=1e-9)
        assert logs[visits].sum() == pytest.approx(np.log(joint[0].sum()))


def test_simulated_paths_match_matrix_exponential():
    durations, gaps = [1.0, 3, 0.5], np.tile([np.nan, 1.5], 20_000)
    starts, rng = np.zeros(len(gaps), int), np.random.default_rng(1)
    stages = sample_paths(starts, np.tile(durations, (len(gaps), 1)), gaps, rng)[1::2]
    expected = expm(naive.create_rate_matrix(durations) * 1.5)[0]
    np.testing.assert_allclose(np.bincount(stages) / len(stages), expected, atol=0.012)

"""Joint-distribution tests, after Geweke (2004).

Draw parameters from the prior and data from the model, and run the sampler from there. If every
update is correct, the result is again a draw from the joint distribution. So any function of the
parameters and data has the same mean before and after, which a paired z-score tests.
"""

from functools import partial

import numba
import numpy as np
import pytest

from clinbayes._core.references import borrow
from clinbayes.ebm import constants
from clinbayes.ebm.sampler.densities import CohortData, compute_outlier_density
from clinbayes.ebm.sampler.sigmoid import curves, marginal, updates
from clinbayes.ebm.sampler.sigmoid import state as sigmoid_state
from clinbayes.ebm.sampler.sigmoid import sweep as sigmoid_sweep
from clinbayes.ebm.sampler.step import change_points, independence, swaps
from clinbayes.ebm.sampler.step import state as step_state
from clinbayes.ebm.sampler.step import sweep as step_sweep

MARKER_COUNT, UNDIAGNOSED_COUNT, STAGED_COUNT, PERSON_COUNT = 3, 3, 9, 11
DIRECTIONS = np.array([1.0, 0.0, 0.0])
INITIAL_PARAMETERS = np.array([[0, 1, 0.5, 1], [0, 1, 1, 1], [0, 1, 3, 1]])
MAX_Z = 4.0


def sample_measurements(means, sds, outlier_rates, rng):
    """Data from means and SDs shaped (biomarker, person), and their inlier mask."""
    is_outlier = rng.random(means.shape) < outlier_rates[:, None]
    outliers = constants.OUTLIER_SCALE * rng.standard_cauchy(means.shape)
    values = np.where(is_outlier, outliers, rng.normal(means, sds))
    values[1, [0, 4]] = np.nan
    data = CohortData(
        values,
        compute_outlier_density(values),
        UNDIAGNOSED_COUNT,
        STAGED_COUNT,
        np.zeros(MARKER_COUNT),
        DIRECTIONS,
        np.zeros((MARKER_COUNT, 2), bool),
    )
    return data, 1.0 * (~is_outlier & ~np.isnan(values))


def sample_disease_status(healthy_proportion, misdiagnosis_rate, rng):
    is_diseased = np.arange(PERSON_COUNT) < STAGED_COUNT
    is_diseased &= rng.random(PERSON_COUNT) > misdiagnosis_rate
    is_diseased[:UNDIAGNOSED_COUNT] = rng.random(UNDIAGNOSED_COUNT) > healthy_proportion
    return is_diseased


def sample_step_model(subtype_count, rng):
    df = constants.NORMAL_VARIANCE_PRIOR_DF
    variance = df * constants.NORMAL_VARIANCE_PRIOR_SCALE / rng.chisquare(df, MARKER_COUNT)
    mean = rng.normal(0, np.sqrt(constants.NORMAL_MEAN_PRIOR_VARIANCE), MARKER_COUNT)
    effects = rng.choice(3, MARKER_COUNT, p=constants.EFFECT_WEIGHTS)
    dfs = np.take(constants.EFFECT_DFS, effects)
    abnormal_sd = np.sqrt(dfs * variance / rng.chisquare(dfs))
    shift = rng.normal(0, np.sqrt(np.take(constants.EFFECT_VARIANCE_RATIOS, effects)) * abnormal_sd)
    shift[0] = abs(shift[0])
    concentrations = rng.choice(step_state.compute_concentrations(MARKER_COUNT).T)
    state = step_state.StepState(
        np.array([rng.permutation(MARKER_COUNT) for _ in range(subtype_count)]),
        rng.dirichlet(np.ones(subtype_count)),
        rng.dirichlet(concentrations, subtype_count),
        np.column_stack([mean, np.sqrt(variance), mean + shift, abnormal_sd]),
        effects,
        rng.beta(*constants.OUTLIER_RATE_PRIOR, MARKER_COUNT),
        np.array([*rng.random(2), rng.beta(*constants.MISDIAGNOSIS_RATE_PRIOR)]),
        np.zeros(1, np.int64),
    )
    weights = (state.subtype_proportions[:, None] * state.stage_frequencies).ravel()
    subtype, stage = np.divmod(rng.choice(weights.size, PERSON_COUNT, p=weights), MARKER_COUNT)
    is_abnormal = stage >= np.argsort(state.orders)[subtype].T
    is_abnormal &= sample_disease_status(*state.healthy_proportions[::2], rng)
    means = np.where(is_abnormal, state.parameters[:, [2]], state.parameters[:, [0]])
    sds = np.where(is_abnormal, state.parameters[:, [3]], state.parameters[:, [1]])
    data, _ = sample_measurements(means, sds, state.outlier_rates, rng)
    estimates = INITIAL_PARAMETERS, np.full(MARKER_COUNT, 0.5)
    return step_sweep.StepSampler("abc", subtype_count, data.values, None, data, *estimates), state


@numba.njit
def run_independence_steps(data, state, tables, workspace, kde, rng):
    data, state, tables, workspace = borrow(data), borrow(state), borrow(tables), borrow(workspace)
    for marker in range(MARKER_COUNT):
        swaps.fill_densities(data, state, workspace, marker)
    independence.sample_independence_steps(data, state, tables, workspace, borrow(kde), rng)


class IndependenceSampler:
    """Independence steps alone, with a KDE from a chain that has the data but not the state."""

    def __init__(self, sampler, rng):
        self.data, self.values, self.tables = sampler.data, sampler.values, sampler.tables
        draws = sampler.sample(sampler.create_state(rng), rng, np.arange(60) >= 10)
        self.kde = independence.fit_kde_proposal(self.data, draws)

    def sample(self, state, rng, record_mask):
        workspace = step_state.create_workspace(self.data, self.tables, 1)
        kde = self.kde._replace(proposal_count=25 * len(record_mask))
        run_independence_steps(self.data, state, self.tables, workspace, kde, rng)


def sample_independence_model(rng):
    sampler, state = sample_step_model(1, rng)
    return IndependenceSampler(sampler, rng), state


def compute_step_statistics(state, values):
    mean, sd, abnormal_mean, abnormal_sd = state.parameters.T
    order, frequencies = state.orders[0], state.stage_frequencies[0]
    positions, shift = np.argsort(order), (abnormal_mean - mean) / abnormal_sd
    log_effect, log_ratio = np.log(np.abs(shift)), np.log(abnormal_sd / sd)
    return [
        *positions, *frequencies, *np.log(frequencies), state.subtype_proportions[0] ** 2,
        *state.healthy_proportions[::2], state.effect_classes.mean(),
        np.sqrt(state.outlier_rates).mean(), (mean**2).mean(), np.log(sd).mean(), log_ratio.mean(),
        np.abs(log_ratio).mean(), shift[0] > 0, *log_effect[order], *log_ratio[order],
        np.log(np.abs(values[:, -1] - mean) / sd).mean(),
        (np.abs(values[:, 5] - abnormal_mean) < np.abs(values[:, 5] - mean)) @ positions,
    ]  # fmt: skip


def sample_curve_prior(curve, rng):
    taper_sds = constants.SHIFT_TAPER[1], constants.LOG_SD_RATIO_TAPER[1]
    while True:  # rejection sampling, since the tapers weight the whole curve
        curve[curves.LOG_SD] = rng.normal(*constants.LOG_SD_PRIOR)
        shift_scale = constants.SHIFT_SCALE * np.exp(curve[curves.LOG_SD])
        curve[curves.SHIFT] = shift_scale * rng.standard_cauchy()
        curve[curves.LOG_SD_RATIO] = constants.LOG_SD_RATIO_SCALE * rng.standard_cauchy()
        if rng.random() < np.exp(-0.5 * ((curve[2:4] / taper_sds) ** 2).sum()):
            break
    curve[curves.MEAN] = rng.normal(*constants.CURVE_MEAN_PRIOR)
    curve[curves.MIDPOINT] = rng.random()
    curve[curves.LOG_WIDTH] = rng.normal(*constants.LOG_WIDTH_PRIOR)


def sample_sigmoid_model(rng):
    parameters = np.zeros((MARKER_COUNT + 1, curves.CURVE_SIZE))
    for curve in parameters[:-1]:
        sample_curve_prior(curve, rng)
    parameters[0, curves.SHIFT] = abs(parameters[0, curves.SHIFT])
    parameters[-1, :2] = rng.normal(*constants.LOG_SHAPE_PRIOR, 2)
    grid_size, healthy = curves.get_grid_size(MARKER_COUNT), rng.random(2)
    times, (a, b) = (np.arange(grid_size) + 0.5) / grid_size, np.exp(parameters[-1, :2])
    weights = times ** (a - 1) * (1 - times) ** (b - 1)
    mean, log_sd, shift, log_ratio, midpoint, log_width = parameters[:-1].T[:, :, None]
    elapsed = rng.choice(times, PERSON_COUNT, p=weights / weights.sum()) - midpoint
    w = sample_disease_status(healthy[0], 0, rng) / (1 + np.exp(-elapsed / np.exp(log_width)))
    variance = np.exp(2 * log_sd) * (1 - w + w * np.exp(2 * log_ratio))
    variance += (shift * w * (1 - w) * constants.ONSET_SD / np.exp(log_width)) ** 2
    rates = rng.beta(*constants.OUTLIER_RATE_PRIOR, MARKER_COUNT)
    data, mask = sample_measurements(mean + shift * w, np.sqrt(variance), rates, rng)
    factor = np.diag(np.tile([0.1, 0.15, 0.2, 0.1, 0.15, 0.3], MARKER_COUNT + 1))[:, :-4].copy()
    sampler = sigmoid_sweep.SigmoidSampler("abc", 1, data.values, None, data, None, None, factor)
    return sampler, sigmoid_state.SigmoidState(parameters, rates, healthy, mask)


def compute_sigmoid_statistics(state, values):
    rows, shape = state.curves[:-1], state.curves[-1, :2]
    residuals = np.abs(values[:, -1] - rows[:, curves.MEAN]) / np.exp(rows[:, curves.LOG_SD])
    return [
        *rows.mean(axis=0), *(rows**2).mean(axis=0), *shape, *shape**2,
        state.healthy_proportions[0], np.sqrt(state.outlier_rates).mean(), state.inlier_mask.mean(),
        np.log(residuals).mean(), rows[0, curves.SHIFT] > 0,
        (rows[:, curves.MIDPOINT] * np.abs(rows[:, curves.SHIFT])).mean(),
    ]  # fmt: skip


def compute_max_z(sample_model, compute_statistics, repeats, sweep_count=8):
    rng, changes = np.random.default_rng(1), []
    for _ in range(repeats):
        sampler, state = sample_model(rng)
        before = np.array(compute_statistics(state, sampler.values), float)
        sampler.sample(state, rng, np.zeros(sweep_count, bool))
        changes.append(np.array(compute_statistics(state, sampler.values), float) - before)
    errors = np.std(changes, axis=0) / np.sqrt(repeats)
    return np.abs(np.mean(changes, axis=0) / np.maximum(errors, 1e-12)).max()


def interpret_sweeps(monkeypatch, module):
    """Run a sampler's sweep loop in Python, so that the kernels it calls can be replaced."""
    monkeypatch.setattr(module, "run_sweeps", module.run_sweeps.function)
    monkeypatch.setattr(module, "borrow", lambda value: value)


@pytest.mark.parametrize("repeats", [2_500, pytest.param(25_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("subtype_count", [1, 2])
def test_step_sampler_preserves_joint_distribution(subtype_count, repeats):
    sample_model = partial(sample_step_model, subtype_count)
    assert compute_max_z(sample_model, compute_step_statistics, repeats) < MAX_Z


@pytest.mark.parametrize("repeats", [2_500, pytest.param(25_000, marks=pytest.mark.slow)])
def test_sigmoid_sampler_preserves_joint_distribution(repeats):
    assert compute_max_z(sample_sigmoid_model, compute_sigmoid_statistics, repeats) < MAX_Z


@pytest.mark.parametrize("repeats", [1_500, pytest.param(12_000, marks=pytest.mark.slow)])
def test_independence_steps_preserve_joint_distribution(repeats):
    assert compute_max_z(sample_independence_model, compute_step_statistics, repeats) < MAX_Z


def test_incorrect_independence_step_is_detected():
    """The steps take every component of the stage frequencies' prior to be uniform."""

    def sample_model(rng):
        sampler, state = sample_independence_model(rng)
        uniform = np.ones_like(sampler.tables.concentrations)
        sampler.tables = sampler.tables._replace(concentrations=uniform)
        return sampler, state

    assert compute_max_z(sample_model, compute_step_statistics, 1_000) > MAX_Z


def test_incorrect_step_update_is_detected(monkeypatch):
    """The change-point moves omit the prior on the stage counts."""
    original = change_points.move_change_points

    def move_without_prior(data, state, tables, *rest):
        original(data, state, tables._replace(log_gammas=np.zeros_like(tables.log_gammas)), *rest)

    interpret_sweeps(monkeypatch, step_sweep)
    monkeypatch.setattr(change_points, "move_change_points", move_without_prior)
    sample_model = partial(sample_step_model, 1)
    assert compute_max_z(sample_model, compute_step_statistics, 5_000, sweep_count=4) > MAX_Z


def test_incorrect_sigmoid_update_is_detected(monkeypatch):
    """Each curve is updated as if every value had been observed twice."""
    original = updates.sample_curve

    def sample_from_doubled_data(data, state, workspace, *rest):
        original(data, state, workspace._replace(moments=2 * workspace.moments), *rest)

    interpret_sweeps(monkeypatch, sigmoid_sweep)
    monkeypatch.setattr(constants, "HMC_PROBABILITY", 0)
    monkeypatch.setattr(updates, "sample_curve", sample_from_doubled_data)
    assert (
        compute_max_z(sample_sigmoid_model, compute_sigmoid_statistics, 800, sweep_count=3) > MAX_Z
    )


def test_blocked_time_update_preserves_joint_distribution(monkeypatch):
    """Every sweep is blocked, and outliers are far more common, so that an error would show."""
    interpret_sweeps(monkeypatch, sigmoid_sweep)
    monkeypatch.setattr(constants, "OUTLIER_RATE_PRIOR", (1.0, 10.0))
    monkeypatch.setattr(constants, "BLOCKED_UPDATE_PROBABILITY", 1)
    # An uncached copy, because a compiled kernel freezes the constants.
    monkeypatch.setattr(updates, "sample_outliers", numba.njit(updates.sample_outliers.function))
    assert (
        compute_max_z(sample_sigmoid_model, compute_sigmoid_statistics, 2_000, sweep_count=4)
        < MAX_Z
    )


def test_gradient_matches_finite_differences():
    sampler, state = sample_sigmoid_model(np.random.default_rng(1))
    data = sampler.data._replace(quantization_variance=np.full(MARKER_COUNT, 0.01))
    workspace = sigmoid_state.create_workspace(data, state, 0)

    def compute_log_density(parameters):
        log_density = marginal.fill_time_posterior(data, state, workspace, parameters)
        log_density += marginal.fill_expected_moments(data, state, workspace, parameters)
        marginal.fill_likelihood_gradient(workspace, parameters)
        return log_density + marginal.add_prior_gradient(workspace, parameters)

    steps = 1e-6 * np.eye(state.curves.size).reshape(-1, *state.curves.shape)
    differences = [
        compute_log_density(state.curves + step) - compute_log_density(state.curves - step)
        for step in steps
    ]
    compute_log_density(state.curves)
    np.testing.assert_allclose(workspace.gradient, np.array(differences) / 2e-6, atol=1e-4)

"""The samplers against exact enumeration, and the likelihoods against independent ones."""

import json
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

from clinbayes import ebm
from clinbayes._core import mcmc
from clinbayes.ebm import constants, fitting
from clinbayes.ebm.preprocessing.columns import LONG_COLUMNS, ColumnSpec
from clinbayes.ebm.preprocessing.prepare import PreparedCohort
from clinbayes.ebm.sampler.densities import compute_outlier_density
from clinbayes.ebm.sampler.factory import create_samplers
from clinbayes.ebm.sampler.step import independence, swaps
from clinbayes.ebm.sampler.step.state import compute_concentrations, create_workspace
from naive import ebm as naive

NAMES = ["a", "b", "c", "d"]
KNOWN = pd.DataFrame(
    {
        "normal_mean": 0.0,
        "normal_sd": 1.0,
        "abnormal_mean": [1.5, -2, 1, 2.5],
        "abnormal_sd": [1, 1.5, 0.8, 1],
    },
    NAMES,
)
THRESHOLDS, Z_MAX = {"a": [1, 2], "b": [1, 3], "c": [2]}, {"a": 4, "b": 5, "c": 3}
EVENTS = [(b, z) for b, levels in enumerate(THRESHOLDS.values()) for z in levels]
EVENT_NAMES = [f"{NAMES[b]}:z{z}" for b, z in EVENTS]


@pytest.mark.parametrize("has_jumps", [False, True])
def test_two_state_positions_match_enumeration(has_jumps, monkeypatch):
    runs, run_chains, fit_proposal = [], mcmc.run_chains, independence.fit_kde_proposal

    def record_run(*arguments, **options):
        runs.append(run_chains(*arguments, **options))
        return runs[-1]

    monkeypatch.setattr(mcmc, "run_chains", record_run)
    if has_jumps:  # the pilot run is too short to converge, and jumps then outnumber other moves
        monkeypatch.setattr(constants, "PILOT_SWEEPS", (20,))
        monkeypatch.setattr(
            fitting, "fit_kde_proposal", lambda *a: fit_proposal(*a)._replace(proposal_count=100)
        )
    data = ebm.simulate(5, parameters=KNOWN, stages=[1, 2, 2, 3, 4], seed=1).data
    fit = ebm.fit(data, "diseased", known=KNOWN, chains=48, seed=1)
    assert all((state.accepted_jump_count[0] > 0) == has_jumps for state in runs[-1].states)
    values, sd = data[NAMES].to_numpy(), fit.standardizer.sd
    outlier_density = compute_outlier_density((values - fit.standardizer.mean) / sd) / sd
    exact = naive.compute_order_posterior(
        values,
        KNOWN.to_numpy(),
        outlier_density,
        constants.OUTLIER_RATE_PRIOR,
        compute_concentrations(4).T,
        constants.MISDIAGNOSIS_RATE_PRIOR,
    )
    expected = naive.compute_position_probabilities(exact, list(range(4)))
    assert np.sort(expected.ravel())[-8] > 0.1  # the problem is uncertain enough to be a test
    np.testing.assert_allclose(fit.positions.loc[NAMES], expected, atol=0.015)
    a_first = sum(p for order, p in exact.items() if order.index(0) < order.index(1))
    assert fit.precedence.loc["a", "b"] == pytest.approx(a_first, abs=0.015)


def simulate_scores(person_count, **options):
    return ebm.simulate(
        person_count,
        parameters=KNOWN,
        thresholds=THRESHOLDS,
        z_max=Z_MAX,
        missing=0.1,
        seed=1,
        **options,
    ).data


def sample_stage_priors(draw_count, subtype_count, healthy_prior):
    """Draws from the prior of the stage probabilities, shaped (subtype, draw, stage)."""
    rng = np.random.default_rng(1)
    concentrations = rng.choice(compute_concentrations(len(EVENTS)).T, draw_count)
    gammas = rng.standard_gamma(concentrations, (subtype_count, *concentrations.shape))
    healthy = np.tile(rng.beta(*healthy_prior, (draw_count, 1)), (subtype_count, 1, 1))
    return np.dstack([healthy, (1 - healthy) * gammas / gammas.sum(axis=-1, keepdims=True)])


@pytest.mark.parametrize("diseased", [None, "diseased"])
def test_zscore_positions_match_enumeration(diseased):
    data = simulate_scores(14)
    fit = ebm.fit_subtypes(
        data, 1, NAMES[:3], diseased, thresholds=THRESHOLDS, z_max=Z_MAX, chains=48, seed=1
    )
    values = (data[data["diseased"]] if diseased else data)[NAMES[:3]].to_numpy()
    (priors,) = sample_stage_priors(
        20_000, 1, constants.MISDIAGNOSIS_RATE_PRIOR if diseased else (1, 1)
    )
    weights = {
        order: (naive.compute_zscore_likelihoods(values, order, Z_MAX.values()) @ priors.T)
        .prod(axis=0)
        .sum()
        for order in naive.list_zscore_orders(EVENTS)
    }
    expected = naive.compute_position_probabilities(weights, EVENTS) / sum(weights.values())
    np.testing.assert_allclose(fit.positions[1].loc[EVENT_NAMES], expected, atol=0.015)


def test_two_zscore_subtypes_match_enumeration():
    data = simulate_scores(25, subtypes=2)
    fit = ebm.fit_subtypes(
        data, 2, NAMES[:3], thresholds=THRESHOLDS, z_max=Z_MAX, chains=32, seed=1
    )
    orders, proportion = naive.list_zscore_orders(EVENTS), (np.arange(5000)[:, None] + 0.5) / 5000
    priors, values = sample_stage_priors(5000, 2, (1, 1)), data[NAMES[:3]].to_numpy()
    likelihoods = [
        priors @ naive.compute_zscore_likelihoods(values, order, Z_MAX.values()).T
        for order in orders
    ]
    positions = np.array([[order.index(event) + 1 for event in EVENTS] for order in orders])
    total, mean = 0, 0
    for i, j in product(range(len(orders)), repeat=2):
        weights = (proportion * likelihoods[i][0] + (1 - proportion) * likelihoods[j][1]).prod(1)
        total, mean = (
            total + weights.sum(),
            mean + weights @ (proportion * positions[i] + (1 - proportion) * positions[j]),
        )
    np.testing.assert_allclose(fit.traces[:, :, 1:6].mean(axis=(0, 1)), mean / total, atol=0.02)


def test_log_likelihoods_match_reference():
    cohort = ebm.simulate(40, parameters=KNOWN, shares=[0.7, 0.3], missing=0.2, seed=1)
    values = cohort.data[NAMES].to_numpy()
    tables = [
        np.log(proportion / 5)
        + naive.compute_stage_log_likelihoods(
            values, [NAMES.index(n) for n in order], KNOWN.to_numpy()
        )
        for proportion, order in zip([0.7, 0.3], cohort.order.values(), strict=True)
    ]
    actual = ebm.log_likelihood(cohort.data, cohort.order, parameters=KNOWN, shares=[0.7, 0.3])
    assert actual == pytest.approx(logsumexp(tables, axis=(0, 2)).sum(), abs=1e-9)

    data, order = simulate_scores(40), naive.list_zscore_orders(EVENTS)[7]
    expected = np.log(
        naive.compute_zscore_likelihoods(data[NAMES[:3]].to_numpy(), order, Z_MAX.values()).mean(
            axis=1
        )
    ).sum()
    named = [EVENT_NAMES[EVENTS.index(event)] for event in order]
    assert ebm.log_likelihood(data, named, thresholds=THRESHOLDS, z_max=Z_MAX) == pytest.approx(
        expected, abs=1e-9
    )


def test_horner_likelihood_matches_stage_weights_for_long_order():
    parameters = pd.concat([ebm.default_parameters()] * 8).set_axis([f"b{k}" for k in range(80)])
    stages = [0] * 20 + list(range(2, 81, 2))
    table = ebm.simulate(60, parameters=parameters, stages=stages, missing=0.1, seed=1).data
    table["diseased"] = table["diseased"].where(table.index % 5 > 0)
    columns, wide = ColumnSpec.from_table(table, "diseased", None, None, None, LONG_COLUMNS)
    (sampler,) = create_samplers(PreparedCohort.from_table(columns, wide), 1)
    data, state = sampler.data, sampler.create_state(np.random.default_rng(1))
    workspace = create_workspace(data, sampler.tables, 1)
    for marker in range(80):
        swaps.fill_densities(data, state, workspace, marker)
    expected = swaps.fill_stage_weights(data, state, workspace)
    expected += np.log(workspace.stage_weights.sum(axis=0)).sum()
    actual = independence.compute_log_likelihood_ratio(data, state, workspace.likelihood_ratios)
    assert actual == pytest.approx(expected, abs=1e-8)


def test_stage_probabilities_follow_bayes_rule():
    cohort = ebm.simulate(1500, parameters=KNOWN, seed=1)
    fit = ebm.fit(cohort.data, "diseased", known=KNOWN, seed=1)
    sample, prior = cohort.data.head(200), np.array([4, 3, 1, 1, 2])
    order = [NAMES.index(name) for name in cohort.order]
    expected = prior * np.exp(
        naive.compute_stage_log_likelihoods(sample[NAMES].to_numpy(), order, KNOWN.to_numpy())
    )
    expected /= expected.sum(axis=1, keepdims=True)
    # The small difference is the probability that a value is an outlier.
    assert np.abs(fit.stage_probabilities(sample, prior=prior) - expected).to_numpy().mean() < 0.002


def load_reference(name):
    directory = os.environ.get("CLINBAYES_SUBTYPES")
    if not directory:
        pytest.skip("CLINBAYES_SUBTYPES does not name the directory of pySuStaIn's cohorts")
    table = pd.read_csv(Path(directory, f"{name}.csv"))
    return table, list(table)[2:], json.loads(Path(directory, f"{name}_truth.json").read_text())


def test_two_state_reference_cohort():
    table, names, truth = load_reference("mixture_M800_B10")
    known = pd.DataFrame({"normal_mean": 0, "normal_sd": 0.25, "abnormal_mean": 1.5}, names)
    known["abnormal_sd"] = truth["abnormal"]["sd"]
    orders = [[names[b] for b in order] for order in truth["sequences"]]
    actual = ebm.log_likelihood(table, orders, parameters=known, shares=truth["fractions"])
    assert actual == pytest.approx(-3778.1236795425625, abs=1e-8)
    assert list(ebm.fit_subtypes(table, 3, names, "diseased", seed=1).order.values()) == orders


def test_zscore_reference_cohort():
    table, _, truth = load_reference("zscore_M500_B5")
    events = {"thresholds": [1, 2, 3], "z_max": 5}
    actual = ebm.log_likelihood(
        table, truth["sequences_named"], shares=truth["fractions"], **events
    )
    assert actual == pytest.approx(-4410.738203413663, abs=1e-8)


@pytest.mark.slow
def test_fitted_zscore_orders_are_as_likely_as_the_true_ones():
    table, names, truth = load_reference("zscore_M500_B5")
    events, expected = {"thresholds": [1, 2, 3], "z_max": 5}, truth["loglik_true"]
    fit = ebm.fit_subtypes(table, 3, names, **events, seed=1)
    assert ebm.log_likelihood(table, fit.order, shares=fit.shares, **events) > expected

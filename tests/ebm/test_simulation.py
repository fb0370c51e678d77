"""Simulated cohorts follow their stated distributions."""

import numpy as np
import pytest

from clinbayes import ebm
from naive import ebm as naive

ORDER = ["AB", "ADAS", "MMSE"]
KNOWN = ebm.default_parameters().loc[ORDER]


@pytest.mark.parametrize(("scenario", "stages"), [(1, {0}), (2, {0, 10}), (3, set(range(11)))])
def test_scenarios(scenario, stages):
    cohort = ebm.simulate(scenario=scenario, seed=1)
    assert set(cohort.stages) == stages
    assert cohort.data["diseased"].equals(cohort.stages > 0)


@pytest.mark.parametrize(("noise", "skew"), [("normal", 0), ("skewed", 1.41), ("heavy", None)])
def test_simulated_values_have_the_stated_distributions(noise, skew):
    cohort = ebm.simulate(
        50_000, order=ORDER, stage_shares=[1, 0, 3, 0], noise=noise, missing=0.1, seed=1
    )
    by_state = cohort.data["ADAS"].groupby(cohort.affected["ADAS"])
    np.testing.assert_allclose(
        by_state.agg(["mean", "std"]).to_numpy().ravel(), KNOWN.loc["ADAS"], rtol=0.1
    )
    assert cohort.affected.mean()[ORDER].tolist() == pytest.approx([0.75, 0.75, 0], abs=0.01)
    assert cohort.data["AB"].isna().mean() == pytest.approx(0.1, abs=0.01)
    if skew is not None:
        np.testing.assert_allclose(by_state.skew(), skew, atol=0.15)


def test_simulated_sigmoids_and_z_scores_follow_their_curves():
    cohort = ebm.simulate(20_000, order=ORDER, width=0.5, seed=1)
    progress = (cohort.data["ADAS"].groupby(cohort.stages).mean() + 6) / -14
    np.testing.assert_allclose(
        progress, [0, 0.283, 0.717, 0.946], atol=0.015
    )  # the logistic's integral
    order = ["b:z1", "a:z2", "b:z3"]
    cohort = ebm.simulate(20_000, order=order, thresholds={"a": [2], "b": [1, 3]}, z_max=4, seed=1)
    expected = naive.compute_zscore_means([(1, 1), (0, 2), (1, 3)], [4, 4])
    np.testing.assert_allclose(
        cohort.data[["a", "b"]].groupby(cohort.stages).mean(), expected, atol=0.05
    )


def test_long_table_truth_columns_are_consistent():
    long = ebm.simulate(30, subtypes=2, seed=1).long(truth=True)
    assert len(long) == 300
    assert long["affected"].equals(long["stage"] >= long["position"])

"""Arguments in any container, matched by label where they have labels."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from clinbayes import ebm

ORDER = ["AB", "ADAS", "MMSE"]
SEQUENCES = [tuple, np.array, pd.Index, pd.Series, pd.array, lambda v: dict.fromkeys(v).keys()]


def compute_log_likelihood(order, **options):
    data = ebm.simulate(50, order=ORDER, seed=1).data
    return ebm.log_likelihood(data, order, parameters=ebm.default_parameters(), **options)


@pytest.mark.parametrize("convert", SEQUENCES)
def test_order_may_be_any_sequence(convert):
    assert compute_log_likelihood(convert(ORDER)) == compute_log_likelihood(ORDER)
    expected = compute_log_likelihood([ORDER, ORDER[::-1]], shares=[0.7, 0.3])
    orders = [convert(ORDER), convert(ORDER[::-1])]
    assert compute_log_likelihood(orders, shares=convert([0.7, 0.3])) == expected


@pytest.mark.parametrize("convert", SEQUENCES)
@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("order", ORDER, {}),
        ("shares", [0.7, 0.3], {}),
        ("stages", [3, 1, 2, 0], {"order": ORDER}),
        ("stage_shares", [4, 1, 2, 3], {"order": ORDER}),
        ("thresholds", [1, 2], {"z_max": 5}),
    ],
)
def test_simulate_accepts_any_sequence(convert, name, values, options):
    expected = ebm.simulate(4, seed=1, **options, **{name: values}).data
    assert ebm.simulate(4, seed=1, **options, **{name: convert(values)}).data.equals(expected)


def test_unordered_order_is_rejected():
    with pytest.raises(ValueError, match="order is a set"):
        compute_log_likelihood(set(ORDER))


def test_shares_are_matched_by_label():
    orders = [ORDER, ORDER[::-1]]
    expected = compute_log_likelihood(orders, shares=[0.9, 0.1])
    for order, shares in (
        (orders, pd.Series({2: 0.1, 1: 0.9})),
        ({2: orders[1], 1: orders[0]}, pd.Series({1: 0.9, 2: 0.1})),
        ({"a": orders[0], "b": orders[1]}, {"b": 0.1, "a": 0.9}),
        ({1: orders[0], 2: orders[1]}, pd.Series([0.9, 0.1])),
    ):
        assert compute_log_likelihood(order, shares=shares) == pytest.approx(expected)
    with pytest.raises(ValueError, match="shares lacks the label 'b'"):
        compute_log_likelihood({"a": orders[0], "b": orders[1]}, shares={"a": 0.9, "c": 0.1})


def test_simulate_matches_labelled_arguments():
    order = {2: ORDER[::-1], 1: ORDER}
    cohort = ebm.simulate(500, order=order, shares=pd.Series({1: 0.9, 2: 0.1}), seed=1)
    assert cohort.order == order and (cohort.subtypes == 1).mean() > 0.8
    stages = pd.Series([0, 3, 1])
    assert ebm.simulate(3, stages=stages[::-1], seed=1).stages.tolist() == [0, 3, 1]
    thresholds, z_max = pd.Series({"a": 1, "b": 2}), pd.Series({"b": 4, "a": 3})
    assert sorted(ebm.simulate(thresholds=thresholds, z_max=z_max).order) == ["a:z1", "b:z2"]


def test_results_survive_pickle_and_deepcopy():
    cohort = ebm.simulate(100, order=ORDER, seed=1)
    fit = ebm.fit(cohort.data, "diseased", pd.Index(ORDER), progression="sudden", seed=1)
    results = cohort, fit, fit.check(cohort.data)
    for restored in (copy.deepcopy(results), pickle.loads(pickle.dumps(results))):
        assert repr(restored) == repr(results)
        pd.testing.assert_frame_equal(restored[1].stage(cohort.data), fit.stage(cohort.data))

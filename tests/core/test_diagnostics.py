import warnings

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from clinbayes._core.diagnostics import compute_diagnostics, compute_monte_carlo_error


def test_diagnostics_match_arviz_and_detect_stuck_chains():
    traces = np.random.default_rng(1).normal(size=(4, 301)).cumsum(axis=1)
    stuck = np.repeat(np.arange(4.0)[:, None], 301, axis=1)
    rhat, ess = compute_diagnostics(np.dstack([traces, stuck]))
    assert rhat[0] == pytest.approx(array_stats.rhat(traces)) and rhat[1] > 2
    assert ess[0] == pytest.approx(array_stats.ess(traces, method="bulk"))


def test_diagnostics_do_not_change_warning_filters(monkeypatch):
    traces = np.random.default_rng(1).normal(size=(4, 100, 1))
    compute_diagnostics(traces)
    with monkeypatch.context() as patch:
        patch.setattr(warnings, "simplefilter", pytest.fail)
        assert (
            compute_diagnostics(traces)[1] > 200 and compute_monte_carlo_error(traces[..., 0]) < 0.1
        )


@pytest.mark.parametrize("draw_count", [4, 5, 7, 8, 10, 13, 20, 101, 1000])
@pytest.mark.parametrize("autocorrelation", [-0.6, 0, 0.7, 0.99])
def test_ess_and_error_match_arviz(draw_count, autocorrelation):
    noise = np.random.default_rng(1).normal(size=(30, 3, draw_count))
    traces = lfilter([1], [1, -autocorrelation], noise).round(1)  # with ties
    ess = compute_diagnostics(np.moveaxis(traces, 0, 2))[1]
    np.testing.assert_allclose(ess, array_stats.ess(traces, method="bulk"))
    errors = compute_monte_carlo_error(traces)
    np.testing.assert_allclose(errors, array_stats.mcse(traces, method="mean"))


def test_constant_trace_has_no_error():
    assert compute_monte_carlo_error(np.ones((4, 100))) == 0


def test_single_draw_chains_have_no_error_estimate():
    assert compute_monte_carlo_error(np.arange(8.0).reshape(2, 4, 1)).tolist() == [0, 0]

import threading

import joblib
import numpy as np
import pytest

import clinbayes
from clinbayes._core import mcmc
from clinbayes._core.exceptions import ConvergenceWarning
from clinbayes._core.parallel import get_thread_count, map_parallel
from clinbayes._core.validation import create_rng


class AutoregressiveSampler:
    """An autoregressive chain beside a constant. With coefficient 1 it never converges."""

    monitored = ("x", "constant")

    def __init__(self, coefficient):
        self.coefficient = coefficient

    def start(self, rng):
        return 0.0

    def advance(self, x, rng, record_mask):
        path = [
            (x := self.coefficient * x + noise, 1.0) for noise in rng.normal(size=len(record_mask))
        ]
        return x, {"monitored": np.array(path)[record_mask]}


def run_sampler(coefficient, **options):
    return mcmc.run_chains(
        AutoregressiveSampler(coefficient), mcmc.SamplerConfig(**options), seed=1, label=""
    )


def test_slow_chain_runs_longer_in_bounded_memory():
    fast, slow = run_sampler(0.0), run_sampler(0.98, max_draws=500)
    assert fast.convergence.converged and slow.convergence.converged
    assert fast.convergence.sweeps == 500 and slow.convergence.sweeps > 5000
    assert slow.draws["monitored"].shape[1] <= 501
    assert slow.draws["monitored"][..., 0].var() == pytest.approx(1 / (1 - 0.98**2), rel=0.25)


def test_reaching_max_sweeps_warns():
    with pytest.warns(ConvergenceWarning, match="NOT converged after 900 sweeps"):
        assert run_sampler(1.0, max_sweeps=900).convergence.table().rhat["x"] > 1.01


def test_draws_do_not_depend_on_threads_or_timing(monkeypatch):
    expected = run_sampler(0.5).draws["monitored"]
    monkeypatch.setattr(mcmc, "_BLOCK_SECONDS", 1e-4)
    with joblib.parallel_config(n_jobs=1):
        np.testing.assert_array_equal(run_sampler(0.5).draws["monitored"], expected)


@pytest.mark.parametrize("seed", [-1, "a", 1.5])
def test_invalid_seed_is_named(seed):
    with pytest.raises(ValueError, match="seed must be"):
        create_rng(seed)


def test_convergence_is_judged_against_requested_ess():
    with pytest.warns(clinbayes.ConvergenceWarning, match="ESS 50,000") as caught:
        convergence = run_sampler(0.0, ess=50_000, max_sweeps=2_000).convergence
    assert min(convergence.ess) > mcmc.ESS_TARGET and not convergence.converged
    assert caught[0].filename == __file__


@pytest.mark.parametrize("options", [{}, {"prefer": "threads"}, {"require": "sharedmem"}])
def test_configured_thread_count_is_used(options):
    barrier = threading.Barrier(3, timeout=20)  # passable only by three threads at once
    with joblib.parallel_config(n_jobs=3, **options):
        assert get_thread_count() == 3
        assert sorted(map_parallel(barrier.wait, [()] * 3)) == [0, 1, 2]
    with joblib.parallel_config(**options):
        assert get_thread_count() == joblib.cpu_count()

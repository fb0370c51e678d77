"""Parallel calls through joblib, so that `joblib.parallel_config` controls them."""

from collections.abc import Callable, Iterable
from typing import Any

lazy import joblib


def _get_n_jobs() -> int:
    # joblib reports n_jobs=1 under prefer="threads" or require="sharedmem", unless overridden.
    return joblib.parallel.get_active_backend(prefer=None, require=None)[1] or -1


def get_thread_count() -> int:
    """The number of local threads that `joblib.parallel_config` allows; by default, one a core."""
    n_jobs = _get_n_jobs()
    return n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


def map_parallel(function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]) -> list[Any]:
    """Call `function` on each tuple of arguments in `jobs`, on one thread a core.

    `joblib.parallel_config` overrides that: `n_jobs=1` for one thread, or `backend="dask"`.
    """
    pool = joblib.Parallel(n_jobs=_get_n_jobs(), prefer="threads", batch_size=1)
    return list(pool(joblib.delayed(function)(*arguments) for arguments in jobs))

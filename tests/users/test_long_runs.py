"""Threads, clusters, progress and Ctrl-C."""

import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import pandas as pd
import pytest

from clinbayes import ebm
from users import study

pytestmark = pytest.mark.filterwarnings(study.IGNORE_CONVERGENCE_WARNING)
TABLE = study.create_cohort()


def run_cross_validation(table):
    roles = {"biomarkers": study.MARKERS, "diseased": "diagnosis", "healthy": "Control"}
    return ebm.cross_validate(table, [1, 2], folds=2, seed=1, **roles).table


def run_queries(table):
    model = study.learn(table)
    information = model.mutual_information("diagnosis", study.MARKERS, samples=500)
    return model.impute(table, random=True, seed=1).assign(information=information.value)


ANALYSES = [*study.ANALYSES, run_cross_validation, run_queries]


def assert_identical(results, expected):
    for result, expected_result in zip(results, expected, strict=True):
        # Another process may sum the same draws in another order; other draws would differ by 1e-3.
        pd.testing.assert_frame_equal(
            result, expected_result, check_exact=False, rtol=1e-12, atol=1e-13
        )


@pytest.fixture(scope="module")
def serial_results():
    with joblib.parallel_config(n_jobs=1):
        return [analysis(TABLE) for analysis in ANALYSES]


def test_three_threads_match_serial_results(serial_results):
    with joblib.parallel_config(n_jobs=3):
        assert_identical([analysis(TABLE) for analysis in ANALYSES], serial_results)


def test_concurrent_fits_match_serial_results(serial_results):
    duplicated_analyses = [analysis for analysis in ANALYSES for _ in range(2)]
    with ThreadPoolExecutor(len(duplicated_analyses)) as pool:
        results = list(pool.map(lambda analysis: analysis(TABLE), duplicated_analyses))
    assert_identical(results[::2], serial_results)
    assert_identical(results[1::2], serial_results)


def test_dask_cluster_matches_serial_results(serial_results, tmp_path):
    distributed = pytest.importorskip("distributed", reason="Dask is an optional extra")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        assert_identical([analysis(TABLE) for analysis in ANALYSES], serial_results)
        [task_count] = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert task_count > 0


@pytest.mark.parametrize("train", [study.fit, study.learn])
def test_progress_is_shown_in_notebook_and_hidden_in_log(train, monkeypatch, capsys):
    def capture_output(**options):
        train(TABLE, **options)
        return "".join(capsys.readouterr())

    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    assert capture_output() == ""  # the book and the tests set CLINBAYES_PROGRESS=0
    monkeypatch.delenv("CLINBAYES_PROGRESS")
    assert "sweeps" in capture_output()
    assert capture_output(progress=False) == ""
    monkeypatch.delitem(sys.modules, "ipykernel")
    assert capture_output() == ""


NON_TERMINATING_FITS = """
import signal
from clinbayes._core import mcmc
from clinbayes import ebm
from users import study

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
mcmc.RHAT_LIMIT = 1 + 1e-12
table = study.create_cohort()
for train in (study.fit, study.learn):
    before = train(table, progress=False).diagnostics()
    try:
        train(table, max_sweeps=10**9)
    except KeyboardInterrupt:
        after = train(table, progress=False).diagnostics()
        print("reproducible:", after.equals(before), flush=True)
"""


def test_terminal_shows_progress_and_fit_is_reproducible_after_interrupt(monkeypatch):
    termios = pytest.importorskip("termios", reason="Windows has no pseudo-terminals")
    master_fd, slave_fd = os.openpty()
    termios.tcsetwinsize(slave_fd, (24, 120))
    monkeypatch.delenv("CLINBAYES_PROGRESS")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))

    def wait_for_output(text):
        output = b""
        while text not in output:
            assert select.select([master_fd], [], [], 300)[0], output
            output += os.read(master_fd, 4096)

    with subprocess.Popen(
        [sys.executable, "-c", NON_TERMINATING_FITS], stdout=slave_fd, stderr=slave_fd
    ) as child:
        os.close(slave_fd)
        try:
            for _ in range(2):
                wait_for_output(b"sweeps/s, R-hat")
                child.send_signal(signal.SIGINT)
                wait_for_output(b"reproducible: True")
        finally:
            child.kill()
            os.close(master_fd)

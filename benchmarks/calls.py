"""Time every public call on a small and a ten times larger input, and each model's start-up.

    python benchmarks/calls.py [tables | ebm | signals | tjm | fixed | start ...]

Times are wall-clock, so run it on an idle machine. docs/speed.md has the method and the figures.
"""

import ctypes
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, suppress

import matplotlib
import psutil
from _calls import AREAS

# Each model's untimed setup and timed first call, in a new process.
FIRST_CALLS = {
    "ebm": (
        "data = ebm.simulate(200, seed=1).data",
        "ebm.fit(data, 'diseased', seed=1).stage(data)",
    ),
    "signals": (
        "data = signals.simulate(seed=1)",
        "counts = data.reports.count(); signals.consensus(counts); signals.scan(data.reports)",
    ),
    "tjm": (
        "from clinbayes import datasets; data = datasets.synthetic_mci()[:200]",
        "tjm.learn(data, seed=1).predict('conversion', data)",
    ),
}
IMPORT_ALL = "from clinbayes import datasets, decision, ebm, read_table, signals, tjm"
MEMORY_POLL_SECONDS = 0.005
# A fast call is repeated within these limits, and its median time is reported.
MAX_REPEATS, REPEAT_BUDGET_SECONDS = 5, 0.3


def release_memory():
    """Return freed memory to the system, so that reuse does not hide the next call's peak."""
    gc.collect()
    with suppress(OSError):  # not glibc
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def measure_peak_memory(call):
    """A call's result, and how far it raised the resident memory, in MB."""
    process, finished = psutil.Process(), threading.Event()
    rss_samples = [process.memory_info().rss]

    def poll_memory():
        while not finished.wait(MEMORY_POLL_SECONDS):
            rss_samples.append(process.memory_info().rss)

    monitor_thread = threading.Thread(target=poll_memory)
    monitor_thread.start()
    try:
        result = call()
    finally:
        finished.set()
        monitor_thread.join()
    return result, (max(*rss_samples, process.memory_info().rss) - rss_samples[0]) / 1e6


def time_call(call):
    start_time = time.perf_counter()
    call()
    return time.perf_counter() - start_time


def measure_call(call, warm):
    """A call's result, seconds and peak megabytes, after a warm-up call unless `warm`."""
    if not warm:
        call()
    release_memory()
    start_time = time.perf_counter()
    result, megabytes = measure_peak_memory(call)
    first_seconds = time.perf_counter() - start_time
    repeat_count = min(MAX_REPEATS, int(REPEAT_BUDGET_SECONDS / first_seconds))
    repeats = [time_call(call) for _ in range(repeat_count)]
    return result, statistics.median(repeats or [first_seconds]), megabytes


def format_duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 0.995 else f"{float(f'{1000 * seconds:.2g}'):g} ms"


def time_area(name):
    generate, sizes, unit = AREAS[name]
    rows = {}
    for size in sizes:
        calls, result = generate(size), None
        with tempfile.TemporaryDirectory() as directory, chdir(directory), suppress(StopIteration):
            while True:
                label, call = calls.send(result)
                result, seconds, megabytes = measure_call(call, warm=label in rows)
                rows.setdefault(label, []).append((seconds, megabytes))
    print(f"\n{name}: {' and '.join(f'{size:,}' for size in sizes)} {unit}\n")
    headings = ["Call", *(["Small", "Large"] if len(sizes) > 1 else ["Time"]), "Peak MB"]
    print(f"| {' | '.join(headings)} |\n|---{'|---:' * (len(headings) - 1)}|")
    for label, runs in rows.items():
        times = " | ".join(format_duration(seconds) for seconds, _ in runs)
        print(f"| {label} | {times} | {runs[-1][1]:.0f} |", flush=True)


def time_in_subprocess(setup, statement, **variables):
    """The seconds that a statement takes in a new Python process."""
    program = f"import time\n{setup}\nstart_time = time.perf_counter()\n{statement}\n"
    program += "print(time.perf_counter() - start_time)"
    return float(
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | variables)
    )


def time_startup():
    def time_import(statement):
        return format_duration(
            statistics.median(time_in_subprocess("", statement) for _ in range(3))
        )

    print(f"\nImporting everything: {time_import(IMPORT_ALL)}")
    print(f"Importing pandas and numba alone: {time_import('import numba, pandas')}\n")
    print("| Model | Import | First call, cold | First call, cached |\n|---|---:|---:|---:|")
    for model, (setup, call) in FIRST_CALLS.items():
        import_statement = f"from clinbayes import {model}"
        with tempfile.TemporaryDirectory() as cache:
            cold, cached = (
                time_in_subprocess(f"{import_statement}\n{setup}", call, NUMBA_CACHE_DIR=cache)
                for _ in range(2)
            )
        cells = model, time_import(import_statement), *map(format_duration, (cold, cached))
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    matplotlib.use("Agg")
    os.environ["CLINBAYES_PROGRESS"] = "0"
    requested = sys.argv[1:] or [*AREAS, "start"]
    if unknown := set(requested) - {*AREAS, "start"}:
        sys.exit(f"There is no part {unknown.pop()!r}.\n\n{__doc__}")
    for name in requested:
        time_startup() if name == "start" else time_area(name)


if __name__ == "__main__":
    main()

"""Safety signals beside vigipy and plain pandas: `python benchmarks/signals.py [job ...]`.

Each contender runs in a process of its own, whose peak memory is read after the first call.
Times are wall times: the median of up to seven further calls, or the first if it takes over 5 s.
The jobs on real data need the files of `signals.fetch_vaers()`, and never download them.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import _signals_pandas
import pandas as pd

STRATA = ["age", "sex", "year"]
MILLIONS = 20


def list_zips(directory):
    return [Path(name) for name in json.loads((directory / "zips.json").read_text())]


def ours(job, directory):
    from clinbayes import signals

    if job == "scale":
        tables = [directory / f"{name}*.parquet" for name in ("exposures", "events", "details")]
        return lambda: signals.bcpnn(signals.read_reports(*tables).count(STRATA))
    if job in ("pairs", "dirichlet", "shrinker"):
        table = pd.read_pickle(directory / "pairs.pickle")
        counts = signals.Counts.from_pairs(table, exposure="vaccine")
        return {
            "pairs": lambda: signals.bcpnn(signals.Counts.from_pairs(table, "vaccine"), 10, 10),
            "dirichlet": lambda: signals.bcpnn(counts, 10, 10, method="dirichlet"),
            "shrinker": lambda: signals.gps(counts),
        }[job]
    zips = signals.fetch_vaers()
    if job == "scan":
        reports = signals.read_vaers(zips)
        return lambda: signals.scan(reports).alerts
    strata = STRATA if job == "adjusted" else None
    return lambda: signals.bcpnn(signals.read_vaers(zips).count(strata))


def vigipy(job, directory):
    import vigipy as peer

    warnings.simplefilter("ignore")
    if job == "scan":
        table = _signals_pandas.count_monthly_pairs(list_zips(directory))

        def scan():
            model = peer.LongitudinalModel(table, "ME")
            model.run(peer.bcpnn, min_events=1)
            return model.results[-1][1].all_signals

        return scan
    table = pd.read_pickle(directory / "pairs.pickle")[["vaccine", "event", "count"]]
    table.columns = ["name", "AE", "count"]
    if job == "pairs":
        return lambda: peer.bcpnn(peer.convert(table, 10), min_events=10).all_signals
    counts = peer.convert(table, 10 if job == "dirichlet" else 1)
    if job == "dirichlet":
        return lambda: peer.bcpnn(counts, min_events=10, MC=True).all_signals
    return lambda: peer.gps(counts, min_events=1).all_signals


def pandas(job, directory, open_data=True):
    zips = list_zips(directory)
    return lambda: _signals_pandas.rank_pairs(zips, job == "adjusted", open_data)


def pandas_without_data(job, directory):
    return pandas(job, directory, open_data=False)


JOBS = {
    "pairs": ("Pair table to ranking", [vigipy]),
    "dirichlet": ("Dirichlet limits", [vigipy]),
    "shrinker": ("Shrinker, fit and limits", [vigipy]),
    "scan": ("Monthly scan, 1990-2006", [vigipy]),
    "adjusted": ("17 zips to an adjusted ranking", [pandas]),
    "crude": ("17 zips to a crude ranking", [pandas, pandas_without_data]),
    "scale": (f"{MILLIONS} million reports to an adjusted ranking", []),
}


def prepare_real(directory):
    """The peers' inputs, and a check that the pandas script computes what we do."""
    from clinbayes import signals

    zips = signals.fetch_vaers()
    (directory / "zips.json").write_text(json.dumps(list(map(str, zips))))
    signals.fetch_vaers_pairs().to_pickle(directory / "pairs.pickle")
    joined = _signals_pandas.rank_pairs(zips, adjust=True).merge(
        ours("adjusted", directory)(), "outer", on=["exposure", "event"]
    )
    assert ((joined["ic025_x"] - joined["ic025_y"]).abs() < 1e-9).all()


def prepare_scale(directory):
    import duckdb

    from clinbayes import signals

    simulation = signals.simulate(
        MILLIONS * 10**6, exposures=1000, events=5000, planted=5000, seed=1
    )
    for name in ("exposures", "events", "details"):
        duckdb.from_df(getattr(simulation, name)).to_parquet(str(directory / f"{name}.parquet"))


def measure_job(contender, job, directory):
    run, times, peaks = contender(job, directory), [], []
    while len(times) < 8 and sum(times) < 5:
        start = time.perf_counter()
        rows = len(run())
        times.append(time.perf_counter() - start)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    megabytes = peaks[0] / (1e6 if sys.platform == "darwin" else 1e3)
    print(json.dumps([statistics.median(times[1:] or times), times[0], megabytes, rows]))


def run_subprocess(*arguments):
    command = [sys.executable, __file__, "--child", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(jobs=tuple(JOBS)):
    from clinbayes import signals

    if not signals.vaers_available():
        print("The VAERS files are absent (see signals.fetch_vaers), so their jobs are skipped.")
        jobs = [job for job in jobs if job == "scale"]
    with tempfile.TemporaryDirectory() as directory:
        for step in sorted({"prepare_scale" if job == "scale" else "prepare_real" for job in jobs}):
            run_subprocess(step, directory)
        print("| Job | By | Seconds | First call | Peak MB | Rows | Times ours |")
        print("|:--|:--|--:|--:|--:|--:|--:|")
        for job in jobs:
            title, peers = JOBS[job]
            names = [contender.__name__ for contender in (ours, *peers)]
            results = [
                json.loads(run_subprocess(name, directory, job).splitlines()[-1]) for name in names
            ]
            for name, (seconds, first, peak, rows) in zip(names, results, strict=True):
                print(
                    f"| {title} | {name} | {seconds:.3f} | {first:.3f} | {peak:,.0f} | {rows:,} "
                    f"| {seconds / results[0][0]:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--child", step, directory]:
            globals()[step](Path(directory))
        case ["--child", name, directory, job]:
            measure_job(globals()[name], job, Path(directory))
        case jobs:
            main(jobs or tuple(JOBS))

"""Time the README's example from an empty kernel cache, beside an earlier commit.

    python benchmarks/first_run.py [commit] [--rounds 3]

Each round runs both versions in new processes: first cold, then with the cache that this left, and
then in a warm process, over five seeds with the sweeps capped so that both versions do equal work.
Times are wall-clock, so run it on an idle machine.
"""

import argparse
import io
import os
import re
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
WARM_PROGRAM = """
import time, warnings
warnings.filterwarnings("ignore", ".*NOT converged")
exec({0!r})
start_time = time.perf_counter()
for seed in range(1, 6):
    exec({0!r}.replace("seed=1", f"seed={{seed}}, max_sweeps=2000"))
print((time.perf_counter() - start_time) / 5)
"""


def export_package(commit, directory):
    """Write a commit's package, with its bundled data, and return the directory to import from."""
    archive = subprocess.check_output(["git", "archive", commit, "pkg", "data"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as members:
        members.extractall(directory)
    (directory / "data").rename(directory / "pkg" / "clinbayes" / "data")
    return directory / "pkg"


def run_program(program, package_directory, cache_directory):
    """Return a new process's wall-clock seconds and its last line of output."""
    variables = {"PYTHONPATH": str(package_directory), "NUMBA_CACHE_DIR": cache_directory}
    environment = os.environ | variables | {"CLINBAYES_PROGRESS": "0"}
    start_time = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    return time.perf_counter() - start_time, output.splitlines()[-1]


def time_example(package_directory):
    """Return the seconds with an empty cache, with a full one, and in a warm process."""
    with tempfile.TemporaryDirectory() as cache_directory:
        cold, _ = run_program(EXAMPLE, package_directory, cache_directory)
        cached, _ = run_program(EXAMPLE, package_directory, cache_directory)
        _, warm = run_program(WARM_PROGRAM.format(EXAMPLE), package_directory, cache_directory)
    return cold, cached, float(warm)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="189be70")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        baseline = export_package(options.commit, Path(directory))
        versions = {options.commit: baseline, "This version": ROOT / "pkg"}
        times = {name: [] for name in versions}
        for _ in range(options.rounds):
            for name, package_directory in versions.items():
                times[name].append(time_example(package_directory))
                print(name, *(f"{seconds:.1f}" for seconds in times[name][-1]), flush=True)
    medians = [list(map(statistics.median, zip(*rows, strict=True))) for rows in times.values()]
    ratios = [before / after for before, after in zip(*medians, strict=True)]
    print("\n| Seconds | Empty cache | New process | Warm process |\n|---|---:|---:|---:|")
    for name, row in zip([*versions, "Ratio"], [*medians, ratios], strict=True):
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in row)} |")


if __name__ == "__main__":
    main()

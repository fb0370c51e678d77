"""Run the benchmarks: `python scripts/run_benchmarks.py [area ...]`, by default all of them.

Each area has its own environment under .tools/, which isolates its peers from the book's.
"""

import argparse
import sys

from environment import ROOT, ensure_environment, run_command

BENCHMARK_DIRECTORY = ROOT / "benchmarks"
AREAS = {path.stem: path for path in sorted(BENCHMARK_DIRECTORY.glob("[a-z]*.py"))}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="area", help=", ".join(AREAS))
    areas = parser.parse_args().areas or list(AREAS)
    if unknown := set(areas) - set(AREAS):
        parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(AREAS)}")
    for area in areas:
        print(f"\n# {area}\n", flush=True)
        peer_requirements = BENCHMARK_DIRECTORY / f"requirements-{area}.txt"
        if peer_requirements.exists():
            run_command(
                ensure_environment(
                    ROOT / ".tools" / area, ROOT / "requirements.txt", peer_requirements
                ),
                AREAS[area],
            )
        else:
            run_command(sys.executable, AREAS[area])

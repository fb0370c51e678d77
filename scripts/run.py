"""Build and test the book: `python scripts/run.py TASK`, which is what `make TASK` runs.

Every task first ensures that .venv has the package and the pinned tools.
"""

import argparse
import sys

if sys.version_info < (3, 15):  # noqa: UP036
    sys.exit("clinbayes needs Python 3.15 or later. With make, name one: make PYTHON=python3.15")

from environment import ROOT, ensure_environment, run_command

# Two files at a time; a notebook's cells must stay together, in order.
PYTEST = "-m pytest --numprocesses=2 --dist=loadfile"

# Each task's purpose, and the arguments of each Python command that it runs.
TASKS = {
    "book": ("execute the chapters and render the website to _book/", "scripts/build_book.py"),
    "preview": ("render the website from stored outputs", "scripts/build_book.py --stored"),
    "serve": ("serve _book/ on this computer", "-m http.server --bind 127.0.0.1 --directory _book"),
    "pdf": ("build the website and _book/clinbayes.pdf", "scripts/build_book.py --pdf"),
    "lab": (
        "open your own copies of the chapters in JupyterLab",
        "scripts/editions.py",
        "-m jupyterlab notebooks",
    ),
    "refresh": ("execute the chapters and store their outputs", "scripts/refresh.py"),
    "test": ("run the tests, and check every chapter's outputs", f"{PYTEST} --nbval"),
    "test-slow": ("run the slow tests, such as fresh installs", f"{PYTEST} -m slow"),
    "test-site": ("test the rendered book in browsers", f"{PYTEST} --dist=worksteal -m site"),
    "test-portable": (
        "check the chapters' outputs on a generic processor with one thread",
        f"{PYTEST} --nbval chapters",
    ),
    "lint": ("run ruff and mypy", "-m ruff check", "-m ruff format --check", "-m mypy"),
    "benchmarks": ("time each model beside its peers", "scripts/run_benchmarks.py"),
}
PORTABLE_VARIABLES = {
    "NUMBA_CPU_NAME": "generic",
    "LOKY_MAX_CPU_COUNT": "1",  # the number of cores that joblib sees
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"  {name:15}{purpose}" for name, (purpose, *_) in TASKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("task", choices=TASKS, metavar="TASK", help="one of those below")
    parser.add_argument(
        "arguments", nargs=argparse.REMAINDER, help='forwarded; with make, ARGS="..."'
    )
    options = parser.parse_args()
    python = ensure_environment(ROOT / ".venv", ROOT / "requirements.txt")
    variables = PORTABLE_VARIABLES if options.task == "test-portable" else {}
    for command in TASKS[options.task][1:]:
        run_command(python, *command.split(), *options.arguments, **variables)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)

"""The environment that the book is built and tested in. It needs only the standard library."""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHAPTERS = sorted((ROOT / "chapters").glob("*.ipynb"))
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
QUARTO_VERSION = "1.9.38"

# No build or test downloads data, and no progress bar reaches a stored output.
OFFLINE_VARIABLES = {"CLINBAYES_OFFLINE": "1", "CLINBAYES_PROGRESS": "0"}


def get_chapter_name(topic: str) -> str:
    """The current name of the chapter on `topic`, such as "09-bcpnn" for "bcpnn"."""
    return {chapter.stem.partition("-")[2]: chapter.stem for chapter in CHAPTERS}[topic]


def run_command(*command: str | Path, cwd: Path = ROOT, **variables: str) -> None:
    """Run a command with extra environment variables, and exit if it fails."""
    status = subprocess.call([str(part) for part in command], cwd=cwd, env=os.environ | variables)
    if status:
        sys.exit(status)


def ensure_environment(directory: Path, *requirements: Path) -> Path:
    """Return the interpreter of a virtual environment with the package and `requirements`.

    The environment is updated only when pyproject.toml or a requirements file has changed, and is
    recreated for a different version of Python.
    """
    python = directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    files = [ROOT / "pyproject.toml", *requirements]
    digest = hashlib.sha256(bytes(ROOT) + b"".join(f.read_bytes() for f in files)).hexdigest()
    digest_file = directory / f"installed-{sys.implementation.cache_tag}.sha256"
    if not digest_file.exists() or digest_file.read_text() != digest:
        print(f"Installing the package and its tools in {directory} ...", flush=True)
        if not digest_file.exists():
            # An environment that this function did not create is never cleared.
            is_managed = any(directory.glob("installed*.sha256"))
            venv.create(directory, clear=is_managed, with_pip=True, symlinks=os.name != "nt")
        # One file at a time, so that a benchmark's peer may require an older library.
        for file in requirements:
            run_command(python, "-m", "pip", "install", "--quiet", "--requirement", file)
        run_command(python, "-m", "pip", "install", "--quiet", "--editable", ROOT)
        digest_file.write_text(digest)
    return python


@cache
def get_quarto_command() -> tuple[str, ...]:
    """The command for Quarto: a recent one on the PATH, else micromamba's, else quarto-cli's."""

    def parse_minor_version(version: str) -> list[int]:
        return [int(number) for number in version.split(".")[:2]]

    if executable := shutil.which("quarto"):
        version = subprocess.check_output([executable, "--version"], text=True)
        if parse_minor_version(version) >= parse_minor_version(QUARTO_VERSION):
            return (executable,)
    if micromamba := shutil.which("micromamba"):
        prefix = str(ROOT / ".tools" / f"quarto-{QUARTO_VERSION}")
        if not shutil.which(
            "quarto", path=Path(prefix, "Library" if os.name == "nt" else "", "bin")
        ):
            package_arguments = [
                "--override-channels",
                "--channel=conda-forge",
                f"quarto={QUARTO_VERSION}",
            ]
            run_command(
                micromamba, "create", "--yes", "--quiet", "--prefix", prefix, *package_arguments
            )
        return (micromamba, "run", "--prefix", prefix, "quarto")
    requirement = f"quarto-cli=={QUARTO_VERSION}"
    if subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", requirement]):
        sys.exit(
            f"Installing {requirement} failed. It downloads Quarto from GitHub, and on Windows its "
            "files may exceed the path length limit.\n"
            f"Install Quarto {QUARTO_VERSION} or later from https://quarto.org/docs/get-started/, "
            "check that `quarto --version` works in a new terminal, and run this command again."
        )
    return (str(Path(sys.executable).with_name("quarto")),)

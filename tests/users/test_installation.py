"""Compiled kernels: a read-only installation, bounds checks, stale caches and the first run."""

import shutil
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from users import study

PROGRAM = """
import clinbayes
from clinbayes import datasets, ebm, signals, tjm

counts = signals.Counts.from_matrix(datasets.faers("statins"))
print(clinbayes.__file__, len(signals.fisher(counts)) > 0)
"""


@pytest.mark.parametrize("writable_home", [True, False])
def test_read_only_installation_works(writable_home, tmp_path):
    package = tmp_path / "site" / "clinbayes"
    for name, directory in (("clinbayes", package), ("clinbayes.data", package / "data")):
        shutil.copytree(files(name), directory, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root, but nobody can create a directory where a file is.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if writable_home else home.touch()
    installed = set(package.rglob("*"))

    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(home))
    output = study.run_python(
        "-c", PROGRAM, PYTHONPATH=[package.parent], NUMBA_CACHE_DIR="", **homes
    )
    assert output.strip() == f"{package / '__init__.py'} True"
    assert set(package.rglob("*")) == installed
    if sys.platform != "win32":  # where the user's cache directory does not follow HOME
        assert any(home.rglob("*.nbc")) == writable_home


OUT_OF_BOUNDS = """
import numpy as np
import pytest
from clinbayes._core.jit import jit

with pytest.raises(IndexError):
    jit(lambda values: values[3])(np.zeros(3))
"""


@pytest.mark.slow
def test_no_kernel_reads_out_of_bounds(tmp_path):
    # numba's cache does not notice the setting, so these kernels need a cache of their own.
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    study.run_python("-c", OUT_OF_BOUNDS, **checked)
    properties = Path(__file__).with_name("test_properties.py")
    study.run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", properties, **checked)


CALLER = """
from clinbayes._core.jit import jit
from clinbayes.{module} import get_version

@jit
def call():
    return get_version()
"""
CALLEE = """
from clinbayes._core.jit import jit

@jit
def get_version():
    return {version}
"""


def copy_package(directory):
    """A copy with no cache, whose `ebm` imports nothing."""
    package = directory / "clinbayes"
    shutil.copytree(files("clinbayes"), package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "ebm" / "__init__.py").write_text("")
    return package


@pytest.mark.parametrize("module", ["callee", "ebm.callee", "ebm.nested.callee"])
def test_changed_callee_invalidates_cached_caller(module, tmp_path):
    package = copy_package(tmp_path)
    (package / "ebm" / "caller.py").write_text(CALLER.format(module=module))
    callee = package / f"{module.replace('.', '/')}.py"
    callee.parent.mkdir(exist_ok=True)
    program = (
        "from clinbayes.ebm.caller import call\n"
        "print(call(), len(call.entry_dispatcher.stats.cache_hits))"
    )
    for version, expected in [(1, "1 0"), (1, "1 1"), (20, "20 0")]:
        callee.write_text(CALLEE.format(version=version))
        output = study.run_python("-c", program, PYTHONPATH=[tmp_path], NUMBA_CACHE_DIR="")
        assert output.strip() == expected
    assert len(list(package.rglob("caller.call_*.nbi"))) == 1


FIRST_RUN = """
import gc, sys, joblib, numba
from clinbayes._core.compilation import wait_for_background_compilation
from clinbayes.ebm.caller import call

sys.stderr = sys.stdout
with joblib.parallel_config(n_jobs={n_jobs}):
    call()
wait_for_background_compilation()
print(gc.isenabled(), int(numba.config.OPT))
"""


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_first_run_announces_compilation_and_uses_second_core(n_jobs, tmp_path):
    package, marker = copy_package(tmp_path), tmp_path / "started"
    caller = CALLER.format(module="callee").replace("import jit", "import jit_driver as jit")
    (package / "ebm" / "caller.py").write_text(caller)
    (package / "callee.py").write_text(CALLEE.format(version=1))
    (package / "tjm" / "__init__.py").write_text("")
    (package / "tjm" / "precompile.py").write_text(f"open({str(marker)!r}, 'x').close()")
    variables = {"PYTHONPATH": [tmp_path], "NUMBA_CACHE_DIR": "", "CLINBAYES_PROGRESS": "1"}
    program = FIRST_RUN.format(n_jobs=n_jobs)
    cold, cached = (study.run_python("-c", program, **variables) for _ in range(2))
    assert cold.startswith("Compiling clinbayes.ebm") and cold.endswith("True 3\n")
    assert cached == "True 3\n"
    assert marker.exists() == (n_jobs == 2)

"""Mutation tests: an error in any model's formulas must make nbval fail on a chapter."""

import os
import shutil
import subprocess
import sys

import pytest

from environment import ROOT

pytestmark = pytest.mark.slow

# The file, the original code, the mutated code, and a chapter that should detect the change.
MUTATIONS = {
    "ebm": (
        "sampler/step/swaps.py",
        "+= fast_log(ratio[i])",
        "+= fast_log(ratio[i]) / 2",
        "04-ebm-inference",
    ),
    "signals": ("measures/bcpnn.py", "digamma(n + 1)", "digamma(n + 2)", "09-bcpnn"),
    "tjm": (
        "sampler/components.py",
        "[k] + squares / 2)",
        "[k] + squares / 3)",
        "13-learning-a-population",
    ),
}


@pytest.mark.parametrize("model", MUTATIONS)
def test_nbval_detects_mutation(model, tmp_path):
    file, original, mutated, chapter = MUTATIONS[model]
    package = shutil.copytree(ROOT / "pkg" / "clinbayes", tmp_path / "clinbayes")
    shutil.copytree(ROOT / "data", package / "data")
    source = (package / model / file).read_text()
    assert source.count(original) == 1, "the code has changed: update MUTATIONS"
    (package / model / file).write_text(source.replace(original, mutated))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval", "--exitfirst", f"chapters/{chapter}.ipynb"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == pytest.ExitCode.TESTS_FAILED, result.stdout
    # The failure must be a changed result, not an error in running the copy.
    assert "Cell outputs differ" in result.stdout or "AssertionError" in result.stdout, (
        result.stdout
    )

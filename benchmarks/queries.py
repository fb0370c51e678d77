"""Time the machine's queries beside an earlier commit, and measure the error that thinning adds.

    python benchmarks/queries.py [commit]

Times are CPU seconds. The earlier commit's are kept under .tools/queries-COMMIT, so a run resumes.
"""

import argparse
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from _queries import learn_model, split_table
from first_run import ROOT, export_package

from clinbayes import show
from clinbayes.tjm import constants

# None of these was used to choose the rule for thinning.
TABLES = (
    "Sore throat",
    "Colon cancer death",
    "Detoxification, suicidal thoughts",
    "Gammopathy death",
)


def measure_version(package_directory, name):
    command = [sys.executable, Path(__file__).with_name("_queries.py"), name]
    search_path = os.pathsep.join([str(package_directory), *sys.path])
    return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": search_path}, text=True)


def measure_baseline(commit, name):
    directory = ROOT / ".tools" / f"queries-{commit}"
    if not directory.exists():
        export_package(commit, directory)
    if not (path := directory / f"{name}.json").exists():
        path.write_text(measure_version(directory / "pkg", name))
    return pd.Series(json.loads(path.read_text()))


def measure_thinning(name):
    """With no outcome named, the effect of thinning on probabilities, and the reported error."""
    table, held_out = split_table(name)
    model = learn_model(table, None)
    with patch.object(constants, "THINNING_ERROR", 1e-9):
        whole = learn_model(table, None).probability({"outcome": 1}, held_out)
    thinned = model.probability({"outcome": 1}, held_out)
    differences = thinned.value - whole.value
    return {
        "draws": model.rao_blackwellized_draws.draw_count,
        "RMS change": np.sqrt((differences**2).mean()),
        "largest change": differences.abs().max(),
        "RMS total error": np.sqrt((differences**2 + whole.error**2).mean()),
        "RMS reported error": np.sqrt((thinned.error**2).mean()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="189be70")
    commit = parser.parse_args().commit
    warnings.simplefilter("ignore")
    before = pd.DataFrame({name: measure_baseline(commit, name) for name in TABLES})
    after = pd.DataFrame({name: json.loads(measure_version(ROOT / "pkg", name)) for name in TABLES})
    ratios = before / after
    ratios["geometric mean"] = np.exp(np.log(ratios).mean(axis=1))
    print(f"CPU seconds, or MB\n\n{show(after, '.2g')}\n\nRatio to {commit}\n\n{show(ratios, 1)}\n")
    print(show(pd.DataFrame({name: measure_thinning(name) for name in TABLES}), ".4g"))


if __name__ == "__main__":
    main()

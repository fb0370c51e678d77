"""Configuration shared by the tests, doctests and notebook checks."""

import os
import sys

import pytest

from environment import OFFLINE_VARIABLES

os.environ.update(OFFLINE_VARIABLES)


@pytest.fixture(autouse=True)
def _isolate_files_and_figures(request):
    """Run each doctest in a temporary directory, and close all figures after each test."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def pytest_configure(config):
    import matplotlib

    # Not through MPLBACKEND, which the notebooks' kernels would inherit.
    matplotlib.use("Agg")
    config.option.nbval_sanitize_with = config.rootpath / "tests" / "nbval.cfg"

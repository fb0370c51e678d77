import shutil
import subprocess

import pytest

from environment import get_quarto_command


def test_failed_quarto_install_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setattr(subprocess, "call", lambda command: 1)
    with pytest.raises(SystemExit, match=r"Install Quarto .* from https://quarto\.org"):
        get_quarto_command.__wrapped__()

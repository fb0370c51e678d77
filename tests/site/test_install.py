"""The website's installation commands, run from an empty directory to an executed chapter."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlretrieve

import nbformat
import pytest
from bs4 import BeautifulSoup

from environment import ROOT, VERSION

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name == "nt", reason="the commands need bash"),
]

LOAD_DATA = """
import sys
import clinbayes
from clinbayes import datasets
assert clinbayes.__file__.startswith(sys.prefix)
assert (len(datasets.csf()), len(datasets.pbc()), len(datasets.synthetic_mci())) == (333, 418, 704)
assert all(len(datasets.faers(name)) for name in ("statins", "beta-blockers", "sedatives"))
"""


@pytest.fixture
def home_page(book_directory):
    return BeautifulSoup((book_directory / "index.html").read_bytes(), "html.parser")


def download_file(url, directory):
    urlretrieve(url, directory / url.rpartition("/")[2])


def run_script(script, directory):
    """Run bash with this version of Python as `python3`, and without the book's tools."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"PIP_CONSTRAINT": str(ROOT / "requirements.txt"), "PIP_COMPILE": "0"}
    interpreter = Path(sys.executable).resolve()
    script = f'python3() {{ "{interpreter}" "$@"; }}\n{script}'
    subprocess.run(["bash", "-ec", script], cwd=directory, env=variables, check=True)


def install_from_website(home_page, base_url, directory, source):
    """Download the file and run the page's commands, but print JupyterLab's version and exit."""
    link = home_page.find("a", string={"wheel": "wheel", "archive": "source archive"}[source])
    download_file(urljoin(base_url, link["href"]), directory)
    commands = home_page.select_one(f"#install-{source} code").text.strip()
    run_script(f"{commands} --version", directory)


def execute_chapter(directory, path):
    """Execute a notebook in `directory`'s .venv, and return the number of its figures."""
    run_script(f"source .venv/bin/activate\njupyter execute --output=executed {path}", directory)
    cells = nbformat.read((directory / path).with_name("executed.ipynb"), as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return sum("image/png" in output.get("data", {}) for output in outputs)


def test_wheel_runs_a_downloaded_chapter_and_the_readme(home_page, base_url, tmp_path):
    install_from_website(home_page, base_url, tmp_path, "wheel")
    download_file(f"{base_url}notebooks/01-whole-game.ipynb", tmp_path)
    assert execute_chapter(tmp_path, "01-whole-game.ipynb") == 3
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    (tmp_path / "example.py").write_text(example + LOAD_DATA)
    run_script(".venv/bin/python example.py", tmp_path)


def test_source_archive_runs_a_chapter(home_page, base_url, tmp_path):
    install_from_website(home_page, base_url, tmp_path, "archive")
    directory = tmp_path / f"clinbayes-{VERSION}"
    (chapter,) = directory.glob("notebooks/*-bcpnn.ipynb")
    assert execute_chapter(directory, chapter.relative_to(directory)) >= 2

"""The notebooks that readers download from the rendered book."""

import re
import subprocess
import sys
import tarfile
import zipfile

import nbformat
import pytest
from bs4 import BeautifulSoup

from downloads import TEACHERS_ARCHIVE
from editions import is_answer_check, is_solution
from environment import CHAPTERS, ROOT, VERSION
from redirects import RELEASED_NAMES, get_topic
from refresh import execute_notebook

pytestmark = pytest.mark.site


@pytest.mark.parametrize("name", [chapter.stem for chapter in CHAPTERS])
def test_download_has_no_quarto_markup_and_matches_page_numbering(book_directory, name):
    notebook = nbformat.read(book_directory / "notebooks" / f"{name}.ipynb", as_version=4)
    nbformat.validate(notebook)
    text = "\n".join(cell.source for cell in notebook.cells)
    assert re.findall(r"^:::.*|^#\|.*|\{#.*|@(?:sec|fig|tbl|eq)-.*|\[@.*", text, re.M) == []
    page = BeautifulSoup((book_directory / "chapters" / f"{name}.html").read_bytes(), "html.parser")
    for link in page.select("main a.quarto-xref"):
        if link.text.startswith(("Figure", "Table", "Equation", "Chapter", "Appendix")):
            assert link.text.replace("\xa0", " ") in text


def test_downloads_do_not_depend_on_hidden_cells(book_directory):
    ruff_arguments = ["ruff", "check", "--isolated", "--no-cache", "--select=F821"]
    notebooks = sorted(book_directory.glob("notebooks/*.ipynb"))
    assert subprocess.call([sys.executable, "-m", *ruff_arguments, *notebooks]) == 0


def test_source_archive_has_every_tracked_file(book_directory):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git clone")
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    with tarfile.open(book_directory / "downloads" / f"clinbayes-{VERSION}.tar.gz") as archive:
        archived = {name.partition("/")[2] for name in archive.getnames()}
    assert {name for name in tracked if not name.startswith((".git", ".ci", ".binder"))} <= archived
    assert not any("__pycache__" in name for name in archived)


def test_download_executes_in_empty_directory(book_directory):
    notebook = execute_notebook(book_directory / "notebooks" / "01-whole-game.ipynb")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    verdicts = [cell.outputs[0].text for cell in notebook.cells if is_answer_check(cell)]
    assert verdicts == ["No answer yet.\n"] * 3


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_only_the_teachers_download_has_assessed_solutions(book_directory, chapter):
    cells = nbformat.read(chapter, as_version=4).cells
    student_cells = nbformat.read(book_directory / "notebooks" / chapter.name, as_version=4).cells
    with zipfile.ZipFile(book_directory / "notebooks" / TEACHERS_ARCHIVE) as archive:
        teacher_cells = nbformat.reads(archive.read(chapter.name).decode(), as_version=4).cells
    page = BeautifulSoup(
        (book_directory / "chapters" / f"{chapter.stem}.html").read_bytes(), "html.parser"
    )
    page_code = [code.text.strip() for code in page.select("code.sourceCode")]
    solutions = [
        cell.source
        for cell in cells
        if is_solution(cell) and cell.cell_type == "code" and not cell.source.startswith("#|")
    ]
    assert len(solutions) >= 3
    for source in solutions:
        assert source in [cell.source for cell in teacher_cells]
        assert source not in [cell.source for cell in student_cells] + page_code
    assert not any(map(is_solution, student_cells))
    assert "Correct." not in page.text


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_download_shows_every_question_and_folds_practice_solutions(book_directory, chapter):
    cells = nbformat.read(book_directory / "notebooks" / chapter.name, as_version=4).cells
    questions = [cell for cell in cells if "**Exercise" in cell.source]
    solutions = [cell for cell in cells if cell.source.startswith("**Solution")]
    assert len(questions) >= 6 and len(solutions) >= 3
    assert not any("jupyter" in cell.metadata for cell in questions)
    assert all(cell.metadata.jupyter.source_hidden for cell in solutions)


@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_released_addresses_still_work(book_directory, open_page, name):
    page = open_page(f"chapters/{name}.html#exercises")
    page.locator("main #exercises").wait_for()
    assert page.url.endswith(f"{get_topic(name)}.html#exercises")
    nbformat.validate(nbformat.read(book_directory / "notebooks" / f"{name}.ipynb", as_version=4))

"""Each chapter as a notebook to download, with Quarto's markup converted to plain Markdown."""

import re
import subprocess
import zipfile
from collections import Counter
from copy import deepcopy
from pathlib import Path
from string import ascii_uppercase

import nbformat
import yaml
from nbformat.v4 import new_markdown_cell, new_notebook

from editions import is_solution, remove_solutions
from environment import ROOT, get_quarto_command

TEACHERS_ARCHIVE = "clinbayes-teachers.zip"
HIDDEN = {"source_hidden": True, "outputs_hidden": True}
LABEL_KINDS = {"fig": "Figure", "tbl": "Table", "eq": "Equation"}
LABEL = re.compile(r"(?:\{#|#\| label: )((fig|tbl|eq)-[\w-]+)")
HEADING = re.compile(r"^(#+) (.*?) *\{#(sec-[\w-]+).*\}$", re.M)
REFERENCE = re.compile(r"@((?:sec|fig|tbl|eq)-[\w-]*\w)")
CITATION_KEY = r"(?<!\w)@(?!sec-|fig-|tbl-|eq-)[a-z]\w+"
CITATION = re.compile(rf"\[[^\[\]]*{CITATION_KEY}[^\[\]]*\]|{CITATION_KEY}")
TABLE_CAPTION = re.compile(r"^: (.*) \{#(tbl-[\w-]+).*\}$", re.M)
CELL_OPTION = re.compile(r"^#\| ?(.*)\n?", re.M)


def _read_source(page: Path) -> str:
    if page.suffix == ".ipynb":
        return "\n\n".join(cell.source for cell in nbformat.read(page, as_version=4).cells)
    return page.read_text()


def read_cell_options(cell: nbformat.NotebookNode) -> dict:
    return yaml.safe_load("\n".join(CELL_OPTION.findall(cell.source))) or {}


def number_labels(pages: dict[str, Path]) -> dict[str, str]:
    """Each label's display name, such as "Figure 2.1". `pages` is keyed by chapter number."""
    names = {}
    for number, page in pages.items():
        text, counts = _read_source(page), Counter[str]()
        for label, kind in LABEL.findall(text):
            counts[kind] += 1
            names[label] = f"{LABEL_KINDS[kind]} {number}.{counts[kind]}"
        page_name = f"{'Chapter' if number.isdigit() else 'Appendix'} {number}"
        for hashes, title, label in HEADING.findall(text):
            names[label] = page_name if hashes == "#" else f"“{title}” in {page_name}"
    return names


def format_citations(citations: list[str], bibliography: Path) -> tuple[dict[str, str], list[str]]:
    """Each citation's text, and the entries of the reference list."""
    options = ["--citeproc", f"--bibliography={bibliography}", "--to=plain", "--wrap=none"]
    text = subprocess.check_output(
        [*get_quarto_command(), "pandoc", *options], input="\n\n".join(citations), encoding="utf-8"
    )
    paragraphs = text.strip().split("\n\n")
    return dict(zip(citations, paragraphs, strict=False)), paragraphs[len(citations) :]


def to_plain_markdown(text: str, names: dict[str, str], citation_texts: dict[str, str]) -> str:
    text = CITATION.sub(lambda match: citation_texts[match[0]], text)
    text = REFERENCE.sub(lambda match: names.get(match[1], match[0]), text)
    text = re.sub(
        r"\$\$ *\{#(eq-[\w-]+)\}", lambda match: rf"\tag{{{names[match[1]].split()[1]}}}$$", text
    )
    text = TABLE_CAPTION.sub(lambda match: f"*{names[match[2]]}. {match[1]}*", text)
    text = re.sub(r" *\{#[\w-]+[^}\n]*\}$", "", text, flags=re.M)
    text = re.sub(r'^:::+ .*title="(.*?)".*\n*', r"**\1**\n\n", text, flags=re.M)
    return re.sub(r"^:::.*\n?", "", text, flags=re.M).strip()


def to_plain_cells(notebook: nbformat.NotebookNode, names: dict[str, str]) -> list:
    """The cells without hidden checks, with captions as text and folded content collapsed."""
    cells, is_folded = [], False
    for cell in deepcopy(notebook.cells):
        if is_solution(cell) and not is_solution(cells[-1]):
            cells.append(new_markdown_cell("**Solution**", metadata=cell.metadata))
        is_folded |= 'collapse="true"' in cell.source
        if is_folded:
            cell.metadata["jupyter"] = HIDDEN
        if cell.cell_type == "markdown":
            is_folded &= not cell.source.endswith(":::")
            cells.append(cell)
            continue
        options = read_cell_options(cell)
        cell.source = CELL_OPTION.sub("", cell.source).strip()
        if options.get("include", True):
            cells.append(cell)
        if caption := options.get("fig-cap") or options.get("tbl-cap"):
            text = f"**{names[options['label']]}.** {caption}"
            cells.append(new_markdown_cell(text, metadata=deepcopy(cell.metadata)))
        if options.get("code-fold"):
            cell.metadata.setdefault("jupyter", {"source_hidden": True})
    return cells


def to_plain_notebook(
    notebook: nbformat.NotebookNode, names: dict[str, str], bibliography: Path
) -> nbformat.NotebookNode:
    cells = to_plain_cells(notebook, names)
    markdown_cells = [cell for cell in cells if cell.cell_type == "markdown"]
    citation_texts, references = format_citations(
        [c for cell in markdown_cells for c in CITATION.findall(cell.source)], bibliography
    )
    for cell in markdown_cells:
        cell.source = to_plain_markdown(cell.source, names, citation_texts)
    if references:
        cells.append(new_markdown_cell("\n\n".join(["## References", *references])))
    return new_notebook(cells=[cell for cell in cells if cell.source], metadata=notebook.metadata)


def number_book_labels(book_directory: Path) -> dict[str, str]:
    """The display name of each label in the staged book."""
    chapters = sorted(book_directory.glob("chapters/*.ipynb"))
    appendices = yaml.safe_load((book_directory / "_quarto.yml").read_bytes())["book"]["appendices"]
    pages = {str(number): chapter for number, chapter in enumerate(chapters, 1)}
    pages |= {
        letter: book_directory / name
        for letter, name in zip(ascii_uppercase, appendices, strict=False)
    }
    return number_labels(pages)


def write_downloads(
    directory: Path, notebooks: dict[str, nbformat.NotebookNode], names: dict[str, str]
) -> None:
    """Write each chapter's students' edition to `directory`, and the teachers' editions to a zip.

    `notebooks` has the whole chapters by file name, and `names` the labels' display names.
    """
    directory.mkdir()
    with zipfile.ZipFile(directory / TEACHERS_ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, notebook in notebooks.items():
            plain = to_plain_notebook(notebook, names, ROOT / "references.bib")
            archive.writestr(name, nbformat.writes(plain))
            nbformat.write(remove_solutions(plain), directory / name)

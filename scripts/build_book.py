"""Render the book to _book/.

Quarto works on copies in _build/, so the notebooks under version control keep the outputs that
the tests compare with. The book, the manual and the slides are three Quarto projects.
"""

import argparse
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import nbformat
import yaml

from code_links import link_names
from downloads import number_book_labels, write_downloads
from editions import remove_solutions
from environment import CHAPTERS, ROOT, VERSION, get_quarto_command, run_command
from manual import build_manual_index, merge_manual, stage_manual
from redirects import write_redirects
from reference import build_reference_index
from refresh import execute_notebook, get_skip_reason
from slides import SLIDES_ARCHIVE, stage_slides
from widget_data import build_widget_script

BUILD_DIRECTORY = ROOT / "_build"
STAGING_DIRECTORY = BUILD_DIRECTORY / "book"
OUTPUT_DIRECTORY = ROOT / "_book"


def stage_sources(with_pdf: bool) -> None:
    """Copy the book's and the manual's sources to _build/, and add the generated files."""
    shutil.rmtree(BUILD_DIRECTORY, ignore_errors=True)
    for directory in ("assets", "chapters/appendices"):
        shutil.copytree(ROOT / directory, STAGING_DIRECTORY / directory)
    for file in ("index.qmd", "references.bib"):
        shutil.copy(ROOT / file, STAGING_DIRECTORY)
    settings = yaml.safe_load((ROOT / "_quarto.yml").read_bytes())
    stage_manual(BUILD_DIRECTORY / "manual", settings)
    if with_pdf:
        link = {"icon": "file-pdf", "text": "The book as a PDF", "href": "clinbayes.pdf"}
        settings["book"]["sidebar"] = {"tools": [link]}
    else:
        del settings["format"]["typst"]
    (STAGING_DIRECTORY / "_quarto.yml").write_text(yaml.safe_dump(settings, sort_keys=False))
    (STAGING_DIRECTORY / "_variables.yml").write_text(yaml.safe_dump({"version": VERSION}))
    (STAGING_DIRECTORY / "assets/widgets/data.js").write_text(build_widget_script())
    for name, index in {"api": build_reference_index(), "manual": build_manual_index()}.items():
        with (STAGING_DIRECTORY / f"chapters/appendices/{name}.qmd").open("a") as appendix:
            appendix.write(index)


def stage_chapter(chapter: Path, use_stored_outputs: bool) -> nbformat.NotebookNode:
    """Stage the students' edition of `chapter`, and return the whole notebook."""
    reason = get_skip_reason(chapter)
    if use_stored_outputs or reason:
        notebook = nbformat.read(chapter, as_version=4)
    else:
        notebook = execute_notebook(chapter, figure_format="retina")
    if reason:
        print(f"{chapter.name}: using its stored outputs. {reason}")
        note = (
            "The results in this chapter are from an earlier run. "
            "If you run its notebook, it downloads the data that it needs."
        )
        title, _, introduction = notebook.cells[0].source.partition("\n")
        callout = f"::: {{.stored-outputs}}\n{note}\n:::"
        notebook.cells[0].source = f"{title}\n\n{callout}\n{introduction}"
    nbformat.write(remove_solutions(notebook), STAGING_DIRECTORY / "chapters" / chapter.name)
    return notebook


def render_project(name: str) -> None:
    command = (*get_quarto_command(), "render", "--no-execute")
    run_command(*command, cwd=BUILD_DIRECTORY / name, QUARTO_PYTHON=sys.executable)


def build_distributions() -> None:
    """Build the source archive, and from it the wheel, with this environment's setuptools."""
    options = ("--quiet", "--no-isolation", "--outdir", BUILD_DIRECTORY / "downloads")
    run_command(sys.executable, "-m", "build", *options)


def assemble_site() -> None:
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    shutil.copytree(STAGING_DIRECTORY / "_book", OUTPUT_DIRECTORY)
    merge_manual(BUILD_DIRECTORY / "manual/_site", OUTPUT_DIRECTORY)
    pages = list(OUTPUT_DIRECTORY.rglob("*.html"))
    with ProcessPoolExecutor(max_workers=2) as executor:
        list(executor.map(partial(link_names, site_directory=OUTPUT_DIRECTORY), pages))
    shutil.copytree(BUILD_DIRECTORY / "downloads", OUTPUT_DIRECTORY / "downloads")
    shutil.copytree(BUILD_DIRECTORY / "slides/_site", OUTPUT_DIRECTORY / "slides")
    archive = (OUTPUT_DIRECTORY / SLIDES_ARCHIVE).with_suffix("")
    shutil.make_archive(str(archive), "zip", OUTPUT_DIRECTORY, "slides")
    write_redirects(OUTPUT_DIRECTORY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", action="store_true", help="do not execute the chapters")
    parser.add_argument("--pdf", action="store_true", help="also typeset clinbayes.pdf")
    options = parser.parse_args()
    get_quarto_command()  # install Quarto first, to fail before the chapters run
    stage_sources(options.pdf)
    with ProcessPoolExecutor(max_workers=2) as executor:  # much of a chapter uses one core
        notebooks = executor.map(
            partial(stage_chapter, use_stored_outputs=options.stored), CHAPTERS
        )
        notebooks_by_name = dict(zip((path.name for path in CHAPTERS), notebooks, strict=True))
    names = number_book_labels(STAGING_DIRECTORY)
    write_downloads(STAGING_DIRECTORY / "notebooks", notebooks_by_name, names)
    stage_slides(BUILD_DIRECTORY / "slides", notebooks_by_name, names)
    with ThreadPoolExecutor(max_workers=2) as executor:  # Quarto uses one core
        futures = [executor.submit(render_project, name) for name in ("book", "slides", "manual")]
        futures.append(executor.submit(build_distributions))
        for future in futures:
            future.result()
    assemble_site()
    print("The book is in _book/. To read it, with search: make serve")


if __name__ == "__main__":
    main()

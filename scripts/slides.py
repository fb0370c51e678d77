"""Stage a reveal.js presentation for each chapter, from its text and its cells' outputs."""

import base64
import re
import shutil
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import nbformat
import yaml

from downloads import HEADING, REFERENCE, read_cell_options
from editions import remove_solutions
from environment import ROOT

SLIDES_ARCHIVE = "downloads/clinbayes-slides.zip"
MAX_TABLE_LINES = 10  # with its header; a longer table is illegible on a slide
MAX_LIST_CHARACTERS = 520
SECTION_HEADING = re.compile(r"^## (.*?)(?: *\{.*\})?$", re.M)
SENTENCE_BREAK = re.compile(r"(?<=[.?])\s+(?=[A-Z@])")
EQUATION = re.compile(r"^(.+)\n\n(\$\$[^$]+\$\$) *\{#(eq-[\w-]+)\}\n*([^#:\n].*|)", re.M)
PRACTICE_EXERCISE = re.compile(r"\*\*(Exercise \d+) \((?![^)]*assessed)[^)]*\)\.\*\*(.*)", re.S)
SETTINGS = {
    "project": {"output-dir": "_site", "lib-dir": "libraries", "resources": ["vendor/"]},
    "lang": "en-GB",
    "bibliography": "references.bib",
    "suppress-bibliography": True,
    "link-citations": False,
    "format": {
        "revealjs": {
            "theme": ["default", "light.scss", "slides.scss"],
            "width": 1200,
            "height": 700,
            "slide-number": True,
            "auto-stretch": False,
            "syntax-highlighting": "a11y",
            "code-line-numbers": False,
            "html-math-method": {"method": "katex", "url": "vendor/katex/"},
        }
    },
}


def find_opening_question(label: str) -> str | None:
    """The question that the course plan gives to the lesson that starts with chapter `label`."""
    plan = (ROOT / "chapters/appendices/teachers.qmd").read_text()
    match = re.search(rf"^\| *\d+ \| @{label}(?![\w-])[^|]*\| (.*?) \|", plan, re.M)
    return match and match[1]


def iterate_list_slides(title: str, items: list[str]) -> Iterator[str]:
    """Slides that list `items`, with as many on each as are legible."""
    while items:
        count = 1
        while count < len(items) and sum(map(len, items[: count + 1])) <= MAX_LIST_CHARACTERS:
            count += 1
        bullets = "\n".join(f"- {item}" for item in items[:count])
        yield f"## {title}\n\n{bullets}"
        items = items[count:]


def find_list_items(text: str) -> list[str]:
    """The items of a bulleted list, or the sentences of a text that has none."""
    items = re.findall(r"^- (.*(?:\n +.*)*)", text, re.M) or SENTENCE_BREAK.split(text)
    return [" ".join(item.split()) for item in items]


def find_topic_sentences(text: str) -> list[str]:
    """The bold openings of the paragraphs and list items, or else their first sentences."""
    if openings := re.findall(r"^(?:- )?\*\*([^*]+\.)\*\*", text, re.M):
        return openings
    blocks = re.split(r"\n\n+|^- ", text.replace("**", ""), flags=re.M)
    matches = (re.match(r"[A-Z`].*?[.?](?=\s|$)", " ".join(block.split())) for block in blocks)
    return [match[0] for match in matches if match]


def convert_outputs(cell: nbformat.NotebookNode, image_path: Path) -> str:
    """The Markdown for a cell's outputs, or for its figure alone, written to `image_path`."""
    parts = []
    for output in cell.outputs:
        data = output.get("data", {})
        if "image/png" in data:
            image_path.write_bytes(base64.b64decode(data["image/png"]))
            alt_text = read_cell_options(cell)["fig-alt"].replace('"', "&quot;")
            return f'![](figures/{image_path.name}){{fig-alt="{alt_text}"}}'
        if "text/markdown" in data:
            parts.append(data["text/markdown"])
        else:
            parts.append(f"```\n{output.get('text') or data['text/plain']}\n```")
    return "\n\n".join(parts)


def format_display_slide(title: str, display: str, label: str, caption: str, notes: str) -> str:
    return (
        f"## {title} {{.display}}\n\n::: content\n{display}\n:::\n\n"
        f"::: legend\n**@{label}.** {caption}\n:::\n\n::: notes\n{notes}\n:::"
    )


def iterate_display_slides(cells: list, prose: str, directory: Path) -> Iterator[str]:
    """A slide for each numbered equation, figure or short table, with its discussion as notes."""
    title = "Introduction"
    for cell in cells:
        if cell.cell_type == "markdown":
            parts = [title, *SECTION_HEADING.split(cell.source)]
            for title, text in zip(parts[::2], parts[1::2], strict=True):
                for before, equation, label, after in EQUATION.findall(text):
                    sentence = SENTENCE_BREAK.split(before)[-1]
                    notes = f"{before}\n\n{after}"
                    yield format_display_slide(title, f"{sentence}\n\n{equation}", label, "", notes)
            continue
        options = read_cell_options(cell)
        if caption := options.get("fig-cap") or options.get("tbl-cap"):
            label = options["label"]
            display = convert_outputs(cell, directory / f"{label}.png")
            if len(display.strip().splitlines()) <= MAX_TABLE_LINES:
                notes = "\n\n".join(re.findall(rf"^.*@{label}(?![\w-]).*$", prose, re.M))
                yield format_display_slide(title, display, label, caption, notes)


def iterate_exercise_slides(cells: list, directory: Path) -> Iterator[str]:
    """The first practice exercise, and then its solution's outputs and text."""
    index, match = next(
        (index, match)
        for index, cell in enumerate(cells)
        if (match := PRACTICE_EXERCISE.search(cell.source))
    )
    yield f"## {match[1]} {{.exercise}}\n\n{match[2].strip()}"
    parts = []
    for cell in cells[index + 2 :]:  # after the line that opens the folded solution
        if cell.cell_type == "markdown":
            parts.append(cell.source.removesuffix(":::"))
        elif (options := read_cell_options(cell)).get("include", True):
            parts.append(convert_outputs(cell, directory / f"{options.get('label')}.png"))
        if cell.source.endswith(":::"):
            break
    yield "\n\n".join([f"## Solution to {match[1].lower()} {{.solution .scrollable}}", *parts])


def build_presentation(cells: list, names: dict[str, str], figure_directory: Path) -> str:
    prose = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    _, title, label = HEADING.search(prose).groups()
    introduction, *parts = SECTION_HEADING.split(prose)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    body = list(takewhile(lambda cell: "## Exercises" not in cell.source, cells))
    slides = [f"---\n{yaml.safe_dump({'title': title, 'subtitle': names[label]})}---"]
    if question := find_opening_question(label):
        slides.append(f"## To begin {{.question}}\n\n{question}")
    aims = find_list_items(introduction.partition('title="Aims"')[2].partition(":::")[0])
    slides += iterate_list_slides("You will be able to", aims)
    slides += iterate_display_slides(body, prose, figure_directory)
    slides += iterate_list_slides("Limits", find_topic_sentences(sections["Limits"]))
    slides += iterate_list_slides("Summary", find_list_items(sections["Summary"]))
    slides += iterate_exercise_slides(cells, figure_directory)
    return REFERENCE.sub(lambda match: names[match[1]], "\n\n".join(slides)) + "\n"


def stage_slides(
    directory: Path, notebooks: dict[str, nbformat.NotebookNode], names: dict[str, str]
) -> None:
    """Write a Quarto project to `directory`, whose output refers to no file outside itself."""
    (directory / "figures").mkdir(parents=True)
    shutil.copytree(ROOT / "assets/vendor/katex", directory / "vendor/katex")
    for name in ("references.bib", "assets/theme/light.scss", "assets/theme/slides.scss"):
        shutil.copy(ROOT / name, directory)
    (directory / "_quarto.yml").write_text(yaml.safe_dump(SETTINGS))
    for name, notebook in notebooks.items():
        text = build_presentation(remove_solutions(notebook).cells, names, directory / "figures")
        (directory / name).with_suffix(".qmd").write_text(text)

"""The slides that are generated from each chapter."""

import re
import zipfile

import nbformat
import pytest
from bs4 import BeautifulSoup

from downloads import read_cell_options
from editions import is_solution
from environment import CHAPTERS
from slides import SLIDES_ARCHIVE

pytestmark = pytest.mark.site

FIND_OVERFLOWING_SLIDES = """() => Reveal.getSlides().filter((slide, index) => {
  Reveal.slide(index);
  const { width, height } = Reveal.getConfig();
  const boxes = [slide, ...slide.querySelectorAll(".content")];
  return slide.scrollWidth > width + 1 || (!slide.classList.contains("scrollable") &&
    boxes.some((box) => box.scrollHeight > Math.min(box.clientHeight, height) + 10));
}).map((slide) => slide.id)"""


@pytest.fixture(params=CHAPTERS, ids=lambda path: path.stem)
def chapter(request):
    return request.param


def test_slides_have_the_chapters_figures_and_sections(book_directory, chapter):
    html = (book_directory / "slides" / f"{chapter.stem}.html").read_bytes()
    page = BeautifulSoup(html, "html.parser")
    titles = " ".join(heading.text for heading in page.select("h2"))
    assert re.search("You will be able to.*Limits.*Summary.*Exercise.*Solution", titles)
    cells = nbformat.read(chapter, as_version=4).cells
    end = next(index for index, cell in enumerate(cells) if "## Exercises" in cell.source)
    options = [read_cell_options(cell) for cell in cells[:end] if not is_solution(cell)]
    images = [
        book_directory / "slides" / image["data-src"] for image in page.select(".display img")
    ]
    labels = [option["label"] for option in options if "fig-cap" in option]
    assert [image.stem for image in images] == labels
    for image in images:
        (original,) = book_directory.glob(f"chapters/{chapter.stem}_files/*/{image.stem}-output-*")
        assert image.read_bytes() == original.read_bytes()


def test_slides_render_without_overflow_or_markup(open_page, chapter):
    page = open_page(f"slides/{chapter.stem}.html")
    page.wait_for_function("Reveal.isReady()")
    assert page.evaluate(FIND_OVERFLOWING_SLIDES) == []
    assert page.locator(".slides .math:not(:has(.katex)), .katex-error").count() == 0
    assert not re.findall(r"@(?:sec|fig|tbl|eq)-|:::|\{#", page.locator(".slides").text_content())


def test_downloaded_slides_work_without_a_server(book_directory, browser, tmp_path):
    with zipfile.ZipFile(book_directory / SLIDES_ARCHIVE) as archive:
        archive.extractall(tmp_path)
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((tmp_path / "slides" / "02-foundations.html").as_uri())
        page.wait_for_function("Reveal.isReady()")
        page.evaluate("Reveal.slide(Reveal.getSlides().findIndex(s => s.querySelector('img')))")
        page.wait_for_function("document.querySelector('.present img').naturalWidth > 0")
        assert page.locator(".katex").count() > 0

"""Every page of the rendered book, as a reader's browser shows it."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup

from environment import ROOT, get_chapter_name
from manual import get_page_url, list_documents

pytestmark = pytest.mark.site

SOURCES = [ROOT / "index.qmd", *ROOT.glob("chapters/*.ipynb"), *ROOT.glob("chapters/*/*.qmd")]
PAGES = sorted(source.relative_to(ROOT).with_suffix(".html").as_posix() for source in SOURCES)
PAGES += [get_page_url(path).removeprefix("/") for path in list_documents()]
# The reference's pages share one template.
PAGES += [f"reference/{name}.html" for name in ("signals.Reports", "read_table", "datasets.csf")]
# axe takes seconds for a page, so it checks the dark theme on one page of each kind.
SAMPLE_PAGE = re.compile("index|four-patients|docs/tjm|Reports")

UNRENDERED_MARKUP = re.compile(r"\?@|@(sec|fig|tbl|eq)-|\[@|:::|\{#|\$|\\[a-z]{3,}|\|:?---")
UNEXPECTED_OUTPUT = re.compile(
    r"Warning|Traceback|it/s|sweeps/s|\d%\||<Figure|<Axes| at 0x|np\.float"
)

# Wide code, tables and equations scroll inside their own boxes; nothing else may overflow.
FIND_OVERFLOWING_ELEMENTS = """() => {
  const scrolls = (node) => node && node.tagName !== "MAIN" &&
    (getComputedStyle(node).overflowX !== "visible" || scrolls(node.parentElement));
  return [...document.querySelectorAll("main *")]
    .filter((node) => node.getBoundingClientRect().right > innerWidth + 1)
    .filter((node) => !scrolls(node.parentElement))
    .map((node) => node.outerHTML.slice(0, 100));
}"""
GET_PROSE = """() => {
  const copy = document.querySelector("main").cloneNode(true);
  copy.querySelectorAll("pre, code, script, .katex").forEach((node) => node.remove());
  return copy.textContent;
}"""
# Text whose brightness is close to the background's.
FIND_LOW_CONTRAST_ELEMENTS = """() => {
  const brightness = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).reduce((a, b) => +a + +b) / 3;
  const page = brightness(getComputedStyle(document.body).backgroundColor);
  return [...document.querySelectorAll("main *")]
    .filter((node) => !node.children.length && node.textContent.trim() && node.checkVisibility())
    .filter((node) => Math.abs(brightness(getComputedStyle(node).color) - page) < 90)
    .map((node) => node.outerHTML.slice(0, 100));
}"""


@cache
def parse_html(file: Path):
    return BeautifulSoup(file.read_bytes(), "html.parser")


@pytest.mark.parametrize(("width", "theme"), [(1400, "light"), (360, "dark")])
@pytest.mark.parametrize("name", PAGES)
def test_page_renders_without_defects(open_page, name, width, theme):
    page = open_page(name, width, color_scheme=theme)
    page.eval_on_selector_all(".callout-collapse", "all => all.map(n => n.classList.add('show'))")
    page.evaluate("document.fonts.ready")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(FIND_OVERFLOWING_ELEMENTS) == []
    assert page.evaluate(FIND_LOW_CONTRAST_ELEMENTS) == []
    if theme == "light" or SAMPLE_PAGE.search(name):
        results = Axe().run(page)
        assert results.violations_count == 0, results.generate_report()
    unrendered = ".math:not(:has(.katex)), .katex-error, .katex [mathcolor='#cc0000']"
    for selector in (
        unrendered,
        ".quarto-unresolved-ref",
        ".cell-output-stderr",
        ".widget:not([role])",
        ".citation strong",
    ):
        assert page.locator(selector).all_text_contents() == [], selector
    prose = page.evaluate(GET_PROSE)
    assert [prose[m.start() - 30 : m.end() + 30] for m in UNRENDERED_MARKUP.finditer(prose)] == []
    outputs = page.locator(".cell-output").all_text_contents()
    assert [text for text in outputs if UNEXPECTED_OUTPUT.search(text)] == []
    assert page.evaluate("[...document.images].filter(i => !i.naturalWidth || !i.alt).length") == 0


def test_internal_links_resolve(book_directory):
    @cache
    def find_ids(file):
        return {node["id"] for node in parse_html(file).find_all(id=True)}

    broken = []
    for page in book_directory.rglob("*.html"):
        for link in parse_html(page).select("a[href]"):
            url = urlsplit(link["href"])
            if url.scheme:
                continue
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            target = target / "index.html" if target.is_dir() else target
            if not target.exists() or (url.fragment and url.fragment not in find_ids(target)):
                broken.append((page.name, link["href"]))
    assert broken == []


def test_search_finds_a_chapter(open_page):
    page = open_page("index.html")
    page.locator("#quarto-search input").fill("intussusception")
    page.locator(".search-result-link[href*='-vaers']").first.click()
    page.wait_for_url("**/*-vaers.html*")


def test_copy_button_copies_the_code(open_page):
    page = open_page(
        "chapters/01-whole-game.html", permissions=["clipboard-read", "clipboard-write"]
    )
    page.locator("pre.sourceCode").first.hover()
    page.locator(".code-copy-button").first.click()
    assert "from clinbayes import" in page.evaluate("navigator.clipboard.readText()")


def test_theme_follows_color_scheme_and_toggles(open_page):
    page = open_page("index.html", color_scheme="dark")
    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/))"
    assert page.evaluate(red) < 50
    page.locator(".quarto-color-scheme-toggle").click()
    page.wait_for_function(f"{red} > 200")


def test_mobile_menu_opens_chapter_and_download(open_page):
    page = open_page("index.html", 360)
    page.locator(".quarto-btn-toggle").click()
    page.locator("#quarto-sidebar a[href*='-bcpnn']").click()
    with page.expect_download() as download:
        page.get_by_text("Download this chapter").click()
    assert download.value.suggested_filename == f"{get_chapter_name('bcpnn')}.ipynb"
    assert download.value.failure() is None


def test_solution_opens_by_keyboard(open_page):
    page = open_page("chapters/02-foundations.html")
    page.get_by_role("button", name="Solution").first.press("Enter")
    page.locator(".callout-collapse.show").wait_for()


@pytest.mark.parametrize(
    ("query", "expected_url"),
    [
        ("tjm.Model.survival", "reference/tjm.Model.html#tjm.Model.survival"),
        ("signals.bcpnn", "reference/signals.bcpnn.html"),
        ("Saved models", "docs/saving.html"),
    ],
)
def test_first_search_result_is_the_reference_or_manual(open_page, base_url, query, expected_url):
    page = open_page("chapters/02-foundations.html")
    page.locator("#quarto-search input").fill(query)
    href = page.locator(".search-result-link").first.evaluate("link => link.href")
    assert re.sub(r"\?[^#]*|#$", "", href) == base_url + expected_url


def test_method_in_chapter_code_links_to_its_reference(open_page):
    page = open_page(f"chapters/{get_chapter_name('bcpnn')}.html")
    page.locator("pre a", has_text="two_by_two").first.click()
    page.wait_for_url("**/reference/signals.Counts.html#signals.Counts.two_by_two")
    text = page.locator("[id='signals.Counts.two_by_two']").inner_text()
    assert all(section in text for section in ("Parameters", "Returns", "Examples"))


def test_manual_and_book_link_to_each_other(open_page):
    page = open_page("chapters/appendices/manual.html")
    page.locator("main a[href$='docs/tjm.html']").click()
    page.locator("main a[href*='appendices/samplers.html']").first.click()
    page.wait_for_url("**/chapters/appendices/samplers.html*")

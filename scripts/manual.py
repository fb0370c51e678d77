"""Stage the manual and the reference pages as a Quarto website that is merged into the book's.

A Quarto book renders only its chapters, and would put every one of these pages in the PDF.
"""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import yaml
from bs4 import BeautifulSoup, Tag

from environment import ROOT
from reference import build_reference

DOCUMENT_ROW = re.compile(r"^\| \[[^\]]+\]\((\S+\.md)\) \| (.*) \|$", re.M)
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:|#)[^)#\s]+")
REFERENCE_PAGE = "reference/entries"
CHANGELOG = {"CHANGELOG.md": "What each release changed, and how to upgrade"}


def list_documents() -> dict[str, str]:
    """The description of each page in the README's table of documentation, by path."""
    return dict(DOCUMENT_ROW.findall((ROOT / "README.md").read_text())) | CHANGELOG


def get_page_url(path: str) -> str:
    """The URL at which the file at `path` in the repository is published."""
    return "/" + re.sub(r"\.(md|qmd|ipynb)$", ".html", path)


def read_title(path: str) -> str:
    return (ROOT / path).read_text().partition("\n")[0].removeprefix("# ")


def build_manual_index() -> str:
    return "".join(
        f"\n[{read_title(path)}]({get_page_url(path)})\n:   {description}.\n"
        for path, description in list_documents().items()
    )


def stage_document(path: str, directory: Path) -> None:
    """Copy a Markdown file with its links as site URLs, and any files that it links to."""
    destination = directory / path
    if destination.exists() or path.startswith("chapters/") or path == "index.qmd":
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / path, destination)
    if destination.suffix != ".md":
        return

    def convert_link(match: re.Match[str]) -> str:
        target = Path(os.path.normpath(Path(path).parent / match[0])).as_posix()
        stage_document(target, directory)
        return get_page_url(target)

    body = RELATIVE_LINK.sub(convert_link, destination.read_text().partition("\n")[2])
    # With GitHub's identifiers, a link to a heading works both there and here.
    metadata = {"title": read_title(path), "from": "markdown+gfm_auto_identifiers"}
    destination.write_text(f"---\n{yaml.safe_dump(metadata)}---\n{body}")


def stage_manual(directory: Path, book_settings: dict[str, Any]) -> None:
    """Write a project to `directory` with the theme and footer of `book_settings`."""
    for path in list_documents():
        stage_document(path, directory)
    (directory / "reference").mkdir()
    (directory / f"{REFERENCE_PAGE}.md").write_text(build_reference())
    pages = [page.relative_to(directory).as_posix() for page in directory.rglob("*.md")]
    for name in ("assets/theme", "assets/widgets"):
        shutil.copytree(ROOT / name, directory / name)
    book = book_settings["book"]
    contents = [
        {"text": "The book", "href": "/index.html"},
        {"text": "API reference", "href": "/chapters/appendices/api.html"},
        {"section": "Manual", "contents": list(list_documents())},
    ]
    website = {key: book[key] for key in ("title", "favicon", "page-footer")}
    settings = {
        "project": {"type": "website", "render": sorted(pages)},
        "website": website | {"sidebar": {"search": True, "contents": contents}},
        "format": {"html": book_settings["format"]["html"] | {"lightbox": False, "toc": True}},
        **{key: book_settings[key] for key in ("lang", "filters")},
    }
    (directory / "_quarto.yml").write_text(yaml.safe_dump(settings, sort_keys=False))


def create_search_record(url: str, title: str, section_title: str, section: Tag) -> dict[str, str]:
    """A record of Quarto's search.json, with the text of `section` less its subsections."""
    text = " ".join(child.text for child in section.children if child.name != "section")
    return {"objectID": url, "href": url, "title": title, "section": section_title, "text": text}


def split_reference(site_directory: Path) -> list[dict[str, str]]:
    """Replace the rendered reference by a page for each entry, and return their search records.

    Quarto takes over a second for each page that it renders, however short the page is.
    """
    source = site_directory / f"{REFERENCE_PAGE}.html"
    page = BeautifulSoup(source.read_bytes(), "html.parser")
    entries = [entry.extract() for entry in page.select("section.api-entry")]
    records = []
    for entry in entries:
        name, url = entry["id"], f"reference/{entry['id']}.html"
        page.title.string = f"{name} – API reference"
        page.main.append(entry)
        (site_directory / url).write_bytes(page.encode())
        entry.extract()
        records.append(create_search_record(url, name, "", entry))
        for member in entry.select("section.level2"):
            member_url = f"{url}#{member['id']}"
            records.append(create_search_record(member_url, name, member["id"], member))
    source.unlink()
    return records


def merge_manual(manual_directory: Path, site_directory: Path) -> None:
    """Add the rendered manual's files and search records to the rendered book."""
    records = split_reference(manual_directory)
    for directory in (site_directory, manual_directory):
        records += json.loads((directory / "search.json").read_bytes())
    records = [record for record in records if not record["href"].startswith(REFERENCE_PAGE)]
    (manual_directory / "index.html").unlink(missing_ok=True)  # Quarto's redirect to the first page
    shutil.copytree(manual_directory, site_directory, dirs_exist_ok=True)
    (site_directory / "search.json").write_text(json.dumps(records))

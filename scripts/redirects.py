"""Keep the addresses of released chapters working after they are renumbered."""

import shutil
from pathlib import Path

from environment import get_chapter_name

RELEASED_NAMES = (
    "01-whole-game",
    "02-ebm-generative",
    "03-ebm-inference",
    "04-ebm-subtypes",
    "05-ebm-real-cohorts",
    "06-bcpnn",
    "07-comparing-rankers",
    "08-vaers",
    "09-learning-a-population",
    "10-base-rate",
    "11-four-patients",
    "12-predictor-worth",
    "13-real-patients",
    "14-your-own-data",
)

# The script keeps a link's fragment, which a refresh header would drop.
REDIRECT_PAGE = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>This chapter has moved</title>
<link rel="canonical" href="{page}">
<script>location.replace("{page}" + location.search + location.hash)</script>
<noscript><meta http-equiv="refresh" content="0; url={page}"></noscript>
<p><a href="{page}">This chapter has moved.</a></p></html>
"""


def get_topic(name: str) -> str:
    return name.partition("-")[2]


def write_redirects(site_directory: Path) -> None:
    """Give each former name a page that redirects, and a copy of the notebook."""
    pages, notebooks = site_directory / "chapters", site_directory / "notebooks"
    for former_name in RELEASED_NAMES:
        if (name := get_chapter_name(get_topic(former_name))) != former_name:
            (pages / f"{former_name}.html").write_text(REDIRECT_PAGE.format(page=f"{name}.html"))
            shutil.copy(notebooks / f"{name}.ipynb", notebooks / f"{former_name}.ipynb")

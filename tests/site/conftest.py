import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from environment import ROOT

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


class SubdirectoryHandler(SimpleHTTPRequestHandler):
    """Serves from a subdirectory, as GitHub Pages does, so that a link to / would break."""

    def translate_path(self, path):
        is_in_book = path.startswith("/book/")
        return super().translate_path(path.removeprefix("/book") if is_in_book else "/missing")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def book_directory():
    if not (ROOT / "_book" / "index.html").exists():
        pytest.skip("the book has not been rendered: run `make book`")
    return ROOT / "_book"


@pytest.fixture(scope="session")
def base_url(book_directory):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SubdirectoryHandler, directory=book_directory)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/book/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    executable = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if not executable:
        pytest.skip("there is no browser: install Chromium, or set CHROMIUM to its path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(base_url, browser):
    """Open a page. Any console error, failed request or external request then fails the test."""
    errors, contexts = [], []

    def block_external_request(route):
        errors.append(f"external request: {route.request.url}")
        route.abort()

    def open_in_new_context(name, width=1400, **options):
        context = browser.new_context(viewport={"width": width, "height": 900}, **options)
        contexts.append(context)
        context.route(
            lambda url: not url.startswith(base_url.removesuffix("book/")), block_external_request
        )
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(f"script error: {error}"))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("response", lambda response: response.status >= 400 and errors.append(response.url))
        page.goto(base_url + name)
        page.evaluate("document.fonts.ready")
        return page

    yield open_in_new_context
    for context in contexts:
        context.close()
    assert errors == []

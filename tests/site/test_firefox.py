"""Each kind of page, the search and the widgets in the installed Firefox.

Playwright 1.66 cannot open a page in a stock Firefox, so these tests use WebDriver BiDi directly.
"""

import json
import os
import shutil
import subprocess
import time
from itertools import count

import pytest
import websocket

from clinbayes import case_study, decision
from environment import get_chapter_name

pytestmark = pytest.mark.site

TIMEOUT_SECONDS = 60


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"no result after {TIMEOUT_SECONDS} s"
        time.sleep(0.1)
    return result


class Firefox:
    def __init__(self, connection, base_url):
        self.connection, self.base_url = connection, base_url
        self.command_ids, self.errors = count(), []
        self.send_command("session.new", capabilities={})
        self.send_command("session.subscribe", events=["log.entryAdded"])
        self.context = self.send_command("browsingContext.create", type="tab")["context"]

    def send_command(self, method, **parameters):
        command_id = next(self.command_ids)
        self.connection.send(json.dumps({"id": command_id, "method": method, "params": parameters}))
        while (message := json.loads(self.connection.recv())).get("id") != command_id:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open_page(self, name, width=1400):
        viewport = {"width": width, "height": 900}
        self.send_command("browsingContext.setViewport", context=self.context, viewport=viewport)
        url = self.base_url + name
        self.send_command(
            "browsingContext.navigate", context=self.context, url=url, wait="complete"
        )

    def evaluate(self, expression):
        options = {"target": {"context": self.context}, "awaitPromise": True}
        reply = self.send_command("script.evaluate", expression=expression, **options)
        assert reply["type"] == "success", reply
        return reply["result"].get("value")

    def get_property(self, selector, name):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.{name}")

    def set_value(self, selector, value):
        self.evaluate(f"""{{
          const control = document.querySelector({json.dumps(selector)});
          control.focus();
          control.value = {json.dumps(value)};
          for (const type of ["input", "change"])
            control.dispatchEvent(new Event(type, {{ bubbles: true }}));
        }}""")


@pytest.fixture(scope="module")
def firefox(base_url, tmp_path_factory):
    executable = os.environ.get("FIREFOX") or shutil.which("firefox") or shutil.which("firefox-esr")
    if not executable:
        pytest.skip("there is no Firefox: install it, or set FIREFOX to its path")
    profile = tmp_path_factory.mktemp("profile")
    command = [executable, "--headless", "--remote-debugging-port=0", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            file = profile / "WebDriverBiDiServer.json"
            server = json.loads(wait_until(lambda: file.exists() and file.read_text()))
            url = f"ws://{server['ws_host']}:{server['ws_port']}/session"
            connection = websocket.create_connection(url, TIMEOUT_SECONDS, suppress_origin=True)
            browser = Firefox(connection, base_url)
            yield browser
            connection.close()
            assert browser.errors == []
        finally:
            process.terminate()


def get_chapter_url(topic, directory="chapters"):
    return f"{directory}/{get_chapter_name(topic)}.html"


@pytest.mark.parametrize(
    "name",
    [
        *("index.html", "docs/tjm.html", "reference/signals.Reports.html"),
        *map(get_chapter_url, ("ebm-generative", "bcpnn", "four-patients")),
        get_chapter_url("foundations", "slides"),
    ],
)
def test_page_fits_a_phone_and_renders_maths_and_widgets(firefox, name):
    firefox.open_page(name, width=360)
    assert firefox.get_property("html", "scrollWidth") <= 360
    assert firefox.get_property(".math:not(:has(.katex)), .widget:not([role])", "outerHTML") is None


def test_search_finds_a_method(firefox):
    firefox.open_page("index.html")
    wait_until(lambda: firefox.get_property("#quarto-search input", "tagName"))
    firefox.set_value("#quarto-search input", "tjm.Model.survival")
    url = wait_until(lambda: firefox.get_property(".search-result-link", "href"))
    assert url.endswith("#tjm.Model.survival")


def test_calculator_controls_match_results_after_reload(firefox):
    """Firefox, unlike Chromium, restores a form's values when its page is reloaded."""

    def check_decision():
        name = firefox.get_property(".widget select", "value")
        final = case_study.published().loc[name, "final"]
        expected = decision.decide(case_study.utilities(name), {"no": 1 - final, "yes": final})
        assert firefox.get_property("[data-name=best]", "textContent") == expected.best

    firefox.open_page(get_chapter_url("four-patients"))
    firefox.set_value(".widget select", "Curtis")
    assert firefox.get_property("[data-name=best]", "textContent") == "delta"
    firefox.send_command("browsingContext.reload", context=firefox.context, wait="complete")
    check_decision()

"""What the tests of the HTML page share."""

import pytest
from browser import CHROMIUM, Browser
from support import gpuwhy, plain_build_only

needs_chromium = [plain_build_only, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def open_page(*arguments, phone=False):
        browser.resize(390 if phone else 1240, phone)
        gpuwhy(*arguments, "-o", tmp_path / "page.html")
        browser.open(tmp_path / "page.html")
        return browser

    yield open_page
    assert browser.heard("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded") == []
    requests = [event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "page.html").as_uri()]


def each(page, selector, member="textContent"):
    return page.evaluate(f"[...document.querySelectorAll(`{selector}`)].map((node) => node.{member})")


def act(page, selector, action="click()"):
    page.evaluate(f"document.querySelector(`{selector}`).{action}")

"""The dashboard in Chromium. The stack's clock is stopped, and the page's can be wound on."""

import shutil

import pytest

from browsers import broken, ran
from dashboards import serving


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def server(stack):
    with serving(stack) as running:
        yield running


@pytest.fixture
def page(browser, server):
    """In a browser that has opened this run's link."""
    ran.clear(), broken.clear()
    secret = {
        "origin": server.url,
        "localStorage": [{"name": "erelong-secret", "value": server.secret}],
    }
    with browser.new_context(base_url=server.url, storage_state={"origins": [secret]}) as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(60_000)
        page.clock.install()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Failed to load" in line.text or problems.append(line.text))
        yield page
        assert problems == []

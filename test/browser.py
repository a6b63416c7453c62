"""Opens a report in Chromium, with no network, as a user's double click does."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
PROGRAM = next(filter(None, map(shutil.which, NAMES)), None)
DESKTOP = {"viewport": {"width": 1440, "height": 1100}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=PROGRAM, args=["--disable-gpu"])


@contextmanager
def opened(browser, path, device=DESKTOP):
    """Yields the page once it is drawn. Any error or request for another file fails."""
    faults, address = [], path.resolve().as_uri()
    with browser.new_context(offline=True, **device) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda sent: _is_own(sent.url, address) or faults.append(sent.url[:80]))
        try:
            page.goto(address, timeout=120_000)
            page.wait_for_selector("body[data-ready-ms]", timeout=120_000)
            yield page
        finally:
            assert not faults


def _is_own(url, address):
    """A blob is in the page's own memory."""
    return url == address or url.startswith("blob:")

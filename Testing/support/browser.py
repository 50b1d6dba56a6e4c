"""Opens HTML files in a real browser."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def launch_chromium():
    """Launch Chromium offline, or skip the test if it is not installed.

    Yields:
        A function that opens a file path in a new page, with Playwright's `new_page` options.

    Raises:
        AssertionError: On exit, if a page logged an error or requested a URL other than a file or blob.
    """
    executable_path = shutil.which("chromium")
    if executable_path is None:
        pytest.skip("chromium was not found on PATH.")
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path)

        def open_file(path, **options):
            page = browser.new_page(offline=True, **options)
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or errors.append(request.url))
            page.goto(path.as_uri())
            return page

        yield open_file
        browser.close()
    assert errors == []

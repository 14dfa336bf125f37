"""A real browser, which can reach nothing but this machine."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.monitor.scraping import program

PATIENCE_MILLISECONDS = 180_000

expect.set_options(timeout=PATIENCE_MILLISECONDS)


@contextmanager
def chromium():
    path = program("chromium", "Chromium")
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[loopback_only])

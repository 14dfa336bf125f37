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


def tap(page, target, times=1):
    """Touch the middle of a locator, as a finger does. The page's context needs `has_touch`."""
    middle = _middle(target)
    _touch(page, *[[middle]] * times)


def swipe(page, target, pixels):
    """Move a finger up from the middle of a locator, which scrolls the page down."""
    x, y = _middle(target)
    _touch(page, [(x, y - pixels * step / 10) for step in range(11)])


def _middle(target):
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def _touch(page, *strokes):
    session = page.context.new_cdp_session(page)
    for stroke in strokes:
        for step, (x, y) in enumerate(stroke):
            event = {"type": "touchMove" if step else "touchStart"}
            session.send("Input.dispatchTouchEvent", event | {"touchPoints": [{"x": x, "y": y}]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()

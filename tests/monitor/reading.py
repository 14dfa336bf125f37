"""How tests read the live page and the report."""

import time

from playwright.sync_api import expect


def lines(page, chart):
    return page.locator(f"#{chart} .trace path.js-line")


def tile(page, name):
    return page.locator("#tiles div", has=page.get_by_text(name, exact=True)).locator("dd").first


def keep_fresh(status):
    """However slow the machine, the page does not take the latest figures for stale."""
    status.updated = time.time() + 3600


def is_stale(page):
    expect(page.locator("#stale")).to_be_in_viewport()
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")


def notes(page, name):
    return page.locator(f'#tiles [data-key="{name}"] dd + dd')

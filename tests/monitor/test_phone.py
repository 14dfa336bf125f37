"""The live page and the report on a phone, with real touch events."""

import pytest
from playwright.sync_api import expect

from tests.evaluation.outcomes import evaluated, noisy_rows
from tests.monitor.browser import swipe, tap
from tests.monitor.reading import keep_fresh, lines

SCREEN = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


@pytest.fixture(params=["live", "report"])
def page(request, status, url, visit, report):
    figures = evaluated(noisy_rows(3000, [f"class_{n}" for n in range(150)])).figures()
    status.update(figures)
    keep_fresh(status)
    page = visit(url) if request.param == "live" else report(figures)
    expect(lines(page, "throughput").or_(lines(page, "rolling")).first).to_be_attached()
    return page


def test_a_swipe_on_any_chart_scrolls_and_a_tap_gives_its_values(page):
    tap(page, page.locator("#estimate"))
    expect(page.locator("#estimate .hoverlayer")).to_contain_text("on labels")
    charts = page.locator(".chart:visible").all()
    assert len(charts) >= 4
    for chart in charts:
        chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
        before = page.evaluate("scrollY")
        swipe(page, chart, 100)
        page.wait_for_function("before => scrollY > before + 50", arg=before)


def test_the_routable_table_comes_early_and_the_headings_suit_a_finger(page):
    assert page.locator("#routable").bounding_box()["y"] < SCREEN["viewport"]["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= SCREEN["viewport"]["width"]
    for heading in page.locator("#classes th button").all():
        expect(heading).to_have_css("font-size", "12px")
        box = heading.bounding_box()
        assert min(box["width"], box["height"]) >= 40

    tap(page, page.get_by_role("button", name="recall"))
    expect(page.locator("#classes th[aria-sort]")).to_have_text("recall")
    tap(page, page.locator("#classes td button").first)
    expect(page.locator("#classes .details")).to_be_visible()

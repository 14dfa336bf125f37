"""What the top of the live page and of the report says, in a real browser."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from streamclf.evaluation import ModelStatus
from tests.evaluation.outcomes import Row, count_in, evaluated, noisy_rows, unlabelled
from tests.monitor.reading import keep_fresh, notes, tile

HEADLINE = "Estimated error"
RIGHT, WRONG = Row(("a",), ("a",), 0.99), Row(("b",), ("a",), 0.99)


@pytest.fixture(params=["live", "report"])
def show(request, status, url, visit, report):
    def live(figures):
        status.update(figures)
        keep_fresh(status)
        return visit(url)

    return live if request.param == "live" else report


def test_the_lead_over_the_named_baselines_is_beside_the_headline(show):
    figures = evaluated(noisy_rows(900)).figures()
    page, name = show(figures), "Lead over baselines"
    errors = {name: each.error_rate for name, each in figures.baselines.items()}
    lead = 100 * (min(errors.values()) - figures.served.error_rate)
    expect(tile(page, name)).to_have_text(f"{lead:.1f} points")
    expect(notes(page, name)).to_have_text([f"{n} errs {e:.1%}" for n, e in errors.items()])
    expect(notes(page, name).last).to_be_in_viewport(ratio=1)
    headline, beside = tile(page, HEADLINE).bounding_box(), tile(page, name).bounding_box()
    assert beside["y"] == headline["y"]
    assert 0 < beside["x"] - headline["x"] - headline["width"] < 60


def test_a_model_that_trails_a_baseline_is_shown_to(report):
    page = report(evaluated([Row(("a",), ("b",))] * 100).figures())
    expect(tile(page, "Lead over baselines")).to_contain_text("−")
    expect(tile(page, "Lead over baselines")).to_have_class("bad")


@pytest.mark.parametrize("gesture", ["double click", "select all", "endless press"])
def test_the_headline_follows_whatever_the_reader_does_to_it(status, url, visit, gesture):
    evaluation = evaluated([RIGHT] * 1000)
    status.update(evaluation.figures())
    page = visit(url)
    tile(page, HEADLINE).hover(position={"x": 10, "y": 15})
    if gesture == "double click":
        tile(page, HEADLINE).dblclick(position={"x": 10, "y": 15})
    elif gesture == "select all":
        page.keyboard.press("Control+a")
    else:
        page.mouse.down()
    assert gesture == "endless press" or page.evaluate("getSelection().toString()")
    status.update(count_in(evaluation, [WRONG] * 1000).figures())
    expect(tile(page, HEADLINE)).to_have_text("100.0%")


def test_the_headline_is_judged_against_the_target_however_long_the_error_lasts(status, url, visit):
    figures = evaluated([RIGHT, WRONG] * 5000).figures()
    page = visit(url)
    for target, tone, note in [
        (0.95, "bad", "far over the 5% target"),
        (0.555, "warn", "over the 44.5% target"),
        (0.4, "", "within the 60% target"),
    ]:
        status.update(replace(figures, status=ModelStatus(target_precision=target)))
        expect(notes(page, HEADLINE).last).to_have_text(note)
        expect(tile(page, HEADLINE)).to_have_text("50.0%")
        expect(tile(page, HEADLINE)).to_have_class(tone)
        expect(tile(page, "Without review")).to_have_class(tone)


def test_a_scorer_shows_nothing_that_needs_labels_and_does_not_ask_for_them(status, url, visit):
    status.update(evaluated(unlabelled(noisy_rows(1000))).figures())
    page = visit(url)
    expect(page.locator("#notice")).to_contain_text("No label has come for 1,000 documents")
    status.model_published(1.0)
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.locator("#tiles dt")).to_have_text([HEADLINE, "Without review", "Documents"])
    expect(page.locator("#classes")).to_be_hidden()


def test_the_page_names_checked_classes_reasons_for_review_and_a_program_as_judge(show):
    figures = evaluated([RIGHT] * 199 + [Row(("<b>rare",), ("a",))]).figures()
    common, rare = figures.by_class.classes
    unknown = replace(rare, precision=None, recall=None, f1=None)
    by_class = replace(figures.by_class, classes=[common, unknown])
    page = show(
        replace(
            figures,
            status=ModelStatus(checked_classes=["<b>rare"]),
            judged_by_programs=True,
            review_reasons={"audit": 4, "unsure": 30, "novel": 0},
            by_class=by_class,
            recent_by_class=by_class,
        )
    )
    expect(page.locator("#notice")).to_contain_text("Under check: \u2068<b>rare\u2069.")
    expect(page.locator("#notice")).to_contain_text("agreement with a program")
    expect(tile(page, "Estimated disagreement")).to_be_visible()
    expect(page.locator("#reasons td")).to_have_text(
        ["unsure", "30", "15.0%", "audit", "4", "2.0%"]
    )
    cells = page.locator("#classes tbody tr").last.locator("td")
    expect(cells).to_have_text(["<b>rareunder check", "1", "too few labels"])

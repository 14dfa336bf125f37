"""Rules and segments on the page."""

from msgspec.structs import replace
from playwright.sync_api import expect

from streamclf.evaluation import ModelStatus
from streamclf.evaluation.figures import RuleFigures, SegmentFigures
from tests.evaluation.outcomes import evaluated, noisy_rows
from tests.monitor.scraping import AWKWARD_NAMES


def test_the_page_has_tables_of_segments_and_rules_only_if_there_are_any(status, url, visit):
    figures, name = (
        evaluated(noisy_rows(100)).figures(ModelStatus(segment_field="lang")),
        AWKWARD_NAMES[1],
    )
    status.update(figures)
    page = visit(url)
    expect(page.locator("#reasons")).not_to_be_empty()
    expect(page.locator("#segments-section:visible, #rules-section:visible")).to_have_count(0)

    segment = SegmentFigures(name, 1200, 90, 0.1, 0.5, 0.9, 0.25, 0.96, 0.8)
    status.update(replace(figures, segments=[segment], rules=[RuleFigures(name, 7, 0, None)]))
    expect(page.locator("#segments td")).to_have_text([name, "1,200", "75.0%", "96.0%"])
    expect(page.locator("#rules td")).to_have_text([name, "7", "0", "–"])

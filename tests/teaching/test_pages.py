"""The teacher's record, as a real browser shows it."""

from playwright.sync_api import expect

from tests.http.clients import Served
from tests.http.reviewers import Reviewer
from tests.kafka.deployment import LIGHT
from tests.monitor.browser import chromium
from tests.teaching.stand_in import StandIn
from tests.teaching.test_service import first_word, tickets


def test_the_pages_show_the_teachers_record_with_class_names_as_text(tmp_path):
    (classes := tmp_path / "classes.txt").write_text("billing\n<b>login</b>\n")
    with (
        StandIn(first_word) as teacher,
        Served(tmp_path, *LIGHT, "--classes", classes, *teacher.flags) as served,
        chromium() as browser,
    ):
        served.start("--teacher-budget", "30/h").post("/documents", tickets(120))
        served.process.reaches("model_version", 30)
        served.post("/labels", {"id": "t119", "label": "<b>login</b>", "labelled_by": "ana"})

        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{served.process.port}/")
        record = page.locator("#teacher-record")
        expect(record).to_contain_text("30 answers, of which 0 were mended. People checked 1")
        expect(record).to_contain_text("billing was really <b>login</b>")
        expect(page.locator("#notice")).to_contain_text("The teacher's budget is spent")
        expect(page.locator("#alone .scatterlayer .trace")).to_have_count(1)
        # Few documents went to the teacher, but the model has answered none alone.
        assert set(page.evaluate("byId('alone').data[0].y")) == {0}

        page.goto(f"{served.url}/review#view=overview")
        Reviewer(page).sign_in("ana")
        expect(page.locator("#teacher-summary")).to_contain_text("checked 1 of the teacher's 30")
        expect(page.locator("#by-confusion tr > *")).to_have_text(["billing", "<b>login</b>", "1"])
        page.click("#list-doubted")
        expect(page.locator("#past")).to_contain_text("which no person has checked")

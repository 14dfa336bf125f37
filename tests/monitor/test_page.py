"""The live page and the report, in a real browser."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from streamclf.evaluation import Evaluation, ModelStatus
from streamclf.records import Drift
from streamclf_connectors.monitor.page import View, render
from streamclf_connectors.monitor.server import serve
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import Health
from tests.evaluation.outcomes import LEARNERS, Row, count_in, evaluated, noisy_rows
from tests.monitor.scraping import AWKWARD_NAMES, program

SPELLED_OUT = [name.replace("\n", r"\n").replace("\x1b", r"\u001b") for name in AWKWARD_NAMES]

PATIENCE_MILLISECONDS = 180_000

expect.set_options(timeout=PATIENCE_MILLISECONDS)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "Chromium")
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=[loopback_only])
        context = launched.new_context(viewport={"width": 1360, "height": 900})
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        yield context


@pytest.fixture
def visit(url, browser):
    """Open an address. Any console error, dialog or request for another place fails the test."""
    page, faults = browser.new_page(), []

    def go(address):
        def check(request):
            if not request.url.startswith((address, "data:")):
                faults.append(request.url)

        page.on("request", check)
        page.goto(address)
        return page

    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield go
    page.close()
    assert faults == []


@pytest.fixture
def report(visit, tmp_path):
    def open_report(figures, title="tickets.csv", terms=None):
        path = tmp_path / "report.html"
        path.write_bytes(render(View(title=title, figures=figures, terms=terms or {}, seconds=2.0)))
        return visit(path.as_uri())

    return open_report


def lines(page, chart):
    return page.locator(f"#{chart} .trace path.js-line")


def tile(page, name):
    return page.locator("#tiles div", has=page.get_by_text(name, exact=True)).locator("dd").first


def test_the_live_page_draws_its_charts_and_follows_the_stream(status, url, visit):
    page = visit(url)
    expect(page.locator("#notice")).to_contain_text("No figures yet")

    evaluation = Evaluation(LEARNERS)
    status.update(evaluation.figures())
    expect(tile(page, "Rolling error")).to_have_text("–")

    status.update(count_in(evaluation, noisy_rows(500)).figures())
    expect(tile(page, "Documents")).to_have_text("500")
    expect(lines(page, "rolling")).to_have_count(5)
    drawn = lines(page, "rolling").last.get_attribute("d")

    evaluation.drifted(Drift(600, 0.2, 0.9), document=600, labelled=600)
    status.update(count_in(evaluation, [Row(("a",), ("b",))] * 1000).figures())
    status.lag({"documents": 1200, "labels": 34})
    status.health = lambda: Health(ready=False, detail="the broker is away")
    expect(tile(page, "Rolling error")).to_have_text("100.0%")
    expect(tile(page, "Lag")).to_have_text("1,234")
    expect(page.locator("#state")).to_have_text("the broker is away")
    expect(page.locator("#rolling .annotation-text")).to_have_text("drift")
    expect(page.locator("#confusions tbody tr").first.locator("bdi")).to_have_text(["a", "b"])
    expect(lines(page, "throughput")).to_have_count(2)
    assert lines(page, "rolling").last.get_attribute("d") != drawn


def test_the_live_page_says_so_when_its_process_is_gone(status, browser):
    with browser.new_page() as page:
        with serve(status, MonitorSettings(metrics_port=0)) as url:
            page.goto(url)
            expect(page.locator("#state")).to_have_text("running")
        expect(page.locator("#state")).to_contain_text("these figures are old")


@pytest.mark.parametrize("classes", [2, 77])
def test_the_report_draws_every_view_and_fits_any_screen(report, classes):
    names = [f"a_rather_long_name_for_class_number_{number}" for number in range(classes)]
    figures = evaluated(noisy_rows(3000, names)).figures(ModelStatus(weights={"knn": 1.0}))
    page = report(figures, terms={name: ["refund", "late"] for name in names})
    charts = {"rolling": 5, "learning": 5, "calibration": 2, "coverage": 1, "throughput": 2}
    for chart, count in charts.items():
        expect(lines(page, chart)).to_have_count(count)
    expect(tile(page, "Error")).to_have_text(f"{figures.served.error_rate:.1%}")
    expect(page.locator("#classes tbody tr")).to_have_count(classes)
    expect(page.locator("#terms dt")).to_have_count(classes)
    for width in (1360, 390):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_a_learner_can_be_hidden_and_the_weakest_class_put_first(report):
    page = report(evaluated([*noisy_rows(500), Row(("weak",), ("a",))]).figures())
    page.get_by_role("button", name="knn").click()
    expect(lines(page, "rolling")).to_have_count(4)
    page.get_by_role("button", name="recall").click()
    expect(page.locator("#classes bdi").first).to_have_text("weak")


def test_the_report_of_a_stream_with_no_labels_shows_no_error(report):
    page = report(Evaluation(LEARNERS).figures())
    expect(tile(page, "Error")).to_have_text("–")
    assert "NaN" not in page.inner_text("body")


def test_the_report_of_a_sorted_stream_warns_of_it(report):
    page = report(evaluated(sorted(noisy_rows(300))).figures())
    expect(page.locator("#notice")).to_contain_text("--shuffle")


def test_awkward_names_stay_text_on_the_live_page(status, url, visit):
    status.title = AWKWARD_NAMES[0]
    status.update(evaluated(noisy_rows(300, AWKWARD_NAMES)).figures())
    page = visit(url)
    expect(page.locator("#title")).to_have_text(AWKWARD_NAMES[0])
    assert sorted(page.locator("#classes bdi").all_text_contents()) == sorted(SPELLED_OUT)
    assert set(page.locator("#confusions bdi").all_text_contents()) <= set(SPELLED_OUT)


def test_awkward_names_stay_text_in_the_report_of_a_real_replay(streamclf, visit, tmp_path):
    corpus, report = tmp_path / "<b>&.jsonl", tmp_path / "report.html"
    documents = [
        {"text": f"word{number} about topic{number}", "label": name}
        for number, name in enumerate(AWKWARD_NAMES)
    ]
    corpus.write_text("".join(f"{json.dumps(each)}\n" for each in documents * 20))
    streamclf("replay", corpus, "--learner", "perceptron", "--report", report)
    page = visit(report.as_uri())
    expect(page.locator("#title")).to_contain_text("<b>&.jsonl")
    for place in ("#classes bdi", "#terms dt"):
        assert sorted(page.locator(place).all_text_contents()) == sorted(SPELLED_OUT)
    assert page.locator("main img, main script").count() == 0
    assert "word0 about topic0" not in report.read_text()

"""The live page and the report, in a real browser."""

import json
import re
import sys
import time
from statistics import fmean
from subprocess import DEVNULL, PIPE, Popen

import pytest
from playwright.sync_api import expect

from deploy.kafka.broker import free_ports
from streamclf.evaluation import Evaluation, ModelStatus
from streamclf.messages import encode
from streamclf.records import Document, Drift, Label
from streamclf.service.health import Health
from streamclf_connectors.monitor.server import serve
from streamclf_connectors.monitor.settings import MonitorSettings
from streamclf_connectors.monitor.status import Rate
from tests.evaluation.outcomes import (
    LEARNERS,
    Row,
    count_in,
    evaluated,
    noisy_rows,
    reviewed_only,
    unlabelled,
)
from tests.monitor.reading import is_stale, keep_fresh, lines, tile
from tests.monitor.scraping import AWKWARD_NAMES, eventually, fetch
from tests.streams import tickets

SPELLED_OUT = [name.replace("\n", r"\n").replace("\x1b", r"\u001b") for name in AWKWARD_NAMES]


def test_the_live_page_draws_its_charts_and_follows_the_stream(status, url, visit):
    page = visit(url)
    expect(page.locator("#notice")).to_contain_text("No figures yet")

    evaluation = Evaluation(LEARNERS)
    status.update(evaluation.figures())
    expect(tile(page, "Error on labels")).to_have_text("–")

    status.update(count_in(evaluation, noisy_rows(500)).figures())
    expect(tile(page, "Documents")).to_have_text("500")
    expect(lines(page, "rolling")).to_have_count(5)
    drawn = lines(page, "rolling").last.get_attribute("d")

    evaluation.drifted(Drift(600, 0.2, 0.9), document=600, labelled=600)
    status.update(count_in(evaluation, [Row(("a",), ("b",))] * 1000).figures())
    keep_fresh(status)
    status.lag({"documents": 1200, "labels": 34})
    status.health = lambda: Health(ready=False, detail="the broker is away")
    expect(tile(page, "Error on labels")).to_have_text("100.0%")
    expect(tile(page, "Lag")).to_have_text("1,234")
    expect(page.locator("#state")).to_have_text("the broker is away")
    expect(page.locator("#rolling .annotation-text")).to_have_text("drift")
    expect(page.locator("#estimate .annotation-text")).to_have_text("drift")
    expect(page.locator('[data-key="Drifts"]')).to_contain_text("last at document 600")
    expect(page.locator("#confusions tbody tr").first.locator("bdi")).to_have_text(["a", "b"])
    expect(lines(page, "throughput")).to_have_count(2)
    assert lines(page, "rolling").last.get_attribute("d") != drawn


def test_the_whole_page_looks_stale_when_a_gateway_answers_or_the_process_is_gone(status, browser):
    rows = noisy_rows(300)
    with browser.new_page() as page:
        with serve(status, MonitorSettings(metrics_port=0)) as url:
            status.update(evaluated(rows).figures())
            keep_fresh(status)
            page.goto(url)
            for code in (503, 200):
                expect(page.locator("#state")).to_have_text("running")
                expect(page.locator("#stale")).to_be_hidden()
                page.route(
                    "**/view.json", lambda it, _, code=code: it.fulfill(status=code, json={})
                )
                is_stale(page)
                page.unroute("**/view.json")
            expect(page.locator("#stale")).to_be_hidden()
        page.locator("#classes").scroll_into_view_if_needed()
        is_stale(page)
        expect(page.locator("#stale")).to_contain_text("does not answer")


def test_a_loop_that_stops_reporting_shows_no_throughput_no_lag_and_the_age(status, url, visit):
    status.update(evaluated(noisy_rows(300)).figures())
    status.throughput, status.updated = (Rate(1, 59, 59),), time.time() - 200
    status.lag({"documents": 0})
    page = visit(url)
    is_stale(page)
    expect(page.locator("#stale")).to_contain_text(re.compile(r"are \d min old"))
    expect(page.locator('[data-key="Documents"] dd')).to_have_text(["300", "0 a second"])
    expect(tile(page, "Lag")).to_have_text("unknown")


def test_a_replay_on_an_idle_pipe_shows_all_that_it_read_and_no_throughput(browser):
    [port] = free_ports(1)
    replay = ["replay", "-", "--learner=perceptron", f"--metrics-port={port}"]
    command = [sys.executable, "-m", "streamclf", *replay]
    with Popen(command, stdin=PIPE, stdout=DEVNULL) as process, browser.new_page() as page:
        process.stdin.write(b"".join(encode(each, False) + b"\n" for each in tickets(300)))
        process.stdin.flush()
        eventually(lambda: fetch(f"http://127.0.0.1:{port}/healthz"))
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator('[data-key="Documents"] dd')).to_have_text(["300", "0 a second"])
        expect(page.locator('[data-key="Error on labels"]')).to_contain_text(" s ago")


def test_with_labels_on_reviewed_documents_alone_the_headline_is_of_all_documents(report):
    rows = noisy_rows(6000)
    page = report(evaluated(reviewed_only(rows)).figures())
    truth = 100 * fmean(row.truth != row.served for row in rows)
    estimate, on_labels = (
        float(tile(page, name).inner_text()[:-1]) for name in ("Estimated error", "Error on labels")
    )
    assert abs(estimate - truth) < 2.5 < 30 < on_labels - truth
    routable = evaluated(rows).figures().traffic.routable[1].coverage
    cells = page.locator("#routable tbody tr").nth(1).locator("td").all_inner_texts()
    assert cells[0] == "95%"
    assert float(cells[1][:-1]) == pytest.approx(100 * routable, abs=10)


def test_the_page_says_when_labels_have_stopped_and_the_input_has_changed(status, url, visit):
    evaluation = evaluated([Row(("a",), ("a",), 0.99)] * 4000)
    status.update(count_in(evaluation, unlabelled(noisy_rows(1000), novelty=0.99)).figures())
    page = visit(url)
    expect(page.locator("#notice")).to_contain_text("The input has changed")
    expect(page.locator("#notice")).to_contain_text("No label has come for 1,000 documents")
    expect(tile(page, "Estimated error")).to_have_class("bad")
    expect(tile(page, "Error on labels")).to_have_text("0.0%")
    expect(lines(page, "input")).not_to_have_count(0)


def test_a_refresh_loses_no_selection_click_or_key_press(status, url, visit):
    evaluation = evaluated([Row(("a",), ("b",))] * 20 + [Row(("b",), ("b",))] * 10)
    status.update(evaluation.figures())
    page = visit(url)

    def refresh():
        """The other class becomes the commonest, so the rows would change places."""
        figures = evaluation.figures()
        rarer = (figures.by_class.classes[1].name,)
        status.update(count_in(evaluation, [Row(rarer, rarer)] * 50).figures())
        keep_fresh(status)
        return f"{figures.documents + 50}"

    opener = page.locator("#classes").get_by_role("button", name="a", exact=True)
    opener.locator("bdi").select_text()
    expect(tile(page, "Documents")).to_have_text(refresh())
    assert page.evaluate("getSelection().toString()") == "a"

    opener.focus()
    page.keyboard.down("Space")
    expect(tile(page, "Documents")).to_have_text(refresh())
    page.keyboard.up("Space")
    expect(opener).to_have_attribute("aria-expanded", "true")

    opener.hover()
    page.mouse.down()
    refresh()
    for _ in range(2):
        with page.expect_response("**/view.json"):
            pass
    page.mouse.up()
    expect(opener).to_have_attribute("aria-expanded", "false")


def test_a_reload_does_not_fetch_the_page_again_and_the_name_is_not_doubled(status, url, browser):
    status.title = "streamclf"
    with browser.new_page() as page:
        page.goto(url)
        page.reload()
        assert page.evaluate("performance.getEntriesByType('navigation')[0].transferSize") < 2000
        expect(page.locator("#state")).to_have_text("running")
        expect(page.locator("h1")).to_have_text("streamclf")


@pytest.mark.parametrize("classes", [2, 77])
def test_the_report_draws_every_view_and_fits_any_screen(report, classes):
    names = [f"a_rather_long_name_for_class_number_{number}" for number in range(classes)]
    figures = evaluated(noisy_rows(3000, names)).figures(ModelStatus(weights={"knn": 1.0}))
    page = report(figures, terms={name: ["refund", "late"] for name in names})
    charts = {"rolling": 5, "learning": 5, "calibration": 2, "coverage": 1, "throughput": 2}
    for chart, count in (charts | {"estimate": 3}).items():
        expect(lines(page, chart)).to_have_count(count)
    expect(tile(page, "Error on labels")).to_have_text(f"{figures.served.error_rate:.1%}")
    expect(page.locator("#classes tbody tr")).to_have_count(classes)
    expect(page.locator("#terms dt")).to_have_count(classes)
    for width in (1920, 1024, 320):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
        cut = "cells => cells.filter((cell) => cell.scrollWidth > cell.clientWidth + 1).length"
        assert page.locator("td.name").evaluate_all(cut) == 0
        assert page.locator("#classes td.name").first.bounding_box()["width"] > 80


def test_a_learner_can_be_hidden_and_the_weakest_class_put_first(report):
    page = report(evaluated([*noisy_rows(500), Row(("weak",), ("a",))]).figures())
    page.get_by_role("button", name="knn").click()
    expect(lines(page, "rolling")).to_have_count(4)
    page.get_by_role("button", name="recall").click()
    expect(page.locator("#classes bdi").first).to_have_text("weak")
    expect(page.locator("#classes tbody tr").first.locator(".weak")).to_have_text(["0.0%", "0.00"])
    page.get_by_role("button", name="recall").click()
    expect(page.locator("#classes bdi").last).to_have_text("weak")


def test_a_list_of_confusions_says_how_many_it_leaves_out(report):
    # Commoner confusions of the same classes keep the rare ones out of the page's data.
    others = "abcdefghijklmn"
    common = [Row((a,), (b,)) for a in others for b in others if a != b]
    rare = [Row(("rare",), (name,)) for name in others] + [Row((n,), ("rare",)) for n in "abcdefg"]
    page = report(evaluated(2 * common + rare).figures())
    page.get_by_role("button", name="rare").click()
    expect(page.locator(".details li")).to_have_count(12)
    expect(page.locator(".details .more")).to_have_text(["and 8 more", "and 1 more"])
    expect(page.locator("#confusions .more")).to_have_text(f"and {len(common + rare) - 10} more")


@pytest.mark.parametrize("letter", ["x", "退"])
def test_a_long_class_name_leaves_the_input_chart_in_view(report, letter):
    page = report(evaluated(noisy_rows(500, [f"{letter * 197}end", "b"])).figures())
    chart = page.locator("#input")
    chart.hover()
    box = chart.locator(".hoverlayer .legend")
    expect(box).to_contain_text(re.compile(f"{letter}…{letter}+end"))
    assert box.bounding_box()["width"] < 0.6 * chart.bounding_box()["width"]
    assert page.locator("#input-legend").bounding_box()["height"] < 50


def test_a_refresh_lays_the_page_out_no_more_often_for_1000_classes_than_for_10(status, url, visit):
    page = visit(url)
    profiler = page.context.new_cdp_session(page)
    profiler.send("Performance.enable")

    def layouts():
        metrics = profiler.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "LayoutCount")

    def layouts_in_a_refresh(classes):
        names = [f"class_{number}" for number in range(classes)]
        evaluation = evaluated([Row((name,), (name,)) for name in names])
        status.update(evaluation.figures())
        keep_fresh(status)
        expect(page.locator("#classes tbody tr")).to_have_count(min(classes, 100))
        page.locator("#classes bdi").first.select_text()
        before = layouts()
        listed = sorted(names)[:100]  # So that the rows stay, and their cells change.
        status.update(count_in(evaluation, noisy_rows(2000, listed)).figures())
        expect(tile(page, "Documents")).to_have_text(f"{classes + 2000:,}")
        return layouts() - before

    few = layouts_in_a_refresh(10)
    # A slow machine may fit another refresh in. A layout for each changed cell would be hundreds.
    assert 0 < layouts_in_a_refresh(1000) < few + 100
    expect(page.locator("#classes .more")).to_have_text("and 900 more")
    page.get_by_label("Find a class").fill("CLASS_999")
    expect(page.locator("#classes bdi")).to_have_text(["class_999"])


def test_a_class_opens_to_its_own_confusions_however_rare_they_are(report):
    rows = [*noisy_rows(3000, "abcdefgh"), Row(("weak",), ("a",)), Row(("b",), ("weak",))]
    page = report(evaluated(rows).figures())
    page.get_by_role("button", name="weak").click()
    expect(page.locator("#classes .details li")).to_have_text(["1 × a", "1 × b"])


def test_the_report_of_a_stream_with_no_labels_shows_no_error(report):
    page = report(Evaluation(LEARNERS).figures())
    expect(tile(page, "Error on labels")).to_have_text("–")
    expect(page.locator("#confusions")).to_have_text("No labels so far.")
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


def test_on_request_the_report_shows_mistakes_and_their_text_stays_text(streamclf, visit, tmp_path):
    corpus, report = tmp_path / "tickets.jsonl", tmp_path / "report.html"
    text = "</script><img src=x onerror=alert(1)> login1 login2"
    records = [*tickets(300), Document("odd", text), Label("odd", ("rare",))]
    corpus.write_bytes(b"".join(encode(each, False) + b"\n" for each in records))
    streamclf("replay", corpus, "--learner=perceptron", "--report", report, "--report-examples=1")
    page = visit(report.as_uri())
    page.get_by_role("button", name="rare").click()
    expect(page.locator("blockquote > bdi")).to_have_text([text])

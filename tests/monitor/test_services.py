"""The live page of a real `serve`, and of a `run` whose broker hangs."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.http.clients import Client, Served
from tests.kafka.deployment import LIGHT, Deployment, messages, unlabelled, write_corpus
from tests.kafka.process import Process
from tests.monitor.reading import is_stale, notes, tile
from tests.monitor.scraping import fetch


@pytest.fixture
def page(browser):
    with browser.new_page() as opened:
        yield opened


def live_page_of(process):
    return f"http://127.0.0.1:{process.port}/"


def test_a_warm_service_says_that_no_label_has_come_and_after_a_restart_when_one_did(
    streamclf, page, tmp_path
):
    tickets, warm = messages(400), tmp_path / "warm"
    corpus = write_corpus(tmp_path / "tickets.jsonl", tickets[:200])
    streamclf("replay", corpus, *LIGHT, "--state", warm)
    with Served(tmp_path, *LIGHT, "--window", 100) as served:
        served.start("--adopt-model", warm).post("/documents", unlabelled(tickets[200:]))
        page.goto(live_page_of(served.process))
        expect(page.locator("#notice")).to_contain_text("No label has come for 200 documents")

        before = time.time()
        served.post("/labels", {"id": tickets[-1]["id"], "label": tickets[-1]["label"]})
        expect(page.locator("#notice")).not_to_contain_text("No label has come")
        expect(notes(page, "Error on labels")).to_have_text(re.compile(r"last label \d+ s ago"))
        after = time.time()

        # After the kill the label is recovered from the log, and after the stop from a checkpoint.
        for end in (Process.kill, Process.stop):
            end(served.process)
            page.goto(live_page_of(served.start().process))
            expect(notes(page, "Error on labels")).to_have_text(re.compile(r"\d+ (s|min) ago"))
            assert before - 0.01 <= served.process.metric("last_label_timestamp_seconds") <= after


def test_the_page_says_that_the_broker_hangs_and_follows_again_afterwards(
    own_broker, page, tmp_path
):
    [node], tickets, api = own_broker.nodes, messages(300), Client()
    with Deployment(own_broker.address(), "page", tmp_path) as made:
        url = live_page_of(made.run(*LIGHT, *api.flags).ready())
        made.send("documents", tickets[:200])
        page.goto(url)
        expect(tile(page, "Documents")).to_have_text("200")
        expect(tile(page, "Lag")).to_have_text("0")
        node.freeze()
        try:
            is_stale(page)
            page.reload()  # A visitor who comes during the outage learns the same.
            is_stale(page)
            expect(page.locator("#stale")).to_contain_text("has finished no batch")
            expect(page.locator("#state")).not_to_have_class("good")
            expect(notes(page, "Documents")).to_have_text("0 a second")
            expect(tile(page, "Lag")).to_have_text("unknown")
            expect(page.locator("#review-link")).to_have_attribute("href", f"{api.url}/review")
            assert [fetch(url + path)[0] for path in ("readyz", "metrics")] == [503, 200]
            tile(page, "Documents").dblclick(position={"x": 10, "y": 15})
        finally:
            node.thaw()
        made.send("documents", tickets[200:])
        expect(tile(page, "Documents")).to_have_text("300")
        expect(page.locator("#stale")).to_be_hidden()
        expect(page.locator("#state")).to_have_class("good")

"""The review page, in a real browser."""

from collections import Counter

import pytest
from playwright.sync_api import expect

from streamclf import KeptExamples
from tests.http.clients import TOKEN, Client, Served
from tests.kafka.deployment import LIGHT, messages, unlabelled
from tests.kafka.process import Process
from tests.monitor.browser import PATIENCE_MILLISECONDS, chromium

TICKETS = messages(2000)[:400]
TRUTH = {each["id"]: each["label"] for each in TICKETS}
MARKUP = '<img src=x onerror="alert(1)"></script><b>bold</b> $& (a+'


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


class Reviewer:
    def __init__(self, page):
        self.page = page

    def sign_in(self, name, token=TOKEN):
        self.page.get_by_label("Your name").fill(name)
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")
        return self

    @property
    def shown(self):
        """The id of the document on the page, once it has settled."""
        expect(self.page.locator("#card[aria-busy=false]")).to_be_visible()
        return self.page.inner_text("#id")

    @property
    def choices(self):
        assert self.shown
        return self.page.locator(".choice .class").all_inner_texts()

    def press(self, *keys):
        for key in keys:
            self.page.wait_for_selector("#card[aria-busy=false]", state="attached")
            self.page.keyboard.press(key)

    def search(self, words):
        self.press("/")
        self.page.keyboard.type(words)

    def sees(self, words):
        expect(self.page.get_by_text(words).locator("visible=true").first).to_be_visible()


@pytest.fixture
def visit(browser):
    """Open the page as a new person. A script error, dialog or outside request fails the test."""
    contexts, faults = [], []

    def go(api, fragment="", **device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.on("request", lambda r: r.url.startswith(api.url) or faults.append(r.url))
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(f"{api.url}/review{fragment}")
        return Reviewer(page)

    yield go
    for context in contexts:
        context.close()
    assert not faults


def labelled_by(state, name):
    found = (each for each in KeptExamples(state) if each.get("labelled_by") == name)
    return {each["id"]: each.get("labels", each.get("label")) for each in found}


def label_fifty_and_undo_one(ana):
    """By each way that the keyboard has. Returns the labels that stand."""
    given, ways = {}, Counter()
    for _ in range(50):
        id, choices = ana.shown, ana.choices
        given[id] = TRUTH[id]
        if len(given) % 7 == 0 or TRUTH[id] not in choices:
            ana.search(TRUTH[id][:4].upper())
            way, key = "search", "Enter"
        elif place := choices.index(TRUTH[id]):
            way, key = "digit", str(place + 1)
        else:
            way, key = "accept", "Enter"
        ana.press(key)
        ways[way] += 1
    assert (len(given), len(ways)) == (50, 3)
    ana.press("u")
    assert ana.shown == given.popitem()[0]
    ana.sees("49 done")
    return given


def test_serve_has_exactly_the_labels_given_by_keyboard_after_a_kill(served, visit):
    served.start().post("/documents", TICKETS[:100] + unlabelled(TICKETS[100:]))
    given = label_fifty_and_undo_one(visit(served).sign_in("Ana Ødegård"))
    served.process.kill()
    served.start().process.wait_until(lambda: served.version() == 149, "the rebuilt model")
    served.process.stop()
    assert labelled_by(served.state, "Ana Ødegård") == given


def test_run_has_exactly_the_labels_given_by_keyboard_after_a_kill(deployment, visit):
    """The page's labels are read although the topic's own have other fields and names."""
    api = Client()
    flags = [*LIGHT, *api.flags, "--id-field", "key", "--label-field", "team"]
    flags += ["--label-map", "billing=delivery", "--label-map", "money=billing"]
    service = deployment.run(*flags, forked=True).ready()
    documents = [{"key": each["id"], "text": each["text"]} for each in TICKETS]
    for each in documents[:100]:
        each["team"] = TRUTH[each["key"]].replace("billing", "money")
    deployment.send("documents", documents)
    service.reaches("documents_total", len(documents))
    given = label_fifty_and_undo_one(visit(api).sign_in("ana"))
    service.kill()
    service = deployment.run(*flags, forked=True).ready()
    service.wait_until(lambda: service.metric("rebuilds_total"), "the rebuilt model")
    assert api.version() == 149
    service.stop()
    assert labelled_by(deployment.state, "ana") == given
    assert "billing" in given.values()


def test_two_reviewers_never_have_the_same_document_and_a_skip_passes_it_on(served, visit):
    served.start().post("/documents", TICKETS[:100] + unlabelled(TICKETS[100:102]))
    ana = visit(served).sign_in("ana")
    first = ana.shown
    bo = visit(served).sign_in("bo")
    assert bo.shown != first
    bo.press("Enter")
    bo.sees("The rest are with other reviewers")
    ana.press("s")
    ana.sees("Show the 1 skipped again")
    assert bo.shown == first
    ana.press("u")
    ana.sees("Another reviewer has")


def test_a_label_given_while_the_service_is_down_is_saved_when_it_is_back(served, visit):
    served.start().post("/documents", TICKETS[:100] + unlabelled(TICKETS[100:110]))
    ana = visit(served).sign_in("ana")
    id, second = ana.shown, ana.choices[1]
    served.process.kill()
    for key in ("2", "1", "Enter"):  # The others are impatience, and label nothing.
        ana.page.keyboard.press(key)
    ana.sees("not answering")
    served.start()
    ana.sees("1 done")
    served.post("/labels", {"id": ana.shown, "forget": True})
    ana.press("Enter")
    ana.sees("Not saved")
    served.process.stop()
    assert labelled_by(served.state, "ana") == {id: second}


def test_any_of_labels_are_ticked_and_saved_together(served, visit):
    served.start("--multi-label").post("/documents", TICKETS[:100] + unlabelled(TICKETS[100:102]))
    ana, given = visit(served).sign_in("ana"), {}
    for wanted in (["billing", "delivery", "urgent"], []):
        given[ana.shown] = wanted
        boxes = ana.page.get_by_role("checkbox").all()
        for place, (name, box) in enumerate(zip(ana.choices, boxes, strict=True), 1):
            if box.is_checked() != (name in wanted):
                ana.press(str(place))
        if wanted:
            ana.search("urgent")
            ana.press("ArrowDown", "Enter")
        ana.press("Enter")
    ana.sees("All caught up")
    served.process.stop()
    assert labelled_by(served.state, "ana") == given


def test_a_doubted_label_is_offered_and_its_correction_can_be_undone(tmp_path, visit):
    slip = {"id": "slip", "text": "my parcel is late", "label": "accounts", "labelled_by": "bo"}
    with Served(tmp_path) as served:
        served.start().post("/documents", [*TICKETS[:50], slip, *TICKETS[50:]])
        ana = visit(served).sign_in("ana")
        ana.sees("All caught up")
        ana.press("d")
        while ana.shown != "slip":
            ana.press("s")
        ana.sees("Labelled accounts by bo")
        assert ana.choices[0] == "delivery"
        assert "parcel" in " ".join(ana.page.locator("mark").all_inner_texts())
        expect(ana.page.locator("#similar li")).to_have_count(3)
        for keys, by, label in [(["1"], "ana", "delivery"), (["u"], "bo", "accounts")]:
            ana.press(*keys, "Shift")
            assert labelled_by(served.state, by) == {"slip": label}


def test_the_list_can_be_changed_while_the_page_looks_for_new_documents(served, visit):
    ana, looks = visit(served.start()).sign_in("ana"), []
    ana.sees("All caught up")
    ana.page.route("**/review/next", lambda route: looks.append(route))
    while not looks:
        ana.page.wait_for_timeout(50)
    ana.page.keyboard.press("d")
    ana.page.route("**/review/next", lambda route: route.continue_())
    looks[0].continue_()
    ana.sees("No label is in doubt")


def test_the_first_class_is_made_on_a_phone_and_markup_stays_text(served, visit):
    long_word = {"id": "x" * 300, "text": "w" * 100_000}
    served.start().post("/documents", [{"id": MARKUP, "text": MARKUP}, long_word])
    phone = {"viewport": {"width": 320, "height": 600}, "has_touch": True, "is_mobile": True}
    ana = visit(served, color_scheme="dark", **phone).sign_in(MARKUP)
    page = ana.page
    assert (ana.shown, page.inner_text("#text")) == (MARKUP, MARKUP)
    page.get_by_text("Add a class").tap()
    page.keyboard.type(MARKUP)
    page.get_by_role("option").tap()
    ana.sees("The first 50,000 of 100,000 characters")
    assert ana.choices == [MARKUP]
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 25)"


def test_a_slip_in_the_search_or_a_key_held_down_labels_nothing_more(served, visit):
    served.start().post("/documents", TICKETS[:100] + unlabelled(TICKETS[100:110]))
    ana = visit(served).sign_in("ana")
    assert ana.shown
    ana.search("bilxing")
    ana.press("Enter", "Escape")
    first = ana.shown
    ana.page.keyboard.type("2u")  # The undo comes before the label is saved.
    ana.sees("Took back")
    assert ana.shown == first
    for _ in range(4):
        ana.page.keyboard.down("1")
        assert ana.shown
    served.process.stop()
    [label] = labelled_by(served.state, "ana").values()
    assert label in TRUTH.values()


def test_the_token_is_asked_for_kept_for_the_tab_and_taken_out_of_a_link(served, visit):
    served.start().post("/documents", unlabelled(TICKETS[:3]))
    ana = visit(served).sign_in("ana", "a-wrong-token")
    ana.sees("did not accept that token")
    assert ana.sign_in("ana").shown
    ana.page.reload()
    assert ana.shown
    assert not ana.page.context.cookies()

    bo = visit(served, f"#token={TOKEN}")
    bo.page.keyboard.type("bo\n")
    assert bo.shown
    assert TOKEN not in bo.page.url


def test_the_demo_offers_synthetic_tickets_and_leaves_nothing_behind(tmp_path, visit):
    api, temporary = Client(token=None), tmp_path / "temporary"
    temporary.mkdir()
    arguments = ["demo", "--review", "--documents", 300, *LIGHT, *api.flags]
    demo = Process(arguments, None, tmp_path / "log", {"TMPDIR": str(temporary)})
    try:
        demo.says(f"Open {api.url}/review")
        [token] = (each.read_text().strip() for each in temporary.glob("*/api-token"))
        ana = visit(api).sign_in("ana", token)
        assert ana.shown.startswith("synthetic")
        ana.press("Enter")
        ana.sees("Waiting 149")
        assert token not in demo.stop()
    finally:
        demo.kill()
    assert not list(temporary.iterdir())

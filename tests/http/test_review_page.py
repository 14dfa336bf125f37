"""Labelling on the review page by keyboard, in a real browser."""

from collections import Counter

from playwright.sync_api import expect

from tests.http.clients import TOKEN, Client
from tests.http.reviewers import TAUGHT, TICKETS, TRUTH, WAITING, everywhere, labelled_by
from tests.kafka.deployment import LIGHT
from tests.kafka.process import Process


def label_fifty_and_undo_one(ana):
    """By each way that the keyboard has. Returns the labels that stand."""
    given, ways = {}, Counter()
    for _ in range(50):
        id, choices = ana.shown, ana.choices
        given[id] = TRUTH[id]
        if len(given) % 7 == 0 or TRUTH[id] not in choices:
            ana.search(TRUTH[id].upper())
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
    served.start().post("/documents", TAUGHT + WAITING)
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


def test_two_reviewers_never_have_the_same_document_and_a_skip_passes_it_on(site, visit):
    site.start(TAUGHT + WAITING[:2])
    ana = visit(site).sign_in("ana")
    first = ana.shown
    bo = visit(site).sign_in("bo")
    assert bo.shown != first
    bo.press("Enter")
    bo.sees("The rest are with other reviewers")
    ana.press("s")
    ana.sees("Show the 1 skipped again")
    assert bo.shown == first
    ana.press("u")
    ana.sees("Another reviewer has")


def test_any_of_labels_are_ticked_and_saved_together(site, visit):
    site.start(TAUGHT + WAITING[:2], "--multi-label")
    ana, given = visit(site).sign_in("ana"), {}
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
    assert site.labelled_by("ana") == given


def test_a_ticked_class_stays_ticked_when_it_is_searched_for(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:1], "--multi-label")).sign_in("ana")
    name, box = ana.choices[0], ana.page.get_by_role("checkbox").first
    if not box.is_checked():
        ana.press("1")
    ana.search(name)
    expect(ana.page.get_by_role("option").first).to_have_text(f"{name} ✓ ticked")
    ana.press("Enter")
    expect(box).to_be_checked()


def test_a_doubted_label_is_offered_and_its_correction_can_be_undone(site, visit):
    slip = {"id": "slip", "text": "my parcel is late", "label": "accounts", "labelled_by": "bo"}
    site.start([*TICKETS[:50], slip, *TICKETS[50:]], model=())
    ana = visit(site).sign_in("ana")
    ana.sees("All caught up")
    ana.press("d")
    while ana.shown != "slip":
        ana.press("s")
    ana.sees("Labelled accounts by bo, which the model now doubts")
    assert ana.choices[0] == "delivery"
    assert "parcel" in " ".join(ana.page.locator("mark").all_inner_texts())
    expect(ana.page.locator("#similar li")).to_have_count(3)
    for keys, by, label in [(["1"], "ana", "delivery"), (["u"], "bo", "accounts")]:
        ana.press(*keys, "Shift")
        assert site.labelled_by(by) == {"slip": label}

    ana.press("s")
    bo = visit(site, "/review#view=doubted").sign_in("bo")
    while bo.shown != "slip":
        bo.press("s")
    bo.press("Enter")
    bo.sees("Nothing changed: it is labelled accounts by bo. Only another person can confirm")
    expect(bo.page.locator("#count")).to_have_text(" · 1 done")


def test_the_list_can_be_changed_while_the_page_looks_for_new_documents(site, visit):
    ana, looks = visit(site.start()).sign_in("ana"), []
    ana.sees("All caught up")
    ana.page.route("**/review/next", lambda route: looks.append(route))
    while not looks:
        ana.page.wait_for_timeout(50)
    ana.page.keyboard.press("d")
    ana.page.route("**/review/next", lambda route: route.continue_())
    looks[0].continue_()
    ana.sees("No label is in doubt")


def test_a_slip_in_the_search_or_a_key_held_down_labels_nothing_more(site, visit):
    site.start(TAUGHT + WAITING[:10])
    ana = visit(site).sign_in("ana")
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
    [label] = site.labelled_by("ana").values()
    assert label in TRUTH.values()


def test_enter_on_a_new_class_that_is_like_another_asks_which_is_meant(site, visit):
    example = {"id": "r", "text": "I want my money back", "label": "request_refund"}
    ana, given = visit(site.start([*TAUGHT, example, *WAITING[:2]])).sign_in("ana"), {}
    for typed, keys, name in [
        ("req", ["Enter"], "request_refund"),
        ("refund", ["ArrowDown", "Enter"], "refund"),
    ]:
        given[ana.shown] = name
        ana.search(typed)
        ana.press("Enter")
        ana.sees("Did you mean request_refund, or a new class?")
        ana.press(*keys)
        ana.sees(f"Saved {name}")
    assert site.labelled_by("ana") == given


def test_a_class_that_was_just_retired_returns_only_if_that_is_meant(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:1])).sign_in("ana")
    bo = visit(site.add(WAITING[1:2])).sign_in("bo")
    name = next(each for each in ana.choices if each != TAUGHT[0]["label"])
    keys = [str(each.choices.index(name) + 1) for each in (ana, bo)]
    site.send({"edit": {"action": "retire", "name": name}})
    for reviewer, key in zip((ana, bo), keys, strict=True):
        reviewer.press(key)
        reviewer.sees(f"{name} is no longer a class")
    first = ana.page.inner_text("#id")
    for key in ("Enter", "Escape"):
        ana.page.keyboard.press(key)
    assert (ana.shown, name in ana.choices, site.labelled_by("ana")) == (first, False, {})
    bo.button("Bring it back").click()
    bo.sees(f"Saved {name}")
    assert list(site.labelled_by("bo").values()) == [name]


def test_after_a_split_the_old_examples_come_up_with_the_new_classes(site, visit):
    old = next(each["label"] for each in TAUGHT if each["label"] != TAUGHT[0]["label"])
    site.start(TAUGHT + WAITING[:50])
    ana = visit(site).sign_in("ana")
    key = str(ana.choices.index(old) + 1)
    site.send({"edit": {"action": "split", "name": old, "parts": ["east", "west"]}})
    ana.press(key)
    ana.sees(f"Not saved. {old} was split")
    ana.press("s")
    if ana.shown and "Class is gone" not in ana.page.inner_text("#why"):  # A check may come first.
        ana.press("s")
    id = ana.shown
    ana.sees("Its class was split")
    assert (TRUTH[id], set(ana.choices[:2]), old in ana.choices) == (old, {"east", "west"}, False)
    ana.press(str(ana.choices.index("west") + 1))
    ana.sees("Saved west")
    assert site.labelled_by("ana") == {id: "west"}


def test_a_label_follows_a_rename_that_came_while_the_document_was_on_screen(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:1])).sign_in("ana")
    id, first = ana.shown, ana.choices[0]
    site.send({"edit": {"action": "rename", "name": first, "new_name": "renamed"}})
    ana.press("1")
    ana.sees("Saved renamed")
    assert site.labelled_by("ana") == {id: "renamed"}
    ana.press("u")
    assert (ana.shown, first in ana.choices, "renamed" in ana.choices) == (id, False, True)


def test_each_name_has_its_own_recent_labels_which_outlast_a_reload(site, visit):
    ana, given = visit(site.start(TAUGHT + WAITING[:10])).sign_in("ana"), []
    for _ in range(3):
        given.append(ana.shown)
        ana.press("1")
    ana.sees("3 done")
    ana.page.reload()
    ana.sees("3 done")
    ana.press("u")
    assert ana.shown == given.pop()

    ana.button("ana").click()
    bo = ana.sign_in("bo", token=None)
    assert bo.shown
    expect(bo.page.locator("#who")).to_have_text("bo")
    expect(bo.button("Undo")).to_be_disabled()
    bo.press("u")
    bo.sees("There is nothing to take back")

    elsewhere = visit(site).sign_in("ana")
    elsewhere.sees("2 done")
    elsewhere.press("u")
    assert elsewhere.shown == given.pop()
    assert list(site.labelled_by("ana")) == given


def test_the_page_says_why_a_document_waits_and_that_all_were_skipped(site, visit):
    ana = visit(site.start(WAITING[:2])).sign_in("ana")
    ana.sees("The model was not sure enough")
    ana.press("s", "s")
    ana.sees("Only skipped documents are left")
    site.post("/labels", {"id": WAITING[0]["id"], "label": "billing"})
    ana.button("Show the 1 skipped again").click()
    expect(ana.page.locator("#id")).to_have_text(WAITING[1]["id"])


@everywhere
def test_the_token_is_asked_for_kept_for_the_tab_and_taken_out_of_a_link(site, visit):
    site.start(WAITING[:4])
    ana = visit(site).sign_in("ana", "a-wrong-token")
    ana.sees("did not accept that token")
    assert ana.sign_in("ana").shown
    ana.page.reload()
    assert ana.shown
    assert not ana.page.context.cookies()

    bo = visit(site, f"/review/#token={TOKEN}")
    bo.page.keyboard.type("bo\n")
    assert bo.shown
    assert TOKEN not in bo.page.url
    assert visit(site, "/").sign_in("cy").shown


def test_the_page_links_to_the_live_page(served, visit):
    ana = visit(served.start()).sign_in("ana")
    with ana.page.expect_popup() as opened:
        ana.page.get_by_role("link", name="Live page").click()
    assert opened.value.url == f"http://127.0.0.1:{served.process.port}/"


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

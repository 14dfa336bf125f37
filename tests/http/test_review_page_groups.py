from playwright.sync_api import expect

from tests.http.reviewers import PHONE, everywhere
from tests.subjects import SUBJECTS, messages_on, subject_of

KNOWN = SUBJECTS[:3]


def as_messages(documents, labelled=False):
    return [
        {"id": each.id, "text": each.text} | ({"label": each.labels[0]} if labelled else {})
        for each in documents
    ]


def members(ana):
    expect(ana.page.locator("#groups[aria-busy=false]")).to_be_visible()
    return ana.page.locator("#members li").all_inner_texts()


def name_group(ana, name):
    ana.search(name)
    ana.page.get_by_role("option").filter(has_text=name).first.click()
    ana.pauses()


def test_groups_alone_take_an_empty_state_to_answers_that_need_no_review(site, visit):
    # With no evidence at all, the review gate does not promise the default 95%.
    site.start(as_messages(messages_on(SUBJECTS, 100)), "--target-precision", "0.9", model=())
    ana = visit(site).sign_in("ana")
    ana.page.get_by_role("link", name="Name groups").click()
    settled = ana.page.locator("#groups[aria-busy=false] #members, #empty:has-text('No groups')")
    while "No groups" not in (shown := settled.locator("visible=true").inner_text()):
        [subject] = (each for each in SUBJECTS if each in shown)
        name_group(ana, subject)
    answers = site.post("/documents", as_messages(messages_on(SUBJECTS, 50, seed=1)))
    routed = [each for each in answers if not each["review"]]
    assert len(routed) > len(answers) / 2
    assert {each["label"] for each in routed} == set(SUBJECTS)
    assert all(each["label"] == subject_of(each["id"]) for each in routed)
    assert site.process.metric("scored_total") == 0


@everywhere
def test_unticked_documents_stay_waiting_and_one_undo_takes_the_rest_back(site, visit):
    documents = as_messages(messages_on(["recipe"], 12))
    site.start([*as_messages(messages_on(["parcel"], 1), labelled=True), *documents])
    ana = visit(site, "/review#view=groups").sign_in("ana")
    _, *rest = members(ana)
    ana.page.get_by_role("checkbox").first.uncheck()
    ana.pauses()
    name_group(ana, "cooking")
    ids = {each["text"]: each["id"] for each in documents}
    assert site.labelled_by("ana") == {ids[text]: "cooking" for text in rest}
    ana.page.reload()
    ana.sees(f"{len(rest)} done")
    ana.press("u")
    ana.sees(f"Took back cooking from {len(rest)} documents")
    assert sorted(members(ana)) == sorted(rest)
    assert site.labelled_by("ana") == {}


def test_a_group_replaces_no_label_that_came_after_it_was_shown(site, visit):
    site.start(documents := as_messages(messages_on(["recipe"], 12)))
    ana = visit(site, "/review#view=groups", **PHONE).sign_in("ana")
    first, *rest = members(ana)
    assert ana.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    [id] = (each["id"] for each in documents if each["text"] == first)
    site.send({"id": id, "label": "other", "labelled_by": "bo"})
    ana.page.get_by_role("button", name="New class").click()
    ana.sees("Another 1 had been labelled or changed meanwhile")
    assert len(site.labelled_by("ana")) == len(rest)
    ana.press("u")
    ana.sees("Took back")
    assert (site.labelled_by("ana"), site.labelled_by("bo")) == ({}, {id: "other"})


def test_a_new_subject_raises_the_metric_and_is_offered_until_it_is_named(site, visit):
    site.start(as_messages(messages_on(KNOWN, 100), labelled=True), model=())
    site.add(as_messages([*messages_on(KNOWN, 40, seed=1), *messages_on(["recipe"], 18)]))
    process = site.process
    process.wait_until(lambda: process.metric("new_subjects"), "the watch")
    assert "recipe" not in process.get("/metrics")[1] + process.get("/view.json")[1]
    ana = visit(site).sign_in("ana")
    ana.page.get_by_role("button", name="Groups 1 new").click()
    assert all("recipe" in text for text in members(ana))
    ana.sees("New subject")
    name_group(ana, "cooking")
    ana.sees("No groups")
    assert process.metric("new_subjects") == 0

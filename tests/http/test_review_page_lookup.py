"""Finding and mending documents on the review page, and its overview of the work."""

from collections import Counter
from datetime import date, timedelta

from playwright.sync_api import expect

from tests.http.reviewers import TAUGHT, TRUTH, WAITING, everywhere

LETTER = {
    "id": "mail/17 ü",
    "text": "<html><body><p>The Caf&eacute; zeppelin</p><p hidden>lottery</p></body></html>",
}


def find(reviewer, **fields):
    """The ids of the hits."""
    page = reviewer.page
    for name in ("words", "label", "by", "from", "to"):
        page.locator(f"#filters [name={name}]").fill(fields.get(name, ""))
    with page.expect_response("**/review/find"):
        page.get_by_label("Id or words").press("Enter")
    expect(page.locator("#find[aria-busy=false]")).to_be_visible()
    return page.locator("#hits .id").all_inner_texts()


@everywhere
def test_a_document_is_found_by_its_words_opened_and_its_label_changed(site, visit):
    id = LETTER["id"]
    site.start([*TAUGHT, LETTER]).send({"id": id, "label": "billing", "labelled_by": "bo"})
    ana = visit(site).sign_in("ana")
    ana.press("f")
    ana.sees("The first")
    assert find(ana, words="lottery") == []
    assert find(ana, words=id) == find(ana, words="ZEPPELIN café") == [id]
    ana.page.get_by_role("link", name="The Café zeppelin").click()
    assert (ana.shown, ana.page.inner_text("#text").strip()) == (id, "The Café zeppelin")

    ana.search("returns")
    ana.press("Enter")
    ana.sees("Saved returns")
    history = ana.page.locator("#history li")
    expect(history).to_contain_text(["The model", "billingbo", "returnsana"])
    expect(history.first).to_contain_text("marked for review (")
    assert site.decision(id) == {"id": id, "label": "returns", "decided_by": "ana"}
    ana.press("Escape")
    expect(ana.page.locator("#hits li")).to_contain_text(["returns by ana"])

    site.send({"id": id, "forget": True})
    ana.page.go_back()
    ana.sees("That document is not kept")
    ana.page.go_forward()
    assert find(ana, words="zeppelin") == []


def test_a_search_is_narrowed_by_class_labeller_and_time_and_gives_more_on_request(site, visit):
    ids = [each["id"] for each in WAITING[:3]]
    site.start(TAUGHT + WAITING[:3]).send(
        {"id": ids[0], "label": "new", "labelled_by": "bo", "time": "2020-05-05T12:00:00Z"},
        {"id": ids[1], "label": "new", "labelled_by": "cy"},
        {"id": ids[2], "label": "billing", "labelled_by": "bo"},
    )
    ana = visit(site, "/review#view=find").sign_in("ana")
    ana.sees("The first")
    while ana.button("Show more").is_visible():
        ana.button("Show more").press("Enter")
        expect(ana.page.locator("#find[aria-busy=false]")).to_be_visible()
    ana.sees("103 documents")
    assert find(ana, label="new") == [ids[1], ids[0]]
    assert find(ana, by="bo") == [ids[2], ids[0]]
    assert find(ana, by="bo", **{"from": str(date.today() - timedelta(1))}) == [ids[2]]
    assert find(ana, to="2020-05-06") == find(ana, label="new", by="bo") == [ids[0]]
    ana.page.reload()
    ana.sees("1 document,")


def test_the_overview_counts_what_waits_each_labeller_and_each_class(site, visit):
    ids = [each["id"] for each in WAITING[:4]]
    site.start(WAITING[:10]).add(TAUGHT)
    labels = [{"id": id, "label": "new", "labelled_by": "bo"} for id in ids]
    site.post("/labels", [*labels, {"id": ids[0], "label": "other", "labelled_by": "cy"}])
    site.process.wait_until(lambda: site.decision(ids[0])["label"] == "other", "the labels")
    ana = visit(site).sign_in("ana")
    ana.press("o")
    ana.sees("6 documents wait for review")

    def row(name):
        heading = ana.page.get_by_role("rowheader", name=name, exact=True)
        return ana.page.get_by_role("row").filter(has=heading).locator("td").all_inner_texts()

    assert row("Unsure") == ["6", "6", "0", "0", "0"]
    assert (row("bo"), row("cy")) == (["4", "4", "1 (25%)"], ["1", "1", "0"])
    examples = Counter(TRUTH[each["id"]] for each in TAUGHT) | Counter(new=3, other=1)
    assert {name: int(row(name)[0]) for name in examples} == examples
    ana.page.get_by_role("link", name="Unsure").click()
    ana.sees("6 documents,")

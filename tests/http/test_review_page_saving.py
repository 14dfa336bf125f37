"""The review page loses no label, and says "Saved" only of what was saved."""

import time

import pytest
from playwright.sync_api import expect

from tests.http.reviewers import TAUGHT, TRUTH, WAITING, everywhere


def labelled_by_bo_meanwhile(site, ana):
    """Returns the id on Ana's screen, the class of her key 1, and Bo's."""
    id, (hers, his, *_) = ana.shown, ana.choices
    site.send({"id": id, "label": his, "labelled_by": "bo"})
    return id, hers, his


@everywhere
def test_a_label_that_came_while_the_document_was_on_screen_is_replaced_only_by_choice(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:10])).sign_in("ana")
    kept, _, his = labelled_by_bo_meanwhile(site, ana)
    ana.press("1")
    ana.sees(f"Already labelled {his} by bo")
    for key in ("1", "Enter", "Escape"):  # The first two were meant for the next document.
        ana.page.keyboard.press(key)
    ana.sees(f"Kept {his} by bo")

    replaced, hers, _ = labelled_by_bo_meanwhile(site, ana)
    ana.press("1")
    ana.button(f"Replace it with {hers}").click()
    ana.sees(f"Saved {hers}")
    assert (site.labelled_by("bo"), site.labelled_by("ana")) == ({kept: his}, {replaced: hers})


def test_two_reviewers_who_have_one_document_after_a_restart_are_not_both_told_saved(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:1])).sign_in("ana")
    id, (_, his, *_) = ana.shown, ana.choices
    site.process.kill()
    bo = visit(site.restart()).sign_in("bo")
    assert bo.shown == id
    bo.press("2")
    bo.sees(f"Saved {his}")
    ana.press("1")
    ana.sees(f"Already labelled {his} by bo")
    assert site.labelled_by("bo") == {id: his}


@pytest.mark.parametrize("site", ["run"], indirect=True)
def test_a_label_that_loses_a_race_on_the_labels_topic_is_asked_about(site, deployment, visit):
    """An open transaction holds Bo's label back, and Ana's behind it, as a backlog would."""
    ana = visit(site.start(TAUGHT + WAITING[:10])).sign_in("ana")
    id, (hers, his, *_) = ana.shown, ana.choices
    producer = deployment.producer(transactional_id=f"{deployment.name}-bo")
    producer.init_transactions()
    producer.begin_transaction()
    deployment.send("labels", [{"id": id, "label": his, "labelled_by": "bo"}], producer)
    ana.press("1")
    ana.sees(f"Sending {hers}")
    other, second = ana.shown, ana.choices[1]
    ana.press("1", "u", "2")
    ana.sees("2 on their way")
    ana.page.reload()
    ana.sees("2 on their way")
    producer.commit_transaction()
    ana.sees(f"Already labelled {his} by bo")
    ana.button(f"Keep {his}").click()
    expect(ana.page.locator("#count")).to_have_text(" · 1 done")
    assert (site.labelled_by("bo"), site.labelled_by("ana")) == ({id: his}, {other: second})


def test_a_label_given_while_the_service_is_down_is_saved_when_it_is_back(site, visit):
    site.start(TAUGHT + WAITING[:10])
    ana = visit(site).sign_in("ana")
    id, second = ana.shown, ana.choices[1]
    site.process.kill()
    for key in ("2", "1", "Enter"):  # The others are impatience, and label nothing.
        ana.page.keyboard.press(key)
    ana.sees("not answering")
    site.restart()
    ana.sees("1 done")
    site.send({"id": ana.shown, "forget": True})
    ana.press("Enter")
    ana.sees("Not saved. That document has changed, or is no longer kept")
    assert site.labelled_by("ana") == {id: second}


def test_undo_pressed_four_times_in_an_outage_takes_back_one_label(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:10])).sign_in("ana")
    ana.press(*"11111")
    ana.sees("5 done")
    assert ana.shown
    site.process.kill()
    ana.page.keyboard.type("uuuu")
    ana.sees("not answering")
    site.restart()
    ana.sees("Took back")
    assert ana.shown
    assert len(site.labelled_by("ana")) == 4


@everywhere
def test_a_pending_label_is_warned_of_at_a_reload_and_is_saved_after_it(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:10])).sign_in("ana")
    id, second = ana.shown, ana.choices[1]
    ana.page.route("**/review/label", lambda route: route.abort())
    ana.press("2")
    ana.sees("not answering")
    ana.page.reload()
    ana.sees(f"The label {second} was not saved yet")
    ana.page.unroute("**/review/label")
    ana.sees(f"Saved {second}")
    assert (ana.warnings, site.labelled_by("ana")) == (["beforeunload"], {id: second})
    ana.page.reload()
    ana.sees("1 done")
    assert len(ana.warnings) == 1


def test_a_label_whose_answer_was_lost_is_saved_once_and_told_so(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:10])).sign_in("ana")
    id, first = ana.shown, ana.choices[0]
    ana.page.route("**/review/label", lambda route: (route.fetch(), route.abort()), times=1)
    ana.press("1")
    ana.sees(f"Saved {first}")
    assert site.labelled_by("ana") == {id: first}
    ana.press("u")
    assert (ana.shown, site.labelled_by("ana")) == (id, {})


def test_a_service_that_hangs_is_told_of_within_five_seconds(site, visit):
    ana = visit(site.start(TAUGHT + WAITING[:10], can_freeze=True)).sign_in("ana")
    assert ana.shown
    ana.page.clock.install()
    ana.page.clock.pause_at(time.time() + 1)
    site.process.freeze()
    ana.press("1")
    ana.page.clock.run_for(5000)
    assert ana.page.get_by_text("not answering").is_visible()
    site.process.thaw()
    ana.page.clock.resume()
    ana.sees("1 done")
    expect(ana.page.get_by_text("not answering")).to_be_hidden()


def test_a_name_that_counts_as_a_program_is_told_that_it_cannot_correct_a_person(site, visit):
    id = TAUGHT[1]["id"]
    site.start(TAUGHT, "--automatic-labeller", "bot*")
    bot = visit(site, f"/review#view=find&id={id}").sign_in("botond")
    bot.press(str(1 + (bot.choices[0] == TRUTH[id])))
    bot.sees(f"Not saved. The name botond counts as a program, which cannot replace {TRUTH[id]}")
    assert (site.labelled_by("botond"), site.decision(id)["label"]) == ({}, TRUTH[id])


def test_undo_says_so_if_the_document_was_erased_or_the_label_is_gone(site, visit):
    ana, given = visit(site.start(TAUGHT + WAITING[:3])).sign_in("ana"), []
    for _ in range(2):
        given.append((ana.shown, ana.page.inner_text("#text")))
        ana.press("1")
    ana.sees("2 done")
    (retracted, _), (erased, text) = given
    site.send({"id": erased, "forget": True}, {"id": retracted, "retract": True})
    ana.press("u")
    ana.sees("Nothing to take back: that document was erased")
    assert ana.shown != erased
    assert text not in ana.page.text_content("body")
    ana.press("u")
    ana.sees("had been taken back already")

"""Whose labels judge the answers, and which classes may be served unmarked."""

import pytest

from streamclf import KeptExamples
from streamclf.examples.labellers import Attendance
from streamclf.records import Document, Edit, Label
from streamclf.settings import LabelSettings, PipelineSettings, ReviewSettings
from streamclf.state import load_scorer
from tests.streams import Script, tickets, ticking

DAY = 24 * 3600
WITH_A_BOT = PipelineSettings(LabelSettings(automatic_labellers=("bot",)))
LATER = [Document(each.id, each.text) for each in tickets(300, seed=1, prefix="later")]


def labelled_by(*labellers):
    """Each of 100 documents, and then a label from each labeller."""
    records = []
    for each in tickets(100, seed=1, prefix="later"):
        records.append(Document(each.id, each.text))
        records += [Label(each.id, each.labels, labelled_by=by) for by in labellers]
    return records


def test_figures_from_a_programs_labels_alone_say_that_they_measure_agreement():
    figures = Script(ticking(labelled_by("bot"))).run(rules=WITH_A_BOT)
    assert (figures.labelled, figures.judged, figures.events["automatic_labels"]) == (0, 100, 100)
    assert figures.judged_by_programs


@pytest.mark.parametrize("size", [1, 50])
def test_a_person_who_confirms_a_programs_label_judges_the_answer_once(size):
    alone = Script(ticking(labelled_by("ann")), size).run(rules=WITH_A_BOT)
    both = Script(ticking(labelled_by("bot", "ann", "bob")), size).run(rules=WITH_A_BOT)
    # The bot's very first label came before any person's.
    assert (both.labelled, both.judged, both.status.model_version) == (100, 101, 100)
    assert both.served.errors == alone.served.errors + 1
    assert not both.judged_by_programs


def test_people_count_through_a_weekend_and_not_for_an_archive_or_one_stray_label():
    attendance = Attendance()
    assert all(attendance.is_evidence(False, 0) for _ in range(1000))
    assert attendance.is_evidence(True, 0)
    attendance.is_evidence(False, 0)
    assert sum(attendance.is_evidence(True, 0) for _ in range(1000)) > 850
    assert all(attendance.is_evidence(False, 0) for _ in range(100))
    assert not any(attendance.is_evidence(True, 3 * DAY) for _ in range(1000))
    assert attendance.is_evidence(True, 5 * DAY)


def reasons(predictions, label):
    return {each.review_reason for each in predictions if each.label == label}


def test_a_class_that_is_taken_out_of_the_list_is_not_served_unmarked(tmp_path):
    script = Script(ticking(tickets(1000)))
    script.run(tmp_path)
    script.timed += ticking(LATER, 2000)
    script.run(tmp_path, PipelineSettings(classes={"billing": "", "refund": ""}))

    for predictions in (script.predictions[-300:], load_scorer(tmp_path).answer(LATER)):
        assert reasons(predictions, "login") == {"retired"}
        assert None in reasons(predictions, "billing")


def test_a_cost_and_a_target_follow_their_class_through_a_rename_and_a_restart(tmp_path):
    review = ReviewSettings(miss_cost={"login": 50}, class_precision={"login": 1})
    plain = Script(ticking(tickets(1000) + LATER))
    plain.run(rules=PipelineSettings(review=review))
    script = Script(ticking([*tickets(1000), Edit("rename", name="login", new_name="access")]))
    script.run(tmp_path, PipelineSettings(review=review))
    script.timed += ticking(LATER, 2000)
    script.run(tmp_path, PipelineSettings(review=review))

    expected = [each.label.replace("login", "access") for each in plain.predictions[-300:]]
    for predictions in (script.predictions[-300:], load_scorer(tmp_path).answer(LATER)):
        assert [each.label for each in predictions] == expected
        assert None not in reasons(predictions, "access")


def test_a_split_class_is_never_served_unmarked_or_given_and_its_examples_wait(tmp_path):
    examples = tickets(1000)
    old = [each for each in examples if each.labels == ("login",)]
    split = Edit("split", name="login", parts=("password", "lockout"))
    labels = [Label(old[0].id, ("password",)), Label(old[1].id, ("login",))]
    script = Script(ticking([*examples, split, *LATER, *labels]))
    rules = PipelineSettings(classes=dict.fromkeys(["billing", "refund", "login"], ""))
    figures = script.run(tmp_path, rules)

    assert reasons(script.predictions[-300:], "login") <= {"retired"}
    assert figures.status.waiting_documents == len(LATER) + len(old) - 1
    assert figures.labelled == 1000
    [rejected] = script.rejected
    assert "was split into 'password', 'lockout'" in rejected.cause
    script.run(tmp_path, rules)
    assert set(load_scorer(tmp_path).model.classes) == {"billing", "refund", "password", "lockout"}
    KeptExamples(tmp_path).undo(old[0].id)
    assert {each["label"] for each in KeptExamples(tmp_path)} == {"billing", "refund"}


def test_a_merge_can_be_split_again_and_a_class_may_be_one_of_its_own_parts(tmp_path):
    first = tickets(300)
    edits = [Edit("rename", name="refund", new_name="billing")]
    edits.append(Edit("split", name="billing", parts=("billing", "refund"), yes=True))
    again = [Label(each.id, each.labels) for each in first if each.labels != ("login",)]
    script = Script(ticking([*first, *edits, *again]))
    script.run(tmp_path)
    assert not script.rejected
    assert {it["id"]: (it["label"],) for it in KeptExamples(tmp_path)} == {
        each.id: each.labels for each in first
    }

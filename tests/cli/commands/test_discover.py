import json
from pathlib import Path

import pytest

import streamclf
from streamclf.messages import encode
from streamclf.messages.classes import read_classes
from streamclf.records import without_labels
from tests.monitor.browser import chromium
from tests.subjects import SUBJECTS, messages_on, subject_of
from tests.teaching.stand_in import StandIn

MESSAGES = without_labels(messages_on(SUBJECTS, 30))


def write(name, documents):
    Path(name).write_bytes(b"".join(encode(each, False) + b"\n" for each in documents))
    return name


@pytest.fixture
def pile(cli):
    return write("pile.jsonl", MESSAGES)


@pytest.mark.parametrize("draft", ["classes.txt", "classes.json", "classes.toml"])
def test_the_draft_of_classes_answers_as_the_assignments_say(cli, pile, draft):
    assigned = cli("discover", pile, "--groups", 4, "--classes-out", draft, "--assignments", "-")
    assert "120 documents in 4 groups" in assigned.err
    answers = cli("replay", pile, "--classes", draft, "--predictions", "-").lines
    assert assigned.lines == [{"id": each["id"], "group": each["label"]} for each in answers]


def test_an_archive_its_state_and_python_give_the_same_groups(cli, pile):
    [result] = cli("discover", pile, "--json").lines
    assert "`streamclf discover`" in cli("replay", pile, "--state", "state").err
    assert cli("discover", "--state", "state", "--json").lines == [result]
    assert streamclf.discover(state="state") == result["groups"]
    assert streamclf.discover({"id": d.id, "text": d.text} for d in MESSAGES) == result["groups"]


def test_the_draft_for_a_state_keeps_the_states_own_classes(cli):
    write("mixed.jsonl", [*messages_on(SUBJECTS[:3], 100, seed=1), *MESSAGES])
    cli("replay", "mixed.jsonl", "--state", "state")
    result = cli("discover", "--state", "state", "--classes-out", "draft", "--assignments", "-")
    assert {subject_of(each["id"]) for each in result.lines} == {"recipe"}
    assert set(read_classes(Path("draft"))) == {*SUBJECTS[:3], *(e["group"] for e in result.lines)}


def test_suggestions_with_a_label_added_teach_the_state_and_are_not_suggested_again(cli, pile):
    cli("replay", pile, "--state", "state")
    asked = cli("labels", "suggest", "--state", "state", "--count", 20).lines
    assert asked == streamclf.suggest("state", 20)
    labelled = [json.dumps(each | {"label": subject_of(each["id"])}) for each in asked]
    Path("labels.jsonl").write_text("\n".join(labelled))
    cli("replay", "labels.jsonl", "--state", "state")
    rest = cli("labels", "suggest", "--state", "state", "--count", 1000).lines
    assert sorted(each["id"] for each in asked + rest) == sorted(each.id for each in MESSAGES)
    answers = cli("predict", "--state", "state", pile).lines
    assert all(each["label"] == subject_of(each["id"]) for each in answers)


def test_a_teacher_names_the_groups_within_its_budget_and_cannot_break_the_draft(cli, pile):
    def answer(text):
        subject = next(each for each in SUBJECTS if each in text)
        return json.dumps({"name": f"{subject}: help\n\x1b", "description": "About\nit."})

    flags = pile, "--groups", 4, "--classes-out", "draft"
    with StandIn(answer) as teacher:
        cli("discover", *flags, *teacher.flags)
        assert read_classes(Path("draft")) == {f"{each}_help": "About it." for each in SUBJECTS}
        log = cli("discover", *flags, *teacher.flags, "--teacher-budget", "3/h").err
        assert len(teacher.asked) == 4 + 3
        assert "draft names: 1. --teacher-budget is spent" in log
        teacher.failing = 1
        assert "draft names: 4. The teacher at" in cli("discover", *flags, *teacher.flags).err
    assert len(read_classes(Path("draft"))) == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give either PATH"),
        (["pile.jsonl", "--state", "state"], "Give either PATH"),
        (["pile.jsonl", "--groups", 0], "--groups"),
        (["pile.jsonl", "--assignments", "pile.jsonl"], "would write into an input"),
    ],
)
def test_wrong_usage_is_refused_with_its_cause(cli, pile, arguments, cause):
    assert cause in cli("discover", *arguments, code=2).err


def test_the_reports_map_opens_a_group_and_shows_its_documents_as_text(cli):
    hostile = "My parcel </script><img src=x onerror=alert(1)> 4111 1111 1111 1111"
    Path("pile.jsonl").write_text(
        "\n".join(json.dumps({"text": t}) for t in [hostile] * 9 + ["Soup"] * 20)
    )
    cli("discover", "pile.jsonl", "--groups", 2, "--report", "groups.html")
    with chromium() as browser:
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto(Path("groups.html").absolute().as_uri())
        assert page.locator("details[open] li").all_inner_texts() == ["Soup"]
        page.locator("#map .slice", has_text="parcel").click()
        [shown] = page.locator("details[open] li").all_inner_texts()
    assert shown.startswith("My parcel")
    assert "4111" not in shown
    assert not faults

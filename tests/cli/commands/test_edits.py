import json
from pathlib import Path

import pytest

from streamclf.state import lock
from tests.streams import files_of, tickets

STATE = Path("state")


def write(name, messages):
    Path(name).write_text("".join(f"{json.dumps(each)}\n" for each in messages))
    return name


@pytest.fixture
def messages(cli):
    """A state of 120 examples. Bob's 30 come last, on the second of January, and are all junk."""
    good = [{"id": e.id, "text": e.text, "label": e.labels[0]} for e in tickets(120)]
    made = [each | {"labelled_by": "ann", "time": "2026-01-01T12:00"} for each in good[:90]]
    made += [e | {"label": "junk", "labelled_by": "bob", "time": "2026-01-02"} for e in good[90:]]
    cli("replay", write("all.jsonl", made), "--state", STATE)
    return made


def answers(cli, state=STATE):
    probes = [{"id": each.id, "text": each.text} for each in tickets(30, seed=7)]
    return cli("predict", "--state", state, write("probes.jsonl", probes)).lines


def answers_after(cli, messages, *flags):
    cli("replay", write("fresh.jsonl", messages), "--state=fresh", *flags)
    return answers(cli, "fresh")


def inspected(cli):
    return cli("inspect", "--state", STATE, "--json").lines[0]


def test_the_export_replays_to_the_same_model(cli, messages):
    exported = cli("labels", "export", "--state", STATE).lines
    assert exported[-1] == messages[-1] | {"time": 1767312000.0}
    assert answers_after(cli, exported) == answers(cli)


@pytest.mark.parametrize(
    "edit",
    [
        ["labels", "undo", "--by=bob"],
        ["labels", "undo", "--class=junk"],
        ["labels", "undo", "--since=2026-01-01T13:00Z", "--until=2026-01-03"],
        ["labels", "undo", *(f"t{number}" for number in range(90, 120))],
        ["forget", *(f"t{number}" for number in range(90, 120))],
        ["classes", "retire", "junk"],
    ],
    ids=["by", "class", "time", "ids", "forget", "retire"],
)
def test_an_edit_counts_first_if_asked_and_then_leaves_the_model_of_the_rest(cli, messages, edit):
    before = files_of(STATE)
    assert "30 examples of 120" in cli(*edit, "--state", STATE, "--dry-run").out
    assert files_of(STATE) == before

    assert cli(*edit, "--state", STATE, "--json").lines[0]["examples"] == 30
    assert answers(cli) == answers_after(cli, messages[:90])
    assert "junk" not in inspected(cli)["classes"]


@pytest.mark.parametrize(
    ("edit", "code", "cause"),
    [
        (["labels", "undo", "--by=bo"], 1, "No kept label matches"),
        (["labels", "undo", "--by=ann"], 1, "90 of the 120 kept examples. Give --yes"),
        (["labels", "undo"], 2, "Give ids, --by"),
        (["labels", "undo", "--since=yesterday"], 2, "--since must be a time"),
        (["forget", "t999"], 1, "No kept document"),
        (["classes", "rename", "Biling", "x"], 1, "The nearest is 'billing'"),
        (["classes", "rename", "junk", "junk"], 2, "differs"),
        (["classes", "retire", "junky"], 1, "no class 'junky'"),
        (["rebuild", "--multi-label"], 2, "cannot change"),
        (["rebuild", "--max-classes=2"], 2, "4 classes"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(cli, messages, edit, code, cause):
    before = files_of(STATE)
    assert cause in cli(*edit, "--state", STATE, code=code).err
    assert files_of(STATE) == before


def test_a_state_that_is_held_or_missing_is_not_edited(cli, messages):
    with lock(STATE):
        assert "Another streamclf" in cli("forget", "t1", "--state", STATE, code=1).err
    assert "no saved model" in cli("forget", "t1", "--state=mistyped", code=1).err
    assert not Path("mistyped").exists()


def test_ids_that_match_nothing_are_named_beside_those_that_do(cli, messages):
    assert "these ids: 'tl'" in cli("forget", "t1", "tl", "--state", STATE).err


def test_a_label_that_was_undone_can_be_sent_again(cli, messages):
    cli("labels", "undo", "--by=ann", "--yes", "--state", STATE)
    cli("replay", "all.jsonl", "--state", STATE)
    assert inspected(cli)["model_version"] == 120


def test_after_a_merge_labels_under_the_old_name_still_land(cli, messages):
    cli("classes", "rename", "junk", "login", "--state", STATE)
    merged = [each | {"label": each["label"].replace("junk", "login")} for each in messages]
    assert answers(cli) == answers_after(cli, merged)

    before = inspected(cli)["classes"]
    cli("replay", write("late.jsonl", [{"text": "login1", "label": "junk"}]), "--state", STATE)
    assert inspected(cli)["classes"] == before | {"login": before["login"] + 1}


def test_a_rebuild_takes_other_model_settings(cli, messages):
    cli("rebuild", "--state", STATE, "--learner=winnow")
    assert answers(cli) == answers_after(cli, messages, "--learner=winnow")


@pytest.mark.parametrize("flags", [[], ["--shuffle=1"], ["--label-delay=1"]])
def test_a_file_of_retract_and_forget_messages_edits_the_state(cli, messages, flags):
    edits = [{"id": "t0", "retract": True}, {"id": "t1", "forget": True}]
    cli("replay", write("edits.jsonl", edits), "--state", STATE, *flags)
    assert answers(cli) == answers_after(cli, messages[2:])
    assert inspected(cli)["state"]["waiting_documents"] == 1


def test_inspect_shows_how_often_each_labeller_disagreed_with_a_confident_model(cli):
    sent = [{"text": e.text, "label": e.labels[0], "agent": "ann"} for e in tickets(1500)]
    for each in sent[1000::20]:
        each |= {"label": "login" if each["label"] == "refund" else "refund", "agent": "bob"}
    cli("replay", write("sent.jsonl", sent), "--state", STATE, "--labelled-by-field=agent")
    ann, bob = inspected(cli)["state"]["labellers"].values()

    assert (ann["labels"], bob["labels"]) == (1475, 25)
    assert ann["disagreed"] / ann["confident"] < 0.15 < 0.8 < bob["disagreed"] / bob["confident"]
    assert "bob" in cli("inspect", "--state", STATE).out


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", "\ufeffbilling: money owed\r\n\r\n refund \r\nlogin".encode()),
        ("classes.txt", "billing\nrefund\nlogin\n".encode("utf-16")),
        ("classes.json", b'["billing", "refund", "login"]'),
        ("classes.toml", b'billing = "money owed"\nrefund = ""\nlogin = ""'),
    ],
)
def test_a_label_outside_the_listed_classes_is_rejected_with_the_nearest(cli, name, content):
    Path(name).write_bytes(content)
    sent = [{"text": "words", "label": label} for label in ["refund", "biling", "billing", "login"]]
    flags = ["--classes", name, "--rejected=rejected.jsonl", "--json"]
    result = cli("replay", write("sent.jsonl", sent), *flags)

    assert (result.lines[0]["documents"], result.lines[0]["labelled"]) == (4, 3)
    assert "The nearest is 'billing'" in result.err
    assert json.loads(Path("rejected.jsonl").read_text())["reason"] == "unknown_class"


def test_a_label_map_that_names_a_saved_class_points_to_the_edit(cli, messages):
    result = cli("replay", "all.jsonl", "--state", STATE, "--label-map=junk=login")
    assert "streamclf classes rename junk login" in result.err


def test_listed_classes_answer_from_the_first_document_and_follow_edits(cli):
    Path("classes.txt").write_text("billing: invoices and charges\nlogin: passwords\nweather\n")
    sent = [{"text": "I forgot my password"}, {"text": "charged twice", "label": "billing"}]
    sent += [{"text": "cannot sign in", "label": "login"}]
    replay = ["replay", write("sent.jsonl", sent), "--state", STATE, "--classes=classes.txt"]
    assert cli(*replay, "--predictions=-").lines[0]["label"] == "login"

    cli("classes", "retire", "weather", "--state", STATE)
    cli("classes", "rename", "login", "access", "--state", STATE)
    cli(*replay)
    Path("classes.txt").write_text("billing: invoices and charges\naccess: passwords\n")
    sent[-1]["label"] = "access"
    assert inspected(cli)["classes"] == {"billing": 1, "access": 1}
    assert answers(cli) == answers_after(cli, sent, "--classes=classes.txt")


def test_a_rebuild_with_another_encoder_gets_the_default_learners_of_that_one(cli, messages):
    cli("rebuild", "--state", STATE, "--encoder=none")
    assert answers(cli) == answers_after(cli, messages, "--encoder=none")
    cli("rebuild", "--state", STATE, "--encoder=static")
    assert "dense-knn" in inspected(cli)["weights"]

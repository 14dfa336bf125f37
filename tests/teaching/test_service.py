import json
import sqlite3
import time
from contextlib import closing

import pytest

from tests.http.clients import Served
from tests.kafka.deployment import LIGHT, messages, unlabelled
from tests.kafka.scaling.replicas import learner, scorer
from tests.kafka.scaling.test_split import tickets as topical_tickets
from tests.teaching.stand_in import StandIn

KEY = "key-that-must-stay-secret"


def first_word(text):
    return text.split()[0]


def tickets(count, name="billing", first=0):
    return [{"id": f"t{n}", "text": f"{name} ticket {n}"} for n in range(first, first + count)]


@pytest.fixture
def classes(tmp_path):
    (path := tmp_path / "classes.txt").write_text("billing: money\nlogin\ncard_lost\n")
    return path


@pytest.fixture
def teacher():
    with StandIn(first_word) as stand_in:
        yield stand_in


@pytest.fixture
def served(tmp_path, classes, teacher):
    with Served(tmp_path, *LIGHT, "--classes", classes, *teacher.flags) as service:
        yield service


def decision(served, id):
    found = served.request("GET", f"/documents/{id}").body
    return found["label"], found["decided_by"]


def test_the_teacher_labels_from_the_first_document_and_people_have_the_last_word(
    served, teacher, streamclf
):
    teacher.delay = 0.1
    process = served.start().process
    long = {"id": "long", "text": "<html><body><p>login <b>now</b> " + "word " * 5000}
    served.post("/documents", [*tickets(30), long, {"id": "odd", "text": "gardening tips"}])
    process.reaches("model_version", 31).reaches("teacher_requests_total", 1, outcome="unusable")
    assert decision(served, "t0") == ("billing", "(teacher)")
    assert decision(served, "odd") == (None, None)
    assert 1 < teacher.most_under_way <= 8
    [cut] = [text for text in teacher.asked if text.startswith("login now")]
    assert len(cut) == 4000

    served.post("/labels", {"id": "t0", "label": "login", "labelled_by": "ana"})
    served.post("/labels", {"id": "t0", "label": "billing", "labelled_by": "(teacher)"})
    assert decision(served, "t0") == ("login", "ana")
    page = {"session": "s", "reviewer": "ana", "list": "doubted"}
    assert served.post("/review/next", page)["card"]["history"][0]["by"] == "(teacher)"
    process.reaches("teacher_error_ratio", 1)

    streamclf("labels", "undo", "--by", "(teacher)", "--yes", "--state", served.state,
              "--api-token", served.token)  # fmt: skip
    process.kill()
    served.start().post("/documents", tickets(1, first=99))
    served.process.wait_until(lambda: decision(served, "t99")[0], "a new label")
    assert decision(served, "t1") == (None, None)
    assert len(teacher.asked) == 33
    record = json.loads(streamclf("inspect", "--state", served.state, "--json").stdout)
    confusion = {"said": "billing", "truth": "login", "count": 1}
    assert record["state"]["teacher"]["confusions"] == [confusion]


def test_the_budget_holds_through_a_kill_and_the_rest_waits_for_people(served, teacher):
    served.start("--teacher-budget", "5/h").post("/documents", tickets(20))
    served.process.reaches("model_version", 5).kill()
    process = served.start("--teacher-budget", "7/h").process.reaches("model_version", 7)
    time.sleep(0.5)
    assert len(teacher.asked) == len(set(teacher.asked)) == 7
    assert (process.metric("teacher_budget_left"), process.metric("waiting_documents")) == (0, 13)


def test_an_outage_stalls_nothing_and_retry_after_is_honoured(served, teacher):
    teacher.refuse = lambda body, headers: (429, {"Retry-After": "2"})
    process = served.start().process
    served.post("/documents", tickets(3))
    process.wait_until(lambda: process.metric("teacher_up") == 0, "the outage")
    teacher.refuse = lambda body, headers: None
    assert len(served.post("/documents", tickets(3, first=3))) == 3
    process.reaches("model_version", 6).reaches("teacher_up", 1)
    assert teacher.times[1] - teacher.times[0] >= 2


def test_a_wrong_key_is_a_clear_error_and_reaches_no_log_or_state(served, teacher):
    teacher.refuse = lambda body, headers: headers["Authorization"] == f"Bearer {KEY}" and (401, {})
    served.start("--teacher-key", KEY, "--log-level", "debug").post("/documents", tickets(3))
    served.process.says("Check --teacher-key")
    assert KEY not in served.process.get("/view.json")[1] + served.process.stop()
    files = (path for path in served.state.rglob("*") if path.is_file())
    assert not any(KEY.encode() in path.read_bytes() for path in files)


def test_a_server_that_refuses_every_document_is_an_outage(served, teacher):
    teacher.refuse = lambda body, headers: "long" in body["messages"][-1]["content"] and (400, {})
    process = served.start().process
    served.post("/documents", tickets(1))
    process.reaches("model_version", 1)
    served.post("/documents", tickets(1, "long", 1))
    process.reaches("teacher_requests_total", 1, outcome="unusable").reaches("teacher_up", 1)
    served.post("/documents", tickets(9, "long", 2))
    process.says("It refuses").reaches("teacher_requests_total", 4, outcome="unusable")


def test_forget_reaches_the_teachers_file_with_no_teacher_running(served, streamclf):
    served.start().post("/documents", tickets(2) + tickets(1, "card_lost", 2))
    served.process.reaches("model_version", 3).stop()
    assert b"card_lost" in (served.state / "teacher.db").read_bytes()
    streamclf("forget", "t2", "--state", served.state, "--yes")
    assert not any(b"card_lost" in path.read_bytes() for path in served.state.glob("teacher.db*"))
    with closing(sqlite3.connect(served.state / "teacher.db")) as db:
        assert db.execute("SELECT count(*) FROM answers").fetchall() == [(2,)]


def test_peoples_labels_mend_a_habit_through_a_restart_and_a_rename(served, teacher, streamclf):
    teacher.answer = lambda text: first_word(text).replace("card_lost", "billing")
    kinds = tickets(12) + tickets(12, "login", 12) + tickets(12, "card_lost", 24)
    served.start("--target-precision", 1).post("/documents", kinds)
    served.process.reaches("model_version", 36)
    served.post("/labels", [{"id": e["id"], "label": first_word(e["text"])} for e in kinds])
    streamclf("classes", "rename", "card_lost", "cards", "--state", served.state,
              "--api-token", served.token)  # fmt: skip
    served.process.kill()
    served.start("--target-precision", 1)
    served.post("/documents", tickets(1, first=50) + tickets(1, "card_lost", 51))
    served.process.wait_until(lambda: all(decision(served, f"t5{n}")[0] for n in "01"), "labels")
    assert decision(served, "t50") == ("billing", "(teacher)")
    assert decision(served, "t51") == ("cards", "(teacher)")


def test_audits_go_to_the_teacher_only_while_no_people_label(tmp_path):
    stream = messages(5000)[:1400]
    truth = {each["text"]: each["label"] for each in stream}
    with StandIn(truth.get) as teacher, Served(tmp_path, *teacher.flags) as served:
        served.start("--audit-share", 0.3).post("/documents", stream[:1000])

        def by_reason(part):
            answers = served.post("/documents", unlabelled(part))
            reasons = "audit", "unsure"
            found = [[e["id"] for e in answers if e["review_reason"] == why] for why in reasons]
            assert all(found)
            return found

        def are_labelled(ids):
            served.process.wait_until(lambda: all(decision(served, id)[0] for id in ids), "labels")

        audits, unsure = by_reason(stream[1000:1200])
        are_labelled(audits + unsure)
        served.post("/labels", [{"id": e["id"], "label": e["label"]} for e in stream[1000:1200]])
        audits, unsure = by_reason(stream[1200:])
        are_labelled(unsure)
        assert {decision(served, id) for id in audits} == {(None, None)}


def test_on_kafka_the_labels_go_through_the_topic(deployment, teacher, classes):
    process = deployment.run(*teacher.flags, "--classes", classes).ready()
    deployment.send("documents", tickets(12))
    process.reaches("model_version", 12)
    assert [each["labelled_by"] for each in deployment.read("labels")] == ["(teacher)"] * 12
    process.stop()


def test_scorers_take_over_from_the_teacher_of_their_learner(deployment, tmp_path):
    stream = topical_tickets(1250, 0, merged=False)
    truth = {each["text"]: each["label"] for each in stream}
    (classes := tmp_path / "classes.txt").write_text("\n".join(sorted(set(truth.values()))))
    deployment.create("documents", "labels", "predictions")
    with StandIn(truth.get) as teacher:
        flags = "--classes", classes, "--teacher-budget", "2000/h", *teacher.flags
        service = learner(deployment, *flags, every="200ms", learners=()).ready()
        replica = scorer(deployment).ready()

        def has_caught_up():
            asked = len(teacher.asked)
            time.sleep(0.5)
            return asked == len(teacher.asked) == replica.metric("model_version")

        for end in range(250, len(stream) + 1, 250):
            deployment.send("documents", unlabelled(stream[end - 250 : end]))
            answers = deployment.read("predictions", end)
            service.wait_until(lambda: teacher.asked, "a request")
            service.wait_until(has_caught_up, "the labels")

    labels = {each["id"]: each["label"] for each in stream}
    alone = [each["label"] == labels[each["id"]] for each in answers[-500:] if not each["review"]]
    assert len(alone) > 150
    assert sum(alone) > 0.9 * len(alone)
    marked = {each["text"] for each, it in zip(stream, answers, strict=True) if it["review"]}
    print(len(marked), len(marked - set(teacher.asked)))
    assert len(marked & set(teacher.asked)) > 0.8 * len(marked)
    assert len(teacher.asked) < 0.5 * len(stream)


def test_teach_labels_an_archive_within_the_budget_and_goes_on_later(
    streamclf, teacher, classes, tmp_path
):
    archive, state = tmp_path / "archive.jsonl", tmp_path / "state"
    archive.write_text("\n".join(map(json.dumps, tickets(15) + tickets(15, "login", 15))))
    streamclf("replay", archive, "--state", state, *LIGHT)
    teach = "teach", "--state", state, *teacher.flags
    assert "Give --classes" in streamclf(*teach, code=2).stderr

    teacher.refuse = lambda body, headers: (404, {})
    assert "Check --teacher-model" in streamclf(*teach, "--classes", classes, code=1).stderr

    # This server takes no schema. Nor may it be sent the key of another.
    teacher.refuse = lambda body, headers: (
        ("response_format" in body or KEY in str(headers)) and (400, {})
    )
    env = {"OPENAI_API_KEY": KEY, "OPENAI_ORG_ID": KEY}
    said = streamclf(*teach, "--teacher-budget", "12/h", env=env).stdout
    assert "labelled 10 documents, for 100 tokens" in said
    assert "12/h is spent" in said
    assert "Still waiting: 0" in streamclf(*teach).stdout
    examples = list(
        map(json.loads, streamclf("labels", "export", "--state", state).stdout.splitlines())
    )
    assert [each["label"] for each in examples] == [first_word(each["text"]) for each in examples]
    assert (len(examples), len(teacher.asked)) == (30, 33)

    streamclf("labels", "undo", "--by", "(teacher)", "--yes", "--state", state)
    assert "labelled 0 documents" in streamclf(*teach).stdout
    classes.write_text("billing: invoices\nlogin: passwords\n")
    assert "labelled 30 documents" in streamclf(*teach, "--classes", classes).stdout

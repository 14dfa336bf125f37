"""`streamclf serve` through kills, edits and handovers."""

import json
import random
import socket
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from itertools import count
from pathlib import Path
from threading import Event

import pytest

from streamclf import KeptExamples
from streamclf.records import Document
from streamclf.state import describe, load_scorer
from tests.http.clients import TOKEN, Served
from tests.kafka.deployment import LIGHT, labels_of, messages, unlabelled, write_corpus
from tests.kafka.process import wait_until

TICKETS = messages(2000)
KILLS = 20
RELEASED = Path(__file__).with_name("released")

SMALL_DISK = """
import resource
import tests.kafka.preloaded
resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))
"""
ENDLESS_REBUILD = """
import threading
from streamclf.task.rebuild import Rebuild
Rebuild._learn_kept = lambda *_: threading.Event().wait()
"""


def kept(state):
    return [(each["id"], each["label"]) for each in KeptExamples(state)]


def files_with(state, word):
    found = []
    for path in state.rglob("*"):
        try:
            found += [path.name] if word.encode() in path.read_bytes() else []
        except (FileNotFoundError, IsADirectoryError):
            continue
    return found


def test_through_20_kills_under_load_every_acknowledged_label_is_learned_once(
    served, streamclf, tmp_path
):
    """Half the senders repeat what got no answer. The others give it up, which may leave it in."""
    enough, acknowledged, in_doubt = Event(), {}, {}

    def send(path, body, repeats):
        while True:
            try:
                if served.request("POST", path, body).status == 200:
                    return True
            except (OSError, HTTPException):
                pass
            time.sleep(0.05)
            if not repeats:
                return False

    def sender(number):
        rng, repeats = random.Random(number), number % 2
        for turn in count():
            if enough.is_set():
                return
            chosen = rng.sample(TICKETS, rng.choice([1, 3, 150]))
            tickets = [each | {"id": f"{number}-{turn}-{n}"} for n, each in enumerate(chosen)]
            served_answers = turn % 5 or send("/predict", unlabelled(tickets[:1]), repeats)
            if served_answers and send("/documents", unlabelled(tickets), repeats):
                outcome = acknowledged if send("/labels", labels_of(tickets), repeats) else in_doubt
                outcome.update((each["id"], each["label"]) for each in tickets)

    rng = random.Random(0)
    with ThreadPoolExecutor(4) as threads:
        senders = [threads.submit(sender, number) for number in range(4)]
        try:
            for _ in range(KILLS):
                before = len(acknowledged)
                process = served.launch("--checkpoint-every", rng.choice(["100ms", "30s"]))
                process.wait_until(lambda: len(acknowledged) > before, "labels")  # noqa: B023
                time.sleep(rng.uniform(0, 0.3))
                process.kill()
        finally:
            enough.set()
            served.start()
    for each in senders:
        each.result()
    served.process.stop()

    examples = kept(served.state)
    assert len(examples) == len(dict(examples))
    assert acknowledged.items() <= dict(examples).items() <= (acknowledged | in_doubt).items()
    # The model is the one that learning each of them once, with no kill, gives.
    unbroken = write_corpus(tmp_path / "kept.jsonl", KeptExamples(served.state))
    streamclf("replay", unbroken, "--state", tmp_path / "unbroken", *LIGHT)
    probes = [Document(each["id"], each["text"]) for each in TICKETS[:200]]
    ours, theirs = (load_scorer(each).model for each in (served.state, tmp_path / "unbroken"))
    assert ours.version == len(examples)
    assert ours.probabilities(probes) == theirs.probabilities(probes)


def test_a_replayed_model_is_served_and_predict_equals_the_command(streamclf, tmp_path):
    def titled(tickets):
        return [{"id": t["id"], "title": t["text"], "label": t["label"]} for t in tickets]

    archive = write_corpus(tmp_path / "archive.jsonl", titled(TICKETS[:400]))
    streamclf("replay", archive, "--state", tmp_path / "state", "--text-field", "title")
    with Served(tmp_path, "--explain") as served:
        served.start().post("/documents", titled(TICKETS[400:600]))
        answers = served.post("/predict", titled(TICKETS[600:800]))
        served.process.stop()
    probes = write_corpus(tmp_path / "probes.jsonl", titled(TICKETS[600:800]))
    printed = streamclf("predict", probes, "--state", served.state, "--explain").stdout
    assert answers == [json.loads(line) for line in printed.splitlines()]
    assert answers[0]["model_version"] == 600


def test_a_request_with_a_key_is_applied_once_across_a_kill_and_a_checkpoint(served):
    served.start().post("/documents", TICKETS[:5])
    id, keyed = TICKETS[0]["id"], {"headers": {"Idempotency-Key": "one"}}
    served.post("/labels", [{"id": id, "label": "second"}, {"id": id, "label": "third"}])
    for end in ("kill", "stop", "stop"):
        served.post("/labels", {"id": id, "retract": True}, **keyed)
        getattr(served.process, end)()
        served.start()
    served.post("/labels", {"id": "other", "text": "the same key", "label": "new"}, **keyed)
    served.process.stop()
    assert {(id, "second"), ("other", "new")} < set(kept(served.state))


def test_an_undo_that_names_its_label_can_be_repeated_without_a_key(served):
    served.start().post("/documents", TICKETS[:5])
    id = TICKETS[0]["id"]
    served.post("/labels", {"id": id, "label": "spam"})
    undo = {"edit": {"action": "undo", "ids": [id], "name": "spam"}}
    assert [served.post("/labels", undo)["status"] for _ in range(2)] == ["accepted", "refused"]
    served.process.stop()
    assert (id, TICKETS[0]["label"]) in kept(served.state)


def test_a_retraction_with_its_time_can_be_repeated_without_a_key(served):
    served.start().post("/documents", TICKETS[:5])
    served.post("/labels", {"id": TICKETS[0]["id"], "label": "spam"})
    retraction = {"id": TICKETS[0]["id"], "retract": True, "time": "2026-01-02T09:00"}
    assert [served.post("/labels", retraction)["status"] for _ in "12"] == ["accepted", "refused"]


def test_the_edit_commands_reach_a_running_service_with_the_token_that_it_made(streamclf, tmp_path):
    with Served(tmp_path, *LIGHT, token=None) as served:
        served.start("--log-level", "debug")
        token_file = served.state / "api-token"
        served.token = token_file.read_text().strip()
        assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
        by_bob = [each | {"labelled_by": "bob"} for each in TICKETS[100:110]]
        served.post("/documents", TICKETS[:100] + by_bob)

        state, url = ("--state", served.state), ("--api-url", served.url)
        assert "10 examples" in streamclf("labels", "undo", "--by", "bob", *state).stdout
        assert (
            "nearest is 'billing'" in streamclf("classes", "retire", "bill", *state, code=1).stderr
        )
        rename = ("classes", "rename", "delivery", "post", *url)
        assert "refused the token" in streamclf(*rename, "--api-token", "no", code=1).stderr
        streamclf(*rename, env={"STREAMCLF_API_TOKEN": served.token})

        def answer():
            return served.post("/predict", {"text": "my parcel is late"})

        # No request moves the clock meanwhile.
        served.process.wait_until(lambda: answer()["label"] == "post", "the rebuilt model")
        assert answer()["model_version"] == 100
        assert served.token not in served.process.stop()
        assert served.start().version() == 100


def test_a_forgotten_document_leaves_every_file_of_a_running_service(served):
    served.start("--checkpoint-every", "1h").post("/documents", TICKETS[:50])
    served.post("/documents", {"id": "private", "text": "zanzibarquux", "label": "billing"})
    assert "requests.log" in files_with(served.state, "zanzibarquux")
    assert served.post("/labels", {"id": "private", "forget": True})["result"]["examples"] == 1
    wait_until(lambda: not files_with(served.state, "zanzibarquux"), "the erasure")
    served.process.kill()
    assert served.start().version() == 50


def test_an_edit_after_a_kill_reaches_what_only_the_log_holds(served, streamclf):
    served.start("--checkpoint-every", "1h").post("/documents", TICKETS[:50])
    served.post("/documents", {"id": "private", "text": "zanzibarquux", "label": "billing"})
    served.process.kill()
    assert "1 example of 51" in streamclf("forget", "private", "--state", served.state).stdout
    assert not files_with(served.state, "zanzibarquux")
    served.start().post("/documents", TICKETS[50:60])
    served.process.kill()
    assert served.start().version() == 60


def test_a_label_outside_the_listed_classes_refuses_its_whole_request(served, tmp_path):
    (tmp_path / "classes.txt").write_text("billing\ndelivery\n")
    served.start("--classes", tmp_path / "classes.txt")
    labels = [{"text": "one", "label": "billing"}, {"text": "two", "label": "delivry"}]
    assert "nearest is 'delivery'" in served.post("/labels", labels, 400)["error"]
    assert served.version() == 0


def test_it_listens_on_loopback_and_names_a_port_that_is_taken(served, tmp_path):
    assert f"The API is at http://127.0.0.1:{served.port}/" in served.start().process.log
    log = served.launch("--state", tmp_path / "other").exits(1)
    assert "in use. Choose another with --api-port" in log
    assert TOKEN not in log


def test_a_full_disk_stops_it_before_it_acknowledges_what_it_cannot_keep(served):
    served.start("--checkpoint-every", "1h", prelude=SMALL_DISK)
    for taken in range(100):
        example = {"id": taken, "text": "words " * 20_000, "label": "long"}
        if (reply := served.request("POST", "/labels", example)).status != 200:
            break
    assert reply.status == 503
    assert "Make room" in served.process.exits(1)
    assert served.start().version() == taken > 0


def test_a_slow_rebuild_holds_up_no_request_before_or_after_a_restart(served, streamclf):
    def inspected():
        return json.loads(streamclf("inspect", "--state", served.state, "--json").stdout)["state"]

    served.start(prelude=ENDLESS_REBUILD).post("/documents", TICKETS[:50])
    served.post("/labels", {"id": TICKETS[0]["id"], "forget": True})
    since = inspected()["erasing_since"]
    assert since
    served.post("/documents", TICKETS[50:60])
    served.process.kill()
    served.start(prelude=ENDLESS_REBUILD).post("/documents", TICKETS[60:70])
    assert (served.version(), inspected()["erasing_since"]) == (70, since)
    served.process.kill()
    served.start().process.wait_until(lambda: not inspected()["erasing_since"], "the erasure")
    assert served.version() == 69


def test_a_refused_edit_that_is_sent_again_with_its_key_gets_its_first_answer(served):
    served.start().post("/documents", TICKETS[:5])
    edits = [{"id": "later", "retract": True}, {"id": TICKETS[0]["id"], "retract": True}]
    keyed = {"headers": {"Idempotency-Key": "one"}}
    first = served.post("/labels", edits, **keyed)
    assert [each["status"] for each in first] == ["refused", "accepted"]
    served.post("/documents", {"id": "later", "text": "words", "label": "billing"})
    assert served.post("/labels", edits, **keyed) == first
    served.process.kill()
    assert served.start().post("/labels", edits, **keyed) == first


def test_a_forget_that_the_base_model_outlasts_is_not_accepted(served, streamclf, tmp_path):
    archive, other = write_corpus(tmp_path / "archive.jsonl", TICKETS[:50]), tmp_path / "other"
    streamclf("replay", archive, "--state", other, *LIGHT)
    served.start("--adopt-model", describe(other).model).post("/documents", TICKETS[:5])
    answer = served.post("/labels", {"id": TICKETS[0]["id"], "forget": True})
    assert (answer["status"], answer["result"]["examples"]) == ("incomplete", 1)
    done = streamclf(
        "forget", TICKETS[1]["id"], "--state", served.state, "--api-token", TOKEN, code=1
    )
    assert "Erased 1 example" in done.stdout
    assert "rebuild --without-base" in done.stderr


@pytest.mark.parametrize("archive", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_released_request_log_with_a_takeover_in_it_is_recovered(archive, served, tmp_path):
    """The archive has the state that a kill left, with what that release had answered."""
    subprocess.run(["tar", "-xf", archive], cwd=tmp_path, check=True)
    then = json.loads((tmp_path / "expected.json").read_text())
    served.start("--retention", "36500d").process.says(f"Recovered {then['to_recover']} records")
    answers = served.post("/predict", unlabelled(then["documents"][-len(then["last_answers"]) :]))
    for now, before in zip(answers, then["last_answers"], strict=True):
        assert now["scores"] == pytest.approx(before["scores"], abs=0.001)

    served.post("/labels", then["owed_labels"])
    pairs = zip(then["answers"], then["documents"], strict=True)
    errors = sum(answer["label"] != document["label"] for answer, document in pairs)
    served.process.reaches("scored_total", len(then["documents"]))
    assert served.process.metric("misclassified_total") == errors


def test_a_stop_waits_for_no_slow_client_and_a_standby_then_takes_over(served):
    first = served.start().process
    served.post("/documents", TICKETS[:50])
    standby = served.launch().says("Waiting as a standby")
    head = f"POST /labels HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {TOKEN}\r\n"
    with socket.create_connection(("127.0.0.1", served.port)) as slow:
        slow.sendall(f"{head}Content-Length: 100\r\n\r\n[".encode())
        served.version()
        assert "ERROR" not in first.stop()
    standby.says("Running.")
    assert served.version() == 50

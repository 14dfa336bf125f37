"""kill -9 at any moment loses nothing and repeats nothing. CHAOS_KILLS sets how often."""

import json
import os
import random
import resource
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, pairwise

import pytest

from streamclf import KeptExamples
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.state import load_scorer
from tests.kafka.deployment import LIGHT, messages, write_corpus
from tests.kafka.load import Load, assert_exactly_once, key_and_headers
from tests.state.test_erasure import contents_of

KILLS = int(os.environ.get("CHAOS_KILLS", "20"))


def phase(service):
    return service.get("/readyz")[1].partition(",")[0].strip()


def spin_until(service, condition, pause):
    """Closer on the heels of a moment than `wait_until`."""
    while not condition():
        assert service.popen.poll() is None, service.log
        time.sleep(pause)


def model_files(deployment):
    return set((deployment.state / "models").iterdir())


@contextmanager
def editing(deployment):
    """Sends wrong examples, and a little later retracts or forgets each. Counts the edits."""
    edits, done, producer = Counter(), threading.Event(), deployment.producer()

    def send():
        for number in count():
            id, action = f"wrong-{number}", ["retract", "forget"][number % 2]
            text = "my parcel is late" + " quux" * (action == "forget")
            for message in ({"text": text, "label": "billing"}, {action: True}):
                deployment.send("labels", [{"id": id, **message}], producer, key=id.encode())
                done.wait(0.3)
            edits[action] += 1
            if done.is_set():
                return

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        try:
            yield edits
        finally:
            done.set()
            sending.result()


def kill_repeatedly(deployment, kills, options, seed):
    """Each victim's successor starts as a standby, which saves the time that imports take."""
    chance, hit = random.Random(seed), Counter()
    aims = ["starting", "recovering", "running", "running", "checkpoint"] * kills

    def start(aim):
        every = "100ms" if aim == "checkpoint" else chance.choice(["300ms", "1h"])
        return deployment.run(*options, "--checkpoint-every", every, forked=bool(options))

    victim = start(aims[0]).ready()
    for aim, next_aim in pairwise(aims[: kills + 1]):
        successor = start(next_aim)
        if aim == "starting":
            time.sleep(chance.uniform(0, 0.5))
        elif aim == "recovering":
            spin_until(victim, lambda v=victim: phase(v) in ("recovering", "running"), 0.02)
        elif aim == "running":
            victim.ready()
            time.sleep(chance.uniform(0, 1.5))
        else:
            victim.ready()
            files = model_files(deployment)
            spin_until(victim, lambda files=files: model_files(deployment) - files, 0.002)
            time.sleep(chance.uniform(0, 0.01))
        hit[aim if aim == "checkpoint" else phase(victim) or "starting"] += 1
        assert victim.popen.poll() is None, victim.log
        victim.kill()
        victim = successor.says("The live page")
        victim.wait_until(lambda v=victim: phase(v) not in ("standby", ""), "the lock")
    print(f"{kills} kills: {dict(hit)}")
    return victim


def test_kills_with_late_labels_on_three_partitions_lose_and_repeat_nothing(deployment):
    """The predictions are routed, but one class has no topic. Edits keep rebuilds under way."""
    _, *classes = sorted({each["label"] for each in messages(1000)})
    outputs = ["predictions", *(f"to.{name}" for name in classes)]
    deployment.create("documents", "labels", *outputs, partitions=3)
    flags = *LIGHT, "--route", deployment.topic("to.{label}"), "--keep-key", "--copy-headers"
    with Load(deployment) as load, editing(deployment) as edits:
        survivor = kill_repeatedly(deployment, KILLS, flags, seed=1)
    survivor.reaches("retracted_labels_total", edits["retract"])
    survivor.reaches("forgotten_documents_total", edits["forget"])
    survivor.reaches("scored_total", len(load.documents))
    survivor.wait_until(lambda: survivor.metric("model_version") == len(load.documents), "a model")
    assert_exactly_once(deployment, survivor, load.documents, outputs)
    for record in deployment.records_in(outputs):
        answer = json.loads(record.value)
        role = f"to.{answer['label']}" if answer["label"] in classes else "predictions"
        assert record.topic == deployment.topic(role)
        assert {"key": record.key, "headers": record.headers} == key_and_headers(answer)
    print(f"{len(load.documents)} documents and as many labels, each once")
    print(f"{dict(edits)}, in {survivor.metric('rebuilds_total'):.0f} rebuilds")
    assert survivor.metric("rebuilds_total") > 1
    survivor.stop()
    kept = [
        Document(each["id"], each["text"], (each["label"],))
        for each in KeptExamples(deployment.state)
    ]
    model = load_scorer(deployment.state).model
    (fresh := Model(model.settings)).process(kept)
    assert model.probabilities(kept[:200]) == fresh.probabilities(kept[:200])
    assert not any(b"quux" in content for content in contents_of(deployment.state).values())


def test_on_one_partition_kills_change_no_prediction(deployment, streamclf, tmp_path):
    deployment.create("documents", "predictions")
    with Load(deployment, late=False) as load:
        survivor = kill_repeatedly(deployment, 5, (), seed=2)
    served = assert_exactly_once(deployment, survivor, load.documents)

    corpus = write_corpus(tmp_path / "corpus.jsonl", load.documents)
    replayed = tmp_path / "replayed.jsonl"
    streamclf("replay", corpus, "--predictions", replayed)
    assert served == [json.loads(line) for line in replayed.read_text().splitlines()]


SIGNAL_DURING_A_COMMIT = """
import os
from streamclf_connectors.kafka.stream import KafkaStream
publish, overlaps = KafkaStream.publish, []
def publish_and_signal(stream, batch, output):
    receipt = publish(stream, batch, output)
    overlaps.append(receipt.in_flight)
    if receipt.in_flight and sum(overlaps) == 2:
        os.kill(os.getpid(), %d)
    return receipt
KafkaStream.publish = publish_and_signal
"""


def test_a_kill_and_a_sigterm_in_a_backlog_where_commits_overlap_learning_lose_nothing(deployment):
    """The service signals itself, since it could finish the backlog before a signal from here."""
    documents = messages(30_000)
    deployment.create("documents")
    deployment.send("documents", documents)
    for number, code in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 0)):
        prelude = SIGNAL_DURING_A_COMMIT % number
        deployment.run(*LIGHT, "--checkpoint-every", "10ms", prelude=prelude).exits(code)
    saved = load_scorer(deployment.state).model.version
    assert saved == len(deployment.read("predictions", saved)) < len(documents)
    assert_exactly_once(deployment, deployment.run(*LIGHT), documents)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
def test_a_disk_that_fills_during_a_checkpoint_costs_nothing(deployment):
    documents = messages(1000)
    deployment.create("documents")
    deployment.send("documents", documents[:500])
    deployment.run().reaches("scored_total", 500).stop()
    service = deployment.run("--checkpoint-every", "200ms").ready()

    def leave_room(size):
        """As on a full disk, a longer write now stops part of the way and fails."""
        resource.prlimit(service.popen.pid, resource.RLIMIT_FSIZE, (size, size))

    leave_room(min(path.stat().st_size for path in model_files(deployment)) - 1)
    deployment.send("documents", documents[500:600])
    service.says("File too large").reaches("scored_total", 600)

    # Now the documents do not fit either.
    leave_room((deployment.state / "examples.db-wal").stat().st_size)
    deployment.send("documents", documents[600:])
    assert "Cannot keep documents" in service.exits(1).splitlines()[-1]

    assert load_scorer(deployment.state).model.version == 500
    assert_exactly_once(deployment, deployment.run(), documents)


def test_recovery_reads_records_with_the_settings_that_first_read_them(deployment):
    service = deployment.run(*LIGHT, "--checkpoint-every", "1h").ready()
    deployment.send("documents", messages(50))
    service.reaches("model_version", 50).kill()
    mistyped = deployment.run(*LIGHT, "--label-field", "lable").ready()
    assert "Recovered 50 records" in mistyped.log
    mistyped.reaches("model_version", 50)

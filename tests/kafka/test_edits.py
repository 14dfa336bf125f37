"""Edits of a live deployment, and the rebuilds that follow them."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from zipfile import ZipFile

import zstandard

from streamclf.state import load_scorer
from streamclf_connectors.kafka.journal.leadership import SILENCE
from streamclf_connectors.kafka.scaling.model_chunks import by_model
from tests.kafka.deployment import LIGHT, messages, unlabelled, write_corpus
from tests.kafka.load import Load
from tests.kafka.scaling.replicas import assert_answered_once, goes_on, learner, scorer


def junk(count):
    return [
        {"id": f"junk-{n}", "text": f"rubbish {n}", "label": "junk", "labelled_by": "bot"}
        for n in range(count)
    ]


def test_edits_and_rebuilds_under_load_and_kills_lose_and_double_nothing(deployment, streamclf):
    deployment.create("documents", "labels", "predictions", partitions=3)

    def edit(*words):
        return json.loads(streamclf(*words, *deployment.options, "--json").stdout)

    def saved_classes():
        return load_scorer(deployment.state).model.classes

    def start(every):
        return deployment.run(*LIGHT, "--checkpoint-every", every)

    service = start("1h").ready()
    with Load(deployment) as load, ThreadPoolExecutor(1) as thread:
        deployment.send("labels", junk(60))
        assert edit("labels", "undo", "--by", "bot", "--dry-run")["examples"] == 60

        # Killed as soon as the edit is committed: recovery must apply it, and start the rebuild.
        assert edit("labels", "undo", *(f"junk-{n}" for n in range(20)))["examples"] == 20
        service.kill()
        service = start("300ms")
        service.wait_until(lambda: service.metric("rebuilds_total"), "a rebuild")

        # Killed with a rebuild in its checkpoint, and down when the next edit is given.
        assert edit("forget", *(f"junk-{n}" for n in range(20, 30)))["examples"] == 10
        goes_on(service, "scored_total")
        service.kill()
        retired = thread.submit(edit, "classes", "retire", "junk")
        service = start("300ms")
        assert retired.result()["examples"] == 30
        service.wait_until(lambda: "junk" not in saved_classes(), "the class to go")
        service.kill()
        service = start("1h")
        goes_on(service, "scored_total")

    service.reaches("scored_total", len(load.documents))
    service.reaches("model_version", len(load.documents))
    predictions = assert_answered_once(deployment, load.documents)
    assert "junk" not in max(predictions, key=lambda each: each["model_version"])["scores"]
    assert len([each for each in deployment.read("metrics") if each["type"] == "edit"]) == 4
    service.stop()
    kept = streamclf("labels", "export", "--state", deployment.state).stdout.splitlines()
    assert sorted((each["id"], each["label"]) for each in map(json.loads, kept)) == sorted(
        (each["id"], each["label"]) for each in load.documents
    )


def test_scorers_get_the_rebuilt_model_and_a_forgotten_word_leaves_the_model_topic(
    deployment, streamclf
):
    secret = {"id": "secret", "text": "my password is xylophonist", "label": "account"}
    deployment.create("documents", "labels", "predictions")
    deployment.send("documents", [*messages(200), secret])
    deployment.send("labels", junk(5))
    service = learner(deployment, "--forget-on-tombstone", every="100ms")
    replica = scorer(deployment).reaches("model_version", 206)

    def is_published():
        words = ["xylophonist".encode(kind) for kind in ("utf-8", "utf-32-le")]
        for chunks in by_model(deployment.records("model")):
            file = zstandard.decompress(b"".join(chunk.value for chunk in chunks))
            with ZipFile(BytesIO(file)) as model:
                if any(word in model.read(name) for name in model.namelist() for word in words):
                    return True
        return False

    def knows(name):
        answered = len(deployment.records("predictions"))
        deployment.send("documents", [{"text": "rubbish"}])
        return name in deployment.read("predictions", answered + 1)[-1]["scores"]

    # A rename leaves the version as it was.
    done = streamclf("classes", "rename", "junk", "spam", *deployment.options)
    assert done.stdout.startswith("Renamed the class in 5 examples of 206")
    replica.wait_until(lambda: knows("spam"), "the renamed class")
    assert is_published()

    deployment.send("documents", [None], key=b"secret")
    replica.wait_until(lambda: replica.metric("model_version") == 205, "the rebuilt model")
    service.wait_until(lambda: not is_published(), "the earlier models to go")
    assert len(by_model(deployment.records("model"))) == 1
    assert not deployment.records("rejected")


def test_the_edits_in_a_backlog_share_a_rebuild_or_two(deployment):
    documents, start = messages(12_000), int(1000 * time.time()) - 3_600_000
    deployment.create("documents", "labels")
    for minute in range(30):
        part, at = documents[400 * minute : 400 * (minute + 1)], start + 60_000 * minute
        deployment.send("documents", part, timestamp_ms=at)
        deployment.send("labels", [{"id": part[0]["id"], "retract": True}], timestamp_ms=at + 1)
    service = deployment.run(*LIGHT).reaches("retracted_labels_total", 30)
    service.reaches("documents_total", len(documents))
    service.wait_until(lambda: service.metric("model_version") == len(documents) - 30, "the model")
    assert service.metric("rebuilds_total") <= 2


def test_an_open_transaction_of_another_producer_holds_back_no_erasure(deployment):
    deployment.create("documents", "labels")
    service = deployment.run(*LIGHT).ready()
    other = deployment.producer(transactional_id=f"{deployment.name}.other")
    other.init_transactions()
    other.begin_transaction()
    deployment.send("documents", messages(1), other)
    deployment.send("labels", [*junk(10), {"id": "junk-0", "forget": True}])
    service.reaches("rebuilds_total", 1).reaches("model_version", 9)
    other.commit_transaction()  # It would fail had the transaction timed out meanwhile.


def test_an_edit_that_cannot_be_made_says_why_and_changes_nothing(deployment, streamclf, tmp_path):
    def refusal(*words, code=1, **details):
        return streamclf(*words, code=code, **details).stderr

    assert "Check --name" in refusal("forget", "1", *deployment.options)
    assert "either --state" in refusal("forget", "1", code=2)
    assert "either --state" in refusal("forget", "1", *deployment.options, "--state=.", code=2)

    service = deployment.run(*LIGHT).ready()
    deployment.send("labels", junk(50))
    assert "'jnuk'" in refusal("classes", "retire", "jnuk", *deployment.options)
    assert "--yes" in refusal("labels", "undo", "--by", "bot", *deployment.options)
    assert service.metric("model_version") == 50
    service.stop()

    down = refusal("forget", "junk-1", *deployment.options, "--connect-timeout", "1s")
    assert "No service has written" in down
    assert len(deployment.records("labels")) == 52
    brokers = {"STREAMCLF_BROKERS": deployment.brokers}
    done = streamclf("forget", "junk-1", "--state", deployment.state, env=brokers)
    assert "Erased 1 example" in done.stdout


def test_a_service_that_has_to_wait_for_a_rebuild_stays_alive_and_keeps_its_standby_waiting(
    deployment, streamclf, tmp_path
):
    slow = f"""
import time
from streamclf.task.rebuild import Rebuild
result = Rebuild.result
def late(rebuild, while_waiting):
    for _ in range({2 * int(SILENCE + 4)}):
        while_waiting()
        time.sleep(0.5)
    return result(rebuild, while_waiting)
Rebuild.result = late
"""
    deployment.run(*LIGHT).ready().stop()
    shutil.copytree(deployment.state, tmp_path / "copy")
    service = deployment.run(*LIGHT, "--stuck-after", "8s", prelude=slow).ready()
    standby = deployment.run(*LIGHT, state=tmp_path / "copy").says("Waiting as a standby")
    deployment.send("labels", junk(10))
    streamclf("labels", "undo", "junk-0", *deployment.options)
    service.wait_until(lambda: "rebuild" in service.get("/readyz")[1], "the wait")
    service.wait_until(
        lambda: service.get("/healthz")[0] != 200 or service.metric("rebuilds_total"), "its end"
    )
    assert service.metric("model_version") == 9
    assert standby.get("/readyz") == (503, "standby\n")
    service.kill()
    standby.ready().reaches("rebuilds_total", 1).reaches("model_version", 9)


def test_a_backup_from_before_an_adoption_does_not_bring_back_the_old_model(
    deployment, streamclf, tmp_path
):
    retrained, before, after = (tmp_path / name for name in ("retrained", "before", "after"))
    corpus = write_corpus(tmp_path / "history.jsonl", messages(500, seed=1))
    streamclf("replay", corpus, "--state", retrained, *LIGHT)
    deployment.create("documents")
    deployment.send("documents", messages(100))
    deployment.run(*LIGHT).reaches("model_version", 100).stop()
    shutil.copytree(deployment.state, before)
    deployment.run("--adopt-model", retrained).reaches("model_version", 500).kill()
    shutil.copytree(deployment.state, after)
    service = deployment.run().reaches("model_version", 500)

    assert f"from before {retrained} was adopted" in deployment.run(state=before).exits(1)
    deployment.send("documents", unlabelled(messages(1, seed=2)))
    assert "Trying again" not in service.reaches("documents_total", 101).stop()
    # --take-over only spares these two the wait of a standby.
    deployment.run("--take-over", state=after).reaches("model_version", 500).stop()
    restored = deployment.run("--take-over", "--adopt-model", retrained, state=before)
    restored.reaches("model_version", 500).reaches("documents_total", 101)

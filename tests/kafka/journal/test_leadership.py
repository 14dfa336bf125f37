"""There is never more than one writer, and never an untrained model in place of a trained one."""

import shutil

from streamclf_connectors.kafka.journal.leadership import SILENCE
from tests.kafka.deployment import LIGHT, messages
from tests.kafka.load import Load, assert_exactly_once


def test_a_second_run_on_the_state_waits_and_takes_over_when_the_first_dies(deployment):
    deployment.create("documents", "labels")
    with Load(deployment) as load:
        first = deployment.run(*LIGHT).ready()
        second = deployment.run(*LIGHT, port=first.port)
        third = deployment.run(*LIGHT).says("Waiting as a standby")
        assert third.get("/healthz") == (200, "standby\n")
        assert third.get("/readyz") == (503, "standby\n")
        assert third.metric("documents_total") is None
        third.stop()

        second.says("Waiting as a standby")
        first.kill()
        second.ready()
    assert_exactly_once(deployment, second, load.documents)


def test_a_foreign_state_is_refused_unless_it_takes_over_on_purpose(deployment, tmp_path):
    documents = messages(300)
    healthy = deployment.run(*LIGHT).ready()
    deployment.send("documents", documents[:100])
    healthy.reaches("scored_total", 100)

    refusal = deployment.run(*LIGHT, state=tmp_path / "empty").exits(1)
    assert "does not belong" in refusal
    assert "--take-over" in refusal
    deployment.send("documents", documents[100:200])
    healthy.reaches("scored_total", 200)
    assert "Trying again" not in healthy.log

    usurper = deployment.run(*LIGHT, "--take-over", state=tmp_path / "empty").ready()
    assert "has taken over" in healthy.exits(1)
    deployment.send("documents", documents[200:])
    usurper.reaches("scored_total", 100).kill()
    assert [each["id"] for each in deployment.read("predictions")] == [d["id"] for d in documents]

    # Left on the command line, the flag does not make a restart skip its recovery.
    deployment.run(*LIGHT, "--take-over", state=tmp_path / "empty").reaches("model_version", 100)


def test_a_frozen_service_is_taken_over_from_a_copy_and_publishes_nothing_on_waking(
    deployment, tmp_path
):
    deployment.create("documents", "labels", partitions=3)
    with Load(deployment) as load:
        frozen = deployment.run(*LIGHT).ready()
        frozen.wait_until(lambda: frozen.metric("scored_total"), "some learning")
        frozen.freeze()
        shutil.copytree(deployment.state, tmp_path / "copy")
        frozen.thaw()

        heir = deployment.run(*LIGHT, state=tmp_path / "copy").says("Waiting as a standby")
        assert "Trying again" not in frozen.log
        frozen.freeze()
        heir.ready()
        frozen.thaw()
        assert "has taken over" in frozen.exits(1)
    assert_exactly_once(deployment, heir, load.documents)
    assert "Trying again" not in heir.log


def test_a_standby_on_a_block_snapshot_waits_although_device_and_inode_match(deployment, tmp_path):
    healthy, snapshot = deployment.run(*LIGHT).ready(), tmp_path / "snapshot"
    healthy.freeze()
    shutil.copytree(deployment.state, snapshot)
    healthy.thaw()
    like_machine = f"""
from pathlib import Path
stat, read = Path.stat, Path.read_text
original, snapshot = Path({str(deployment.state)!r}), Path({str(snapshot)!r})
Path.stat = lambda path, **how: stat(original if path == snapshot else path, **how)
Path.read_text = lambda path, **how: "another" if path.name == "boot_id" else read(path, **how)
"""
    deployment.run(*LIGHT, state=snapshot, prelude=like_machine).says("Waiting as a standby")
    deployment.send("documents", messages(10))
    assert "Trying again" not in healthy.reaches("scored_total", 10).log


def test_of_two_copies_that_start_slowly_one_serves_whatever_the_other_clock_says(
    deployment, tmp_path
):
    documents = messages(200)
    deployment.create("documents")
    deployment.send("documents", documents[:100])
    deployment.run(*LIGHT).reaches("scored_total", 100).kill()
    shutil.copytree(deployment.state, tmp_path / "copy")
    slow = f"""
import time, streamclf.service.startup as serving
serving.warm_up = lambda settings: print("Slow.", flush=True) or time.sleep({SILENCE + 6})
"""
    ahead = "now = time.time; time.time = lambda: now() + 60"
    first = deployment.run(*LIGHT, prelude=slow).says("Slow.")
    second = deployment.run(*LIGHT, state=tmp_path / "copy", prelude=slow + ahead)
    deployment.send("documents", documents[100:])
    first.reaches("scored_total", 200)
    assert "Slow." not in second.says("Waiting as a standby").log
    assert "Trying again" not in first.log

    # The copy's checkpoint is from before the slow start, so it recovers across the heartbeats.
    first.kill()
    second.kill()
    heir = deployment.run(*LIGHT, "--take-over", state=tmp_path / "copy")
    assert_exactly_once(deployment, heir, documents)

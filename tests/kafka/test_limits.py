"""Records that are large once unpacked, and topics that take only small ones."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.kafka.deployment import LIGHT, messages, write_corpus
from tests.kafka.load import assert_exactly_once
from tests.kafka.scaling.replicas import assert_answered_once, learner, scorer

REPEATING = "the same words again " * 43_000
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="it reads memory use from /proc")


def peak_megabytes(process):
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024 / 1e6


def send_compressed(deployment, ids, field):
    """Documents of 900 KB, in record batches that each unpack to 90 MB."""
    options = {"batch_size": 90_000_000, "max_request_size": 1 << 30, "linger_ms": 60_000}
    producer = deployment.producer(compression_type="zstd", **options)
    fields = json.dumps({"text": "hello", field: REPEATING}).encode()[1:]
    for start in range(0, len(ids), 100):
        values = (b'{"id": "%d", %s' % (each, fields) for each in ids[start : start + 100])
        deployment.send("documents", values, producer)
    return [{"id": str(each)} for each in ids]


@needs_proc
def test_a_compressed_backlog_is_read_in_bounded_memory_in_every_mode(deployment):
    """900 MB each time. The bulk is in a field that is not read, which makes it quick."""
    deployment.create("documents")
    patient = "--checkpoint-every", "1h"

    def is_bounded(process):
        assert peak_megabytes(process) < 700
        return process

    documents = send_compressed(deployment, range(1000), "attachment")
    is_bounded(deployment.run(*LIGHT, *patient).reaches("documents_total", 1000)).kill()
    service = is_bounded(learner(deployment).says("Recovered 1000 records").ready())

    documents += send_compressed(deployment, range(1000, 2000), "attachment")
    is_bounded(scorer(deployment).reaches("documents_total", 1000)).stop()

    documents += send_compressed(deployment, range(2000, 3000), "attachment")
    is_bounded(service.reaches("waiting_documents", 3000)).stop()
    taking_back = deployment.run(*LIGHT)
    assert_answered_once(deployment, documents)
    is_bounded(taking_back)


@needs_proc
@pytest.mark.on_demand
@pytest.mark.timeout(1800)
def test_three_thousand_compressed_documents_of_900_kb_are_answered_in_under_1_gb(deployment):
    deployment.create("documents", "labels")
    service = deployment.run().ready()
    deployment.send("documents", known := messages(100))
    service.reaches("model_version", 100).stop()
    documents = send_compressed(deployment, range(3000), "text")
    service = deployment.run()
    for answered in range(500, 3001, 500):
        deployment.records("predictions", answered)
    assert_answered_once(deployment, known + documents)
    print(f"peak resident memory: {peak_megabytes(service):.0f} MB")
    assert peak_megabytes(service) < 1000


def test_topics_that_take_only_small_batches_get_all_of_a_backlog(deployment, streamclf):
    documents = messages(3000)
    deployment.create("documents", configs={"max.message.bytes": "100000"})
    deployment.create("predictions", configs={"max.message.bytes": "20000"})
    corpus = write_corpus(deployment.folder / "corpus.jsonl", documents)
    assert "Published 3,000 documents" in streamclf("feed", corpus, *deployment.options).stdout
    assert deployment.read("documents") == documents

    service = deployment.run(*LIGHT)
    served = assert_exactly_once(deployment, service, documents)
    assert [each["id"] for each in served] == [each["id"] for each in documents]
    assert "Trying again" not in service.log


@pytest.mark.parametrize(
    ("role", "configs", "flags", "words"),
    [
        ("predictions", {"max.message.bytes": "100"}, [], [".predictions", "max.message.bytes"]),
        ("journal", {"cleanup.policy": "compact"}, [], [".journal", "InvalidRecord"]),
        (
            "journal",
            {},
            ["--kafka-option", "transaction_timeout_ms=999999999"],
            ["transaction.max.timeout.ms"],
        ),
    ],
    ids=["a prediction never fits", "the journal is compacted", "a timeout is not allowed"],
)
def test_a_refusal_that_retrying_cannot_cure_stops_the_service_with_its_cause(
    deployment, role, configs, flags, words
):
    deployment.create("documents")
    deployment.create(role, configs=configs)
    deployment.send("documents", messages(5))
    log = deployment.run(*LIGHT, *flags).exits(1)
    assert all(each in log.splitlines()[-1] for each in words)
    assert "Gave up" not in log


def test_feed_counts_what_was_written_before_a_refusal(deployment, streamclf):
    deployment.create("documents")
    deployment.create("labels", configs={"message.timestamp.before.max.ms": "0"})
    corpus = write_corpus(deployment.folder / "corpus.jsonl", messages(50))
    done = streamclf("feed", corpus, *deployment.options, "--label-delay", 5, code=1)
    assert f"writing to {deployment.topic('labels')}" in done.stderr
    assert f"confirmed {len(deployment.read('documents'))} documents" in done.stderr

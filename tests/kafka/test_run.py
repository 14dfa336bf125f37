import json
import lzma
import socket
import time
from datetime import UTC, datetime

import pytest
from kafka import TopicPartition

from tests.kafka.deployment import LIGHT, messages, write_corpus
from tests.kafka.load import Load, assert_exactly_once


def test_a_fed_corpus_gets_the_predictions_of_its_replay(deployment, streamclf, corpora, tmp_path):
    corpus, replayed = corpora / "streams" / "reuters-single.jsonl.xz", tmp_path / "replayed.jsonl"
    service = deployment.run("--partitions", 1)
    fed = streamclf("feed", corpus, *deployment.options, "--partitions", 1)
    streamclf("replay", corpus, "--predictions", replayed)

    assert "9,495 documents" in fed.stdout
    documents = [json.loads(line) for line in lzma.decompress(corpus.read_bytes()).splitlines()]
    served = assert_exactly_once(deployment, service, documents)
    assert len(served) == 9495
    assert served == [json.loads(line) for line in replayed.read_text().splitlines()]


def test_sigterm_saves_so_that_the_next_start_has_nothing_to_recover(deployment):
    deployment.create("documents", "labels")
    with Load(deployment) as load:
        first = deployment.run(*LIGHT)
        first.wait_until(lambda: first.metric("scored_total"), "some learning")
        first.stop()
        second = deployment.run(*LIGHT).ready()
    assert "Recovered" not in second.log
    assert_exactly_once(deployment, second, load.documents)

    second.wait_until(lambda: second.metric("consumer_lag_records") == 0, "no lag")
    assert second.get("/healthz") == (200, "running\n")
    committed = deployment.admin.list_group_offsets(deployment.name)[deployment.name]
    assert committed[TopicPartition(deployment.topic("documents"), 0)].offset == len(load.documents)
    assert deployment.read("metrics", 1)


def test_a_replayed_state_starts_the_service_warm(deployment, streamclf, tmp_path):
    *history, new = messages(500)
    corpus = write_corpus(tmp_path / "history.jsonl", history)
    streamclf("replay", corpus, "--state", deployment.state, *LIGHT)
    deployment.run("--id-from-key", "--explain").ready()
    deployment.send("documents", [{"text": new["text"]}], key=b"t-17")
    [prediction] = deployment.read("predictions", 1)
    assert (prediction["id"], prediction["model_version"]) == ("t-17", 499)
    assert prediction["terms"]


def test_with_id_from_key_a_label_finds_its_document_by_key(deployment):
    service = deployment.run(*LIGHT, "--id-from-key", "--start-from", "latest").ready()
    for key in (b"t-1", b"\xff\xfe"):
        deployment.send("documents", [{"text": "my card was charged twice"}], key=key)
        deployment.send("labels", [{"label": "billing"}], key=key)
    service.reaches("scored_total", 2)


@pytest.mark.parametrize(("start", "first"), [("latest", 2), ("a minute ago", 1)])
def test_a_new_deployment_reads_from_where_it_is_told(deployment, start, first):
    documents, now = messages(3), time.time()
    deployment.create("documents", "predictions")
    deployment.send("documents", documents[:1], timestamp_ms=round((now - 120) * 1000))
    deployment.send("documents", documents[1:2])
    if start != "latest":
        start = datetime.fromtimestamp(now - 60, UTC).isoformat()
    deployment.run(*LIGHT, "--start-from", start).ready()
    deployment.send("documents", documents[2:])
    answered = deployment.read("predictions", 3 - first)
    assert [each["id"] for each in answered] == [each["id"] for each in documents[first:]]


def test_a_mistyped_topic_is_named_and_nothing_is_created(deployment):
    refusal = deployment.run("--documents-topic", f"{deployment.name}.tikcets").exits(1)
    assert f"no topic {deployment.name}.tikcets" in refusal
    assert not [name for name in deployment.admin.list_topics() if deployment.name in name]


def test_a_broker_that_is_down_at_start_is_tried_for_a_bounded_time(streamclf, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = streamclf(
            *("run", "--brokers", address, "--state", tmp_path, "--metrics-port", 0, *LIGHT),
            *("--connect-timeout", "4s", "--kafka-option", "bootstrap_timeout_ms=300"),
            code=1,
        )
    *retries, verdict = [line for line in done.stderr.splitlines() if address in line]
    assert retries
    assert "Gave up after 4 s" in verdict
    assert "refused" in verdict.lower()


def test_a_frozen_broker_does_not_hang_a_tls_handshake(streamclf, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        done = streamclf(
            *("run", "--brokers", f"127.0.0.1:{frozen.getsockname()[1]}", "--state", tmp_path),
            *("--metrics-port", 0, "--security-protocol", "SSL", *LIGHT),
            *("--connect-timeout", "1s", "--kafka-option", "bootstrap_timeout_ms=300"),
            code=1,
        )
    assert "(no answer). Gave up after 1 s" in done.stderr

"""Time passes while the service is down. Nothing may be skipped or expired in silence."""

import time

from kafka import TopicPartition

from tests.kafka.deployment import LIGHT, labels_of, messages, unlabelled
from tests.kafka.process import wait_until

HOUR_MS = 3_600_000


def remove_before(deployment, role, offset):
    """What retention does."""
    deployment.admin.delete_records({TopicPartition(deployment.topic(role), 0): offset})


def test_records_removed_unread_stop_the_service_until_the_gap_is_accepted(deployment):
    documents = messages(30)
    deployment.create("documents")
    deployment.send("documents", documents[:10])
    deployment.run(*LIGHT).reaches("documents_total", 10).stop()
    deployment.send("documents", documents[10:])
    remove_before(deployment, "documents", 25)

    refusal = deployment.run(*LIGHT).exits(1)
    assert f"Offsets 10 to 24 of {deployment.topic('documents')}/0" in refusal
    assert "--accept-gaps" in refusal
    deployment.run(*LIGHT, "--accept-gaps").reaches("documents_total", 15)
    answered = [each["id"] for each in deployment.read("predictions", 15)]
    assert answered == [each["id"] for each in documents[:10] + documents[25:]]


def test_recovery_names_the_input_that_it_lacks_and_how_to_go_on(deployment):
    service = deployment.run(*LIGHT, "--partitions", 1, "--checkpoint-every", "1h").ready()
    deployment.send("documents", messages(20), deployment.producer(linger_ms=60_000))
    service.reaches("documents_total", 20).kill()
    remove_before(deployment, "documents", 5)

    refusal = deployment.run(*LIGHT).exits(1)
    assert f"offsets 0 to 19 of {deployment.topic('documents')}/0" in refusal
    assert "15 of 20 records are left" in refusal
    assert "--accept-gaps" in refusal
    deployment.run(*LIGHT, "--accept-gaps").reaches("model_version", 15)
    assert len(deployment.read("predictions")) == 20


def test_an_input_topic_that_is_created_anew_is_not_read_from_the_old_offset(deployment):
    service = deployment.run(*LIGHT, "--partitions", 1).ready()
    deployment.send("documents", messages(5))
    service.reaches("documents_total", 5).stop()
    deployment.admin.delete_topics([deployment.topic("documents")])
    wait_until(lambda: deployment.topic("documents") not in deployment.admin.list_topics(), "it")
    deployment.create("documents")
    deployment.send("documents", messages(20, seed=1), deployment.producer())
    assert "was deleted and created again" in deployment.run(*LIGHT).exits(1)


def test_after_an_outage_longer_than_the_retention_labels_in_time_find_their_documents(deployment):
    """Ten hours of backlog, in many batches, with a retention of one hour."""
    deployment.create("documents", "labels", partitions=2)
    documents, began = messages(10_000), round(time.time() * 1000) - 11 * HOUR_MS
    for turn in range(20):
        written, some = began + turn * HOUR_MS // 2, documents[500 * turn :][:500]
        deployment.send("documents", unlabelled(some), timestamp_ms=written)
        deployment.send("labels", labels_of(some[1:]), timestamp_ms=written + HOUR_MS * 9 // 10)

    service = deployment.run(*LIGHT, "--retention", "1h")
    service.reaches("expired_documents_total", 20).reaches("scored_total", 9980)
    assert service.metric("expired_labels_total") == 0

"""Open transactions and wrong timestamps put records out of order. That must expire nothing."""

import json
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf_connectors.kafka.reading.timestamps import are_orderly, merge_keys
from tests.kafka.deployment import LIGHT, labels_of, messages, unlabelled

DAY_MS = 86_400_000


def test_an_open_transaction_shows_as_lag_and_expires_nothing(deployment):
    """The labels come in time, behind it. Other documents keep coming, and would move the clock."""
    documents = messages(3000)
    deployment.create("documents", "labels")
    labels = deployment.topic("labels")
    service = deployment.run(*LIGHT, "--retention", "3s").ready()
    upstream = deployment.producer(
        transactional_id=f"{deployment.name}.upstream", transaction_timeout_ms=600_000
    )
    upstream.init_transactions()
    upstream.begin_transaction()
    deployment.send("labels", [{"id": "aborted", "label": "none"}], upstream)
    now = round(time.time() * 1000)  # However long the sending takes.
    deployment.send("documents", unlabelled(documents), timestamp_ms=now)
    deployment.send("labels", labels_of(documents), timestamp_ms=now + 1000)

    def is_blocked():
        deployment.send("documents", [{"text": "never labelled"}])
        return service.metric("blocked_records", topic=labels) == 3001

    service.wait_until(is_blocked, "the transaction to be reported")
    assert service.metric("consumer_lag_records", topic=labels) == 3001
    assert f"open transaction holds up {labels}/0 from offset 0" in service.log
    service.kill()
    service = deployment.run(*LIGHT, "--retention", "3s").ready()
    service.reaches("consumer_lag_records", 3001, topic=labels)
    assert service.wait_until(lambda: service.metric("documents_total"), "the figures") > 3000
    assert service.metric("expired_documents_total") == 0

    upstream.abort_transaction()
    service.reaches("scored_total", 3000)
    service.reaches("expired_documents_total", service.metric("documents_total") - 3000)
    assert service.metric("blocked_records") == service.metric("consumer_lag_records") == 0


def test_documents_expire_although_a_busy_producer_always_has_a_transaction_open(deployment):
    deployment.create("documents", "labels")
    service = deployment.run(*LIGHT, "--retention", "1s").ready()
    upstream = deployment.producer(transactional_id=f"{deployment.name}.upstream")
    upstream.init_transactions()

    def one_transaction():
        upstream.begin_transaction()
        deployment.send("documents", [{"text": "never labelled"}], upstream)
        time.sleep(0.5)
        expired = service.metric("expired_documents_total")
        upstream.commit_transaction()
        return expired

    deadline = time.monotonic() + 120
    while not one_transaction():
        assert time.monotonic() < deadline
    assert service.metric("blocked_records") == 0


def test_records_without_a_timestamp_wait_for_their_labels(deployment):
    documents = messages(300)
    deployment.create("documents", "labels")
    deployment.send("documents", unlabelled(documents), timestamp_ms=-1)
    assert {each.timestamp for each in deployment.records("documents")} == {-1}
    service = deployment.run(*LIGHT).reaches("documents_total", 300)
    deployment.records("journal", len(deployment.records("journal")) + 3)  # The clock moves on.
    deployment.send("labels", labels_of(documents))
    service.reaches("scored_total", 300)
    assert service.metric("expired_documents_total") == service.metric("latency_seconds_count") == 0


@pytest.mark.parametrize(
    ("role", "strays", "minutes_ahead"),
    [
        ("documents", [0], 10),
        ("labels", [1500], -10),
        ("documents", range(700, 750), -10),
    ],
    ids=["the first is in the future", "one is of today", "fifty are of today"],
)
def test_stray_times_in_a_backlog_of_30_days_lose_no_label(deployment, role, strays, minutes_ahead):
    documents, now = messages(4500), round(time.time() * 1000)
    deployment.create("documents", "labels")
    producer = deployment.producer()
    for topic, values, delay in [
        ("documents", unlabelled(documents), 0),
        ("labels", labels_of(documents), 60_000),
    ]:
        for number, value in enumerate(values):
            stamp = now - 31 * DAY_MS + 30 * DAY_MS * number // len(values) + delay
            if topic == role and number in strays:
                stamp = now + minutes_ahead * 60_000
            producer.send(deployment.topic(topic), json.dumps(value).encode(), timestamp_ms=stamp)
    producer.flush()

    service = deployment.run(*LIGHT).reaches("scored_total", len(documents))
    assert service.metric("expired_labels_total") == service.metric("expired_documents_total") == 0
    if len(strays) == 1:  # Nor does it keep the model from learning as the documents are answered.
        versions = [each["model_version"] for each in deployment.read("predictions", 4500)]
        assert all(abs(number - version) <= 2000 for number, version in enumerate(versions))


@given(
    times=st.lists(st.integers(0, 10**9), min_size=3).map(sorted),
    stray=st.sampled_from([-1, 0, 10**9, 10**15]),
    data=st.data(),
)
def test_one_stray_time_holds_back_no_record_after_it(times, stray, data):
    def records(times):
        return [SimpleNamespace(timestamp=each) for each in times]

    now = 10**6
    assert list(merge_keys(records(times), now)) == times
    assert are_orderly(records(times), 0, now)
    at = data.draw(st.integers(0, len(times) - 3))
    spoiled = records([*times[:at], stray, *times[at + 1 :]])
    keys = list(merge_keys(spoiled, now))
    assert keys[at] <= times[at + 2]
    assert keys[at + 1 :] == times[at + 1 :]
    assert keys[:at] == times[:at]

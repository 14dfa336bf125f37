import time

import pytest

from streamclf_connectors.kafka.client.cluster import Connector
from streamclf_connectors.kafka.client.group_member import _OPTIONS, GroupMember
from streamclf_connectors.kafka.client.types import Cursor, OutgoingRecord, Partition
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.reading.offsets import Gaps
from streamclf_connectors.kafka.scaling.group import Group
from streamclf_connectors.kafka.settings import ConnectionSettings, TopicSettings
from tests.kafka.process import DEADLINE, wait_until


def join(cluster, deployment, own_ids=None):
    group = Group(cluster, TopicSettings(deployment.name), Gaps(accepted=False, count=pytest.fail))
    ids = set() if own_ids is None else own_ids
    return GroupMember(
        cluster, group.name, group.topics, lambda new: group.answered(new).offsets, ids
    )


def test_an_added_partition_is_taken_up_though_a_poll_ends_midway_through_the_join(
    deployment, monkeypatch
):
    monkeypatch.setattr("streamclf_connectors.kafka.client.group_member._WAIT_MS", 2)
    monkeypatch.setitem(_OPTIONS, "metadata_max_age_ms", 200)
    topic = deployment.topic("documents")
    deployment.create("documents")
    with Connector(ConnectionSettings(deployment.brokers)).connect() as cluster:
        offsets = {Partition(topic, 0): 0}
        cluster.producer(deployment.name).transact([], Cursor(offsets), deployment.name)
        member = join(cluster, deployment)
        for partitions in (1, 2, 3):
            if partitions > 1:
                deployment.admin.create_partitions({topic: partitions})
            deadline = time.monotonic() + DEADLINE
            while len(member.positions) < partitions and time.monotonic() < deadline:
                member.poll()
            assert len(member.positions) == partitions


def test_a_member_that_could_not_leave_is_removed_by_its_process_on_the_next_connection(deployment):
    deployment.create("documents")
    connector, own_ids = Connector(ConnectionSettings(deployment.brokers)), set()
    with connector.connect() as cluster:
        start = Cursor({Partition(deployment.topic("documents"), 0): 0})
        cluster.producer(deployment.name).transact([], start, deployment.name)
        member = join(cluster, deployment, own_ids)
        wait_until(lambda: member.poll() and member.generation, "an assignment")
    with connector.connect() as cluster:
        assert cluster.admin.group_size(deployment.name) == 1
        join(cluster, deployment, own_ids)
        assert cluster.admin.group_size(deployment.name) == 0


def test_the_group_refuses_the_answers_of_a_scorer_that_has_been_replaced(deployment):
    deployment.create("documents", "predictions")
    deployment.send("documents", [b"a document"])
    connector = Connector(ConnectionSettings(deployment.brokers))
    first = Partition(deployment.topic("documents"), 0)

    def join_and_take(cluster):
        member = join(cluster, deployment)
        moved = wait_until(lambda: (polled := member.poll())[0] and polled[1], "the document")
        return member, (Cursor(moved), member.generation)

    def answer(cluster, taken, words):
        message = OutgoingRecord(deployment.topic("predictions"), words)
        cluster.producer(deployment.name).transact([message], *taken)

    with connector.connect() as cluster:
        cluster.producer(deployment.name).transact([], Cursor({first: 0}), deployment.name)
        replaced, stale = join_and_take(cluster)
        replaced.close()
        _, fresh = join_and_take(cluster)
        with pytest.raises(BrokerError, match="CommitFailed"), connector.connect() as other:
            answer(other, stale, b"too late")
        answer(cluster, fresh, b"in time")
    assert [each.value for each in deployment.records("predictions", 1)] == [b"in time"]

import time

import pytest
from kafka import TopicPartition

from streamclf_connectors.kafka.cluster import Connector
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.offsets import Gaps
from streamclf_connectors.kafka.scaling.group import Group
from streamclf_connectors.kafka.scaling.member import _OPTIONS, Member
from streamclf_connectors.kafka.settings import ConnectionSettings, TopicSettings
from streamclf_connectors.kafka.transactions import Message, Transactions
from tests.kafka.process import DEADLINE, wait_until


def join(cluster, deployment):
    group = Group(cluster, TopicSettings(deployment.name), Gaps(accepted=False, count=pytest.fail))
    return Member(cluster, group, check_mode=lambda: None)


def test_an_added_partition_is_taken_up_though_a_poll_ends_midway_through_the_join(
    deployment, monkeypatch
):
    monkeypatch.setattr("streamclf_connectors.kafka.scaling.member._WAIT_MS", 2)
    monkeypatch.setitem(_OPTIONS, "metadata_max_age_ms", 200)
    topic = deployment.topic("documents")
    deployment.create("documents")
    with Connector(ConnectionSettings(deployment.brokers)).connect() as cluster:
        offsets = {TopicPartition(topic, 0): 0}
        Transactions(cluster, deployment.name).commit([], offsets, deployment.name)
        member = join(cluster, deployment)
        for partitions in (1, 2, 3):
            if partitions > 1:
                deployment.admin.create_partitions({topic: partitions})
            deadline = time.monotonic() + DEADLINE
            while len(member.positions) < partitions and time.monotonic() < deadline:
                member.take()
            assert len(member.positions) == partitions


def test_the_group_refuses_the_answers_of_a_scorer_that_has_been_replaced(deployment):
    deployment.create("documents", "predictions")
    deployment.send("documents", [b"a document"])
    connector = Connector(ConnectionSettings(deployment.brokers))
    first = TopicPartition(deployment.topic("documents"), 0)

    def join_and_take(cluster):
        member = join(cluster, deployment)
        return member, wait_until(lambda: (t := member.take()) and t.records and t, "the document")

    def answer(cluster, taken, words):
        message = Message(deployment.topic("predictions"), words)
        Transactions(cluster, deployment.name).commit([message], taken.moved, taken.generation)

    with connector.connect() as cluster:
        Transactions(cluster, deployment.name).commit([], {first: 0}, deployment.name)
        replaced, stale = join_and_take(cluster)
        replaced.close()
        _, fresh = join_and_take(cluster)
        with pytest.raises(BrokerError, match="CommitFailed"), connector.connect() as other:
            answer(other, stale, b"too late")
        answer(cluster, fresh, b"in time")
    assert [each.value for each in deployment.records("predictions", 1)] == [b"in time"]

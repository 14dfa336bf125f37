"""A cluster that refuses what a managed one may: a topic's setting, or DeleteRecords."""

from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import UnsupportedVersionError
from msgspec.structs import replace

from streamclf.messages import MessageSettings
from streamclf.ports import Batch
from streamclf.settings import ModelSettings
from streamclf.state import State
from streamclf_connectors.kafka.client.cluster import Connector
from streamclf_connectors.kafka.decoding import Decoding
from streamclf_connectors.kafka.errors import RefusedError
from streamclf_connectors.kafka.reading.topics import ensure_topics
from streamclf_connectors.kafka.scaling import model_publisher
from streamclf_connectors.kafka.scaling.model_subscriber import ModelSubscriber
from streamclf_connectors.kafka.settings import ConnectionSettings, TopicSettings
from streamclf_connectors.synthetic import tickets
from tests.kafka.process import wait_until
from tests.kafka.scaling.models import pieces_of, trained
from tests.kafka.scaling.replicas import learner
from tests.kafka.scaling.test_model_publisher import AtOnce


def connected(deployment):
    return Connector(ConnectionSettings(deployment.brokers)).connect()


@pytest.fixture
def forbid(monkeypatch):
    """The broker is sent a value for this setting that it does not allow."""
    create = KafkaAdminClient.create_topics

    def forbid(key):
        def spoil(client, topics, **options):
            [(name, wanted)] = topics.items()
            configs = {k: "forbidden" if k == key else v for k, v in wanted["configs"].items()}
            return create(client, {name: wanted | {"configs": configs}}, **options)

        monkeypatch.setattr(KafkaAdminClient, "create_topics", spoil)

    return forbid


def test_a_topic_is_created_without_a_refused_setting_that_it_can_spare(deployment, forbid, caplog):
    forbid("segment.bytes")
    topic = deployment.topic("journal")
    with connected(deployment) as cluster:
        ensure_topics(cluster, TopicSettings(deployment.name), {"journal": ()})
    configs = deployment.admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
    assert {"cleanup.policy", "retention.bytes", "retention.ms"} <= configs.keys()
    assert "segment.bytes" not in configs
    assert "gets the cluster's own segment.bytes" in caplog.text


def test_a_refused_setting_that_a_topic_needs_is_named_with_a_way_on(deployment, forbid):
    forbid("retention.ms")
    with (
        connected(deployment) as cluster,
        pytest.raises(RefusedError, match=r"retention\.ms=-1 .* Create it yourself"),
    ):
        ensure_topics(cluster, TopicSettings(deployment.name), {"journal": ()})
    assert deployment.topic("journal") not in deployment.admin.list_topics()


def test_a_learner_whose_old_models_would_stay_for_ever_names_the_settings(deployment):
    deployment.create("model", configs={"cleanup.policy": "compact"})
    log = learner(deployment, forked=True).exits(1)
    assert "cleanup.policy=delete" in log
    assert "retention.ms" in log


def test_where_old_models_can_only_expire_the_last_is_sent_again_in_time(
    deployment, monkeypatch, caplog
):
    def refuse(*_):
        raise UnsupportedVersionError("DeleteRecords")

    clock = SimpleNamespace()
    monkeypatch.setattr(KafkaAdminClient, "delete_records", refuse)
    monkeypatch.setattr(model_publisher, "time", clock)
    monkeypatch.setattr(model_publisher, "ThreadPoolExecutor", AtOnce)
    deployment.create("model", configs={"retention.ms": "3600000"})

    def batches():
        for seconds in (0, 1700, 1800, 1900):
            clock.monotonic = lambda seconds=seconds: seconds
            yield Batch([], [], 0.0)

    with connected(deployment) as cluster, State(None, ModelSettings(("perceptron",))) as state:
        state.task.model.process(list(tickets(10, 0)))
        topics, decoding = TopicSettings(deployment.name), Decoding(MessageSettings(), False, False)
        list(
            model_publisher.ModelPublisher(cluster, topics, state.task, decoding, 30).between(
                batches()
            )
        )
    assert [each.key for each in deployment.records("model")].count(b"0") == 2
    assert caplog.text.count("until they expire after 3600 s") == 1


def test_a_scorer_finds_the_newest_model_behind_many_old_ones(deployment):
    deployment.create("model")
    old, new = pieces_of(trained(50)), pieces_of(trained(60))
    with connected(deployment) as cluster:
        producer, topic = cluster.producer(deployment.name), deployment.topic("model")
        producer.transact([replace(each, topic=topic) for each in old * 200 + new])
    connector = Connector(ConnectionSettings(deployment.brokers))
    with ModelSubscriber(connector, topic, lambda _, decoding: decoding) as models:
        models.start()
        assert wait_until(models.newest, "a model").scorer.model.version == 60

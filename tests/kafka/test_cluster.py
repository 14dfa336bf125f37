"""Three brokers, with TLS and the documented ACLs, that are restarted, killed and frozen."""

import time
from contextlib import suppress

import pytest
from kafka.errors import KafkaConnectionError
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from deploy.kafka.broker import LocalCluster
from streamclf_connectors.kafka.client.cluster import Connector
from streamclf_connectors.kafka.client.types import OutgoingRecord
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.settings import ROLES, ConnectionSettings
from tests.kafka.acls import by_certificate, by_scram, documented_rights
from tests.kafka.deployment import LIGHT, Deployment, messages, write_corpus
from tests.kafka.fixtures import secured_cluster, unique_name
from tests.kafka.load import Load, assert_exactly_once
from tests.kafka.process import Process, wait_until
from tests.kafka.scaling.replicas import assert_answered_once, assert_learned_once, goes_on, learner

pytestmark = [pytest.mark.on_demand, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with secured_cluster(tmp_path_factory.mktemp("cluster"), nodes=3) as started:
        yield started


@pytest.fixture
def deployment(cluster, tmp_path, request):
    for node in cluster.nodes:
        node.thaw()
    cluster.start()
    with Deployment(cluster.address(), "idle", tmp_path) as idle:
        wait_until(lambda: all_in_sync(idle), "every replica")
    # Only now, since a plain admin client never learns of a broker that joins later.
    with Deployment(cluster.address(), unique_name(request), tmp_path) as made:
        yield made


def partitions(deployment, *topics):
    described = deployment.ask(lambda admin: admin.describe_topics(list(topics) or None))
    return [partition for topic in described for partition in topic["partitions"]]


def all_in_sync(deployment):
    return all(len(p["isr_nodes"]) == len(p["replica_nodes"]) for p in partitions(deployment))


def rebalance_leaders(deployment):
    """So that each broker leads something when its turn comes."""

    def balanced():
        deployment.ask(lambda admin: admin.elect_leaders(0, raise_errors=False))
        return all(p["leader_id"] == p["replica_nodes"][0] for p in partitions(deployment))

    wait_until(lambda: all_in_sync(deployment), "every replica")
    wait_until(balanced, "the preferred leaders")


def harm_each_broker(cluster, deployment, make_progress):
    for harm, cure in [("stop", "start"), ("kill", "start"), ("freeze", "thaw")]:
        for node in cluster.nodes:
            rebalance_leaders(deployment)
            make_progress()
            began = time.monotonic()
            getattr(node, harm)()
            wait_until(
                lambda node=node: all(
                    node.id not in p["isr_nodes"] for p in partitions(deployment)
                ),
                "Kafka's failover",
            )
            failed_over = time.monotonic()
            make_progress()
            print(
                f"{harm} {node.id}: Kafka failed over in {failed_over - began:.0f} s, "
                f"and work went on {time.monotonic() - failed_over:.0f} s later"
            )
            getattr(node, cure)()


def test_run_loses_and_doubles_nothing_as_each_broker_is_restarted_killed_and_frozen(
    cluster, deployment
):
    deployment.create("documents", "labels", "predictions", partitions=3)
    deployment.create("metrics", "rejected", "journal")
    service = deployment.run(*LIGHT, *by_scram(cluster, deployment, documented_rights("run")))
    with Load(deployment) as load:
        harm_each_broker(cluster, deployment, lambda: goes_on(service, "scored_total"))
    assert_exactly_once(deployment, service, load.documents)
    print(f"{len(load.documents)} documents; {service.log.count('Trying again')} reconnections")


def test_a_learner_and_scorers_lose_and_double_nothing_as_each_broker_is_harmed(
    cluster, deployment
):
    deployment.create("documents", "labels", "predictions", partitions=6)
    deployment.create("metrics", "rejected", "journal", "model")
    service = learner(
        deployment, *by_certificate(cluster, deployment, documented_rights("learner"))
    )
    as_scorer = by_certificate(cluster, deployment, documented_rights("scorer"))
    scorers = [deployment.start("score", *as_scorer) for _ in range(2)]

    def all_go_on():
        goes_on(service, "model_version")
        for each in scorers:
            goes_on(each, "documents_total")

    with Load(deployment) as load:
        harm_each_broker(cluster, deployment, all_go_on)
    assert_learned_once(service, len(load.documents))
    for each in scorers:
        each.reaches("model_version", len(load.documents))
    assert_answered_once(deployment, load.documents)
    print(f"{len(load.documents)} documents")


def test_a_request_to_a_frozen_broker_fails_as_soon_as_kafka_has_dropped_that_broker(
    cluster, deployment
):
    patient = {"request_timeout_ms": "120000"}
    settings, frozen = (
        ConnectionSettings(cluster.address(), kafka_options=patient),
        cluster.nodes[0],
    )
    with Connector(settings).connect() as connected:
        assert connected.admin.network.request(frozen.id, MetadataRequest(topics=[])).brokers
        frozen.freeze()
        with pytest.raises(KafkaConnectionError, match=f"broker {frozen.id} has left"):
            connected.admin.network.request(frozen.id, MetadataRequest(topics=[]))


@pytest.mark.parametrize("timeout", [30, 15])
def test_a_commit_on_its_way_to_a_frozen_broker_holds_its_producer_for_the_brokers_timeout(
    tmp_path, timeout
):
    """The window for this is short, unless the frozen broker has no copy of the transaction log."""
    properties = {
        f"transaction.state.log.{each}": "1" for each in ("replication.factor", "min.isr")
    }
    properties["request.timeout.ms"] = str(timeout * 1000)
    with (
        LocalCluster(tmp_path, nodes=3, properties=properties) as cluster,
        Deployment(cluster.address(), "held", tmp_path) as deployment,
        Connector(ConnectionSettings(cluster.address())).connect() as connected,
    ):
        topic, producer = deployment.topic("predictions"), connected.producer(deployment.name)
        request = FindCoordinatorRequest(key=deployment.name, key_type=1, max_version=3)
        coordinator = connected.admin.network.request(1, request).node_id
        frozen, *others = sorted(cluster.nodes, key=lambda node: node.id == coordinator)
        wanted = {"assignments": {0: [node.id for node in (frozen, *others)]}}
        deployment.admin.create_topics({topic: wanted}, wait_for_metadata=True)
        producer.transact([OutgoingRecord(topic, b"an answer", partition=0)])
        producer.begin_transaction()
        producer.send(topic, b"another").get()
        frozen.freeze()
        began = time.monotonic()
        producer.commit_transaction()

        def is_let_in():
            with suppress(BrokerError):
                return connected.producer(deployment.name)

        wait_until(is_let_in, "a transaction")
        held = time.monotonic() - began
    print(f"With a request.timeout.ms of {timeout} s, Kafka held the producer for {held:.0f} s")
    assert timeout - 1 < held < timeout + 12


def test_a_start_does_not_wait_on_a_frozen_broker(cluster, deployment):
    deployment.create(*ROLES)
    deployment.run(*LIGHT).ready().stop()  # Kafka needs all three to create its own topics.
    frozen = cluster.nodes[0]
    frozen.freeze()
    wait_until(lambda: all(frozen.id not in p["isr_nodes"] for p in partitions(deployment)), "it")
    for _ in range(5):
        assert "Trying again" not in deployment.run(*LIGHT).ready().stop()


def test_feed_goes_on_through_a_frozen_broker_and_doubles_nothing(cluster, deployment):
    deployment.create("documents", "labels", partitions=3)
    documents = messages(3000)
    corpus = write_corpus(deployment.folder / "corpus.jsonl", documents)
    arguments = "feed", corpus, *deployment.options, "--rate", 200
    feed = Process(arguments, None, deployment.folder / "feed.log")
    deployment.callback(feed.kill)
    deployment.records("documents", 1)
    cluster.nodes[2].freeze()
    assert "Published 3,000 documents" in feed.exits(0)
    cluster.nodes[2].thaw()
    published = deployment.read("documents", 3000)
    assert sorted(each["id"] for each in published) == sorted(each["id"] for each in documents)


def test_a_broker_that_was_away_at_connection_returns_and_leads_with_no_break(cluster, deployment):
    deployment.create("documents", "labels", "predictions", partitions=3)
    cluster.nodes[2].stop()
    service = deployment.run(*LIGHT).ready()
    with Load(deployment) as load:
        cluster.start()
        rebalance_leaders(deployment)
        began = service.metric("scored_total")
        while service.metric("scored_total") < began + 2000:
            assert service.get("/readyz")[0] == 200
            time.sleep(0.2)
    assert_exactly_once(deployment, service, load.documents)
    assert "Trying again" not in service.log


@pytest.mark.parametrize("meanwhile", ["stopped", "frozen"])
def test_an_unclean_election_that_drops_answered_records_stops_the_service(
    cluster, deployment, meanwhile
):
    documents, topic = messages(230), deployment.topic("documents")
    _, leader, follower = cluster.nodes
    configs = {"min.insync.replicas": "1", "unclean.leader.election.enable": "true"}
    wanted = {"assignments": {0: [leader.id, follower.id]}, "configs": configs}
    deployment.admin.create_topics({topic: wanted}, wait_for_metadata=True)
    service = deployment.run(*LIGHT).ready()
    deployment.send("documents", documents[:100])
    follower.stop()
    deployment.send("documents", documents[100:150])
    service.reaches("documents_total", 150)
    if meanwhile == "stopped":
        service.stop()
    else:
        service.freeze()

    leader.kill()
    follower.start()
    wait_until(lambda: partitions(deployment, topic)[0]["leader_id"] == follower.id, "an election")
    leader.start()
    wait_until(lambda: all_in_sync(deployment), "every replica")
    deployment.send("documents", documents[150:], deployment.producer())
    if meanwhile == "stopped":
        service = deployment.run(*LIGHT)
    else:
        service.thaw()

    assert f"Offsets 100 to 149 of {topic}/0 were read, but Kafka lost them." in service.exits(1)
    deployment.run(*LIGHT, "--accept-gaps").ready()
    assert [p["id"] for p in deployment.read("predictions", 230)] == [d["id"] for d in documents]

"""What needs a broker that can be killed."""

import os

import pytest

from tests.kafka.deployment import LIGHT, Deployment, messages
from tests.kafka.load import Load, assert_exactly_once
from tests.kafka.scaling.replicas import learner, scorer

LOG_EACH_LOAD = """
from streamclf.state import State
load = State.__init__
State.__init__ = lambda *given, **named: print("Loading.", flush=True) or load(*given, **named)
"""


@pytest.fixture
def deployments(own_broker, tmp_path_factory):
    made = []

    def make(name):
        made.append(Deployment(own_broker.address(), name, tmp_path_factory.mktemp(name)))
        return made[-1]

    yield make
    own_broker.start()
    for each in made:
        each.close()


def test_a_broker_killed_under_load_is_waited_for_and_the_model_is_reloaded_only_once(
    own_broker, deployments
):
    deployment = deployments("outage")
    deployment.create("documents", "labels", "predictions", partitions=3)
    hurry = "--connect-timeout", "10s", "--kafka-option", "bootstrap_timeout_ms=2000"
    service = deployment.run(*LIGHT, *hurry, prelude=LOG_EACH_LOAD).ready()
    with Load(deployment) as load:
        service.wait_until(lambda: service.metric("scored_total"), "some learning")
        own_broker.nodes[0].kill()
        service.wait_until(lambda: service.get("/readyz")[0] == 503, "readiness to fail")
        service.wait_until(lambda: service.log.count("Trying again") > 1, "a failed attempt")
        assert service.get("/healthz")[0] == 200
        assert service.get("/readyz")[0] == 503
        assert service.log.count("Loading.") == 1
        own_broker.start()
        service.ready()
    assert_exactly_once(deployment, service, load.documents)
    assert service.log.count("Loading.") == 2


def test_new_records_at_the_offsets_of_lost_ones_are_never_skipped(own_broker, deployments):
    """The broker loses the end of its log, as in a power cut, and leads in a new epoch."""
    documents, [node] = messages(230), own_broker.nodes
    alone, scaled = deployments("truncated"), deployments("truncated-scaled")
    sizes = {}
    for each in (alone, scaled):
        each.create("documents")
        each.send("documents", documents[:100])
        [segment] = (node.data / f"{each.topic('documents')}-0").glob("*.log")
        sizes[segment] = segment.stat().st_size
        each.send("documents", documents[100:150])
    service, publisher, replica = alone.run(*LIGHT), learner(scaled), scorer(scaled)
    service.reaches("documents_total", 150).stop()
    replica.reaches("documents_total", 150).stop()
    publisher.stop()

    node.kill()
    for segment, size in sizes.items():
        os.truncate(segment, size)
    node.start()
    for each in (alone, scaled):
        each.send("documents", documents[150:], each.producer())

    for each, start, answered in (
        (alone, lambda *flags: alone.run(*LIGHT, *flags), 230),
        (scaled, lambda *flags: scorer(scaled, *flags), 80),
    ):
        lost = f"Offsets 100 to 149 of {each.topic('documents')}/0 were read, but Kafka lost them."
        assert lost in start().exits(1)
        start("--accept-gaps").reaches("documents_total", answered).reaches("gaps_total", 1)
        assert [p["id"] for p in each.read("predictions", 230)] == [d["id"] for d in documents]

"""A real broker for any test that asks for `broker` or `deployment`."""

import re
import uuid
from contextlib import closing

import pytest

from deploy.kafka.broker import LocalCluster, Security, missing_tools

pytest.register_assert_rewrite("tests.kafka.deployment", "tests.kafka.load", "tests.kafka.process")


def docker_answers():
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The address of the broker that all tests share. Their names keep them apart."""
    if docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        container = (
            KafkaContainer()
            .with_kraft()
            .with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
            .with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        )
        with container:
            yield container.get_bootstrap_server()
        return
    if missing_tools():
        pytest.skip("a Kafka broker needs Docker, or else Java 17 and Maven: install either")
    with LocalCluster(tmp_path_factory.mktemp("broker")) as local:
        yield local.address()


def secured_cluster(folder, nodes):
    """It has the ACL authorizer, and the user `classifier` for SASL PLAIN."""
    from tests.kafka.acls import PASSWORD

    if missing_tools():
        pytest.skip("brokers that can be killed need Java 17 and Maven: install them")
    return LocalCluster(folder, nodes, security=Security(folder / "tls", {"classifier": PASSWORD}))


@pytest.fixture(scope="session")
def own_broker(tmp_path_factory):
    """A secured cluster of one node, which a test may kill if it starts it again."""
    with secured_cluster(tmp_path_factory.mktemp("own-broker"), nodes=1) as cluster:
        yield cluster


def unique_name(request):
    return re.sub(r"\W+", "-", request.node.name)[5:40] + "-" + uuid.uuid4().hex[:6]


@pytest.fixture
def deployment(broker, tmp_path, request):
    """Topics and a state directory of this test's own. Its processes end with the test."""
    from tests.kafka.deployment import Deployment

    with Deployment(broker, unique_name(request), tmp_path) as made:
        yield made

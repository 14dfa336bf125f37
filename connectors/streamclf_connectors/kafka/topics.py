"""Finding a deployment's topics, and creating those that have their default names."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kafka import errors as client
from kafka.admin import ConfigResource, ConfigResourceType

from streamclf.errors import StreamclfError
from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.errors import missing_rights
from streamclf_connectors.kafka.settings import Role, TopicSettings

log = logging.getLogger(__name__)

Rights = Mapping[Role, Sequence[str]]
"""The topics that a command uses, each with the operations that it needs besides Describe."""

_BROKERS_CHOICE = -1
_LARGEST_MESSAGE = 1 << 20
"""What kafka-python sends at most."""

_JOURNAL = {
    "cleanup.policy": "delete",
    # Bounded by size alone, so that the last entry outlasts any outage.
    "retention.ms": "-1",
    "retention.bytes": str(1 << 30),
    "segment.bytes": str(1 << 27),
}
_MODEL = {
    # The learner deletes each model once two newer ones are in. Only whole segments free space.
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "segment.bytes": str(1 << 26),
}
_SINGLE_PARTITION = {"journal": _JOURNAL, "model": _MODEL}


def ensure_topics(cluster: Cluster, topics: TopicSettings, rights: Rights) -> None:
    """Create those that are missing, and name any right that the user lacks on them."""

    def ensure() -> None:
        _check_rights(cluster, topics, rights)
        if missing := [role for role in rights if not topic_exists(cluster, topics.topic(role))]:
            _create_missing(cluster, topics, missing)
            _check_rights(cluster, topics, rights)

    cluster.ask(ensure)


def _check_rights(cluster: Cluster, topics: TopicSettings, rights: Rights) -> None:
    """At start, and not at the first record that needs one."""
    needs = {topics.topic(role): needed or ["Describe"] for role, needed in rights.items()}
    lacking = []
    for topic in cluster.admin.describe_topics(list(needs)):
        name, granted = topic["name"], topic.get("authorized_operations") or []
        granted = {each.title().replace("_", "") for each in granted}
        # For a topic that does not exist, and on some platforms, no rights are listed.
        known = granted or topic["error_code"] == client.TopicAuthorizationFailedError.errno
        if known and (absent := [each for each in needs[name] if each not in granted]):
            lacking.append(f"{' and '.join(absent)} on the topic {name}")
    if lacking:
        raise missing_rights(cluster.brokers, *sorted(lacking))


def _create_missing(cluster: Cluster, topics: TopicSettings, missing: Sequence[Role]) -> None:
    for role in missing:
        if topics.topic(role) != topics.default_topic(role):
            raise StreamclfError(
                f"There is no topic {topics.topic(role)} at {cluster.brokers}. "
                f"Check --{role}-topic, or create the topic."
            )
    for role in missing:
        if configs := _SINGLE_PARTITION.get(role):
            create_topic(cluster, topics.topic(role), 1, configs)
        else:
            create_topic(cluster, topics.topic(role), topics.partitions, {})


def topic_exists(cluster: Cluster, topic: str) -> bool:
    try:
        describe_topics(cluster, [topic])
    except client.UnknownTopicOrPartitionError:
        return False
    return True


def describe_topics(cluster: Cluster, topics: Iterable[str]) -> list[dict[str, Any]]:
    described: list[dict[str, Any]] = cluster.admin.describe_topics(list(topics))
    for topic in described:
        if topic["error_code"]:
            raise client.for_code(topic["error_code"])(topic["name"])
    return described


def create_topic(
    cluster: Cluster, topic: str, partitions: int | None, configs: Mapping[str, str]
) -> None:
    """It is no error if another process has just created it."""
    wanted = {topic: {"num_partitions": partitions or _BROKERS_CHOICE, "configs": configs}}
    [answer] = cluster.admin.create_topics(wanted, raise_errors=False)["topics"]
    failure = client.for_code(answer["error_code"])
    if failure is client.NoError:
        log.info("Created the topic %s.", topic)
    elif issubclass(failure, client.AuthorizationError):
        raise missing_rights(cluster.brokers, f"Create on the topic {topic}, or create it")
    elif failure is not client.TopicAlreadyExistsError:
        raise failure(f"cannot create the topic {topic}: {answer['error_message']}")
    cluster.admin.wait_for_topics([topic])


def largest_message(cluster: Cluster, topic: str) -> int:
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, ["max.message.bytes"])

    def describe() -> int:
        configs = cluster.admin.describe_configs([resource], config_filter="all")["topic"][topic]
        if not configs:  # The client drops the error. A broker may not know of a new topic yet.
            raise client.UnknownTopicOrPartitionError(f"{topic}, or no DescribeConfigs on it")
        return int(configs["max.message.bytes"]["value"])

    return min(cluster.ask(describe), _LARGEST_MESSAGE)

"""Creates a deployment's missing topics, and checks the user's rights on them."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress

from streamclf.errors import StreamclfError
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.errors import RefusedError, TopicSettingsError, missing_rights
from streamclf_connectors.kafka.settings import Role, TopicSettings

log = logging.getLogger(__name__)

Rights = Mapping[Role, Sequence[str]]
"""The topics that a command uses, each with the operations that it needs besides Describe."""

_NO_EXPIRY = {"cleanup.policy": "delete", "retention.ms": "-1"}
_SINGLE_PARTITION = {
    # Bounded by size alone, so that the last entry outlasts any outage.
    "journal": _NO_EXPIRY | {"retention.bytes": str(1 << 30), "segment.bytes": str(1 << 27)},
    # The learner deletes each model once two newer ones are in. Only whole segments leave the disk,
    # so they are kept short, in time too: a deleted model may hold a forgotten document's words.
    "model": _NO_EXPIRY
    | {"retention.bytes": "-1", "segment.bytes": str(1 << 26), "segment.ms": "3600000"},
}


def ensure_topics(cluster: Cluster, topics: TopicSettings, rights: Rights) -> None:
    """Only a topic with its default name is created."""
    check_rights(cluster, topics, rights)
    used = {topic: role for role in rights for topic in topics.of(role)}
    missing = {topic: role for topic, role in used.items() if cluster.admin.lacks_topic(topic)}
    for topic, role in missing.items():
        if topic != topics.default_topic(role):
            raise StreamclfError(
                f"There is no topic {topic} at {cluster.brokers}. "
                f"Check --{role}-topic, or create the topic."
            )
    for topic, role in missing.items():
        configs = _SINGLE_PARTITION.get(role, {})
        if _create(cluster, topic, 1 if configs else topics.partitions, configs):
            log.info("Created the topic %s.", topic)
    if missing:  # Kafka lists rights only for a topic that exists.
        check_rights(cluster, topics, rights)


def _create(
    cluster: Cluster, topic: str, partitions: int | None, configs: Mapping[str, str]
) -> bool:
    """A managed cluster may forbid a setting. Those that only bound the disk are then left out."""
    with suppress(TopicSettingsError):
        return cluster.admin.create_topic(topic, partitions, configs)
    allowed = {key: configs[key] for key in configs if key in _NO_EXPIRY}
    try:
        cluster.admin.create_topic(topic, partitions, allowed, dry_run=True)
    except TopicSettingsError as refusal:
        wanted = [f"partitions={partitions}"] * bool(partitions)
        wanted += [f"{key}={value}" for key, value in allowed.items()]
        raise RefusedError(
            f"Kafka at {cluster.brokers} does not allow the topic {topic} with "
            f"{', '.join(wanted) or 'its defaults'} ({refusal}). Create it yourself"
            f"{', with the longest retention.ms that is allowed' * bool(allowed)}."
        ) from None
    for key in sorted(configs.keys() - allowed.keys()):
        try:
            more = allowed | {key: configs[key]}
            cluster.admin.create_topic(topic, partitions, more, dry_run=True)
            allowed = more
        except TopicSettingsError as refusal:
            log.warning(
                "%s gets the cluster's own %s, since ours is refused (%s).", topic, key, refusal
            )
    return cluster.admin.create_topic(topic, partitions, allowed)


def check_rights(cluster: Cluster, topics: TopicSettings, rights: Rights) -> None:
    needs = {topic: rights[role] or ["Describe"] for role in rights for topic in topics.of(role)}
    lacking = [
        f"{' and '.join(absent)} on the topic {topic}"
        for topic, granted in sorted(cluster.admin.rights(needs).items())
        if (absent := [each for each in needs[topic] if each not in granted])
    ]
    if lacking:
        raise missing_rights(cluster.brokers, *lacking)

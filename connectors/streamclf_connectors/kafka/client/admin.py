"""Requests about topics, offsets and groups, with retries and a time limit."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, MemberToRemove
from kafka.protocol.consumer import OffsetForLeaderEpochRequest, OffsetSpec

from streamclf_connectors.kafka.client.errors import translate_errors
from streamclf_connectors.kafka.client.network import Network
from streamclf_connectors.kafka.client.timeouts import TIMEOUT, with_timeout
from streamclf_connectors.kafka.client.types import LastRead, Offsets, Partition, Watermarks
from streamclf_connectors.kafka.errors import TopicSettingsError, missing_rights

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_RETRY_AFTER = 0.1
_DEFAULT = -1
_LARGEST_MESSAGE = 1 << 20
"""The most bytes that kafka-python sends in a message."""
_BAD_SETTINGS = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)
_EpochQuery = OffsetForLeaderEpochRequest.OffsetForLeaderTopic.OffsetForLeaderPartition


def with_retries(brokers: str, call: Callable[[], Result]) -> Result:
    """Make a call that is safe to repeat, through a change of leader if need be."""
    last_try_at = time.monotonic() + TIMEOUT - 1

    def keep_trying() -> Result:
        while True:
            try:
                return call()
            except errors.RetriableError:
                if time.monotonic() > last_try_at:
                    raise
            time.sleep(_RETRY_AFTER)

    with translate_errors(brokers):
        return with_timeout(keep_trying, lambda: f"Kafka at {brokers} does not answer.")


def _retried(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(method)
    def call(*given: Any, **named: Any) -> Result:
        return with_retries(given[0].brokers, lambda: method(*given, **named))

    return call


def _rights_in(described: Iterable[dict[str, Any]]) -> dict[str, set[str]]:
    refused = errors.TopicAuthorizationFailedError.errno
    return {
        topic["name"]: {each.title().replace("_", "") for each in granted or ()}
        for topic in described
        if (granted := topic.get("authorized_operations")) or topic["error_code"] == refused
    }


class Admin:
    def __init__(self, client: KafkaAdminClient, network: Network, brokers: str) -> None:
        self.client, self.network, self.brokers = client, network, brokers

    @_retried
    def rights(self, topics: Collection[str]) -> dict[str, set[str]]:
        """Return the operations that this user may do, by topic, where the broker reports them."""
        return _rights_in(self.client.describe_topics(list(topics)))

    @_retried
    def lacks_topic(self, topic: str) -> bool:
        """Whether the topic is known to be missing. False if this user may not see the topic."""
        [described] = self.client.describe_topics([topic])
        return bool(described["error_code"] == errors.UnknownTopicOrPartitionError.errno)

    @_retried
    def create_topic(
        self, topic: str, partitions: int | None, configs: Mapping[str, str], dry_run: bool = False
    ) -> bool:
        """Create a topic. Return False if another process has just created the topic."""
        wanted = {topic: {"num_partitions": partitions or _DEFAULT, "configs": configs}}
        answers = self.client.create_topics(wanted, validate_only=dry_run, raise_errors=False)
        [answer] = answers["topics"]
        failure = errors.for_code(answer["error_code"])
        if issubclass(failure, errors.AuthorizationError):
            raise missing_rights(self.brokers, f"Create on the topic {topic}, or create it")
        if issubclass(failure, _BAD_SETTINGS):
            raise TopicSettingsError(answer["error_message"] or failure.__name__)
        if failure not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise failure(f"cannot create the topic {topic}: {answer['error_message']}")
        if not dry_run:
            self.client.wait_for_topics([topic])
        return failure is errors.NoError

    @_retried
    def largest_message(self, topic: str) -> int:
        if not (found := self._largest_messages([topic])):  # A broker may not know of it yet.
            raise errors.UnknownTopicOrPartitionError(f"{topic}, or no DescribeConfigs on it")
        return found[topic]

    @_retried
    def largest_messages(self, topics: Collection[str], needed: frozenset[str]) -> dict[str, int]:
        """Return the size limit of each topic that exists and grants the `needed` rights."""
        described = self.client.describe_topics(list(topics))
        granted = _rights_in(described)
        names = [topic["name"] for topic in described if not topic["error_code"]]
        usable = [name for name in names if needed <= granted.get(name, needed)]
        return self._largest_messages(usable) if usable else {}

    @_retried
    def watermarks(self, *topics: str) -> Watermarks:
        asked_at, described = time.time(), self._describe(topics)
        partitions = [
            Partition(topic["name"], partition["partition_index"])
            for topic in described
            for partition in topic["partitions"]
        ]
        starts = self._offsets(partitions, OffsetSpec.EARLIEST)
        # In this order, so that only an open transaction can leave an end below its high watermark.
        highs = self._offsets(partitions, OffsetSpec.LATEST, "read_uncommitted")
        ends = self._offsets(partitions, OffsetSpec.LATEST)
        ids = {topic["name"]: str(topic.get("topic_id")) for topic in described}
        return Watermarks(asked_at, ids, starts, ends, {p: max(highs[p], ends[p]) for p in ends})

    @_retried
    def offsets_at(self, partitions: Collection[Partition], milliseconds: int) -> Offsets:
        """The first offset at or after this time, or -1 if there is none."""
        return self._offsets(partitions, milliseconds)

    @_retried
    def epoch_ends(self, last_reads: Mapping[Partition, LastRead]) -> Offsets:
        """Return the offset at which each record's leader epoch now ends, where known."""
        queries: dict[tuple[str, int], list[Any]] = defaultdict(list)
        for topic in self._describe({each.topic for each in last_reads}) if last_reads else ():
            for each in topic["partitions"]:
                if last := last_reads.get(Partition(topic["name"], each["partition_index"])):
                    query = _EpochQuery(
                        partition=each["partition_index"],
                        current_leader_epoch=each["leader_epoch"],
                        leader_epoch=last.epoch,
                    )
                    queries[topic["name"], each["leader_id"]].append(query)
        ends = {}
        for (name, leader), asked in queries.items():
            request = OffsetForLeaderEpochRequest(replica_id=_DEFAULT, topics=[(name, asked)])
            for answer in self.network.request(leader, request).topics[0].partitions:
                if answer.error_code:
                    raise errors.for_code(answer.error_code)(name)
                if answer.end_offset >= 0:
                    ends[Partition(name, answer.partition)] = answer.end_offset
        return ends

    @_retried
    def delete_before(self, partition: Partition, offset: int) -> None:
        self.client.delete_records({TopicPartition(*partition): offset})

    @_retried
    def time_limit(self, topic: str) -> float | None:
        """Return the seconds after which Kafka deletes the topic's records, or None for never."""
        configs = self._configs([topic], "cleanup.policy", "retention.ms").get(topic, {})
        milliseconds = int(configs.get("retention.ms", -1))
        expires = milliseconds > 0 and "delete" in configs.get("cleanup.policy", "delete")
        return milliseconds / 1000 if expires else None

    @_retried
    def group_size(self, group: str) -> int:
        described = self.client.describe_groups([group])[group]
        if (error := described["error"]) and "GroupIdNotFound" not in error:
            kind = errors.NotCoordinatorError if "Coordinator" in error else errors.KafkaError
            raise kind(f"cannot look at the group {group}: {error}")
        return len(described["members"])

    @_retried
    def remove_members(self, group: str, ids: Collection[str]) -> None:
        """Remove members from a group, and skip ids that the group no longer has."""
        self.client.remove_group_members(group, list(map(MemberToRemove, ids)))

    def _largest_messages(self, topics: Collection[str]) -> dict[str, int]:
        key = "max.message.bytes"
        found = self._configs(topics, key)
        return {topic: min(int(found[topic][key]), _LARGEST_MESSAGE) for topic in found}

    def _configs(self, topics: Collection[str], *keys: str) -> dict[str, dict[str, str]]:
        """Return each topic's settings. A topic whose request failed is left out."""
        resources = [ConfigResource(ConfigResourceType.TOPIC, each, list(keys)) for each in topics]
        found = self.client.describe_configs(resources, config_filter="all")["topic"]
        return {
            topic: {key: each["value"] for key, each in configs.items()}
            for topic, configs in found.items()
            if configs
        }

    def _describe(self, topics: Iterable[str]) -> list[dict[str, Any]]:
        described: list[dict[str, Any]] = self.client.describe_topics(list(topics))
        for topic in described:
            if topic["error_code"]:
                raise errors.for_code(topic["error_code"])(topic["name"])
        return described

    def _offsets(
        self, partitions: Collection[Partition], when: int, isolation: str = "read_committed"
    ) -> Offsets:
        found = self.client.list_partition_offsets(dict.fromkeys(partitions, when), isolation)
        return {partition: found[partition].offset for partition in sorted(partitions)}

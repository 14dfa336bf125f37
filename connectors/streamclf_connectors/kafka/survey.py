"""Looking over the input topics: which partitions there are, and where each begins and ends."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Condition, Event, Thread

from kafka import TopicPartition
from kafka.errors import KafkaError
from kafka.protocol.consumer import OffsetSpec
from msgspec import Struct

from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.topics import describe_topics
from streamclf_connectors.kafka.watchdog import PATIENCE

log = logging.getLogger(__name__)

Offsets = dict[TopicPartition, int]

_EVERY = 1.0
_STALE_AFTER = 3.0
_BLOCKED_AFTER = 10.0
"""Seconds for which a transaction must stay open before it is reported."""


class Survey(Struct, frozen=True):
    time: float
    """Whatever had been written by this time lies before `high_watermarks`."""
    topic_ids: dict[str, str]
    """A topic that is deleted and created again keeps its name, but not its id."""
    starts: Offsets
    ends: Offsets
    """How far each partition can be read: up to its first open transaction, if it has one."""
    high_watermarks: Offsets

    def lag(self, positions: Offsets) -> Counter[str]:
        """Unread records by topic, with those that wait behind an open transaction."""
        behind: Counter[str] = Counter()
        for partition, position in positions.items():
            behind[partition.topic] += max(self.high_watermarks.get(partition, 0) - position, 0)
        return behind


def take_survey(cluster: Cluster, topics: Iterable[str]) -> Survey:
    asked_at = time.time()
    described = describe_topics(cluster, topics)
    partitions = [
        TopicPartition(topic["name"], partition["partition_index"])
        for topic in described
        for partition in topic["partitions"]
    ]
    starts = offsets_at(cluster, partitions, OffsetSpec.EARLIEST)
    # In this order, so that only an open transaction can leave an end below its high watermark.
    highs = offsets_at(cluster, partitions, OffsetSpec.LATEST, "read_uncommitted")
    ends = offsets_at(cluster, partitions, OffsetSpec.LATEST)
    topic_ids = {topic["name"]: str(topic.get("topic_id")) for topic in described}
    return Survey(asked_at, topic_ids, starts, ends, {p: max(highs[p], ends[p]) for p in ends})


def offsets_at(
    cluster: Cluster,
    partitions: Iterable[TopicPartition],
    when: int,
    isolation: str = "read_committed",
) -> Offsets:
    """For a time in milliseconds, the first offset at or after it, or -1 if there is none."""
    found = cluster.admin.list_partition_offsets(dict.fromkeys(partitions, when), isolation)
    return {partition: found[partition].offset for partition in sorted(found)}


class Lookout:
    """Takes a survey every second, on a thread of its own so that no batch waits for one."""

    def __init__(self, cluster: Cluster, topics: Sequence[str]) -> None:
        self._cluster = cluster
        self._topics = topics
        self._survey = cluster.ask(lambda: take_survey(cluster, topics))
        self._renewed = Condition()
        self._failure = "no answer"
        self._open_since: dict[tuple[TopicPartition, int], float] = {}
        """When each open transaction was first seen, by its partition and first offset."""
        self._blocked: Offsets = {}

    def survey(self) -> Survey:
        """A recent survey. After an outage or a freeze, an old one would hide what is unread."""
        with self._renewed:
            if not self._renewed.wait_for(self._is_fresh, PATIENCE - _STALE_AFTER):
                raise BrokerError(f"Lost Kafka at {self._cluster.brokers} ({self._failure}).")
            return self._survey

    def blocked(self, partitions: Iterable[TopicPartition]) -> Counter[str]:
        """The records of these partitions that a long open transaction holds up, by topic."""
        blocked: Counter[str] = Counter()
        for partition in partitions:
            blocked[partition.topic] += self._blocked.get(partition, 0)
        return blocked

    def watch(self, closed: Event) -> None:
        while not closed.wait(_EVERY):
            try:
                survey = take_survey(self._cluster, self._topics)
            except (KafkaError, RuntimeError) as error:  # The latter is from a client just closed.
                self._failure = str(error)
                continue
            self._note_open_transactions(survey)
            with self._renewed:
                self._survey = survey
                self._renewed.notify_all()

    def _note_open_transactions(self, survey: Survey) -> None:
        highs, since, blocked = survey.high_watermarks, self._open_since, {}
        opened = [(each, end) for each, end in survey.ends.items() if end < highs[each]]
        self._open_since = {each: since.get(each, survey.time) for each in opened}
        for (partition, end), seen_at in self._open_since.items():
            if survey.time - seen_at >= _BLOCKED_AFTER:
                blocked[partition] = highs[partition] - end
                if partition not in self._blocked:
                    log.warning(
                        "A producer's open transaction holds up %s/%d from offset %d.",
                        *(*partition, end),
                    )
        self._blocked = blocked

    def _is_fresh(self) -> bool:
        return time.time() - self._survey.time < _STALE_AFTER


@contextmanager
def keep_lookout(cluster: Cluster, topics: Sequence[str]) -> Iterator[Lookout]:
    lookout, closed = Lookout(cluster, topics), Event()
    Thread(target=lookout.watch, args=[closed], name="kafka-lookout", daemon=True).start()
    try:
        yield lookout
    finally:
        closed.set()

"""Chooses each prediction's topic: that of its class, the review topic, or else the default."""

import logging
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from streamclf.errors import StreamclfError
from streamclf.records import Prediction
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import OutgoingRecord
from streamclf_connectors.kafka.errors import RefusedError, missing_rights
from streamclf_connectors.kafka.settings import ROLES, OutputSettings, TopicSettings
from streamclf_connectors.monitor.status import Unrouted

log = logging.getLogger(__name__)

_LOOK_EVERY = 5.0
_LONGEST_TOPIC = 249
_BATCH_FRAMING = 100
_RIGHTS = frozenset(["Write", "DescribeConfigs"])


def topics_of_classes(template: str, names: Collection[str]) -> dict[str, str | None]:
    """No two classes get one topic: those that would are spelled out in code points instead."""
    plain = {name: topic_of_class(template, name) for name in names}
    uses = Counter(plain.values())
    topics = {
        name: topic if uses[topic] == 1 else topic_of_class(template, name, spelled_out=True)
        for name, topic in plain.items()
    }
    uses = Counter(topics.values())
    return {name: topic if uses[topic] == 1 else None for name, topic in topics.items()}


def topic_of_class(template: str, name: str, spelled_out: bool = False) -> str | None:
    """None if that is no legal name, or one of those that Kafka's own topics have."""

    def escape(found: re.Match[str]) -> str:
        return "_" if found[0].isascii() and not spelled_out else f"u{ord(found[0]):04x}"

    topic = template.replace("{label}", re.sub(r"[^A-Za-z0-9._-]", escape, name))
    is_internal = topic.startswith("_") and not template.startswith("_")
    return None if is_internal or topic in (".", "..") or len(topic) > _LONGEST_TOPIC else topic


class Router:
    """Chooses each prediction's topic among the existing topics, which it checks often."""

    def __init__(
        self,
        cluster: Cluster,
        topics: TopicSettings,
        settings: OutputSettings,
        prepare: Callable[[str], None],
        classes: Callable[[], Collection[str]],
    ) -> None:
        """`prepare` is called for each topic before its first use, and may refuse it.

        `classes` gives the model's, since a class's topic depends on the names of the others.
        """
        self._classes = classes
        self._topics: dict[str, str | None] = {}
        self._cluster, self._template, self._prepare = cluster, settings.route, prepare
        self._default, self._review = topics.topic("predictions"), settings.review_topic
        self._own = {*topics.all(), *map(topics.default_topic, ROLES), self._review}
        self._routes: dict[str | None, str | None] = {None: None}
        """Each class's topic, or None if it has none that can be used."""
        self._refused: set[tuple[str, str]] = set()
        self._looked_at = -math.inf
        self._room = {each: self._required(each) for each in (self._default, self._review) if each}

    def topics_of(
        self, predictions: Sequence[Prediction], count: Callable[[Unrouted, int], None]
    ) -> list[str]:
        review, default = self._review, self._default
        if self._template is None:
            return [review if review and each.review else default for each in predictions]
        self._look_up({each.label for each in predictions})
        routes = self._routes
        topics = [review if review and each.review else routes[each.label] for each in predictions]
        count("no_topic", topics.count(None))
        return [topic or default for topic in topics]

    def too_large(self, records: Sequence[OutgoingRecord]) -> list[int]:
        """The indices of those that their topic would refuse."""
        room = self._room
        return [at for at, record in enumerate(records) if record.size() > room[record.topic]]

    def _required(self, topic: str) -> int:
        admin = self._cluster.admin
        if admin.lacks_topic(topic):
            raise StreamclfError(
                f"There is no topic {topic} at {self._cluster.brokers}. "
                "Check --review-topic, or create the topic."
            )
        if lacking := _RIGHTS - admin.rights([topic]).get(topic, _RIGHTS):
            right = f"{' and '.join(sorted(lacking))} on the topic {topic}"
            raise missing_rights(self._cluster.brokers, right)
        self._prepare(topic)
        return admin.largest_message(topic) - _BATCH_FRAMING

    def _look_up(self, classes: Collection[str | None]) -> None:
        assert self._template
        answered = {name for name in classes if name is not None}
        is_stale = time.monotonic() - self._looked_at > _LOOK_EVERY
        if is_stale or not answered <= self._topics.keys():
            self._topics = topics_of_classes(self._template, answered.union(self._classes()))
            self._routes, self._looked_at = {None: None}, time.monotonic()
        wanted = {name: self._topics[name] for name in answered - self._routes.keys()}
        allowed = {topic for topic in wanted.values() if topic and topic not in self._own}
        largest = self._cluster.admin.largest_messages(allowed, _RIGHTS) if allowed else {}
        for name, topic in wanted.items():
            self._routes[name] = None
            if topic is None or topic in self._own:
                self._refuse(name, "Its topic's name would be too long, or is taken.")
            elif topic not in largest:
                plain = topic_of_class(self._template, name)
                shared = f"Another class would share {plain} with it. " * (topic != plain)
                advice = f"Create {topic}, and grant Write and DescribeConfigs on it."
                self._refuse(name, shared + advice)
            else:
                try:
                    self._prepare(topic)
                except RefusedError as error:
                    self._refuse(name, str(error))
                else:
                    self._routes[name], self._room[topic] = topic, largest[topic] - _BATCH_FRAMING

    def _refuse(self, name: str, cause: str) -> None:
        if (name, cause) not in self._refused:
            self._refused.add((name, cause))
            log.warning("The class %r goes to %s. %s", name, self._default, cause)

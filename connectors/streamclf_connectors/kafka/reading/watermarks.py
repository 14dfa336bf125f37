"""Keeps the watermarks of the input topics current, and reports long open transactions."""

import logging
import time
from collections import Counter
from threading import Condition, Event, Thread
from typing import Self

from streamclf.errors import StreamclfError
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.timeouts import TIMEOUT
from streamclf_connectors.kafka.client.types import Offsets, Partition, Watermarks
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)

_EVERY = 1.0
_STALE_AFTER = 3.0
_BLOCKED_AFTER = 10.0
"""Seconds for which a transaction must stay open before it is reported."""


class WatermarkMonitor:
    """Asks Kafka every second, on a thread of its own so that no batch waits for the answer."""

    def __init__(self, cluster: Cluster, *topics: str) -> None:
        self._cluster, self._topics = cluster, topics
        self._latest = cluster.admin.watermarks(*topics)
        self._renewed, self._closed = Condition(), Event()
        self._open_since: dict[tuple[Partition, int], float] = {}
        """When each open transaction was first seen, by its partition and first offset."""
        self._blocked: Offsets = {}

    def __enter__(self) -> Self:
        Thread(target=self._watch, name="kafka-watermarks", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def current(self) -> Watermarks:
        """Waits for recent ones. After an outage or a freeze, old ones would hide unread input."""
        with self._renewed:
            if not self._renewed.wait_for(self._is_fresh, TIMEOUT - _STALE_AFTER):
                raise BrokerError(f"Lost Kafka at {self._cluster.brokers} (no answer).")
            return self._latest

    def report_lag(self, positions: Offsets, status: ProcessStatus) -> None:
        none = dict.fromkeys(self._topics, 0)
        blocked: Counter[str] = Counter()
        for partition in positions:
            blocked[partition.topic] += self._blocked.get(partition, 0)
        status.lag(none | self._latest.lag(positions))
        status.blocked(none | blocked)

    def _watch(self) -> None:
        while not self._closed.wait(_EVERY):
            try:
                marks = self._cluster.admin.watermarks(*self._topics)
            except (StreamclfError, RuntimeError):  # The latter is from a client just closed.
                continue
            self._note_open_transactions(marks)
            with self._renewed:
                self._latest = marks
                self._renewed.notify_all()

    def _note_open_transactions(self, marks: Watermarks) -> None:
        opened = [(each, end) for each, end in marks.ends.items() if end < marks.highs[each]]
        self._open_since = {each: self._open_since.get(each, marks.time) for each in opened}
        blocked = {}
        for (each, end), seen_at in self._open_since.items():
            if marks.time - seen_at >= _BLOCKED_AFTER:
                blocked[each] = marks.highs[each] - end
                if each not in self._blocked:
                    log.warning("An open transaction holds up %s from offset %d.", each, end)
        self._blocked = blocked

    def _is_fresh(self) -> bool:
        return time.time() - self._latest.time < _STALE_AFTER

"""Commits a batch. The order of a commit is decided here and nowhere else.

1. Wait for the commit before it, or for the last heartbeat.
2. In one Kafka transaction, write the batch's output, its journal entry and the group's offsets.
3. Return the position after that entry. Only then may the pipeline save a checkpoint.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Event
from typing import Any

from msgspec.structs import replace

from streamclf.ports import RebuildEvents
from streamclf_connectors.kafka.client.producer import Producer
from streamclf_connectors.kafka.client.timeouts import in_background
from streamclf_connectors.kafka.client.types import Cursor, OutgoingRecord
from streamclf_connectors.kafka.journal.journal import Journal, JournalEntry, Position

HEARTBEAT = 1.0
"""Seconds between the journal entries of a writer that has nothing to commit."""


class Committer:
    """Commits for a deployment, until another process fences its producer."""

    entry: JournalEntry
    """The last one committed, or being committed."""

    def __init__(self, producer: Producer, journal: Journal, group: str) -> None:
        self._producer, self._journal, self._group = producer, journal, group
        self._pending: Future[Any] | None = None
        self._stop_heartbeats = Event()

    def commit(
        self,
        entry: JournalEntry,
        output: Sequence[OutgoingRecord] = (),
        answered: Cursor | None = None,
    ) -> Future[Position]:
        """Start the transaction. `answered` sets offsets of documents that scorers would set."""
        if self._pending:
            self._stop_heartbeats.set()
            self._pending.result()
        records = [*output, self._journal.encode(entry)]
        cursor = _group_cursor(entry, answered or Cursor({}))
        taken = max(sum(each.count for each in entry.slices), len(output))

        def transact() -> Position:
            offsets = self._producer.transact(records, cursor, self._group, taken)
            return Position(entry.number + 1, offsets[self._journal.partition] + 1)

        self.entry = entry
        self._pending = committing = in_background(transact)
        return committing

    def next_entry(self, **changes: Any) -> JournalEntry:
        own = {"number": self.entry.number + 1, "time": time.time(), "rebuild": RebuildEvents()}
        return replace(self.entry, **own, **changes)

    @contextmanager
    def heartbeats(self, is_alive: Callable[[], bool]) -> Iterator[None]:
        """Repeat the last entry until the next commit, so that no standby takes a slow start for
        a dead writer. If that fails, the next commit raises.
        """

        def repeat() -> None:
            while not self._stop_heartbeats.wait(HEARTBEAT):
                if is_alive():
                    self._repeat_entry()

        self._pending = in_background(repeat)
        try:
            yield
        finally:
            self._stop_heartbeats.set()

    def heartbeat(self) -> None:
        """Repeat the last entry once, while the loop is held up between two commits."""
        if self._pending and self._stop_heartbeats.is_set():
            self._pending.result()
            self._repeat_entry()

    def _repeat_entry(self) -> None:
        self._producer.transact([self._journal.encode(replace(self.entry, time=time.time()))])


def _group_cursor(entry: JournalEntry, answered: Cursor) -> Cursor:
    """The group's offsets of documents say what is answered, so a learner leaves them alone."""
    ours = [each for each in entry.slices if each.holds_labels or entry.mode == "alone"]
    offsets, last_reads = replace(entry, slices=ours).cursor()
    return Cursor(offsets | answered.offsets, {**answered.last_reads, **last_reads})

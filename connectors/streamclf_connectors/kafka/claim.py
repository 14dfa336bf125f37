"""The right to publish for a deployment, held until another writer fences this one."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Event

from msgspec.structs import replace

from streamclf_connectors.kafka.journal import Entry, Journal, Position, Slice
from streamclf_connectors.kafka.offsets import Start
from streamclf_connectors.kafka.transactions import Message, Transactions
from streamclf_connectors.kafka.watchdog import in_background

HEARTBEAT = 1.0
"""Seconds between the journal entries of a writer that has nothing to commit."""


class Claim:
    def __init__(
        self,
        transactions: Transactions,
        journal: Journal,
        group: str,
        entry: Entry,
        answered: Start | None,
    ) -> None:
        """Commit the first entry, by which a fenced writer learns that it has been replaced."""
        self._transactions = transactions
        self._journal = journal
        self._group = group
        self._heartbeats: Future[None] | None = None
        self._started = Event()
        self.entry = entry
        """The last one committed, or being committed."""
        self.commit(entry, [], answered)

    @contextmanager
    def kept_alive(self, is_alive: Callable[[], bool]) -> Iterator[None]:
        """Repeat the first entry until the next commit, so that no standby takes a slow start for
        a dead writer. If that fails, the next commit raises.
        """

        def beat() -> None:
            while not self._started.wait(HEARTBEAT):
                if is_alive():
                    repeated = self._journal.message(replace(self.entry, time=time.time()))
                    self._transactions.commit([repeated], {}, self._group)

        self._heartbeats = in_background(beat)
        try:
            yield
        finally:
            self._started.set()

    def next_entry(self, slices: list[Slice], clock: float, complete_until: float | None) -> Entry:
        return replace(
            self.entry,
            number=self.entry.number + 1,
            time=time.time(),
            clock=clock,
            slices=slices,
            complete_until=complete_until,
        )

    def commit(
        self, entry: Entry, messages: Sequence[Message], answered: Start | None = None
    ) -> Position:
        return self.begin_commit(entry, messages, answered).result()

    def begin_commit(
        self, entry: Entry, messages: Sequence[Message], answered: Start | None = None
    ) -> Future[Position]:
        """One transaction: the batch's messages, its journal entry and the group's offsets.

        `answered` moves offsets that the entry leaves to scorers. It must end before the next.
        """
        if self._heartbeats:
            self._started.set()
            self._heartbeats.result()
        everything = [*messages, self._journal.message(entry)]
        settled, last_reads = entry.settled(), entry.last_reads()
        if answered:
            settled |= answered.offsets
            ours = {each: last for each, last in last_reads.items() if each not in answered.offsets}
            last_reads = {**answered.last_reads, **ours}
        self.entry = entry

        def commit() -> Position:
            offsets = self._transactions.commit(everything, settled, self._group, last_reads)
            return Position(entry.number + 1, offsets[-1] + 1)

        return in_background(commit)

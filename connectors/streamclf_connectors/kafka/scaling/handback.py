"""How a plain `run` takes the answering back from scorers.

In each partition, the scorers stopped either ahead of the learner or behind it. So `run` first
learns what they answered, then answers what was only learned, and the two cursors meet. Every step
is a transaction, so after a crash it starts over from where the cursors then stand.
"""

import logging
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from streamclf.ports import Batch
from streamclf.service.health import ProcessHealth
from streamclf_connectors.kafka.client.types import Cursor, KafkaRecord, OutgoingRecord
from streamclf_connectors.kafka.journal.committer import Committer
from streamclf_connectors.kafka.journal.journal import Journal, JournalEntry, Mode
from streamclf_connectors.kafka.reading.reader import Reader
from streamclf_connectors.kafka.scaling.group import Group

log = logging.getLogger(__name__)


class Handback:
    """Moves the answering from the scorers to this process, between live batches."""

    def __init__(
        self,
        committer: Committer,
        journal: Journal,
        group: Group,
        reader: Reader,
        answer: Callable[[list[KafkaRecord]], list[OutgoingRecord]],
        health: ProcessHealth,
    ) -> None:
        self._committer, self._reader, self._answer = committer, reader, answer
        self._health = health
        # Once our entry shows, a scorer that joins will refuse. One that came before, we see.
        while (last := journal.last()) is None or last.number < committer.entry.number:
            time.sleep(0.05)
        self._answered = group.left_by_scorers()
        log.info("Taking the answering back from the scorers.")

    def between(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Pass on batches to learn until the scorers are caught up with, then finish the move."""
        for batch in batches:
            yield batch
            learned = self._committer.entry.cursor().offsets
            if all(learned.get(each, 0) >= offset for each, offset in self._answered.items()):
                self._answer_the_rest()
                return

    def _answer_the_rest(self) -> None:
        commit, slices = self._committer.commit, self._committer.entry.slices
        for partition, learned in ((s.source, s.end) for s in slices if not s.holds_labels):
            first = self._answered.get(partition, 0)
            for records, end in self._reader.chunks(partition, first, learned):
                if self._health.stopping:
                    return
                answered = Cursor({partition: end})
                commit(self._empty_entry("returning"), self._answer(records), answered).result()
                self._health.beat("running")
        commit(self._empty_entry("alone")).result()

    def _empty_entry(self, mode: Mode) -> JournalEntry:
        slices = self._committer.entry.slices
        empty = [replace(each, start=each.end, count=0, checksum=0) for each in slices]
        return self._committer.next_entry(slices=empty, mode=mode, schemas={})

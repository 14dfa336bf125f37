"""How a plain `run` takes the answering back from scorers.

In each partition, the scorers stopped either ahead of the learner or behind it. So `run` first
learns what they answered, then answers what was only learned, and the two cursors meet. Every step
is a transaction, so after a crash it starts over from where the cursors then stand.
"""

import logging
import time
from collections.abc import Callable, Iterator

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from msgspec.structs import replace

from streamclf.ports import Batch
from streamclf_connectors.kafka.claim import Claim
from streamclf_connectors.kafka.journal import Entry, Journal
from streamclf_connectors.kafka.offsets import Start
from streamclf_connectors.kafka.outputs import Outputs
from streamclf_connectors.kafka.reader import Reader
from streamclf_connectors.kafka.scaling.answerer import Answerer
from streamclf_connectors.kafka.scaling.group import Group
from streamclf_connectors.kafka.vitals import Vitals

log = logging.getLogger(__name__)


class Homecoming:
    def __init__(
        self,
        claim: Claim,
        journal: Journal,
        group: Group,
        reader: Reader,
        answerer: Callable[[], Answerer],
        outputs: Outputs,
        vitals: Vitals,
    ) -> None:
        self._claim, self._reader, self._answerer = claim, reader, answerer
        self._outputs, self._vitals = outputs, vitals
        # Once our entry shows, a scorer that joins will refuse. One that came before, we see.
        while (last := journal.last()) is None or last.number < claim.entry.number:
            time.sleep(0.05)
        self._answered = group.left_by_scorers()
        log.info("Taking the answering back from the scorers.")

    def between(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Pass on batches to learn until the scorers are caught up with, then finish the move."""
        for batch in batches:
            yield batch
            learned = self._claim.entry.ends()
            if all(learned.get(each, 0) >= offset for each, offset in self._answered.items()):
                self._answer_the_rest()
                return

    def _answer_the_rest(self) -> None:
        answerer = self._answerer()
        for partition, records, end in self._unanswered():
            if self._vitals.stopping:
                return
            output = answerer.answer(records).output
            messages = self._outputs.messages(output)
            self._claim.commit(self._empty_entry(), messages, Start({partition: end}, {}))
            self._vitals.beat("running")
        self._claim.commit(replace(self._empty_entry(), mode="alone"), [])

    def _unanswered(self) -> Iterator[tuple[TopicPartition, list[ConsumerRecord], int]]:
        """Batches of the documents that were only learned, each with the offset after it."""
        for learned in self._claim.entry.slices:
            if not learned.holds_labels:
                first = self._answered.get(learned.source, 0)
                for records, end in self._reader.chunks(learned.source, first, learned.end):
                    yield learned.source, records, end

    def _empty_entry(self) -> Entry:
        last = self._claim.entry
        slices = [replace(each, start=each.end, count=0, checksum=0) for each in last.slices]
        return self._claim.next_entry(slices, last.clock, last.complete_until)

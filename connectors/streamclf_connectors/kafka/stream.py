"""The service's source and sink, for the life of one connection."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from itertools import compress

import msgspec
from kafka.consumer.fetcher import ConsumerRecord
from msgspec.structs import replace

from streamclf.ports import Batch, Output
from streamclf.records import Rejected
from streamclf_connectors.kafka.claim import HEARTBEAT, Claim
from streamclf_connectors.kafka.decoding import origin_of
from streamclf_connectors.kafka.inputs import Inputs
from streamclf_connectors.kafka.journal import Entry, Position
from streamclf_connectors.kafka.outputs import Outputs
from streamclf_connectors.kafka.reader import by_time
from streamclf_connectors.kafka.recovery import Recovered
from streamclf_connectors.kafka.timestamps import ages, arrival
from streamclf_connectors.kafka.vitals import Vitals
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)

_BACKLOG = 500
_LONGEST_RUN_AHEAD = 2.0
"""Seconds. Checkpoints and figures have to wait for a batch that is not in flight."""

Duty = Callable[[Iterator[Batch]], Iterator[Batch]]
"""Passes the live batches on, and does between them what the mode asks for."""


class KafkaStream:
    def __init__(
        self,
        claim: Claim,
        recovered: Iterator[Recovered],
        inputs: Inputs,
        outputs: Outputs,
        vitals: Vitals,
        status: ProcessStatus,
        duty: Duty,
    ) -> None:
        self.answering = claim.entry.mode == "alone"
        """If not, the pipeline must only learn."""
        self._duty = duty
        self._claim = claim
        self._recovered = recovered
        self._inputs = inputs
        self._outputs = outputs
        self._vitals = vitals
        self._status = status
        self._entry = claim.entry
        self._records: list[ConsumerRecord] = []
        self._in_flight: Future[Position] | None = None
        self._confirmed_at = -math.inf

    def batches(self) -> Iterator[Batch]:
        yield from self._recovery()
        yield from self._duty(self._live())

    def origin(self, index: int) -> tuple[str, bytes]:
        return origin_of(self._records[index]), self._records[index].value

    def publish(self, batch: Batch, output: Output) -> None:
        if self._in_flight:
            self._in_flight.result()
        self._in_flight = self._claim.begin_commit(self._entry, self._outputs.messages(output))
        batch.in_flight = self._may_run_ahead()
        if not batch.in_flight:
            batch.position = msgspec.json.encode(self._in_flight.result())
            self._in_flight, self._confirmed_at = None, time.monotonic()
        if self._vitals.phase != "running":
            log.info("Running.")
        self._vitals.beat("running")
        self._inputs.show_lag(self._status)
        if self.answering:
            self._status.latency(self._ages_of_documents())

    def _may_run_ahead(self) -> bool:
        """In a backlog, the kernels work on the next batch while this one is being committed."""
        return (
            self.answering
            and not self._vitals.stopping
            and self._inputs.backlog() >= _BACKLOG
            and time.monotonic() - self._confirmed_at < _LONGEST_RUN_AHEAD
        )

    def _recovery(self) -> Iterator[Batch]:
        records = 0
        for entry, taken, after in self._recovered:
            if self._vitals.stopping:
                return
            self._vitals.beat("recovering")
            batch = self._batch(entry, taken)
            records += len(batch.records)
            yield replace(batch, position=msgspec.json.encode(after), published=True)
        if records:
            log.info("Recovered %d records that came after the last checkpoint.", records)

    def _live(self) -> Iterator[Batch]:
        self._inputs.seek(self._claim.entry.ends())
        heartbeat_due = 0.0
        while self._in_flight or not self._vitals.stopping:
            slices, taken, clock, complete_until = self._inputs.take()
            clock = max(self._entry.clock, clock)
            if any(taken) or (clock and time.monotonic() >= heartbeat_due):
                yield self._batch(self._claim.next_entry(slices, clock, complete_until), taken)
                heartbeat_due = time.monotonic() + HEARTBEAT

    def _batch(self, entry: Entry, taken: Sequence[Sequence[ConsumerRecord]]) -> Batch:
        """A function of the entry and its records alone, so that recovery gives the same."""
        self._entry, self._records = entry, list(by_time(taken))
        labels, decode = entry.label_topics(), entry.decoding.decoder().decode
        arrivals = [arrival(record, entry.time) for record in self._records]
        records = [decode(record, record.topic in labels) for record in self._records]
        complete_until = math.inf if entry.complete_until is None else entry.complete_until
        batch = Batch(records, arrivals, entry.clock, complete_until=complete_until)
        return batch if entry.mode == "alone" else self._without_bad_documents(batch, labels)

    def _without_bad_documents(self, batch: Batch, labels: set[str]) -> Batch:
        """Whoever answers the documents rejects them too."""
        kept = [
            raw.topic in labels or not isinstance(record, Rejected)
            for raw, record in zip(self._records, batch.records, strict=True)
        ]
        self._records = list(compress(self._records, kept))
        records, arrivals = compress(batch.records, kept), compress(batch.arrivals, kept)
        return replace(batch, records=list(records), arrivals=list(arrivals))

    def _ages_of_documents(self) -> list[float]:
        labels = self._entry.label_topics()
        return ages([each for each in self._records if each.topic not in labels], time.time())

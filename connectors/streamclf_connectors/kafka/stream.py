"""The pipeline's source and sink for `run`, for the life of one connection."""

import logging
import math
import time
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from streamclf.messages.masking import Masker
from streamclf.ports import Batch, Output, Receipt
from streamclf.service.health import ProcessHealth
from streamclf_connectors.kafka.client.types import KafkaRecord
from streamclf_connectors.kafka.decoding import Decoded, Duty, decode, origin_of
from streamclf_connectors.kafka.journal.committer import HEARTBEAT, Committer
from streamclf_connectors.kafka.journal.journal import AdoptedModel, JournalEntry
from streamclf_connectors.kafka.journal.recovery import Recovered
from streamclf_connectors.kafka.pace import Pace
from streamclf_connectors.kafka.reading.inputs import Inputs
from streamclf_connectors.kafka.reading.reader import by_time
from streamclf_connectors.kafka.reading.timestamps import ages, arrivals
from streamclf_connectors.kafka.schemas.readers import Readers, SchemaReaders, fingerprints
from streamclf_connectors.kafka.writing.envelopes import packed_envelopes
from streamclf_connectors.kafka.writing.outputs import OutputEncoder
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)

_BACKLOG = 500
_LONGEST_RUN_AHEAD = 2.0
"""Seconds. Checkpoints and figures have to wait for a batch that is not in flight."""

BatchHook = Callable[[Iterator[Batch]], Iterator[Batch]]
"""Passes the live batches on, and does a mode's own work between them."""


class KafkaStream:
    """Yields the batches to recover and then live ones, and commits the output of the latter."""

    def __init__(
        self,
        committer: Committer,
        recovered: Iterator[Recovered],
        inputs: Inputs,
        schemas: SchemaReaders,
        outputs: OutputEncoder,
        health: ProcessHealth,
        status: ProcessStatus,
        hook: BatchHook,
        adopted: AdoptedModel | None,
        pace: Pace,
    ) -> None:
        self.answering = committer.entry.mode == "alone"
        """If not, the pipeline must only learn."""
        self._committer, self._recovered, self._inputs = committer, recovered, inputs
        self._health, self._status, self._hook = health, status, hook
        self._entry, self._adopted = committer.entry, adopted
        self._schemas, self._outputs, self._pace = schemas, outputs, pace
        self._decoded = Decoded([], [], [])
        self._in_flight = False
        self._confirmed_at = -math.inf

    def batches(self) -> Iterator[Batch]:
        yield from self._recovery()
        yield from self._hook(self._live())

    def origin(self, index: int) -> tuple[str, bytes]:
        source = self._decoded.sources[index]
        return origin_of(source), source.value or b""

    def publish(self, batch: Batch, output: Output) -> Receipt:
        entry = replace(self._entry, rebuild=output.rebuild)
        committing = self._committer.commit(entry, self._outputs.encode(output, self._decoded))
        self._in_flight, position = self._may_run_ahead(), b""
        if not self._in_flight:
            position = msgspec.json.encode(committing.result())
            self._confirmed_at = time.monotonic()
        if self._health.phase != "running":
            log.info("Running.")
        self._health.beat("running")
        self._inputs.report_lag(self._status)
        if self.answering:
            self._status.latency(ages([self._decoded.sources[at] for at in output.indices]))
        return Receipt(position, self._in_flight)

    def _may_run_ahead(self) -> bool:
        """In a backlog, the kernels work on the next batch while this one is being committed."""
        return (
            self.answering
            and not self._health.stopping
            and self._is_behind()
            and time.monotonic() - self._confirmed_at < _LONGEST_RUN_AHEAD
        )

    def _is_behind(self) -> bool:
        # The watermarks are up to a second old, so a large batch is the first sign of a backlog.
        return self._inputs.backlog() >= _BACKLOG or len(self._decoded.sources) >= 2 * _BACKLOG

    def _recovery(self) -> Iterator[Batch]:
        records = 0
        for entry, taken, readers, after in self._recovered:
            if self._health.stopping:
                return
            self._health.beat("recovering")
            batch = self._batch(entry, by_time(taken), readers)
            records += len(batch.records)
            position = msgspec.json.encode(after)
            yield replace(batch, position=position, published=True, rebuild=entry.rebuild)
        if records:
            log.info("Recovered %d records that came after the last checkpoint.", records)

    def _live(self) -> Iterator[Batch]:
        self._inputs.seek(self._committer.entry.cursor().offsets)
        heartbeat_due, decoding = 0.0, self._committer.entry.decoding
        while self._in_flight or not self._health.stopping:
            slices, taken, clock, limit = self._inputs.take(self._pace.records)
            clock = max(self._entry.clock, clock)
            if any(taken) or (clock and time.monotonic() >= heartbeat_due):
                sources = by_time(taken)
                readers = self._schemas.for_records(sources, decoding.keyed(sources))
                entry = self._committer.next_entry(
                    slices=slices,
                    clock=clock,
                    complete_until=limit,
                    adopted=self._adopted,
                    schemas=fingerprints(readers),
                    keeps_envelopes=self.answering and self._outputs.routes_reviewed,
                    whole_envelopes=self._outputs.includes_document,
                )
                batch = self._batch(entry, sources, readers)
                batch.backlog = self._is_behind()
                with self._pace.timing(len(sources)):
                    yield batch
                heartbeat_due = time.monotonic() + HEARTBEAT

    def _batch(self, entry: JournalEntry, sources: list[KafkaRecord], readers: Readers) -> Batch:
        """It depends on the entry and its records alone, so that recovery gives the same."""
        duty: Duty = "both" if entry.mode == "alone" else "labels"
        self._entry = entry
        self._decoded = batch = decode(sources, entry.decoding, readers, entry.label_topics(), duty)
        times = arrivals(batch.sources, entry.time)
        limit = math.inf if entry.complete_until is None else entry.complete_until
        masker = Masker(() if entry.whole_envelopes else self._outputs.mask())
        return Batch(
            batch.records,
            times,
            entry.clock,
            complete_until=limit,
            filtered=batch.filtered,
            envelopes=packed_envelopes(batch, masker) if entry.keeps_envelopes else (),
        )

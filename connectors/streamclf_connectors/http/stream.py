"""The pipeline's source and sink for `serve`.

The requests that wait are applied together, then logged as one entry, and only then answered.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import msgspec
from msgspec.structs import replace

from streamclf.ports import NO_TIME, Batch, Output, Receipt
from streamclf.records import Edit, EditResult, Prediction, Rejected
from streamclf.service.request_log import Accepted, Reply, RequestLog, entries_applied
from streamclf.state import State
from streamclf_connectors.http.shared_model import SharedModel
from streamclf_connectors.http.slices import slices
from streamclf_connectors.inbox import Inbox, Outcome, Submission
from streamclf_connectors.monitor.status import ProcessStatus

log = logging.getLogger(__name__)

_ENTRY_RECORDS = 2000
_TICK = 1.0
"""Seconds between the batches of an idle service, which move its clock."""
_LOOK_EVERY = 0.1
_LONGER_IF_ALONE = 16
"""Long batches are learned faster, so they are used while no `/predict` would wait."""


class RequestStream:
    """Yields the logged batches to recover, and then those of the inbox."""

    def __init__(
        self,
        state: State,
        requests: RequestLog,
        inbox: Inbox,
        shared: SharedModel,
        status: ProcessStatus,
    ) -> None:
        self._state, self._requests, self._inbox = state, requests, inbox
        self._shared, self._health, self._status = shared, shared.runtime.health, status
        self._submissions: list[Submission] = []
        self._repeats: list[Submission] = []
        """Given the answer of the first request with their key, and not applied."""
        self._records: list[Accepted] = []
        self._outcomes: list[Outcome] = []
        self._part = slice(0, 0)
        """Where the latest batch lies among the records."""
        self._time = 0.0

    def batches(self) -> Iterator[Batch]:
        recovered = 0
        for batch in self._requests.unapplied():
            if self._health.stopping:
                return
            self._health.beat("recovering")
            recovered += len(batch.records)
            yield batch
        if recovered:
            log.info("Recovered %d records that came after the last checkpoint.", recovered)
        yield from self._shared.between(self._live())

    def origin(self, index: int) -> tuple[str, bytes]:
        return str(self._part.start + index), b""

    def publish(self, batch: Batch, output: Output) -> Receipt:
        self._collect(output)
        if batch.continues:
            return Receipt(in_flight=True)
        answers = self._answers()
        replies = {each.key: _replies(outcomes) for each, outcomes in answers if each.key}
        self._requests.append(self._time, self._records, replies, output.rebuild)
        if self._health.phase != "running":
            log.info("Running.")
        self._health.beat("running")
        self._acknowledge(answers)
        return Receipt(self._requests.position)

    def trim_log(self) -> None:
        """Drop what the last checkpoint holds, and with it the words of forgotten documents."""
        self._requests.drop_before(entries_applied(self._state.writer.last.position) or 0)

    def _live(self) -> Iterator[Batch]:
        tick_due = 0.0
        while not self._health.stopping:
            self.trim_log()
            taken = self._inbox.take(_ENTRY_RECORDS, _LOOK_EVERY)
            if taken or time.monotonic() >= tick_due or self._state.task.rebuilder.awaits_batch:
                tick_due = time.monotonic() + _TICK
                self._submissions, self._repeats = self._new_and_repeated(taken)
                yield from self._entry()
        self._inbox.close()

    def _new_and_repeated(
        self, submissions: Sequence[Submission]
    ) -> tuple[list[Submission], list[Submission]]:
        keys: set[bytes | None] = set()
        new: list[Submission] = []
        repeats: list[Submission] = []
        for each in submissions:
            repeated = each.key and (
                each.key in keys or self._requests.replies(each.key) is not None
            )
            (repeats if repeated else new).append(each)
            keys.add(each.key)
        return new, repeats

    def _entry(self) -> Iterator[Batch]:
        """One entry's records, in batches short enough that no `/predict` waits long."""
        records = chain.from_iterable(each.records for each in self._submissions)
        self._records = [
            replace(record, request=str(at)) if isinstance(record, Edit) else record
            for at, record in enumerate(records)
        ]
        self._outcomes, self._time = [None] * len(self._records), time.time()
        whole = slice(0, len(self._records))
        parts = list(slices(self._records, 1 if self._shared.in_demand else _LONGER_IF_ALONE))
        for self._part in parts or [whole]:
            part = self._records[self._part]
            continues = self._part.stop < whole.stop
            clock = NO_TIME if continues else self._time
            yield Batch(part, [self._time] * len(part), clock, continues=continues)

    def _collect(self, output: Output) -> None:
        for index, prediction in zip(output.indices, output.predictions, strict=True):
            self._outcomes[self._part.start + index] = prediction
        for rejected in output.rejected:
            self._outcomes[int(rejected.origin)] = rejected
        for report in output.reports:
            if report.get("type") == "edit":
                self._outcomes[int(str(report["request"]))] = msgspec.convert(report, EditResult)

    def _answers(self) -> list[tuple[Submission, list[Outcome]]]:
        outcomes = iter(self._outcomes)
        return [(each, list(islice(outcomes, len(each.records)))) for each in self._submissions]

    def _acknowledge(self, answers: list[tuple[Submission, list[Outcome]]]) -> None:
        answered = sum(isinstance(each, Prediction) for each in self._outcomes)
        self._status.latency([time.time() - self._time] * answered)
        for each, outcomes in answers:
            each.acknowledge(outcomes)
        for each in self._repeats:
            first: list[Outcome] = [None] * len(each.records)
            for reply in self._requests.replies(each.key or b"") or ():
                first[reply.place] = reply.result or reply.rejected
            each.acknowledge(first)


def _replies(outcomes: Sequence[Outcome]) -> list[Reply]:
    return [
        Reply(place, each) if isinstance(each, EditResult) else Reply(place, rejected=each)
        for place, each in enumerate(outcomes)
        if isinstance(each, EditResult | Rejected)
    ]

"""Encodes a batch's output as records for the predictions, rejected and metrics topics."""

from collections.abc import Callable, Collection, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streamclf.messages import strict_json
from streamclf.messages.masking import Masker
from streamclf.ports import Output, Reviewed
from streamclf.records import Prediction, Rejected
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import Headers, KafkaRecord, OutgoingRecord
from streamclf_connectors.kafka.decoding import Decoded, origin_of
from streamclf_connectors.kafka.schemas.registry import Registry
from streamclf_connectors.kafka.schemas.wire import describes
from streamclf_connectors.kafka.settings import OutputSettings, TopicSettings
from streamclf_connectors.kafka.writing.envelopes import (
    Envelope,
    envelope_at,
    masked_headers,
    unpack_envelope,
)
from streamclf_connectors.kafka.writing.formats import prediction_format
from streamclf_connectors.kafka.writing.routing import Router
from streamclf_connectors.monitor.status import ProcessStatus

_LONGEST_CAUSE = 500
_ROOM_FOR_HEADERS = 4 * _LONGEST_CAUSE + 1000
_PASS_ALL_ON = OutputSettings(keep_key=True, copy_headers=True, include_document=True)


class Publishing(Struct, frozen=True):
    """What a process needs in order to publish, whatever its connection."""

    topics: TopicSettings
    settings: OutputSettings
    registry: Registry | None
    status: ProcessStatus
    classes: Callable[[], Collection[str]]
    """Those that the model has now."""
    mask: Callable[[], Sequence[str]]


class OutputEncoder:
    """Turns a batch's output into Kafka records."""

    def __init__(self, cluster: Cluster, publishing: Publishing, answers: bool = True) -> None:
        """One that never `answers` needs no rights on the topics of predictions."""
        if not answers:
            publishing.settings.check_for_scaling()
        topics, self._status = publishing.topics, publishing.status
        self._settings = settings = publishing.settings if answers else OutputSettings()
        self.routes_reviewed, self.mask = settings.route_reviewed, publishing.mask
        self.includes_document = settings.include_document
        self._predictions = topics.topic("predictions")
        self._metrics = topics.topic("metrics")
        self._rejected = topics.topic("rejected")
        largest = cluster.admin.largest_message(self._rejected)
        self._room = max(largest - _ROOM_FOR_HEADERS, 0)
        self._name = topics.name.encode()
        self._format = prediction_format(settings, publishing.registry)
        self._format.prepare(self._predictions)
        self._router = None
        if settings.routes or settings.passes_through:
            self._router = Router(
                cluster, topics, settings, self._format.prepare, publishing.classes
            )

    def encode(self, output: Output, batch: Decoded) -> list[OutgoingRecord]:
        origins = {origin_of(each): each for each in batch.sources} if output.rejected else {}
        return [
            *self._answers(output, batch),
            *self._final_answers(output.reviewed),
            *(self._rejection(each, origins[each.origin]) for each in output.rejected),
            # One key keeps the reports in order.
            *(
                OutgoingRecord(self._metrics, msgspec.json.encode(report), self._name)
                for report in output.reports
            ),
        ]

    def _answers(self, output: Output, batch: Decoded) -> list[OutgoingRecord]:
        predictions = output.predictions
        if self._router is None:
            keys = [each.id.encode() for each in predictions]
            topics = [self._predictions] * len(predictions)
            return list(map(OutgoingRecord, topics, self._format.encode(topics, predictions), keys))
        envelopes = [envelope_at(batch, index) for index in output.indices]
        return self._routed(predictions, envelopes, self._settings)

    def _final_answers(self, reviewed: Sequence[Reviewed]) -> list[OutgoingRecord]:
        if not (reviewed and self.routes_reviewed):
            return []
        envelopes = [unpack_envelope(each.envelope) for each in reviewed]
        return self._routed([each.answer for each in reviewed], envelopes, _PASS_ALL_ON)

    def _routed(
        self,
        predictions: Sequence[Prediction],
        envelopes: Sequence[Envelope],
        passed_on: OutputSettings,
    ) -> list[OutgoingRecord]:
        """Each prediction for its topic, with the parts of its envelope that are `passed_on`."""
        assert self._router
        documents = None
        if passed_on.include_document:
            documents = [strict_json(each.message) for each in envelopes]
        keys = [
            each.key if passed_on.keep_key and each.key is not None else prediction.id.encode()
            for each, prediction in zip(envelopes, predictions, strict=True)
        ]
        headers = (_copied_headers(each.headers, passed_on) for each in envelopes)
        topics = self._router.topics_of(predictions, self._status.count_unrouted)
        values = self._format.encode(topics, predictions, documents)
        records = list(map(OutgoingRecord, topics, values, keys, headers))
        for at in self._router.too_large(records):
            document = documents[at] if documents else None
            records[at] = self._fitted(records[at], predictions[at], document, envelopes[at])
        return records

    def _fitted(
        self,
        record: OutgoingRecord,
        prediction: Prediction,
        document: bytes | None,
        envelope: Envelope,
    ) -> OutgoingRecord:
        """For the predictions topic: whole, or without its document, or with nothing passed on."""
        assert self._router
        topic, origin = self._predictions, ("origin", envelope.origin.encode())
        self._status.count_unrouted("too_large", 1)
        [whole] = self._format.encode([topic], [prediction], [document] if document else None)
        [bare] = self._format.encode([topic], [prediction])
        for each in (
            OutgoingRecord(topic, whole, record.key, record.headers),
            OutgoingRecord(topic, bare, record.key, [*record.headers, origin]),
        ):
            if not self._router.too_large([each]):
                return each
        return OutgoingRecord(topic, bare, prediction.id.encode(), [origin])

    def _rejection(self, rejected: Rejected, source: KafkaRecord) -> OutgoingRecord:
        whole, key, masker = source.value or b"", rejected.origin.encode(), Masker(self.mask())
        masker.apply([rejected := replace(rejected, raw=whole[: 2 * self._room])])
        value = rejected.raw
        ours = {
            "reason": rejected.reason,
            "cause": rejected.cause[:_LONGEST_CAUSE],
            "origin": rejected.origin,
        }
        taken = (*ours, "original_key", "original_bytes")
        theirs = [
            (f"original_{name}" if name in taken else name, each)
            for name, each in masked_headers(source.headers, masker)
        ]
        if source.key is not None:
            theirs.append(("original_key", masker.raw(source.key)))
        size = OutgoingRecord("", b"", None, theirs).size()
        if size > self._room // 2:
            theirs, size = [], 0
        if len(value) > self._room - size or len(whole) > 2 * self._room:
            ours["original_bytes"] = str(len(whole))
        headers = [*theirs, *((name, text.encode(errors="replace")) for name, text in ours.items())]
        return OutgoingRecord(self._rejected, value[: self._room - size], key, headers)


def _copied_headers(headers: Headers, passed_on: OutputSettings) -> Headers:
    if not passed_on.copy_headers:
        return ()
    return [
        (name, value)
        for name, value in headers
        if not describes(name, "value") and (passed_on.keep_key or not describes(name, "key"))
    ]

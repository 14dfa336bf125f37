"""Encodes a batch's output as records for the predictions, rejected and metrics topics."""

from collections.abc import Callable, Collection
from itertools import repeat

import msgspec
from msgspec import Struct

from streamclf.messages import strict_json
from streamclf.ports import Output
from streamclf.records import Prediction, Rejected
from streamclf_connectors.kafka.client.cluster import Cluster
from streamclf_connectors.kafka.client.types import Headers, KafkaRecord, OutgoingRecord
from streamclf_connectors.kafka.decoding import Decoded, origin_of
from streamclf_connectors.kafka.schemas.registry import Registry
from streamclf_connectors.kafka.schemas.wire import describes
from streamclf_connectors.kafka.settings import OutputSettings, TopicSettings
from streamclf_connectors.kafka.writing.formats import prediction_format
from streamclf_connectors.kafka.writing.routing import Router
from streamclf_connectors.monitor.status import ProcessStatus

_LONGEST_CAUSE = 500
_ROOM_FOR_HEADERS = 4 * _LONGEST_CAUSE + 1000


class Publishing(Struct, frozen=True):
    """What a process needs in order to publish, whatever its connection."""

    topics: TopicSettings
    settings: OutputSettings
    registry: Registry | None
    status: ProcessStatus
    classes: Callable[[], Collection[str]]
    """Those that the model has now."""


class OutputEncoder:
    """Turns a batch's output into Kafka records."""

    def __init__(self, cluster: Cluster, publishing: Publishing, answers: bool = True) -> None:
        """One that never `answers` needs no rights on the topics of predictions."""
        topics, self._status = publishing.topics, publishing.status
        self._settings = settings = publishing.settings if answers else OutputSettings()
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
            *(self._rejection(each, origins[each.origin]) for each in output.rejected),
            # One key keeps the reports in order.
            *(
                OutgoingRecord(self._metrics, msgspec.json.encode(report), self._name)
                for report in output.reports
            ),
        ]

    def _answers(self, output: Output, batch: Decoded) -> list[OutgoingRecord]:
        settings, predictions = self._settings, output.predictions
        keys = [each.id.encode() for each in predictions]
        if self._router is None:
            topics = [self._predictions] * len(predictions)
            return list(map(OutgoingRecord, topics, self._format.encode(topics, predictions), keys))
        sources = [batch.sources[index] for index in output.indices]
        documents = None
        if settings.include_document:
            documents = [strict_json(batch.messages[index]) for index in output.indices]
        if settings.keep_key:
            keys = [
                key if each.key is None else each.key
                for each, key in zip(sources, keys, strict=True)
            ]
        headers = map(self._copied_headers, sources) if settings.copy_headers else repeat(())
        topics = self._router.topics_of(predictions, self._status.count_unrouted)
        values = self._format.encode(topics, predictions, documents)
        records = list(map(OutgoingRecord, topics, values, keys, headers))
        for at in self._router.too_large(records):
            document = documents[at] if documents else None
            records[at] = self._fitted(records[at], predictions[at], document, sources[at])
        return records

    def _fitted(
        self,
        record: OutgoingRecord,
        prediction: Prediction,
        document: bytes | None,
        source: KafkaRecord,
    ) -> OutgoingRecord:
        """For the predictions topic: whole, or without its document, or with nothing passed on."""
        assert self._router
        topic, origin = self._predictions, ("origin", origin_of(source).encode())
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
        value, key = source.value or b"", rejected.origin.encode()
        ours = {
            "reason": rejected.reason,
            "cause": rejected.cause[:_LONGEST_CAUSE],
            "origin": rejected.origin,
        }
        taken = (*ours, "original_key", "original_bytes")
        theirs = [
            (f"original_{name}" if name in taken else name, each) for name, each in source.headers
        ]
        if source.key is not None:
            theirs.append(("original_key", source.key))
        size = OutgoingRecord("", b"", None, theirs).size()
        if size > self._room // 2:
            theirs, size = [], 0
        if len(value) > self._room - size:
            ours["original_bytes"] = str(len(value))
        headers = [*theirs, *((name, text.encode(errors="replace")) for name, text in ours.items())]
        return OutgoingRecord(self._rejected, value[: self._room - size], key, headers)

    def _copied_headers(self, source: KafkaRecord) -> Headers:
        keeps_key = self._settings.keep_key
        return [
            (name, value)
            for name, value in source.headers
            if not describes(name, "value") and (keeps_key or not describes(name, "key"))
        ]

"""Predictions as the values of Kafka records: JSON, or Avro with a registered schema."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, Protocol

import msgspec

from streamclf.records import Prediction
from streamclf_connectors.kafka.schemas.registry import Registry
from streamclf_connectors.kafka.settings import OutputSettings

_TEXTS = {"type": "array", "items": "string"}
_LABEL_SETS = {"type": "array", "items": _TEXTS}
_WEIGHTS = {"type": "map", "values": "double"}
PREDICTION_SCHEMA: dict[str, Any] = {
    "type": "record",
    "name": "Prediction",
    "namespace": "streamclf",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "label", "type": ["null", "string"]},
        {"name": "confidence", "type": "double"},
        {"name": "scores", "type": _WEIGHTS},
        {"name": "review", "type": "boolean"},
        {"name": "model_version", "type": "long"},
        {"name": "novelty", "type": "double"},
        {"name": "labels", "type": ["null", _TEXTS], "default": None},
        {"name": "terms", "type": ["null", _WEIGHTS], "default": None},
        {"name": "neighbours", "type": ["null", _TEXTS], "default": None},
        {"name": "document", "type": ["null", "string"], "default": None},
        {"name": "review_reason", "type": ["null", "string"], "default": None},
        {"name": "decided_by", "type": ["null", "string"], "default": None},
        {"name": "rule", "type": ["null", "string"], "default": None},
        {"name": "neighbour_labels", "type": ["null", _LABEL_SETS], "default": None},
    ],
}


class PredictionFormat(Protocol):
    """A way to encode predictions as the values of records."""

    def prepare(self, topic: str) -> None:
        """Call it before encoding for a topic. Raises RefusedError if the topic cannot be used."""
        ...

    def encode(
        self,
        topics: Sequence[str],
        predictions: Sequence[Prediction],
        documents: Sequence[bytes] | None = None,
    ) -> list[bytes]:
        """Each prediction for its topic, with its document's JSON if those are given."""
        ...


def prediction_format(settings: OutputSettings, registry: Registry | None) -> PredictionFormat:
    return _Avro(registry) if registry and settings.predictions_format == "avro" else _Json()


class _Json:
    def prepare(self, topic: str) -> None:
        pass

    def encode(
        self,
        topics: Sequence[str],
        predictions: Sequence[Prediction],
        documents: Sequence[bytes] | None = None,
    ) -> list[bytes]:
        values = map(msgspec.json.encode, predictions)
        if documents is None:
            return list(values)
        pairs = zip(values, documents, strict=True)
        return [b'%b,"document":%b}' % (value[:-1], document) for value, document in pairs]


class _Avro:
    """Each topic's subject is TOPIC-value, as Confluent's serializers have it."""

    def __init__(self, registry: Registry) -> None:
        from streamclf.messages.avro import AvroWriter

        self._registry, self._write = registry, AvroWriter(PREDICTION_SCHEMA).write
        self._prefixes: dict[str, bytes] = {}

    def prepare(self, topic: str) -> None:
        if topic not in self._prefixes:
            id = self._registry.register(f"{topic}-value", PREDICTION_SCHEMA)
            self._prefixes[topic] = b"\0" + id.to_bytes(4)

    def encode(
        self,
        topics: Sequence[str],
        predictions: Sequence[Prediction],
        documents: Sequence[bytes] | None = None,
    ) -> list[bytes]:
        texts = map(bytes.decode, documents) if documents else repeat(None)
        return [
            self._prefixes[topic] + self._write(fields | {"document": text})
            for topic, fields, text in zip(
                topics, msgspec.to_builtins(predictions), texts, strict=False
            )
        ]

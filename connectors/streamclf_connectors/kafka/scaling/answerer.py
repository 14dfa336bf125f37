"""Answering documents with a model that learns nothing from them."""

from collections.abc import Sequence
from typing import NamedTuple

from kafka.consumer.fetcher import ConsumerRecord
from msgspec import Struct

from streamclf.ports import Output
from streamclf.records import Document, Rejected
from streamclf.state import Scorer
from streamclf_connectors.kafka.decoding import RecordDecoder


class Answered(NamedTuple):
    output: Output
    unknown: list[float]
    """Each document's share of words that the model has never learned."""
    tombstones: int


class Answerer(Struct, frozen=True):
    scorer: Scorer
    decoder: RecordDecoder
    explain: bool

    def answer(self, records: Sequence[ConsumerRecord]) -> Answered:
        decoded = [self.decoder.decode(record, is_label=False) for record in records]
        documents = [each for each in decoded if isinstance(each, Document)]
        unread = [each for each in decoded if isinstance(each, Rejected)]
        rejected = [each for each in unread if each.reason != "tombstone"]
        answers = self.scorer.answers(documents, self.explain)
        output = Output(self.scorer.gate.predictions(answers), rejected, [])
        return Answered(output, answers.unknown, len(unread) - len(rejected))

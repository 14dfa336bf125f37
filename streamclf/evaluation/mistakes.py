"""Single wrong answers with their text: for listing in a file, and as examples in a report."""

import heapq
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import UNSET, Struct

from streamclf.evaluation.classes import MAX_CONFUSIONS, confused_pairs
from streamclf.records import Document, Label, Labels, Prediction, Record
from streamclf.text.html import visible_text

_EXCERPT = 400
_MOST_WAITING = 100_000
_LEAST_PROBABILITY = 1e-12


class Mistake(Struct, frozen=True):
    odds_against_label: float
    document: Document
    prediction: Prediction


class Example(Struct, frozen=True, order=True):
    """The start of a document that was confused. None stands for no class at all."""

    confidence: float
    id: str
    text: str
    truth: str | None
    predicted: str | None


def chosen_by(prediction: Prediction) -> Labels:
    if prediction.labels is not UNSET:
        return prediction.labels
    return () if prediction.label is None else (prediction.label,)


def odds_against(given: Labels, chosen: Labels, probabilities: Mapping[str, float]) -> float:
    """How many times likelier the model finds its answer than the label.

    A class that the model does not know gets all the probability that the answer leaves over.
    """
    if len(given) == len(chosen) == 1:
        answer = probabilities.get(chosen[0], 0.0)  # The model may lack a rule's class.
        return answer / max(probabilities.get(given[0], 1 - answer), _LEAST_PROBABILITY)
    odds = 1.0
    for name in sorted(set(given) ^ set(chosen)):
        share = probabilities.get(name, 0.5)
        agreed = share if name in chosen else 1 - share
        odds *= agreed / max(1 - agreed, _LEAST_PROBABILITY)
    return odds


class Examples:
    """Keeps the most confident few mistakes for each pair of confused classes."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: dict[tuple[str | None, str | None], list[Example]] = {}
        self._waiting: OrderedDict[str, tuple[str, Prediction]] = OrderedDict()

    def add(self, records: Sequence[Record], predictions: Iterable[Prediction]) -> None:
        """Record a batch and its predictions. A label may come in a later batch."""
        if not self._count:
            return
        by_id = {prediction.id: prediction for prediction in predictions}
        for record in records:
            if isinstance(record, Document) and record.id in by_id:
                self._waiting[record.id] = visible_text(record.text)[:_EXCERPT], by_id[record.id]
                if len(self._waiting) > _MOST_WAITING:
                    self._waiting.popitem(last=False)
            if not isinstance(record, Document | Label):
                continue
            if record.labels is not None and record.id in self._waiting:
                self._keep(record.labels, *self._waiting.pop(record.id))

    def all(self) -> list[Example]:
        return sorted((each for kept in self._kept.values() for each in kept), reverse=True)

    def _keep(self, truth: Labels, text: str, prediction: Prediction) -> None:
        for pair in confused_pairs(truth, chosen_by(prediction)):
            if pair in self._kept or len(self._kept) < MAX_CONFUSIONS:
                kept = self._kept.setdefault(pair, [])
                example = Example(prediction.confidence, prediction.id, text, *pair)
                if all(other.id != example.id for other in kept):
                    push = heapq.heappush if len(kept) < self._count else heapq.heappushpop
                    push(kept, example)

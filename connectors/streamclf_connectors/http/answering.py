"""Answers the documents of `/predict` in short turns with the model."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from itertools import islice

from streamclf.messages.masking import Masker
from streamclf.records import Document, Prediction
from streamclf.task.scorer import Scorer
from streamclf_connectors.http.shared_model import SharedModel
from streamclf_connectors.http.slices import slices

_MOST_TOGETHER, _LONGEST_TOGETHER = 64, 4000
_SLICE_SCALE = 16
"""A part of a list is so many times longer than one that is learned. It takes about 6 ms."""
_EXPLAINED_SCALE = 3


@dataclass
class _Question:
    documents: list[Document]
    predictions: list[Prediction] | None = None


class Answerer:
    """A long list is answered in parts, and single documents that wait are answered together.

    Several cost the model little more than one, so a queue that a pause has left is soon gone.
    """

    def __init__(self, shared: SharedModel, explain: bool) -> None:
        self._shared, self._explain = shared, explain
        self._singles: deque[_Question] = deque()

    async def answer(self, documents: list[Document]) -> list[Prediction]:
        predictions: list[Prediction] = []
        for part in slices(documents, _EXPLAINED_SCALE if self._explain else _SLICE_SCALE):
            question = _Question(documents[part])
            first, *others = question.documents
            if not others and len(first.text) <= _LONGEST_TOGETHER:
                self._singles.append(question)
            await self._shared.with_scorer(partial(self._answer, question))
            predictions += question.predictions or ()
        return predictions

    def _answer(self, own: _Question, scorer: Scorer) -> None:
        if own.predictions is not None:
            return
        singles = [self._singles.popleft() for _ in range(min(len(self._singles), _MOST_TOGETHER))]
        questions = [own, *(each for each in singles if each is not own)]
        documents = [document for each in questions for document in each.documents]
        Masker(scorer.model.settings.mask).apply(documents)
        predictions = iter(scorer.answer(documents, self._explain))
        for each in questions:
            each.predictions = list(islice(predictions, len(each.documents)))

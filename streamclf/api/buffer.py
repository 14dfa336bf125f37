"""Puts off work so that several calls share one pass, which costs far more than a short document.

An example waits until the model is next used. The review threshold, on which no class depends,
waits for many examples. Batching changes no result.
"""

from collections.abc import Mapping, Sequence

from streamclf.model.predictions import Answers
from streamclf.records import Document, Labels, without_labels
from streamclf.task.evidence import follow
from streamclf.task.scorer import Scorer

_MOST_EXAMPLES = 128
_MOST_ANSWERS = 256
_LONGEST_TEXT = 100_000


class ExampleBuffer:
    """A scorer, and the examples that it has yet to learn."""

    def __init__(self, scorer: Scorer) -> None:
        self.unflushed = scorer
        """Its classes and settings are up to date, and its weights and threshold may not be."""
        self._waiting: list[Document] = []
        self._answers = self._blank_answers()
        self._labels: list[Labels | None] = []
        """Those of the answers that the threshold has yet to follow."""

    @property
    def version(self) -> int:
        return self.unflushed.model.version + len(self._waiting)

    def flushed(self) -> Scorer:
        """The scorer, once it has learned every example."""
        self._move_threshold()
        if self._waiting:
            self.unflushed.learn(self._take(), {})
        return self.unflushed

    def learn(self, examples: Sequence[Document], corrections: Mapping[int, Labels]) -> None:
        """Only an example that cannot be refused waits, so an error comes from its own call."""
        if len(examples) == 1 and not corrections and self._may_wait(examples[0]):
            self._waiting += examples
        else:
            self.flushed().learn(examples, corrections)

    def choose(self, documents: Sequence[Document]) -> list[Labels | None]:
        """The classes of each document. Their labels are ignored."""
        if not self._waiting:
            return self.unflushed.answers(documents).chosen
        self._move_threshold()
        examples = self._take()
        return self.unflushed.learn(examples + without_labels(documents), {}).chosen[
            len(examples) :
        ]

    def choose_one(self, document: Document) -> Labels | None:
        """As `choose`, and quicker."""
        settings = self.unflushed.gate.settings
        if settings.rules or settings.segment_field:
            return self.choose([document])[0]
        documents, scorer = self._take(), self.unflushed
        documents.append(Document(document.id, document.text, None, document.fields))
        if len(self._labels) + len(documents) > _MOST_ANSWERS:
            self._move_threshold()
        answers, labels = self._answers, self._labels
        scorer.model.process_into(answers, len(labels), documents, settings)
        for each in documents:
            labels.append(each.labels)
        return answers.chosen_in(len(labels) - 1)

    def _move_threshold(self) -> None:
        if self._labels:
            follow(self.unflushed.gate, self._answers, self._labels)
            self._answers, self._labels = self._blank_answers(), []

    def _blank_answers(self) -> Answers:
        model = self.unflushed.model
        return Answers([""] * _MOST_ANSWERS, model.learner_names, model.settings.multi_label, 3)

    def _may_wait(self, example: Document) -> bool:
        return (
            len(self._waiting) < _MOST_EXAMPLES
            and len(example.text) <= _LONGEST_TEXT
            and self.unflushed.model.cannot_refuse(example)
        )

    def _take(self) -> list[Document]:
        examples, self._waiting = self._waiting, []
        return examples

"""Holds examples back until the model is next used, so that both take one pass.

A pass costs far more than a short document does, and batching changes no result.
"""

from collections.abc import Mapping, Sequence

from streamclf.records import Document, Labels, without_labels
from streamclf.state import Scorer

_MOST_EXAMPLES = 128
_LONGEST_TEXT = 100_000


class ExampleBuffer:
    """A scorer, and the examples that it has yet to learn."""

    def __init__(self, scorer: Scorer) -> None:
        self.unflushed = scorer
        """Its classes and settings are up to date, and its weights may not be."""
        self._waiting: list[Document] = []

    @property
    def version(self) -> int:
        return self.unflushed.model.version + len(self._waiting)

    def flushed(self) -> Scorer:
        """The scorer, once it has learned every example."""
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
        if not (examples := self._take()):
            return self.unflushed.answers(documents).chosen
        unlabelled = without_labels(documents)
        return self.unflushed.learn(examples + unlabelled, {}).chosen[len(examples) :]

    def _may_wait(self, example: Document) -> bool:
        return (
            len(self._waiting) < _MOST_EXAMPLES
            and len(example.text) <= _LONGEST_TEXT
            and self.unflushed.model.cannot_refuse(example)
        )

    def _take(self) -> list[Document]:
        examples, self._waiting = self._waiting, []
        return examples

"""Detects a stream in which only the wrong answers get labels."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from streamclf.evaluation.error_rates import Answer
from streamclf.records import Labels

_LONE = 25
"""A right answer after this many wrong ones is a slip of the sender's, and does not end a run."""
_SHORTEST = 100
_SHORTFALL = 10
_MOST_LABELLED = 0.8


class WrongRun(Struct):
    """The latest run of labels that, with lone exceptions, all contradict the served answer."""

    wrong: int = 0
    right: int = 0
    expected_right: float = 0.0
    """The sum of the answers' confidences."""
    since_right: int = 0
    first_document: int = 0
    last_document: int = 0
    """How many documents had been answered at its first label, and at its last."""

    @property
    def only_mistakes_labelled(self) -> bool:
        """Whether the run is long, and neither of the innocent causes fits.

        On a hard or young stream the model expects to be wrong, and so it does where only its
        doubtful answers are labelled. After a drift it does not, but then labels keep pace with the
        documents.
        """
        labels = self.wrong + self.right
        return (
            labels >= _SHORTEST
            and self.expected_right >= _SHORTFALL * (self.right + 2)
            and labels <= _MOST_LABELLED * (self.last_document - self.first_document)
        )

    def add(
        self,
        truths: Sequence[Labels],
        served: Sequence[Answer],
        confidences: Sequence[float | None],
        documents_at: Callable[[int], int],
    ) -> None:
        """`documents_at` gives the number of documents answered before a label, by its place."""
        first = last = None
        for place, confidence in enumerate(confidences):
            if confidence is None or served[place] is None:
                continue
            if truths[place] != served[place]:
                first = first if self.wrong else place
                self.wrong += 1
                self.since_right += 1
            elif self.since_right >= _LONE:
                self.right, self.since_right = self.right + 1, 0
            else:
                self.end()
                continue
            self.expected_right += confidence
            last = place
        if first is not None:
            self.first_document = documents_at(first)
        if last is not None:
            self.last_document = documents_at(last)

    def end(self) -> None:
        self.wrong = self.right = self.since_right = 0
        self.expected_right = 0.0

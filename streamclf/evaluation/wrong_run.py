"""Detects a stream in which only the wrong answers get labels."""

from msgspec import Struct

from streamclf.evaluation.outcomes import Outcomes

_LONE = 25
"""A right answer after this many wrong answers is a sender's slip, and does not end a run."""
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
    """The number of documents answered at the run's first label, and at the run's last."""

    @property
    def only_mistakes_labelled(self) -> bool:
        """Whether the run is long, and neither of the innocent causes fits.

        On a hard or young stream the model expects to be wrong, as it does where only doubtful
        answers are labelled. After a drift the model expects to be right, but then labels keep pace
        with the documents.
        """
        labels = self.wrong + self.right
        return (
            labels >= _SHORTEST
            and self.expected_right >= _SHORTFALL * (self.right + 2)
            and labels <= _MOST_LABELLED * (self.last_document - self.first_document)
        )

    def add(self, outcomes: Outcomes, documents: int) -> None:
        """Follow the run through these outcomes. `documents` were answered before the batch."""
        judged = (outcomes.confidences >= 0) & (outcomes.served != outcomes.label_sets[None])
        wrong = (outcomes.truths != outcomes.served)[judged].tobytes()
        # Two right answers in a row end any run, so nothing before them matters.
        if (start := wrong.rfind(b"\0\0") + 1) > 0:
            self.end()
        columns = (
            each[judged][start:].tolist() for each in (outcomes.confidences, outcomes.positions)
        )
        for is_wrong, confidence, position in zip(wrong[start:], *columns, strict=True):
            if is_wrong:
                self.first_document = self.first_document if self.wrong else documents + position
                self.wrong += 1
                self.since_right += 1
            elif self.since_right >= _LONE:
                self.right, self.since_right = self.right + 1, 0
            else:
                self.end()
                continue
            self.expected_right += confidence
            self.last_document = documents + position

    def end(self) -> None:
        self.wrong = self.right = self.since_right = self.first_document = self.last_document = 0
        self.expected_right = 0.0

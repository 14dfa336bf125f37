"""What the model says about a run of documents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from streamclf.compiled import Doubles, Flags, Ints, kernel
from streamclf.ensemble import Verdict
from streamclf.records import Document, Drift, Labels, Prediction

_TOP = 3
_DIGITS = 1e6
_DOUBT = 0.9
"""How far the probabilities are flattened when the model has nothing to go on."""


@dataclass(slots=True)
class Answers:
    """Each list has one entry for each document, made before that document was learned."""

    by_learner: dict[str, list[Labels | None]]
    predictions: list[Prediction] = field(default_factory=list)
    chosen: list[Labels | None] = field(default_factory=list)
    """The served answers, in a form that compares with a document's labels."""
    unknown: list[float] = field(default_factory=list)
    """The share of each document's words that were never learned."""
    unfamiliar: list[bool] = field(default_factory=list)
    """Whether so few of its words were learned that the model has nothing to go on."""
    repeats: list[bool] = field(default_factory=list)
    """Whether it is a near-duplicate of an example."""
    fair: list[bool] = field(default_factory=list)
    """Whether its label, if it has one, is a fair test of its answer."""
    trusted: list[bool] = field(default_factory=list)
    """Whether the labels before it mostly agreed with the model."""
    drifts: list[tuple[int, Drift]] = field(default_factory=list)
    """The row after which each drift was noticed."""

    def add(
        self, verdict: Verdict, documents: Sequence[Document], versions: list[int], any_of: bool
    ) -> None:
        """Answer the next rows of the documents, whose familiarity is already here."""
        rows = slice(len(self.chosen), len(self.chosen) + len(verdict.chosen))
        unsure = (
            temper(verdict, np.array(self.unfamiliar[rows]), any_of) | verdict.combined.in_doubt
        )
        predictions = _any_of_predictions if any_of else _one_of_predictions
        self.predictions += predictions(documents[rows], verdict, unsure, versions[rows])
        self.chosen += verdict.chosen
        self.fair += verdict.fair.tolist()
        self.trusted += verdict.combined.trusted.tolist()
        for answers, more in zip(self.by_learner.values(), verdict.by_learner, strict=True):
            answers += more


def temper(verdict: Verdict, unfamiliar: Flags, any_of: bool) -> Flags:
    """Flatten the probabilities where few words, or no second class, are known. Returns where."""
    unsure = unfamiliar | (verdict.known < (1 if any_of else 2))
    for row in unsure.nonzero()[0]:
        probabilities = verdict.combined.probabilities[row, : verdict.known[row]]
        even = 1 / (2 if any_of else max(2, verdict.known[row]))
        probabilities += _DOUBT * (even - probabilities)
    return np.asarray(unsure)


def _one_of_predictions(
    documents: Sequence[Document], verdict: Verdict, unsure: Flags, versions: list[int]
) -> list[Prediction]:
    columns, probabilities = _likeliest(verdict.combined.probabilities, verdict.known, _TOP)
    names = np.array([*verdict.classes, None], object)[columns.T].tolist()
    predictions = [
        Prediction(document.id, first, best, {first: best, second: p2, third: p3}, review, version)
        for document, first, second, third, best, p2, p3, review, version in zip(
            documents, *names, *probabilities.T.tolist(), unsure.tolist(), versions, strict=True
        )
    ]
    for prediction in compress(predictions, (verdict.known < _TOP).tolist()):
        del prediction.scores[None]  # type: ignore[arg-type]
    return predictions


def _any_of_predictions(
    documents: Sequence[Document], verdict: Verdict, unsure: Flags, versions: list[int]
) -> list[Prediction]:
    """The confidence is the probability that the whole set of labels is right."""
    most = _TOP + max(len(labels or ()) for labels in verdict.chosen)
    columns, probabilities = _likeliest(verdict.combined.probabilities, verdict.known, most)
    predictions = []
    for row, (document, labels) in enumerate(zip(documents, verdict.chosen, strict=True)):
        known = verdict.known[row]
        shown = min(known, max(_TOP, len(labels or ())))
        names = [verdict.classes[column] for column in columns[row, :shown]]
        predictions.append(
            Prediction(
                document.id,
                label=names[0] if labels else None,
                confidence=round(float(verdict.combined.confidences[row]), 6) if known else 0.0,
                scores=dict(zip(names, probabilities[row, :shown].tolist(), strict=True)),
                review=bool(unsure[row]),
                model_version=versions[row],
                labels=labels or (),
            )
        )
    return predictions


@kernel
def _likeliest(probabilities: Doubles, known: Ints, most: int) -> tuple[Ints, Doubles]:
    """Each row's likeliest columns in order, filled up with -1, and their rounded probabilities."""
    columns, best = np.full((len(known), most), -1), np.zeros((len(known), most))
    for row, count in enumerate(known):
        for column in range(count):
            place, probability = min(column, most), probabilities[row, column]
            while place and best[row, place - 1] < probability:
                if place < most:
                    columns[row, place] = columns[row, place - 1]
                    best[row, place] = best[row, place - 1]
                place -= 1
            if place < most:
                columns[row, place], best[row, place] = column, probability
        for place in range(most):
            best[row, place] = np.rint(best[row, place] * _DIGITS) / _DIGITS
    return columns, best

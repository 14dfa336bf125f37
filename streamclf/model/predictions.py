"""Turns an ensemble's scores into the model's answers, and those into published predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, repeat

import numpy as np
from msgspec import UNSET, UnsetType

from streamclf.kernels.jit import Doubles, Flags, Ints, kernel
from streamclf.model.decisions import decide
from streamclf.model.ensemble import Scores
from streamclf.model.novelty import needs_review
from streamclf.records import Drift, Labels, Prediction
from streamclf.settings import ReviewSettings

_DIGITS = 1e6
_FLATTENING = 0.9
"""How far the probabilities move towards even ones when the model has nothing to go on."""


@dataclass(slots=True)
class Answers:
    """The model's output as columns, with an item for each document, made before it was learned."""

    multi_label: bool
    ids: list[str]
    versions: list[int]
    by_learner: dict[str, list[Labels | None]]
    chosen: list[Labels | None] = field(default_factory=list)
    """The predicted classes, in a form that compares with a document's labels."""
    best: list[str | None] = field(default_factory=list)
    """The likeliest of them."""
    confidences: list[float] = field(default_factory=list)
    scores: list[dict[str, float]] = field(default_factory=list)
    """The probabilities of the likeliest classes."""
    unsure: list[bool] = field(default_factory=list)
    """Whether it needs review whatever its confidence."""
    novelty: list[float] = field(default_factory=list)
    """How unlike the examples it is, from 0 to 1."""
    novel: list[bool] = field(default_factory=list)
    """Whether it is unsure, and has a novelty of 0.5 or more, or mostly unknown words."""
    unknown: list[float] = field(default_factory=list)
    """The share of its words that were never learned."""
    repeats: list[bool] = field(default_factory=list)
    """Whether it is a near-duplicate of an example."""
    fair: list[bool] = field(default_factory=list)
    """Whether its label, if it has one, is a fair test of its answer."""
    trusted: list[bool] = field(default_factory=list)
    """Whether the labels before it mostly agreed with the model."""
    terms: list[dict[str, float]] = field(default_factory=list)
    neighbours: list[list[str]] = field(default_factory=list)
    """These two are empty unless the answers were explained."""
    drifts: list[tuple[int, Drift]] = field(default_factory=list)
    """The row after which each drift was noticed."""

    def add(
        self, scored: Scores, unfamiliar: Flags, word_novelty: Doubles, settings: ReviewSettings
    ) -> None:
        """Append the next rows."""
        unsure = flatten_unsure(scored, unfamiliar, self.multi_label) | scored.combined.in_doubt
        too_novel = needs_review(
            scored.novelty, scored.combined.confidences, settings.target_precision
        )
        unsure |= too_novel | scored.untaught
        self.novelty += np.maximum(scored.novelty, word_novelty).round(4).tolist()
        self.novel += (too_novel & (scored.novelty >= 0.5) | unfamiliar).tolist()
        columns = _multi_label if self.multi_label else _single_label
        (best, confidences, scores), chosen = columns(scored, settings.top), list(scored.chosen)
        if settings.miss_cost:
            decisions, risky = decide(scored, settings, self.multi_label)
            unsure |= risky
            for row, chosen[row], best[row], confidences[row], of_chosen in decisions:
                scores[row] |= of_chosen
        self.best += best
        self.confidences += confidences
        self.scores += scores
        self.unsure += unsure.tolist()
        self.chosen += chosen
        self.fair += scored.fair.tolist()
        self.trusted += scored.combined.trusted.tolist()
        for answers, more in zip(self.by_learner.values(), scored.by_learner, strict=True):
            answers += more

    def predictions(self, review: Sequence[bool] | None = None) -> list[Prediction]:
        """The messages to publish. With no flags from a review gate, the unsure ones are marked."""
        unset: repeat[UnsetType] = repeat(UNSET)
        return list(
            map(
                Prediction,
                self.ids,
                self.best,
                self.confidences,
                self.scores,
                self.unsure if review is None else review,
                self.versions,
                self.novelty,
                [labels or () for labels in self.chosen] if self.multi_label else unset,
                self.terms or unset,
                self.neighbours or unset,
            )
        )


def flatten_unsure(scored: Scores, unfamiliar: Flags, multi_label: bool) -> Flags:
    """Flatten the probabilities where few words, or no second class, are known. Returns where."""
    unsure = unfamiliar | (scored.known < (1 if multi_label else 2))
    for row in unsure.nonzero()[0]:
        probabilities = scored.combined.probabilities[row, : scored.known[row]]
        even = 1 / (2 if multi_label else max(2, scored.known[row]))
        probabilities += _FLATTENING * (even - probabilities)
    return np.asarray(unsure)


_Columns = tuple[list[str | None], list[float], list[dict[str, float]]]
"""The best classes, the confidences and the scores."""


def _single_label(scored: Scores, top: int) -> _Columns:
    top = min(top, max(3, len(scored.classes)))
    columns, probabilities = _likeliest(scored.combined.probabilities, scored.known, top)
    names = np.array([*scored.classes, None], object)[columns.T].tolist()
    values = probabilities.T.tolist()
    if top == 3:  # The default, and a literal is three times as fast.
        scores = [{a: p, b: q, c: r} for a, b, c, p, q, r in zip(*names, *values, strict=True)]
    else:
        scores = list(map(dict, map(zip, zip(*names, strict=True), probabilities.tolist())))
    for too_few_classes in compress(scores, (scored.known < top).tolist()):
        del too_few_classes[None]
    return names[0], values[0], scores


def _multi_label(scored: Scores, top: int) -> _Columns:
    """The confidence is the probability that the whole set of labels is right."""
    most = min(top, len(scored.classes)) + max(len(labels or ()) for labels in scored.chosen)
    columns, probabilities = _likeliest(scored.combined.probabilities, scored.known, most)
    found: _Columns = [], [], []
    best, confidences, scores = found
    for row, labels in enumerate(scored.chosen):
        known = scored.known[row]
        shown = min(known, max(top, len(labels or ())))
        names = [scored.classes[column] for column in columns[row, :shown]]
        best.append(names[0] if labels else None)
        confidences.append(round(float(scored.combined.confidences[row]), 6) if known else 0.0)
        scores.append(dict(zip(names, probabilities[row, :shown].tolist(), strict=True)))
    return found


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

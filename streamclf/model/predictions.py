"""Turns an ensemble's scores into the model's answers, and answers into published predictions."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec import UNSET, UnsetType

from streamclf.kernels.codes import Codes
from streamclf.kernels.jit import Bytes, Doubles, Flags, Floats, Ints, leaf
from streamclf.model.combiner import Combined
from streamclf.model.decisions import decide
from streamclf.model.explain import Reasons
from streamclf.model.features import Extracted
from streamclf.model.novelty import ALIEN, UNUSUAL
from streamclf.model.scores import Scores
from streamclf.records import REVIEW_REASONS, Answer, Drift, Labels, Prediction
from streamclf.rules import Rule
from streamclf.settings import ReviewSettings

Rows = slice | Ints
ALL = slice(None)
UNMARKED, UNSURE, NOVEL, AUDIT, CHECK, RETIRED, RULE = range(len(REVIEW_REASONS))

_DIGITS, _NOVELTY_DIGITS = 1e6, 1e4
_FLATTENING = 0.9
"""How far the probabilities move towards uniform when the model has nothing to go on."""
_NO_CLASS = 0
"""The code of None among the names."""


class Answers:
    """The model's output as columns. Each document's item is from before it was learned."""

    def __init__(
        self, ids: list[str], learners: Sequence[str], multi_label: bool, most_scores: int
    ) -> None:
        """The columns are blank until `add` has filled them."""
        rows = len(ids)
        self.ids, self.learners = ids, learners
        self.multi_label = multi_label
        self.label_sets, self.names = Codes[Answer](), Codes[str | None]({None: _NO_CLASS})
        """The values that the codes in the columns stand for."""
        self.versions = np.empty(rows, np.int64)
        """How many examples the model had learned."""
        self.choices = np.empty((len(learners) + 1, rows), np.int64)
        """The label set that each learner chose, and in the last line the model's own."""
        self.likeliest = np.empty(rows, np.int64)
        """The name of the likeliest class that the model chose."""
        self.confidences = np.empty(rows)
        self.reasons = np.empty(rows, np.uint8)
        """The reason, if any, that the answer needs review whatever its confidence."""
        self.unusual = np.empty(rows, np.bool_)
        """Whether the only reason is a novelty that a high enough accuracy would excuse."""
        self.novelty = np.empty(rows)
        """How unlike the examples the document is, from 0 to 1."""
        self.unknown = np.empty(rows, np.float32)
        """The share of the document's words that were never learned."""
        self.repeats = np.empty(rows, np.bool_)
        """Whether the document is a near-duplicate of an example."""
        self.fair = np.empty(rows, np.bool_)
        """Whether the document's label, if any, is a fair test of the answer."""
        self.trusted = np.empty(rows, np.bool_)
        """Whether the labels before the document mostly agreed with the model."""
        self.in_doubt = np.empty(rows, np.bool_)
        """Whether the labels before the document strongly contradicted the model."""
        self.explained = Reasons([], [], [])
        """The deciding terms and the nearest examples. Empty unless the answers were explained."""
        self.drifts: list[tuple[int, Drift]] = []
        """The row after which each drift was noticed."""
        self.rules: list[str | None] | None = None
        """With rules, the name of the rule that matches each document."""
        self.segments: list[str] | None = None
        """With segments, each document's value of their field."""

        self._ranked = np.zeros((rows, most_scores), np.int64)
        self._probabilities = np.zeros((rows, most_scores))
        self._more_scores: dict[int, dict[str, float]] = {}
        """By row, the probabilities of chosen classes that may not be among the likeliest."""
        self._columns = _Columns(
            self.versions,
            self.choices,
            self._ranked,
            self._probabilities,
            self.likeliest,
            self.confidences,
            self.novelty,
            self.unknown,
            self.repeats,
            self.reasons,
            self.unusual,
            self.fair,
            self.trusted,
            self.in_doubt,
        )
        self._classes: list[str] | None = None
        self._answers: list[Labels | None] | None = None

    @property
    def chosen(self) -> list[Labels | None]:
        """The predicted classes, in a form that compares with a document's labels."""
        return self.labels(self.choices[-1])

    @property
    def by_learner(self) -> dict[str, list[Labels | None]]:
        return dict(zip(self.learners, map(self.labels, self.choices), strict=False))

    @property
    def best(self) -> list[str | None]:
        return self.names.decode(self.likeliest)

    def chosen_in(self, row: int) -> Labels | None:
        return cast("Labels | None", list(self.label_sets)[self.choices.item(-1, row)])

    def labels(self, codes: Ints) -> list[Labels | None]:
        """Decode some of the choices."""
        return cast(list[Labels | None], self.label_sets.decode(codes))

    def add(
        self,
        first: int,
        version: int,
        extracted: Extracted,
        parts: Iterable[Scores],
        settings: ReviewSettings,
    ) -> None:
        """Fill in a block, from the row `first` on. `version` is the model's before the block."""
        block, at = extracted.block, first
        words = block.repeats, extracted.unknown, extracted.unfamiliar, extracted.novelty
        for scored in parts:
            if scored.classes is not self._classes:
                self._classes, self._name_codes = scored.classes, self.names.encode(scored.classes)
            if (answers := scored.choices.answers) is not self._answers:
                self._answers, self._answer_codes = answers, self.label_sets.encode(answers)
            codes = self._name_codes, self._answer_codes, scored.choices.places
            rows = scored.known, scored.novelty, scored.untaught, scored.fair
            rules = self.multi_label, float(settings.target_precision)
            place = at, at - first, version
            version = _fill(
                self._columns, place, block.learn, words, codes, rows, scored.combined, rules
            )
            if self.multi_label:
                self._add_sets(scored, at)
            if settings.miss_cost:
                self._add_decisions(scored, at, settings)
            at += len(scored.known)
            if scored.drift:
                self.drifts.append((at - 1, scored.drift))

    def add_reasons(self, reasons: Reasons) -> None:
        """Append the reasons for the next rows."""
        self.explained.terms.extend(reasons.terms)
        self.explained.neighbours.extend(reasons.neighbours)
        self.explained.neighbour_labels.extend(reasons.neighbour_labels)

    def overrule(self, rules: Sequence[Rule | None]) -> None:
        """Give each document its rule's class, or mark the model's answer if the rule has none."""
        self.rules = [rule.name if rule else None for rule in rules]
        for row, rule in enumerate(rules):
            if rule and rule.label:
                self.choices[-1, row] = self.label_sets[(rule.label,)]
                self.likeliest[row] = self.names[rule.label]
                self.confidences[row], self.reasons[row] = 1, UNMARKED
                self._ranked[row], self._probabilities[row] = self.likeliest[row], 1
                self._more_scores.pop(row, None)
                if self.explained.terms:
                    self.explained.terms[row] = {}
            elif rule:
                self.reasons[row] = RULE

    def scores(self, rows: Rows = ALL) -> list[dict[str, float]]:
        """The probabilities of the likeliest classes."""
        ranked, probabilities = self._ranked[rows], self._probabilities[rows]
        names = list(map(self.names.decode, ranked.T))
        found: list[dict[Any, float]]
        if len(names) == 3:  # The default, and a literal is three times as fast.
            columns = zip(*names, *probabilities.T.tolist(), strict=True)
            found = [{a: p, b: q, c: r} for a, b, c, p, q, r in columns]
        else:
            found = list(map(dict, map(zip, zip(*names, strict=True), probabilities.tolist())))
        for too_few_classes in (ranked[:, -1] == _NO_CLASS).nonzero()[0].tolist():
            del found[too_few_classes][None]
        if self._more_scores:
            for scores, row in zip(found, self._numbers(rows), strict=True):
                scores |= self._more_scores.get(row, {})
        return found

    def predictions(self, reasons: Bytes | None = None, rows: Rows = ALL) -> list[Prediction]:
        """The messages to publish, with a review gate's reasons or else the model's own."""
        reasons = (self.reasons if reasons is None else reasons)[rows]
        unset: Iterable[UnsetType] = repeat(UNSET)
        numbers = self._numbers(rows)
        chosen = self.labels(self.choices[-1, rows]) if self.multi_label else None
        terms, neighbours, neighbour_labels = self.explained
        return list(
            map(
                Prediction,
                map(self.ids.__getitem__, numbers),
                self.names.decode(self.likeliest[rows]),
                self.confidences[rows].tolist(),
                self.scores(rows),
                (reasons != UNMARKED).tolist(),
                self.versions[rows].tolist(),
                self.novelty[rows].tolist(),
                map(REVIEW_REASONS.__getitem__, reasons.tolist()),
                unset if chosen is None else [labels or () for labels in chosen],
                map(terms.__getitem__, numbers) if terms else unset,
                map(neighbours.__getitem__, numbers) if terms else unset,
                map(neighbour_labels.__getitem__, numbers) if terms else unset,
                [self.rules[row] or UNSET for row in numbers] if self.rules else unset,
            )
        )

    def _numbers(self, rows: Rows) -> Sequence[int]:
        return range(len(self.ids))[rows] if isinstance(rows, slice) else rows.tolist()

    def _add_sets(self, scored: Scores, first: int) -> None:
        """A list of labels may be empty, or longer than the list of the likeliest classes."""
        for row, labels in enumerate(scored.chosen):
            if not labels:
                self.likeliest[first + row] = _NO_CLASS
            elif len(labels) > self._ranked.shape[1]:
                probabilities = scored.combined.probabilities[row, : scored.known[row]]
                self._more_scores[first + row] = {
                    scored.classes[column]: float(probabilities[column].round(6))
                    for column in np.argsort(-probabilities, kind="stable")[: len(labels)]
                }

    def _add_decisions(self, scored: Scores, first: int, settings: ReviewSettings) -> None:
        decisions, risky = decide(scored, settings, self.multi_label)
        reasons = self.reasons[first : first + len(risky)]
        reasons[risky & (reasons != NOVEL)] = UNSURE
        self.unusual[first : first + len(risky)] &= ~risky
        for decision in decisions:
            row = first + decision.row
            self.choices[-1, row] = self.label_sets[decision.chosen]
            self.likeliest[row] = self.names[decision.best]
            self.confidences[row] = decision.confidence
            self._more_scores[row] = self._more_scores.get(row, {}) | decision.scores


class _Columns(NamedTuple):
    """The columns of `Answers` that its kernel fills."""

    versions: Ints
    choices: Ints
    ranked: Ints
    probabilities: Doubles
    likeliest: Ints
    confidences: Doubles
    novelty: Doubles
    unknown: Floats
    repeats: Flags
    reasons: Bytes
    unusual: Flags
    fair: Flags
    trusted: Flags
    in_doubt: Flags


@leaf
def _fill(
    out: _Columns,
    place: tuple[int, int, int],
    learn: Flags,
    words: tuple[Flags, Floats, Flags, Doubles],
    codes: tuple[Ints, Ints, Ints],
    scored: tuple[Ints, Doubles, Flags, Flags],
    combined: Combined,
    rules: tuple[bool, float],
) -> int:
    """Fill in a part of a block, and return the model's version after that part.

    `learn` and `words` cover the whole block. With multi-label data, the confidence is the
    probability that the whole list is right.
    """
    (first, first_in_block, version), (multi_label, target) = place, rules
    repeats, unknown, unfamiliar, word_novelty = words
    (names, label_sets, choices), (known, novelty, untaught, fair) = codes, scored
    for row in range(len(known)):
        at, in_block, probabilities = first + row, first_in_block + row, combined.probabilities[row]
        out.versions[at], version = version, version + learn[in_block]
        out.repeats[at], out.unknown[at] = repeats[in_block], unknown[in_block]
        out.fair[at], out.trusted[at] = fair[row], combined.trusted[row]
        for line in range(len(choices)):
            out.choices[line, at] = label_sets[choices[line, row]]
        flattened = flatten_if_unsure(probabilities, known[row], unfamiliar[in_block], multi_label)
        out.in_doubt[at] = combined.in_doubt[row]
        # The threshold meets the target on average, over documents like the examples. An unusual
        # document must meet it by itself, and no confidence excuses an alien one.
        alien = unfamiliar[in_block] or novelty[row] >= ALIEN
        unusual = novelty[row] >= UNUSUAL and combined.confidences[row] < target
        out.unusual[at] = unusual and not (alien or flattened or untaught[row] or out.in_doubt[at])
        if known[row] > 1 and (alien or unusual):
            out.reasons[at] = NOVEL
        elif flattened or alien or unusual or untaught[row]:
            out.reasons[at] = UNSURE
        else:
            out.reasons[at] = CHECK if out.in_doubt[at] else UNMARKED
        out.novelty[at] = _rounded(max(novelty[row], word_novelty[in_block]), _NOVELTY_DIGITS)
        _rank(probabilities, known[row], names, out.ranked[at], out.probabilities[at])
        out.likeliest[at], out.confidences[at] = out.ranked[at, 0], out.probabilities[at, 0]
        if multi_label and known[row]:
            out.confidences[at] = _rounded(combined.confidences[row], _DIGITS)
    return version


@leaf
def flatten_if_unsure(
    probabilities: Doubles, known: int, unfamiliar: bool, multi_label: bool
) -> bool:
    """Flatten the probabilities if few words, or no second class, are known. True if so."""
    unsure = unfamiliar | (known < (1 if multi_label else 2))
    even = 1 / (2 if multi_label else max(2, known))
    for column in range(known if unsure else 0):
        probabilities[column] += _FLATTENING * (even - probabilities[column])
    return unsure


@leaf
def _rank(probabilities: Doubles, known: int, names: Ints, ranked: Ints, best: Doubles) -> None:
    """Write down the likeliest names in order, and their rounded probabilities."""
    most = len(ranked)
    for column in range(known):
        place, probability = min(column, most), probabilities[column]
        while place and best[place - 1] < probability:
            if place < most:
                ranked[place], best[place] = ranked[place - 1], best[place - 1]
            place -= 1
        if place < most:
            ranked[place], best[place] = names[column], probability
    for place in range(most):
        best[place] = _rounded(best[place], _DIGITS)


@leaf
def _rounded(value: float, scale: float) -> float:
    return float(np.rint(value * scale) / scale)

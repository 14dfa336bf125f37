"""Marks answers for review, and decides what evidence their labels give the review gate.

`judge` does so for the stream. `follow` does so for a rebuild and for the Python classifier, whose
every label comes with its document.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import repeat
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from streamclf.evaluation import Answered, Outcomes
from streamclf.examples.entries import Served
from streamclf.examples.labellers import TEACHER, Labellers
from streamclf.examples.step import Step
from streamclf.kernels.jit import Bytes, Flags, Ints
from streamclf.model.predictions import ALL, NOVEL, RULE, UNMARKED, Answers, Rows
from streamclf.model.review import Evidence, Given, Marks, ReviewGate
from streamclf.records import REVIEW_REASONS, Labels, Prediction

Item = TypeVar("Item")

OWN = "own"
"""Where others serve, the name of the learner's own answers, made just before it learns."""


class Judged(NamedTuple):
    """A step's predictions, and what the figures and the store need of them."""

    predictions: list[Prediction]
    answered: Answered
    outcomes: Outcomes
    to_store: dict[int, Served]
    """By row, the answers that wait for a label."""


def judge(
    step: Step,
    answers: Answers,
    gate: ReviewGate,
    learn_only: bool,
    labellers: Labellers,
) -> Judged:
    """Mark a step's answers, teach the gate, and compare each label with the served answer."""
    size, codes = len(step.rows), answers.label_sets
    answered, scored, late = (
        _rows(r, size) for r in (step.answered, step.scored, step.served_earlier)
    )
    choices, given = _given(step, answers)
    truths = codes.encode([row.labels for row in step.rows])
    truths[list(step.confirmations)] = codes.encode(step.confirmations.values())
    right = truths == given.chosen
    if learn_only:
        # A learner sees only labelled documents. Of those, the audited are a sample of the stream.
        traffic = _flags(_first_labels(step), size) & gate.audited(answers.ids)
    else:
        traffic = _flags(answered, size)
    evidence = _evidence(answers, traffic, _flags(scored, size), right, step.corrections)
    # An answer that was served before its label came is a fair test, whatever the labels' order.
    evidence.fair[late] = True
    evidence.by_teacher[[row for row, by in step.labellers.items() if by == TEACHER]] = True
    evidence.in_run[list(step.confirmations)] = False  # Their rows have no label for the model.
    marks = gate.mark(given, evidence, sampled=learn_only)
    _restore_served(marks, step)

    rows, confident = np.arange(size), marks.confident
    outcomes = Outcomes(
        codes,
        truths[scored],
        given.chosen[scored],
        given.confidences[scored],
        marks.reasons[scored],
        marks.chances[scored],
        by_learner=dict(zip(answers.learners, choices[:-1, scored], strict=True)),
        positions=rows[answered].searchsorted(rows[scored], "right"),
        automatic=_flags(_rows(step.automatic, size), size)[scored],
        rules=_items(given.rules, scored),
        segments=_items(given.segments, scored),
    )
    for row, by in step.labellers.items():
        first = row not in step.corrections
        labellers.count(by, first and bool(confident[row]), bool(right[row]))
    return Judged(
        answers.predictions(marks.reasons, answered),
        published(answers, marks.reasons, answered),
        _served_elsewhere(outcomes, step, answers) if learn_only else outcomes,
        _to_store(answers, marks, step.waiting),
    )


def follow(
    gate: ReviewGate,
    answers: Answers,
    labels: Sequence[Labels | None],
    corrections: Collection[int] = (),
    only_learned: Iterable[int] = (),
) -> None:
    """Teach the gate the first answers, given their documents' labels.

    The labels of the rows in `only_learned` are no evidence.
    """
    truths, given = answers.label_sets.encode(labels), Given.of(answers, slice(len(labels)))
    counted = truths != answers.label_sets[None]
    given = given._replace(chosen=np.where(counted, given.chosen, truths))
    counted[[*corrections, *only_learned]] = False
    gate.mark(given, _evidence(answers, counted, counted, truths == given.chosen, corrections))


def _evidence(
    answers: Answers, traffic: Flags, labelled: Flags, right: Flags, corrections: Collection[int]
) -> Evidence:
    evidence = Evidence.of(answers, traffic, labelled, right)
    evidence.corrected[list(corrections)] = True
    return evidence


def published(answers: Answers, reasons: Bytes, rows: Rows = ALL) -> Answered:
    return Answered(
        answers.names.decode(answers.likeliest[rows]),
        answers.labels(answers.choices[-1, rows]),
        answers.confidences[rows],
        reasons[rows],
        answers.novelty[rows],
        answers.unknown[rows],
        answers.versions[rows],
        _items(answers.rules, rows),
        _items(answers.segments, rows),
    )


def _first_labels(step: Step) -> Ints:
    """The rows that bring a document's first label, whoever gave it."""
    labelled = (row for row, each in enumerate(step.rows) if each.labels is not None)
    return np.array([row for row in labelled if row not in step.corrections], np.int64)


def _given(step: Step, answers: Answers) -> tuple[Ints, Given]:
    """Each learner's choices, and the model's answers, with the served ones for late labels."""
    sources = np.arange(len(step.rows))
    stored = {}
    for row, earlier in step.served_earlier.items():
        if isinstance(earlier, int):
            sources[row] = earlier
        else:
            stored[row] = earlier
    choices = answers.choices.take(sources, axis=1)
    confidences, reasons = answers.confidences[sources], answers.reasons[sources]
    rules = _items(answers.rules, sources)
    if stored:
        rows, served, encode = list(stored), stored.values(), answers.label_sets.encode
        for line, name in enumerate(answers.learners):
            choices[line, rows] = encode(each.by_learner.get(name, UNSET) for each in served)
        choices[-1, rows] = encode(each.chosen for each in served)
        confidences[rows] = [each.confidence for each in served]
        reasons[rows] = list(map(_own_reason, served))
        if rules or any(each.rule for each in served):
            earlier_rules = {row: each.rule for row, each in stored.items()}
            now = enumerate(rules or [None] * len(sources))
            rules = [earlier_rules.get(row, rule) for row, rule in now]
    return choices, Given.of(answers)._replace(
        chosen=choices[-1], confidences=confidences, reasons=reasons, rules=rules
    )


def _restore_served(marks: Marks, step: Step) -> None:
    """Give each late label's row the marks that its answer was served with."""
    reasons, chances = marks
    for row, earlier in step.served_earlier.items():
        if isinstance(earlier, int):
            reasons[row], chances[row] = reasons[earlier], chances[earlier]
        else:
            reasons[row] = _reason(earlier)
            chances[row] = earlier.audit_share if earlier.confident else 1


def _own_reason(served: Served) -> int:
    """The model's reason for review. If it had one that the gate dropped, that was novelty."""
    if not served.unsure:
        return UNMARKED
    return NOVEL if served.confident else _reason(served)


def _reason(served: Served) -> int:
    return REVIEW_REASONS.index(served.reason or ("unsure" if served.is_marked else None))


def _to_store(answers: Answers, marks: Marks, waiting: list[int]) -> dict[int, Served]:
    if not waiting:
        return {}
    rows = np.array(waiting)
    *by_learner, chosen = map(answers.labels, answers.choices[:, rows])
    members = [
        dict(zip(answers.learners, its, strict=True)) for its in zip(*by_learner, strict=True)
    ]
    # A rule's class needs no review, although it is in no audit sample.
    confident = marks.confident | (marks.reasons == UNMARKED)
    columns = answers.confidences, answers.reasons != UNMARKED, confident
    served = map(
        Served,
        chosen,
        *(column[rows].tolist() for column in columns),
        members,
        map(REVIEW_REASONS.__getitem__, marks.reasons[rows].tolist()),
        marks.chances[rows].tolist(),
        _items(answers.rules, rows) or repeat(None),
    )
    return dict(zip(waiting, served, strict=True))


def _served_elsewhere(own: Outcomes, step: Step, answers: Answers) -> Outcomes:
    """The outcomes for a learner, which knows only the answers that labels tell or rules give."""
    told = dict(zip(step.scored, own.label_sets.decode(own.served), strict=True))
    ruled = (row for row in told if answers.rules and answers.rules[row])
    known = {*step.served_earlier, *(row for row in ruled if answers.reasons[row] != RULE)}
    told = {row: told[row] for row in told if row in known} | step.predicted
    return replace(
        own,
        served=own.label_sets.encode(told.get(row, UNSET) for row in step.scored),
        confidences=np.full(len(own.truths), np.nan),
        chances=np.ones(len(own.truths)),
        by_learner={**own.by_learner, OWN: answers.choices[-1, step.scored]},
    )


def _rows(rows: Collection[int], size: int) -> Rows:
    """An index for rows that are distinct and in order."""
    return ALL if len(rows) == size else np.fromiter(rows, np.int64)


def _items(column: Sequence[Item] | None, rows: Rows) -> list[Item] | None:
    if column is None:
        return None
    return list(column[rows]) if isinstance(rows, slice) else [column[at] for at in rows.tolist()]


def _flags(rows: Rows, size: int) -> Flags:
    flags = np.zeros(size, np.bool_)
    flags[rows] = True
    return flags

"""Marks a step's answers for review, and compares them with its labels."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from msgspec import UNSET

from streamclf.evaluation import Answered, Outcomes
from streamclf.feedback.entries import Served
from streamclf.feedback.labellers import LabellerCounts, count_label
from streamclf.feedback.step import Step
from streamclf.kernels.jit import Doubles, Flags, Ints
from streamclf.model.predictions import ALL, Answers, Rows
from streamclf.model.review import Evidence, ReviewGate
from streamclf.records import Prediction

OWN = "own"
"""Where others serve, the name of the learner's own answers, made just before it learns."""


class Judged(NamedTuple):
    predictions: list[Prediction]
    answered: Answered
    outcomes: Outcomes
    to_store: dict[int, Served]
    """By row, the answers that wait for a label."""


class _Given(NamedTuple):
    """For each row, the answer that its label judges."""

    choices: Ints
    confidences: Doubles
    unsure: Flags


def judge(
    step: Step,
    answers: Answers,
    gate: ReviewGate,
    learn_only: bool,
    labellers: dict[str, LabellerCounts],
) -> Judged:
    size, codes = len(step.rows), answers.label_sets
    answered, scored, late = (
        _rows(r, size) for r in (step.answered, step.scored, step.served_earlier)
    )
    choices, confidences, unsure = _given(step, answers)
    truths = codes.encode([row.labels for row in step.rows])
    audited, sure, right = gate.audited(answers.ids), ~unsure, truths == choices[-1]
    # A learner sees only labelled documents. Of those, the audited are a fair sample of the stream.
    traffic = _flags(scored, size) & audited if learn_only else _flags(answered, size)
    # An answer that was served before its label came is a fair test, whatever the labels' order.
    tested = _flags(scored, size) & sure & (answers.fair | _flags(late, size)) & answers.trusted
    evidence = Evidence(traffic & sure, tested, right, answers.repeats)
    confident = sure & gate.update(confidences, evidence, (codes, choices[-1]))
    reviews = audited | ~confident
    for row, earlier in step.served_earlier.items():
        confident[row] = confident[earlier] if isinstance(earlier, int) else earlier.confident

    rows = np.arange(size)
    outcomes = Outcomes(
        codes,
        truths[scored],
        choices[-1, scored],
        confidences[scored],
        confident[scored],
        by_learner=dict(zip(answers.learners, choices[:-1, scored], strict=True)),
        positions=rows[answered].searchsorted(rows[scored], "right"),
    )
    for row, by in step.labellers.items():
        first = row not in step.corrections
        count_label(labellers, by, first and bool(confident[row]), bool(right[row]))
    return Judged(
        answers.predictions(reviews, answered),
        published(answers, reviews, confident, answered),
        _served_elsewhere(outcomes, step, answers) if learn_only else outcomes,
        _to_store(answers, confident, step.waiting),
    )


def published(answers: Answers, reviews: Flags, confident: Flags, rows: Rows = ALL) -> Answered:
    return Answered(
        answers.names.decode(answers.likeliest[rows]),
        answers.confidences[rows],
        reviews[rows],
        confident[rows],
        answers.novelty[rows],
        answers.unknown[rows],
        answers.versions[rows],
    )


def _given(step: Step, answers: Answers) -> _Given:
    """A late label judges the answer that was served, so that takes the place of the fresh one."""
    sources = np.arange(len(step.rows))
    stored = {}
    for row, earlier in step.served_earlier.items():
        if isinstance(earlier, int):
            sources[row] = earlier
        else:
            stored[row] = earlier
    given = _Given(
        answers.choices.take(sources, axis=1), answers.confidences[sources], answers.unsure[sources]
    )
    if stored:
        rows, served, encode = list(stored), stored.values(), answers.label_sets.encode
        for line, name in enumerate(answers.learners):
            given.choices[line, rows] = encode(each.by_learner.get(name, UNSET) for each in served)
        given.choices[-1, rows] = encode(each.chosen for each in served)
        given.confidences[rows] = [each.confidence for each in served]
        given.unsure[rows] = [each.unsure for each in served]
    return given


def _to_store(answers: Answers, confident: Flags, waiting: list[int]) -> dict[int, Served]:
    if not waiting:
        return {}
    rows = np.array(waiting)
    *by_learner, chosen = map(answers.labels, answers.choices[:, rows])
    members = [
        dict(zip(answers.learners, its, strict=True)) for its in zip(*by_learner, strict=True)
    ]
    columns = (column[rows].tolist() for column in (answers.confidences, answers.unsure, confident))
    return dict(zip(waiting, map(Served, chosen, *columns, members), strict=True))


def _served_elsewhere(own: Outcomes, step: Step, answers: Answers) -> Outcomes:
    """What a learner knows of the served answers is what the labels tell it."""
    told = dict(zip(step.scored, own.label_sets.decode(own.served), strict=True))
    told = {row: told[row] for row in step.served_earlier} | step.predicted
    return Outcomes(
        own.label_sets,
        own.truths,
        served=own.label_sets.encode(told.get(row, UNSET) for row in step.scored),
        confidences=np.full(len(own.truths), np.nan),
        confident=np.zeros(len(own.truths), np.bool_),
        by_learner={**own.by_learner, OWN: answers.choices[-1, step.scored]},
        positions=own.positions,
    )


def _rows(rows: Collection[int], size: int) -> Rows:
    """They are distinct and in order."""
    return ALL if len(rows) == size else np.fromiter(rows, np.int64)


def _flags(rows: Rows, size: int) -> Flags:
    flags = np.zeros(size, np.bool_)
    flags[rows] = True
    return flags

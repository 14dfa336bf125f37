"""Marks a step's answers for review, and compares them with its labels."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from msgspec import UNSET

from streamclf.evaluation import Answered, Outcomes
from streamclf.evaluation.error_rates import Answer
from streamclf.feedback.entries import Served
from streamclf.feedback.labellers import LabellerCounts, count_label
from streamclf.feedback.step import Step
from streamclf.kernels.jit import Flags
from streamclf.model.predictions import Answers
from streamclf.model.review import Evidence, ReviewGate

OWN = "own"
"""Where others serve, the name of the learner's own answers, made just before it learns."""

Item = TypeVar("Item")


def judge(
    step: Step,
    answers: Answers,
    gate: ReviewGate,
    learn_only: bool,
    labellers: dict[str, LabellerCounts],
) -> tuple[Answered, Outcomes, dict[int, Served]]:
    """The predictions to publish, the outcomes of first labels, and by row the answers to store."""
    chosen, confidences, unsure = answers.chosen[:], answers.confidences[:], answers.unsure[:]
    by_learner: dict[str, list[Answer]] = {
        name: list(column) for name, column in answers.by_learner.items()
    }

    def answer(row: int, confident: bool = False) -> Served:
        members = {name: column[row] for name, column in answers.by_learner.items()}
        return Served(chosen[row], confidences[row], unsure[row], confident, members)

    # A late label judges the answer that was served, so that takes the place of the fresh one.
    for row, earlier in step.served_earlier.items():
        served = answer(earlier) if isinstance(earlier, int) else earlier
        chosen[row], confidences[row], unsure[row] = served.chosen, served.confidence, served.unsure
        for name, column in by_learner.items():
            column[row] = served.by_learner.get(name, UNSET)

    audited = gate.audited(answers.ids)
    sure, scored = ~np.array(unsure), _flags(step.scored, len(unsure))
    # A learner sees only labelled documents. Of those, the audited are a fair sample of the stream.
    traffic = scored & audited if learn_only else _flags(step.answered, len(unsure))
    right = np.array([row.labels == answer for row, answer in zip(step.rows, chosen, strict=True)])
    # An answer that was served before its label came is a fair test, whatever the labels' order.
    fair = np.array(answers.fair) | _flags(list(step.served_earlier), len(unsure))
    tested = scored & sure & fair & np.array(answers.trusted)
    evidence = Evidence(traffic & sure, tested, right, np.array(answers.repeats))
    passed = sure & gate.update(np.array(confidences), evidence, chosen)
    predictions = answers.predictions((audited | ~passed).tolist())

    confident: list[bool] = passed.tolist()
    for row, earlier in step.served_earlier.items():
        confident[row] = confident[earlier] if isinstance(earlier, int) else earlier.confident

    outcomes = Outcomes(
        truths=[step.rows[row].labels or () for row in step.scored],
        served=picked(chosen, step.scored),
        confidences=picked(confidences, step.scored),
        confident=picked(confident, step.scored),
        by_learner={name: picked(column, step.scored) for name, column in by_learner.items()},
        positions=np.searchsorted(step.answered, step.scored, "right").tolist(),
    )
    if learn_only:
        outcomes = _served_elsewhere(outcomes, step, answers)
    for row, by in step.labellers.items():
        first = row not in step.corrections
        count_label(labellers, by, first and confident[row], bool(right[row]))
    to_store = {row: answer(row, confident[row]) for row in step.waiting}
    answered = Answered(
        picked(predictions, step.answered),
        picked(passed.tolist(), step.answered),
        picked(answers.unknown, step.answered),
    )
    return answered, outcomes, to_store


def picked(column: Sequence[Item], rows: Sequence[int]) -> Sequence[Item]:
    return column if len(rows) == len(column) else [column[row] for row in rows]


def _served_elsewhere(own: Outcomes, step: Step, answers: Answers) -> Outcomes:
    """What a learner knows of the served answers is what the labels tell it."""
    told = dict(zip(step.scored, own.served, strict=True))
    told = {row: told[row] for row in step.served_earlier} | step.predicted
    return Outcomes(
        own.truths,
        served=[told.get(row, UNSET) for row in step.scored],
        confidences=[None] * len(own.truths),
        confident=[False] * len(own.truths),
        by_learner={**own.by_learner, OWN: picked(answers.chosen, step.scored)},
        positions=own.positions,
    )


def _flags(rows: Sequence[int], size: int) -> Flags:
    flags = np.zeros(size, np.bool_)
    flags[rows] = True
    return flags

"""Made-up outcomes, and a short way to count them."""

import random
from typing import NamedTuple

import numpy as np

from streamclf.evaluation import Answered, Evaluation, EvaluationSettings, Outcomes
from streamclf.kernels.codes import Codes
from streamclf.records import REVIEW_REASONS

LEARNERS = ("perceptron", "knn")


class Row(NamedTuple):
    truth: tuple
    served: tuple | None
    confidence: float = 0.9
    review: bool = False
    labelled: bool = True
    novelty: float = 0.0
    audit: bool = False
    check: bool = False
    chance: float = 1.0
    automatic: bool = False

    @property
    def reason(self):
        reason = "unsure" if self.review else "audit" if self.audit else None
        return REVIEW_REASONS.index("check" if self.check else reason)


def noisy_rows(count, names="abcde", seed=0):
    """Each answer is right about as often as its confidence says."""
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        truth, other = chance.sample(names, 2)
        confidence = 1 - chance.random() ** 3
        served = truth if chance.random() < confidence else other
        rows.append(Row((truth,), (served,), confidence, confidence < 0.6))
    return rows


def reviewed_only(rows, audit_share=0.02):
    chance = random.Random(1)
    audited = [not row.review and chance.random() < audit_share for row in rows]
    return [
        row._replace(labelled=row.review or audit, audit=audit, chance=row.review or audit_share)
        for row, audit in zip(rows, audited, strict=True)
    ]


def unlabelled(rows, **changes):
    return [row._replace(labelled=False, **changes) for row in rows]


def answered_of(rows, version=1000):
    return Answered(
        [(row.served or [None])[0] for row in rows],
        [row.served for row in rows],
        np.array([row.confidence for row in rows], float),
        np.array([row.reason for row in rows], np.uint8),
        np.array([row.novelty for row in rows], float),
        np.full(len(rows), 0.25),
        np.full(len(rows), version),
    )


def outcomes_of(rows, by_learner, positions):
    codes = Codes()
    return Outcomes(
        codes,
        codes.encode([row.truth for row in rows]),
        codes.encode([row.served for row in rows]),
        np.array([row.confidence for row in rows], float),
        np.array([row.reason for row in rows], np.uint8),
        np.array([row.chance for row in rows], float),
        {name: codes.encode(answers) for name, answers in by_learner.items()},
        np.array(positions, int),
        np.array([row.automatic for row in rows], bool),
    )


def count_in(evaluation, rows, version=1000):
    """The perceptron agrees with what was served, and kNN is always right."""
    positions = [at for at, row in enumerate(rows, 1) if row.labelled]
    labelled = [row for row in rows if row.labelled]
    by_learner = {"perceptron": [r.served for r in labelled], "knn": [r.truth for r in labelled]}
    evaluation.add(answered_of(rows, version), outcomes_of(labelled, by_learner, positions))
    return evaluation


def evaluated(rows, window=1000):
    return count_in(Evaluation(LEARNERS, EvaluationSettings(window)), rows)

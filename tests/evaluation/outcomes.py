"""Made-up outcomes, and a short way to count them."""

import random
from typing import NamedTuple

import numpy as np

from streamclf.evaluation import Answered, Evaluation, EvaluationSettings, Outcomes
from streamclf.kernels.codes import Codes

LEARNERS = ("perceptron", "knn")


class Row(NamedTuple):
    truth: tuple
    served: tuple | None
    confidence: float = 0.9
    review: bool = False
    labelled: bool = True
    novelty: float = 0.0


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
    return [row._replace(labelled=row.review or chance.random() < audit_share) for row in rows]


def unlabelled(rows, **changes):
    return [row._replace(labelled=False, **changes) for row in rows]


def answered_of(rows, version=1000):
    reviews = np.array([row.review for row in rows], bool)
    return Answered(
        [(row.served or [None])[0] for row in rows],
        np.array([row.confidence for row in rows], float),
        reviews,
        ~reviews,
        np.array([row.novelty for row in rows], float),
        np.full(len(rows), 0.25),
        np.full(len(rows), version),
    )


def outcomes_of(truths, served, confidences, confident, by_learner, positions):
    codes = Codes()
    return Outcomes(
        codes,
        codes.encode(truths),
        codes.encode(served),
        np.array(confidences, float),
        np.array(confident, bool),
        {name: codes.encode(answers) for name, answers in by_learner.items()},
        np.array(positions, int),
    )


def count_in(evaluation, rows, version=1000):
    """The perceptron agrees with what was served, and kNN is always right."""
    positions = [at for at, row in enumerate(rows, 1) if row.labelled]
    truths, served, confidences, reviews = ([rows[at - 1][n] for at in positions] for n in range(4))
    confident = [not review for review in reviews]
    by_learner = {"perceptron": served, "knn": truths}
    outcomes = outcomes_of(truths, served, confidences, confident, by_learner, positions)
    evaluation.add(answered_of(rows, version), outcomes)
    return evaluation


def evaluated(rows, window=1000):
    return count_in(Evaluation(LEARNERS, EvaluationSettings(window)), rows)

"""Drives a learner by itself, with vectors that no text stands behind."""

import random
from functools import cache
from typing import NamedTuple

import numpy as np

from streamclf.learners.base import Targets
from streamclf.text.block import Block
from streamclf.text.embeddings import STATIC_WIDTH, UNIT
from streamclf.text.vectors import Vectors


class Row(NamedTuple):
    vector: dict[int, float]
    truth: set[int] | None = None
    """Classes must be numbered in the order that they first appear."""
    retracted: set[int] | None = None


def names(classes):
    return None if classes is None else tuple(sorted(map(str, classes)))


@cache
def direction(term):
    return np.random.default_rng(term).normal(size=STATIC_WIDTH)


def embedding(vector):
    """A random projection of a sparse vector."""
    total = sum((value * direction(term) for term, value in vector.items()), np.zeros(STATIC_WIDTH))
    return np.rint(UNIT * total / (np.linalg.norm(total) or 1))


class Driver:
    def __init__(self, learner, multi_label=False):
        self.learner, self.multi_label = learner, multi_label
        self.classes = self.terms = self.rows = 0

    def predict_then_learn(self, rows):
        """Each row's scores, for the classes seen before it."""
        known = []
        for row in rows:
            known.append(self.classes)
            self.classes = max(self.classes, 1 + max(row.truth or [-1]))
        truth, retracted = np.zeros((2, len(rows), self.classes), np.bool_)
        for at, row in enumerate(rows):
            truth[at, list(row.truth or ())] = retracted[at, list(row.retracted or ())] = True
        block, scores = self.block(rows), np.zeros(truth.shape, np.float32)
        targets = Targets(
            block.learn, truth, retracted, np.array(known), self.multi_label, block.repeats
        )
        self.learner.predict_then_learn(block, targets, scores)
        self.rows += len(rows)
        return [line[:count].tolist() for line, count in zip(scores, known, strict=True)]

    def scores(self, vector):
        return self.predict_then_learn([Row(vector)])[0]

    def keep(self, kept):
        self.learner.keep(np.array(kept))
        self.terms = sum(kept)

    def block(self, rows):
        """A row's id is its place among all the rows walked."""
        vectors = Vectors(
            np.cumsum([0, *(len(row.vector) for row in rows)]),
            np.array([term for row in rows for term in row.vector], np.uint32),
            np.array([value for row in rows for value in row.vector.values()], np.float32),
        )
        self.terms = max(self.terms, int(vectors.terms.max(initial=0)) + 1)
        return Block(
            ids=[str(at) for at, _ in enumerate(rows, self.rows)],
            labels=[names(row.truth) for row in rows],
            learn=np.array([row.truth is not None for row in rows]),
            retracted=[names(row.retracted) for row in rows],
            words=vectors,
            rich=vectors,
            embeddings=np.array([embedding(row.vector) for row in rows], np.int8),
            fingerprints=np.array([abs(hash(frozenset(row.vector))) for row in rows], np.uint64),
            repeats=np.zeros(len(rows), np.bool_),
            terms=self.terms,
        )


def random_rows(count, multi_label=False, terms=60, classes=5, seed=0):
    """Rows that can partly be learned. Some are empty, unlabelled, or correct an earlier one."""
    rng, rows, numbers, correctable = random.Random(seed), [], {}, []
    for _ in range(count):
        topics = rng.sample(range(classes), rng.randrange(3) if multi_label else 1)
        chosen = {rng.randrange(terms) for _ in range(rng.randrange(8))}
        chosen |= {topic + classes * rng.randrange(3) for topic in topics if rng.random() < 0.8}
        vector = {term: float(np.float32(rng.uniform(0.01, 0.7))) for term in chosen}
        if rng.random() < 0.15:
            rows.append(Row(vector))
            continue
        truth = {numbers.setdefault(topic, len(numbers)) for topic in topics}
        if correctable and rng.random() < 0.1:
            wrong = correctable.pop(rng.randrange(len(correctable)))
            rows.append(Row(wrong.vector, truth, wrong.truth))
        else:
            rows.append(Row(vector, truth))
            correctable.append(rows[-1])
    return rows

"""Measures one contender's answers, speed, size, bias and variance by replaying a sample.

The loss splits as in Kohavi and Wolpert (1996). Variance is half the chance that two models, taught
on independent samples, disagree about a document. Bias is the rest, noise in the labels included.
The two samples here are the halves of a random split: samples that overlap, as bootstrap samples
do, would make a learner that memorizes its examples look steady.
"""

import random
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from operator import ne
from statistics import fmean
from typing import NamedTuple

import numpy as np

from streamclf.kernels.jit import Bytes
from streamclf.model.members import ModelSpec
from streamclf.model.model import Model
from streamclf.records import Document, Labels, without_labels

_BATCH = 1000
_WARM_UP = 64
_TAIL = 0.2


class Replay(NamedTuple):
    """A contender's answers to the sample, and their cost."""

    answers: list[Labels | None]
    seconds: float
    size: int
    """Bytes in the model at the end."""
    vectors: Bytes
    """Each document's vector from a transformer, for further replays."""


class Loss(NamedTuple):
    """An error rate, divided into bias and variance."""

    bias: float
    variance: float


def replay(spec: ModelSpec, documents: Sequence[Document]) -> Replay:
    """Predict each document and then learn it."""
    spec.model().process(documents[:_WARM_UP])  # Loading kernels is not part of its speed.
    model = spec.model(_Unsaved)
    vectors = np.zeros((len(documents), model.stored_width), np.uint8)
    started = time.process_time()  # A transformer runs on other threads.
    answers = _answers(model, documents, vectors)
    return Replay(answers, time.process_time() - started, _size(model.snapshot()), vectors)


def losses(
    spec: ModelSpec, documents: Sequence[Document], vectors: Bytes, pairs: int
) -> Iterator[Loss]:
    """One estimate for each pair of replays. Every contender meets the same pairs."""
    cut = round(len(documents) * (1 - _TAIL))
    head, truths = documents[:cut], [document.labels for document in documents[cut:]]
    tail = without_labels(documents[cut:])

    def taught(wanted: list[bool]) -> list[Labels | None]:
        lines = vectors[wanted + [True] * len(tail)]
        return _answers(spec.model(), [*compress(head, wanted), *tail], lines)[-len(tail) :]

    for seed in range(pairs):
        half = [place % 2 == 0 for place in range(cut)]
        random.Random(seed).shuffle(half)
        one, other = taught(half), taught([not chosen for chosen in half])
        loss = fmean([*map(ne, one, truths), *map(ne, other, truths)])
        variance = fmean(map(ne, one, other)) / 2
        yield Loss(loss - variance, variance)


class _Unsaved(Model):
    """A model whose snapshot is only measured, so it may hold unsaveable learners."""

    def check_saveable(self) -> None:
        pass


def _answers(model: Model, documents: Sequence[Document], vectors: Bytes) -> list[Labels | None]:
    answers = []
    for start in range(0, len(documents), _BATCH):
        rows = slice(start, start + _BATCH)
        answers += model.process(documents[rows], stored=vectors[rows]).chosen
    return answers


def _size(part: object) -> int:
    match part:
        case np.ndarray():
            return part.nbytes
        case Mapping():
            return sum(map(_size, part.values()))
        case list():
            return sum(map(_size, part))
    return getattr(part, "_raw_memory_usage", None) or sys.getsizeof(part)  # River measures itself.

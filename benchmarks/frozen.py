"""A peer: one of streamclf's own encoders, frozen, under scikit-learn's logistic regression."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from streamclf.kernels.jit import Doubles
from streamclf.records import Document
from streamclf.settings import ModelSettings
from streamclf.text.embeddings import STATIC_WIDTH, UNIT
from streamclf.text.encoders import Encoders
from streamclf.text.packing import pack

_RETRAININGS = 60
_INVERSE_PENALTY = 30
"""scikit-learn's default of 1 is far too strict for vectors of unit length."""


def embed(encoder: str, documents: Sequence[Document]) -> Doubles:
    encoders = Encoders(ModelSettings(encoder=encoder).encoder)
    embeddings = encoders.encode(documents, pack(documents), np.ones(len(documents), np.bool_))
    return np.asarray(embeddings[:, STATIC_WIDTH if encoders.transformer else 0 :] / UNIT)


def fit_and_predict(taught: Doubles, labels: Sequence[str], asked: Doubles) -> list[str | None]:
    from sklearn.linear_model import LogisticRegression

    if len(set(labels)) < 2:
        return [labels[0] if labels else None] * len(asked)
    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=300, tol=1e-3)
    return list(model.fit(taught, labels).predict(asked))


def one_pass(vectors: Doubles, labels: Sequence[str]) -> list[str | None]:
    """Each part of the stream is answered by a model that was fitted to all that came before it."""
    edges = np.unique(np.linspace(0, len(labels), _RETRAININGS + 1).astype(int))
    return [
        answer
        for start, stop in pairwise(edges)
        for answer in fit_and_predict(vectors[:start], labels[:start], vectors[start:stop])
    ]

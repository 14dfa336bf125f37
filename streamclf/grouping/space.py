"""Places texts by their static vectors and their tf-idf, and links each to its nearest."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from streamclf.kernels.jit import Floats, Ints
from streamclf.records import Document
from streamclf.text.embeddings import STATIC_WIDTH
from streamclf.text.html import visible_text
from streamclf.text.packing import PackedText, pack
from streamclf.text.static_vectors import static_vectors
from streamclf.text.vectorizer import TERM_RULES, Vectorized, Vectorizer
from streamclf.text.vectors import Vectors
from streamclf.text.vocabulary import Vocabulary

_OPENING = 2000
_PAIRED_CHARACTERS = 200
_WEIGHT_OF_WORDS = np.float32(0.5)
_FEWEST_NEIGHBOURS = 8
_ROWS_AT_ONCE = 128


def opening(text: str) -> str:
    """The part of a document that is grouped: the start of what a person would see."""
    return visible_text(text).strip()[:_OPENING]


class Points(NamedTuple):
    """Texts as rows of unit length."""

    meaning: Floats
    """Static vectors, less the mean of the space's."""
    words: csr_array

    def rows(self, chosen: Ints | slice) -> Self:
        return type(self)(self.meaning[chosen], self.words[chosen])

    def nearest(self, others: Self, count: int) -> tuple[Ints, Floats]:
        """For each row, the most similar rows of `others` and their similarities, best first."""
        by_word, places, similarities = others.words.T.tocsr(), [], []
        for start in range(0, len(self.meaning), _ROWS_AT_ONCE):
            part = self.rows(slice(start, start + _ROWS_AT_ONCE))
            distances = part.meaning @ others.meaning.T * (_WEIGHT_OF_WORDS - 1)
            distances -= (part.words * _WEIGHT_OF_WORDS @ by_word).toarray()
            best = np.argpartition(distances, count - 1, axis=1)[:, :count]
            best = np.take_along_axis(best, np.take_along_axis(distances, best, 1).argsort(1), 1)
            places.append(best)
            similarities.append(-np.take_along_axis(distances, best, 1))
        return np.vstack(places), np.vstack(similarities)

    def graph(self) -> csr_array:
        """Each row's similarity to itself and its nearest, whose number grows with the rows'."""
        size = len(self.meaning)
        count = 1 + min(size // 2, max(_FEWEST_NEIGHBOURS, round(size ** (1 / 3))))
        places, similarities = self.nearest(self, count)
        starts = np.arange(size + 1) * count
        return csr_array((similarities.clip(0).ravel(), places.ravel(), starts), (size, size))


class Space:
    """The vocabulary, idf and mean vector of some texts, and those texts' points."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.vocabulary = Vocabulary()
        rules = TERM_RULES[max(TERM_RULES)]
        self._vectorizer = Vectorizer(self.vocabulary, _PAIRED_CHARACTERS, True, rules)
        packed = _packed(texts)
        self._vectorizer.vectorize(packed, np.ones(len(texts), np.bool_))
        self._mean = _static(packed).mean(axis=0)
        vectorized = self._vectorized(packed)
        self.points = self._points(packed, vectorized)
        self.terms = self._matrix(vectorized.rich)
        """Each text's words, word pairs and 4-grams."""

    def place(self, texts: Sequence[str]) -> Points:
        packed = _packed(texts)
        return self._points(packed, self._vectorized(packed))

    def meaning(self, texts: Sequence[str]) -> Floats:
        return unit(_static(_packed(texts)) - self._mean)

    def _vectorized(self, packed: PackedText) -> Vectorized:
        return self._vectorizer.vectorize(packed, np.zeros(len(packed.texts.spans), np.bool_))

    def _points(self, packed: PackedText, vectorized: Vectorized) -> Points:
        return Points(unit(_static(packed) - self._mean), self._matrix(vectorized.words))

    def _matrix(self, vectors: Vectors) -> csr_array:
        starts, terms, values = vectors
        shape = len(starts) - 1, len(self.vocabulary)
        return csr_array((values, terms.astype(np.int32), starts.astype(np.int32)), shape)


def unit(rows: Floats) -> Floats:
    """The rows scaled to unit length. A row of zeros stays."""
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9))


def _packed(texts: Sequence[str]) -> PackedText:
    return pack([Document("", text) for text in texts])


def _static(packed: PackedText) -> Floats:
    embeddings = np.zeros((len(packed.texts.spans), STATIC_WIDTH), np.int8)
    static_vectors().encode(packed, embeddings)
    return embeddings.astype(np.float32)

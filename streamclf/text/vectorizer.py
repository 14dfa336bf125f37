"""The vectorizer: tokenizes each document, and looks up and weighs the terms."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamclf.kernels.arrays import with_room
from streamclf.kernels.jit import Flags, Floats, Hashes, Indices, Ints, Records, kernel
from streamclf.text.packing import PackedText
from streamclf.text.sketches import KEYWORDS, SKETCHES, Keywords, find_keywords, sketch, summarize
from streamclf.text.tfidf import add_row, weigh
from streamclf.text.tokens import FIELD, LENGTH, MOST_TERMS, WORD, Scratch, tokenize
from streamclf.text.vectors import Vectors
from streamclf.text.vocabulary import Vocabulary, VocabularyArrays, has_room, look_up

_LEAST_ROOM = 4096


class TermRules(NamedTuple):
    """How text becomes terms. Weights depend on the rules, so a model keeps its first rules."""

    count_weight: float
    """What the logarithm of a term's count adds to its weight."""
    punctuation: bool
    removes_boilerplate: bool


TERM_RULES = {1: TermRules(1.0, False, False), 2: TermRules(0.3, True, True)}
"""The rules, by the model format that introduced them."""


class Vectorized(Struct, frozen=True):
    """The vectors of some documents, and summaries of their terms."""

    words: Vectors
    """Words, fields and length."""
    rich: Vectors
    """Words, fields, length and subwords."""
    unknown: Floats
    """The share of each row's words and fields that were never learned."""
    coverage: Floats
    """The known words' and fields' share of each row's total idf."""
    fingerprints: Hashes
    """A hash of each row, equal for rows with the same words and fields."""
    sketches: Hashes
    """Row by sketch. Near-duplicates probably have a sketch in common."""
    keywords: Keywords


class Vectorizer:
    def __init__(
        self, vocabulary: Vocabulary, subwords: int, tf_idf: bool, rules: TermRules
    ) -> None:
        """Without `tf_idf`, a term's weight is its plain count, and the length is no term."""
        self._vocabulary, self._subwords, self._tf_idf = vocabulary, subwords, tf_idf
        self._rules = rules
        # Room is kept, since fresh pages for each call would cost more than the work.
        self._scratch = Scratch.with_room(_LEAST_ROOM, rules.punctuation)
        self._room = self._scratch.room
        self._cells = tuple(np.zeros(0, kind) for kind in ("u4", "f4", "u4", "f4"))

    def __reduce__(self) -> tuple[object, ...]:
        """A copy allocates its own buffers."""
        return type(self), (self._vocabulary, self._subwords, self._tf_idf, self._rules)

    def vectorize(self, packed: PackedText, learn: Flags) -> Vectorized:
        if packed.loose_bound > self._room and (longest := packed.longest) > self._room:
            self._scratch = Scratch.with_room(2 * longest, self._rules.punctuation)
            self._room = self._scratch.room
        rows = len(learn)
        starts = np.zeros(rows + 1, np.int64), np.zeros(rows + 1, np.int64)
        summaries = (
            np.empty(rows, np.float32),
            np.empty(rows, np.float32),
            np.empty(rows, np.uint64),
            np.empty((rows, SKETCHES), np.uint64),
            np.empty((rows, KEYWORDS), np.uint16),
        )
        done, rules = 0, (self._subwords, self._tf_idf, self._rules.count_weight)
        while True:
            cells, store = self._cells, self._vocabulary.store
            done = _vectorize(
                packed, learn, done, store, rules, self._scratch, starts, cells, summaries
            )
            if done == rows:
                words = _copied(starts[0], cells[0], cells[1])
                rich = _copied(starts[1], cells[2], cells[3]) if self._subwords else words
                return Vectorized(words, rich, *summaries)
            if learn[done]:
                self._vocabulary.reserve(MOST_TERMS)
            used = max(each[done] for each in starts)
            self._cells = tuple(with_room(array, used + MOST_TERMS, used) for array in cells)


def _copied(starts: Ints, terms: Indices, values: Floats) -> Vectors:
    used = starts.item(-1)
    return Vectors(starts, terms[:used].copy(), values[:used].copy())


@kernel
def _vectorize(
    packed: PackedText,
    learn: Flags,
    first: int,
    store: VocabularyArrays,
    rules: tuple[int, bool, float],
    scratch: Scratch,
    starts: tuple[Ints, Ints],
    room: tuple[Records, ...],
    summaries: tuple[Floats, Floats, Hashes, Hashes, Keywords],
) -> int:
    """Vectorize from the row `first` while there is room. Return the number of rows done."""
    subwords, tf_idf, count_weight = rules
    unknowns, coverages, fingerprints, sketches, keywords = summaries
    plain, rich = Vectors(starts[0], room[0], room[1]), Vectors(starts[1], room[2], room[3])
    words = 1 << WORD | 1 << FIELD | tf_idf << LENGTH
    weights, known, ranks = scratch.weights, scratch.hashes[0], scratch.hashes[1]
    for row in range(first, len(learn)):
        tokens, text_start = tokenize(packed, row, subwords, scratch, store.slots)
        cells = max(plain.starts[row], rich.starts[row]) + len(tokens)
        if cells > len(plain.terms) or (learn[row] and not has_room(store, len(tokens))):
            return row
        documents = look_up(store, tokens, scratch.characters, learn[row])
        if tf_idf:
            fixed = weigh(tokens, text_start, documents, np.float32(count_weight), weights)
        else:
            fixed = len(tokens)
            for at, token in enumerate(tokens):
                weights[at] = token["count"]
        add_row((plain, rich), row, tokens, weights, fixed, words)
        unknown, coverage, fingerprint, count = summarize(tokens, documents, known)
        unknowns[row], coverages[row], fingerprints[row] = unknown, coverage, fingerprint
        sketch(fingerprint, known[:count], ranks, sketches[row])
        find_keywords(tokens, documents, keywords[row])
    return len(learn)

"""Finds the terms that tell a group from the other texts, and drafts a name from them."""

import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np

from streamclf.grouping.space import Space
from streamclf.kernels.jit import Floats, Ints

_TERMS, _TRIED, _WORDS_IN_A_NAME = 6, 60, 3
_FEWEST_TEXTS = 2
"""So the words of one person alone never become a name."""
_FEEBLE = 0.15
"""A term with less than this share of the best term's score stays out of a name."""
_LEAST_LIFT = 2.5
"""A term, and each word of a pair, is this many times as common in the group as in all."""
_SLIGHT, _STEM = 0.01, 4


class Terms:
    """How common each term of a space is."""

    def __init__(self, space: Space) -> None:
        self._space, self._rows = space, space.terms
        self._shares = np.bincount(space.terms.indices) / space.terms.shape[0]

    def telling(self, rows: Ints, centre: Floats) -> dict[str, float]:
        """The words and pairs that set these rows apart and mean what they mean, with scores."""
        vocabulary = self._space.vocabulary
        terms, texts = np.unique(self._rows[rows].indices, return_counts=True)
        lifts = texts / len(rows) / self._shares[terms]
        stands_out = lifts >= min(_LEAST_LIFT, (self._rows.shape[0] / len(rows)) ** 0.5) - _SLIGHT
        usable = vocabulary.readable(terms) & (texts >= _FEWEST_TEXTS) & stands_out
        terms, divergences = terms[usable], texts[usable] * (np.log(lifts[usable]) + _SLIGHT)
        best = np.argsort(-divergences, kind="stable")[:_TRIED]
        names = [" ".join(vocabulary.name(term).split()) for term in terms[best]]
        # The phrasing that a group shares stands out too, but its vector is far from the centre.
        scores = divergences[best] * (self._space.meaning(names) @ centre).clip(_SLIGHT)
        found: dict[str, float] = {}
        for score, term in sorted(zip(scores.tolist(), names, strict=True), reverse=True):
            is_new = not any(_overlap(term, each) for each in found)
            is_telling = score > 0 and set(term.split()).issubset(names) and _is_words(term)
            if is_telling and is_new and len(found) < _TERMS:
                found[term] = score
        return found


def draft_name(scores: Mapping[str, float]) -> str:
    """The strongest terms, joined by underscores."""
    words: list[str] = []
    for term, score in scores.items():
        if score >= _FEEBLE * max(scores.values()) and len(words) < _WORDS_IN_A_NAME:
            words += term.split()
    return "_".join(words) or "group"


def make_distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that repeats an earlier name."""
    found: dict[str, None] = {}
    for name in names:
        distinct, number = name, 1
        while distinct in found:
            distinct = f"{name}_{(number := number + 1)}"
        found[distinct] = None
    return [*found]


def _overlap(term: str, other: str) -> bool:
    """Whether the terms share a word, or its first letters."""
    words, others = term.split(), other.split()
    return any(
        word == each or (min(len(word), len(each)) >= _STEM and word[:_STEM] == each[:_STEM])
        for word in words
        for each in others
    )


def _is_words(term: str) -> bool:
    kinds = {unicodedata.category(character)[0] for character in term.replace(" ", "")}
    return "L" in kinds and kinds <= set("LMN") and len(term) > 1

"""Weighs a document's terms: `(1 + c log count) × idf × emphasis`, scaled to unit length.

The idf is `1 + log((1 + documents) / (1 + documents with the term))`, as it stood just before the
document. Terms that were never learned still count towards the length, so a document of mostly
new words gets weak scores.
"""

import numpy as np

from streamclf.kernels.jit import Floats, Records, leaf
from streamclf.text.tokens import FIELD, GRAM, LENGTH, PAIR, WORD
from streamclf.text.vectors import Vectors
from streamclf.text.vocabulary import UNKNOWN

_EMPHASIS = np.zeros(5, np.float32)
_EMPHASIS[[WORD, PAIR, GRAM, FIELD, LENGTH]] = 1, 0.7, 0.5, 0.3, 0.15
"""For a field or a length, the emphasis is the whole weight, which no long text can drown."""
_LEAD, _LEAD_EMPHASIS = 200, np.array([1, 1.6], np.float32)
"""A subject or a headline says more than the rest."""
_NEW_EMPHASIS = np.array([1, 0.5], np.float32)
"""A term seen for the first time has the highest idf, and most such terms never return."""
_LOGS = np.log(np.arange(1 << 15).clip(1)).astype(np.float32)
_ZERO, _ONE = np.float32(0), np.float32(1)
_SUBWORDS = 1 << PAIR | 1 << GRAM


@leaf
def weigh(tokens: Records, text_start: int, documents: int, c: np.float32, weights: Floats) -> int:
    """Give each token its unscaled weight. Return how many leading tokens stay unscaled."""
    fixed, rarest = 0, idf(documents, 0)
    for at, token in enumerate(tokens):
        weight = _EMPHASIS[token["kind"]]
        if token["kind"] in (FIELD, LENGTH):
            fixed += 1
        else:
            weight *= (_ONE + c * _log(token["count"])) * (rarest - _log(token["frequency"] + 1))
            weight *= _LEAD_EMPHASIS[np.uint8(token["start"] < text_start + _LEAD)]
            weight *= _NEW_EMPHASIS[np.uint8(token["frequency"] == 0)]
        weights[at] = weight
    return fixed


@leaf
def add_row(
    out: tuple[Vectors, Vectors], row: int, tokens: Records, weights: Floats, fixed: int, kinds: int
) -> None:
    """Write a row from the tokens whose kinds are bits of `kinds`, and one with subwords too."""
    plain, rich = out
    cell = scaled = np.uint64(plain.starts[row])
    rich_cell = rich_scaled = np.uint64(rich.starts[row])
    squares = rich_squares = _ZERO
    for at, token in enumerate(tokens):
        if at == fixed:
            scaled, rich_scaled, squares, rich_squares = cell, rich_cell, _ZERO, _ZERO
        weight, term = weights[at], token["term"]
        in_plain = np.uint64(kinds >> token["kind"] & 1)
        in_rich = np.uint64((kinds | _SUBWORDS) >> token["kind"] & 1)
        squares += weight * weight * np.float32(in_plain)
        rich_squares += weight * weight * np.float32(in_rich)
        plain.terms[cell], plain.values[cell] = term, weight
        rich.terms[rich_cell], rich.values[rich_cell] = term, weight
        cell += in_plain & np.uint64(term != UNKNOWN)
        rich_cell += in_rich & np.uint64(term != UNKNOWN)
    plain.starts[row + 1], rich.starts[row + 1] = cell, rich_cell
    if fixed < len(tokens):
        _divide(plain.values[scaled:cell], squares)
        _divide(rich.values[rich_scaled:rich_cell], rich_squares)


@leaf
def idf(documents: int, frequency: int) -> np.float32:
    return np.float32(_ONE + _log(documents + 1) - _log(frequency + 1))


@leaf
def _log(count: int) -> np.float32:
    return np.float32(_LOGS[np.uint64(count)] if count < len(_LOGS) else np.log(np.float32(count)))


@leaf
def _divide(values: Floats, squares: np.float32) -> None:
    scale = np.float32(1 / np.sqrt(squares))
    for cell in range(len(values)):
        values[cell] *= scale

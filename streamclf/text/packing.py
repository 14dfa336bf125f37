"""Packs documents into arrays for kernels, which read the arrays back as folded characters."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from streamclf.kernels.jit import Bytes, Indices, Ints, leaf
from streamclf.records import Document
from streamclf.text.encoded import EncodedTexts, stripped
from streamclf.text.fields import field_terms
from streamclf.text.normalizing import Pieces, normalized

CAPITAL_A, CAPITAL_Z = b"AZ"

_NO_PIECES = Pieces.of([])
_fields = attrgetter("fields")


class PackedText(NamedTuple):
    """The texts and fields of some documents."""

    texts: EncodedTexts
    """The texts as UTF-8. ASCII texts are read from here."""
    normalized: Pieces
    """The texts that are not ASCII, normalized, by row."""
    fields: Pieces
    """The fields' terms, end to end."""
    firsts: Ints
    """Row `r` has the terms of fields from `firsts[r]` up to `firsts[r + 1]`."""

    @property
    def loose_bound(self) -> int:
        """Return a bound like `longest`, but quicker to compute and usually far higher."""
        plain, folded = len(self.texts.content), len(self.normalized.code_points)
        return max(plain, folded) + len(self.fields.code_points)

    @property
    def longest(self) -> int:
        """Return an upper bound on the characters of any document."""
        lengths = self.texts.spans["length"], self.normalized.stops - self.normalized.starts
        text = max(each.max(initial=0) for each in lengths)
        return int(text + np.diff(np.append(0, self.fields.stops)[self.firsts]).max(initial=0))


def pack(documents: Sequence[Document], texts: EncodedTexts | None = None) -> PackedText:
    """Pack the documents' fields, with `texts` in place of the documents' own texts."""
    texts = texts or EncodedTexts.of(documents)
    terms: list[str] = []
    firsts = np.zeros(len(documents) + 1, np.int64)
    if any(map(_fields, documents)):
        for stop, document in enumerate(documents, 1):
            terms += field_terms(document.fields)
            firsts[stop] = len(terms)
    return PackedText(
        texts,
        _NO_PIECES if texts.all_ascii else normalized(texts),
        Pieces.of(terms) if terms else _NO_PIECES,
        firsts,
    )


def pack_normalized(texts: Pieces) -> PackedText:
    """Pack texts that are normalized already, and have no fields."""
    rows = len(texts.starts)
    return PackedText(EncodedTexts.blank(rows), texts, _NO_PIECES, np.zeros(rows + 1, np.int64))


@leaf
def size_of(packed: PackedText, row: int) -> int:
    """Return an upper bound on the row's characters."""
    span, texts, fields = packed.texts.spans[row], packed.normalized, packed.fields
    size = span["stop"] - span["start"] if span["ascii"] else texts.stops[row] - texts.starts[row]
    for piece in range(packed.firsts[row], packed.firsts[row + 1]):
        size += fields.stops[piece] - fields.starts[piece]
    return int(size)


@leaf
def read_text(packed: PackedText, row: int, characters: Indices) -> int:
    """Like `read_piece`, for a row's text."""
    if not packed.texts.spans[row]["ascii"]:
        return read_piece(packed.normalized, row, characters)
    start, stop = stripped(packed.texts, row)
    return _lower(packed.texts.content[start:stop], characters)


@leaf
def read_piece(pieces: Pieces, piece: int, characters: Indices) -> int:
    """Write out a piece's code points, with ASCII in lower case, as far as there is room.

    Returns the number of code points written.
    """
    return _lower(pieces.code_points[pieces.starts[piece] : pieces.stops[piece]], characters)


@leaf
def _lower(text: Bytes | Indices, characters: Indices) -> int:
    length = min(len(text), len(characters))
    for at in range(length):
        character = np.uint32(text[at])
        capital = (character >= CAPITAL_A) & (character <= CAPITAL_Z)
        characters[at] = character | np.uint32(32) * capital
    return length

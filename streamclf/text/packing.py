"""Packs documents into bytes that a kernel can read, and reads them back as folded characters."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from streamclf.kernels.jit import Bytes, Flags, Indices, Ints, leaf
from streamclf.records import Document
from streamclf.text.characters import normalize
from streamclf.text.fields import field_terms

CAPITAL_A, CAPITAL_Z = b"AZ"


class PackedText(NamedTuple):
    """A document is a piece for each term of its fields, and then one for its text."""

    content: Bytes
    edges: Ints
    """Piece `p` is `content[edges[p]:edges[p + 1]]`."""
    ascii: Flags
    """These have a byte a character, and the others are UTF-32. Most text so stays small."""
    firsts: Ints
    """Row `r` has the pieces from `firsts[r]` up to `firsts[r + 1]`."""

    @property
    def longest(self) -> int:
        """No document has more characters."""
        return int(np.diff(self.edges[self.firsts]).max(initial=0))


def pack(documents: Sequence[Document]) -> PackedText:
    pieces: list[str] = []
    firsts = [0]
    for document in documents:
        if document.fields:
            pieces += field_terms(document.fields)
        pieces.append(normalize(document.text))
        firsts.append(len(pieces))
    encoded = [
        piece.encode() if piece.isascii() else piece.encode("utf-32-le", "surrogatepass")
        for piece in pieces
    ]
    return PackedText(
        np.frombuffer(b"".join(encoded), np.uint8),
        np.array([0, *accumulate(map(len, encoded))], np.int64),
        np.frombuffer(bytes(map(str.isascii, pieces)), np.bool_),
        np.array(firsts, np.int64),
    )


@leaf
def read(pieces: PackedText, piece: int, characters: Indices) -> int:
    """Write out a piece's code points, with ASCII in lower case, as far as there is room.

    Returns how many were written.
    """
    content = pieces.content[pieces.edges[piece] : pieces.edges[piece + 1]]
    content = content[: len(characters) * (1 if pieces.ascii[piece] else 4)]
    if pieces.ascii[piece]:
        for at in range(len(content)):
            characters[at] = _lower(np.uint32(content[at]))
        return len(content)
    for at in range(len(content) // 4):
        point = content[4 * at] | content[4 * at + 1] << 8 | content[4 * at + 2] << 16
        characters[at] = _lower(np.uint32(point))
    return len(content) // 4


@leaf
def _lower(character: np.uint32) -> np.uint32:
    capital = (character >= CAPITAL_A) & (character <= CAPITAL_Z)
    return np.uint32(character | np.uint32(32) * capital)

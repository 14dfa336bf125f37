"""Packs documents into arrays that a kernel can read, and reads them back as folded characters.

Most texts are ASCII. Those are copied once, and kernels do the rest. Others are folded in Python.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from streamclf.kernels.byte_lanes import MASK_WIDTH
from streamclf.kernels.jit import Bytes, Indices, Ints, Records, leaf
from streamclf.records import Document
from streamclf.text.characters import normalize
from streamclf.text.fields import field_terms

CAPITAL_A, CAPITAL_Z = b"AZ"

_SPAN = np.dtype(
    [("start", "i8"), ("stop", "i8"), ("length", "i8"), ("ascii", "?"), ("shortened", "?")],
    align=True,
)
"""Where a text stands in the content. `length` is the characters that it had at first."""
_pack_span = struct.Struct("qqq??6x").pack
_PADDING = bytes(MASK_WIDTH)
_IS_SPACE = np.array([byte < 128 and chr(byte).isspace() for byte in range(256)])


class EncodedTexts(NamedTuple):
    """Texts in UTF-8, end to end. A kernel may shorten them in place."""

    content: Bytes
    """A mask's width of zeros follows the last."""
    spans: Records

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        encoded, spans, stop = [], bytearray(), 0
        for document in documents:
            text, start = document.text, stop
            is_ascii = text.isascii()
            utf8 = text.encode() if is_ascii else text.strip().encode("utf-8", "surrogatepass")
            encoded.append(utf8)
            stop += len(utf8)
            spans += _pack_span(start, stop, len(text), is_ascii, False)
        content = bytearray().join([*encoded, _PADDING])
        return cls(np.frombuffer(content, np.uint8), np.frombuffer(spans, _SPAN))

    def text(self, row: int) -> str:
        start, stop, *_ = self.spans.item(row)
        return str(self.content.data[start:stop], "utf-8", "surrogatepass")

    def put_into(self, documents: Sequence[Document]) -> list[Document]:
        """The documents that it was made of, with their texts as they are now."""
        found = list(documents)
        for row in self.spans["shortened"].nonzero()[0].tolist():
            found[row] = replace(found[row], text=self.text(row))
        return found


class PackedText(NamedTuple):
    """Some texts, and in pieces what Python has folded.

    A row has a piece for each term of its fields, and then one for its text unless that is ASCII.
    """

    texts: EncodedTexts
    code_points: Indices
    edges: Ints
    """Piece `p` is `code_points[edges[p]:edges[p + 1]]`."""
    firsts: Ints
    """Row `r` has the pieces from `firsts[r]` up to `firsts[r + 1]`."""

    @property
    def longest(self) -> int:
        """No document has more characters."""
        return int((self.texts.spans["length"] + np.diff(self.edges[self.firsts])).max(initial=0))


def pack(documents: Sequence[Document], texts: EncodedTexts | None = None) -> PackedText:
    """`texts` stand in for the documents' own."""
    texts = texts or EncodedTexts.of(documents)
    pieces: list[str] = []
    firsts = [0]
    for row, document in enumerate(documents):
        if document.fields:
            pieces += field_terms(document.fields)
        if not document.text.isascii():
            pieces.append(normalize(texts.text(row)))
        firsts.append(len(pieces))
    code_points, edges = _end_to_end(pieces) if pieces else _NO_PIECES
    return PackedText(texts, code_points, edges, np.array(firsts, np.int64))


def _end_to_end(pieces: list[str]) -> tuple[Indices, Ints]:
    code_points = np.frombuffer("".join(pieces).encode("utf-32-le", "surrogatepass"), np.uint32)
    return code_points, np.array([0, *accumulate(map(len, pieces))], np.int64)


_NO_PIECES = _end_to_end([])


@leaf
def size_of(packed: PackedText, row: int) -> int:
    """The row has at most so many characters."""
    span, edges, firsts = packed.texts.spans[row], packed.edges, packed.firsts
    plain = (span["stop"] - span["start"]) * span["ascii"]
    return int(plain + edges[firsts[row + 1]] - edges[firsts[row]])


@leaf
def field_pieces(packed: PackedText, row: int) -> tuple[int, int]:
    """The range of the pieces that are terms of the row's fields."""
    return packed.firsts[row], packed.firsts[row + 1] - (not packed.texts.spans[row]["ascii"])


@leaf
def read_text(packed: PackedText, row: int, characters: Indices) -> int:
    """As `read_piece`, for a row's text."""
    if not packed.texts.spans[row]["ascii"]:
        return read_piece(packed, packed.firsts[row + 1] - 1, characters)
    start, stop = stripped(packed.texts, row)
    return _lower(packed.texts.content[start:stop], characters)


@leaf
def read_piece(packed: PackedText, piece: int, characters: Indices) -> int:
    """Write out its code points, with ASCII in lower case, as far as there is room.

    Returns how many were written.
    """
    return _lower(packed.code_points[packed.edges[piece] : packed.edges[piece + 1]], characters)


@leaf
def stripped(texts: EncodedTexts, row: int) -> tuple[int, int]:
    """Where a row starts and stops without the white space around it."""
    start, stop = texts.spans[row]["start"], texts.spans[row]["stop"]
    while start < stop and _IS_SPACE[texts.content[start]]:
        start += 1
    while start < stop and _IS_SPACE[texts.content[stop - 1]]:
        stop -= 1
    return start, stop


@leaf
def _lower(text: Bytes | Indices, characters: Indices) -> int:
    length = min(len(text), len(characters))
    for at in range(length):
        character = np.uint32(text[at])
        capital = (character >= CAPITAL_A) & (character <= CAPITAL_Z)
        characters[at] = character | np.uint32(32) * capital
    return length

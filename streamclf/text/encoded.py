"""A block's texts as one array of UTF-8, for kernels."""

import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from streamclf.kernels.byte_lanes import MASK_WIDTH
from streamclf.kernels.jit import Bytes, Records, leaf
from streamclf.records import Document

_SPAN = np.dtype(
    [("start", "i8"), ("stop", "i8"), ("length", "i8"), ("ascii", "?"), ("shortened", "?")],
    align=True,
)
"""A text's place in the content. `length` is the text's original number of characters."""
_pack_span = struct.Struct("qqq?7x").pack
_PADDING = bytes(MASK_WIDTH)
_SPACES = np.array([chr(point).isspace() for point in range(128)])


class EncodedTexts(NamedTuple):
    """Texts end to end. A kernel may shorten them in place."""

    content: Bytes
    """The texts' bytes, followed by a mask's width of zeros."""
    spans: Records
    all_ascii: bool

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        texts = [each.text for each in documents]
        is_ascii = list(map(str.isascii, texts))
        if all_ascii := all(is_ascii):
            encoded = list(map(str.encode, texts))
        else:  # Kernels strip only ASCII spaces.
            bare = (each if each.isascii() else each.strip() for each in texts)
            encoded = [each.encode("utf-8", "surrogatepass") for each in bare]
        edges = [0, *accumulate(map(len, encoded))]
        spans = bytearray().join(map(_pack_span, edges, edges[1:], map(len, texts), is_ascii))
        content = bytearray().join([*encoded, _PADDING])
        return cls(np.frombuffer(content, np.uint8), np.frombuffer(spans, _SPAN), all_ascii)

    @classmethod
    def blank(cls, rows: int) -> Self:
        """Rows with no bytes, none of them marked as ASCII."""
        return cls(np.zeros(MASK_WIDTH, np.uint8), np.zeros(rows, _SPAN), False)

    def text(self, row: int) -> str:
        start, stop, *_ = self.spans.item(row)
        return str(self.content.data[start:stop], "utf-8", "surrogatepass")

    def put_into(self, documents: Sequence[Document]) -> list[Document]:
        """Return the documents, with their texts replaced by the current content."""
        found = list(documents)
        for row in self.spans["shortened"].nonzero()[0].tolist():
            found[row] = replace(found[row], text=self.text(row))
        return found


@leaf
def stripped(texts: EncodedTexts, row: int) -> tuple[int, int]:
    """Return a row's start and stop, without surrounding white space."""
    start, stop = texts.spans[row]["start"], texts.spans[row]["stop"]
    while start < stop and is_ascii_space(texts.content[start]):
        start += 1
    while start < stop and is_ascii_space(texts.content[stop - 1]):
        stop -= 1
    return start, stop


@leaf
def is_ascii_space(point: int) -> bool:
    return bool(point < len(_SPACES) and _SPACES[point])


@leaf
def decode(content: Bytes, at: int) -> tuple[int, int]:
    """Return the code point that starts at `at`, and the place of the next code point."""
    point = int(np.int64(content[at]))
    if point < 0x80:
        return point, at + 1
    more = 1 + (point >= 0xE0) + (point >= 0xF0)
    point &= 0x3F >> more
    for step in range(1, more + 1):
        point = point << 6 | content[at + step] & 0x3F
    return point, at + more + 1

"""Normalizes the texts that are not ASCII, as `normalize` does but many times faster.

Most characters have one normal form wherever they stand, so a kernel looks those up, in a table
that fills as they come. A text with any other, such as a combining mark, is left to `normalize`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.arrays import with_room
from streamclf.kernels.jit import Indices, Ints, leaf
from streamclf.text.characters import fixed_form, normalize
from streamclf.text.encoded import EncodedTexts, decode, is_ascii_space

_LONGEST_FORM, _BITS = 3, 20
_UNSEEN, _EMPTY, _IRREGULAR = 0, 1, -1
_FORMS = np.zeros(0x20000, np.int64)
"""By code point, the code points of its form: the first in the lowest bits, and `_EMPTY` on top.

A form takes one write, so threads may share the table.
"""


class Pieces(NamedTuple):
    """Strings end to end. Piece `p` is `code_points[edges[p]:edges[p + 1]]`."""

    code_points: Indices
    edges: Ints

    @classmethod
    def of(cls, strings: Sequence[str]) -> Self:
        edges = np.array([0, *accumulate(map(len, strings))], np.int64)
        return cls(_code_points("".join(strings)).copy(), edges)


def normalized(texts: EncodedTexts) -> Pieces:
    """A piece for each row. It is empty if the text is ASCII."""
    rows, room = len(texts.spans), len(texts.content)
    out, edges, row = np.empty(room, np.uint32), np.zeros(rows + 1, np.int64), 0
    while True:
        row, unseen = _look_up(_FORMS, texts, row, out, edges)
        if row == rows:
            return Pieces(out, edges)
        text, start = texts.text(row), edges.item(row)
        if unseen:
            _add_forms(text)
            continue
        points, row = _code_points(normalize(text)), row + 1
        edges[row] = stop = start + len(points)
        out = with_room(out, stop + room - texts.spans["stop"][row - 1], start)
        out[start:stop] = points


def _code_points(text: str) -> Indices:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _add_forms(text: str) -> None:
    points = _code_points(text)
    points = points[points < len(_FORMS)]
    for point in set(points[_FORMS[points] == _UNSEEN].tolist()):
        _FORMS[point] = _packed_form(chr(point))


def _packed_form(character: str) -> int:
    """No form is longer than the character's UTF-8, so the texts' bytes bound the room."""
    form = fixed_form(character)
    room = min(_LONGEST_FORM, len(character.encode("utf-8", "surrogatepass")))
    if form is None or len(form) > room or (form.isspace() and not form.isascii()):
        return _IRREGULAR
    packed = _EMPTY
    for each in reversed(form):
        packed = packed << _BITS | ord(each)
    return packed


@leaf
def _look_up(
    forms: Ints, texts: EncodedTexts, first: int, out: Indices, edges: Ints
) -> tuple[int, bool]:
    """Go on from a row. Returns the first that it cannot do, and whether for lack of a form."""
    for row in range(first, len(texts.spans)):
        span, start = texts.spans[row], edges[row]
        at, stop = span["stop"] if span["ascii"] else span["start"], start
        while at < span["stop"]:
            point, at = decode(texts.content, at)
            form = forms[point] if point < len(forms) else _IRREGULAR
            if form < _EMPTY:
                return row, form == _UNSEEN
            while form > _EMPTY:
                out[stop] = point = form & (1 << _BITS) - 1
                stop += stop > start or not is_ascii_space(point)
                form >>= _BITS
        while stop > start and is_ascii_space(out[stop - 1]):
            stop -= 1
        edges[row + 1] = stop
    return len(texts.spans), False

"""Normalizes the texts that are not ASCII, as `normalize` does but many times faster.

Most characters have one normal form wherever they stand, so a kernel looks the forms up, in a table
that fills as characters come. A text with any other character, such as a combining mark, is left to
`normalize`.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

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
    """Strings in one array. Piece `p` is `code_points[starts[p]:stops[p]]`."""

    code_points: Indices
    starts: Ints
    stops: Ints

    @classmethod
    def of(cls, strings: Sequence[str]) -> Self:
        edges = np.array([0, *accumulate(map(len, strings))], np.int64)
        return cls(_code_points("".join(strings)).copy(), edges[:-1], edges[1:])


def normalized(texts: EncodedTexts) -> Pieces:
    """Return a normalized piece for each row. An ASCII text gets an empty piece."""
    starts, stops, left = np.empty((3, len(texts.spans)), np.int64)
    pieces = Pieces(np.empty(len(texts.content), np.uint32), starts, stops)
    count, any_unseen = _look_up(_FORMS, texts, pieces, left)
    if not count:
        return pieces
    others = list(map(texts.text, left[:count].tolist()))
    if any_unseen:
        _add_forms("".join(others))
        return normalized(texts)
    rest, used = Pieces.of(list(map(normalize, others))), stops.item(-1)
    starts[left[:count]], stops[left[:count]] = rest.starts + used, rest.stops + used
    return Pieces(np.concatenate([pieces.code_points[:used], rest.code_points]), starts, stops)


def _code_points(text: str) -> Indices:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _add_forms(text: str) -> None:
    points = _code_points(text)
    points = points[points < len(_FORMS)]
    for point in set(points[_FORMS[points] == _UNSEEN].tolist()):
        _FORMS[point] = _packed_form(chr(point))


def _packed_form(character: str) -> int:
    """Pack a character's normal form, which is never longer than the character's UTF-8."""
    form = fixed_form(character)
    room = min(_LONGEST_FORM, len(character.encode("utf-8", "surrogatepass")))
    if form is None or len(form) > room or (form.isspace() and not form.isascii()):
        return _IRREGULAR
    packed = _EMPTY
    for each in reversed(form):
        packed = packed << _BITS | ord(each)
    return packed


@leaf
def _look_up(forms: Ints, texts: EncodedTexts, out: Pieces, left: Ints) -> tuple[int, bool]:
    """Normalize rows by table. Rows that need `normalize` stay empty, and are listed in `left`.

    Returns the number of such rows, and whether any has a character that the table lacks.
    """
    points, stop, count, any_unseen = out.code_points, 0, 0, False
    for row, span in enumerate(texts.spans):
        at, start = span["stop"] if span["ascii"] else span["start"], stop
        while at < span["stop"]:
            point, at = decode(texts.content, at)
            form = forms[point] if point < len(forms) else _IRREGULAR
            if form < _EMPTY:
                left[count], count, stop = row, count + 1, start
                any_unseen |= form == _UNSEEN
                break
            while form > _EMPTY:
                points[stop] = point = form & (1 << _BITS) - 1
                stop += stop > start or not is_ascii_space(point)
                form >>= _BITS
        while stop > start and is_ascii_space(points[stop - 1]):
            stop -= 1
        out.starts[row], out.stops[row] = start, stop
    return count, any_unseen

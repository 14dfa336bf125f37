"""Finds the few places in a batch of texts where a card number or an IBAN may start."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamclf.kernels.byte_lanes import MASK_WIDTH, between, lowest_bit
from streamclf.kernels.jit import Bytes, Ints, kernel, leaf
from streamclf.messages.masking.accounts import (
    INVISIBLES,
    LAYOUTS,
    LONGEST_GAP,
    LONGEST_TAG,
    SEPARATORS,
    SHORTEST_CARD,
    SHORTEST_IBAN,
)
from streamclf.text.encoded import decode

_OTHER, _DIGIT, _LETTER, _SEPARATOR, _INVISIBLE, _MARKUP = range(6)
_FEWEST_IBAN_DIGITS = 8
_CUTS = sum(1 << digits for digits in set().union(*LAYOUTS))
_FIRST_DIGITS = tuple(b"28")
"""A card's number starts with a digit from 2 to 8."""
_PADDING = 4
_END = b"\x01" * _PADDING
"""Stands before and after each text."""
_SPACE, _TAG_START, _TAG_END, _ENTITY_END = b" <>;"


def _kinds() -> Bytes:
    kinds = np.zeros(0x110000, np.uint8)
    kinds[: 1 << 16] = np.strings.isdecimal(np.arange(1 << 16, dtype=np.uint32).view("U1"))
    letters = "abcdefghijklmnopqrstuvwxyz"
    sets = letters + letters.upper(), SEPARATORS, INVISIBLES, "<&"
    for kind, characters in enumerate(sets, _LETTER):
        kinds[list(map(ord, characters))] = kind
    return kinds


_KINDS = _kinds()


def account_starts(texts: Sequence[str]) -> Iterator[tuple[int, str, int]]:
    """Yield a text's index, "card" or "iban", and the character at which that may start."""
    try:
        encoded = list(map(str.encode, texts))
    except UnicodeEncodeError:
        encoded = [text.encode(errors="surrogatepass") for text in texts]
    lengths = np.fromiter(map(len, encoded), np.int64, len(texts))
    content = np.frombuffer(_END.join([b"", *encoded, bytes(MASK_WIDTH)]), np.uint8)
    found = np.empty((64 + len(texts), 3), np.int64)
    while (count := _scan(content, lengths, _KINDS, found)) > len(found):
        found = np.empty((count, 3), np.int64)
    for row, is_iban, start in found[:count]:
        yield int(row), "iban" if is_iban else "card", int(start)


@kernel
def _scan(content: Bytes, lengths: Ints, kinds: Bytes, found: Ints) -> int:
    """Fill in `found` as far as it has room. Returns the number of candidates."""
    count = stop = 0
    for row in range(len(lengths)):
        at = counted = stop + _PADDING
        stop, characters = at + lengths[row], 0
        while at < stop:
            # The first bytes of ASCII digits, of Arabic and Indic ones, and of full-width ones.
            mask = between(content, at, 0x30, 0x39) | between(content, at, 0xD9, 0xE0)
            skipped = lowest_bit(mask | between(content, at, 0xEF, 0xEF))
            first = at = at + skipped
            if skipped == MASK_WIDTH or at >= stop:
                continue
            point, at = decode(content, at)
            if kinds[point] != _DIGIT:
                continue
            while kinds[decode(content, at)[0]] == _DIGIT:
                at = decode(content, at)[1]
            may_be_card = point >= 0x80 or _FIRST_DIGITS[0] <= point <= _FIRST_DIGITS[1]
            for is_iban in range(1, -1, -1):
                start = _country_before(content, first, kinds) if is_iban else first * may_be_card
                if start and _has_groups(content, start, stop, kinds, is_iban):
                    while counted < start:
                        characters += content[counted] & 0xC0 != 0x80
                        counted += 1
                    if count < len(found):
                        found[count, 0], found[count, 1], found[count, 2] = row, is_iban, characters
                    count += 1
    return count


@leaf
def _country_before(content: Bytes, at: int, kinds: Bytes) -> int:
    """Where a country's code starts, if check digits at `at` follow one. Otherwise 0."""
    is_apart = content[at - 1] == _SPACE
    start = at - 3 if is_apart else at - 2
    first, second, before = content[start], content[start + 1], content[start - 1]
    if (first | second) >= (0x60 if is_apart else 0x80):  # Only capitals may stand apart.
        return 0
    is_word = before >= 0x80 or (kinds[before] != _LETTER and kinds[before] != _DIGIT)
    is_code = kinds[first] == _LETTER and kinds[second] == _LETTER
    return start if is_word and is_code and kinds[content[at + 1]] == _DIGIT else 0


@leaf
def _has_groups(content: Bytes, at: int, stop: int, kinds: Bytes, is_iban: int) -> bool:
    """Whether enough digits follow, with only such gaps between them as a number may have."""
    digits = letters = group = gap = 0
    while at < stop and gap <= LONGEST_GAP and letters <= 24 * is_iban:
        point, at = decode(content, at)
        kind, gap = kinds[point], gap + 1
        if kind == _DIGIT:
            digits, group, gap = digits + 1, group + 1, 0
        elif kind == _LETTER:
            letters, gap = letters + 1, 0
        elif kind == _OTHER:
            return False
        elif kind == _SEPARATOR:
            if not is_iban and (not _CUTS >> digits & 1 or 0 < group < 3):
                return False
            group = 0
        elif kind == _MARKUP:
            end = _TAG_END if point == _TAG_START else _ENTITY_END
            limit = min(stop, at + 2 * LONGEST_TAG)
            while at < limit and content[at] != end:
                at += 1
            if at == limit:
                return False
            at += 1
        if is_iban and digits >= _FEWEST_IBAN_DIGITS and digits + letters >= SHORTEST_IBAN:
            return True
        if digits >= SHORTEST_CARD and not is_iban:
            return True
    return False

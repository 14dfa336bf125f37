"""Finds e-mail addresses and phone numbers."""

import re
from collections.abc import Iterator

from streamclf.messages.masking.accounts import Span

# Not `\w`: Chinese and Japanese put no space between an address and the next word.
_LETTERS = r"a-zA-Z\xc0-\xd6\xd8-\xf6\xf8-\u052f"
_LOCAL_PART = re.compile(rf"[{_LETTERS}0-9_][{_LETTERS}0-9_.%+'=-]*+\Z")
_LONGEST_LOCAL_PART = 64
DOMAIN = re.compile(
    rf"(?:@|\uff20|&#0?64;|%40)(?:[{_LETTERS}0-9-]{{1,63}}+\.){{1,8}}[{_LETTERS}]{{2,63}}"
)

_WITH_A_ZERO = "GB", "DE", "FR", "IN", "CN", "JP", "BR", "IT", "NL", "AU"
_WITHOUT = "US", "IN", "CN", "BR", "ES", "IT"
"""A number without a country code is read as one of these countries would write it."""
DIGITS = re.compile(r"\d(?:(?:[ \xa0\u202f()./\u2010-\u2013-]|&nbsp;){0,3}\d){7,40}")
_OPENING = re.compile(r"(?:\((?=\+?\d{1,5}\)))?[+\uff0b]?\d")
_GLUED = re.compile(r"(?<=[a-zA-Z_])(?<!(?i:tel|fax))\d")
"""Digits that go on from a word are part of a name or a code."""
_MOST_DIGITS = 15
_HARD_SPACE, _CHARACTER = re.compile("&nbsp;|\u202f"), re.compile("&nbsp;|.")
_DATE_OR_AMOUNT = re.compile(
    r"\b(?:(?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d|[0-3]?\d([./-])[0-3]?\d\2(?:19|20)\d\d)\b"
    r"|^[1-9]\d{0,2}(?:\.\d{3})+$|^\d+\.\d+$|^\d{1,3}(?:\.\d{1,3}){3}$"
)
_CUE = re.compile(r"(?i)(?:call|phone|\btel|mobil|\bcell|\bfax|whatsapp|电话|電話|手机)[^\d\]]*\Z")
_LONGEST_CUE = 30


def emails_at(text: str, at: int) -> Iterator[Span]:
    """Yield the address whose `DOMAIN` starts at `at`."""
    domain = DOMAIN.match(text, at)
    if domain and (local := _LOCAL_PART.search(text, max(0, at - _LONGEST_LOCAL_PART), at)):
        yield local.start(), domain.end()


def phones_at(text: str, at: int) -> Iterator[Span]:
    """Yield the valid numbers among the `DIGITS` that start at `at`.

    A bare run of digits is more often an order's number, unless a 0 or a word such as "call" leads.
    """
    from phonenumbers import Leniency, PhoneNumberMatcher  # Imported late: few ask for it.

    digits = DIGITS.match(text, at)
    assert digits
    start = next(
        each
        for each in range(max(0, at - 2), at + 1)
        if (opening := _OPENING.match(text, each)) and opening.end() == at + 1
    )
    whole = text[start : digits.end()]
    if _GLUED.match(text, start) or (whole.isdecimal() and len(whole) > _MOST_DIGITS):
        return
    written = _DATE_OR_AMOUNT.sub(lambda other: ";" * len(other[0]), _HARD_SPACE.sub(" ", whole))
    has_code, has_zero = "+" in whole or "\uff0b" in whole, text[at] == "0"
    is_sure = has_code or has_zero or _CUE.search(text, max(0, at - _LONGEST_CUE), at)
    if (written.isdecimal() and not is_sure) or not DIGITS.search(written):
        return
    leniency = Leniency.VALID if is_sure else Leniency.STRICT_GROUPING
    places = [*(start + each.start() for each in _CHARACTER.finditer(whole)), digits.end()]
    for region in ("US",) if has_code else _WITH_A_ZERO if has_zero else _WITHOUT:
        valid = PhoneNumberMatcher(written, region, leniency)
        matches = (each for each in valid if is_sure or not each.raw_string.isdecimal())
        yield from (spans := [(places[each.start], places[each.end]) for each in matches])
        if spans == [(start, digits.end())]:
            return

"""Checks the layout and checksum of a card number or an IBAN, in plain text and in HTML."""

import re
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

SEPARATORS = (
    " \t\r\n.-_/+>"  # A quoted mail has ">" after each line break.
    "\xa0\xb7\u2002\u2003\u2007\u2009\u200a\u202f\u3000\u2010\u2011\u2012\u2013\u2014\u2212\uff0d"
    "\udca0"  # Latin-1's no-break space, in bytes that were read as UTF-8.
)
INVISIBLES = "\0\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
LONGEST_GAP, LONGEST_TAG = 24, 400
"""The most separators or tags between two groups, and the most characters in a tag."""
SHORTEST_CARD, _LONGEST_CARD = 13, 19
SHORTEST_IBAN, _LONGEST_IBAN = 15, 34

_TAG = rf"<[/a-zA-Z][^<>]{{0,{LONGEST_TAG}}}+>"
_ENTITY = r"&(?:#\w{1,6}|[a-z]{0,7}(?:sp|dash|hyphen|minus|shy|middot|zwn?j));"
_GAP = rf"(?>(?:[{re.escape(SEPARATORS + INVISIBLES)}]|{_TAG}|{_ENTITY}){{1,{LONGEST_GAP}}})"
_UNSEEN = re.compile(rf"(?:[{INVISIBLES}]|</?(?i:a|b|i|u|em|font|span|strong|wbr)\b[^>]*+>)+")
"""A gap that a reader does not see, and which may therefore stand anywhere in a number."""

_NEXT_DIGITS = re.compile(rf"({_GAP})?(\d{{1,{_LONGEST_CARD}}}+)(?!\d)")
_NEXT_GROUP = re.compile(rf"({_GAP})?([a-zA-Z0-9]{{1,{_LONGEST_IBAN}}}+)(?![a-zA-Z0-9])")
_NO_CARD = re.compile(
    r"(?:(?<=\d[.a-f])|(?<=\d[a-f]{2}))\d{13}|\d{13,19}+[a-f]{1,3}\d|\d{8}[^\d ]{1,2}\d{8}"
)
"""A fraction's digits, a part of a hexadecimal number, or two numbers of a path or a column."""
_NETWORKS = re.compile(
    r"4\d{12}|3[47]\d{13}|3[0689]\d{12}|62\d{15,16}"
    r"|(?:2[2-7]|3[05689]|[4-6]\d|8[12])\d{14}(?:\d{3})?"
)
"""The first digits and the lengths that card networks issue."""
LAYOUTS = {4, 8, 12, 16}, {4, 10}, {4, 7, 10}, {6}
"""The numbers of digits after which a card number is divided."""


def cards_at(text: str, start: int) -> Iterator[Span]:
    """Yield each span from `start` that is a card's number."""
    if _NO_CARD.match(text, start):
        return
    digits, cuts = "", set()
    for group in _groups(_NEXT_DIGITS, text, start):
        if group[1] and not _UNSEEN.fullmatch(group[1]):
            cuts.add(len(digits))
        digits += f"{int(group[2]):0{len(group[2])}}"  # Digits of any script become ASCII.
        if len(digits) > _LONGEST_CARD or not any(map(cuts.issubset, LAYOUTS)):
            return
        if _NETWORKS.fullmatch(digits):
            from stdnum import luhn  # Imported late: most streams never get here.

            if luhn.is_valid(digits):
                yield start, group.end()


def ibans_at(text: str, start: int) -> Iterator[Span]:
    if not _has_ibans(text[start : start + 2].upper()):
        return
    from stdnum import iban

    number = ""
    for group in _groups(_NEXT_GROUP, text, start):
        if len(number := number + group[2]) > _LONGEST_IBAN:
            return
        if len(number) >= SHORTEST_IBAN and iban.is_valid(number, check_country=False):
            yield start, group.end()


@cache
def _has_ibans(country: str) -> bool:
    from stdnum import numdb

    return bool(numdb.get("iban").info(country)[0][1])


def _groups(pattern: re.Pattern[str], text: str, at: int) -> Iterator[re.Match[str]]:
    while group := pattern.match(text, at):
        yield group
        at = group.end()

"""Puts placeholders in texts, in records, and in the bytes of messages."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import compress, islice
from operator import attrgetter
from typing import Any

import msgspec

from streamclf.messages.masking.accounts import Span, cards_at, ibans_at
from streamclf.messages.masking.candidates import account_starts
from streamclf.messages.masking.contacts import DIGITS, DOMAIN, emails_at, phones_at
from streamclf.records import Document, Label, Record, Rejected

_CHECKS: dict[str, Callable[[str, int], Iterator[Span]]] = {
    "card": cards_at,
    "iban": ibans_at,
    "email": emails_at,
    "phone": phones_at,
}
_CONTACTS = {"email": DOMAIN, "phone": DIGITS}
_MOST_CANDIDATES = 5000
"""In one text. The rest of such a text is masked unchecked, so that it holds up no stream."""
_LEAST_CARD, _SHORTEST = 10**12, 8

_DIGIT = re.compile(r"\d")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*"?|-?\d[\d.eE+-]*+', re.DOTALL)
_SHORTENED = re.compile(r"""(['"])(?:(?!\1).){0,20}\.\.\.(?:(?!\1).){0,20}\1""")
"""A value as `reprlib` quotes it. Its two ends may hold most of a number."""
_CARRIERS = {Document, Label}

_text, _fields, _metadata = map(attrgetter, ("text", "fields", "metadata"))


class Masker:
    """Masks the kinds that `--mask` names. Masking a second time changes nothing."""

    def __init__(self, kinds: Collection[str]) -> None:
        self._kinds = _CHECKS.keys() & kinds
        self._contacts = [(kind, each) for kind, each in _CONTACTS.items() if kind in kinds]

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def text(self, text: str) -> str:
        if not (self._contacts or _DIGIT.search(text)):
            return text
        return self.changed([text]).get(0, text)

    def changed(self, texts: Sequence[str]) -> dict[int, str]:
        """The masked form of each text that holds anything to mask, by index."""
        masked = {
            row: text
            for row, candidates in self._candidates(texts).items()
            if (text := _masked(texts[row], candidates)) is not None
        }
        if masked:  # A placeholder may have set a neighbouring number apart.
            rows, again = list(masked), self.changed(list(masked.values()))
            masked |= {rows[at]: text for at, text in again.items()}
        return masked

    def apply(self, records: Sequence[Record]) -> None:
        """Mask the records in place: their texts, fields and metadata, but no id and no label."""
        if not self:
            return
        carriers: Sequence[Any] = records
        if not _CARRIERS.issuperset(map(type, records)):
            carriers = [each for each in records if type(each) in _CARRIERS]
            for rejected in (each for each in records if isinstance(each, Rejected)):
                rejected.cause, rejected.raw = self._rejection(rejected)
        self.apply_to(carriers)

    def apply_to(self, carriers: Sequence[Any]) -> list[int]:
        """Mask whatever has `text`, `fields` and `metadata`. Returns the indices that changed."""
        changed = set()
        for at, text in self.changed([_text(each) or "" for each in carriers]).items():
            carriers[at].text = text
            changed.add(at)
        for name, pairs_of in (("fields", _fields), ("metadata", _metadata)):
            places = [
                (at, place, value if isinstance(value, str) else f"{value:.0f}")
                for at in compress(range(len(carriers)), map(pairs_of, carriers))
                for place, (_, value) in enumerate(pairs_of(carriers[at]))
                if isinstance(value, str) or (value >= _LEAST_CARD and value % 1 == 0)
            ]
            for index, text in self.changed([each[2] for each in places]).items() if places else ():
                at, place, _ = places[index]
                pairs = list(pairs_of(carriers[at]))
                pairs[place] = pairs[place][0], text
                setattr(carriers[at], name, tuple(pairs))
                changed.add(at)
        return sorted(changed)

    def raw(self, raw: bytes) -> bytes:
        """Mask bytes in any format. JSON stays JSON."""
        if not self:
            return raw
        text = raw.decode(errors="surrogateescape")
        if _is_json(raw):
            return self._in_json(text).encode(errors="surrogateescape")
        # A line of JSON that is cut or broken still has its escapes.
        text = self._in_json(text) if "\\" in text else text
        return self.text(text).encode(errors="surrogateescape")

    def _candidates(self, texts: Sequence[str]) -> dict[int, list[tuple[int, str]]]:
        """The places in each text that are worth checking, each with its kind."""
        found: dict[int, list[tuple[int, str]]] = defaultdict(list)
        if len(self._kinds) > len(self._contacts):
            for row, kind, start in account_starts(texts):
                if kind in self._kinds and len(found[row]) <= _MOST_CANDIDATES:
                    found[row].append((start, kind))
        for kind, pattern in self._contacts:
            for row, text in enumerate(texts):
                for each in islice(pattern.finditer(text), _MOST_CANDIDATES + 1):
                    found[row].append((each.start(), kind))
        return found

    def _in_json(self, text: str) -> str:
        """Mask each string as it reads without its escapes, and each number as a string."""
        tokens = [each for each in _STRING_OR_NUMBER.finditer(text) if len(each[0]) >= _SHORTEST]
        parts: list[str] = []
        at = 0
        for index, value in sorted(self.changed([_value(each[0]) for each in tokens]).items()):
            parts += text[at : tokens[index].start()], json.dumps(value)
            at = tokens[index].end()
        return "".join([*parts, text[at:]])

    def _rejection(self, rejected: Rejected) -> tuple[str, bytes]:
        cause = _SHORTENED.sub(
            lambda value: "'...'" if _DIGIT.search(value[0]) or self._contacts else value[0],
            rejected.cause,
        )
        return self.text(cause), self.raw(rejected.raw)


def _masked(text: str, candidates: list[tuple[int, str]]) -> str | None:
    """None if no candidate passes its check. Spans that overlap get one placeholder."""
    candidates.sort()
    spans = [(at, len(text), kind) for at, kind in candidates[_MOST_CANDIDATES:][:1]]
    for at, kind in candidates[:_MOST_CANDIDATES]:
        spans += [(*span, kind) for span in _CHECKS[kind](text, at)]
    parts: list[str] = []
    done = 0
    for start, stop, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            parts += text[done:start], f"[{kind}]"
        done = max(done, stop)
    return "".join([*parts, text[done:]]) if parts else None


def _is_json(raw: bytes) -> bool:
    try:
        msgspec.json.decode(raw, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _value(token: str) -> str:
    """The text of a JSON string, even of one that was cut short."""
    if not token.startswith('"'):
        return token
    try:
        return str(json.loads(token if token[1:].endswith('"') else f'{token}"', strict=False))
    except ValueError:
        return token.strip('"')

"""Finds kept documents by id or words, and narrows them by class, labeller, reason and time."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from streamclf.examples.entries import Entry
from streamclf.messages import MAX_ID_LENGTH, MAX_LABEL_LENGTH
from streamclf.records import Labels, ReviewReason
from streamclf.reviewing.documents import (
    UNNAMED,
    GivenLabel,
    history_of,
    labeller,
    review_reason,
    shown_text,
    stored_answer,
)
from streamclf.reviewing.scan import Condition, StoreScan, any_of, mentions

_MOST_FILTERED_WORDS = 4
_SHORTEST_PLAIN_PART = 3
_EXCERPT, _BEFORE_MATCH = 200, 40

Name = Annotated[str, Meta(max_length=MAX_LABEL_LENGTH, pattern=r"\S")]


class Query(Struct, kw_only=True):
    """A document must meet every part that is given."""

    words: Annotated[str, Meta(max_length=MAX_ID_LENGTH)] = ""
    """An id, or words and "quoted phrases" that all occur in the text or the fields."""
    label: Name | None = None
    """Its label, or while it has none, the answer that it was given."""
    by: Name | None = None
    """Someone who has labelled it, even if another label came later."""
    waiting: ReviewReason | Literal["any"] | None = None
    """It has no label, and was marked for this reason."""
    since: float | None = None
    until: float | None = None
    """When it was last labelled, by `by` if given. With no label, when it began to wait."""


class Hit(Struct):
    """A document that a search found."""

    id: str
    excerpt: str
    history: list[GivenLabel]
    answer: Labels | None
    reason: ReviewReason | None
    time: float


class Search:
    """SQL picks a superset of the matches from the stored bytes, and Python then checks each."""

    def __init__(self, scan: StoreScan, query: Query) -> None:
        self._scan, self._query = scan, query
        quoted = re.findall(r'"([^"]*)"|(\S+)', _folded(query.words))
        self._phrases = [words for each in quoted if (words := "".join(each).strip())]
        self._conditions = self._superset()
        self.hits: list[Hit] = []

    def find_id(self) -> None:
        """An id is found whatever the other parts of the query say."""
        ids = dict.fromkeys([self._query.words, self._query.words.strip()])
        self.hits += (self._hit(each, shown_text(each)) for each in self._scan.with_ids([*ids]))

    def steps(self, before: int) -> Iterator[int]:
        """Add to the hits. After each short step, yield the number before which to go on."""
        for entries, rest in self._scan.matching(before, self._conditions):
            for entry in filter(self._passes_filters, entries):
                if self._has_phrases(entry, text := shown_text(entry)):
                    self.hits.append(self._hit(entry, text))
            yield rest

    def _has_phrases(self, entry: Entry, text: str) -> bool:
        searched = _folded(" ".join([text, *(str(value) for _, value in entry.fields)]))
        return all(each in searched for each in self._phrases)

    def _superset(self) -> list[Condition]:
        query, scan = self._query, self._scan
        conditions = []
        if query.waiting:
            conditions.append(Condition("NOT example"))
        if query.waiting not in (None, "any", "unsure"):
            conditions.append(mentions([query.waiting]))
        if query.by not in (None, UNNAMED):
            conditions.append(mentions([query.by]))
        if query.label:
            earlier = [old for old, new in scan.renamed.items() if new == query.label]
            conditions.append(mentions([query.label, *earlier]))
        latest = "coalesce(labelled_at, arrival + ?)"
        if query.since is not None:
            conditions.append(Condition(f"{latest} >= ?", [scan.clock_offset, query.since]))
        if query.until is not None and not query.by:
            conditions.append(Condition(f"{latest} < ?", [scan.clock_offset, query.until]))
        words = sorted(" ".join(self._phrases).split(), key=len, reverse=True)
        return [*conditions, *map(_may_have, words[:_MOST_FILTERED_WORDS])]

    def _passes_filters(self, entry: Entry) -> bool:
        query = self._query
        labels = self._answer(entry) if entry.labels is None else entry.labels
        if entry.id == query.words.strip():  # It was the first hit.
            return False
        if query.label and query.label not in (labels or ()):
            return False
        if query.waiting and (entry.history or query.waiting not in ("any", review_reason(entry))):
            return False
        if query.by and query.by not in map(labeller, entry.history):
            return False
        since = -math.inf if query.since is None else query.since
        return since <= self._time(entry) < (math.inf if query.until is None else query.until)

    def _time(self, entry: Entry) -> float:
        times = (each.time for each in entry.history if self._query.by in (None, labeller(each)))
        return max(times, default=entry.arrival + self._scan.clock_offset)

    def _answer(self, entry: Entry) -> Labels | None:
        if not (served := stored_answer(entry)) or served.chosen is None:
            return None
        return tuple(self._scan.renamed.get(name, name) for name in served.chosen)

    def _hit(self, entry: Entry, text: str) -> Hit:
        text = " ".join(text.split())
        found = re.search("|".join(map(re.escape, self._phrases)), text, re.IGNORECASE)
        start = found.start() - _BEFORE_MATCH if found and found.end() > _EXCERPT else 0
        start = max(0, start)
        excerpt = "…" * (start > 0) + text[start : start + _EXCERPT]
        excerpt += "…" * (len(text) > start + _EXCERPT)
        answer, reason = self._answer(entry), review_reason(entry)
        return Hit(entry.id, excerpt, history_of(entry), answer, reason, self._time(entry))


def _folded(text: str) -> str:
    """In lower case, with one form of each letter, apostrophe and space."""
    composed = unicodedata.normalize("NFC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(composed.lower().split())


def _may_have(word: str) -> Condition:
    """True of every stored text that has this word, in any case and however HTML spells it."""
    plain = max(re.findall("[a-z0-9]+", word), key=len, default="")
    if plain and (len(plain) >= _SHORTEST_PLAIN_PART or word.isascii()):
        return Condition("instr(CAST(lower(content) AS BLOB), ?)", [plain.encode()])
    # SQLite knows the cases of ASCII alone, and an entity may stand for any character.
    cases = word, word.title(), word.upper()
    forms = {unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD")}
    # Most letters of a script share their first byte, and `instr` is quicker from the second.
    return any_of(
        "instr(content, ?)", [*{each.encode()[not each[0].isascii() :] for each in forms}, b"&"]
    )

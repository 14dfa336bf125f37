"""The vocabulary: the number and the document frequency of each term of the examples."""

from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.arrays import with_ample_room
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Flags, Floats, Hashes, Indices, Ints, Records, leaf
from streamclf.records import Snapshot
from streamclf.text.normalizing import Pieces
from streamclf.text.tokens import GRAM, LENGTH, home_slot

UNKNOWN = 0xFFFFFFFF

_SLOT = np.dtype([("hash", "u8"), ("term", "u4"), ("documents", "u4")], align=True)
"""A slot of the hash table is free while it has no documents."""
_ENTRY = np.dtype([("name_stop", "u4"), ("kind", "u4"), ("faded", "f4")], align=True)
"""`faded` is how many of the term's documents no longer count towards keeping the term."""

_FULLEST = 2 / 3
_LONGEST_NAME, _AHEAD = 48, 16
_FADE = 0.2
"""The share of a term's repeats that fades at each pruning."""
_TERMS, _DOCUMENTS, _LETTERS = range(3)


class VocabularyArrays(NamedTuple):
    """The arrays of a vocabulary, for kernels."""

    slots: Records
    entries: Records
    letters: Indices
    """The terms' names, end to end."""
    counts: Ints


class Vocabulary:
    def __init__(self) -> None:
        counts = np.zeros(3, np.int64)
        self.store = VocabularyArrays(
            np.zeros(1, _SLOT), np.zeros(0, _ENTRY), np.zeros(0, "u4"), counts
        )

    def __len__(self) -> int:
        return self.store.counts.item(_TERMS)

    def __getstate__(self) -> dict[str, object]:
        """Leave the blank room out of a copy."""
        slots, entries, letters, counts = self.store
        used = entries[: counts[_TERMS]], letters[: counts[_LETTERS]]
        return {"store": VocabularyArrays(slots, *used, counts)}

    def reserve(self, more: int) -> None:
        """Make room for `more` new terms."""
        slots, entries, letters, counts = self.store
        size, spelled = len(self) + more, int(counts[_LETTERS])
        self.store = VocabularyArrays(
            slots if size < _FULLEST * len(slots) else _hash_table(slots, size),
            with_ample_room(entries, size, len(self)),
            with_ample_room(letters, spelled + more * _LONGEST_NAME, spelled),
            counts,
        )

    def name(self, term: int) -> str:
        stops = self.store.entries["name_stop"]
        letters = self.store.letters[stops[term - 1] if term else 0 : stops[term]]
        name = letters.tobytes().decode("utf-32-le", "replace")
        return f"…{name}…" if self.store.entries[term]["kind"] == GRAM else name

    def spellings(self, terms: Indices) -> Pieces:
        """The terms' characters, for kernels."""
        stops = self.store.entries["name_stop"]
        starts = np.where(terms, stops[terms.astype(np.int64) - 1], 0)
        return Pieces(self.store.letters, starts.astype(np.int64), stops[terms].astype(np.int64))

    def readable(self, terms: Indices) -> Flags:
        """Which of these terms mean something to a person: all but 4-grams and lengths."""
        kinds = self.store.entries["kind"][terms]
        return np.asarray((kinds != GRAM) & (kinds != LENGTH))

    def commonest(self, count: int) -> Indices:
        """The readable terms that stood in the most documents."""
        terms = np.argsort(self._by_term()[1], kind="stable")[::-1].astype(np.uint32)
        return terms[self.readable(terms)][:count]

    def prune(self, size: int) -> Flags:
        """Keep the terms that recurred most of late, renumber them, and return their flags.

        A term seen once has no repeats, so no flood of order numbers can push out a useful word.
        """
        columns = self.snapshot()
        repeats: Floats = (columns["documents"] - 1 - columns["faded"]).astype(np.float32)
        columns["faded"] += _FADE * repeats
        kept = _largest(repeats, size)
        columns["letters"] = columns["letters"][np.repeat(kept, columns["name_lengths"])]
        for name in ("hashes", "documents", "faded", "kinds", "name_lengths"):
            columns[name] = columns[name][kept]
        self.store = self.restore(columns).store
        return kept

    def snapshot(self) -> Snapshot:
        (hashes, documents), entries = self._by_term(), self.store.entries[: len(self)]
        return {
            "learned": int(self.store.counts[_DOCUMENTS]),
            "hashes": hashes,
            "documents": documents,
            "faded": entries["faded"].copy(),
            "kinds": entries["kind"].astype(np.uint8),
            "name_lengths": np.diff(entries["name_stop"], prepend=np.uint32(0)).astype(np.uint8),
            "letters": self.store.letters[: self.store.counts[_LETTERS]],  # Append-only.
        }

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        size, letters = len(snapshot["hashes"]), snapshot["letters"]
        slots, entries = np.zeros(size, _SLOT), np.zeros(size, _ENTRY)
        slots["hash"], slots["documents"] = snapshot["hashes"], snapshot["documents"]
        slots["term"] = np.arange(size)
        entries["name_stop"] = np.cumsum(snapshot["name_lengths"])
        entries["kind"], entries["faded"] = snapshot["kinds"], snapshot["faded"]
        counts = np.array([size, snapshot["learned"], len(letters)], np.int64)
        vocabulary = cls()
        vocabulary.store = VocabularyArrays(_hash_table(slots, size), entries, letters, counts)
        return vocabulary

    def _by_term(self) -> tuple[Hashes, Indices]:
        """Each term's hash, and its number of documents."""
        hashes, documents = np.empty(len(self) + 1, np.uint64), np.empty(len(self) + 1, np.uint32)
        _order(self.store.slots, hashes, documents)
        return hashes[:-1], documents[:-1]


def _largest(values: Floats, count: int) -> Flags:
    """Flag the `count` largest values. Among equal values, the last win."""
    bar = np.sort(values)[-count] if count else np.inf
    chosen = values > bar
    chosen[np.flatnonzero(values == bar)[::-1][: count - np.count_nonzero(chosen)]] = True
    return chosen


def _hash_table(slots: Records, room: int) -> Records:
    table = np.zeros(2 << room.bit_length(), _SLOT)
    _rehash(slots, table)
    return table


@leaf
def has_room(store: VocabularyArrays, more: int) -> bool:
    size, spelled = store.counts[_TERMS] + more, store.counts[_LETTERS] + more * _LONGEST_NAME
    fits = size <= len(store.entries) and spelled <= len(store.letters)
    return bool(fits and size < _FULLEST * len(store.slots))


@leaf
def look_up(store: VocabularyArrays, tokens: Records, characters: Indices, learn: bool) -> int:
    """Find a document's tokens, and count them if `learn`. Return the number of earlier documents.

    Each token gets its term's number, or `UNKNOWN` for a new term that is not being learned. Each
    token also gets its frequency, which is the number of earlier documents with the term.
    """
    slots, entries, letters, counts = store
    for token in tokens:
        slot = slots[_probe(slots, token["hash"])]
        if learn and not slot["documents"]:
            slot["hash"], slot["term"] = token["hash"], counts[_TERMS]
            start, spelled = np.int64(token["start"]), counts[_LETTERS]
            length = min(token["stop"] - start, _LONGEST_NAME)
            for letter in range(length):
                letters[np.uint64(spelled + letter)] = characters[np.uint64(start + letter)]
            entry = entries[slot["term"]]
            entry["name_stop"], entry["kind"], entry["faded"] = spelled + length, token["kind"], 0
            counts[_LETTERS] += length
            counts[_TERMS] += 1
        token["frequency"] = slot["documents"]
        slot["documents"] += learn
        token["term"] = slot["term"] if slot["documents"] else UNKNOWN
    counts[_DOCUMENTS] += learn
    return int(counts[_DOCUMENTS] - learn)


@leaf
def _probe(slots: Records, wanted: np.uint64) -> np.uint64:
    """Return the slot that holds this hash, or the free slot where the hash belongs."""
    at = home_slot(wanted, len(slots))
    while slots[at]["hash"] != wanted and slots[at]["documents"]:
        at = (at + np.uint64(1)) & np.uint64(len(slots) - 1)
    return at


@leaf
def _rehash(slots: Records, table: Records) -> None:
    for at, slot in enumerate(slots):
        prefetch(table, home_slot(slots[min(at + _AHEAD, len(slots) - 1)]["hash"], len(table)))
        if slot["documents"]:
            table[_probe(table, slot["hash"])] = slot


@leaf
def _order(slots: Records, hashes: Hashes, documents: Indices) -> None:
    """List hashes and counts by term. Free slots go to the last place, which saves a branch."""
    for slot in slots:
        term = np.uint64(slot["term"]) if slot["documents"] else np.uint64(len(hashes) - 1)
        hashes[term], documents[term] = slot["hash"], slot["documents"]

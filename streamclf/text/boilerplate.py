"""Removes boilerplate: long passages that recur in examples whatever their class.

A disclaimer or a quoted form would otherwise outweigh the few words that matter. Text is cut into
chunks at places that its content decides, so a passage gives the same chunks wherever it stands. A
chunk is shared if the label changes between the examples that have it about as often as between
any two examples. A signature or template that goes with one class is therefore kept.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamclf.kernels.hashing import id_hashes
from streamclf.kernels.jit import Bytes, Doubles, Flags, Hashes, Ints, Records, kernel, leaf
from streamclf.records import Document, Snapshot

_SHORTEST = 120
"""A passage of fewer bytes is left in, and a text of fewer characters is not looked at."""
_FEWEST_CHANGES, _CHANGE_RATIO = 4, 0.75
_MEMORY = 250
"""The examples over which a rate of change is taken."""
_SLOTS, _BUCKET = 1 << 15, 4
_CHUNK = np.dtype(
    [("tag", "u4"), ("example", "u4"), ("label", "u4"), ("count", "u2"), ("changes", "u2")]
)
"""`example` and `label` are of the latest example that had the chunk. A slot is free at count 0."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SPACE, _NEWLINE, _FULL_STOP, _FIRST_OF_THREE_BYTES = ord(" "), ord("\n"), ord("."), 0xE0
_EXAMPLES, _LABEL, _CHANGE_RATE = range(3)


class _Texts(NamedTuple):
    """Row `r` is `content[edges[r]:edges[r + 1]]`, in UTF-8."""

    content: Bytes
    edges: Ints
    learn: Flags
    labels: Hashes
    """One for each row that is learned."""


class Boilerplate:
    """Counts the most frequent chunks of the examples, in a hash table of fixed size."""

    def __init__(self) -> None:
        self._chunks = np.zeros(_SLOTS, _CHUNK)
        self._stream = np.zeros(3)

    def remove(self, documents: Sequence[Document], learn: Flags) -> list[Document]:
        """Each document without what was boilerplate before it. Examples are then counted."""
        encoded = [
            each.text.strip().encode(errors="surrogatepass") if len(each.text) > _SHORTEST else b""
            for each in documents
        ]
        texts = _Texts(
            np.frombuffer(b"".join(encoded), np.uint8),
            np.fromiter([0, *map(len, encoded)], np.int64).cumsum(),
            learn,
            id_hashes([ascii(each.labels) for each in compress(documents, learn.tolist())]),
        )
        kept, stops = _remove(self._chunks, self._stream, texts)
        shorter = list(documents)
        for row in np.flatnonzero(stops).tolist():
            text = kept[texts.edges[row] : stops[row]].tobytes().decode(errors="surrogatepass")
            shorter[row] = replace(shorter[row], text=text)
        return shorter

    def snapshot(self) -> Snapshot:
        used = np.flatnonzero(self._chunks["count"]).astype(np.uint16)
        return {"slots": used, "chunks": self._chunks[used], "stream": self._stream.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        self._chunks[snapshot["slots"]], self._stream = snapshot["chunks"], snapshot["stream"]


@kernel
def _remove(chunks: Records, stream: Doubles, texts: _Texts) -> tuple[Bytes, Ints]:
    """Returns what is left of the rows, from their own edges on, and where each stops.

    A row that is to stay as it is stops at 0.
    """
    kept, stops = np.empty(len(texts.content), np.uint8), np.zeros(len(texts.learn), np.int64)
    room = np.diff(texts.edges).max() + 2 if len(stops) else 0
    cuts, hashes, examples = np.empty(room, np.int64), np.empty(room, np.uint64), 0
    for row in range(len(stops)):
        start, text = texts.edges[row], texts.content[texts.edges[row] : texts.edges[row + 1]]
        count = _cut(text, cuts, hashes)
        length = _copy_unshared(chunks, stream, text, cuts, hashes[:count], kept[start:])
        stops[row] = start + length if 0 < length < len(text) else 0
        if texts.learn[row]:
            _count(chunks, stream, hashes[:count], np.uint32(texts.labels[examples]))
            examples += 1
    return kept, stops


@leaf
def _cut(text: Bytes, cuts: Ints, hashes: Hashes) -> int:
    """Write down the edges and hashes of the chunks, and return how many there are.

    A chunk ends with a line or a sentence, and at one in eight of the other places between words.
    """
    count, cuts[0] = 0, 0
    latest = chunk = np.uint64(0)
    for at, byte in enumerate(text):
        between_words = (byte == _SPACE) | (byte >= _FIRST_OF_THREE_BYTES)
        ends_sentence = latest & np.uint64(0xFF) == _FULL_STOP
        chosen = (latest * _MULTIPLIER) >> np.uint64(61) == 0
        if ((byte == _NEWLINE) | (between_words & (ends_sentence | chosen))) & (chunk != 0):
            hashes[count], cuts[count + 1], chunk = chunk * _MULTIPLIER, at, np.uint64(0)
            count += 1
        is_ink = byte > _SPACE
        latest = latest << np.uint64(8) | np.uint64(byte) if is_ink else latest
        chunk = chunk * np.uint64(33) + np.uint64(byte) if is_ink else chunk
    hashes[count], cuts[count + 1] = chunk * _MULTIPLIER, len(text)
    return count + (len(text) > 0)


@leaf
def _copy_unshared(
    chunks: Records, stream: Doubles, text: Bytes, cuts: Ints, hashes: Hashes, kept: Bytes
) -> int:
    """Copy the text without its long runs of shared chunks, if any. Returns the length left."""
    length = copied = run = 0
    for at in range(len(hashes) + 1):
        if at < len(hashes) and _is_shared(chunks, stream, hashes[at]):
            continue
        if cuts[at] - cuts[run] >= _SHORTEST:
            length += _copy(text[copied : cuts[run]], kept[length:])
            copied = cuts[at]
        run = at + 1
    return length + _copy(text[copied:], kept[length:]) if copied else len(text)


@leaf
def _is_shared(chunks: Records, stream: Doubles, chunk: np.uint64) -> bool:
    slot = chunks[_slot(chunks, chunk)]
    expected = _CHANGE_RATIO * stream[_CHANGE_RATE] * (slot["count"] - 1)
    return bool((slot["tag"] == _tag(chunk)) & (slot["changes"] >= max(_FEWEST_CHANGES, expected)))


@leaf
def _count(chunks: Records, stream: Doubles, hashes: Hashes, label: np.uint32) -> None:
    """A chunk takes a slot once others have worn down its holder (Misra and Gries, 1982)."""
    stream[_EXAMPLES] += 1
    changed, stream[_LABEL] = label != stream[_LABEL], label
    stream[_CHANGE_RATE] += (changed - stream[_CHANGE_RATE]) / min(stream[_EXAMPLES], _MEMORY)
    example = np.uint32(np.int64(stream[_EXAMPLES]))
    for chunk in hashes:
        slot = chunks[_slot(chunks, chunk)]
        if slot["tag"] != _tag(chunk) and slot["count"] > 1:
            slot["count"] -= 1
            slot["changes"] -= slot["changes"] * np.uint64(2) > slot["count"]
            continue
        if slot["tag"] != _tag(chunk):
            slot["tag"], slot["count"], slot["changes"] = _tag(chunk), 1, 0
        elif slot["example"] != example:
            slot["count"] += 1
            slot["changes"] += slot["label"] != label
            if slot["count"] > 2 * _MEMORY:
                slot["count"], slot["changes"] = slot["count"] // 2, slot["changes"] // 2
        slot["example"], slot["label"] = example, label


@leaf
def _slot(chunks: Records, chunk: np.uint64) -> np.uint64:
    """In the chunk's bucket, the slot that holds it, or else the one with the lowest count."""
    first = ((chunk >> np.uint64(32)) * np.uint64(_SLOTS // _BUCKET) >> np.uint64(32)) * np.uint64(
        _BUCKET
    )
    weakest = first
    for slot in range(first, first + np.uint64(_BUCKET)):
        if chunks[slot]["tag"] == _tag(chunk):
            return np.uint64(slot)
        weakest = np.uint64(slot) if chunks[slot]["count"] < chunks[weakest]["count"] else weakest
    return weakest


@leaf
def _tag(chunk: np.uint64) -> np.uint32:
    """Never zero, as a free slot's is."""
    return np.uint32(chunk >> np.uint64(16) | np.uint64(1))


@leaf
def _copy(text: Bytes, to: Bytes) -> int:
    for at in range(len(text)):
        to[at] = text[at]
    return len(text)

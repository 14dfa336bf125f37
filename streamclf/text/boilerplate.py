"""Removes boilerplate: long passages that recur in examples whatever their class.

A disclaimer or a quoted form would otherwise outweigh the few words that matter. A chunk of text is
shared if the label changes between the examples that have the chunk about as often as between any
two examples. A signature or template that goes with one class is therefore kept.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from xxhash import xxh3_64_intdigest

from streamclf.kernels.arrays import aligned_zeros
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import (
    Bytes,
    Doubles,
    Flags,
    Hashes,
    Indices,
    Ints,
    Records,
    kernel,
    leaf,
)
from streamclf.records import Labels, Snapshot
from streamclf.text.chunks import cut, room_for_chunks
from streamclf.text.encoded import EncodedTexts, stripped

_SHORTEST = 120
"""A passage of fewer bytes is left in, and a text of fewer characters is not looked at."""
_FEWEST_CHANGES, _CHANGE_RATIO = 4, 0.75
_MEMORY = 250
"""The examples over which a rate of change is taken."""
_SLOTS, _BUCKET = 1 << 15, 4
_HASHES_A_BUCKET = np.uint64(2**64 * _BUCKET // _SLOTS)
_CHUNK = np.dtype(
    [("tag", "u4"), ("example", "u4"), ("label", "u4"), ("count", "u2"), ("changes", "u2")]
)
"""`example` and `label` are those of the chunk's latest example. A free slot has count 0."""
_EXAMPLES, _LABEL, _CHANGE_RATE = range(3)


class Boilerplate:
    """Counts the most frequent chunks of the examples, in a hash table of fixed size."""

    def __init__(self) -> None:
        self._table = aligned_zeros(_SLOTS, _CHUNK)
        self._stream = np.zeros(3)

    def remove(self, texts: EncodedTexts, labels: Sequence[Labels | None], learn: Flags) -> None:
        """Strip each text of the boilerplate known so far, and then count an example's chunks."""
        hashes = np.array([*map(_label_hash, labels)], np.uint32)
        _remove(self._table, self._stream, texts, learn, hashes)

    def snapshot(self) -> Snapshot:
        used = np.flatnonzero(self._table["count"]).astype(np.uint16)
        return {"slots": used, "chunks": self._table[used], "stream": self._stream.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        self._table[snapshot["slots"]], self._stream = snapshot["chunks"], snapshot["stream"]


@lru_cache(4096)
def _label_hash(labels: Labels | None) -> int:
    return xxh3_64_intdigest(ascii(labels).encode()) & 0xFFFFFFFF


@kernel
def _remove(
    table: Records, stream: Doubles, texts: EncodedTexts, learn: Flags, labels: Indices
) -> None:
    longest = 0
    for span in texts.spans:
        longest = max(longest, span["stop"] - span["start"])
    chunks = room_for_chunks(longest)
    for row, span in enumerate(texts.spans):
        start, stop = stripped(texts, row) if span["length"] > _SHORTEST else (0, 0)
        hashes = chunks.hashes[: cut(texts.content, start, stop, chunks)]
        for chunk in hashes:
            prefetch(table, _bucket(chunk))
        new_stop = _drop_shared(table, stream, texts.content, chunks.cuts, hashes)
        if start < new_stop < stop:
            span["start"], span["stop"], span["shortened"] = start, new_stop, True
        if learn[row]:
            _count(table, stream, hashes, labels[row])


@leaf
def _drop_shared(
    table: Records, stream: Doubles, content: Bytes, cuts: Ints, hashes: Hashes
) -> int:
    """Remove long runs of shared chunks from the text. Return the text's new stop."""
    stop = kept_from = run_start = cuts[0]
    for at in range(len(hashes) + 1):
        if at < len(hashes) and _is_shared(table, stream, hashes[at]):
            continue
        if cuts[at] - run_start >= _SHORTEST:
            stop, kept_from = _move(content, kept_from, run_start, stop), cuts[at]
        run_start = cuts[at + 1]
    return _move(content, kept_from, cuts[len(hashes)], stop)


@leaf
def _move(content: Bytes, start: int, stop: int, to: int) -> int:
    """Move bytes towards the front, and return their new stop."""
    if to < start:
        source, target = content[start:stop], content[to:]
        for at in range(len(source)):
            target[at] = source[at]
    return to + stop - start


@leaf
def _is_shared(table: Records, stream: Doubles, chunk: np.uint64) -> bool:
    for way in range(np.uint64(_BUCKET)):
        slot = table[_bucket(chunk) + way]
        if (slot["tag"] == _tag(chunk)) & (slot["changes"] >= _FEWEST_CHANGES):
            return bool(
                slot["changes"] >= _CHANGE_RATIO * stream[_CHANGE_RATE] * (slot["count"] - 1)
            )
    return False


@leaf
def _count(table: Records, stream: Doubles, hashes: Hashes, label: np.uint32) -> None:
    """Count chunks. A chunk takes a slot once the holder is worn down (Misra and Gries, 1982)."""
    stream[_EXAMPLES] += 1
    changed, stream[_LABEL] = label != stream[_LABEL], label
    stream[_CHANGE_RATE] += (changed - stream[_CHANGE_RATE]) / min(stream[_EXAMPLES], _MEMORY)
    example = np.uint32(np.int64(stream[_EXAMPLES]))
    for chunk in hashes:
        slot = table[_slot(table, chunk)]
        if slot["tag"] != _tag(chunk) and slot["count"] > 1:
            slot["count"] -= 1
            slot["changes"] -= slot["changes"] * np.uint64(2) > slot["count"]
            continue
        held = slot["tag"] == _tag(chunk)
        again = held & (slot["example"] != example)
        count = slot["count"] * held + (again | ~held)
        changes = slot["changes"] * held + (again & (slot["label"] != label))
        halved = count > 2 * _MEMORY
        slot["count"], slot["changes"] = count >> halved, changes >> halved
        slot["tag"], slot["example"], slot["label"] = _tag(chunk), example, label


@leaf
def _slot(table: Records, chunk: np.uint64) -> np.uint64:
    """Return the chunk's slot in its bucket, or else the first slot with the lowest count."""
    least = min(
        min(_rank(table, chunk, 0), _rank(table, chunk, 1)),
        min(_rank(table, chunk, 2), _rank(table, chunk, 3)),
    )
    return _bucket(chunk) + least % np.uint64(_BUCKET)


@leaf
def _rank(table: Records, chunk: np.uint64, way: int) -> np.uint64:
    """Rank a slot of the bucket, lower if better for the chunk. The last bits are the way."""
    slot = table[_bucket(chunk) + np.uint64(way)]
    count = (slot["count"] + np.uint64(1)) * np.uint64(slot["tag"] != _tag(chunk))
    return np.uint64(count * np.uint64(_BUCKET) + np.uint64(way))


@leaf
def _bucket(chunk: np.uint64) -> np.uint64:
    """The first slot of the chunk's bucket."""
    return chunk // _HASHES_A_BUCKET * np.uint64(_BUCKET)


@leaf
def _tag(chunk: np.uint64) -> np.uint32:
    """Return the chunk's tag, which is never zero, since zero marks a free slot."""
    return np.uint32(chunk >> np.uint64(16) | np.uint64(1))

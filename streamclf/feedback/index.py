"""Maps the hash of an id to the number of its newest log entry."""

import numpy as np

from streamclf.kernels.jit import Hashes, Ints, kernel

ABSENT = -1
_FULLEST = 0.7
_FEWEST_SLOTS = 1024


class Index:
    """A hash table with linear probing. A dict would take four times the memory."""

    def __init__(self) -> None:
        self._used = 0
        self._clear(room=0)

    def get(self, keys: Hashes) -> Ints:
        return _get(self._keys, self._numbers, keys)

    def put(self, keys: Hashes, first: int, oldest: int) -> None:
        """Number the keys from `first` on. Numbers below `oldest` may be forgotten."""
        if self._used + len(keys) > _FULLEST * len(self._keys):
            wanted = self._numbers >= oldest
            kept_keys, kept_numbers = self._keys[wanted], self._numbers[wanted]
            self._clear(room=len(kept_keys) + len(keys))
            self._used = _put(self._keys, self._numbers, kept_keys, kept_numbers)
        self._used += _put(self._keys, self._numbers, keys, first + np.arange(len(keys)))

    def _clear(self, room: int) -> None:
        slots = max(_FEWEST_SLOTS, 1 << (2 * room).bit_length())
        self._keys = np.zeros(slots, np.uint64)
        self._numbers = np.full(slots, ABSENT)


@kernel
def _slot(keys: Hashes, numbers: Ints, key: np.uint64) -> int:
    """Where the key is, or would go."""
    mask = len(keys) - 1
    slot = np.int64(key) & mask
    while numbers[slot] != ABSENT and keys[slot] != key:
        slot = (slot + 1) & mask
    return int(slot)


@kernel
def _get(keys: Hashes, numbers: Ints, wanted: Hashes) -> Ints:
    found = np.empty(len(wanted), np.int64)
    for place, key in enumerate(wanted):
        found[place] = numbers[_slot(keys, numbers, key)]
    return found


@kernel
def _put(keys: Hashes, numbers: Ints, new_keys: Hashes, new_numbers: Ints) -> int:
    """Returns how many more slots are in use."""
    added = 0
    for place, key in enumerate(new_keys):
        slot = _slot(keys, numbers, key)
        added += numbers[slot] == ABSENT
        keys[slot], numbers[slot] = key, new_numbers[place]
    return added

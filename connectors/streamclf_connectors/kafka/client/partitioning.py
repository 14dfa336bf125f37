"""Places keyed records as Kafka's Java producer does, by MurmurHash2, for many keys at once."""

from collections.abc import Sequence

import numpy as np
from kafka.partitioner.default import murmur2

_SEED, _MULTIPLIER = np.uint32(0x9747B28C), np.uint32(0x5BD1E995)
_LONGEST_IN_ARRAYS = 128
_FEWEST_IN_ARRAYS = 32


def partitions_of(keys: Sequence[bytes], partitions: int) -> list[int]:
    longest = max(map(len, keys), default=0)
    if len(keys) < _FEWEST_IN_ARRAYS or longest > _LONGEST_IN_ARRAYS:
        return [(murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]
    lengths = np.array(list(map(len, keys)), np.uint32)
    # Padded with zeros, the word after a key's last whole one holds its remaining bytes.
    words = np.array(keys, f"S{longest // 4 * 4 + 4}").view("<u4").reshape(len(keys), -1)
    whole, hashes = lengths // 4, lengths ^ _SEED
    mixed = words * _MULTIPLIER
    mixed = (mixed ^ mixed >> 24) * _MULTIPLIER
    for column in range(longest // 4):
        hashes = np.where(column < whole, hashes * _MULTIPLIER ^ mixed[:, column], hashes)
    tails = words[np.arange(len(keys)), whole]
    hashes = np.where(lengths % 4, (hashes ^ tails) * _MULTIPLIER, hashes)
    hashes = (hashes ^ hashes >> 13) * _MULTIPLIER
    found: list[int] = (((hashes ^ hashes >> 15) & 0x7FFFFFFF) % partitions).tolist()
    return found

"""Hashes of documents' ids."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from streamclf.kernels.jit import Hashes


def id_hashes(ids: Iterable[str]) -> Hashes:
    """The same in every process and release: they are saved, and they choose the audit sample."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids)), np.uint64)

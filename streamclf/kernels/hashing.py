"""Hashes of documents' ids."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from streamclf.kernels.jit import Hashes


def id_hashes(ids: Iterable[str]) -> Hashes:
    """Hash ids alike in every release: the hashes are saved, and choose the audit sample."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids)), np.uint64)

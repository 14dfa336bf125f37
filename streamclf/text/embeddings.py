"""Embeddings: dense vectors of unit length, kept as 8-bit integers.

Dot products of integers are exact, and the same on every processor.
"""

import numpy as np
from numpy.typing import NDArray

from streamclf.kernels.jit import Floats, leaf

Embeddings = NDArray[np.int8]
"""Row by dimension. A row of zeros stands for no text."""

UNIT = 256
"""The length of an embedding."""
WIDTH_STEP = 64
"""Every width is a multiple of this."""
STATIC_WIDTH = 256
"""The number of leading columns that are static vectors. Any others are a transformer's."""


@leaf
def quantize(vector: Floats, embedding: Embeddings) -> None:
    """Write the vector, scaled to the unit length."""
    squares = 0.0
    for value in vector:
        squares += value * value
    scale = np.float32(UNIT / np.sqrt(squares) if squares else 0)
    for at in range(len(vector)):
        embedding[at] = min(max(np.rint(vector[at] * scale), np.float32(-127)), np.float32(127))


@leaf
def to_floats(embedding: Embeddings, vector: Floats) -> None:
    for at in range(len(embedding)):
        vector[at] = np.float32(embedding[at]) * np.float32(1 / UNIT)


@leaf
def cosine(one: Embeddings, other: Embeddings) -> np.float32:
    total = np.int32(0)
    for at in range(len(one)):
        total = np.int32(total + np.int32(one[at]) * np.int32(other[at]))
    return np.float32(total) * np.float32(1 / UNIT**2)

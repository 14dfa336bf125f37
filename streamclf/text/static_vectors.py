"""Static vectors: a text's embedding is the mean of pretrained vectors for its first tokens.

The table is WordLlama's, read from that package's files.
"""

import hashlib
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamclf.errors import SettingsError
from streamclf.kernels.arrays import aligned_zeros
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Hashes, kernel
from streamclf.text.embeddings import STATIC_WIDTH, Embeddings, quantize
from streamclf.text.packing import PackedText
from streamclf.text.static_tokens import Tokenizer, prefix_table, tokenize

_TABLE = "weights/l2_supercat_256.safetensors"
_TOKENIZER = "tokenizers/l2_supercat_tokenizer_config.json"
_TABLE_SCALE = 15.5
"""The table's values are within ±8.1, so this factor fits them into 8 bits."""
_AHEAD = 12
"""The prefetch distance, in tokens."""


class _Model(msgspec.Struct):
    vocab: dict[str, int]


class _TokenizerFile(msgspec.Struct):
    model: _Model


class _Local(threading.local):
    """Models share the table, so each thread has a tokenizer of its own."""

    def __init__(self, prefixes: Hashes) -> None:
        self.tokenizer = Tokenizer.of(prefixes)


class StaticVectors:
    """The table of token vectors, and its tokenizer."""

    def __init__(self, table: bytes, tokenizer: bytes) -> None:
        """Take the contents of a safetensors file and of a tokenizer file."""
        digest = hashlib.sha256(table)
        digest.update(tokenizer)
        self.sha256 = digest.hexdigest()
        halves = np.frombuffer(table, "<u2", offset=8 + int.from_bytes(table[:8], "little"))
        with np.errstate(all="ignore"):  # Converts each 16-bit float once, NaN among them.
            every_half = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
            every_byte = np.rint(every_half * _TABLE_SCALE).astype(np.int8)
        self._table = aligned_zeros(len(halves), np.int8)
        self._table[:] = every_byte[halves]
        numbers = msgspec.json.decode(tokenizer, type=_TokenizerFile).model.vocab
        self._local = _Local(prefix_table(numbers))

    def encode(self, texts: PackedText, embeddings: Embeddings) -> None:
        """Fill in the first columns of `embeddings`, which must be zeros."""
        _encode(self._table, self._local.tokenizer, texts, embeddings)

    def __reduce__(self) -> tuple[object, tuple[()]]:
        return static_vectors, ()


@cache
def static_vectors() -> StaticVectors:
    """The installed table, loaded once a process. The package itself is never imported."""
    spec = find_spec("wordllama")
    try:
        if not spec or not spec.origin:
            raise FileNotFoundError("the package is not installed")
        folder = Path(spec.origin).parent
        return StaticVectors((folder / _TABLE).read_bytes(), (folder / _TOKENIZER).read_bytes())
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"Cannot read the static vectors of the package wordllama ({error}). "
            "Install streamclf again, or give a new model --encoder none."
        ) from error


@kernel
def _encode(
    table: NDArray[np.int8], tokenizer: Tokenizer, texts: PackedText, out: Embeddings
) -> None:
    """All rows are tokenized first, since reading the table pushes the tokenizer out of cache."""
    starts = np.empty(len(out) * len(tokenizer.tokens) + _AHEAD, np.uint32)  # In the table.
    edges = np.zeros(len(out) + 1, np.int64)
    for row in range(len(out)):
        count = tokenize(texts, row, tokenizer)
        for at in range(count):
            starts[edges[row] + at] = tokenizer.tokens[at] * STATIC_WIDTH
        edges[row + 1] = edges[row] + count
    sums, vector = np.empty(STATIC_WIDTH, np.int16), np.empty(STATIC_WIDTH, np.float32)
    for row in range(len(out)):
        sums[:] = 0
        for token in range(edges[row], edges[row + 1]):
            for line in range(0, STATIC_WIDTH, 64):
                prefetch(table, starts[token + _AHEAD] + line)
            start = starts[token]
            for at in range(STATIC_WIDTH):
                sums[at] += table[np.uint64(start + at)]
        for at in range(len(sums)):
            vector[at] = sums[at]
        quantize(vector, out[row])

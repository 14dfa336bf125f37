"""Static vectors: a text's embedding is the mean of pretrained vectors for its first tokens.

The table is WordLlama's, read from that package's files. Text is cut into the table's tokens by
longest match, which classifies as well as the table's own byte-pair tokenizer, and is much faster.
"""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamclf.errors import SettingsError
from streamclf.kernels.intrinsics import prefetch
from streamclf.kernels.jit import Hashes, Indices, Ints, kernel, leaf
from streamclf.text.embeddings import STATIC_WIDTH, Embeddings, quantize
from streamclf.text.packing import PackedText, read

_TABLE = "weights/l2_supercat_256.safetensors"
_TOKENIZER = "tokenizers/l2_supercat_tokenizer_config.json"
_TABLE_SCALE = 15.5
"""The table's values are within ±8.1, so this fits them into 8 bits."""
_FIRST_BYTE, _FIRST_PIECE = 3, 259
"""Tokens are three special ones, one for each byte, and then the pieces of words."""
_MOST_TOKENS, _MOST_CHARACTERS = 128, 2048
_SPACE = ord(" ")
_SLOT_BITS = 17
_TOKEN_MASK = np.uint64(0xFFFF)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class _Model(msgspec.Struct):
    vocab: dict[str, int]


class _Tokenizer(msgspec.Struct):
    model: _Model


class StaticVectors:
    """The table of token vectors, and a hash table of the tokens' prefixes."""

    def __init__(self, table: bytes, tokenizer: bytes) -> None:
        """Takes the contents of a safetensors file and of a tokenizer file."""
        digest = hashlib.sha256(table)
        digest.update(tokenizer)
        self.sha256 = digest.hexdigest()
        halves = np.frombuffer(table, "<u2", offset=8 + int.from_bytes(table[:8], "little"))
        with np.errstate(all="ignore"):  # Converts each 16-bit float once, NaN among them.
            every_half = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
            self._table = np.rint(every_half * _TABLE_SCALE).astype(np.int8)[halves]
        numbers = msgspec.json.decode(tokenizer, type=_Tokenizer).model.vocab
        pieces = sorted(numbers, key=numbers.__getitem__)[_FIRST_PIECE:]
        letters = "".join(pieces).replace("\N{LOWER ONE EIGHTH BLOCK}", " ").encode("utf-32-le")
        stops = np.cumsum(list(map(len, pieces)))
        self._prefixes = _index(np.frombuffer(letters, np.uint32), stops)

    def encode(self, texts: PackedText) -> Embeddings:
        return _encode(self._table, self._prefixes, texts)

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
def _index(letters: Indices, stops: Ints) -> Hashes:
    """A slot holds the top of a prefix's hash, and its token, or 0 if it is only a prefix."""
    prefixes, start = np.zeros(1 << _SLOT_BITS, np.uint64), 0
    for piece, stop in enumerate(stops):
        prefix = slot = np.uint64(0)
        for letter in letters[start:stop]:
            prefix = _extended(prefix, letter)
            slot = _slot(prefixes, prefix)
            prefixes[slot] |= prefix & ~_TOKEN_MASK
        prefixes[slot] |= np.uint64(_FIRST_PIECE + piece)
        start = stop
    return prefixes


@kernel
def _encode(table: NDArray[np.int8], prefixes: Hashes, texts: PackedText) -> Embeddings:
    embeddings = np.zeros((len(texts.firsts) - 1, STATIC_WIDTH), np.int8)
    characters = np.empty(_MOST_CHARACTERS + 1, np.uint32)
    tokens = np.empty(_MOST_TOKENS + 4, np.int64)
    sums, vector = np.empty(STATIC_WIDTH, np.int16), np.empty(STATIC_WIDTH, np.float32)
    for row in range(len(embeddings)):
        characters[0] = _SPACE
        length = _squeeze(characters[: 1 + read(texts, texts.firsts[row + 1] - 1, characters[1:])])
        if length > 1:
            count = _tokenize(prefixes, characters[:length], tokens)
            _sum_rows(table, tokens[:count], sums, vector)
            quantize(vector, embeddings[row])
    return embeddings


@leaf
def _squeeze(characters: Indices) -> int:
    """Turn each run of white space into one space, and return the new length."""
    length, after_space = np.uint64(0), False
    for character in characters:
        is_space = character <= _SPACE
        characters[length] = max(character, _SPACE)
        length += np.uint64(not (is_space & after_space))
        after_space = is_space
    return int(np.int64(length))


@leaf
def _tokenize(prefixes: Hashes, characters: Indices, tokens: Ints) -> int:
    """Take the longest token at each step, and return how many were taken."""
    start = count = 0
    while start < len(characters) and count < _MOST_TOKENS:
        prefix, token, stop = np.uint64(0), 0, start + 1
        for at in range(start, len(characters)):
            prefix = _extended(prefix, characters[np.uint64(at)])
            entry = prefixes[_slot(prefixes, prefix)]
            if entry == 0:
                break
            if entry & _TOKEN_MASK:
                token, stop = int(np.int64(entry & _TOKEN_MASK)), at + 1
        if token:
            tokens[count] = token
            count += 1
        else:
            count += _byte_tokens(int(np.int64(characters[start])), tokens[count:])
        start = stop
    return count


@leaf
def _byte_tokens(character: int, tokens: Ints) -> int:
    """Spell a character that the table lacks in UTF-8, and return the number of bytes."""
    count = 1 + (character > 0x7F) + (character > 0x7FF) + (character > 0xFFFF)
    for at in range(count - 1, 0, -1):
        tokens[at] = _FIRST_BYTE + (0x80 | character & 0x3F)
        character >>= 6
    tokens[0] = _FIRST_BYTE + (character | (0xF00 >> count & 0xFF) * (count > 1))
    return count


@leaf
def _sum_rows(
    table: NDArray[np.int8], tokens: Ints, sums: NDArray[np.int16], vector: NDArray[np.float32]
) -> None:
    for token in tokens:
        for line in range(0, STATIC_WIDTH, 64):
            prefetch(table, token * STATIC_WIDTH + line)
    sums[:] = 0
    for token in tokens:
        values = table[token * STATIC_WIDTH : (token + 1) * STATIC_WIDTH]
        for at in range(len(values)):
            sums[at] += values[at]
    for at in range(len(sums)):
        vector[at] = sums[at]


@leaf
def _extended(prefix: np.uint64, letter: np.uint32) -> np.uint64:
    return (prefix + np.uint64(letter) + np.uint64(1)) * _MULTIPLIER ^ prefix >> np.uint64(32)


@leaf
def _slot(prefixes: Hashes, prefix: np.uint64) -> np.uint64:
    """The slot that holds this prefix, or the free one where it belongs."""
    slot = prefix >> np.uint64(64 - _SLOT_BITS)
    while prefixes[slot] and prefixes[slot] ^ prefix > _TOKEN_MASK:
        slot = slot + np.uint64(1) & np.uint64(len(prefixes) - 1)
    return slot

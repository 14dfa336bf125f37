"""A model's encoders: static vectors for every document, and perhaps a transformer for some."""

from collections.abc import Sequence
from itertools import compress
from typing import Self

import msgspec
import numpy as np
from xxhash import xxh3_64_digest

from streamclf.errors import SettingsError
from streamclf.kernels.jit import Bytes, Flags
from streamclf.records import Document, Snapshot
from streamclf.settings import NO_ENCODER, STATIC, TransformerFiles
from streamclf.text.embeddings import STATIC_WIDTH, Embeddings
from streamclf.text.packing import PackedText
from streamclf.text.static_vectors import static_vectors
from streamclf.text.transformer import Transformer, load_transformer

_SEAL = 8
"""The bytes before a stored vector: a hash of the encoder, the vector and its text."""


class Encoders:
    """Loads what `--encoder` names, and makes a block's embeddings."""

    def __init__(
        self, name: str, files: TransformerFiles | None = None, saved: Snapshot | None = None
    ) -> None:
        """Files that differ from `files`, or from the earlier snapshot `saved`, are refused."""
        self._static = None if name == NO_ENCODER else static_vectors()
        if saved and self._static and saved["static"] != self._static.sha256:
            raise SettingsError(
                "The static vectors in the package wordllama are not those that the model was "
                f"taught with: their SHA-256 is {self._static.sha256}, not {saved['static']}. "
                "Install the version that it was taught with."
            )
        self.transformer: Transformer | None = None
        if name not in (STATIC, NO_ENCODER):
            files = msgspec.convert(saved["transformer"], TransformerFiles) if saved else files
            self.transformer = load_transformer(name, files)
        extra = self.transformer.width if self.transformer else 0
        self.width = STATIC_WIDTH + extra if self._static else 0
        self.stored_width = extra and _SEAL + extra
        """The bytes that are stored for each example, so that it is encoded only once."""

    def encode(
        self,
        documents: Sequence[Document],
        texts: PackedText,
        examples: Flags,
        stored: Bytes | None = None,
    ) -> Embeddings:
        """Embed a block. Only examples get the transformer's columns, and other rows get zeros.

        `stored` has a line of `stored_width` for each row. An example's line is used if it holds
        the vector of this very text, and is otherwise overwritten.
        """
        embeddings = np.zeros((len(examples), self.width), np.int8)
        if self._static:
            self._static.encode(texts, embeddings)
        if self.transformer and stored is not None:
            self._refresh(stored, documents, examples)
            embeddings[examples, STATIC_WIDTH:] = stored[examples, _SEAL:].view(np.int8)
        elif self.transformer:
            self.complete(embeddings, documents, examples)
        return embeddings

    def complete(self, embeddings: Embeddings, documents: Sequence[Document], rows: Flags) -> None:
        """Fill in the transformer's columns for these rows."""
        assert self.transformer
        texts = [document.text for document in compress(documents, rows.tolist())]
        embeddings[rows, STATIC_WIDTH:] = self.transformer.encode(texts)

    def _refresh(self, stored: Bytes, documents: Sequence[Document], examples: Flags) -> None:
        """Encode the examples whose lines are blank, damaged, or of another text or encoder."""
        assert self.transformer
        files = self.transformer.files
        encoder = ascii((files.sha256, files.prefix)).encode()

        def sealed(row: int, vector: bytes) -> bytes:
            text = documents[row].text.encode(errors="replace")
            return xxh3_64_digest(encoder + vector + text) + vector

        lines = ((row, stored[row].tobytes()) for row in np.flatnonzero(examples).tolist())
        stale = [row for row, line in lines if line != sealed(row, line[_SEAL:])]
        vectors = self.transformer.encode([documents[row].text for row in stale])
        for row, vector in zip(stale, vectors, strict=True):
            stored[row] = np.frombuffer(sealed(row, vector.tobytes()), np.uint8)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # Encoders never change.

    def snapshot(self) -> Snapshot:
        return {
            "static": self._static and self._static.sha256,
            "transformer": self.transformer and msgspec.to_builtins(self.transformer.files),
        }

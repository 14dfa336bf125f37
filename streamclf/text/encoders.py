"""A model's encoders: static vectors for every document, and perhaps a transformer for some."""

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np

from streamclf.errors import SettingsError
from streamclf.kernels.jit import Flags
from streamclf.records import Document, Snapshot
from streamclf.settings import NO_ENCODER, STATIC
from streamclf.text.embeddings import STATIC_WIDTH, Embeddings
from streamclf.text.packing import PackedText
from streamclf.text.static_vectors import static_vectors

if TYPE_CHECKING:
    from streamclf.text.transformer import Transformer


class Encoders:
    """Loads what `--encoder` names, and makes a block's embeddings."""

    def __init__(self, name: str, saved: Snapshot | None = None) -> None:
        """`saved` is an earlier snapshot. Files that differ from the saved digests are refused."""
        self._static = None if name == NO_ENCODER else static_vectors()
        if saved and self._static and saved["static"] != self._static.sha256:
            raise SettingsError(
                "The static vectors in the package wordllama are not those that the model was "
                f"taught with: their SHA-256 is {self._static.sha256}, not {saved['static']}. "
                "Install the version that it was taught with."
            )
        self.transformer: Transformer | None = None
        if name not in (STATIC, NO_ENCODER):
            # Imported late: its packages are an extra.
            from streamclf.text.transformer import TransformerFiles, load_transformer

            files = msgspec.convert(saved["transformer"], TransformerFiles) if saved else None
            self.transformer = load_transformer(name, files)
        extra = self.transformer.width if self.transformer else 0
        self.width = STATIC_WIDTH + extra if self._static else 0

    def encode(
        self, documents: Sequence[Document], texts: PackedText, examples: Flags
    ) -> Embeddings:
        """Embed a block. Only examples get the transformer's columns, and other rows get zeros."""
        embeddings = np.zeros((len(examples), self.width), np.int8)
        if self._static:
            self._static.encode(texts, embeddings)
        if self.transformer:
            self.complete(embeddings, documents, examples)
        return embeddings

    def complete(self, embeddings: Embeddings, documents: Sequence[Document], rows: Flags) -> None:
        """Fill in the transformer's columns for these rows."""
        assert self.transformer
        texts = [document.text for document in compress(documents, rows.tolist())]
        embeddings[rows, STATIC_WIDTH:] = self.transformer.encode(texts)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # Encoders never change.

    def snapshot(self) -> Snapshot:
        return {
            "static": self._static and self._static.sha256,
            "transformer": self.transformer and msgspec.to_builtins(self.transformer.files),
        }

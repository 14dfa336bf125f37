"""Runs a model through sentence-transformers, which does its pooling, prompts and dense layers.

A vector must not depend on the batch, or recovery could not repeat an answer. Padding changes the
last bits, so a batch holds texts of one length. Some processors also choose their arithmetic by the
batch's shape, so each shape is first checked against texts that are encoded alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

from streamclf.errors import SettingsError
from streamclf.kernels.jit import Floats
from streamclf.settings import TransformerFiles
from streamclf.text.transformer import MOST_TOKENS, on_every_core

_TOKENS_A_BATCH = 256
"""A processor gains nothing from more."""

Batch = tuple[int, list[str]]
"""A number of tokens, and texts of that length."""


class TorchNetwork:
    """A sentence-transformers model, on a GPU if there is one."""

    def __init__(self, folder: Path, files: TransformerFiles) -> None:
        transformers.logging.disable_progress_bar()
        model = SentenceTransformer(str(folder), trust_remote_code=False, local_files_only=True)
        if media := [kind for kind in ("image", "audio", "video") if kind in model.modalities]:
            raise SettingsError(
                f"The encoder {files.encoder} also reads {media[0]}, and would open any text that "
                "looks like the address of a file. Choose a model for text alone."
            )
        self.tokens: int = min(MOST_TOKENS, model.max_seq_length or MOST_TOKENS)
        if model.transformers_model:
            model.max_seq_length = self.tokens
        self._model, self._prefix = model.float(), files.prefix
        if self._prefix is None:
            self._prefix = model.prompts.get(model.default_prompt_name or "")
        self._is_exact: dict[tuple[int, int], bool] = {}
        """Whether a batch of so many texts and tokens gives each text the bits it gets alone."""

    def vectors(self, texts: Sequence[str]) -> Iterable[Floats]:
        batches = list(self._batches(list(dict.fromkeys(texts))))
        found: dict[str, Floats] = {}
        for (_, batch), vectors in zip(batches, on_every_core(self._exact, batches), strict=True):
            found |= dict(zip(batch, vectors, strict=True))
        return [found[text] for text in texts]

    def _batches(self, texts: list[str]) -> Iterator[Batch]:
        """A batch's size is a power of two, so that there are few shapes to check."""
        # A static model has no mask, and pads nothing.
        mask = self._model.preprocess(texts, self._prefix).get("attention_mask")
        lengths = [1] * len(texts) if mask is None else mask.sum(1).tolist()
        by_length = defaultdict(list)
        for text, length in zip(texts, lengths, strict=True):
            by_length[length].append(text)
        for length, group in by_length.items():
            while group:
                most = min(len(group), _TOKENS_A_BATCH // max(length, 1)) or 1
                size = 1 << most.bit_length() - 1
                yield length, group[:size]
                del group[:size]

    def _exact(self, batch: Batch) -> Floats:
        torch.set_num_threads(1)  # The number of threads could change the bits too.
        length, texts = batch
        shape = len(texts), length
        if len(texts) > 1 and self._is_exact.get(shape, True):
            together = self._encode(texts, len(texts))
            if shape not in self._is_exact:
                alone = self._encode([texts[0], texts[-1]], 1)
                self._is_exact[shape] = np.array_equal(together[[0, -1]], alone)
            if self._is_exact[shape]:
                return together
        return self._encode(texts, 1)

    def _encode(self, texts: list[str], batch_size: int) -> Floats:
        return np.asarray(
            self._model.encode(
                texts, prompt=self._prefix, batch_size=batch_size, show_progress_bar=False
            )
        )

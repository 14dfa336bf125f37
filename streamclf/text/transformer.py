"""A sentence transformer, run by sentence-transformers or by onnxruntime."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from streamclf.errors import SettingsError
from streamclf.kernels.jit import Floats
from streamclf.kernels.threads import cores, is_alone
from streamclf.settings import TransformerFiles
from streamclf.text.embeddings import WIDTH_STEP, Embeddings, quantize
from streamclf.text.transformer_files import find_new, find_saved

MOST_TOKENS = 512
_CHARACTERS_A_TOKEN = 16
"""Text past this many characters for each token is cut off unread."""

Item = TypeVar("Item")
Result = TypeVar("Result")


class Network(Protocol):
    """Turns texts into vectors of floats. No vector depends on the other texts."""

    tokens: int
    """How many tokens of a text are read."""

    def vectors(self, texts: Sequence[str]) -> Iterable[Floats]: ...


class Transformer:
    """A network and the identity of its files."""

    def __init__(self, network: Network, files: TransformerFiles) -> None:
        self._network, self.files = network, files
        [vector] = network.vectors(["width"])
        self.width = -(-len(vector) // WIDTH_STEP) * WIDTH_STEP

    def encode(self, texts: Sequence[str]) -> Embeddings:
        embeddings = np.zeros((len(texts), self.width), np.int8)
        longest = _CHARACTERS_A_TOKEN * self._network.tokens
        if starts := [text[:longest].encode(errors="replace").decode() for text in texts]:
            for vector, embedding in zip(self._network.vectors(starts), embeddings, strict=True):
                quantize(np.ascontiguousarray(vector, np.float32), embedding)
        return embeddings

    def __reduce__(self) -> tuple[object, tuple[str, TransformerFiles]]:
        return load_transformer, (self.files.encoder, self.files)


def load_transformer(encoder: str, saved: TransformerFiles | None = None) -> Transformer:
    """Load from an absolute path or a name on the hub. With `saved`, the files must match."""
    return _open(*(find_saved(encoder, saved) if saved else find_new(encoder)))


def on_every_core(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Map `work` on the encoders' threads. A rebuild beside a stream has one thread of its own."""
    return _pool(os.getpid(), is_alone()).map(work, items)


@lru_cache(2)  # The serving model's, and its successor's.
def _open(folder: Path, files: TransformerFiles) -> Transformer:
    try:
        # Imported late: the packages of each network are an extra.
        if files.is_onnx:
            from streamclf.text.onnx_network import OnnxNetwork

            return Transformer(OnnxNetwork(folder, files), files)
        from streamclf.text.torch_network import TorchNetwork

        return Transformer(TorchNetwork(folder, files), files)
    except SettingsError:
        raise
    except Exception as error:  # The libraries' errors have no base class of their own.
        cause = str(error).strip().partition("\n")[0]
        raise SettingsError(f"The encoder {files.encoder} cannot be run: {cause}") from error


@cache
def _pool(process: int, alone: bool) -> ThreadPoolExecutor:
    """Return the process's own executor, since a fork does not carry threads over."""
    return ThreadPoolExecutor(1 if alone else cores(), "encoder")

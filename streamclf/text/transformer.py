"""A sentence transformer in ONNX form, from the Hugging Face hub or from a folder.

Each text is encoded alone. A quantised model scales its activations by the whole batch, so in a
batch a text's vector would depend on the other texts.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from streamclf.errors import SettingsError
from streamclf.kernels.jit import Floats
from streamclf.kernels.threads import cores
from streamclf.text.embeddings import WIDTH_STEP, Embeddings, quantize

try:
    import huggingface_hub as hub
    import onnxruntime
    import tokenizers
except ImportError as error:
    raise SettingsError(
        f"A transformer needs the package {error.name}: pip install 'streamclf[encoder]'"
    ) from error

_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")
_QUANTISED = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_FULL = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_SENTENCE_CONFIG, _TOKENIZER_CONFIG = "sentence_bert_config.json", "tokenizer_config.json"
_CONFIGS = (_TOKENIZER, _POOLING, _SENTENCE_CONFIG, _TOKENIZER_CONFIG)
_MOST_TOKENS = 512
_CHARACTERS_A_TOKEN = 16
"""Text past this many characters for each token is cut off unread."""
_POOLINGS: dict[str, Callable[[Floats], Any]] = {
    "pooling_mode_cls_token": lambda states: states[0],
    "pooling_mode_lasttoken": lambda states: states[-1],
    "pooling_mode_max_tokens": lambda states: states.max(axis=0),
}

log = logging.getLogger(__name__)


class TransformerFiles(Struct, frozen=True):
    """The identity of a transformer, which a saved model keeps to find the same files again."""

    weights: str
    revision: str | None
    """The commit on the hub."""
    sha256: str
    """The digest of the weights, the tokenizer and their settings."""


class Transformer:
    """A tokenizer, an ONNX session and the model's way of pooling."""

    def __init__(self, name: str, folder: Path, files: TransformerFiles) -> None:
        self._name, self.files = name, files
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER)).compile()
        self._length = min(
            _MOST_TOKENS,
            _config(folder, _SENTENCE_CONFIG).get("max_seq_length")
            or (_config(folder, _TOKENIZER).get("truncation") or {}).get("max_length")
            or _config(folder, _TOKENIZER_CONFIG).get("model_max_length", _MOST_TOKENS),
        )
        modes = _config(folder, _POOLING)
        self._pooling = next((how for mode, how in _POOLINGS.items() if modes.get(mode)), None)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The cores take a text each.
        self._session = onnxruntime.InferenceSession(
            folder / files.weights, options, [*_gpus(), "CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self.width = -(-len(self._vector("width")) // WIDTH_STEP) * WIDTH_STEP

    def encode(self, texts: Sequence[str]) -> Embeddings:
        embeddings = np.zeros((len(texts), self.width), np.int8)
        each_of = _pool(os.getpid()).map if len(texts) > 1 else map
        for vector, embedding in zip(each_of(self._vector, texts), embeddings, strict=True):
            quantize(vector, embedding)
        return embeddings

    def __reduce__(self) -> tuple[object, tuple[str, TransformerFiles]]:
        return load_transformer, (self._name, self.files)

    def _vector(self, text: str) -> Floats:
        start = text[: _CHARACTERS_A_TOKEN * self._length].encode(errors="replace").decode()
        encoding = self._tokenizer.encode(
            start,
            encode_special_tokens=True,  # "[SEP]" in a text is only text.
            padding=None,
            truncation=tokenizers.Truncation(self._length),
        )
        ids = np.array([encoding.ids], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        [[states]] = self._session.run([self._output], {name: given[name] for name in self._inputs})
        if states.ndim > 1:
            states = self._pooling(states) if self._pooling else states.mean(axis=0)
        return np.ascontiguousarray(states, np.float32)


def load_transformer(name: str, saved: TransformerFiles | None = None) -> Transformer:
    """Load from an absolute path or a name on the hub. With `saved`, the files must match."""
    wanted = (saved.weights,) if saved else _FULL + _QUANTISED if _gpus() else _QUANTISED + _FULL
    is_folder = Path(name).is_absolute()
    folder = Path(name) if is_folder else _download(name, saved.revision if saved else None, wanted)
    weights = _first_in(folder, wanted)
    if not weights or not (folder / _TOKENIZER).is_file():
        raise SettingsError(
            f"The encoder {name} must hold {_TOKENIZER} and {' or '.join(wanted)}, and does not."
            + (" The model was taught with them: put them back." if saved else "")
        )
    files = TransformerFiles(weights, None if is_folder else folder.name, _sha256(folder, weights))
    if saved and files.sha256 != saved.sha256:
        raise SettingsError(
            f"The encoder {name} is not the one that the model was taught with: the SHA-256 of "
            f"its files is {files.sha256}, not {saved.sha256}. Put the earlier files back."
        )
    return _open(name, folder, files)


@cache
def _open(name: str, folder: Path, files: TransformerFiles) -> Transformer:
    try:
        return Transformer(name, folder, files)
    except Exception as error:  # onnxruntime's errors have no base class of their own.
        raise SettingsError(f"The encoder {name} cannot be run: {error!r}") from error


def _download(name: str, revision: str | None, wanted: Sequence[str]) -> Path:
    """The model's folder in the hub's cache. The hub is asked only if the weights are not there."""
    try:
        for weights in wanted:
            if isinstance(
                found := hub.try_to_load_from_cache(name, weights, revision=revision), str
            ):
                folder = Path(found).parents[weights.count("/")]
                if (folder / _TOKENIZER).is_file():
                    return folder
        offered = hub.list_repo_files(name, revision=revision)
        if not (chosen := next((each for each in wanted if each in offered), None)):
            raise SettingsError(
                f"The encoder {name} has no ONNX file ({' or '.join(wanted)}). "
                "Name an ONNX export of it, or a folder that holds one."
            )
        log.info("Downloading the encoder %s.", name)
        # The weights come last, so a download that was cut short is never taken for whole.
        for file in (*_CONFIGS, f"{chosen}_data", chosen):
            if file in offered:
                found = hub.hf_hub_download(name, file, revision=revision)
        return Path(str(found)).parents[chosen.count("/")]
    except SettingsError:
        raise
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        cause = str(error).partition("\n")[0]
        raise SettingsError(
            f"The encoder {name!r} is not static, none or a folder, and the Hugging Face hub did "
            f"not give it: {cause}"
        ) from error


def _first_in(folder: Path, names: Sequence[str]) -> str | None:
    return next((name for name in names if (folder / name).is_file()), None)


def _sha256(folder: Path, weights: str) -> str:
    digest = hashlib.sha256()
    for name in (weights, f"{weights}_data", *_CONFIGS):
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _config(folder: Path, name: str) -> Any:
    return json.loads((folder / name).read_bytes()) if (folder / name).is_file() else {}


def _gpus() -> list[str]:
    return [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return the process's own executor, since a fork does not carry threads over."""
    return ThreadPoolExecutor(cores(), "encoder")

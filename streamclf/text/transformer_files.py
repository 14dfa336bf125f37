"""Finds a transformer's files, in a folder or on the Hugging Face hub, and identifies them."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path

from msgspec.structs import replace

from streamclf.errors import SettingsError
from streamclf.settings import TransformerFiles, split_encoder

INSTALL_LIBRARY = "pip install 'streamclf[sentence-transformers]'"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
POOLING, SENTENCE_CONFIG = "1_Pooling/config.json", "sentence_bert_config.json"
MODULES, PROMPTS = "modules.json", "config_sentence_transformers.json"

_INSTALL_ONNX = "pip install 'streamclf[encoder]'"
_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")
_QUANTISED = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_FULL = ("onnx/model.onnx", "model.onnx")
_ONNX_CONFIGS = (POOLING, SENTENCE_CONFIG, TOKENIZER_CONFIG)
_MODULE_WEIGHTS = ("*/model.safetensors", "*/pytorch_model.bin")
_TORCH_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", *_MODULE_WEIGHTS)
_BESIDE_TORCH = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.jinja")
_OTHER_RUNTIMES = ("onnx/*", "openvino/*")
_E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2)?")
"""The cards of these models ask for a prefix, which their files do not state."""

log = logging.getLogger(__name__)

Found = tuple[Path, TransformerFiles]


def find_new(encoder: str) -> Found:
    """Choose PyTorch weights if sentence-transformers is installed, and else an ONNX file."""
    name, prefix = split_encoder(encoder)
    if prefix is None and _E5.fullmatch(Path(name).name):
        prefix = "query: "
    log.info("Loading the encoder %s, after any download.", name)
    revision, has_library = None, find_spec("sentence_transformers")
    for weights in _readable_weights():
        folder = _folder(name, revision, _patterns(weights))
        revision = None if Path(name).is_absolute() else folder.name
        if any(folder.glob(weights)) and (names := _names(folder, weights)):
            digest = _sha256(folder, names)
            return folder, TransformerFiles(weights, revision, digest, encoder, names, prefix)
    raise SettingsError(
        f"The encoder {name} must hold {TOKENIZER} and {' or '.join(_FULL + _QUANTISED)}, or "
        "PyTorch weights, and the extra that reads them must be installed."
        + ("" if find_spec("onnxruntime") else f" For ONNX: {_INSTALL_ONNX}.")
        + ("" if has_library else f" For PyTorch: {INSTALL_LIBRARY}.")
    )


def find_saved(encoder: str, saved: TransformerFiles) -> Found:
    """Find the files that a model was taught with. The hub is not asked for what is cached."""
    name, patterns = split_encoder(encoder)[0], _patterns(saved.weights)
    if not find_spec("onnxruntime" if saved.is_onnx else "sentence_transformers"):
        install = _INSTALL_ONNX if saved.is_onnx else INSTALL_LIBRARY
        raise SettingsError(f"The encoder {name} needs an extra: {install}.")
    # Up to release 0.3.0, a model did not list its files, and their conventions were not checked.
    saved = replace(saved, encoder=encoder, unchecked=saved.unchecked or not saved.names)
    for cached in (True, False):
        try:
            folder = _folder(name, saved.revision, saved.names or patterns, cached)
        except SettingsError:
            if cached:
                continue
            raise
        for names in _candidates(folder, saved):
            if all((folder / each).is_file() for each in names) and (
                _sha256(folder, names) == saved.sha256
            ):
                return folder, replace(saved, names=names)
    if missing := [each for each in saved.names or [saved.weights] if not (folder / each).exists()]:
        raise SettingsError(
            f"The encoder {name} lacks {', '.join(missing)}, which the model was taught with. "
            "Put the earlier files back."
        )
    raise SettingsError(
        f"The encoder {name} is not the one that the model was taught with: the SHA-256 of its "
        f"files is not {saved.sha256}. Put the earlier files back."
    )


def onnx_gpus() -> list[str]:
    import onnxruntime

    return [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]


def _readable_weights() -> Iterator[str]:
    if find_spec("sentence_transformers"):
        yield from _TORCH_WEIGHTS
    if find_spec("onnxruntime"):
        yield from _FULL + _QUANTISED if onnx_gpus() else _QUANTISED + _FULL


def _patterns(weights: str) -> tuple[str, ...]:
    """The files that go with these weights."""
    if weights in _TORCH_WEIGHTS:
        return weights, *_MODULE_WEIGHTS, *_BESIDE_TORCH
    return weights, f"{weights}?data*", TOKENIZER, *_ONNX_CONFIGS, MODULES, PROMPTS


def _names(folder: Path, weights: str) -> tuple[str, ...]:
    """The files in the folder that go with these weights. Empty for ONNX without a tokenizer."""
    names = sorted({name for each in _patterns(weights) for name in _matches(folder, each)})
    return tuple(names) if weights in _TORCH_WEIGHTS or TOKENIZER in names else ()


def _matches(folder: Path, pattern: str) -> Iterator[str]:
    """A pattern for an extension also matches in the folders of the model's modules."""
    yield from (path.relative_to(folder).as_posix() for path in folder.glob(pattern))
    if pattern.startswith("*."):
        inner = (path.relative_to(folder) for path in folder.glob(f"*/{pattern}"))
        yield from (each.as_posix() for each in inner if not any(map(each.match, _OTHER_RUNTIMES)))


def _candidates(folder: Path, saved: TransformerFiles) -> Iterator[tuple[str, ...]]:
    """The lists of files that the saved digest may be of."""
    if saved.names:
        # sentence-transformers would also read a file that has been added to a user's folder.
        yield saved.names if saved.revision or saved.is_onnx else _names(folder, saved.weights)
        return
    data = [name for name in [f"{saved.weights}_data"] if (folder / name).is_file()]
    for count in range(len(_ONNX_CONFIGS) + 1):
        for configs in combinations(_ONNX_CONFIGS, count):
            yield saved.weights, *data, TOKENIZER, *configs


def _folder(name: str, revision: str | None, patterns: Sequence[str], cached: bool = False) -> Path:
    """The user's folder, or the model's folder in the hub's cache with these files downloaded."""
    if Path(name).is_absolute():
        return Path(name)
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    is_onnx = any(each.endswith(".onnx") for each in patterns)
    try:
        with disable_progress_bars():
            folder = snapshot_download(
                name,
                revision=revision,
                allow_patterns=list(patterns),
                ignore_patterns=None if is_onnx else list(_OTHER_RUNTIMES),
                local_files_only=cached,
            )
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        cause = str(error).strip().partition("\n")[0]
        raise SettingsError(
            f"The encoder {name!r} is not static, none or a folder, and the Hugging Face hub did "
            f"not give it: {cause}"
        ) from error
    return Path(folder)


def _sha256(folder: Path, names: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for path in (folder / name for name in names):
        try:
            status = path.stat()
            digest.update(_file_digest(path, status.st_size, status.st_ctime_ns))
        except OSError as error:
            raise SettingsError(f"Cannot read the encoder's {path}: {error.strerror}.") from error
    return digest.hexdigest()


@cache  # A scorer loads a model every few seconds.
def _file_digest(path: Path, size: int, changed: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()

"""Runs a transformer in ONNX form, without PyTorch.

Each text is encoded alone. A quantised model scales its activations by the whole batch, so in a
batch a text's vector would depend on the other texts.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers

from streamclf.errors import SettingsError
from streamclf.kernels.jit import Floats
from streamclf.settings import TransformerFiles
from streamclf.text.transformer import MOST_TOKENS, on_every_core
from streamclf.text.transformer_files import (
    INSTALL_LIBRARY,
    MODULES,
    POOLING,
    PROMPTS,
    SENTENCE_CONFIG,
    TOKENIZER,
    TOKENIZER_CONFIG,
    onnx_gpus,
)

_POOLED = "sentence_embedding"
_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "pooling_mode_cls_token": lambda states: states[0],
    "pooling_mode_lasttoken": lambda states: states[-1],
    "pooling_mode_max_tokens": lambda states: states.max(axis=0),
    "pooling_mode_mean_tokens": lambda states: states.mean(axis=0),
}
_MEAN = "pooling_mode_mean_tokens"


class OnnxNetwork:
    """A tokenizer, an ONNX session and the model's way of pooling."""

    def __init__(self, folder: Path, files: TransformerFiles) -> None:
        self._folder, self._files = folder, files
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
        self.tokens: int = min(
            MOST_TOKENS,
            self._config(SENTENCE_CONFIG).get("max_seq_length")
            or (self._tokenizer.truncation or {}).get("max_length")
            or self._config(TOKENIZER_CONFIG).get("model_max_length", MOST_TOKENS),
        )
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self.tokens)
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a text is only text.
        modes = self._config(POOLING)
        self._pooling = _POOLINGS[next(filter(modes.get, _POOLINGS), _MEAN)]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The cores take a text each.
        self._session = onnxruntime.InferenceSession(
            folder / files.weights, options, [*onnx_gpus(), "CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _POOLED if _POOLED in outputs else outputs[0]
        if not files.unchecked and (convention := self._unread_convention()):
            raise SettingsError(
                f"The encoder {files.encoder} has {convention}, which its ONNX file leaves out. "
                f"Name the model with its PyTorch weights, after {INSTALL_LIBRARY}"
            )

    def vectors(self, texts: Sequence[str]) -> Iterable[Floats]:
        return on_every_core(self._vector, texts) if len(texts) > 1 else map(self._vector, texts)

    def _vector(self, text: str) -> Floats:
        ids = np.array([self._tokenizer.encode((self._files.prefix or "") + text).ids], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        [[states]] = self._session.run([self._output], {name: given[name] for name in self._inputs})
        return self._pooling(states) if states.ndim > 1 else np.asarray(states)

    def _unread_convention(self) -> str | None:
        """Name what sentence-transformers would do with these files, and this class would not."""
        prompts, pooling, prefix = self._config(PROMPTS), self._config(POOLING), self._files.prefix
        if prefix is None and prompts.get("prompts", {}).get(prompts.get("default_prompt_name")):
            return "a default prompt"
        if prefix and not pooling.get("include_prompt", True):
            return "a pooling that skips the prompt"
        if self._config(SENTENCE_CONFIG).get("do_lower_case"):
            return "a step that lowers the case"
        if prompts.get("truncate_dim"):
            return "a step that shortens the vectors"
        if self._output == _POOLED:
            return None
        for module in self._config(MODULES):
            kind = module["type"].rpartition(".")[2]
            if kind not in ("Transformer", "Pooling", "Normalize"):
                return f"a {kind} module"
        if (mode := pooling.get("pooling_mode", "mean")) != "mean":
            return f"the pooling {mode!r}"
        flags = [name for name, on in pooling.items() if on and name.startswith("pooling_mode_")]
        if len(flags) > 1 or not _POOLINGS.keys() >= set(flags):
            return f"the pooling {' and '.join(flags)}"
        return None

    def _config(self, name: str) -> Any:
        return json.loads((self._folder / name).read_bytes()) if name in self._files.names else {}

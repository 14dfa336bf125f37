"""Opens a command's output files, after checking that none would overwrite an input."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import IO

import click
import msgspec

from streamclf.errors import SettingsError
from streamclf.evaluation.mistakes import Examples
from streamclf.ports import Batch, Output
from streamclf.records import Prediction, Rejected
from streamclf.state.checkpoints import EXAMPLES, HEAD, MODELS
from streamclf_connectors.corpus.source import Corpus

STANDARD_OUTPUT = Path("-")
_REDIRECTED = Path("/dev/stdout")


def check_outputs(
    outputs: Mapping[str, Path | None], corpus: Corpus | None, state: Path | None
) -> None:
    """Refuse, before any work is done, what would destroy a file or fail at the very end."""
    is_input = corpus.holds if corpus else lambda _: False
    named = {flag: path for flag, path in outputs.items() if path and not path.is_char_device()}
    for (flag, path), (other_flag, other) in combinations(named.items(), 2):
        if _same(path, other):
            place = "standard output" if path == STANDARD_OUTPUT else path
            raise SettingsError(f"{flag} and {other_flag} would both go to {place}. Move one.")
    if state and is_input(state / HEAD):
        raise SettingsError(f"--state {state} lies in the input. Give a directory outside it.")
    for flag, path in named.items():
        if path == STANDARD_OUTPUT:
            if _REDIRECTED.is_file() and is_input(_REDIRECTED):
                raise SettingsError("Standard output leads into the input. Send it elsewhere.")
        elif is_input(path) or _is_config(path) or (state and _is_saved_in(state, path)):
            raise SettingsError(f"{flag} {path} would write into an input. Give another path.")
        elif path.is_dir():
            raise SettingsError(f"{flag} {path} is a folder. Give the name of a file.")
        elif not _can_write(path) and path.parent != state:  # A state's folder is yet to be made.
            raise SettingsError(f"{flag} {path} is read-only, or its folder is missing.")


def _can_write(path: Path) -> bool:
    if path.exists():
        return os.access(path, os.W_OK)
    return path.parent.is_dir() and os.access(path.parent, os.W_OK)


def _same(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()


def _is_config(path: Path) -> bool:
    config = click.get_current_context().params["config"]
    return config is not None and _same(path, config)


def _is_saved_in(state: Path, path: Path) -> bool:
    parts = [state.resolve() / part for part in (HEAD, MODELS, EXAMPLES)]
    return _same(path, state) or any(map(path.resolve().is_relative_to, parts))


def is_standard_output(path: Path | None) -> bool:
    """Under any name: opened a second time, it would be written over from the start."""
    if path is None or _same(path, Path(os.devnull)):
        return False
    return path == STANDARD_OUTPUT or _same(path, _REDIRECTED)


@contextmanager
def writing(path: Path | None) -> Iterator[IO[bytes] | None]:
    if path is None:
        yield None
    else:
        with _standard_output() if is_standard_output(path) else path.open("wb") as file:
            yield file


def _standard_output() -> IO[bytes]:
    # Under PYTHONUNBUFFERED, sys.stdout.buffer is a raw file, whose writes can fall short.
    return open(sys.stdout.fileno(), "wb", closefd=False)


def print_json(value: object) -> None:
    with _standard_output() as file:
        file.write(msgspec.json.encode(value) + b"\n")


class PredictionLines:
    """A sink that writes one JSON line a prediction. With no file, it writes nothing."""

    def __init__(
        self,
        file: IO[bytes] | None,
        examples: Examples | None = None,
        refused: Callable[[Rejected], None] = lambda _: None,
    ) -> None:
        """`refused` gets each label that was read, but names a class that is not allowed."""
        self._file, self._examples, self._refused = file, examples, refused
        self._encoder = msgspec.json.Encoder()

    def publish(self, batch: Batch, output: Output) -> None:
        self.write(output.predictions)
        if self._examples:
            self._examples.add(batch.records, output.predictions)
        for rejected in output.rejected:
            if rejected.reason == "unknown_class":
                self._refused(rejected)

    def write(self, predictions: list[Prediction]) -> None:
        if self._file:
            self._file.write(self._encoder.encode_lines(predictions))
            self._file.flush()  # At the other end of a pipe, someone may be waiting for these.

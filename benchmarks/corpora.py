"""The streams that the benchmarks read, and the error of a predictions file on one."""

import lzma
import os
import shutil
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from string import ascii_letters, ascii_lowercase, ascii_uppercase
from typing import Any

import click
import msgspec


def unpack(stream: str, folder: Path) -> Path:
    """A stream as plain JSON Lines, so that no contender is timed on decompression."""
    corpora = os.environ.get("STREAMCLF_CORPORA", "")
    packed = Path(corpora, "streams", f"{stream}.jsonl.xz")
    if not packed.is_file():
        raise click.ClickException(
            f"{packed} is missing. Set STREAMCLF_CORPORA as in docs/internals/benchmarks.md."
        )
    path = folder / packed.stem
    with lzma.open(packed) as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)
    return path


def lengthened(path: Path, times: int) -> Path:
    """A stream so many times over, each with the alphabet shifted so that its words are new."""
    longer, messages = path.with_stem(f"{path.stem}-{times}-times"), read(path)
    with longer.open("wb") as file:
        for shift in range(times):
            shifted = "".join(
                each[shift:] + each[:shift] for each in (ascii_lowercase, ascii_uppercase)
            )
            table = str.maketrans(ascii_letters, shifted)
            copies = (
                each | {"id": f"{shift}-{each['id']}", "text": each["text"].translate(table)}
                for each in messages
            )
            file.write(msgspec.json.Encoder().encode_lines(copies))
    return longer


def head(path: Path, lines: int) -> Path:
    """A file beside this one with its first lines."""
    short = path.with_stem(f"{path.stem}-{lines}")
    with path.open("rb") as source:
        short.write_bytes(b"".join(islice(source, lines)))
    return short


def read(path: Path) -> list[dict[str, Any]]:
    return msgspec.json.Decoder(dict[str, Any]).decode_lines(path.read_bytes())


def write(path: Path, messages: Iterable[dict[str, Any]]) -> Path:
    path.write_bytes(msgspec.json.Encoder().encode_lines(messages))
    return path


def labels_in(path: Path) -> dict[str, str | None]:
    with path.open("rb") as lines:
        return {each["id"]: each["label"] for each in map(msgspec.json.decode, lines)}


def error_rate(stream: Path, predictions: Path, skip: int = 0) -> float:
    """Counted here, alike for every contender. One that leaves a document out raises."""
    truth, answers = list(labels_in(stream).items())[skip:], labels_in(predictions)
    return sum(answers[name] != label for name, label in truth) / len(truth)

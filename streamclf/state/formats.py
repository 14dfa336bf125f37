"""The saved formats and their versions.

A saved file is a zip: a JSON manifest, and one `.npy` member for each array. Every member has a
checksum, and nothing is pickled.
"""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib.format import header_data_from_array_1_0, read_array, write_array_header_1_0

from streamclf.errors import StateError
from streamclf.records import Snapshot
from streamclf.state import migrations

PARTIAL = ".partial"

_MANIFEST = "manifest.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(KeyError, IndexError, TypeError, ValueError, SyntaxError, TokenError),
)
_SCALARS = {str, int, float, bool, type(None)}

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Format:
    """A kind of saved file, with the migrations from its earlier versions."""

    kind: str
    migrations: tuple[Callable[[Snapshot], Snapshot], ...] = ()
    """The first turns version 1 into version 2, and so on. To change a format, add one."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def write(self, content: Snapshot, file: IO[bytes], consume: bool = False) -> None:
        """With `consume` the content is emptied, so that each array is freed once it is written."""
        arrays: dict[Place, np.ndarray[Any, Any]] = {}
        manifest = {
            "kind": self.kind,
            "format": self.version,
            "content": _lift(content, (), arrays),
        }
        if consume:
            content.clear()
        with zipfile.ZipFile(file, "w") as archive:
            with archive.open(_MANIFEST, "w") as member:
                member.write(json.dumps({**manifest, "arrays": list(arrays)}).encode())
            largest_first = sorted(enumerate(arrays), key=lambda each: -arrays[each[1]].nbytes)
            for number, place in largest_first:
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    _write_array(arrays.pop(place), member)

    def read(self, file: IO[bytes], name: object, without: Set[str] = frozenset()) -> Snapshot:
        """An array that lies under a key of `without` is not read, and stays None."""
        with self.understanding(name), zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            self._check(manifest["kind"], manifest["format"], name)
            content: Snapshot = manifest["content"]
            for number, (*parents, key) in enumerate(manifest["arrays"]):
                if not without.isdisjoint([*parents, key]):
                    continue
                with archive.open(f"{number}.npy") as member:
                    reduce(getitem, parents, content)[key] = read_array(member, allow_pickle=False)
                    member.read()  # zipfile tests the checksum at a member's end.
            for migrate in self.migrations[manifest["format"] - 1 :]:
                content = migrate(content)
            return content

    @contextmanager
    def understanding(self, name: object) -> Iterator[None]:
        """Whatever goes wrong inside is put down to the file."""
        try:
            yield
        except _DAMAGE as error:
            raise StateError(
                f"{name} is damaged, or is not a streamclf {self.kind} ({error}). "
                "It was left as it is. Restore it from a backup."
            ) from error

    def _check(self, kind: str, version: int, name: object) -> None:
        if kind != self.kind:
            raise StateError(f"{name} is a {kind}, not a {self.kind}. Give its directory instead.")
        if version > self.version:
            raise StateError(
                f"{name} was saved by a newer streamclf, in format {version}, and this one reads "
                f"up to format {self.version}. Upgrade streamclf."
            )


MODEL = Format(
    "model",
    (
        migrations.model_1_to_2,
        migrations.model_2_to_3,
        migrations.model_3_to_4,
        migrations.model_4_to_5,
    ),
)
CHECKPOINT = Format("checkpoint", (migrations.checkpoint_1_to_2, migrations.checkpoint_2_to_3))
"""Its version also stands for the layout of the store of examples that goes with it."""


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file that takes the path's place once it is whole and on disk, or not at all."""
    handle, partial = tempfile.mkstemp(PARTIAL, f"{path.name}.", path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    sync_directory(path.parent)


def sync_directory(directory: Path) -> None:
    if os.name == "nt":  # Windows cannot open a directory.
        return
    handle = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _write_array(array: np.ndarray[Any, Any], file: IO[bytes]) -> None:
    """As numpy does, but without its copy of the array, which would hold the GIL."""
    array = np.asarray(array, order="C")
    write_array_header_1_0(file, header_data_from_array_1_0(array))
    file.write(array.reshape(-1).view(np.uint8).data)


def _lift(node: object, place: Place, arrays: dict[Place, np.ndarray[Any, Any]]) -> object:
    """A copy of the tree with its arrays moved out, each under the keys that led to it."""
    if isinstance(node, np.ndarray):
        arrays[place] = node
        return None
    if isinstance(node, Mapping):
        return {key: _lift(child, (*place, key), arrays) for key, child in node.items()}
    if isinstance(node, list | tuple) and not _SCALARS.issuperset(map(type, node)):
        return [_lift(child, (*place, key), arrays) for key, child in enumerate(node)]
    return node

"""Lists the files under the paths that a user names, through folders, compression, tar and zip."""

import bz2
import fnmatch
import gzip
import io
import logging
import lzma
import os
import re
import stat
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

import lz4.frame

from streamclf.errors import StreamclfError
from streamclf.messages import well_formed
from streamclf_connectors.corpus.file import HEAD_BYTES, File, FileError, peek
from streamclf_connectors.corpus.settings import ReadSettings

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

log = logging.getLogger(__name__)

STANDARD_INPUT = "-"
MAX_LAYERS = 5
MAX_TAR_HEADER_BYTES = 250_000
MAILDIR_FOLDERS = ("cur", "new")

_DECOMPRESSORS: dict[re.Pattern[bytes], Callable[[IO[bytes]], Any]] = {
    re.compile(rb"\x1f\x8b\x08"): gzip.open,
    re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"): bz2.open,
    re.compile(rb"\xfd7zXZ\x00"): lzma.open,
    re.compile(rb"\x28\xb5\x2f\xfd"): zstd.open,
    re.compile(rb"\x04\x22\x4d\x18"): lz4.frame.open,
}
_SYSTEM_FILES = ("__MACOSX", "Thumbs.db", "desktop.ini", "~$*", "_SUCCESS")
# Zip raises RuntimeError for a password or an unknown method, and lz4 for any damage.
_DAMAGE_ERRORS = (
    EOFError,
    RuntimeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)


@contextmanager
def errors_named(name: str, member: bool = False) -> Iterator[None]:
    """Turn any error in reading a file into a StreamclfError that names the file."""
    try:
        yield
    except FileError as error:
        way_out = " --exclude leaves a file out." if member else ""
        raise StreamclfError(f"{name}: {error}{way_out}") from None
    except UnicodeError as error:
        raise StreamclfError(f"{name} cannot be decoded ({error}). Check --encoding.") from None
    except (OSError, *_DAMAGE_ERRORS) as error:
        if isinstance(error, OSError) and error.strerror:
            path = error.filename or name
            raise StreamclfError(f"{path} cannot be read: {error.strerror}.") from None
        raise StreamclfError(f"{name} is cut short, damaged or locked: {error}") from None


class FileFinder:
    """Lists input files. A file is open until the next is asked for, as a tar is read in order."""

    def __init__(self, paths: Sequence[str], settings: ReadSettings) -> None:
        self._settings = settings
        unwanted = map(fnmatch.translate, (*_SYSTEM_FILES, *settings.exclude))
        self._is_unwanted = re.compile("|".join(unwanted)).match
        self._on_disk = [found for path in paths for found in self._find(path)]
        self._root = os.path.commonpath([Path(_absolute(path)).parent for path in paths])
        self._statuses = [_status(path) for path, _ in self._on_disk]
        self._sizes = [
            its.st_size if its and stat.S_ISREG(its.st_mode) else None for its in self._statuses
        ]
        self.live = None in self._sizes
        """Whether any path is a pipe, whose data may be slow to come."""
        self.total_bytes = None if self.live else sum(size or 0 for size in self._sizes)
        self._bytes_before = 0
        self._open: IO[bytes] | None = None

    def bytes_done(self) -> int:
        try:
            return self._bytes_before + (self._open.tell() if self._open else 0)
        except (OSError, ValueError):  # A pipe has no position, and a file may just have closed.
            return self._bytes_before

    def holds(self, output: Path) -> bool:
        if not output.exists():
            return False
        return any(map(partial(os.path.samestat, output.stat()), filter(None, self._statuses)))

    def files(self) -> Iterator[File]:
        self._bytes_before = 0
        for (path, folders), size in zip(self._on_disk, self._sizes, strict=True):
            name = "stdin" if path == STANDARD_INPUT else well_formed(path)
            with errors_named(name), _opened(path) as self._open:
                live = None if self._open.seekable() else self._open
                yield from self._unpack(name, folders, self._open, MAX_LAYERS, live)
            self._bytes_before += size or 0

    def _find(self, path: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        with errors_named(path):
            if path != STANDARD_INPUT and Path(path).is_dir():
                place = Path(path).resolve()
                yield from self._list(Path(path), (well_formed(place.name),), {place})
            else:
                yield path, ()

    def _list(
        self, folder: Path, folders: tuple[str, ...], ancestors: set[Path]
    ) -> Iterator[tuple[str, tuple[str, ...]]]:
        with os.scandir(folder) as listed:
            entries = sorted(listed, key=lambda entry: _natural(entry.name))
        for entry in entries:
            name = well_formed(entry.name)
            inside = ("cur",) if name.startswith(".") and Path(entry, "cur").is_dir() else ()
            if not self._wanted((*folders[1:], name, *inside)):
                continue
            if entry.is_symlink() and not Path(entry).exists():
                continue
            if entry.is_file():
                yield entry.path.removeprefix(os.curdir + os.sep), folders
            elif entry.is_dir() and (place := Path(entry).resolve()) not in ancestors:
                yield from self._list(Path(entry), (*folders, name), ancestors | {place})

    def _wanted(self, parts: Sequence[str]) -> bool:
        # The folders of a Maildir are hidden ones, such as .Junk/cur.
        hidden = any(
            part.startswith(".") and below not in MAILDIR_FOLDERS
            for part, below in zip(parts, [*parts[1:], ""], strict=True)
        )
        return not hidden and not any(map(self._is_unwanted, (*parts, "/".join(parts))))

    def _unpack(
        self,
        name: str,
        folders: tuple[str, ...],
        stream: IO[bytes],
        layers_left: int,
        live: IO[bytes] | None = None,
    ) -> Iterator[File]:
        if layers_left < 0:
            raise FileError(f"It is packed more than {MAX_LAYERS} times over. Unpack it first.")
        short_name = _absolute(name).removeprefix(self._root).replace(os.sep, "/").lstrip("/")
        file = File(name, short_name, folders, *peek(stream, live), self._settings.encoding)
        for magic, decompress in _DECOMPRESSORS.items():
            if magic.match(file.head):
                yield from self._unpack(name, folders, decompress(file.stream), layers_left - 1)
                return
        if file.head[257:263] in (b"ustar\0", b"ustar "):
            yield from self._members(file, _tar_members(file), layers_left)
        elif file.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            file.stream = file.seekable()
            archive = zipfile.ZipFile(file.stream)
            if {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist()):
                yield from self._members(file, _zip_members(archive), layers_left)
            else:  # An office document, which is a zip only on the inside.
                yield file
        else:
            yield file

    def _members(
        self, archive: File, members: Iterator[tuple[str, int, IO[bytes]]], layers_left: int
    ) -> Iterator[File]:
        limit = self._settings.max_member_bytes
        for path, size, stream in members:
            parts = PurePosixPath(well_formed(path).replace("\\", "/").lstrip("/")).parts
            parts = tuple(part for part in parts if part != "..")
            if not self._wanted(parts):
                continue
            name = "/".join((archive.name, *parts))
            with errors_named(name, member=True):
                if size > limit:
                    raise FileError(f"It unpacks to over {limit:,} bytes (--max-member-bytes).")
                folders = (*archive.folders, archive.path.stem, *parts[:-1])
                yield from self._unpack(name, folders, stream, layers_left - 1)


class _CheckedHeader(tarfile.TarInfo):
    """Raises on a missing or damaged header, which tarfile would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from None

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """The hook that tarfile offers to subclasses, before it reads a long name into memory."""
        if self.type in b"LKxgX" and self.size > MAX_TAR_HEADER_BYTES:
            raise FileError(f"A name or header in it is over {MAX_TAR_HEADER_BYTES:,} bytes.")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def _tar_members(file: File) -> Iterator[tuple[str, int, IO[bytes]]]:
    with tarfile.open(fileobj=file.stream, mode="r|", tarinfo=_CheckedHeader) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name, member.size, stream
            elif not member.isdir():
                log.warning("%s: %s is a link, and is not read.", file.name, member.name)
    while file.stream.read(HEAD_BYTES):  # A decompressor checks its sum at the very end.
        pass


def _zip_members(archive: zipfile.ZipFile) -> Iterator[tuple[str, int, IO[bytes]]]:
    for member in sorted(archive.infolist(), key=lambda member: _natural(member.filename)):
        if not member.filename.endswith(("/", "\\")):
            if member.header_offset < 0:
                raise zipfile.BadZipFile("a part of it is missing")
            with archive.open(member) as stream:
                yield member.filename, member.file_size, stream


def _absolute(path: str) -> str:
    """Return the absolute path without `..`, but with the links, which the user knows."""
    return well_formed(os.path.abspath(path))  # noqa: PTH100 - Path is slow, for many files.


def _natural(name: str) -> str:
    """A sort key by which part-2 comes before part-10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name)


def _opened(path: str) -> IO[bytes]:
    if path != STANDARD_INPUT:
        return io.FileIO(path)
    try:
        return io.FileIO(sys.stdin.fileno(), closefd=False)
    except io.UnsupportedOperation:  # A program that embeds this one has replaced sys.stdin.
        return io.BytesIO(sys.stdin.buffer.read())


def _status(path: str) -> os.stat_result | None:
    with errors_named(path):
        try:
            return os.stat(sys.stdin.fileno() if path == STANDARD_INPUT else path)  # noqa: PTH116
        except io.UnsupportedOperation:
            return None

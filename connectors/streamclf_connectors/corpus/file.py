"""One input file, on disk or in an archive: its first bytes, and its content as a stream."""

import io
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import PurePath
from select import select
from typing import IO, Any, AnyStr

from streamclf.errors import StreamclfError
from streamclf.messages import UnreadableError
from streamclf_connectors.corpus.encodings import detect_encoding

HEAD_BYTES = 1 << 20
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_BLANK_BYTES = 50_000_000
UNDECODED = re.compile("[\udc80-\udcff]")

_BLOCK_BYTES = 1 << 16
_LINE_BLOCK_BYTES = 1 << 18
_PIPE_WAIT_SECONDS = 1.0
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|lz4)$", re.IGNORECASE)


class FileError(StreamclfError):
    """A file cannot be read at all. The catcher adds the file's name."""


@dataclass
class File:
    name: str
    short_name: str
    """The path without the folders that all inputs share. Ids are made from this name."""
    folders: tuple[str, ...]
    """The folders below the path that the user named. Empty for a named file."""
    head: bytes
    """The first bytes, which show the format and the columns. `stream` starts with them too."""
    whole: bool
    """Whether the head is the whole file."""
    stream: IO[bytes]
    declared_encoding: str | None

    def ids(self, first: int = 1) -> Iterator[str]:
        """Default ids, one for each record. Blank lines and titles do not count."""
        name = self.short_name
        return (f"{name}#{number}" for number in count(first))

    @cached_property
    def path(self) -> PurePath:
        return PurePath(_COMPRESSION_SUFFIX.sub("", self.name))

    @cached_property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def encoding(self) -> str:
        return self.declared_encoding or detect_encoding(self._head_lines())

    @cached_property
    def is_binary(self) -> bool:
        # A text may hold a stray NUL, but not one after another.
        start = self.sample[:4096]
        return start.startswith("%PDF-") or start.count("\0") > 2 + len(start) // 500

    @cached_property
    def sample(self) -> str:
        """The head as text."""
        text = self._head_lines().decode(self.encoding, "replace").removeprefix("\ufeff")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def _head_lines(self) -> bytes:
        end = self.head.rfind(b"\n")
        # Either side of a line feed parts two characters, and the even side does so in UTF-16.
        return self.head if self.whole or end < 0 else self.head[: end + end % 2]

    def lines(self, limit: int) -> Iterator[str]:
        return bounded_lines(self.text(), "\n", limit)

    def text_blocks(self, limit: int) -> Iterator[str]:
        """Yield what `lines` does, but many lines at a time."""
        stream = self.text()
        while block := stream.read(_LINE_BLOCK_BYTES):
            last = stream.readline(limit + 3)
            yield block + last
            _finish_line(stream, last, "\n", limit)

    def text(self) -> IO[str]:
        """Open the file as text. Invalid bytes come as lone surrogates: see `UNDECODED`."""
        encoding = "utf-8-sig" if self.encoding.lower() in ("utf_8", "utf-8") else self.encoding
        return io.TextIOWrapper(self.stream, encoding, "surrogateescape")

    def line_blocks(self, limit: int) -> Iterator[bytes]:
        """Yield blocks of whole lines in UTF-8. A line that is over the limit is cut."""
        if self.encoding == "utf-8" and b"\n" in self.head:
            return byte_blocks(self.stream, limit)
        return (line.encode("utf-8", "surrogateescape") for line in self.lines(limit))

    def seekable(self) -> IO[bytes]:
        """Open the file for random access. A stream is first copied to a nameless file."""
        if self.stream.seekable():
            return self.stream
        content = tempfile.SpooledTemporaryFile(64_000_000)  # noqa: SIM115
        while chunk := self.stream.read(HEAD_BYTES):
            if content.write(chunk) and content.tell() > MAX_UNPACKED_BYTES:
                raise FileError(
                    f"It is over {MAX_UNPACKED_BYTES:,} bytes, and in this format that can only "
                    "be read from a file of its own. Unpack it first."
                )
        content.seek(0)
        return content


def not_text(file: File) -> str:
    if file.suffix in (".xls", ".xlsx"):
        return "It is an old or password-protected workbook. Save it as plain xlsx or as CSV."
    return "It is in no format that can be read. If it is text after all, give its --encoding."


def wrong_encoding() -> UnreadableError:
    return UnreadableError("not_utf8", "It is not in the encoding taken for its file (--encoding).")


def bounded_lines(stream: IO[AnyStr], newline: AnyStr, limit: int) -> Iterator[AnyStr]:
    """Yield the lines. A line over the limit is cut, but stays long enough to be rejected."""
    while line := stream.readline(limit + 3):
        yield line
        if len(line) > limit:
            _finish_line(stream, line, newline, limit)


def _finish_line(stream: IO[AnyStr], line: AnyStr, newline: AnyStr, limit: int) -> None:
    """Pass over the rest of a line, if it was cut."""
    while len(line) > limit and not line.endswith(newline):
        line = stream.readline(limit + 3)


def byte_blocks(stream: IO[bytes], limit: int) -> Iterator[bytes]:
    """Yield blocks of whole lines. A line that is over the limit is cut."""
    read = getattr(stream, "read1", stream.read)  # Not to wait for more than a pipe has.
    unfinished = b""
    while chunk := read(_LINE_BLOCK_BYTES):
        if end := chunk.rfind(b"\n") + 1:
            yield unfinished + memoryview(chunk)[:end]
            unfinished = b""
        if len(unfinished) <= limit + 2:
            unfinished += chunk[end:]
    if unfinished:
        yield unfinished


def peek(stream: IO[bytes], live: IO[bytes] | None) -> tuple[bytes, bool, IO[bytes]]:
    """The head, whether the head is everything, and a stream that starts again from the beginning.

    `live` is the pipe that the stream draws on, if any. The pipe's writer may be waiting for an
    answer to the lines so far, so a pause after a whole line ends the head.
    """
    head = bytearray()
    while len(head) < HEAD_BYTES:
        if live and head.endswith(b"\n") and not select([live], [], [], _PIPE_WAIT_SECONDS)[0]:
            break
        if not (chunk := stream.read(HEAD_BYTES - len(head))):
            return bytes(head), True, io.BytesIO(head)
        head += chunk
    if isinstance(stream, io.FileIO) and stream.seekable():
        stream.seek(-len(head), io.SEEK_CUR)
        return bytes(head), False, io.BufferedReader(stream, _BLOCK_BYTES)
    return bytes(head), False, io.BufferedReader(_Rewound(head, stream), _BLOCK_BYTES)


class _Rewound(io.RawIOBase):
    """A head followed by the rest of its stream, with a limit on blank rows."""

    def __init__(self, head: bytearray, rest: IO[bytes]) -> None:
        self._ahead, self._rest, self._blank_bytes = io.BytesIO(head), rest, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._ahead.readinto(buffer):
            return count
        # Blank rows pack a thousandfold and are slow to parse, so they are counted ahead of that.
        chunks = [self._rest.read(_BLOCK_BYTES)]
        while _is_blank(chunks[-1]):
            self._blank_bytes += len(chunks[-1])
            if self._blank_bytes > MAX_BLANK_BYTES:
                raise FileError(f"It holds over {MAX_BLANK_BYTES:,} bytes of blank lines.")
            chunks.append(self._rest.read(_BLOCK_BYTES))
        self._ahead = io.BytesIO(b"".join(chunks))
        return self._ahead.readinto(buffer)


def _is_blank(chunk: bytes) -> bool:
    sample = chunk[::61].replace(b"\0", b"")
    return len(sample) > 100 * (1 + len(sample.translate(None, b" \t\r\n,;|")))

"""Logs and saves the records of a corpus that cannot be read."""

import logging
from collections.abc import Iterator
from typing import IO

import msgspec

from streamclf.errors import StreamclfError
from streamclf.messages import well_formed
from streamclf.ports import Batch, Source
from streamclf.records import Rejected

_MOST_LOGGED = 10

log = logging.getLogger(__name__)


class TooLittleReadError(StreamclfError):
    """The input was empty, or most of it was rejected."""


class CheckedSource:
    """Wraps a source to report its rejected records. Raises at the end if most were rejected.

    It raises while being iterated, so a pipeline never saves what it learned from such an input.
    """

    def __init__(self, source: Source, kept: IO[bytes] | None) -> None:
        self._source, self._kept = source, kept
        self._rejected = 0

    def batches(self) -> Iterator[Batch]:
        read = unread = 0
        for batch in self._source.batches():
            read += len(batch.records)
            for record in batch.records:
                if type(record) is Rejected:
                    unread += 1
                    self.report(record)
            yield batch
        if not read:
            raise TooLittleReadError("The input holds no documents.")
        if 2 * unread > read:
            raise TooLittleReadError(
                f"{unread:,} of {read:,} records could not be read. "
                "If the input is sound, check --format and --text-field."
            )

    def origin(self, index: int) -> tuple[str, bytes]:
        return self._source.origin(index)

    def report(self, rejected: Rejected) -> None:
        self._rejected += 1
        if self._rejected <= _MOST_LOGGED:
            log.warning("Rejected %s: %s", rejected.origin, rejected.cause)
        elif self._rejected == _MOST_LOGGED + 1:
            log.warning("Further rejections are only counted. --rejected FILE keeps them all.")
        if self._kept:
            self._kept.write(_line(rejected))


def _line(rejected: Rejected) -> bytes:
    fields: dict[str, str | bytes] = {
        "origin": well_formed(rejected.origin),
        "reason": rejected.reason,
        "cause": well_formed(rejected.cause),
    }
    try:
        fields["raw"] = rejected.raw.decode()
    except UnicodeDecodeError:
        fields["raw_base64"] = rejected.raw
    return msgspec.json.encode(fields) + b"\n"

"""Files as a source for the pipeline."""

import queue
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamclf.messages import MessageSettings
from streamclf.ports import Batch
from streamclf.records import Record, Rejected
from streamclf_connectors.corpus import order
from streamclf_connectors.corpus.folders import Folders
from streamclf_connectors.corpus.formats import READERS, format_of
from streamclf_connectors.corpus.lookalikes import Lookalikes
from streamclf_connectors.corpus.reading import Entry, Reading
from streamclf_connectors.corpus.settings import OrderSettings, ReadSettings
from streamclf_connectors.corpus.spool import Progress
from streamclf_connectors.corpus.walk import Walk, blaming

_BATCH_RECORDS = 1024
_BATCH_BYTES = 2_000_000


class Corpus:
    """With `timed`, the stream's clock follows the records' own times. Otherwise it stands at 0.

    Times are slow to read. Unless `dated`, records have them only where they decide something.
    """

    def __init__(
        self,
        paths: Sequence[str],
        messages: MessageSettings,
        settings: ReadSettings,
        ordering: OrderSettings,
        *,
        multi_label: bool,
        timed: bool,
        dated: bool,
    ) -> None:
        self._paths = paths
        self._walk = Walk(paths, settings)
        needs_time = timed or ordering.sort_by_time
        self._reading = Reading(
            messages, settings, multi_label, needs_time, needs_time or dated, len(paths)
        )
        self._ordering = ordering
        self._timed = timed
        self._progress = Progress()
        self._lookalikes = Lookalikes()
        self._latest: list[Entry] = []

    @property
    def label_field(self) -> str:
        """The column that the labels are coming from, for a message that has to name it."""
        return self._reading.label_field

    def batches(self) -> Iterator[Batch]:
        clock = 0.0
        group = _as_they_come if self._walk.live else _in_full
        for entries in group(self._arranged()):
            self._latest = entries
            records = [record for record, _, _ in entries]
            self._lookalikes.check(records)
            arrivals = _running_clock(records, clock) if self._timed else [clock] * len(records)
            clock = arrivals[-1]
            yield Batch(records, arrivals, clock)

    def origin(self, index: int) -> tuple[str, bytes]:
        return self._latest[index][1:]

    def records(self) -> Iterator[Record]:
        for batch in self.batches():
            yield from batch.records

    def progress(self) -> tuple[int, int | None]:
        """Bytes done, and in all. Input that is put in another order is gone through twice."""
        total, share = self._walk.total_bytes, self._progress.share
        return int(share * total) if total and share is not None else self._walk.bytes_done(), total

    def holds(self, output: Path) -> bool:
        """Whether writing here would overwrite an input, or add to a folder that is one."""
        folders = {Path(path).resolve() for path in self._paths}
        return self._walk.holds(output) or not folders.isdisjoint(output.resolve().parents)

    def _arranged(self) -> Iterator[Entry]:
        entries, ordering = self._read(), self._ordering
        if ordering.shuffle is not None:
            entries = order.shuffled(entries, ordering.shuffle, self._progress)
        if ordering.sort_by_time:
            entries = order.by_time(entries, self._progress)
        fraction = ordering.label_fraction if self._reading.settings.labels else 0
        if fraction < 1:
            entries = order.thinned(entries, fraction)
        if ordering.label_delay:
            entries = order.delayed(entries, ordering.label_delay)
        return entries

    def _read(self) -> Iterator[Entry]:
        reading = self._reading
        folders, beside = Folders(reading, self._progress), 0
        for file in self._walk.files():
            with blaming(file.name, member=bool(file.folders)):
                kind = reading.settings.format or format_of(file, reading)
                if kind not in READERS:
                    folders.add(file, is_mail=kind == "mail")
                    continue
                if kind != "reuters" and not file.is_binary and "utf" not in file.encoding.lower():
                    reading.say(file, f"Reading it as {file.encoding} (--encoding).")
                if file.folders:
                    for entry in READERS[kind](file, reading):
                        beside += 1
                        yield entry
                else:
                    yield from folders.entries(beside)
                    folders, beside = Folders(reading, self._progress), 0
                    yield from READERS[kind](file, reading)
        with blaming("The temporary file"):
            yield from folders.entries(beside)


def _running_clock(records: list[Record], clock: float) -> list[float]:
    arrivals = []
    for record in records:
        if not isinstance(record, Rejected) and record.time is not None:
            clock = max(clock, record.time)
        arrivals.append(clock)
    return arrivals


def _in_full(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        size += len(entry[2])
        if size >= _BATCH_BYTES or len(batch) == _BATCH_RECORDS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _as_they_come(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    """Batches that do not wait to be full, since a pipe's writer may be waiting for an answer."""
    ready: queue.Queue[Entry | BaseException | None] = queue.Queue(_BATCH_RECORDS)

    def read() -> None:
        try:
            for entry in entries:
                ready.put(entry)
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    threading.Thread(target=read, name="pipe", daemon=True).start()
    while True:
        items = [ready.get()]
        items += [ready.get() for _ in range(ready.qsize())]
        if batch := [item for item in items if isinstance(item, tuple)]:
            yield batch
        if isinstance(items[-1], BaseException):
            raise items[-1]
        if items[-1] is None:
            return

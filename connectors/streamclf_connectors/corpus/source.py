"""Files as a source for the pipeline."""

from collections.abc import Iterator
from pathlib import Path

from streamclf.errors import StreamclfError
from streamclf.messages.label_check import LabelCheck
from streamclf.messages.masking import Masker
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Edit, Record, Rejected
from streamclf_connectors.corpus import order
from streamclf_connectors.corpus.batching import (
    Chunk,
    full_batches,
    in_chunks,
    one_by_one,
    prompt_batches,
)
from streamclf_connectors.corpus.context import Located, ReadContext
from streamclf_connectors.corpus.discovery import FileFinder, errors_named
from streamclf_connectors.corpus.formats.detection import format_of, read_chunks
from streamclf_connectors.corpus.formats.folders import FolderReader
from streamclf_connectors.corpus.settings import OrderSettings
from streamclf_connectors.corpus.spool import Progress


class Corpus:
    """The records of some paths, in batches. With `timed`, records arrive at their own times."""

    def __init__(
        self, context: ReadContext, ordering: OrderSettings, label_check: LabelCheck, timed: bool
    ) -> None:
        self._context, self._ordering, self._label_check = context, ordering, label_check
        self._timed, self._finder = timed, FileFinder(context.paths, context.settings)
        context.live, self._progress = self._finder.live, Progress()
        self._file_names: set[str] = set()
        self._latest = Chunk.of([])
        self._located: list[Located] = []
        self._filtered = 0

    @property
    def label_field(self) -> str:
        """Return the column that the labels come from, for error messages."""
        return self._context.label_field

    def batches(self) -> Iterator[Batch]:
        group = prompt_batches if self._finder.live else full_batches
        counted, masker = 0, Masker(self._context.mask)
        for chunk in group(self._arranged()):
            self._latest, self._located, records = chunk, [], chunk.records
            times = list(map(_time_of, records)) if self._timed else [NO_TIME] * len(records)
            filtered = self._filtered - counted
            counted += filtered
            masker.apply(records)
            yield Batch(records, times, filtered=filtered, masked=self._context.mask)
        if self._filtered > counted:
            yield Batch([], [], filtered=self._filtered - counted)

    def is_default_id(self, id: str) -> bool:
        """Whether this id was made from a file's name, for a record without an id."""
        return id.rpartition("#")[0] in self._file_names or id in self._file_names

    def origin(self, index: int) -> tuple[str, bytes]:
        self._located = self._located or list(self._latest.located())
        return self._located[index][1:]

    def progress(self) -> tuple[int, int | None]:
        """Return the bytes done, and the total. Reordered input is gone through twice."""
        total, share = self._finder.total_bytes, self._progress.share
        done = int(share * total) if total and share is not None else self._finder.bytes_done()
        return done, total

    def holds(self, output: Path) -> bool:
        """Whether writing to `output` would overwrite an input, or add to an input folder."""
        folders = {Path(path).resolve() for path in self._context.paths}
        return self._finder.holds(output) or not folders.isdisjoint(output.resolve().parents)

    def _arranged(self) -> Iterator[Chunk]:
        chunks, ordering = self._read(), self._ordering
        located = as_read = one_by_one(chunks)
        if self._context.where.fields:
            located = self._without_filtered(located)
        if ordering.shuffle is not None:
            located = order.shuffled(located, ordering.shuffle, self._progress)
        if ordering.sort_by_time:
            located = order.by_time(located, self._progress)
        if ordering.label_fraction < 1:
            located = order.thinned(located, ordering.label_fraction)
        if ordering.label_delay:
            located = order.delayed(located, ordering.label_delay)
        if located is not as_read:
            chunks = in_chunks(located, self._finder.live)
        return chunks if self._context.settings.labels else map(_without_labels, chunks)

    def _without_filtered(self, located: Iterator[Located]) -> Iterator[Located]:
        """Count and drop the records that --where leaves out. Raise if no record is left."""
        cause, any_kept = "", False
        for item in located:
            if isinstance(item[0], Rejected) and item[0].reason == "filtered":
                self._filtered += 1
                cause = cause or f"The first is {item[1]}: {item[0].cause}"
            else:
                any_kept = True
                yield item
        if cause and not any_kept:
            raise StreamclfError(f"--where left out all {self._filtered:,} records. {cause}")

    def _read(self) -> Iterator[Chunk]:
        context = self._context
        counted = self._label_check.counted if context.settings.labels else lambda _, items: items
        folders = FolderReader(context, self._progress)
        for file in self._finder.files():
            self._file_names.add(file.short_name)
            with errors_named(file.name, member=bool(file.folders)):
                kind = context.settings.format or format_of(file, context)
                if kind in ("mail", "text"):
                    folders.add(file, is_mail=kind == "mail")
                    continue
                if kind != "reuters" and not file.is_binary and "utf" not in file.encoding.lower():
                    context.log_once(file, f"Reading it as {file.encoding} (--encoding).")
                chunks = counted(file.name, read_chunks(kind, file, context))
                if file.folders:
                    for chunk in chunks:
                        folders.other_records += len(chunk.records)
                        yield chunk
                else:
                    yield from counted("", folders.documents())
                    folders = FolderReader(context, self._progress)
                    yield from chunks
        with errors_named("The temporary file"):
            yield from counted("", folders.documents())
        self._label_check.warn_of_lookalikes()
        if context.settings.check_labels:
            self._label_check.finish(self.label_field)


def _without_labels(chunk: Chunk) -> Chunk:
    for record in chunk.records:
        if not isinstance(record, Document):
            return Chunk.of([*order.thinned(iter(chunk.located()), 0)])
        record.labels = None
    return chunk


def _time_of(record: Record) -> float:
    return NO_TIME if isinstance(record, Rejected | Edit) or record.time is None else record.time

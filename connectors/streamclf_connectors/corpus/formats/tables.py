"""Turns rows of cells into records, for delimited text and workbooks alike."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeGuard

from streamclf.messages import Message, UnreadableError
from streamclf_connectors.corpus.batching import Chunk, Parsed, decoded
from streamclf_connectors.corpus.context import ReadContext, rejection
from streamclf_connectors.corpus.file import File, FileError
from streamclf_connectors.corpus.schema import header
from streamclf_connectors.corpus.schema.cells import cell_readers
from streamclf_connectors.corpus.schema.columns import Columns, check_width
from streamclf_connectors.corpus.schema.partitions import partition_values
from streamclf_connectors.corpus.schema.roles import Roles

Row = tuple[int, list[str] | UnreadableError, bytes]
"""A row's line number, its cells or the error in their place, and its bytes."""

_TOTAL = re.compile(r"((grand |sub)?totals?:?)?", re.IGNORECASE)


class Declared(NamedTuple):
    """The columns of a format that names them apart from its rows."""

    names: list[str]
    texts: list[str]
    """The columns whose type suits a text."""
    labels: list[str]


def read_table(
    file: File,
    context: ReadContext,
    sample: Sequence[Row],
    rows: Iterator[Row],
    declared: Declared | None = None,
) -> Iterator[Chunk]:
    """Yield a table's records. `rows` is the whole table, and `sample` a copy of its start."""
    filled = {number: cells for number, cells, _ in sample if _is_filled(cells)}
    for first in rows:
        number, cells, raw = first
        if isinstance(cells, UnreadableError):
            yield Chunk.of([rejection(cells, f"{file.name}:{number}", raw)])
        elif _is_filled(cells):
            table = _Table(file, context, filled or {number: cells}, declared)
            messages = table.messages(chain([first], rows), file.name)
            yield from decoded(messages, table.decoder, file.ids(), context.live)


def _is_filled(cells: list[str] | UnreadableError) -> TypeGuard[list[str]]:
    return isinstance(cells, list) and any(map(str.strip, cells))


class _Table:
    """A table's header and columns, found from a sample of its rows by line number."""

    def __init__(
        self,
        file: File,
        context: ReadContext,
        sample: dict[int, list[str]],
        declared: Declared | None,
    ) -> None:
        check_width(header.usual_width(map(len, sample.values())))
        self._start, self._header = (
            (0, declared.names)
            if declared
            else header.find(sample, context.named, context.settings.header)
        )
        if titles := sum(number < self._start + (not self._header) for number in sample):
            context.log_once(file, f"Passing over {titles} row(s) above the table.")
        body = [cells for number, cells in sample.items() if number > self._start]
        self._width = header.filled_width(self._header) or header.usual_width(map(len, body))
        self._names = header.column_names(self._header, self._width, context.named)
        places: dict[str, list[int]] = {}
        for at, name in enumerate(self._names[: self._width]):
            # A column without a name, such as an index, counts only if it is asked for.
            if not self._header or self._header[at].strip() or name in context.named:
                places.setdefault(name, []).append(at)
        whole = (row for row in body if len(row) >= self._width)
        self._partition = partition_values(file, context, places)
        messages = [dict(zip(self._names, row, strict=False)) | self._partition for row in whole]
        types = declared and {"text": declared.texts, "label": declared.labels}
        columns = Columns([*places, *self._partition], messages, types)
        # Two columns with names that say nothing, such as v1 and v2, are told apart by content.
        named = any(columns.usual(role) for role in ("text", "id", "time"))
        by_content = not self._header or (len(places) == 2 and not named)
        self._fields = fields = Roles(file, context, columns).in_table(by_content)
        if repeated := [name for name in fields.id_fields if len(places.get(name, ())) > 1]:
            raise FileError(f"Several columns are called {repeated[0]!r}. Rename all but one.")
        for name, others in places.items() if context.multi_label else ():
            # pandas numbers the further columns of one name.
            first, _, number = name.rpartition(".")
            if first in fields.label_fields and number.isdecimal() and name not in context.named:
                places.get(first, []).extend(others)
        readers = cell_readers(fields, columns.values)
        self._readers = [(name, readers[name], places[name]) for name in places if name in readers]
        labels = [at for name in fields.label_fields for at in places.get(name, ())]
        texts = [at for name in fields.text_fields for at in places.get(name, ())]
        self._essential = texts + labels if labels else []
        self.decoder = context.decoder(fields, columns, cells=True)

    def messages(self, rows: Iterator[Row], file: str) -> Iterator[Parsed]:
        """Leave out titles, headers and blank rows."""
        # Files that were joined with `cat` repeat the header.
        last_name = self._header[-1:] if len(self._header) > 1 else None
        for number, cells, raw in rows:
            if isinstance(cells, UnreadableError):
                yield cells, f"{file}:{number}", raw
            elif number <= self._start or (cells[-1:] == last_name and self._is_header(cells)):
                continue
            elif any(map(str.strip, cells)):
                yield self._message(cells), f"{file}:{number}", raw

    def _is_header(self, cells: list[str]) -> bool:
        return [cells[0].strip('\ufeff"'), *cells[1:]] == self._header

    def _message(self, cells: list[str]) -> Message | UnreadableError:
        """The row with the values that JSON would have had."""
        if len(cells) != self._width and (
            len(cells) < self._width or any(map(str.strip, cells[len(self._names) :]))
        ):
            return UnreadableError(
                "bad_row",
                f"It has {len(cells)} cell(s), and the table has {self._width} columns. "
                "Text that holds a delimiter or a line break must be in quotes.",
            )
        if self._essential and _TOTAL.fullmatch("".join([cells[at] for at in self._essential])):
            return UnreadableError("bad_row", "It has no text and no label, or holds only totals.")
        message: Message = dict(zip(self._names, cells))  # noqa: B905 - A keyword takes a tenth more.
        message |= self._partition
        for name, read, places in self._readers:
            if len(places) == 1:
                message[name] = read(message[name])
            else:  # Columns of one name are joined.
                values = tuple(filter(None, [read(cells[at]) for at in places]))
                message[name] = "\n".join(values) if name in self._fields.text_fields else values
        return message

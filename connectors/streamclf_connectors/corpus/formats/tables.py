"""Rows of cells to records, whether they come from delimited text or from a workbook."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

from streamclf.messages import Message, UnreadableError
from streamclf_connectors.corpus.context import Located, ReadContext, rejection
from streamclf_connectors.corpus.file import File, FileError
from streamclf_connectors.corpus.schema.cells import feature_reader, id_reader, label_reader
from streamclf_connectors.corpus.schema.columns import Columns, check_width
from streamclf_connectors.corpus.schema.header import (
    column_names,
    filled_width,
    find_header,
    most_common,
)
from streamclf_connectors.corpus.schema.roles import choose_columns

Row = tuple[int, list[str] | UnreadableError, bytes]
"""A row's line number, its cells or why it has none, and its bytes."""

_TOTAL = re.compile(r"((grand |sub)?totals?:?)?", re.IGNORECASE)


def read_table(
    file: File, context: ReadContext, sample: Sequence[Row], rows: Iterator[Row]
) -> Iterator[Located]:
    """`rows` is the whole table, and `sample` a copy of how it starts."""
    filled = {number: cells for number, cells, _ in sample if _is_filled(cells)}
    table, ids = None, file.ids()
    for number, cells, raw in rows:
        origin = f"{file.name}:{number}"
        try:
            if isinstance(cells, UnreadableError):
                raise cells
            if not any(map(str.strip, cells)):
                continue
            table = table or _Table(file, context, filled or {number: cells})
            if number > table.start and not table.is_header(cells):
                yield table.decode(table.message(cells), raw, origin, next(ids)), origin, raw
        except UnreadableError as error:
            yield rejection(error, origin, raw)


def _is_filled(cells: list[str] | UnreadableError) -> TypeGuard[list[str]]:
    return isinstance(cells, list) and any(map(str.strip, cells))


class _Table:
    def __init__(self, file: File, context: ReadContext, sample: dict[int, list[str]]) -> None:
        check_width(most_common(map(len, sample.values())))
        self.start, self._header = find_header(sample, context.named, context.settings.header)
        if titles := sum(number < self.start + (not self._header) for number in sample):
            context.log_once(file, f"Passing over {titles} row(s) above the table.")
        body = [cells for number, cells in sample.items() if number > self.start]
        self._width = filled_width(self._header) or most_common(map(len, body))
        self._names = column_names(self._header, self._width, context.named)
        columns = self._columns(body, context.named)
        fields = choose_columns(file, context, columns, bool(self._header))

        readers: dict[str, Callable[[str], str | None]] = {}
        readers |= dict.fromkeys(fields.text_fields, str.strip)
        for names, reader in (
            (fields.feature_fields, feature_reader),
            (fields.id_fields, id_reader),
            (fields.label_fields, label_reader),
        ):
            readers |= {name: reader(columns.values(name)) for name in names}
        self._text_fields = fields.text_fields
        self._readers = [
            (name, read, [at for at, each in enumerate(self._names[: self._width]) if each == name])
            for name, read in readers.items()
            if name in columns.names
        ]
        for name in fields.id_fields:
            if self._names.count(name) > 1:
                raise FileError(f"Several columns are called {name!r}. Rename all but one.")
        labels = set(fields.label_fields).intersection(columns.names)
        essential = labels and labels.union(fields.text_fields)
        self._essential = [
            at for at, name in enumerate(self._names[: self._width]) if name in essential
        ]
        self.decode = context.decoder(fields, columns, cells=True).row

    def _columns(self, body: list[list[str]], named: list[str]) -> Columns:
        """A column without a name, such as an index, counts only if it is asked for."""
        cells = self._header or self._names
        names = [
            name
            for name, cell in zip(self._names[: self._width], cells, strict=False)
            if cell.strip() or name in named
        ]
        whole = [row for row in body if len(row) >= self._width]
        return Columns(names, [dict(zip(self._names, row, strict=False)) for row in whole])

    def is_header(self, cells: list[str]) -> bool:
        """Files that were joined with `cat` have their header more than once."""
        header = self._header
        return (
            len(header) > 1 and cells[1:] == header[1:] and cells[0].strip('\ufeff"') == header[0]
        )

    def message(self, cells: list[str]) -> Message:
        """The row with the values that JSON would have had."""
        if len(cells) < self._width or any(map(str.strip, cells[len(self._names) :])):
            raise UnreadableError(
                "bad_row",
                f"It has {len(cells)} cell(s), and the table has {self._width} columns. "
                "Text that holds a delimiter or a line break must be in quotes.",
            )
        essence = "".join([cells[at] for at in self._essential])
        if self._essential and _TOTAL.fullmatch(essence):
            raise UnreadableError("bad_row", "It has no text and no label, or holds only totals.")
        message: Message = dict(zip(self._names, cells, strict=False))
        for name, read, places in self._readers:
            if len(places) == 1:
                message[name] = read(message[name])
            else:  # Columns of one name are joined.
                values = tuple(filter(None, [read(cells[at]) for at in places]))
                message[name] = "\n".join(values) if name in self._text_fields else values
        return message

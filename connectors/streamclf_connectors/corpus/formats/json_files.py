"""JSON Lines, and JSON as one array, as objects one after another, or as one object."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count, islice
from typing import NamedTuple

import msgspec

from streamclf.messages import Decoder, Message, UnreadableError, nested_value, parse_message
from streamclf.messages.parsing import MAX_NESTING, parse_regular
from streamclf.records import Record
from streamclf_connectors.corpus.batching import Chunk, in_groups
from streamclf_connectors.corpus.context import SAMPLE_SIZE, Located, ReadContext, sampled
from streamclf_connectors.corpus.file import HEAD_BYTES, File, FileError
from streamclf_connectors.corpus.formats.json_layouts import examples_apart, records_in
from streamclf_connectors.corpus.formats.tables import Row, read_table
from streamclf_connectors.corpus.schema.chats import chat_fields, check_positions, is_chat
from streamclf_connectors.corpus.schema.columns import Columns, check_width
from streamclf_connectors.corpus.schema.partitions import partition_values
from streamclf_connectors.corpus.schema.roles import Roles

_VALUE = re.compile(r"[^\s,]")


def read_lines(file: File, context: ReadContext) -> Iterator[Chunk]:
    sample = [line.encode() for line in file.sample.split("\n", SAMPLE_SIZE)[:SAMPLE_SIZE] if line]
    return _chunks(file, file.line_blocks(context.limit), _decoder_for(file, context, sample))


def _chunks(file: File, blocks: Iterable[bytes], decoder: Decoder) -> Iterator[Chunk]:
    first_line = first_record = 1
    for block in blocks:
        lines = _Lines(file.name, first_line, block)
        records = decoder.block(block, file.ids(first_record))
        first_line += len(records) if records else block.count(b"\n")
        if not records:
            records = list(map(decoder.line, lines.raws(), lines.origins(), file.ids(first_record)))
        first_record += len(records)
        yield Chunk(records, len(block), partial(lines.located, records))


class _Lines(NamedTuple):
    """A block of a file's lines, which is split only on demand. Blank lines are left out."""

    file: str
    first: int
    block: bytes

    def raws(self) -> Iterator[bytes]:
        return filter(None, map(bytes.rstrip, io.BytesIO(self.block)))

    def origins(self) -> Iterator[str]:
        for number, line in enumerate(io.BytesIO(self.block), self.first):
            if not line.isspace():
                yield f"{self.file}:{number}"

    def located(self, records: Iterable[Record]) -> Iterator[Located]:
        return zip(records, self.origins(), self.raws(), strict=True)


def read_values(file: File, context: ReadContext) -> Iterator[Chunk]:
    values = _values(file, context.limit)
    first = list(islice(values, 2))
    if len(first) == 1:
        first = _unwrapped(first[0], context)
    values, texts = chain(first, values), context.messages.text_fields
    if first and all(raw.startswith(b"[") for raw in first[:2]):
        sample, rest = sampled(_rows(values), lambda row: len(row[2]))
        return read_table(file, context, sample, chain(sample, rest))
    if any(examples_apart(message, texts) != [message] for message in _readable(first[:2])):
        values = _examples(values, texts)
    return read_messages(file, context, values)


def read_messages(file: File, context: ReadContext, messages: Iterator[bytes]) -> Iterator[Chunk]:
    """Yield records that have no line of their own, by number: `file#3` is the third."""
    sample, messages = sampled(messages, len)
    decode, ids = _decoder_for(file, context, sample).lines, file.ids()
    all_origins = (f"{file.name}#{number}" for number in count(1))
    for group in in_groups(
        zip(ids, all_origins, chain(sample, messages), strict=False), context.live
    ):
        own_ids, origins, raws = zip(*group, strict=True)
        yield Chunk.of_columns(decode(raws, origins, own_ids), origins, raws)


def _values(file: File, limit: int) -> Iterator[bytes]:
    """The items of an array, or else the top-level values, with few in memory at a time."""
    stream, parse = file.text(), json.JSONDecoder(strict=False, parse_int=str).raw_decode
    text, start, lines_before, in_array = "", 0, 0, False
    while True:
        start = found.start() if (found := _VALUE.search(text, start)) else len(text)
        if text.startswith("]" if in_array else "[", start):
            start, in_array = start + 1, not in_array
            continue
        try:
            end = parse(text, start)[1]
        except RecursionError:
            raise FileError(f"It is nested more than {MAX_NESTING} levels deep.") from None
        except json.JSONDecodeError as error:
            # Only more text can tell a mistake from a value that the buffer has cut in two.
            rest = text[start:]
            more = stream.read(max(HEAD_BYTES, len(rest))) if len(rest) <= limit else ""
            if not (more or rest or in_array):
                return
            if not more:
                size = f", or holds a value of over {limit:,} bytes" * (len(rest) > limit)
                raise FileError(
                    f"It is cut short or not JSON{size}. Line {lines_before + error.lineno}, "
                    f"at {text[error.pos : error.pos + 20]!r}: {error.msg}."
                ) from None
            lines_before += text.count("\n", 0, start)
            text, start = rest + more, 0
        else:
            yield text[start:end].encode("utf-8", "surrogateescape")
            start = end


def _unwrapped(raw: bytes, context: ReadContext) -> list[bytes]:
    """The records of a file's one object, such as {"count": 2, "tickets": [{...}, {...}]}."""
    try:
        check_width(len(whole := parse_message(raw)))
    except UnreadableError:
        return [raw]
    records = records_in(whole, context.messages.text_fields, context.settings.sheet)
    return list(map(msgspec.json.encode, records))


def _examples(raws: Iterable[bytes], texts: Sequence[str]) -> Iterator[bytes]:
    for raw in raws:
        found = [each for message in _readable([raw]) for each in examples_apart(message, texts)]
        yield from map(msgspec.json.encode, found) if found else [raw]


def _rows(raws: Iterable[bytes]) -> Iterator[Row]:
    """Arrays such as ["Where is it?", "shipping"], as the rows of a table."""
    for number, raw in enumerate(raws, 1):
        try:
            row = parse_message(b'{"row": %s}' % raw)["row"]
        except UnreadableError as error:
            yield number, error, raw
        else:
            yield number, list(map(_cell, row if isinstance(row, list) else [row])), raw


def _cell(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _readable(raws: Sequence[bytes]) -> list[Message]:
    with suppress(ValueError):
        return parse_regular(raws)
    messages = []
    for raw in raws:
        with suppress(UnreadableError):
            messages.append(parse_message(raw))
    return messages


def _decoder_for(file: File, context: ReadContext, sample: Sequence[bytes]) -> Decoder:
    messages = _readable(sample)
    paths = [*context.named, *context.model_text_fields, *context.where.fields]
    paths += context.messages.metadata_fields
    check_positions(paths, messages)
    if implied := _implied(file, context, messages):
        messages = [implied(message) | message for message in messages]
    for message in messages:
        for path in paths:
            if (value := nested_value(message, path)) is not None:
                message.setdefault(path, value)
    columns = Columns(chain.from_iterable(messages), messages)
    return context.decoder(Roles(file, context, columns).in_json(), columns, implied=implied)


def _implied(
    file: File, context: ReadContext, sample: list[Message]
) -> Callable[[Message], Message] | None:
    """Return a function that gives a message the fields that its folders or chat turns imply."""
    own = set().union(*sample)
    partition: Message = partition_values(file, context, own)
    names, asked = Columns([*own, *partition], ()), context.messages
    if asked.text_fields or names.usual("text") or not any(map(is_chat, sample)):
        return (lambda _: partition) if partition else None
    labelled = asked.label_fields or asked.class_columns or names.usual("label")
    with_label = context.settings.labels and not labelled
    return lambda message: chat_fields(message, with_label) | partition

"""The SGML of Reuters-21578."""

import html
import io
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from streamclf.messages import Message, UnreadableError, too_large
from streamclf_connectors.corpus.batching import Chunk, Parsed, decoded
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import File, bounded_lines
from streamclf_connectors.corpus.schema.dates import spelled_time

_LISTS = ("topics", "places", "people", "orgs", "exchanges")
_DATE = re.compile(r"\d\d?-\w{3,9}-\d{4} +\d\d:\d\d:\d\d(\.\d+)?")
_OVERLONG = re.compile(r"&#\d{10,};?")
"""A character number on which `unescape` may raise."""


def read_reuters(file: File, context: ReadContext) -> Iterator[Chunk]:
    names = context.messages.label_fields or ("topics",)
    texts = context.text_fields_among("title", "body")
    fields = replace(context.messages, label_field=names, text_fields=texts)
    stories = _messages(file, context, names)
    return decoded(stories, context.decoder(fields), file.ids(), context.live)


def _messages(file: File, context: ReadContext, names: Sequence[str]) -> Iterator[Parsed]:
    """`names` are the fields of the labels."""
    for number, story in _stories(file, context.limit):
        origin, raw = f"{file.name}:{number}", story.encode()
        try:
            message = _parse(story, context)
        except UnreadableError as error:
            yield error, origin, raw
            continue
        for name in names:
            labels = message.get(name)
            several = isinstance(labels, list) and len(set(labels)) > 1 and not context.multi_label
            # Such a story is no example of any one class, but it is still a document to classify.
            if several or not labels or not message["text"]:
                message[name] = None
        yield message, origin, raw


def _stories(file: File, limit: int) -> Iterator[tuple[int, str]]:
    text = io.TextIOWrapper(file.stream, file.declared_encoding or "latin-1", "replace")
    start, size, story = 0, 0, list[str]()
    for number, line in enumerate(bounded_lines(text, "\n", limit), 1):
        for piece in re.split("(?=<REUTERS[ >])", line):
            if piece.startswith("<REUTERS"):
                if story:
                    yield start, "".join(story)
                start, size, story = number, 0, []
            if start and size <= limit:
                story.append(piece)
                size += len(piece)
    if story:
        yield start, "".join(story)


def _parse(story: str, context: ReadContext) -> Message:
    if len(story) > context.limit:
        raise too_large(context.limit)
    if "</REUTERS>" not in story:
        raise UnreadableError("bad_row", "The story is cut short: it has no </REUTERS>.")

    def element(tag: str) -> str:
        content = re.split(f"<{tag}(?: [^<>]*)?>", story, maxsplit=1)[1:]
        return html.unescape(_OVERLONG.sub("", "".join(content).partition(f"</{tag}>")[0])).strip()

    attributes = dict(re.findall(r'\b(\w+)="([^"]*)"', story.partition(">")[0]))
    title, body, date = element("TITLE"), element("BODY"), _DATE.search(element("DATE"))
    return {
        **{name: re.findall("<D>([^<]+)", element(name.upper())) for name in _LISTS},
        "id": attributes.get("NEWID"),
        "split": attributes.get("LEWISSPLIT"),
        "title": title,
        "body": body,
        # A story that the corpus's makers could not take apart has neither title nor body.
        "text": f"{title}\n{body}".strip() or element("TEXT"),
        "time": spelled_time(date[0]) if date and context.needs_time else None,
    }

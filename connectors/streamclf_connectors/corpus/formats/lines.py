"""One document a line: plain text, or fastText with its `__label__` words."""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from streamclf.messages import Message
from streamclf_connectors.corpus.batching import Chunk, Parsed, decoded
from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import UNDECODED, File, FileError, wrong_encoding

_Lines = Iterator[tuple[int, str]]

# Some well-known corpora put a comma after the label.
LABEL_WORD = re.compile(r"(?<!\S)__label__(\S*[^\s,])(?: ?,)?(?!\S)\s*")

_QUOTED_TEXT = re.compile(r'"((?>(?:[^"]++|"")*))"')


def read_plain_lines(file: File, context: ReadContext) -> Iterator[Chunk]:
    context.log_once(file, "Taking each line as a document.")
    return _read(file, context, enumerate(file.lines(context.limit), 1), lambda x: {"text": x})


def read_fasttext(file: File, context: ReadContext) -> Iterator[Chunk]:
    label_word, names = LABEL_WORD, LABEL_WORD.findall(file.sample)
    run_on = [name for name in names if re.search("[,;|]", name)]
    if mark := re.escape(context.settings.delimiter_character or ""):
        label_word = re.compile(rf"(?<![^\s{mark}])__label__([^\s{mark}]+) ?{mark}?\s*")
    elif context.settings.labels and context.settings.check_labels and 2 * len(run_on) > len(names):
        raise FileError(
            f"Its labels run on past a comma or the like, as in {run_on[0][:60]!r}. If that ends "
            "the label, name it, as in --delimiter ','. If not, give --no-check-labels."
        )

    def parse(line: str) -> Message:
        text = label_word.sub("", line).strip()
        if quoted := _QUOTED_TEXT.fullmatch(text):
            text = quoted[1].replace('""', '"')
        return {"text": text, "label": tuple(label_word.findall(line))}

    lines = _joined(file.lines(context.limit), label_word, context.limit)
    return _read(file, context, lines, parse)


def _joined(lines: Iterator[str], label: re.Pattern[str], limit: int) -> _Lines:
    """Number the lines, and join lines that a CSV writer put between one pair of quotes."""
    held: list[str] = []
    first = size = 0
    for number, line in enumerate(lines, 1):
        labelled = label.match(line.lstrip())
        if held and (labelled or size > limit):
            yield from enumerate(held, first)  # The quote never closed, so it was only text.
            held = []
        odd = line.count('"') % 2
        if held and odd:
            yield first, "".join(held) + line
            held = []
        elif held:
            held.append(line)
            size += len(line)
        elif odd and labelled and re.search(r'(^|\t) *"', label.sub("", line)):
            held, first, size = [line], number, len(line)
        else:
            yield number, line
    yield from enumerate(held, first)


def _read(
    file: File, context: ReadContext, lines: _Lines, parse: Callable[[str], Message]
) -> Iterator[Chunk]:
    def messages() -> Iterator[Parsed]:
        for number, line in lines:
            if text := line.removeprefix("\ufeff").strip():
                is_undecoded = not text.isascii() and UNDECODED.search(text)
                message = wrong_encoding() if is_undecoded else parse(text)
                yield (
                    message,
                    f"{file.name}:{number}",
                    line.rstrip().encode(errors="surrogateescape"),
                )

    fields = replace(context.messages, text_fields=(), label_field=(), class_columns=())
    return decoded(messages(), context.decoder(fields), file.ids(), context.live)

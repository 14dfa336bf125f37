"""Mail and news: the subject and the body as text. Other headers tend to give the label away."""

import email.errors
import email.header
import email.message
import email.utils
import re
from collections.abc import Iterable, Iterator
from typing import IO

from streamclf.messages import Message, UnreadableError, well_formed
from streamclf_connectors.corpus.encodings import decode_text, is_utf8
from streamclf_connectors.corpus.file import File, byte_blocks
from streamclf_connectors.corpus.formats.markup import read_html

MAX_MAIL_BYTES = 200_000_000
"""The largest mail, with its attachments, which are not part of the document."""

_LONGEST_LINE = 32_000_000
_LONGEST_HEADER = 10_000
_STUB_LENGTH, _FEWEST_SHOWN = 600, 5
_ENVELOPE_DATE = rb"\w{3},? +(\w{3} +\d\d?|\d\d? \w{3})( \d{2,4})?,? +\d\d?:\d\d"
_ENVELOPE = re.compile(rb"From \S.{0,200}? +%s|From \S* *\r?\n" % _ENVELOPE_DATE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_HEADER = re.compile(rb"[!-9;-~]{1,80}:")
_KNOWN_HEADER = re.compile(
    rb"^(from|to|subject|date|message-id|newsgroups|received|return-path|mime-version):",
    re.IGNORECASE | re.MULTILINE,
)


def is_mbox(head: bytes) -> bool:
    return bool(_ENVELOPE.match(head))


def is_mail(head: bytes) -> bool:
    headers = _BLANK_LINE.split(head[:100_000], maxsplit=1)[0]
    known = {name.lower() for name in _KNOWN_HEADER.findall(headers)}
    return bool(known if is_mbox(head) else len(known) > 1 and _HEADER.match(head))


def split_mailbox(file: File) -> Iterator[tuple[int, bytes | bytearray]]:
    """Each message with its first line's number. A file that is no mbox is one message.

    The standard library reads a mailbox only from a path, and splits the mailbox at any "From ".
    """
    if not is_mbox(file.head):
        yield 1, file.stream.read(MAX_MAIL_BYTES + 1)
        return
    start = number = 1
    message = bytearray()
    for piece in _cut_before_from_lines(file.stream):
        envelope = _ENVELOPE.match(piece, 0, second := piece.find(b"\n") + 1)
        if envelope and _HEADER.match(piece, second) and message:
            yield start, message
            start, message = number, bytearray()
        if len(message) <= MAX_MAIL_BYTES:
            message += (b"\n" + piece).replace(b"\n>From ", b"\nFrom ")[1:]
        number += piece.count(b"\n")
    yield start, message


def _cut_before_from_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield runs of lines. A "From " line starts a run, and has the next line with it."""
    last = b""
    for block in byte_blocks(stream, _LONGEST_LINE):
        last, *others = (last + block).split(b"\nFrom ")
        for other in others:
            yield last + b"\n"
            last = b"From " + other
        if last.count(b"\n") > 1 or len(last) > _LONGEST_LINE:
            yield last
            last = b""
    yield last


def parse_mail(raw: bytes | bytearray, headers: Iterable[str], encoding: str | None) -> Message:
    """`text`, `subject`, `body` and `time`, and the headers that the user asked for by name."""
    if len(raw) > MAX_MAIL_BYTES:
        raise UnreadableError("too_large", f"The message is over {MAX_MAIL_BYTES:,} bytes.")
    try:
        mail = _parsed(raw)
        body = "\n".join(_texts(mail, encoding)).replace("\r\n", "\n").strip()
    except RecursionError:
        raise UnreadableError("too_deep", "Its MIME parts are nested too deeply.") from None
    except (ValueError, TypeError, LookupError) as error:
        raise UnreadableError("bad_row", f"Its MIME structure is broken: {error}.") from None
    subject = _header(mail, "subject", encoding)
    return {name: _header(mail, name, encoding) for name in headers if name in mail} | {
        "text": f"{subject}\n{body}".strip(),
        "subject": subject,
        "body": body,
        "time": _time(str(mail.get("date", ""))),
    }


def _parsed(raw: bytes | bytearray) -> email.message.Message:
    """The parser takes a step for each line, so a body of one part is not shown to it."""
    end = blank.end() if (blank := _BLANK_LINE.search(raw)) else len(raw)
    mail = email.message_from_bytes(raw[:end])
    if mail.get_content_maintype() != "text" or mail.get_payload():
        return email.message_from_bytes(raw)
    mail.set_payload(bytes(raw[end:]))
    return mail


def _texts(part: email.message.Message, encoding: str | None) -> Iterator[str]:
    kind = part.get_content_type()
    payload = part.get_payload() if part.is_multipart() else part.get_payload(decode=True)
    if part.get_content_disposition() == "attachment":
        return
    if isinstance(payload, list):
        children = [child for child in payload if isinstance(child, email.message.Message)]
        texts = list(filter(str.strip, ("\n".join(_texts(each, encoding)) for each in children)))
        yield from [_best(texts)] if texts and kind == "multipart/alternative" else texts
    # A multipart whose boundary never comes has only text.
    elif kind.startswith(("text/", "multipart/")) and isinstance(payload, bytes):
        to_text = read_html if kind == "text/html" else decode_text
        yield to_text(payload, part.get_content_charset(), encoding)


def _best(alternatives: list[str]) -> str:
    """Return the longest alternative, unless that is a stub ("use an HTML reader") or padding."""
    longest, shown = max(alternatives, key=lambda text: len(text.split())), alternatives[-1]
    words, seen = (set(re.findall(r"\w+", text.lower())) for text in (longest, shown))
    if len(longest) >= _STUB_LENGTH and len(seen) < _FEWEST_SHOWN:
        return longest  # What is shown is a picture.
    return shown if 2 * len(words & seen) < len(words) else longest


def _header(mail: email.message.Message, name: str, encoding: str | None) -> str:
    value = mail.get(name, "")
    if isinstance(value, str):  # Decoding takes quadratic time.
        value = value[:_LONGEST_HEADER]
    try:
        pieces = email.header.decode_header(value)
    except (email.errors.HeaderParseError, ValueError):
        pieces = [(str(value), None)]
    if "\x1b" in str(value):  # ISO-2022-JP has only seven bits, and so passes for ASCII.
        pieces = [(str(value).encode(errors="replace"), "iso-2022-jp")]
    text = ""
    for piece, charset in pieces:
        if charset == "unknown-8bit" and not is_utf8(piece):  # Then it is in the body's charset.
            charset = next(filter(None, mail.get_charsets()), None)
        text += piece if isinstance(piece, str) else decode_text(piece, charset, encoding)
    return well_formed(" ".join(text.split()))


def _time(date: str) -> float | None:
    try:
        parts = email.utils.parsedate_tz(date)
        return float(email.utils.mktime_tz(parts)) if parts else None
    except (ValueError, OverflowError, IndexError):
        return None

"""Decodes a request's body: one message, or a list of them."""

import hashlib
import json
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace
from starlette.exceptions import HTTPException

from streamclf.messages import Decoder, MessageSettings
from streamclf.records import Document, Edit, Label, Record, Rejected
from streamclf_connectors.http.limits import MOST_MESSAGES

Item = TypeVar("Item")

_NO_FIELD = "no label is read"
_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"x\x01", b"x\x5e", b"x\x9c", b"x\xda")
"""How gzip, zstd and deflate begin. Brotli has no such mark."""
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Body(NamedTuple, Generic[Item]):
    """A request's decoded records."""

    records: list[Item]
    is_list: bool

    def encode(self, answers: Sequence[object]) -> bytes:
        """One answer for each record, as JSON in the shape of the request."""
        return msgspec.json.encode(list(answers) if self.is_list else answers[0])


class BodyReader:
    """Each method reads a whole body, or raises for the first message that is unusable.

    A message without an id gets one from its content, so that it is the same when it is sent again.
    """

    def __init__(
        self, documents: MessageSettings, labels: MessageSettings, multi_label: bool
    ) -> None:
        """Whoever sends a message wants it read, so --where does not apply."""
        documents = replace(documents, where=())
        unlabelled = replace(documents, label_field=(_NO_FIELD,), class_columns=())
        self._documents = Decoder(documents, multi_label)
        self._unlabelled = Decoder(unlabelled, multi_label)
        self._labels = Decoder(replace(labels, where=()), multi_label)

    def questions(self, body: bytes) -> Body[Document]:
        """Documents that are only to be answered, so their labels are not read."""
        return _read(body, lambda raws, ids: self._unlabelled.documents(raws, ids, ids))

    def documents(self, body: bytes) -> Body[Document]:
        return _read(body, lambda raws, ids: self._documents.documents(raws, ids, ids))

    def labels(self, body: bytes) -> Body[Label | Edit]:
        return _read(body, lambda raws, ids: self._labels.labels(raws, ids, [""] * len(raws)))


def _read(body: bytes, decode: Callable[[list[bytes], list[str]], Sequence[Record]]) -> Body[Any]:
    if body.startswith(_COMPRESSED):
        raise HTTPException(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            "The body is compressed. Send it as plain JSON, with no Content-Encoding.",
            {"Accept-Encoding": "identity"},
        )
    is_list = body.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"[")
    messages = _split(body) if is_list else [body]
    records = list(decode(messages, list(map(_id_of, messages))))
    for number, record in enumerate(records, 1):
        if isinstance(record, Rejected):
            large = record.reason == "too_large"
            subject = f"Message {number} of {len(messages)}" if is_list else "The message"
            several = not is_list and record.reason == "not_json" and b"\n{" in body.strip()
            advice = " Send several messages as one JSON list, not as lines." * several
            raise HTTPException(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE if large else HTTPStatus.BAD_REQUEST,
                f"{subject} cannot be used. {record.cause}{advice}",
            )
    return Body(records, is_list)


def _split(body: bytes) -> list[bytes]:
    try:
        try:
            return list(map(bytes, _within_limit(_split_list(body))))
        except msgspec.DecodeError:
            # Python's parser takes what the decoder forgives, such as NaN or half of an emoji.
            items = _within_limit(json.loads(body.decode("utf-8-sig")))
            return [json.dumps(item).encode() for item in items]
    except (ValueError, RecursionError) as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"The body is not JSON: {error}.") from None


def _within_limit(items: list[Item]) -> list[Item]:
    if len(items) > MOST_MESSAGES:
        raise HTTPException(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"The list has {len(items):,} messages. Send at most {MOST_MESSAGES:,} at a time.",
        )
    return items


def _id_of(message: bytes) -> str:
    return hashlib.blake2b(message.strip(), digest_size=12).hexdigest()

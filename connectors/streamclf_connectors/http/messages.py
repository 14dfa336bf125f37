"""The requests that carry messages: `/predict`, `/documents` and `/labels`."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from streamclf.records import EditResult
from streamclf_connectors.http.admission import submit
from streamclf_connectors.http.answering import Answerer
from streamclf_connectors.http.bodies import Body
from streamclf_connectors.http.guard import json_response
from streamclf_connectors.http.shared_model import SharedModel
from streamclf_connectors.inbox import Inbox, Submission

Item = TypeVar("Item")

_LARGEST_INLINE = 16_000
"""A larger body is decoded on another thread, so that other requests go on meanwhile."""


class Acknowledgement(Struct, omit_defaults=True):
    """The answer to a label or an edit that is durable."""

    id: str
    status: Literal["accepted", "refused"]
    result: EditResult | None = None


@dataclass(frozen=True)
class MessageRoutes:
    shared: SharedModel
    inbox: Inbox
    answerer: Answerer

    async def predict(self, request: Request) -> Response:
        body = await _decoded(request, (await self.shared.reader()).questions)
        return json_response(body.encode(await self.answerer.answer(body.records)))

    async def documents(self, request: Request) -> Response:
        body = await _decoded(request, (await self.shared.reader()).documents)
        predictions = await submit(self.shared, self.inbox, Submission(body.records))
        return json_response(body.encode(predictions))

    async def labels(self, request: Request) -> Response:
        body = await _decoded(request, (await self.shared.reader()).labels)
        outcomes = await submit(self.shared, self.inbox, Submission(body.records, _key(request)))
        answers = [
            Acknowledgement(record.id, "refused" if outcome.refusal else "accepted", outcome)
            if isinstance(outcome, EditResult)
            else Acknowledgement(record.id, "accepted")
            for record, outcome in zip(body.records, outcomes, strict=True)
        ]
        return json_response(body.encode(answers))


async def _decoded(request: Request, read: Callable[[bytes], Body[Item]]) -> Body[Item]:
    body: bytes = request.scope["body"]
    return read(body) if len(body) <= _LARGEST_INLINE else await asyncio.to_thread(read, body)


def _key(request: Request) -> bytes | None:
    """The body is part of it, so that a key which is used again by mistake loses no label."""
    if not (given := request.headers.get("Idempotency-Key")):
        return None
    return hashlib.blake2b(f"{given}\n".encode() + request.scope["body"], digest_size=12).digest()

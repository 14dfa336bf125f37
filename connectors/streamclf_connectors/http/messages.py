"""The requests that carry messages: `/predict`, `/documents` and `/labels`."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeVar

from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from streamclf.records import Edit, EditResult
from streamclf.task.task import Task
from streamclf_connectors.http.admission import submit
from streamclf_connectors.http.answering import Answerer
from streamclf_connectors.http.bodies import Body
from streamclf_connectors.http.guard import json_response
from streamclf_connectors.http.roles import caller_of
from streamclf_connectors.http.shared_model import SharedModel
from streamclf_connectors.inbox import Inbox, Outcome, Submission

Item = TypeVar("Item")

_LARGEST_INLINE = 16_000
"""A larger body is decoded on another thread, so that other requests go on meanwhile."""


Status = Literal["accepted", "refused", "incomplete", "queued"]
"""The last two are for a `forget` that leaves, or may leave, a document in the base model."""


class Acknowledgement(Struct, omit_defaults=True):
    """The answer to a label or an edit that is durable."""

    id: str
    status: Status
    result: EditResult | None = None


@dataclass(frozen=True)
class MessageRoutes:
    """The handlers of `/predict`, `/documents` and `/labels`."""

    shared: SharedModel
    inbox: Inbox
    answerer: Answerer

    async def predict(self, request: Request) -> Response:
        body = await _decoded(request, (await self.shared.reader()).questions)
        return json_response(body.encode(await self.answerer.answer(body.records)))

    async def documents(self, request: Request) -> Response:
        body = await _decoded(request, (await self.shared.reader()).documents)
        records = caller_of(request).signed(body.records)
        predictions = await submit(self.shared, self.inbox, Submission(records))
        return json_response(body.encode(predictions))

    async def labels(self, request: Request) -> Response:
        body = await _decoded(request, (await self.shared.reader()).labels)
        records = caller_of(request).signed(body.records)
        caller_of(request).log_edits(records)
        outcomes = await submit(self.shared, self.inbox, Submission(records, _key(request)))
        answers = list(map(_acknowledgement, (each.id for each in body.records), outcomes))
        forgets = [
            (record, answer)
            for record, answer in zip(body.records, answers, strict=True)
            if isinstance(record, Edit) and record.action == "forget" and answer.result is None
        ]
        if forgets:
            await self._foresee(forgets)
        return json_response(body.encode(answers))

    async def _foresee(self, forgets: list[tuple[Edit, Acknowledgement]]) -> None:
        """In `run`, an edit is only on the labels topic so far. Promise no more than is sure."""

        def look(task: Task) -> None:
            for edit, answer in forgets:
                if any(map(task.base.may_hold, [edit.owner] if edit.owner else edit.ids)):
                    answer.status = "incomplete"
                # Or the document may yet expire into the base, or have come without its owner.
                elif not (task.base.examples or edit.owner):
                    answer.status = "accepted"

        for _, answer in forgets:
            answer.status = "queued"
        with suppress(HTTPException):  # The service is reconnecting.
            await self.shared.with_task(look)


def _acknowledgement(id: str, outcome: Outcome) -> Acknowledgement:
    if not isinstance(outcome, EditResult):
        return Acknowledgement(id, "accepted")
    status: Status = "incomplete" if outcome.remains else "accepted"
    return Acknowledgement(id, "refused" if outcome.refusal else status, outcome)


async def _decoded(request: Request, read: Callable[[bytes], Body[Item]]) -> Body[Item]:
    body: bytes = request.scope["body"]
    return read(body) if len(body) <= _LARGEST_INLINE else await asyncio.to_thread(read, body)


def _key(request: Request) -> bytes | None:
    """The body and the token's name are part of it, so a key that is used again loses no label."""
    if not (given := request.headers.get("Idempotency-Key")):
        return None
    if name := caller_of(request).name:
        given = f"{name}\n{given}"
    return hashlib.blake2b(f"{given}\n".encode() + request.scope["body"], digest_size=12).digest()

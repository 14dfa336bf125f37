"""The requests that the review page makes."""

import time
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from streamclf.feedback.entries import WAITING, Entry
from streamclf.messages import MAX_ID_LENGTH, MAX_LABEL_LENGTH
from streamclf.messages.classes import class_name
from streamclf.records import Edit, Label
from streamclf.reviewing.cards import Card, card_of
from streamclf.reviewing.queue import ReviewQueue
from streamclf.reviewing.ranking import ListName, Ranking, live_entry
from streamclf.state import State
from streamclf_connectors.http.admission import allowed_classes, submit
from streamclf_connectors.http.guard import json_response
from streamclf_connectors.http.shared_model import SharedModel
from streamclf_connectors.inbox import Inbox, Submission

Kind = TypeVar("Kind")

_FIRST_PART = 8
_TURN_SECONDS = 0.008
_LEAST_SCAN_SECONDS, _SECONDS_AN_ENTRY = 0.15, 0.0004

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Name = Annotated[str, Meta(max_length=MAX_LABEL_LENGTH, pattern=r"\S")]


class Session(Struct, kw_only=True):
    session: Annotated[str, Meta(min_length=1, max_length=100)]
    """Any text that is this page's alone."""


class Next(Session):
    """Asks for the document that the session holds, or else for the best one that is free."""

    reviewer: Name
    list: ListName = "waiting"
    skip: Id | None = None
    restore_skipped: bool = False


class Hold(Session):
    """Renews the session's lease of a document. With no id, it gives the lease up."""

    id: Id | None = None


class Verdict(Session):
    """A reviewer's label for the text that they were shown."""

    id: Id
    version: int
    labels: Annotated[list[Name], Meta(max_length=1000)]
    reviewer: Name


class Undo(Session):
    """Takes back the labels that a reviewer has given a document since its `served_at`."""

    id: Id
    reviewer: Name
    since: float


class Offer(Struct):
    """The next document, and what the page needs besides."""

    card: Card | None
    served_at: float
    searching: bool
    """There is no card yet, but not all of the list has been looked through."""
    waiting: int
    skipped: int
    multi_label: bool
    classes: dict[str, str]
    """Every class, with its description."""
    takes_new_classes: bool


class Held(Struct):
    held: bool
    """If not, another session has the document."""


@dataclass(frozen=True)
class ReviewRoutes:
    """The queue is used only in turns with the model, so it needs no lock."""

    shared: SharedModel
    inbox: Inbox
    queue: ReviewQueue = field(default_factory=ReviewQueue)

    async def next(self, request: Request) -> Response:
        asked = _decoded(request, Next)
        await self._scan(self.queue.lists[asked.list])
        return json_response(await self.shared.with_state(lambda state: self._offer(state, asked)))

    async def hold(self, request: Request) -> Response:
        asked = _decoded(request, Hold)
        return await self._hold(asked.session, asked.id)

    async def label(self, request: Request) -> Response:
        verdict = _decoded(request, Verdict)
        labels = tuple(sorted(set(map(class_name, verdict.labels))))
        entry = await self.shared.with_state(lambda state: _shown(state, verdict, len(labels)))
        label = Label(entry.id, labels, time=time.time(), labelled_by=verdict.reviewer.strip())
        await submit(self.shared, self.inbox, Submission([label]))
        await self.shared.with_state(lambda _: self.queue.answered(verdict.session, entry))
        return json_response(Held(False))

    async def undo(self, request: Request) -> Response:
        undo = _decoded(request, Undo)
        # Unlike a retraction, this takes back nobody else's label, however often it is sent.
        edit = Edit("undo", (undo.id,), undo.reviewer.strip(), since=undo.since, yes=True)
        response = await self._hold(undo.session, undo.id)
        await submit(self.shared, self.inbox, Submission([edit]))
        return response

    async def _scan(self, ranking: Ranking) -> None:
        """Bounded by time, since long texts or a transformer are a hundred times slower."""

        def scan(state: State, count: int) -> float:
            started = time.perf_counter()
            ranking.scan(state, count)
            return time.perf_counter() - started

        due, count = await self.shared.with_state(ranking.due), _FIRST_PART
        deadline = time.monotonic() + max(_LEAST_SCAN_SECONDS, due * _SECONDS_AN_ENTRY)
        while due > 0 and time.monotonic() < deadline:
            seconds = await self.shared.with_state(partial(scan, count=min(count, due)))
            due -= count
            count = max(_FIRST_PART, min(4 * count, int(count * _TURN_SECONDS / seconds)))

    async def _hold(self, session: str, id: str | None) -> Response:
        def hold(_: object) -> bool:
            self.queue.release(session)
            return id is not None and self.queue.hold(session, id)

        return json_response(Held(await self.shared.with_state(hold)))

    def _offer(self, state: State, asked: Next) -> Offer:
        if asked.restore_skipped:
            self.queue.restore_skipped(asked.reviewer)
        if asked.skip:
            self.queue.skip(asked.session, asked.reviewer, asked.skip)
        entry = self.queue.next(state, asked.session, asked.reviewer, asked.list)
        marks, allowed, room = state.ledger.marks, allowed_classes(state), state.class_limit()
        known = state.ledger.present_names(tuple(state.model.classes))
        return Offer(
            card_of(state, entry) if entry else None,
            time.time(),
            entry is None and self.queue.lists[asked.list].is_searching(state),
            marks.counts[WAITING],
            self.queue.skipped(asked.reviewer),
            state.model.settings.multi_label,
            allowed or {name: marks.described.get(name, "") for name in known},
            not allowed and len(room.examples) < room.most,
        )


def _shown(state: State, verdict: Verdict, labels: int) -> Entry:
    if labels != 1 and not state.model.settings.multi_label:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "Give one label: the model is not multi-label.")
    entry = live_entry(state, verdict.id)
    if entry is None or entry.document != verdict.version:
        raise HTTPException(HTTPStatus.CONFLICT, "That document has changed, or is no longer kept.")
    return entry


def _decoded(request: Request, kind: type[Kind]) -> Kind:
    try:
        return msgspec.json.decode(request.scope["body"], type=kind)
    except (ValueError, RecursionError) as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"The body cannot be used: {error}.") from None

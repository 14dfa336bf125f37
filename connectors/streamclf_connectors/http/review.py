"""The requests by which the review page shows documents, labels them and takes labels back."""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from itertools import chain
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from streamclf.examples.entries import WAITING, Entry
from streamclf.examples.labellers import OTHERS
from streamclf.messages import MAX_ID_LENGTH
from streamclf.messages.classes import class_name
from streamclf.records import Edit, Label, Shown
from streamclf.reviewing.cards import Card, card_of
from streamclf.reviewing.coverage import Coverage
from streamclf.reviewing.queue import ReviewQueue
from streamclf.reviewing.ranking import ListName, Ranking
from streamclf.reviewing.scan import FIRST_COUNT, StoreScan, next_count
from streamclf.reviewing.search import Name
from streamclf.reviewing.verdicts import Outcome, outcome_of
from streamclf.task.task import Task
from streamclf.teaching.figures import TrackRecord
from streamclf_connectors.http.admission import submit
from streamclf_connectors.http.guard import json_response
from streamclf_connectors.http.roles import caller_of
from streamclf_connectors.http.shared_model import SharedModel, reading
from streamclf_connectors.inbox import Inbox, Submission
from streamclf_connectors.monitor.links import Link
from streamclf_connectors.monitor.status import ProcessStatus

Kind = TypeVar("Kind")

MOST_IN_GROUP = 100

_LEAST_SCAN_SECONDS, _SECONDS_AN_ENTRY = 0.15, 0.0004

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Version = Annotated[int, Meta(ge=0, le=1 << 62)]
Names = Annotated[list[Name], Meta(max_length=1000)]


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
    """Leases a document to the session, unless another has it. With no id, the lease ends."""

    id: Id | None = None


class Verdict(Session):
    """A reviewer's label, which counts only if the document is still as they saw it."""

    id: Id
    version: Version
    labels: Names
    reviewer: Name
    replaces: Names | None = None
    """The label that the document had when it was shown."""
    served_at: float = 0.0
    new_classes: Names = []
    """Those of the labels that the reviewer means to make a class of."""

    def label(self) -> Label:
        shown = Shown(self.version, None if self.replaces is None else tuple(self.replaces))
        labels, by = tuple(sorted(set(map(class_name, self.labels)))), self.reviewer.strip()
        return Label(self.id, labels, time=time.time(), labelled_by=by, shown=shown)


class Undo(Session):
    """Takes back the labels that a reviewer has given a document since its `served_at`."""

    id: Id
    reviewer: Name
    since: float
    others: Annotated[list[Id], Meta(max_length=MOST_IN_GROUP)] = []
    """Further documents, which were labelled in one group with the first."""


class Offer(Struct, kw_only=True):
    """A document, and what the page needs besides."""

    card: Card | None
    served_at: float
    waiting: int
    multi_label: bool
    classes: dict[str, str]
    """Every class, with its description."""
    takes_new_classes: bool
    live_page: Link | None
    new_subjects: int
    """How many groups were new subjects when the service last looked."""
    held: bool = True
    """If not, another session has the document."""
    searching: bool = False
    """There is no card yet, but not all of the list has been looked through."""
    skipped: int = 0
    """When there is no card, how many of the list the reviewer has skipped."""
    labellers: list[str] = []
    """From `open`, the names to suggest in a search."""
    teacher: TrackRecord | None = None


class Held(Struct):
    held: bool
    """If not, another session has the document."""


class Undone(Struct):
    found: bool
    """Whether the store had such a label."""


@dataclass(frozen=True)
class ReviewRoutes:
    """The queue is used only in turns with the model, so it needs no lock."""

    shared: SharedModel
    inbox: Inbox
    status: ProcessStatus
    queue: ReviewQueue = field(default_factory=partial(ReviewQueue, surveys=False))
    _surveying: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def next(self, request: Request) -> Response:
        asked = decoded(request, Next)
        await self._survey(self.queue.lists[asked.list])
        await self._scan(self.queue.lists[asked.list])
        return json_response(await self.shared.with_task(partial(self._next, asked)))

    async def open(self, request: Request) -> Response:
        asked = decoded(request, Hold)

        def offer(task: Task) -> Offer:
            found = self._offer(task, self.queue.entry(task, asked.id) if asked.id else None)
            found.held = self._hold(asked.session, asked.id)
            found.labellers = sorted(task.ledger.labellers.counts.keys() - {OTHERS})
            return found

        return json_response(await self.shared.with_task(offer))

    async def hold(self, request: Request) -> Response:
        asked = decoded(request, Hold)
        held = await self.shared.with_task(lambda _: self._hold(asked.session, asked.id))
        return json_response(Held(held))

    async def label(self, request: Request) -> Response:
        """The check here gives a quick answer. The loop's own, by `Label.shown`, settles a race."""
        verdict = decoded(request, Verdict)
        entry, outcome = await self.shared.with_task(partial(self._check, verdict))
        if entry is None or outcome.status != "sent":
            return json_response(outcome)
        await submit(self.shared, self.inbox, Submission([verdict.label()]))

        def sent(task: Task) -> Outcome:
            self.queue.answered(verdict.session, entry)
            return self._outcome(verdict, task)

        return json_response(await self.shared.with_task(sent))

    async def outcome(self, request: Request) -> Response:
        verdict = decoded(request, Verdict)
        return json_response(await self.shared.with_task(partial(self._outcome, verdict)))

    async def undo(self, request: Request) -> Response:
        undo = decoded(request, Undo)
        ids, by = (undo.id, *undo.others), undo.reviewer.strip()
        since, until = undo.since, time.time()

        def find(task: Task) -> bool:
            self._hold(undo.session, undo.id)  # Or another reviewer might get it first.
            stored = chain.from_iterable(map(task.ledger.store.with_id, ids))
            entries = filter(task.ledger.is_alive, stored)
            labels = (each for entry in entries for each in entry.history)
            return any(each.by == by and since <= each.time < until for each in labels)

        found = await self.shared.with_task(find)
        # Unlike a retraction, this takes back nobody else's label, however often it is sent.
        edit = Edit("undo", ids, by, since=since, until=until, yes=True)
        caller_of(request).log_edits([edit])
        # On Kafka, only an edit with the label's own key is sure to come after the label.
        edits = [replace(edit, ids=(id,)) for id in ids]
        await submit(self.shared, self.inbox, Submission(edits))
        await self.shared.with_task(lambda _: self.queue.withdrawn(ids, by, since, until))
        return json_response(Undone(found))

    async def _survey(self, ranking: Ranking) -> None:
        """Renew the ranking's coverage if need be, outside the turns with the task."""

        def due(task: Task) -> StoreScan | None:
            return StoreScan(task) if ranking.needs_survey(task) else None

        async with self._surveying:
            if scan := await self.shared.with_task(due):
                made = await reading(None, partial(Coverage, scan))
                await self.shared.with_task(lambda _: ranking.follow(made))

    async def _scan(self, ranking: Ranking) -> None:
        """Bounded by time, since long texts or a transformer are a hundred times slower."""

        def scan(task: Task, count: int) -> float:
            started = time.perf_counter()
            ranking.scan(task, count)
            return time.perf_counter() - started

        due, count = await self.shared.with_task(ranking.due), FIRST_COUNT
        deadline = time.monotonic() + max(_LEAST_SCAN_SECONDS, due * _SECONDS_AN_ENTRY)
        while due > 0 and time.monotonic() < deadline:
            seconds = await self.shared.with_task(partial(scan, count=min(count, due)))
            due -= count
            count = next_count(count, seconds)

    def _hold(self, session: str, id: str | None) -> bool:
        self.queue.release(session)
        return id is not None and self.queue.hold(session, id)

    def _next(self, asked: Next, task: Task) -> Offer:
        if asked.restore_skipped:
            self.queue.restore_skipped(asked.reviewer)
        if asked.skip:
            self.queue.skip(asked.session, asked.reviewer, asked.skip)
        offer = self._offer(task, self.queue.next(task, asked.session, asked.reviewer, asked.list))
        if not offer.card:
            offer.searching = self.queue.lists[asked.list].is_searching(task)
            offer.skipped = self.queue.skipped(task, asked.reviewer, asked.list)
        return offer

    def _offer(self, task: Task, entry: Entry | None) -> Offer:
        classes, room = task.classes.offered(task.model.classes), task.class_limit()
        return Offer(
            card=card_of(task, entry, classes) if entry else None,
            served_at=time.time(),
            waiting=task.ledger.cursors.counts[WAITING],
            multi_label=task.model.settings.multi_label,
            classes=classes,
            takes_new_classes=not task.rules.classes and len(room.examples) < room.most,
            live_page=self.status.link_to_live_page,
            new_subjects=self.status.new_subjects or 0,
            teacher=self.status.teacher.record if self.status.teacher else None,
        )

    def _outcome(self, verdict: Verdict, task: Task) -> Outcome:
        entry, new_classes = (
            self.queue.entry(task, verdict.id),
            map(class_name, verdict.new_classes),
        )
        return outcome_of(task, entry, verdict.label(), verdict.served_at, [*new_classes])

    def _check(self, verdict: Verdict, task: Task) -> tuple[Entry | None, Outcome]:
        if len(verdict.label().labels) != 1 and not task.model.settings.multi_label:
            cause = "Give one label: the model is not multi-label."
            raise HTTPException(HTTPStatus.BAD_REQUEST, cause)
        outcome = self._outcome(verdict, task)
        if outcome.status == "unchanged":  # It is left for someone else to confirm.
            self.queue.skip(verdict.session, verdict.reviewer, verdict.id)
        return self.queue.entry(task, verdict.id), outcome


def decoded(request: Request, kind: type[Kind]) -> Kind:
    """A request's body. Its `reviewer`, if it has one, is the name of a named token."""
    try:
        body = msgspec.json.decode(request.scope["body"], type=kind)
    except (ValueError, RecursionError) as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"The body cannot be used: {error}.") from None
    if (name := caller_of(request).name) and hasattr(body, "reviewer"):
        body.reviewer = name
    return body

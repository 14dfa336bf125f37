"""The requests by which the review page lists groups, shows one, and labels its documents."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from streamclf import records
from streamclf.examples.entries import WAITING, Entry
from streamclf.grouping.space import opening
from streamclf.messages.classes import class_name
from streamclf.reviewing.queue import ReviewQueue
from streamclf.reviewing.search import Name
from streamclf.reviewing.verdicts import Status, outcome_of
from streamclf.task.task import Task
from streamclf_connectors.http.admission import submit
from streamclf_connectors.http.guard import json_response
from streamclf_connectors.http.review import MOST_IN_GROUP, Id, Session, Version, decoded
from streamclf_connectors.http.shared_model import SharedModel, reading
from streamclf_connectors.inbox import Inbox, Submission
from streamclf_connectors.scout import Offered, Scout

_CHOICES = 3


class Groups(Struct):
    groups: list[Offered]
    """New subjects first, and then the largest."""


class Ids(Session):
    ids: Annotated[list[Id], Meta(max_length=MOST_IN_GROUP)]


class Member(Struct):
    id: Id
    version: Version
    text: str = ""


class Shown(Struct):
    """Those of the documents that still wait."""

    documents: list[Member]
    choices: list[str]
    """The classes that the model gives them most often."""
    served_at: float


class Naming(Session):
    """One label for several documents. Each takes it only if it still waits as it was shown."""

    documents: Annotated[list[Member], Meta(min_length=1, max_length=MOST_IN_GROUP)]
    label: Name
    reviewer: Name
    is_new_class: bool = False
    served_at: float = 0.0


class Named(Struct):
    statuses: dict[str, Status]
    """By id, as for a single label."""


@dataclass(frozen=True)
class GroupRoutes:
    shared: SharedModel
    inbox: Inbox
    queue: ReviewQueue
    scout: Scout

    async def groups(self, request: Request) -> Response:
        decoded(request, Session)
        return json_response(Groups(await reading(None, self.scout.groups)))

    async def group(self, request: Request) -> Response:
        asked = decoded(request, Ids)

        def show(task: Task) -> tuple[list[Entry], list[str]]:
            found = filter(None, (self.queue.entry(task, id) for id in dict.fromkeys(asked.ids)))
            entries = [e for e in found if e.kind == WAITING and not self.queue.is_answered(e)]
            answers = task.scorer.answer([each.to_document() for each in entries])
            classes = task.classes.offered(task.model.classes)
            given = Counter(each.label for each in answers if each.label and each.label in classes)
            return entries, [name for name, _ in given.most_common(_CHOICES)]

        entries, choices = await self.shared.with_task(show)
        members = [
            Member(each.id, each.document or 0, opening(each.text or "")) for each in entries
        ]
        return json_response(Shown(members, choices, time.time()))

    async def name(self, request: Request) -> Response:
        naming = decoded(request, Naming)
        # The page knows a group's labels by their common time, when it takes them back.
        names, by, now = (class_name(naming.label),), naming.reviewer.strip(), time.time()
        labels = [
            records.Label(
                each.id,
                names,
                time=now,
                labelled_by=by,
                shown=records.Shown(each.version, in_group=True),
            )
            for each in naming.documents
        ]
        entries: dict[str, Entry | None] = {}

        def statuses(task: Task) -> dict[str, Status]:
            entries.update((each.id, self.queue.entry(task, each.id)) for each in labels)
            new, shown_at = names if naming.is_new_class else (), naming.served_at
            outcomes = (outcome_of(task, entries[e.id], e, shown_at, new) for e in labels)
            return {each.id: its.status for each, its in zip(labels, outcomes, strict=True)}

        def sent(task: Task) -> dict[str, Status]:
            for entry in waiting:
                self.queue.answered(naming.session, entry)
            return statuses(task)

        before = await self.shared.with_task(statuses)
        waiting = [each for each in entries.values() if each and before[each.id] == "sent"]
        if wanted := [each for each in labels if before[each.id] == "sent"]:
            await submit(self.shared, self.inbox, Submission(wanted))
        return json_response(Named(await self.shared.with_task(sent)))

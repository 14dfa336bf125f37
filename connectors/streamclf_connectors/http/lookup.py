"""The requests that look kept documents up: by id, by a search, and as counts."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Annotated

from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from streamclf.examples.store import NEVER
from streamclf.reviewing.documents import Decision, decision_of, live_entry
from streamclf.reviewing.overview import Counts, Overview
from streamclf.reviewing.scan import StoreScan
from streamclf.reviewing.search import Hit, Query, Search
from streamclf.task.task import Task
from streamclf_connectors.http.guard import json_response
from streamclf_connectors.http.review import decoded
from streamclf_connectors.http.shared_model import SharedModel, reading

_SECONDS_A_REQUEST = 0.25
_HITS_A_REQUEST = 50

Before = Annotated[int, Meta(ge=0, le=NEVER)] | None


class Find(Query):
    before: Before = None
    """That of the last answer, to go on from there."""


class Found(Struct):
    """The hits in the next part of the store. A document with that very id comes first, alone."""

    hits: list[Hit]
    before: int
    """Where the next part begins. It is 0 after the last."""


class Count(Struct):
    before: Before = None


class Counted(Struct):
    """The counts of the next part of the store."""

    counts: Counts
    before: int


class NotKeptError(HTTPException):
    """A 404 that is about a document, and not about the path."""


class LookupRoutes:
    """A request reads a part of the store, so a search that nobody waits for soon ends."""

    def __init__(self, shared: SharedModel) -> None:
        self._shared = shared
        self._thread = ThreadPoolExecutor(1, "scans")  # Many readers take no more of the machine.

    async def document(self, request: Request) -> Response:
        def decision(task: Task) -> Decision:
            if entry := live_entry(task, request.path_params["id"]):
                return decision_of(task, entry)
            raise NotKeptError(HTTPStatus.NOT_FOUND, "No kept document has this id.")

        return json_response(await self._shared.with_task(decision))

    async def find(self, request: Request) -> Response:
        asked = decoded(request, Find)
        scan = await self._shared.with_task(StoreScan)
        search = Search(scan, asked)
        if asked.before is None:
            await reading(None, search.find_id)
            if search.hits:
                return json_response(Found(search.hits, scan.end))
        steps = search.steps(scan.end if asked.before is None else asked.before)
        before = await self._read(steps, lambda: len(search.hits) >= _HITS_A_REQUEST)
        return json_response(Found(search.hits, before))

    async def overview(self, request: Request) -> Response:
        asked = decoded(request, Count)
        scan = await self._shared.with_task(StoreScan)
        overview = Overview(scan)
        steps = overview.steps(scan.end if asked.before is None else asked.before)
        before = await self._read(steps, lambda: False)
        return json_response(Counted(overview.counts, before))

    async def _read(self, steps: Iterator[int], has_enough: Callable[[], bool]) -> int:
        """Take one request's steps. Returns where the next request is to go on."""

        def read() -> int:
            deadline = time.monotonic() + _SECONDS_A_REQUEST
            return next((rest for rest in steps if has_enough() or time.monotonic() > deadline), 0)

        return await reading(self._thread, read)

"""Checks a request's labels and passes it on, so that it is taken whole or not at all."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus

from starlette.exceptions import HTTPException

from streamclf.records import Edit, Rejected
from streamclf.task.task import Task
from streamclf_connectors.http.shared_model import SharedModel, unavailable
from streamclf_connectors.inbox import Inbox, NotTakenError, Outcome, Submission


async def submit(shared: SharedModel, inbox: Inbox, submission: Submission) -> list[Outcome]:
    """Return once the records are durable."""
    labelled = (each for each in submission.records if not isinstance(each, Edit))
    if names := list(dict.fromkeys(name for each in labelled for name in each.labels or ())):
        await shared.with_task(lambda task: _check_classes(task, names))
    try:
        outcomes = await asyncio.wrap_future(inbox.submit(submission))
    except NotTakenError as error:
        raise unavailable(str(error)) from None
    for outcome in outcomes:
        if isinstance(outcome, Rejected):  # Another request took the last place for a class.
            raise HTTPException(HTTPStatus.CONFLICT, f"{outcome.cause} Other labels were taken.")
    return outcomes


def _check_classes(task: Task, names: Sequence[str]) -> None:
    labels = task.classes.present_names(tuple(names))
    if barred := task.classes.barred(labels):
        cause = f"The label {barred[0]!r} {task.classes.why_barred(barred[0])}"
        raise HTTPException(HTTPStatus.BAD_REQUEST, cause)
    if not (room := task.class_limit()).fits(labels):
        new = next(name for name in labels if name not in room.examples)
        cause = f"New labels, such as {new!r}, would pass the limit of {room.most} classes."
        raise HTTPException(HTTPStatus.BAD_REQUEST, cause)

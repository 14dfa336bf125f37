"""Runs a teacher beside a service's loop. It reads and labels as the review page does."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

from msgspec.structs import replace
from starlette.exceptions import HTTPException

from streamclf.records import Label
from streamclf.task.task import Task
from streamclf.teaching.backlog import Marked
from streamclf.teaching.settings import TeacherSettings
from streamclf.teaching.teacher import Result, Teacher, UnavailableError
from streamclf_connectors.http.shared_model import SharedModel
from streamclf_connectors.inbox import Inbox, NotTakenError, Submission
from streamclf_connectors.monitor.status import ProcessStatus

_PAUSE_AFTER_A_FAULT, _SECONDS_TO_STOP = 5.0, 2.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServiceClassroom:
    """A running service's task, and the inbox through which labels become durable."""

    shared: SharedModel
    inbox: Inbox
    sends_durably: bool = True

    async def read(self, job: Callable[[Task], Result]) -> Result:
        try:
            return await self.shared.with_task(job)
        except HTTPException as error:
            raise UnavailableError(error.detail) from None

    async def send(self, label: Label) -> None:
        try:
            await asyncio.wrap_future(self.inbox.submit(Submission([label])))
        except NotTakenError as error:
            raise UnavailableError(str(error)) from None


@contextmanager
def teaching(
    settings: TeacherSettings, directory: Path, classroom: ServiceClassroom, status: ProcessStatus
) -> Iterator[None]:
    """The teacher has a thread of its own, so that nothing it waits for holds up the stream."""
    teacher, stop = Teacher(settings, directory, Marked), Event()
    status.teacher = teacher.figures

    async def work() -> None:
        while not stop.is_set():
            try:
                await teacher.step(classroom)
                status.teacher = teacher.figures
            except Exception as error:  # Such as a full disk. The stream can do without a teacher.
                log.exception("The teacher's work failed, and is tried again.")
                status.teacher = replace(teacher.figures, fault=type(error).__name__)
                await asyncio.sleep(_PAUSE_AFTER_A_FAULT)
        await teacher.close()

    thread = Thread(target=lambda: asyncio.run(work()), name="teacher", daemon=True)
    thread.start()
    log.info(
        "Marked documents go to the teacher at %s, within %s.",
        *(settings.teacher_url, settings.teacher_budget),
    )
    try:
        yield
    finally:
        stop.set()
        thread.join(_SECONDS_TO_STOP)

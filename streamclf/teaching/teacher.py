"""Puts documents to the teacher, side by side and within the budget, and sends its labels in."""

import asyncio
import logging
import time
import weakref
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from streamclf.errors import StreamclfError
from streamclf.examples.entries import WAITING, Entry
from streamclf.examples.labellers import TEACHER
from streamclf.records import Document, Label, Labels, Shown
from streamclf.reviewing.documents import is_ruled, live_entry, shown_text
from streamclf.task.task import Task
from streamclf.teaching.backlog import Backlog
from streamclf.teaching.client import TeacherClient, TeacherError
from streamclf.teaching.figures import TeacherFigures, TrackRecord
from streamclf.teaching.habits import Habits
from streamclf.teaching.notebook import Notebook
from streamclf.teaching.pacing import Pacing
from streamclf.teaching.prompt import Prompt
from streamclf.teaching.settings import TeacherSettings
from streamclf.timer import Timer

Result = TypeVar("Result")

_LOOK_EVERY, _SEARCH_EVERY, _REVIEW_EVERY = 0.05, 0.005, 5.0
_MOST_ATTEMPTS = 8

log = logging.getLogger(__name__)


class UnavailableError(StreamclfError):
    """The task cannot be read or take a label just now, as while a service reconnects."""


class Classroom(Protocol):
    """Where a teacher works: in a service, or on a state that nothing else holds."""

    @property
    def sends_durably(self) -> bool: ...

    async def read(self, job: Callable[[Task], Result]) -> Result:
        """Run a job that only reads."""

    async def send(self, label: Label) -> None:
        """Return once the label has been taken."""


class _Question(NamedTuple):
    entry: Entry
    prompt: Prompt
    chances: dict[str, float]


class Teacher:
    """A reviewer that is an LLM. Only `figures` may be used from another thread."""

    def __init__(
        self, settings: TeacherSettings, directory: Path, backlog: Callable[[], Backlog]
    ) -> None:
        self._notebook = Notebook(directory, settings.teacher_model, settings.budget)
        self._client, self._habits = TeacherClient(settings), Habits(self._notebook)
        self.pacing = Pacing()
        self._new_backlog, self._backlog = backlog, backlog()
        self._task: Callable[[], Task | None] = lambda: None
        self._asking: dict[asyncio.Task[None], int | None] = {}
        """The requests under way, with their documents' numbers."""
        self._again: deque[Entry] = deque()
        self._sent: list[int | None] = []
        """The documents whose labels were taken, but are not yet known to be durable."""
        self._attempts: Counter[int | None] = Counter()
        self._requests = Counter(labelled=0, unusable=0, failed=0)
        self._tokens = Counter(prompt=0, completion=0)
        self._record, self._reviewing = TrackRecord(0, 0, 0, 0, []), Timer(_REVIEW_EVERY)
        self._is_searching, self._has_classes = True, True
        self.figures = self._figures()

    @property
    def is_idle(self) -> bool:
        """Whether the last `step` left nothing to do, for want of documents or of budget."""
        has_work = self._is_searching or bool(self._again)
        return not self._asking and not (has_work and self.figures.budget_left)

    async def step(self, classroom: Classroom) -> None:
        """Start the requests that there is room for, and wait a moment for any to end."""
        room = min(self.pacing.side_by_side() - len(self._asking), self._notebook.budget_left())
        with suppress(UnavailableError):
            for question in await classroom.read(partial(self._questions, room=room)):
                asking = asyncio.create_task(self._deal_with(question, classroom))
                self._asking[asking] = question.entry.document
        pause = _SEARCH_EVERY if self._is_searching and room > 0 else _LOOK_EVERY
        if self._asking:
            done, _ = await asyncio.wait(self._asking, timeout=pause, return_when="FIRST_COMPLETED")
            for each in done:
                del self._asking[each]
                each.result()
        else:
            await asyncio.sleep(pause)
        self.figures = self._figures()

    def note_deliveries(self) -> None:
        """Record that the labels sent so far are durable, so that none is ever sent again."""
        self._notebook.note_deliveries(self._sent)
        self._sent.clear()

    async def close(self) -> None:
        """Abandon the requests under way. Their documents are asked about at the next start."""
        for each in self._asking:
            each.cancel()
        await asyncio.gather(*self._asking, return_exceptions=True)
        await self._client.close()
        self._notebook.close()

    def _questions(self, task: Task, room: int) -> list[_Question]:
        is_behind = self._follow(task)
        prompt = Prompt(task.classes.offered(task.model.classes), task.model.settings.multi_label)
        had_classes, self._has_classes = (
            self._has_classes,
            len(prompt.classes) > (not prompt.multi_label),
        )
        if had_classes and not self._has_classes:
            log.warning("The teacher has no classes to choose from. Give --classes.")
        if room <= 0 or not self._has_classes:
            self._is_searching &= self._has_classes
            return []
        is_open = partial(self._is_open, task)
        chosen = self._backlog.take(task, room, is_open)
        chosen += [self._again.popleft() for _ in range(min(room - len(chosen), len(self._again)))]
        self._is_searching = is_behind or self._backlog.is_searching(task)
        # Since it was found, a document may have been labelled, replaced or forgotten.
        present = filter(None, (live_entry(task, id) for id in {each.id: None for each in chosen}))
        versions = {each.document for each in chosen}
        entries = [
            e for e in present if e.kind == WAITING and e.document in versions and is_open(e)
        ]
        documents = [Document(each.id, each.text or "", None, each.fields) for each in entries]
        chances = task.model.probabilities(documents)
        return [_Question(e, prompt, its) for e, its in zip(entries, chances, strict=True)]

    def _follow(self, task: Task) -> bool:
        """Keep the habits and the figures up with the task. Returns whether they are behind."""
        if is_new := self._task() is not task:  # A recovery may have numbered entries anew.
            self._task, self._backlog = weakref.ref(task), self._new_backlog()
            self._habits.start_again()
        is_behind = self._habits.follow(task)
        if is_new or self._reviewing.due():
            self._habits.sweep(task)
            self._record = self._notebook.track_record(task.classes.renamed)
        return is_behind

    def _is_open(self, task: Task, entry: Entry) -> bool:
        """A label that was undone is not given again, unless its class has been split.

        What a rule has answered, or has sent to review, is for people alone to label.
        """
        if entry.document in self._asking.values() or is_ruled(task, entry):
            return False
        noted = self._notebook.noted(entry)
        if noted is None or not noted.delivered:
            return True
        return bool(task.classes.successors(noted.labels or ()))

    async def _deal_with(self, question: _Question, classroom: Classroom) -> None:
        entry, noted = question.entry, self._notebook.noted(question.entry)
        try:
            labels = noted.labels if noted and not noted.delivered else await self._ask(question)
            if labels is not None:
                shown = Shown(entry.document or 0)
                await classroom.send(
                    Label(entry.id, labels, time=time.time(), labelled_by=TEACHER, shown=shown)
                )
                self._sent.append(entry.document)
                if classroom.sends_durably:
                    self.note_deliveries()
        except TeacherError as error:
            self._requests["failed"] += 1
            # In an outage only the first failure counts against a document.
            self._attempts[entry.document] += self.pacing.fault is None
            self.pacing.failed(error)
            if self._attempts[entry.document] < _MOST_ATTEMPTS:
                self._again.append(entry)
                return
        except UnavailableError:
            self._again.append(entry)
        self._attempts.pop(entry.document, None)

    async def _ask(self, question: _Question) -> Labels | None:
        entry, prompt, chances = question
        self._notebook.spend()
        reply = await self._client.ask(prompt, shown_text(entry))
        self.pacing.succeeded()
        said = prompt.read(reply.text)
        labels = None if said is None else self._habits.mend(said, chances, prompt.classes)
        self._notebook.note(entry, said, labels)
        self._requests["unusable" if said is None else "labelled"] += 1
        self._tokens.update(reply.tokens)
        return labels

    def _figures(self) -> TeacherFigures:
        fault = self.pacing.fault and str(self.pacing.fault)
        left = self._notebook.budget_left()
        return TeacherFigures(dict(self._requests), dict(self._tokens), left, fault, self._record)

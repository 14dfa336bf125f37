"""Puts documents to the teacher, side by side and within the budget, and sends its labels in."""

import asyncio
import logging
import time
import weakref
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from streamclf.errors import StreamclfError
from streamclf.examples.entries import WAITING, Entry
from streamclf.examples.labellers import TEACHER
from streamclf.records import Label, Labels, Shown
from streamclf.reviewing.documents import is_ruled, live_entry, shown_text
from streamclf.task.task import Task
from streamclf.teaching.backlog import Backlog, IsOpen
from streamclf.teaching.client import TeacherClient, TeacherError
from streamclf.teaching.figures import TeacherFigures, TrackRecord
from streamclf.teaching.habits import Habits
from streamclf.teaching.notebook import Notebook
from streamclf.teaching.pacing import Pacing
from streamclf.teaching.prompt import Prompt, prompt_for
from streamclf.teaching.second_opinion import SecondOpinion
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
    support: dict[str, float]
    """The second opinion."""


class Teacher:
    """A reviewer that is an LLM. Only `figures` may be used from another thread."""

    def __init__(
        self, settings: TeacherSettings, directory: Path, backlog: Callable[[], Backlog]
    ) -> None:
        self._notebook = Notebook(directory, settings.teacher_model, settings.budget)
        self._client, self._habits = TeacherClient(settings), Habits(self._notebook)
        self.pacing = Pacing()
        self._new_backlog, self._backlog = backlog, backlog()
        self._opinion: SecondOpinion | None = None
        self._generation = 0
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
        self._is_searching = self._has_classes = True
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
        opinion, prompt = self._second_opinion(task), prompt_for(task)
        is_behind = self._habits.follow(task) | opinion.follow(task)
        if self._reviewing.due():
            self._habits.recount(task)
            self._record = self._notebook.track_record(task.classes.renamed)
        if self._has_classes and not prompt.has_choice:
            log.warning("The teacher has no classes to choose from. Give --classes.")
        self._has_classes = prompt.has_choice
        if room <= 0 or not prompt.has_choice or not opinion.is_ready:
            self._is_searching = prompt.has_choice and (self._is_searching or is_behind)
            return []
        entries = self._next_entries(task, room, partial(self._is_open, task, prompt))
        self._is_searching = is_behind or self._backlog.is_searching(task)
        return list(map(_Question, entries, repeat(prompt), opinion.support(entries)))

    def _second_opinion(self, task: Task) -> SecondOpinion:
        """Start afresh after a recovery, which may number entries anew, and after a rebuild."""
        if self._task() is not task:
            self._task, self._backlog = weakref.ref(task), self._new_backlog()
            self._habits, self._opinion = Habits(self._notebook), None
        generation = task.ledger.schedule.generation
        if self._opinion is None or generation != self._generation:
            self._opinion, self._generation = SecondOpinion(task), generation
        return self._opinion

    def _next_entries(self, task: Task, room: int, is_open: IsOpen) -> list[Entry]:
        """New documents come before failed ones, so that no document can block the rest."""
        # A first failure is tried again at once, which tells the server's fault from the text's.
        chosen = [self._again.pop()] if self._again and self.pacing.failures == 1 else []
        chosen += self._backlog.take(task, room - len(chosen), is_open)
        chosen += [self._again.popleft() for _ in range(min(room - len(chosen), len(self._again)))]
        # Since it was found, a document may have been labelled, replaced or forgotten.
        versions = {each.id: each.document for each in chosen}
        present = filter(None, (live_entry(task, id) for id in versions))
        waiting = (e for e in present if e.kind == WAITING and e.document == versions[e.id])
        return list(filter(is_open, waiting))

    def _is_open(self, task: Task, prompt: Prompt, entry: Entry) -> bool:
        """What a rule has answered, or has sent to review, is for people alone to label."""
        if entry.document in self._asking.values() or is_ruled(task, entry):
            return False
        if (noted := self._notebook.noted(entry, prompt)) is None:
            return True
        if noted.labels is None:
            return not noted.is_current
        if not noted.delivered or task.classes.successors(noted.labels):
            return True
        return self._backlog.includes_undone and not noted.is_current

    async def _deal_with(self, question: _Question, classroom: Classroom) -> None:
        entry, noted = question.entry, self._notebook.noted(question.entry, question.prompt)
        try:
            is_paid_for = noted and noted.is_current and not noted.delivered
            labels = noted.labels if noted and is_paid_for else await self._ask(question)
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
        entry, prompt, support = question
        self._notebook.spend()
        reply = await self._client.ask(prompt, shown_text(entry))
        self.pacing.succeeded()
        said = prompt.read(reply.text)
        labels = None if said is None else self._habits.mend(said, support, prompt.classes)
        self._notebook.note(entry, prompt, said, labels)
        self._requests["unusable" if said is None else "labelled"] += 1
        self._tokens.update(reply.tokens)
        return labels

    def _figures(self) -> TeacherFigures:
        fault = str(self.pacing.fault) if self.pacing.fault else None
        left = self._notebook.budget_left()
        return TeacherFigures(dict(self._requests), dict(self._tokens), left, fault, self._record)

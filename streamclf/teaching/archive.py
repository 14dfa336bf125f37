"""Has the teacher label the waiting documents of a state that no service holds."""

from collections.abc import Callable

from streamclf.errors import SettingsError, StateError
from streamclf.pipeline import Pipeline
from streamclf.ports import NO_TIME, Batch, Output
from streamclf.records import Label
from streamclf.service.request_log import entries_applied
from streamclf.settings import PipelineSettings
from streamclf.state import State
from streamclf.task.task import Task
from streamclf.teaching.prompt import prompt_for
from streamclf.teaching.teacher import Result, Teacher
from streamclf.timer import Timer

_MOST_FAILURES, _SAVE_EVERY = 6, 20.0


class Archive:
    """A classroom whose labels are learned at once, and saved at intervals."""

    sends_durably = False

    def __init__(self, state: State, rules: PipelineSettings) -> None:
        if state.writer.last.service and entries_applied(state.position) is None:
            raise StateError(
                "This state belongs to a deployment on Kafka, whose labels go through its topic. "
                "Give --teacher-url to `run`."
            )
        self._state, self._pipeline = state, Pipeline(state, rules)
        state.go_live(rules)
        if not prompt_for(state.task).has_choice:
            raise SettingsError("The teacher has no classes to choose from. Give --classes.")

    async def read(self, job: Callable[[Task], Result]) -> Result:
        return job(self._state.task)

    async def send(self, label: Label) -> None:
        self._pipeline.process([Batch([label], [NO_TIME], NO_TIME)], self)

    def publish(self, batch: Batch, output: Output) -> None:
        """A label has no output."""

    async def teach(self, teacher: Teacher) -> None:
        """Go on until the documents or the budget run out, or the teacher keeps failing."""
        saving = Timer(_SAVE_EVERY)
        try:
            while not teacher.is_idle:
                await teacher.step(self)
                fault = teacher.pacing.fault
                if fault and (fault.lasting or teacher.pacing.failures >= _MOST_FAILURES):
                    raise fault
                if saving.due():
                    self._save(teacher)
        finally:
            self._save(teacher)
            await teacher.close()

    def _save(self, teacher: Teacher) -> None:
        self._state.checkpoint()
        teacher.note_deliveries()

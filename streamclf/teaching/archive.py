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
from streamclf.teaching.teacher import Result, Teacher

_MOST_FAILURES = 6


class Archive:
    """A classroom whose labels are learned at once, and saved when the teaching ends."""

    sends_durably = False

    def __init__(self, state: State, rules: PipelineSettings) -> None:
        if state.writer.last.service and entries_applied(state.position) is None:
            raise StateError(
                "This state belongs to a deployment on Kafka, whose labels go through its topic. "
                "Give --teacher-url to `run`."
            )
        self._state, self._pipeline = state, Pipeline(state, rules)
        state.go_live(rules)
        task = state.task
        if len(task.classes.offered(task.model.classes)) < 2 - task.model.settings.multi_label:
            raise SettingsError("The teacher has no classes to choose from. Give --classes.")

    async def read(self, job: Callable[[Task], Result]) -> Result:
        return job(self._state.task)

    async def send(self, label: Label) -> None:
        self._pipeline.process([Batch([label], [NO_TIME], NO_TIME)], self)

    def publish(self, batch: Batch, output: Output) -> None:
        """A label has no output."""

    async def teach(self, teacher: Teacher) -> None:
        """Go on until the documents or the budget run out, or the teacher keeps failing."""
        try:
            while not teacher.is_idle:
                await teacher.step(self)
                fault = teacher.pacing.fault
                if fault and (fault.lasting or teacher.pacing.failures >= _MOST_FAILURES):
                    raise fault
        finally:
            self._state.checkpoint()
            teacher.note_deliveries()
            await teacher.close()

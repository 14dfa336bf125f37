"""The one loop behind every command that learns. It is the story of a batch, told in order."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial

from streamclf.errors import ClassLimitError
from streamclf.evaluation import Figures, Outcomes
from streamclf.feedback.entries import EARLY, WAITING, Served
from streamclf.feedback.join import ClassLimit, Join, Step
from streamclf.feedback.notices import Notices
from streamclf.feedback.outcomes import judge, picked
from streamclf.model.predictions import Answers
from streamclf.ports import Batch, Output, Sink, Source
from streamclf.records import Labels, Prediction, Rejected
from streamclf.settings import PipelineSettings
from streamclf.state import State

WATCH_EVERY = 0.5
REPORT_EVERY = 5.0
_FAIR_IF_UNSORTED = 0.25

log = logging.getLogger(__name__)


class Pipeline:
    def __init__(
        self,
        state: State,
        rules: PipelineSettings,
        *,
        explain: bool = False,
        label_field: Callable[[], str] = lambda: "label",
        watch: Callable[[Figures], None] | None = None,
    ) -> None:
        """`watch` gets the figures now and then, between batches and on the loop's own thread."""
        self._state, self._rules, self._explain = state, rules, explain
        self._label_field, self._watch = label_field, watch
        self._watching, self._reporting = Timer(WATCH_EVERY), Timer(REPORT_EVERY)
        self._notices = Notices()
        self._in_doubt = False
        self._first_version, self._fair_tests = state.model.version, 0

    def run(self, source: Source, sink: Sink) -> Figures:
        """Work until the source ends, then save. Returns the final figures.

        After an exception the state may hold more than was published. It is not saved, and must be
        closed and opened again.
        """
        state, live = self._state, False
        for batch in source.batches():
            if not live and not batch.published:
                state.go_live(self._rules)
                live = True
            output = self._apply(batch, source)
            if live:
                if self._reporting.due():
                    output.reports.append(self.figures().error_message())
                sink.publish(batch, output)
                if batch.in_flight:
                    continue
                if self._watch and self._watching.due():
                    self._watch(self.figures())
            # Only now, so that no checkpoint ever holds what was not published.
            state.position = batch.position or state.position
            state.checkpoint_if_due()
        self._notices.flush()
        if not state.service and self._was_sorted():
            state.relearn_shuffled()
        state.checkpoint()
        figures = self.figures()
        if self._watch:
            self._watch(figures)
        return figures

    def figures(self) -> Figures:
        return self._state.evaluation.figures(self._state.status())

    def _was_sorted(self) -> bool:
        """Whether most labels came in runs. After a drift, their order matters all the same."""
        examples = self._state.model.version - self._first_version
        return self._fair_tests < _FAIR_IF_UNSORTED * examples and not self.figures().drift_count

    def _apply(self, batch: Batch, source: Source) -> Output:
        """Join, classify, judge and count."""
        state, output = self._state, Output([], [], [])
        room = ClassLimit(state.model.classes, state.model.settings.max_classes)
        join = Join(state.ledger, state.rules, room, partial(self._refuse, source))
        for step in join.steps(batch):
            served: dict[int, Served] = {}
            if step.rows:
                explain = self._explain and not batch.published
                answers = state.model.process(step.rows, step.corrections, explain)
                predictions, outcomes, served = judge(
                    step, answers, state.gate, state.rules.learn_only
                )
                output.predictions += predictions
                self._count_answers(step, answers, predictions, outcomes, output)
                self._fair_tests += sum(answers.fair) + len(step.corrections)
            expired = state.ledger.commit(served)
            step.events.update(expired_documents=expired[WAITING], expired_labels=expired[EARLY])
            self._count_the_rest(step, output)
            if not batch.published:
                self._notices.take(step.events, state.evaluation.wrong_run.only_mistakes_labelled)
        self._log_doubt()
        return output

    def _log_doubt(self) -> None:
        was_in_doubt, self._in_doubt = self._in_doubt, self._state.model.in_doubt
        if self._in_doubt and not was_in_doubt:
            log.warning("Labels contradict the model, so every answer is marked for review.")
        elif was_in_doubt and not self._in_doubt:
            log.info("Labels agree with the model again, so confident answers need no review.")

    def _count_answers(
        self,
        step: Step,
        answers: Answers,
        predictions: Sequence[Prediction],
        outcomes: Outcomes,
        output: Output,
    ) -> None:
        evaluation = self._state.evaluation
        before = evaluation.documents
        for row, drift in answers.drifts:
            event = evaluation.drifted(
                drift,
                document=before + bisect_left(step.answered, row),
                labelled=evaluation.labelled + bisect_left(step.scored, row),
            )
            output.reports.append(event.message())
            only_labels = self._state.rules.learn_only
            log.warning(
                "Drift at %s: the error rose from %.1f%% to %.1f%%.",
                f"label {event.labelled}" if only_labels else f"document {event.document}",
                *(100 * drift.error_before, 100 * drift.error_after),
            )
        evaluation.answered(predictions, picked(answers.unknown, step.answered))
        evaluation.scored(outcomes)
        if not self._state.rules.labels.assume_correct_after:
            evaluation.wrong_run.add(
                *(outcomes.truths, outcomes.served, outcomes.confidences),
                lambda place: before + bisect_left(step.answered, step.scored[place]),
            )
        evaluation.delayed(step.delays)

    def _count_the_rest(self, step: Step, output: Output) -> None:
        evaluation = self._state.evaluation
        rejected = [record for record in step.rejected if record.reason != "tombstone"]
        output.rejected += rejected
        evaluation.rejected(rejected)
        evaluation.count("tombstones", len(step.rejected) - len(rejected))
        for event, times in step.events.items():
            evaluation.count(event, times)

    def _refuse(self, source: Source, index: int, id: str, labels: Labels) -> Rejected:
        """A service rejects a label past the class limit and goes on. A replay stops."""
        origin, raw = source.origin(index)
        cause = (
            f"The label {', '.join(map(repr, labels))} of {id!r} would pass the limit of "
            f"{self._state.model.settings.max_classes} classes."
        )
        if self._state.service:
            return Rejected("class_limit", cause, origin, raw)
        raise ClassLimitError(
            f"{origin}: {cause} Does the field {self._label_field()!r} hold classes? "
            "Name another with --label-field, or raise --max-classes."
        )


class Timer:
    """Due at once, and then whenever the interval has passed."""

    def __init__(self, interval: float) -> None:
        self._interval, self._next = interval, time.monotonic()

    def due(self) -> bool:
        if due := (now := time.monotonic()) >= self._next:
            self._next = now + self._interval
        return due

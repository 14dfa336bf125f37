"""The loop that takes each batch from a source to a sink: apply, publish, then checkpoint."""

import logging
import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import asdict

from streamclf.errors import ClassLimitError
from streamclf.evaluation import Answered, Evaluation, Figures, Outcomes
from streamclf.examples.entries import EARLY, WAITING, Served
from streamclf.examples.host import Host
from streamclf.examples.join import Join
from streamclf.examples.step import Step
from streamclf.model.predictions import Answers
from streamclf.ports import Batch, Output, Receipt, Sink, Source
from streamclf.records import Document, Reason, Record, Rejected
from streamclf.settings import PipelineSettings
from streamclf.state import State
from streamclf.task.evidence import judge
from streamclf.task.notices import Notices
from streamclf.task.scorer import Scorer

WATCH_EVERY = 0.5
REPORT_EVERY = 5.0
_WARN_EVERY = 600.0
_FAIR_IF_UNSORTED = 0.25

log = logging.getLogger(__name__)


class _Loop(ABC):
    """The order of the steps, which is the same for a pipeline that learns and for a scorer."""

    def __init__(self, watch: Callable[[Figures], None] | None) -> None:
        """`watch` gets the figures now and then, between batches and on the loop's own thread."""
        self._watch, self._watching = watch, Timer(WATCH_EVERY)

    def process(self, batches: Iterable[Batch], sink: Sink) -> None:
        for batch in batches:
            output = self._apply(batch)
            receipt = (None if batch.published else sink.publish(batch, output)) or Receipt()
            if receipt.in_flight:
                continue
            # Only now, so that no checkpoint ever holds what was not published.
            self._after_publishing(receipt.position or batch.position)
            if self._watch and not batch.published and self._watching.due():
                self._watch(self.figures())

    @abstractmethod
    def figures(self) -> Figures: ...

    @abstractmethod
    def _apply(self, batch: Batch) -> Output: ...

    @abstractmethod
    def _after_publishing(self, position: bytes) -> None: ...


class Pipeline(_Loop):
    """Answers documents, joins labels to them, learns, and saves checkpoints."""

    def __init__(
        self,
        state: State,
        rules: PipelineSettings,
        *,
        explain: bool = False,
        label_field: Callable[[], str] = lambda: "label",
        watch: Callable[[Figures], None] | None = None,
    ) -> None:
        super().__init__(watch)
        self._state, self._rules, self._explain = state, rules, explain
        self._label_field, self._reporting = label_field, Timer(REPORT_EVERY)
        self._notices, self._warning_of_base = Notices(), Timer(_WARN_EVERY)
        self._live = False
        self._examples = self._fair_tests = 0

    def run(self, source: Source, sink: Sink) -> Figures:
        """Work until the source ends, then save. Returns the final figures.

        After an exception the state may hold more than was published. It is not saved, and must be
        closed and opened again.
        """
        state, self._source = self._state, source
        self.process(source.batches(), sink)
        self._notices.flush()
        if not state.service and self._was_sorted():
            state.shuffle_sorted_input()
        state.evaluation.count("rebuilds", state.rebuilder.settle())
        state.checkpoint()
        figures = self.figures()
        if self._watch:
            self._watch(figures)
        return figures

    def figures(self) -> Figures:
        return self._state.evaluation.figures(self._state.status())

    def _was_sorted(self) -> bool:
        """Whether most labels came in runs. After a drift, their order matters all the same."""
        in_runs = self._fair_tests < _FAIR_IF_UNSORTED * self._examples
        return in_runs and not self.figures().drift_count

    def _after_publishing(self, position: bytes) -> None:
        self._state.position = position or self._state.position
        self._state.checkpoint_if_due()

    def _apply(self, batch: Batch) -> Output:
        """Join, classify, judge and count."""
        state, output = self._state, Output([], [], [])
        if not self._live and not batch.published:
            state.go_live(self._rules)
            self._live = True
        if state.service:
            host = Host(state.class_limit, self._refuse, "beside", state.base)
        else:
            host = Host(state.class_limit, self._refuse, "between", state.base, time.time())
        join = Join(state.ledger, state.rules, host)
        for step in join.steps(batch):
            served: dict[int, Served] = {}
            if step.rows:
                explain = self._explain and not batch.published
                version, labellers = state.model.version, state.ledger.marks.labellers
                with state.using_model():
                    answers = state.model.process(
                        step.rows, step.corrections, explain, state.gate.settings
                    )
                    self._examples += state.model.version - version
                    predictions, answered, outcomes, served = judge(
                        step, answers, state.gate, state.rules.learn_only, labellers
                    )
                output.predictions += predictions
                output.indices += step.indices
                self._count_answers(step, answers, answered, outcomes, output)
                self._fair_tests += int(answers.fair.sum()) + len(step.corrections)
            expired = state.ledger.commit(served)
            step.events.update(expired_documents=expired[WAITING], expired_labels=expired[EARLY])
            self._count_the_rest(step, output)
            if step.rebuild:
                state.rebuilder.run()
                self._count_rebuild()
            if step.edits:
                with state.using_model():
                    state.configure_gate()
            if not batch.published:
                self._log_edits(step)
                self._notices.take(step.events, state.evaluation.wrong_run.only_mistakes_labelled)
        output.rebuild = state.rebuilder.after_batch(batch)
        if output.rebuild.took_over:
            self._count_rebuild()
        state.erasures.note(batch.published)
        state.evaluation.count("filtered", batch.filtered)
        self._notices.follow(state.model.in_doubt, state.gate.checked_classes)
        if state.service and self._live and self._reporting.due():
            output.reports.append(self.figures().error_message())
        return output

    def _count_rebuild(self) -> None:
        state = self._state
        state.evaluation.count("rebuilds")
        if state.service:
            log.info("A rebuilt model took over, at version %d.", state.model.version)

    def _log_edits(self, step: Step) -> None:
        """An edit by id is only counted, since there may be many, and an id may need erasing."""
        for edit, result in step.edits:
            if edit.dry_run:
                continue
            if edit.action == "forget" and result.in_base and self._warning_of_base.due():
                log.warning("An erasure is incomplete. %s", result.remains or result.refusal)
            elif edit.has_filter and result.refusal:
                log.warning("An edit (%s) was refused. %s", edit.action, result.refusal)
            elif edit.has_filter:
                log.info("An edit (%s) touched %d examples.", edit.action, result.examples)

    def _count_answers(
        self,
        step: Step,
        answers: Answers,
        answered: Answered,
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
        evaluation.add(answered, outcomes)
        if not self._state.rules.labels.assume_correct_after:
            evaluation.wrong_run.add(outcomes, before)
        evaluation.delayed(step.delays)

    def _count_the_rest(self, step: Step, output: Output) -> None:
        evaluation = self._state.evaluation
        output.rejected += _reportable(step.rejected)
        _count_rejected(evaluation, step.rejected)
        for event, times in step.events.items():
            evaluation.count(event, times)
        for edit, result in step.edits:
            if edit.request:
                output.reports.append({"type": "edit", "request": edit.request, **asdict(result)})

    def _refuse(self, index: int, reason: Reason, cause: str) -> Rejected:
        """A service rejects a label past the class limit and goes on. A replay stops."""
        origin, raw = self._source.origin(index)
        if self._state.service or reason != "class_limit":
            return Rejected(reason, cause, origin, raw)
        raise ClassLimitError(
            f"{origin}: {cause} Does the field {self._label_field()!r} hold classes? "
            "Name another with --label-field, or raise --max-classes."
        )


class ScoringPipeline(_Loop):
    """Answers documents with a model that is trained elsewhere. It learns and saves nothing."""

    def __init__(
        self,
        scorer: Callable[[], Scorer],
        evaluation: Evaluation,
        explain: bool,
        watch: Callable[[Figures], None],
    ) -> None:
        """`scorer` gives the model for the latest batch."""
        super().__init__(watch)
        self._scorer, self._evaluation, self._explain = scorer, evaluation, explain
        evaluation.is_live = True
        self._uncounted: tuple[Answered, Batch] | None = None

    def figures(self) -> Figures:
        scorer = self._scorer()
        self._evaluation.inherit(scorer.gate.labels())
        return self._evaluation.figures(scorer.status())

    def _apply(self, batch: Batch) -> Output:
        if not (batch.records or batch.filtered):
            return Output([], [], [])
        output, answered = answer(self._scorer(), batch.records, self._explain)
        self._uncounted = answered, batch
        return output

    def _after_publishing(self, position: bytes) -> None:
        """Count only now: a batch whose commit fails is answered again, perhaps by another."""
        if self._uncounted:
            (answered, batch), self._uncounted = self._uncounted, None
            self._evaluation.add(answered)
            self._evaluation.count("filtered", batch.filtered)
            _count_rejected(self._evaluation, [r for r in batch.records if isinstance(r, Rejected)])


def answer(scorer: Scorer, records: Sequence[Record], explain: bool) -> tuple[Output, Answered]:
    """Answer the documents among these records, and learn nothing."""
    documents = {index: each for index, each in enumerate(records) if isinstance(each, Document)}
    predictions, answered = scorer.reviewed(scorer.answers(list(documents.values()), explain))
    return Output(predictions, _reportable(records), [], list(documents)), answered


def _reportable(records: Sequence[Record]) -> list[Rejected]:
    """The rejections to publish. A tombstone is only counted."""
    return [each for each in records if isinstance(each, Rejected) and each.reason != "tombstone"]


def _count_rejected(evaluation: Evaluation, rejected: Sequence[Rejected]) -> None:
    evaluation.rejected(reportable := _reportable(rejected))
    evaluation.count("tombstones", len(rejected) - len(reportable))


class Timer:
    """Due at once, and then whenever the interval has passed."""

    def __init__(self, interval: float) -> None:
        self._interval, self._next = interval, time.monotonic()

    def due(self) -> bool:
        if due := (now := time.monotonic()) >= self._next:
            self._next = now + self._interval
        return due

"""A classification task: applies the join's steps to a model, its review gate and its figures."""

import logging
import math
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import to_builtins
from msgspec.structs import replace

from streamclf.errors import ClassLimitError
from streamclf.evaluation import Answered, Evaluation, ModelStatus
from streamclf.examples.catalogue import ClassLimit
from streamclf.examples.entries import EARLY, WAITING, Served
from streamclf.examples.host import Host
from streamclf.examples.ledger import Ledger, Limits
from streamclf.examples.step import Step
from streamclf.examples.vectors import drop_vectors, stored_vectors
from streamclf.kernels.jit import Bytes
from streamclf.messages.masking import Masker
from streamclf.model.model import Model
from streamclf.model.predictions import Answers
from streamclf.model.review import ReviewGate
from streamclf.ports import Batch, Output
from streamclf.records import Reason, Record, Rejected
from streamclf.settings import KEEP_EXAMPLES, SERVICE_RETENTION, PipelineSettings
from streamclf.task.base import Base
from streamclf.task.evidence import OWN, judge
from streamclf.task.notices import Notices
from streamclf.task.policies import apply_policies
from streamclf.task.rebuilder import Rebuilder, SavedModels
from streamclf.task.reviewed import reviewed_in
from streamclf.task.runtime import Runtime
from streamclf.task.scorer import Scorer
from streamclf.timer import Timer

_REPORT_EVERY = 5.0
_FAIR_IF_UNSORTED = 0.25

log = logging.getLogger(__name__)


class Task:
    """The serving model with all that it is made from and judged by. A task touches no file."""

    def __init__(
        self,
        scorer: Scorer,
        base: Scorer | None,
        ledger: Ledger,
        evaluation: Evaluation,
        rules: PipelineSettings,
        saved: SavedModels,
        runtime: Runtime,
        live: bool,
    ) -> None:
        """A `live` task is a service's. Otherwise it replays an archive, which has an end."""
        self.model, self.gate, self.rules = scorer.model, scorer.gate, rules
        self.ledger, self.classes, self.evaluation = ledger, ledger.classes, evaluation
        self.base = Base(base, ledger, self.model.settings, lambda: ReviewGate(self.rules.review))
        self.rebuilder = Rebuilder(ledger, self.base, saved, runtime, self._take_over, live)
        self.runtime, self._live = runtime, live
        self._notices, self._reporting = Notices(), Timer(_REPORT_EVERY)
        self._first_entry, self._examples, self._fair_tests = ledger.cursors.end, 0, 0
        ledger.vector_bytes = self.model.stored_width
        self._apply_limits()

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.model, self.gate)

    @property
    def mask(self) -> Sequence[str]:
        """What is masked in whatever comes in. A new mask does not wait for its model."""
        return self.base.settings.mask

    def class_limit(self) -> ClassLimit:
        return ClassLimit(self.model.examples, self.model.settings.max_classes)

    def status(self) -> ModelStatus:
        return replace(
            self.scorer.status(),
            waiting_documents=self.ledger.cursors.counts[WAITING],
            waiting_labels=self.ledger.cursors.counts[EARLY],
            waiting_bytes=self.ledger.waiting_bytes,
            last_label_time=self.ledger.labellers.last_label_time or None,
        )

    def configure(self, rules: PipelineSettings) -> bool:
        """Change to these rules. Returns whether the model or the withdrawn classes changed."""
        withdrawn = self.gate.withdrawn
        if rules.review != self.rules.review:
            self.rebuilder.stop()  # It starts again, under the settings that a recovery would use.
        self.rules = rules
        self._apply_limits()
        self.classes.list_classes(rules.classes)
        changed = self._describe_classes()
        self.serve_with(self.scorer)
        if rules.labels.assume_correct_after:
            self.evaluation.wrong_run.end()
        return changed or withdrawn != self.gate.withdrawn

    def serve_with(self, scorer: Scorer) -> None:
        self.model, self.gate = scorer.model, scorer.gate
        if self.ledger.vector_bytes and not self.model.stored_width:
            drop_vectors(self.ledger.store.database)
        self.ledger.vector_bytes = self.model.stored_width
        self._configure_gate()
        self.evaluation.follow(predictors(self.model, self.rules))
        self.evaluation.segment_by(self.rules.review.segment_field)

    def host(
        self, origin: Callable[[int], tuple[str, bytes]], label_field: Callable[[], str]
    ) -> Host:
        """What the join needs for a batch. Past the class limit, only a replay stops."""

        def refuse(index: int, reason: Reason, cause: str) -> Rejected:
            if self._live or reason != "class_limit":
                Masker(self.mask).apply([rejected := Rejected(reason, cause, *origin(index))])
                return rejected
            raise ClassLimitError(
                f"{origin(index)[0]}: {Masker(self.mask).text(cause)} Does the field "
                f"{label_field()!r} hold classes? Name another with --label-field, "
                "or raise --max-classes."
            )

        if self._live:
            return Host(self.class_limit, refuse, "beside", self.base)
        return Host(self.class_limit, refuse, "between", self.base, time.time())

    def apply(self, step: Step, output: Output, explain: bool, recovered: bool) -> None:
        """Answer and learn a step's rows, commit its entries, and add its results to `output`."""
        if step.edits:  # An edit is the first record of its step.
            with self.runtime.using_model():
                self._configure_gate()
        with self._stored_vectors(step) as stored:
            explain = explain and not recovered
            served = self._answer(step, output, explain, stored) if step.rows else {}
            expired = self.ledger.commit(served)
        step.events.update(expired_documents=expired[WAITING], expired_labels=expired[EARLY])
        for event, times in step.events.items():
            self.evaluation.count(event, times)
        count_rejected(self.evaluation, step.rejected)
        output.rejected += reportable(step.rejected)
        for edit, result in step.edits:
            if edit.request:
                output.reports.append(
                    {"type": "edit", "request": edit.request, **to_builtins(result)}
                )
        if step.rebuild:
            self.rebuilder.run()
            self._count_rebuild()
        if not recovered:
            self._notices.take(step, self.evaluation.wrong_run.only_mistakes_labelled)

    def end_batch(self, batch: Batch, output: Output) -> None:
        """Let a rebuild start or take over, and add what is to be reported to `output`."""
        output.rebuild = self.rebuilder.after_batch(batch)
        if output.rebuild.took_over:
            self._count_rebuild()
        self.evaluation.count("filtered", batch.filtered)
        self._notices.follow(self.model.in_doubt, self.gate.checked_classes)
        if self._live and not batch.published and self._reporting.due():
            output.reports.append(self.evaluation.figures(self.status()).error_message())

    def finish(self) -> None:
        """At the end of the input, do the rebuilds that should not wait for the next start."""
        self._notices.flush()
        was_sorted = not self._live and self._fair_tests < _FAIR_IF_UNSORTED * self._examples
        # After a drift, the order of the labels matters although they came in runs.
        if was_sorted and not self.evaluation.figures(self.status()).drift_count:
            self.rebuilder.shuffle_sorted_input(self._first_entry)
        self.evaluation.count("rebuilds", self.rebuilder.settle())

    @contextmanager
    def _stored_vectors(self, step: Step) -> Iterator[Bytes | None]:
        if not (width := self.model.stored_width):
            yield None
            return
        database = self.ledger.store.database
        with stored_vectors(database, step.documents, len(step.rows), width) as lines:
            yield lines
            self.ledger.flush()

    def _answer(
        self, step: Step, output: Output, explain: bool, stored: Bytes | None
    ) -> dict[int, Served]:
        """Returns the answers that are to be stored until their labels come."""
        model, evaluation, version = self.model, self.evaluation, self.model.version
        with self.runtime.using_model():
            answers = model.process(
                step.rows, step.corrections, explain, self.gate.settings, stored
            )
            apply_policies(answers, step.rows, self.gate.settings)
            judged = judge(step, answers, self.gate, self.rules.learn_only, self.ledger.labellers)
        self._examples += model.version - version
        self._fair_tests += int(answers.fair.sum()) + len(step.corrections)
        output.predictions += judged.predictions
        output.indices += step.indices
        if step.first_labels:
            output.reviewed += reviewed_in(step, judged.predictions, model)
        self._report_drifts(step, answers, judged.answered, output)
        before = evaluation.documents
        evaluation.add(judged.answered, judged.outcomes)
        if not self.rules.labels.assume_correct_after:
            evaluation.wrong_run.add(judged.outcomes.of_model(), before)
        evaluation.delayed(step.delays)
        return judged.to_store

    def _report_drifts(
        self, step: Step, answers: Answers, answered: Answered, output: Output
    ) -> None:
        for row, drift in answers.drifts:
            earlier = bisect_left(step.answered, row)
            document = self.evaluation.documents + earlier
            ruled = earlier - int(answered.by_model()[:earlier].sum())
            label = self.evaluation.labelled + bisect_left(step.scored, row)
            event = self.evaluation.drifted(drift, document=document, labelled=label, ruled=ruled)
            output.reports.append(event.message())
            log.warning(
                "Drift at %s: the error rose from %.1f%% to %.1f%%.",
                f"label {event.labelled}"
                if self.rules.learn_only
                else f"document {event.document}",
                *(100 * drift.error_before, 100 * drift.error_after),
            )

    def _take_over(self, rebuilt: Scorer) -> None:
        rebuilt.model.text_fields = self.model.text_fields
        with self.runtime.using_model():
            rebuilt.gate.succeed(self.gate)
            self.serve_with(rebuilt)

    def _count_rebuild(self) -> None:
        self.evaluation.count("rebuilds")
        if self._live:
            log.info("A rebuilt model took over, at version %d.", self.model.version)

    def _configure_gate(self) -> None:
        self.gate.configure(self.classes.follow_renames(self.rules.review, self.model.classes))
        self.gate.withdrawn = self.classes.withdrawn(self.model.classes, self.gate.settings.rules)
        self._notices.check_rules(self.gate.settings.rules, self.gate.withdrawn)

    def _describe_classes(self) -> bool:
        """Teach the model the catalogue's descriptions. Returns whether that changed anything."""
        described, schedule = self.classes.described, self.ledger.schedule
        if schedule.plan or schedule.due:
            if changed := described != schedule.described:
                self.rebuilder.restart()  # The new model will have the descriptions.
            return changed
        if described.items() <= self.model.descriptions.items():
            schedule.describe_base(described)
            return False
        self.model.describe_classes(described)
        schedule.described_classes(described)
        self.base.follow_classes()
        return True

    def _apply_limits(self) -> None:
        labels = self.rules.labels
        if (keep := labels.keep_examples) is None:
            keep = KEEP_EXAMPLES if self.ledger.state.keeps_examples and not labels.retention else 0
        retention = labels.retention or (SERVICE_RETENTION if self._live else math.inf)
        self.ledger.limits = Limits(retention, labels.max_waiting << 20, keep << 20 or None)


def predictors(model: Model, rules: PipelineSettings) -> list[str]:
    """The names under which errors are counted, besides those of the served answers."""
    return [*model.learner_names, *([OWN] if rules.learn_only else [])]


def reportable(records: Sequence[Record]) -> list[Rejected]:
    """The rejections to publish. A tombstone is only counted."""
    return [each for each in records if isinstance(each, Rejected) and each.reason != "tombstone"]


def count_rejected(evaluation: Evaluation, rejected: Sequence[Rejected]) -> None:
    evaluation.rejected(published := reportable(rejected))
    evaluation.count("tombstones", len(rejected) - len(published))

"""The model, stored documents and figures that a pipeline updates, with checkpointing."""

import copy
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from streamclf.evaluation import Evaluation, EvaluationSettings, ModelStatus
from streamclf.examples.catalogue import AllowedClasses, ClassLimit
from streamclf.examples.entries import EARLY, WAITING
from streamclf.examples.fingerprints import after_change
from streamclf.examples.ledger import Limits
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.records import Snapshot
from streamclf.settings import (
    KEEP_EXAMPLES,
    SERVICE_RETENTION,
    CheckpointSettings,
    ModelSettings,
    PipelineSettings,
)
from streamclf.state.checkpointer import Checkpointer
from streamclf.state.checkpoints import MODELS, Adoption, write_checkpoint
from streamclf.state.erasures import Erasures
from streamclf.state.examples import delete_store, open_ledger
from streamclf.state.opening import read_state
from streamclf.task.adoption import Successor, check_classes, take_in
from streamclf.task.base import Base
from streamclf.task.evidence import OWN
from streamclf.task.rebuilder import Rebuilder
from streamclf.task.scorer import Scorer

_ERASE_WITHIN = 10.0
"""Seconds after which a `forget` that needs no rebuild brings a checkpoint."""

log = logging.getLogger(__name__)


class State:
    """The state loaded from a locked directory's last checkpoint. With no directory, unsaved.

    Closing it saves nothing. To recover from a failure, close it and open another.
    """

    def __init__(
        self,
        directory: Path | None,
        settings: ModelSettings,
        *,
        service: bool = False,
        adopt: Path | None = None,
        force_adopt: bool = False,
        checkpoints: CheckpointSettings | None = None,
        evaluation: EvaluationSettings | None = None,
    ) -> None:
        """`settings` are for a new model. Nothing on disk changes unless all of it is sound."""
        saved, is_new, scorer, base, self._successor = read_state(
            directory, settings, service, adopt
        )
        self.service, self.lineage, self.position = service, saved.lineage, saved.position
        self.rules, self._directory, self.adoption = saved.rules, directory, saved.adoption
        self.model, self.gate = scorer.model, scorer.gate
        # Figures belong to one replay, or to one service through all its restarts.
        self.evaluation = (
            Evaluation.from_bytes(saved.figures, self._predictors(), evaluation)
            if saved.service
            else Evaluation(self._predictors(), evaluation)
        )
        self.evaluation.is_live = service
        if not saved.service:
            self.evaluation.inherit(self.gate.labels())
        self.while_waiting: Callable[[], None] = lambda: None
        """Called twice a second while the stream waits for a rebuild."""
        self.while_blocked: Callable[[], AbstractContextManager[object]] = nullcontext
        """Encloses that wait, during which another thread may read the ledger."""
        self.using_model: Callable[[], AbstractContextManager[object]] = nullcontext
        """Encloses each use of the live model or gate, since another thread may answer with them.

        That includes copying them: an answer can rearrange the learners' arrays.
        """

        if directory:
            if is_new:
                write_checkpoint(directory, saved)
            (directory / MODELS).mkdir(mode=0o700, exist_ok=True)
        self.ledger = open_ledger(directory, saved, self.model.settings.multi_label)
        self._apply_limits()
        self._first_entry = self.ledger.marks.end
        if service and not saved.service and self.ledger.marks.end:
            # A replay ran on the archive's clock, and nobody saw its answers to object to them.
            self.ledger.marks.clock.change_source()
            self.ledger.marks.assumed = self.ledger.marks.end
            self.gate.restart_audits()

        self.base = Base(
            base, self.ledger, self.model.settings, lambda: ReviewGate(self.rules.review)
        )
        self._checkpointer = Checkpointer(
            directory, saved, self.ledger, checkpoints or CheckpointSettings()
        )
        self.rebuilder = Rebuilder(self, self.ledger, self.base, self._checkpointer, service)
        self.erasures = Erasures(directory if service else None, self.ledger.marks)
        if self._successor and not force_adopt:
            try:
                check_classes(self._successor, self.ledger)
            except BaseException:
                self.__exit__()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.rebuilder.stop()
        self._checkpointer.close()
        last = self._checkpointer.last
        try:
            if self._directory and not (self.service or last.first_log):
                # A replay that failed must leave no text behind.
                self.ledger.store.roll_back(last.ledger.end)
        finally:
            self.ledger.close()
        if self._directory and last.first_log:
            delete_store(self._directory)

    @property
    def generation(self) -> int:
        """How often the model has changed other than by learning, as at a rebuild."""
        return self.ledger.marks.schedule.generation

    @property
    def clean_generation(self) -> int:
        """Models of earlier generations may hold the words of a forgotten document."""
        return self.ledger.marks.schedule.clean_generation

    @property
    def saved_position(self) -> bytes:
        """The position in the newest checkpoint that is on disk."""
        return self._checkpointer.last.position

    @property
    def next_adoption(self) -> Adoption | None:
        """What `adoption` is going to be once recovery is over."""
        return self._successor.adoption if self._successor else self.adoption

    @property
    def is_erased(self) -> bool:
        """Whether the checkpoints since the opening have removed every forgotten document."""
        return self._checkpointer.erased_before > self.ledger.marks.last_forget

    @property
    def serving(self) -> Model:
        """The model that is going to serve once recovery is over."""
        return self._successor.scorer.model if self._successor else self.model

    @property
    def settings(self) -> ModelSettings:
        return self.serving.settings

    def status(self) -> ModelStatus:
        marks = self.ledger.marks
        return replace(
            Scorer(self.model, self.gate).status(),
            waiting_documents=marks.counts[WAITING],
            waiting_labels=marks.counts[EARLY],
            waiting_bytes=self.ledger.waiting_bytes,
            last_label_time=marks.last_label_time or None,
            erasing_since=self.erasures.since,
            checkpoint_time=self._checkpointer.last.saved_at or None,
        )

    @property
    def allowed(self) -> AllowedClasses:
        return AllowedClasses(self.rules.classes, self.ledger)

    def configure_gate(self) -> None:
        """Give the gate the rules' settings, and the barred classes, under the model's names."""
        renamed, classes = self.ledger.marks.renamed, self.model.classes
        barred = set(self.allowed.barred([renamed.get(name, name) for name in classes]))
        self.gate.configure(self.rules.review.following(renamed, classes))
        self.gate.withdrawn = frozenset(n for n in classes if renamed.get(n, n) in barred)

    def class_limit(self) -> ClassLimit:
        return ClassLimit(self.model.examples, self.model.settings.max_classes)

    def texts(self, ids: Sequence[str]) -> dict[str, str]:
        """The text of each of these documents that is still kept."""
        self.ledger.look_up(ids)
        entries = filter(None, map(self.ledger.get, ids))
        return {entry.id: entry.text for entry in entries if entry.text is not None}

    def go_live(self, rules: PipelineSettings) -> None:
        """Once recovery is over, change to the rules and the model that this start asked for.

        A service saves any change before it acts on it, or a later recovery would not repeat it.
        """
        changed = rules != self.rules or self._successor is not None
        if self.service and self._directory:
            self.ledger.store.database.share()
        if self._successor:
            self._adopt(self._successor)
        self.rules = rules
        self._apply_limits()
        changed |= self._describe_classes()
        self.configure_gate()
        self.evaluation.follow(self._predictors())
        if rules.labels.assume_correct_after:
            self.evaluation.wrong_run.end()
        if self.service and (changed or not self._checkpointer.last.service):
            self.checkpoint()
        elif self.service:
            self._checkpointer.make_due()  # So that one that keeps crashing has ever less to redo.

    def take_over(self, rebuilt: Scorer) -> None:
        """Serve with a rebuilt model from now on."""
        rebuilt.model.text_fields = self.model.text_fields
        with self.using_model():
            rebuilt.gate.succeed(self.gate)
            self._replace_model(rebuilt)

    def shuffle_sorted_input(self) -> None:
        """Rebuild the saved model with this replay's examples in a random order."""
        if self._directory is None:
            return
        if self.ledger.marks.first_example > self._first_entry:
            log.warning(
                "The input is sorted by class, and was not all kept to learn it again. The saved "
                "model will mark most answers for review. Use --shuffle SEED."
            )
        else:
            log.info("The input is sorted by class. Learning it again, shuffled, for the model.")
            self.rebuilder.run(seed=0, first_place=self._first_entry)

    def checkpoint_if_due(self) -> None:
        """It does not wait for the write. One that fails is reported, and tried again later."""
        if self._checkpointer.busy:
            return
        self._checkpointer.finish_or_report()
        self.erasures.finished(self._checkpointer.erased_before)
        if self.erasures.since and not self.ledger.marks.schedule.is_erasing:
            self._checkpointer.make_due(_ERASE_WITHIN)
        self.ledger.release(self._checkpointer.last.ledger)
        if self._checkpointer.is_due():
            self._start_checkpoint()

    def checkpoint(self) -> None:
        """Return once everything is on disk."""
        self._checkpointer.finish_or_report()
        self._start_checkpoint()
        self._checkpointer.finish()
        self.erasures.finished(self._checkpointer.erased_before)

    def _start_checkpoint(self) -> None:
        with self.using_model():
            gate = self.gate.state()
        checkpoint = replace(
            self._checkpointer.last,
            saved_at=time.time(),
            service=self.service,
            position=self.position if self.service else b"",
            rules=self.rules,
            ledger=copy.deepcopy(self.ledger.marks),
            figures=self.evaluation.to_bytes(),
            gate=gate,
            adoption=self.adoption,
        )
        self._checkpointer.start(
            checkpoint, self.model.version, self._snapshot, self.base.to_save()
        )

    def _snapshot(self) -> Snapshot:
        with self.using_model():
            return Scorer(self.model, self.gate).snapshot()

    def _describe_classes(self) -> bool:
        """Teach the model the classes of the rules. Returns whether that changed it."""
        marks, listed = self.ledger.marks, self.rules.classes
        # Where listed classes were merged, the one that kept its name keeps its description.
        for name in sorted(listed, key=lambda name: name not in marks.renamed):
            if (now := marks.renamed.get(name, name)) not in marks.retired:
                marks.described[now] = listed[name]
        if marks.schedule.plan or marks.schedule.due:
            if changed := marks.described != marks.schedule.described:
                self.rebuilder.restart()  # The new model will have them.
            return changed
        if marks.described.items() <= self.model.descriptions.items():
            marks.schedule.described = dict(marks.described)
            return False
        self.model.describe_classes(marks.described)
        marks.schedule.fingerprint = after_change(marks.schedule.fingerprint, marks.described)
        self.base.follow_classes()
        marks.schedule.generation += 1
        return True

    def _replace_model(self, scorer: Scorer) -> None:
        self.model, self.gate = scorer.model, scorer.gate
        self.configure_gate()
        self.evaluation.follow(self._predictors())

    def _adopt(self, successor: Successor) -> None:
        if self._checkpointer.last.model:
            self.checkpoint()  # The way back is to the very model that is replaced.
        self.rebuilder.stop()
        self._replace_model(take_in(successor, self.base, self.ledger))
        if self.service:
            self.gate.restart_audits()
        self.adoption, self._successor = successor.adoption, None
        log.info("Adopted %s, at version %d.", successor.adoption.path, self.model.version)

    def _apply_limits(self) -> None:
        labels = self.rules.labels
        keep = labels.keep_examples
        if keep is None:
            keep = KEEP_EXAMPLES if self.ledger.marks.keeps_examples and not labels.retention else 0
        retention = labels.retention or (SERVICE_RETENTION if self.service else math.inf)
        self.ledger.limits = Limits(retention, labels.max_waiting << 20, keep << 20 or None)

    def _predictors(self) -> list[str]:
        return [*self.model.learner_names, *([OWN] if self.rules.learn_only else [])]

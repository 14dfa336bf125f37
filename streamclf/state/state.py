"""The model, stored documents and figures that a pipeline updates, with checkpointing."""

import copy
import logging
import math
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from streamclf.errors import StateError
from streamclf.evaluation import Evaluation, EvaluationSettings, ModelStatus
from streamclf.feedback.classes import ClassLimit
from streamclf.feedback.edits import shuffle
from streamclf.feedback.entries import EARLY, LABELLED, WAITING
from streamclf.feedback.ledger import Limits
from streamclf.feedback.outcomes import OWN
from streamclf.feedback.schedule import Plan, seconds_allowed
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.settings import (
    KEEP_EXAMPLES,
    SERVICE_RETENTION,
    CheckpointSettings,
    ModelSettings,
    PipelineSettings,
)
from streamclf.state.adoption import Successor, check_classes, check_kind_of_labels, find_successor
from streamclf.state.checkpoints import (
    MODELS,
    Adoption,
    Checkpoint,
    read_checkpoint,
    write_checkpoint,
)
from streamclf.state.examples import delete_store, open_ledger
from streamclf.state.models import Scorer, load_scorer
from streamclf.state.rebuild import Base, Rebuild
from streamclf.state.renaming import possible_renames
from streamclf.state.writer import CheckpointWriter, ModelCopy

_LONGEST_PAUSE, _LONGEST_STOP = 0.05, 5.0
"""Seconds that a service spends on work that can wait: between batches, and at a stop."""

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
        found = read_checkpoint(directory) if directory else None
        saved = found or Checkpoint(lineage=uuid.uuid4().hex)
        if saved.service and not service:
            raise StateError(
                f"{directory} belongs to a service, which could not recover if a replay changed "
                "it. Replay into a new directory, and give that to `run --adopt-model`."
            )
        self.service, self.lineage, self.position = service, saved.lineage, saved.position
        self.rules, self._directory, self.adoption = saved.rules, directory, saved.adoption
        self._successor = find_successor(adopt, directory, saved) if adopt else None
        if directory and saved.model:
            scorer = load_scorer(directory)
            if self._successor:
                check_kind_of_labels(self._successor, scorer.model.settings.multi_label)
        else:
            first = self._successor.scorer.model.settings if self._successor else settings
            scorer = Scorer(Model(first), ReviewGate(self.rules.review))
        self.model, self.gate = scorer.model, scorer.gate
        # Figures belong to one replay, or to one service through all its restarts.
        self.evaluation = (
            Evaluation.from_bytes(saved.figures, self._predictors(), evaluation)
            if saved.service
            else Evaluation(self._predictors(), evaluation)
        )
        if not saved.service:
            self.evaluation.inherit(self.gate.labels())
        base = load_scorer(saved.base.path(directory)) if directory and saved.base else None
        self._base, self._new_settings = Base(base, self._untrained), self.model.settings
        self._rebuild: Rebuild | None = None
        self.while_waiting: Callable[[], None] = lambda: None
        """Called twice a second while the stream waits for a rebuild."""
        self.while_blocked: Callable[[], AbstractContextManager[object]] = nullcontext
        """Encloses that wait, during which another thread may read the ledger."""
        self.using_model: Callable[[], AbstractContextManager[object]] = nullcontext
        """Encloses each use of the live model or gate, since another thread may answer with them.

        That includes copying them: an answer can rearrange the learners' arrays.
        """

        if directory:
            if found is None:
                write_checkpoint(directory, saved)
            (directory / MODELS).mkdir(mode=0o700, exist_ok=True)
        self.ledger = open_ledger(directory, saved, self.model.settings.multi_label)
        self._apply_limits()
        self._first_entry = self.ledger.marks.end
        if service and not saved.service and self.ledger.marks.end:
            # A replay ran on the archive's clock, and nobody saw its answers to object to them.
            self.ledger.marks.clock.change_source()
            self.ledger.marks.assumed = self.ledger.marks.end

        checkpoints = checkpoints or CheckpointSettings()
        self._writer = CheckpointWriter(
            directory, saved, self.ledger.store, checkpoints.keep_models
        )
        self._interval = checkpoints.checkpoint_every
        self._due = time.monotonic() + self._interval
        if self._successor and not force_adopt:
            try:
                check_classes(self._successor, self.ledger)
            except BaseException:
                self.__exit__()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_rebuild()
        self._writer.close()
        last = self._writer.last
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
        return self._writer.last.position

    @property
    def next_adoption(self) -> Adoption | None:
        """What `adoption` is going to be once recovery is over."""
        return self._successor.adoption if self._successor else self.adoption

    @property
    def base_examples(self) -> int:
        """How many examples the base model has learned."""
        return self._base.scorer.model.version if self._base.scorer else 0

    @property
    def serving(self) -> Model:
        """The model that is going to serve once recovery is over."""
        return self._successor.scorer.model if self._successor else self.model

    @property
    def settings(self) -> ModelSettings:
        return self.serving.settings

    def status(self) -> ModelStatus:
        marks = self.ledger.marks
        return ModelStatus(
            model_version=self.model.version,
            classes=len(self.model.classes),
            terms=self.model.terms,
            weights=self.model.weights(),
            waiting_documents=marks.counts[WAITING],
            waiting_labels=marks.counts[EARLY],
            waiting_bytes=self.ledger.waiting_bytes,
            review_threshold=self.gate.threshold,
            checkpoint_time=self._writer.last.saved_at or None,
        )

    def base_classes(self) -> Mapping[str, int]:
        return self._base.classes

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
            self.ledger.store.share()
        if self._successor:
            self._adopt(self._successor)
        self.rules = rules
        self._apply_limits()
        changed |= self._describe_classes()
        self.gate.aim(rules.review)
        self.evaluation.follow(self._predictors())
        if rules.labels.assume_correct_after:
            self.evaluation.wrong_run.end()
        if self.service and (changed or not self._writer.last.service):
            self.checkpoint()
        elif self.service:
            self._due = -math.inf  # So that a service that keeps crashing has ever less to redo.

    def start_rebuild(self) -> None:
        """Begin to learn the committed examples afresh, in place of any rebuild under way."""
        marks, schedule = self.ledger.marks, self.ledger.marks.schedule
        examples, size = marks.counts[LABELLED], marks.sizes[LABELLED]
        seconds = seconds_allowed(examples, size, len(self.model.examples), self._new_settings)
        takeover = marks.clock.confirmed + seconds
        self._stop_rebuild()
        schedule.abandon_plan()
        self._base.follow_classes(self.ledger)
        first = marks.first_example, marks.first_unlearned
        schedule.begin(
            Plan(marks.end, *first, takeover, schedule.erases, schedule.edited), examples
        )
        self.follow_rebuild()

    def follow_rebuild(self) -> None:
        """Keep a planned rebuild going, and abreast of the committed examples."""
        if plan := self.ledger.marks.schedule.plan:
            self._rebuild = self._rebuild or Rebuild(self.ledger, plan, self._base, self.service)
            self._rebuild.catch_up(self.ledger.marks.end)

    def finish_rebuild(self) -> None:
        """Wait for the planned rebuild, and put its model in place of the present one."""
        self.follow_rebuild()
        schedule = self.ledger.marks.schedule
        assert self._rebuild
        assert schedule.plan
        with self.while_blocked():
            scorer = self._rebuild.result(self.while_waiting)
        scorer.model.text_fields = self.model.text_fields
        if schedule.plan.erases and self._interval < math.inf:
            self._due = -math.inf  # It is a checkpoint that erases the files.
        with self.using_model():
            self._replace_model(scorer, schedule.plan.erases)

    def settle(self) -> bool:
        """At the end of a run, do any rebuild that should not wait. Returns whether one was done.

        A service does so for edits alone, and only if that is quick. It publishes nothing between
        this and its last checkpoint, so a recovery never has to repeat it.
        """
        schedule = self.ledger.marks.schedule
        if schedule.edited if self.service else schedule.due:
            self.start_rebuild()
        self.follow_rebuild()
        if not (schedule.plan and self._rebuild):
            return False
        if self.service and not (schedule.plan.edited and self._rebuild.is_ready(_LONGEST_STOP)):
            return False
        self.finish_rebuild()
        return True

    def rebuild(self, seed: int | None = None, first_place: int = 0) -> None:
        """Learn the kept examples afresh. With a seed, those from a place on are shuffled first."""
        if seed is not None:
            shuffle(self.ledger, max(first_place, self.ledger.marks.inherited), seed)
        self.start_rebuild()
        self.finish_rebuild()

    def rebuild_progress(self) -> tuple[int, int]:
        """The examples that the rebuild under way has learned, and how many it has."""
        rebuild = self._rebuild
        return (rebuild.done, max(rebuild.total, 1)) if rebuild else (0, 1)

    def drop_base(self, settings: ModelSettings) -> None:
        """Let the next rebuild learn every kept example and nothing else, with these settings."""
        marks = self.ledger.marks
        marks.schedule.erases |= bool(self._base.scorer)  # It may hold what was forgotten.
        self._base.scorer, self._new_settings = None, settings
        marks.inherited = marks.adopted = marks.lacking = 0
        marks.first_unlearned = marks.first_example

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
            self.rebuild(0, self._first_entry)

    def checkpoint_if_due(self) -> None:
        """Only the copying is done here. A write that fails is reported, and tried again later."""
        self._learn_expired(_LONGEST_PAUSE)
        if self._writer.busy:
            return
        self._finish_background_write()
        self.ledger.release(self._writer.last.ledger)
        if time.monotonic() >= self._due:
            self._start_checkpoint()

    def checkpoint(self) -> None:
        """Return once everything is on disk."""
        self._finish_background_write()
        self._learn_expired(_LONGEST_STOP)
        self._start_checkpoint()
        if failure := self._writer.finish():
            raise failure

    def _finish_background_write(self) -> None:
        if failure := self._writer.finish():
            log.error("%s", failure)

    def _start_checkpoint(self) -> None:
        last, base = self._writer.last, self._base.scorer
        with self.using_model():
            gate = self.gate.state()
        checkpoint = replace(
            last,
            saved_at=time.time(),
            service=self.service,
            position=self.position if self.service else b"",
            rules=self.rules,
            ledger=copy.deepcopy(self.ledger.marks),
            figures=self.evaluation.to_bytes(),
            gate=gate,
            adoption=self.adoption,
            base=last.base if base else None,
            first_log=None,
        )
        model_copy = base_copy = None
        if self._directory:
            self.ledger.store.commit(checkpoint.ledger.end)
            on_disk = (last.model.version, last.model.generation) if last.model else None
            if on_disk != (self.model.version, self.generation):
                with self.using_model():
                    snapshot = Scorer(self.model, self.gate).snapshot()
                model_copy = ModelCopy(self.model.version, snapshot)
            on_disk_base = (last.base.version, last.ledger.base_changes) if last.base else None
            if base and on_disk_base != (base.model.version, checkpoint.ledger.base_changes):
                base_copy = ModelCopy(base.model.version, base.snapshot())
        self._writer.start(checkpoint, model_copy, base_copy)
        self._due = time.monotonic() + self._interval

    def _learn_expired(self, seconds: float) -> None:
        """Teach the base model, so that expired examples can be deleted."""
        marks, (_, max_waiting, max_examples) = self.ledger.marks, self.ledger.limits
        if marks.first_unlearned == marks.first_example:
            return
        if self.service:
            self._base.learn_expired(self.ledger, seconds)
        # Where nothing is saved, only the room on disk is a reason to learn them a second time.
        elif self._directory or self.ledger.store.size() > max_waiting + (max_examples or 0):
            self._base.learn_expired(self.ledger, math.inf)

    def _untrained(self) -> Scorer:
        model = Model(self._new_settings)
        model.describe_classes(self.ledger.marks.schedule.described)
        return Scorer(model, ReviewGate(self.rules.review))

    def _describe_classes(self) -> bool:
        """Teach the model the classes of the rules. Returns whether that changed it."""
        marks, listed = self.ledger.marks, self.rules.classes
        # Where listed classes were merged, the one that kept its name keeps its description.
        for name in sorted(listed, key=lambda name: name not in marks.renamed):
            if (now := marks.renamed.get(name, name)) not in marks.retired:
                marks.described[now] = listed[name]
        if marks.schedule.plan or marks.schedule.due:
            if changed := marks.described != marks.schedule.described:
                self.start_rebuild()  # The new model will have them.
            return changed
        if marks.described.items() <= self.model.descriptions.items():
            marks.schedule.described = dict(marks.described)
            return False
        self.model.describe_classes(marks.described)
        self._base.follow_classes(self.ledger)
        marks.schedule.generation += 1
        return True

    def _stop_rebuild(self) -> None:
        if self._rebuild:
            self._rebuild.close()
        self._rebuild = None

    def _replace_model(self, scorer: Scorer, erased: bool) -> None:
        self._stop_rebuild()
        self.model, self.gate, self._new_settings = scorer.model, scorer.gate, scorer.model.settings
        self.gate.aim(self.rules.review)
        self.evaluation.follow(self._predictors())
        self.ledger.marks.schedule.replaced_model(erased)

    def _adopt(self, successor: Successor) -> None:
        if self._writer.last.model:
            self.checkpoint()  # The way back is to the very model that is replaced.
        marks, schedule = self.ledger.marks, self.ledger.marks.schedule
        schedule.abandon_plan()
        self._replace_model(successor.scorer, schedule.erases)
        schedule.erases, schedule.edited, schedule.corrections = False, False, 0
        self._base.scorer = copy.deepcopy(successor.scorer)
        marks.base_changes += 1
        # A model from before a rename must follow it, since the labels that come still do.
        schedule.due = bool(possible_renames(marks.renamed, self._base.classes))
        self.adoption, self._successor = successor.adoption, None
        marks.inherited = marks.adopted = marks.end
        marks.lacking = successor.own.end if successor.own else 0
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

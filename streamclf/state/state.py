"""The model, stored documents and figures that a pipeline updates, with checkpointing."""

import copy
import logging
import math
import random
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from streamclf.errors import SettingsError, StateError
from streamclf.evaluation import Evaluation, EvaluationSettings, ModelStatus
from streamclf.feedback.entries import EARLY, WAITING
from streamclf.feedback.ledger import Ledger
from streamclf.feedback.outcomes import OWN
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.records import Document
from streamclf.settings import (
    SERVICE_RETENTION,
    CheckpointSettings,
    ModelSettings,
    PipelineSettings,
)
from streamclf.state.adoption import Successor, find_successor
from streamclf.state.checkpoints import (
    DOCUMENTS,
    MODELS,
    Checkpoint,
    read_checkpoint,
    write_checkpoint,
)
from streamclf.state.models import Scorer, load_scorer
from streamclf.state.writer import CheckpointWriter

_RELEARNED_AT_ONCE = 256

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
        self.rules, self._directory, self._adoption = saved.rules, directory, saved.adoption
        self._successor = find_successor(adopt, directory, saved.adoption) if adopt else None
        if directory and saved.model:
            scorer = load_scorer(directory)
            _check_kind_of_labels(scorer.model, self._successor)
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
        self.ledger = Ledger(directory / DOCUMENTS if directory else None, saved.ledger)
        self._apply_limits()
        if service and not saved.service and saved.ledger.end.number:
            # A replay ran on the archive's clock, and nobody saw its answers to object to them.
            self.ledger.marks.clock.change_source()
            self.ledger.marks.assumed = saved.ledger.end.number

        checkpoints = checkpoints or CheckpointSettings()
        self._writer = CheckpointWriter(directory, saved, self.ledger, checkpoints.keep_models)
        self._interval = checkpoints.checkpoint_every
        self._due = time.monotonic() + self._interval
        if directory:
            if found is None:
                write_checkpoint(directory, saved)
            for folder in (MODELS, DOCUMENTS):
                (directory / folder).mkdir(mode=0o700, exist_ok=True)
            self.ledger.log.truncate(saved.ledger.end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()
        if self._directory and not self.service:
            # A replay that failed must leave no text behind.
            self.ledger.log.truncate(self._writer.last.ledger.end)
        self.ledger.log.close()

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
            waiting_bytes=marks.end_load - marks.start_load,
            review_threshold=self.gate.threshold,
            checkpoint_time=self._writer.last.saved_at or None,
        )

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
        if self._successor:
            self._adopt(self._successor)
        self.rules = rules
        self._apply_limits()
        self.gate.aim(rules.review)
        self.evaluation.follow(self._predictors())
        if rules.labels.assume_correct_after:
            self.evaluation.wrong_run.end()
        if self.service and (changed or not self._writer.last.service):
            self.checkpoint()
        elif self.service:
            self._due = -math.inf  # So that a service that keeps crashing has ever less to redo.

    def relearn_shuffled(self) -> None:
        """Learn the examples since the last checkpoint again, shuffled, starting from its model."""
        if self._directory is None:
            return
        last, ledger = self._writer.last, self.ledger
        if ledger.marks.start.number > last.ledger.end.number:
            log.warning(
                "The input is sorted by class, and was not all kept to learn it again. The saved "
                "model will mark most answers for review. Use --shuffle SEED."
            )
            return
        log.info("The input is sorted by class. Learning it again, shuffled, for the saved model.")
        if last.model:
            scorer = load_scorer(self._directory)
        else:
            scorer = Scorer(Model(self.model.settings), ReviewGate(self.rules.review))
        scorer.model.text_fields = self.model.text_fields
        self.model, self.gate = scorer.model, scorer.gate
        self.gate.aim(self.rules.review)
        numbers = ledger.examples_since(last.ledger.end.number)
        random.Random(0).shuffle(numbers)
        for start in range(0, len(numbers), _RELEARNED_AT_ONCE):
            entries = map(ledger.log.entry, numbers[start : start + _RELEARNED_AT_ONCE])
            scorer.learn([Document(e.id, e.text or "", e.labels, e.fields) for e in entries], {})

    def checkpoint_if_due(self) -> None:
        """Only the copying is done here. A write that fails is reported, and tried again later."""
        if self._writer.busy:
            return
        if failure := self._writer.finish():
            log.error("%s", failure)
        # What came and went since the last checkpoint need not wait for the next to free the disk.
        self.ledger.log.release(self._writer.last.ledger.end, self.ledger.marks.start)
        if time.monotonic() >= self._due:
            self._start_checkpoint()

    def checkpoint(self) -> None:
        """Return once everything is on disk."""
        self._writer.finish()
        self._start_checkpoint()
        if failure := self._writer.finish():
            raise failure

    def _start_checkpoint(self) -> None:
        last, model = self._writer.last, None
        on_disk = (last.model.version, last.adoption) if last.model else None
        if self._directory and on_disk != (self.model.version, self._adoption):
            model = self.model.version, Scorer(self.model, self.gate).snapshot()
        checkpoint = replace(
            last,
            saved_at=time.time(),
            service=self.service,
            position=self.position if self.service else b"",
            rules=self.rules,
            ledger=copy.deepcopy(self.ledger.marks),
            figures=self.evaluation.to_bytes(),
            gate=self.gate.state(),
            adoption=self._adoption,
        )
        self._writer.start(checkpoint, model)
        self._due = time.monotonic() + self._interval

    def _adopt(self, successor: Successor) -> None:
        if self._writer.last.model:
            self.checkpoint()  # The way back is to the very model that is replaced.
        self.model, self.gate = successor.scorer.model, successor.scorer.gate
        self._adoption, self._successor = successor.adoption, None
        self.ledger.marks.adopted = self.ledger.marks.end.number
        log.info("Adopted %s, at version %d.", successor.adoption.path, self.model.version)

    def _apply_limits(self) -> None:
        usual = SERVICE_RETENTION if self.service else math.inf
        self.ledger.retention = self.rules.labels.retention or usual
        self.ledger.max_bytes = self.rules.labels.max_waiting << 20

    def _predictors(self) -> list[str]:
        return [*self.model.learner_names, *([OWN] if self.rules.learn_only else [])]


def _check_kind_of_labels(model: Model, successor: Successor | None) -> None:
    if successor and successor.scorer.model.settings.multi_label != model.settings.multi_label:
        raise SettingsError(
            f"{successor.adoption.path} and the state disagree on --multi-label, so the labels "
            "that the state holds would not fit it. Adopt it into a new state directory."
        )

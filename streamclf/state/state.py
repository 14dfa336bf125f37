"""A state directory in use: opens its task from the last checkpoint, and saves new checkpoints."""

import copy
import logging
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from streamclf.errors import StateError
from streamclf.evaluation import Evaluation, EvaluationSettings, ModelStatus
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.records import Snapshot
from streamclf.settings import CheckpointSettings, ModelSettings, PipelineSettings
from streamclf.state.adoption import (
    check_classes,
    check_kind_of_labels,
    check_mask,
    find_successor,
    take_in,
)
from streamclf.state.checkpointer import Checkpointer
from streamclf.state.checkpoints import (
    MODELS,
    Adoption,
    Checkpoint,
    read_checkpoint,
    write_checkpoint,
)
from streamclf.state.erasures import Erasures
from streamclf.state.examples import open_ledger
from streamclf.state.models import load_scorer
from streamclf.state.upgrade import upgrade
from streamclf.state.writer import CheckpointWriter
from streamclf.task.runtime import Runtime
from streamclf.task.scorer import Scorer
from streamclf.task.task import Task, predictors

_ERASE_WITHIN = 10.0
"""Seconds after which a `forget` that needs no rebuild brings a checkpoint."""

log = logging.getLogger(__name__)


class State:
    """A task, loaded from a locked directory's last checkpoint. With no directory, it is unsaved.

    Closing a state saves nothing. To recover from a failure, close the state and open another.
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
        runtime: Runtime | None = None,
    ) -> None:
        """`settings` are for a new model. A directory that is not sound is left as it is."""
        if directory:
            upgrade(directory)
        found = read_checkpoint(directory) if directory else None
        saved = found or Checkpoint(lineage=uuid.uuid4().hex)
        if saved.service and not service:
            raise StateError(
                f"{directory} belongs to a service, which could not recover if a replay changed "
                "it. Replay into a new directory, and give that to `run --adopt-model`."
            )
        self._directory, self._service = directory, service
        self.lineage, self.position, self.adoption = saved.lineage, saved.position, saved.adoption
        self._successor = find_successor(adopt, directory, saved) if adopt else None
        scorer = self._load_model(saved, settings)
        base = load_scorer(saved.base.path(directory)) if directory and saved.base else None
        figures = _load_figures(saved, scorer, evaluation)
        figures.is_live = service

        if directory:
            if not found:
                write_checkpoint(directory, saved)
            (directory / MODELS).mkdir(mode=0o700, exist_ok=True)
        ledger = self._ledger = open_ledger(directory, saved, scorer.model.settings.multi_label)
        if service and not saved.service and ledger.cursors.end:
            # A replay ran on the archive's clock, and nobody saw its answers to object to them.
            ledger.change_source()
            scorer.gate.restart_audits()

        checkpoints, runtime = checkpoints or CheckpointSettings(), runtime or Runtime()
        self.writer = CheckpointWriter(directory, saved, ledger.store, checkpoints.keep_models)
        saver = Checkpointer(directory, self.writer, ledger, checkpoints.checkpoint_every)
        self.task = Task(scorer, base, ledger, figures, saved.rules, saver, runtime, service)
        self._checkpointer, self.erasures = saver, Erasures(directory if service else None, ledger)
        if self._successor and not force_adopt:
            try:
                check_classes(self._successor, ledger)
                check_mask(self._successor, self.task.mask)
            except BaseException:
                self.__exit__()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.task.rebuilder.stop()
        self.writer.close()
        try:
            if self._directory and not self._service:
                # A replay that failed must leave no text behind.
                self._ledger.store.roll_back(self.writer.last.ledger.cursors.end)
        finally:
            self._ledger.close()

    @property
    def next_adoption(self) -> Adoption | None:
        """What `adoption` is going to be once recovery is over."""
        return self._successor.adoption if self._successor else self.adoption

    @property
    def is_erased(self) -> bool:
        """Whether the checkpoints since the opening have removed every forgotten document."""
        return self.writer.erased_before > self._ledger.cursors.last_forget

    @property
    def serving(self) -> Model:
        """The model that is going to serve once recovery is over."""
        return self._successor.scorer.model if self._successor else self.task.model

    @property
    def settings(self) -> ModelSettings:
        return self.serving.settings

    def status(self) -> ModelStatus:
        since, saved_at = self.erasures.since, self.writer.last.saved_at or None
        return replace(self.task.status(), erasing_since=since, checkpoint_time=saved_at)

    def texts(self, ids: Sequence[str]) -> dict[str, str]:
        """The text of each of these documents that is still kept."""
        self._ledger.look_up(ids)
        entries = filter(None, map(self._ledger.get, ids))
        return {entry.id: entry.text for entry in entries if entry.text is not None}

    def go_live(self, rules: PipelineSettings) -> None:
        """Once recovery is over, change to the rules and the model that this start asked for.

        A service saves any change before it acts on it, or a later recovery would not repeat it.
        """
        changed = rules != self.task.rules
        if self._service and self._directory:
            self._ledger.store.database.share()
        changed |= self._adopt()
        changed |= self.task.configure(rules)
        if self._service and (changed or not self.writer.last.service):
            self.checkpoint()
        elif self._service:
            self._checkpointer.make_due()  # A service that keeps crashing has ever less to redo.

    def checkpoint_if_due(self, position: bytes = b"") -> None:
        """Note the source's position, and start any checkpoint that is due without waiting for it.

        A write that fails is reported, and tried again later.
        """
        self.position = position or self.position
        if self.writer.busy:
            return
        self._finish_writing()
        if self.erasures.since and not self._ledger.schedule.is_erasing:
            self._checkpointer.make_due(_ERASE_WITHIN)
        self._ledger.release(self.writer.last.ledger)
        if self._checkpointer.is_due():
            self._start_checkpoint()

    def checkpoint(self) -> None:
        """Return once everything is on disk."""
        self._finish_writing()
        self._start_checkpoint()
        if failure := self.writer.finish():
            raise failure
        self.erasures.finished(self.writer.erased_before)

    def _finish_writing(self) -> None:
        if failure := self.writer.finish():
            log.error("%s", failure)
        self.erasures.finished(self.writer.erased_before)

    def _start_checkpoint(self) -> None:
        task = self.task
        with task.runtime.using_model():
            gate = task.gate.state()
        checkpoint = replace(
            self.writer.last,
            saved_at=time.time(),
            service=self._service,
            position=self.position if self._service else b"",
            rules=task.rules,
            ledger=copy.deepcopy(self._ledger.state),
            figures=task.evaluation.to_bytes(),
            gate=gate,
            adoption=self.adoption,
        )
        self._checkpointer.start(
            checkpoint, task.model.version, self._snapshot, task.base.to_save()
        )

    def _snapshot(self) -> Snapshot:
        with self.task.runtime.using_model():
            return self.task.scorer.snapshot()

    def _load_model(self, saved: Checkpoint, settings: ModelSettings) -> Scorer:
        if not (self._directory and saved.model):
            first = self._successor.scorer.model.settings if self._successor else settings
            return Scorer(Model(first), ReviewGate(saved.rules.review))
        scorer = load_scorer(self._directory)
        if self._successor:
            check_kind_of_labels(self._successor, scorer.model.settings.multi_label)
        return scorer

    def _adopt(self) -> bool:
        """Change to the model of --adopt-model. Returns whether there was any."""
        if not (successor := self._successor):
            return False
        task = self.task
        if self.writer.last.model:
            self.checkpoint()  # The way back is to the very model that is replaced.
        task.rebuilder.stop()
        task.serve_with(take_in(successor, task.base, task.ledger))
        if self._service:
            task.gate.restart_audits()
        self.adoption, self._successor = successor.adoption, None
        log.info("Adopted %s, at version %d.", successor.adoption.path, task.model.version)
        return True


def _load_figures(
    saved: Checkpoint, scorer: Scorer, settings: EvaluationSettings | None
) -> Evaluation:
    """Figures belong to one replay, or to one service through all its restarts."""
    names = predictors(scorer.model, saved.rules)
    if saved.service:
        return Evaluation.from_bytes(saved.figures, names, settings)
    figures = Evaluation(names, settings)
    scorer.calibrate(figures)
    return figures

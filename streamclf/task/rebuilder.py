"""Decides when each rebuild starts, and when its model takes over."""

import logging
import math
import time
from collections.abc import Callable
from typing import Protocol

import msgspec

from streamclf.errors import EditError, SettingsError
from streamclf.examples.edits import shuffle
from streamclf.examples.entries import LABELLED
from streamclf.examples.ledger import Ledger
from streamclf.examples.remasking import remask
from streamclf.examples.schedule import Plan
from streamclf.examples.switching import check_switch
from streamclf.messages.masking import Masker
from streamclf.ports import Batch, RebuildEvents
from streamclf.settings import ModelSettings
from streamclf.task.base import Base, IdSet
from streamclf.task.loading import Loading
from streamclf.task.rebuild import Rebuild, Starts
from streamclf.task.runtime import Runtime
from streamclf.task.scorer import ModelCopy, Scorer

_LONGEST_DEFERRAL = 60.0
"""Seconds for which a backlog may put off a rebuild, so that its edits share one."""
_THROTTLE = 0.1
"""Seconds that each batch waits for a rebuild that is catching up, so that it gains ground."""
_LONGEST_STOP = 5.0
"""Seconds that a service which is told to stop gives an edit's rebuild."""
_UNRECORDED_TAKEOVER = 2.0
"""Seconds on the stream's clock. Releases up to 0.3.0 recorded no takeover, and had none sooner."""

log = logging.getLogger(__name__)


class SavedModels(Protocol):
    """The saved models that a rebuild may start from, and the checkpoints that save them."""

    @property
    def newest_model(self) -> int: ...

    @property
    def saving_head_start(self) -> bool: ...

    def models_up_to(self, number: int) -> dict[int, Callable[[], Scorer]] | None: ...

    def keep_head_start(self, model: ModelCopy) -> None: ...

    def make_due(self) -> None: ...


class Rebuilder:
    """Runs one rebuild at a time, and teaches the base model what expires.

    In a service, a rebuild runs beside the stream and takes over when it is ready. The sink records
    its start and its takeover with the batch, and recovery repeats both at the same points.
    """

    def __init__(
        self,
        ledger: Ledger,
        base: Base,
        saved: SavedModels,
        runtime: Runtime,
        take_over: Callable[[Scorer], None],
        beside: bool,
    ) -> None:
        """`beside` says that the stream goes on during a rebuild."""
        self._ledger, self._cursors, self._schedule = ledger, ledger.cursors, ledger.schedule
        self._base, self._saved, self._runtime = base, saved, runtime
        self._take_over, self._beside = take_over, beside
        self._rebuild: Rebuild | None = None
        self._loading: Loading | None = None
        self._deferred_since = math.inf
        self._previous = self._cursors.end, self._ledger.clock.confirmed
        """The next entry's number and the stream's time, before the latest batch."""

    @property
    def awaits_batch(self) -> bool:
        """Whether a rebuilt model could take over, so that an idle source should give a batch."""
        return self._rebuild is not None and self._rebuild.is_catching_up

    def after_batch(self, batch: Batch) -> RebuildEvents:
        """Take over and start, where the time has come or the recovered batch says so."""
        if batch.continues:
            return RebuildEvents()
        events = RebuildEvents()
        if self._beside:
            rebuild = self._follow()
            events = self._recorded(batch) if batch.published else self._decide(batch, rebuild)
        if events.took_over:
            self._finish()
        if events.failure:
            log.error("The model keeps its settings. %s", events.failure)
            self._schedule.give_up_switch(events.failure)
        if events.switched:
            log.info("Rebuilding the model from the kept examples alone, with the new settings.")
            settings = msgspec.convert(events.switched, ModelSettings)
            if settings.mask != self._base.settings.mask and (masker := Masker(settings.mask)):
                remask(self._ledger, masker)
            self.drop_base(settings, live=True)
            self._saved.make_due()
        self._teach_base()
        if events.started:
            self._start(events.newest_model)
        return events

    def run(self, afresh: bool = False, seed: int | None = None, first_in_order: int = 0) -> None:
        """Rebuild the model from the committed examples, and wait for it to take over.

        `afresh` uses no saved model. A `seed` shuffles the examples from `first_in_order` on.
        """
        if seed is not None:
            shuffle(self._ledger, max(first_in_order, self._cursors.base_model_end), seed)
        self._start(0 if afresh else self._saved.newest_model)
        self._finish()

    def shuffle_sorted_input(self, first_entry: int) -> None:
        """Rebuild a model that will be saved, with the examples from `first_entry` on shuffled."""
        if self._saved.models_up_to(0) is None:
            return
        if self._cursors.first_example > first_entry:
            log.warning(
                "The input is sorted by class, and was not all kept to learn it again. The saved "
                "model will mark most answers for review. Use --shuffle SEED."
            )
        else:
            log.info("The input is sorted by class. Learning it again, shuffled, for the model.")
            self.run(seed=0, first_in_order=first_entry)

    def restart(self) -> None:
        """Begin a rebuild in place of any under way. A service must then save a checkpoint."""
        self._start(self._saved.newest_model)

    def settle(self) -> bool:
        """At the end of a run, do any rebuild that should not wait. Returns whether one was done.

        A service does so for edits alone, and only if that is quick. It publishes nothing between
        this and its last checkpoint, so a recovery never has to repeat it.
        """
        schedule = self._schedule
        if schedule.edited if self._beside else schedule.due:
            self.restart()
        if not (plan := schedule.plan):
            return False
        if self._beside and not (plan.edited and self.is_ready(_LONGEST_STOP)):
            return False
        self._finish()
        return True

    def is_ready(self, seconds: float) -> bool:
        """Wait so long at most for a rebuild under way to have caught up. False if none is."""
        if self._loading:
            self._loading.join(seconds)
        rebuild = self._follow()
        return rebuild is not None and rebuild.is_ready(seconds)

    def progress(self) -> tuple[int, int]:
        """The examples that the rebuild under way has learned, and how many it has to."""
        rebuild = self._rebuild
        return (rebuild.done, max(rebuild.total, 1)) if rebuild else (0, 1)

    def stop(self) -> None:
        if self._rebuild:
            self._rebuild.close()
        self._rebuild = None

    def drop_base(self, settings: ModelSettings, live: bool = False) -> None:
        """Let the next rebuild learn every kept example and nothing else, with these settings."""
        cursors = self._cursors
        if self._base.scorer or cursors.first_unlearned < cursors.first_example:
            # No later `forget` could find what is dropped.
            self._schedule.require(due=False, erases=True)
        self._base.replace(None, IdSet(), settings)
        self._ledger.leave_to_base(0)
        self._schedule.switch_to(settings, live)

    def _decide(self, batch: Batch, rebuild: Rebuild | None) -> RebuildEvents:
        """A rebuild is ready when only the latest batch is left, which costs little to wait for."""
        ready = rebuild is not None and rebuild.has_reached(self._previous[0], _THROTTLE)
        outcome = self._switch_outcome()
        if isinstance(outcome, str):
            return RebuildEvents(ready, failure=outcome)
        # A rebuild under way is finished first, unless it too is for other settings.
        if outcome and (ready or not rebuild or self._schedule.next_settings):
            return RebuildEvents(ready, started=True, switched=msgspec.to_builtins(outcome))
        if not self._schedule.due or (rebuild and not ready):
            return RebuildEvents(ready)
        self._deferred_since = min(self._deferred_since, now := time.monotonic())
        awaits_head_start = self._saved.saving_head_start or (rebuild and rebuild.head_start)
        if (batch.backlog or awaits_head_start) and now < self._deferred_since + _LONGEST_DEFERRAL:
            return RebuildEvents(ready)
        return RebuildEvents(ready, started=True, newest_model=self._saved.newest_model)

    def _switch_outcome(self) -> ModelSettings | str | None:
        """Load what a switch needs. Returns its settings or its failure, once that is known."""
        if not (switch := self._schedule.switch):
            self._loading = None
            return None
        if not self._loading or self._loading.switch is not switch:
            self._loading = Loading(switch)
        if isinstance(outcome := self._loading.outcome, ModelSettings):
            try:  # Examples may have gone to a base model meanwhile.
                check_switch(switch, self._base.settings, self._ledger, self._base.examples)
            except (EditError, SettingsError) as error:
                return str(error)
        return outcome

    def _recorded(self, batch: Batch) -> RebuildEvents:
        plan, events = self._schedule.plan, batch.rebuild
        if events is None:
            ready = bool(plan and self._ledger.clock.confirmed >= plan.began + _UNRECORDED_TAKEOVER)
            return RebuildEvents(ready, self._schedule.due and (ready or not plan))
        # After a gap in the journal, there may be no plan to finish.
        return msgspec.structs.replace(events, took_over=events.took_over and bool(plan))

    def _start(self, newest_model: int) -> None:
        cursors, schedule = self._cursors, self._schedule
        self.stop()
        schedule.abandon_plan()
        self._base.follow_classes()
        first = cursors.first_example, cursors.first_unlearned
        purpose = schedule.erases, schedule.edited
        plan = Plan(cursors.end, *first, self._ledger.clock.confirmed, *purpose, newest_model)
        schedule.begin(plan, cursors.counts[LABELLED])
        self._deferred_since = math.inf
        self._follow()

    def _follow(self) -> Rebuild | None:
        """Keep a planned rebuild going, after a restart too, and abreast of the examples."""
        if plan := self._schedule.plan:
            if self._rebuild is None:
                base, saved = self._base, self._saved.models_up_to(plan.newest_model)
                starts = Starts(base.copier(), base.fingerprint, base.settings, saved)
                self._rebuild = Rebuild(self._ledger, plan, starts, self._beside)
            self._rebuild.catch_up(self._cursors.end)
        return self._rebuild

    def _finish(self) -> None:
        """Wait for the planned rebuild, and put its model in place of the serving model."""
        rebuild, plan = self._follow(), self._schedule.plan
        assert rebuild
        assert plan
        with self._runtime.idle():
            student = rebuild.result(self._runtime.keep_alive)
        self.stop()
        switched = self._schedule.next_settings
        self._schedule.replaced_model(student.fingerprint, plan.erases, plan.end)
        self._take_over(student.scorer)
        if rebuild.head_start:
            self._saved.keep_head_start(rebuild.head_start)
        # It is a checkpoint that erases the files, and that spares recovery a long rebuild.
        if plan.erases or rebuild.was_long or switched:
            self._saved.make_due()

    def _teach_base(self) -> None:
        """Teach the base model the expired examples, so that they can be deleted.

        A service does so at twice the pace of its input, so that the size cap holds under load.
        The pace depends on the stream alone, since it decides what `forget` still reaches.
        """
        cursors, (_, max_waiting, max_examples) = self._cursors, self._ledger.limits
        previous, self._previous = self._previous, (cursors.end, self._ledger.clock.confirmed)
        if cursors.first_unlearned == cursors.first_example or previous == self._previous:
            return
        database = self._ledger.store.database
        if self._beside:
            self._base.learn_expired(1 + 2 * (cursors.end - previous[0]))
        # Where nothing is saved, only the room on disk is a reason to learn them a second time.
        elif database.path or database.size() > max_waiting + (max_examples or 0):
            self._base.learn_expired()

"""Plans a state's rebuilds, keeps the one under way going, and looks after the base model."""

import math
from collections.abc import Callable

from streamclf.feedback.entries import LABELLED
from streamclf.feedback.ledger import Ledger
from streamclf.feedback.schedule import Plan, seconds_allowed
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.settings import ModelSettings
from streamclf.state.models import Scorer
from streamclf.state.rebuild import Base, Rebuild


class Rebuilder:
    """Runs the rebuild that the ledger's schedule has planned, one at a time."""

    def __init__(
        self,
        ledger: Ledger,
        base: Scorer | None,
        settings: ModelSettings,
        new_gate: Callable[[], ReviewGate],
        beside: bool,
    ) -> None:
        """`beside` says that the stream goes on meanwhile."""
        self.base = Base(base, self._untrained)
        self.settings = settings
        """For a model that is built from nothing."""
        self._ledger, self._new_gate, self._beside = ledger, new_gate, beside
        self._rebuild: Rebuild | None = None

    def start(self, classes: int) -> None:
        """Begin to learn the committed examples afresh, in place of any rebuild under way."""
        marks, schedule = self._ledger.marks, self._ledger.marks.schedule
        examples, size = marks.counts[LABELLED], marks.sizes[LABELLED]
        takeover = marks.clock.confirmed + seconds_allowed(examples, size, classes, self.settings)
        self.stop()
        schedule.abandon_plan()
        self.base.follow_classes(self._ledger)
        first = marks.first_example, marks.first_unlearned
        schedule.begin(
            Plan(marks.end, *first, takeover, schedule.erases, schedule.edited), examples
        )
        self.follow()

    def follow(self) -> None:
        """Keep a planned rebuild going, and abreast of the committed examples."""
        if plan := self._ledger.marks.schedule.plan:
            self._rebuild = self._rebuild or Rebuild(self._ledger, plan, self.base, self._beside)
            self._rebuild.catch_up(self._ledger.marks.end)

    def is_ready(self, seconds: float) -> bool:
        """Wait so long at most for a rebuild that is under way to have caught up."""
        return self._rebuild is not None and self._rebuild.is_ready(seconds)

    def result(self, while_waiting: Callable[[], None]) -> Scorer:
        assert self._rebuild
        return self._rebuild.result(while_waiting)

    def progress(self) -> tuple[int, int]:
        """The examples that the rebuild under way has learned, and how many it has."""
        rebuild = self._rebuild
        return (rebuild.done, max(rebuild.total, 1)) if rebuild else (0, 1)

    def stop(self) -> None:
        if self._rebuild:
            self._rebuild.close()
        self._rebuild = None

    def drop_base(self, settings: ModelSettings) -> None:
        """Let the next rebuild learn every kept example and nothing else, with these settings."""
        marks = self._ledger.marks
        marks.schedule.erases |= bool(self.base.scorer)  # It may hold what was forgotten.
        self.base.scorer, self.settings = None, settings
        marks.inherited = marks.adopted = marks.lacking = 0
        marks.first_unlearned = marks.first_example

    def learn_expired(self, seconds: float, saved: bool) -> None:
        """Teach the base model, so that expired examples can be deleted.

        The time limit holds only beside a stream. `saved` says that the state has a directory.
        """
        ledger, (_, max_waiting, max_examples) = self._ledger, self._ledger.limits
        if ledger.marks.first_unlearned == ledger.marks.first_example:
            return
        if self._beside:
            self.base.learn_expired(ledger, seconds)
        # Where nothing is saved, only the room on disk is a reason to learn them a second time.
        elif saved or ledger.store.database.size() > max_waiting + (max_examples or 0):
            self.base.learn_expired(ledger, math.inf)

    def _untrained(self) -> Scorer:
        model = Model(self.settings)
        model.describe_classes(self._ledger.marks.schedule.described)
        return Scorer(model, self._new_gate())

"""Makes a model from the base model and the kept examples, on a background thread."""

import copy
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice, takewhile

import numpy as np

from streamclf.errors import ClassLimitError, SettingsError
from streamclf.feedback.classes import ClassLimit
from streamclf.feedback.entries import Entry
from streamclf.feedback.ledger import Ledger
from streamclf.feedback.schedule import Plan
from streamclf.kernels.arrays import trim_heaps
from streamclf.kernels.threads import work_alone
from streamclf.records import Document, Labels
from streamclf.state.models import Scorer
from streamclf.state.renaming import possible_renames, renamed

_EXPIRED_AT_ONCE = 256
_TRIM_EVERY = 4096


class Base:
    """The model of all that the store no longer holds: what expired, was adopted or migrated."""

    def __init__(self, scorer: Scorer | None, untrained: Callable[[], Scorer]) -> None:
        """`scorer` is None for as long as the store holds everything."""
        self.scorer, self._untrained = scorer, untrained

    def copier(self) -> Callable[[], Scorer]:
        """Gives the base as it is now, to learn on from. It may be called on another thread."""
        taken = copy.deepcopy(self.scorer)
        return lambda: taken or self._untrained()

    @property
    def classes(self) -> Mapping[str, int]:
        """How many examples it has learned of each."""
        return self.scorer.model.examples if self.scorer else {}

    def follow_classes(self, ledger: Ledger) -> None:
        """Take on the classes' present names and descriptions. No rebuild may be planned."""
        marks, schedule = ledger.marks, ledger.marks.schedule
        if marks.renamed or marks.described != schedule.described:
            self.learn_expired(ledger, math.inf)  # So that it does not matter how far that had got.
        schedule.described = dict(marks.described)
        if not self.scorer:
            return
        before = self.scorer.model.classes, dict(self.scorer.model.descriptions)
        if names := possible_renames(marks.renamed, self.classes):
            with suppress(SettingsError):  # A River learner has no snapshot.
                self.scorer = renamed(self.scorer, names)
        with suppress(ClassLimitError):
            self.scorer.model.describe_classes(marks.described)
        marks.base_changes += before != (self.scorer.model.classes, self.scorer.model.descriptions)

    def learn_expired(self, ledger: Ledger, seconds: float) -> None:
        """Learn the examples that have expired, or as many as there is time for."""
        marks, deadline = ledger.marks, time.monotonic() + seconds
        # A rebuild that is repeated after a crash must find the later ones in the store.
        stop = marks.schedule.plan.first_example if marks.schedule.plan else marks.first_example
        while marks.first_unlearned < stop and time.monotonic() <= deadline:
            queue = ledger.store.queue(True, marks.first_unlearned)
            rows = list(islice(takewhile(lambda row: row.turn < stop, queue), _EXPIRED_AT_ONCE))
            sizes = np.array([(row.number, row.size) for row in rows], np.int64)
            for entries in ledger.store.in_parts(sizes):
                if own := [entry for entry in entries if entry.place >= marks.inherited]:
                    self.scorer = self.scorer or self._untrained()
                    _teach(self.scorer, own, correcting=False)
            marks.first_unlearned = rows[-1].turn + 1 if len(rows) == _EXPIRED_AT_ONCE else stop


class Rebuild:
    """Learns the examples of a plan, and then those that come meanwhile."""

    def __init__(self, ledger: Ledger, plan: Plan, base: Base, beside: bool) -> None:
        """`beside` a stream that goes on, it takes one core only."""
        self.done = self.total = 0
        """How many of the plan's examples have been learned, and how many it has."""
        self._store, self._end, self._cancelled = ledger.store, plan.end, False
        self._thread = ThreadPoolExecutor(1, "rebuild", work_alone if beside else None)
        marks = ledger.marks
        self._scorer = self._thread.submit(
            self._learn_kept, base.copier(), plan, marks.first_unlearned, marks.inherited
        )
        self._catching_up: deque[Future[None]] = deque()

    def catch_up(self, end: int) -> None:
        """Go on to learn what the serving model has learned before this number."""
        while self._catching_up and self._catching_up[0].done():
            self._catching_up.popleft().result()  # It raises what the thread raised.
        if end > self._end:
            self._catching_up.append(self._thread.submit(self._learn_added, self._end, end))
            self._end = end

    def is_ready(self, seconds: float) -> bool:
        """Wait so long at most for it to have caught up."""
        return not wait([self._thread.submit(lambda: None)], seconds).not_done

    def result(self, while_waiting: Callable[[], None]) -> Scorer:
        while not self.is_ready(0.5):
            while_waiting()
        self.catch_up(self._end)
        return self._scorer.result()

    def close(self) -> None:
        self._cancelled = True
        self._thread.shutdown(cancel_futures=True)

    def _learn_kept(
        self, base: Callable[[], Scorer], plan: Plan, first_turn: int, first_place: int
    ) -> Scorer:
        scorer = base()
        rows = self._store.examples(plan.end, first_turn, plan.first_example, first_place)
        self.total = len(rows)
        for entries in takewhile(lambda _: not self._cancelled, self._store.in_parts(rows)):
            _teach(scorer, entries, correcting=False)
            self.done += len(entries)
            if self.done % _TRIM_EVERY < len(entries):
                trim_heaps()  # Memory is scarcest while there are two models.
        return scorer

    def _learn_added(self, first: int, end: int) -> None:
        for entries in self._store.in_parts(self._store.examples_added(first, end)):
            taught = [entry for entry in entries if entry.taught_at == entry.number]
            _teach(self._scorer.result(), taught, correcting=True)


def _teach(scorer: Scorer, entries: Sequence[Entry], correcting: bool) -> None:
    """An example is left out if its class has no room, as when an undo has brought one back."""
    room = ClassLimit(scorer.model.examples, scorer.model.settings.max_classes)
    examples: list[Document] = []
    corrections: dict[int, Labels] = {}
    only_learned: list[int] = []
    for entry in entries:
        if room.fits(labels := entry.history[-1].labels):
            room.add(labels)
            if correcting and entry.corrects is not None:
                corrections[len(examples)] = entry.corrects
            if entry.only_learned:
                only_learned.append(len(examples))
            examples.append(Document(entry.id, entry.text or "", labels, entry.fields))
    if examples:
        scorer.learn(examples, corrections, only_learned)

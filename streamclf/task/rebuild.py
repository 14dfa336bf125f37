"""Makes a model from the kept examples, on a background thread."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from streamclf.errors import StateError
from streamclf.examples.catalogue import ClassLimit
from streamclf.examples.entries import Entry
from streamclf.examples.fingerprints import CORRECTION, after_lesson
from streamclf.examples.ledger import Ledger
from streamclf.examples.schedule import Plan
from streamclf.examples.store import Store
from streamclf.examples.vectors import stored_vectors
from streamclf.kernels.arrays import trim_heaps
from streamclf.kernels.jit import Ints
from streamclf.kernels.threads import work_alone
from streamclf.records import Document, Labels
from streamclf.settings import ModelSettings
from streamclf.task.scorer import ModelCopy, Scorer

_TRIM_EVERY = 4096
_FIRST_PIECE, _PIECE_SECONDS = 16, 1.0
_RECENT = 1000
"""Examples. A head start leaves out so many, and loading a model must save so many."""
_LONG = 10_000
"""Examples. A rebuild that learns so many leaves a head start for the next."""


@dataclass
class Student:
    """A model that is taught stored entries, and the fingerprint of what it has learned."""

    scorer: Scorer
    fingerprint: int
    store: Store

    def learn(self, entries: Sequence[Entry], correcting: bool = False) -> None:
        """An example is left out if its class has no room, as when an undo has brought one back."""
        model = self.scorer.model
        room = ClassLimit(model.examples, model.settings.max_classes)
        examples: list[Document] = []
        corrections: dict[int, Labels] = {}
        only_learned: list[int] = []
        texts: dict[int, int] = {}
        for entry in entries:
            self.fingerprint = after_lesson(self.fingerprint, entry.sequence)
            if room.fits(labels := entry.history[-1].labels):
                room.add(labels)
                if correcting and entry.corrects is not None:
                    corrections[len(examples)] = entry.corrects
                    self.fingerprint = after_lesson(self.fingerprint, CORRECTION)
                if entry.only_learned:
                    only_learned.append(len(examples))
                texts[len(examples)] = entry.document or 0
                examples.append(entry.to_document(labels))
        if examples and (width := model.stored_width):
            with stored_vectors(self.store.database, texts, len(examples), width) as stored:
                self.scorer.learn(examples, corrections, only_learned, stored)
        elif examples:
            self.scorer.learn(examples, corrections, only_learned)


class Starts(NamedTuple):
    """The models that a rebuild may start from."""

    base: Callable[[], Scorer]
    base_fingerprint: int
    settings: ModelSettings
    saved: Mapping[int, Callable[[], Scorer]] | None
    """The loader of each saved model, by fingerprint. None in a state that saves nothing."""


class Rebuild:
    """Learns the examples of a plan, and then those that come meanwhile."""

    def __init__(self, ledger: Ledger, plan: Plan, starts: Starts, beside: bool) -> None:
        """`beside` a stream that goes on, the rebuild takes one core only."""
        self.done = self.total = 0
        """How many of the plan's examples have been learned, and how many need to be."""
        self.head_start: ModelCopy | None = None
        """The model before its last examples, from which an undo of such an example can start."""
        self._store, self._cancelled = ledger.store, False
        self._piece = _FIRST_PIECE
        self._reached = self._end = plan.end
        self._thread = ThreadPoolExecutor(1, "rebuild", work_alone if beside else None)
        cursors = ledger.cursors
        self._student = self._thread.submit(
            self._learn_kept, starts, plan, cursors.first_unlearned, cursors.base_model_end
        )
        self._catching_up: deque[Future[None]] = deque()

    @property
    def was_long(self) -> bool:
        return self.total >= _LONG

    @property
    def is_catching_up(self) -> bool:
        """Whether the plan's own examples have been learned."""
        return self._student.done()

    def catch_up(self, end: int) -> None:
        """Go on to learn what the serving model has learned before this number."""
        while self._catching_up and self._catching_up[0].done():
            self._catching_up.popleft().result()  # It raises what the thread raised.
        if end > self._end:
            self._end = end
            self._catching_up.append(self._thread.submit(self._learn_added))

    def has_reached(self, end: int, patience: float) -> bool:
        """Whether all entries before this number are learned. It waits only for the catching up."""
        if not self.is_catching_up:
            return False
        return self._reached >= end or self.is_ready(patience) or self._reached >= end

    def is_ready(self, seconds: float) -> bool:
        """Wait so long at most for the rebuild to have caught up."""
        return not wait([self._thread.submit(lambda: None)], seconds).not_done

    def result(self, while_waiting: Callable[[], None]) -> Student:
        while not self.is_ready(0.5):
            while_waiting()
        self.catch_up(self._end)
        return self._student.result()

    def close(self) -> None:
        self._cancelled = True
        self._thread.shutdown(cancel_futures=True)

    def _learn_kept(
        self, starts: Starts, plan: Plan, first_turn: int, first_in_order: int
    ) -> Student:
        rows = self._store.examples(plan.end, first_turn, plan.first_example, first_in_order)
        student, learned = _latest_start(starts, rows, self._store)
        self.total, recent = len(rows) - learned, max(learned, len(rows) - _RECENT)
        self._learn(student, rows[learned:recent])
        # An erasure deletes all earlier models, the last head start among them.
        is_wanted = self.was_long or (plan.erases and len(rows) >= _LONG)
        if is_wanted and starts.saved is not None and not self._cancelled:
            scorer = student.scorer
            self.head_start = ModelCopy(
                scorer.model.version, scorer.snapshot(), student.fingerprint
            )
        self._learn(student, rows[recent:])
        return student

    def _learn(self, student: Student, rows: Ints) -> None:
        for entries in self._in_pieces(rows):
            student.learn(entries)
            self.done += len(entries)
            if self.done % _TRIM_EVERY < len(entries):
                trim_heaps()  # Memory is scarcest while there are two models.

    def _learn_added(self) -> None:
        if (end := self._end) > self._reached:
            for entries in self._in_pieces(self._store.examples_added(self._reached, end)):
                taught = [entry for entry in entries if entry.taught_at == entry.sequence]
                self._student.result().learn(taught, correcting=True)
            self._reached = end

    def _in_pieces(self, rows: Ints) -> Iterator[list[Entry]]:
        """Yield about as many entries as the caller takes a second for, until cancelled.

        Encoding a whole part could take minutes, and a service's stop would have to wait for it.
        """
        for entries in self._store.in_parts(rows):
            while entries:
                if self._cancelled:
                    return
                piece, entries = entries[: self._piece], entries[self._piece :]
                started = time.monotonic()
                yield piece
                fitting = len(piece) * _PIECE_SECONDS / max(time.monotonic() - started, 1e-3)
                self._piece = max(1, min(int(fitting), 4 * self._piece))


def _latest_start(starts: Starts, rows: Ints, store: Store) -> tuple[Student, int]:
    """The model that has learned the longest run of the first rows and nothing else, and how many.

    That is a saved model which no edit has touched, or else the base.
    """
    if saved := starts.saved:
        prints = accumulate(map(int, rows[:, 0]), after_lesson, initial=starts.base_fingerprint)
        fits = [(at, each) for at, each in enumerate(prints) if each in saved and at >= _RECENT]
        for learned, fingerprint in reversed(fits):
            with suppress(StateError):  # A checkpoint may have deleted the file meanwhile.
                scorer = saved[fingerprint]()
                if scorer.model.settings == starts.settings:
                    return Student(scorer, fingerprint, store), learned
    return Student(starts.base(), starts.base_fingerprint, store), 0

"""The base model, which holds what the store no longer does, and from which a rebuild starts."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from streamclf.errors import ClassLimitError, SettingsError
from streamclf.examples.fingerprints import after_change, id_hash
from streamclf.examples.ledger import Ledger
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.settings import ModelSettings
from streamclf.task.rebuild import Student
from streamclf.task.renaming import possible_renames, renamed
from streamclf.task.scorer import Scorer

_EXPIRED_AT_ONCE = 256
_MOST_UNSORTED = 1 << 16
_IDS = "ids"
"""The note in a base model's file that has its `IdSet`."""


class IdSet:
    """Ids and owners, at four bytes each. The set may claim one that it lacks, but misses none."""

    def __init__(self, hashes: Iterable[int] = ()) -> None:
        self._sorted = np.zeros(0, np.uint32)
        self._unsorted = set(hashes)

    def __contains__(self, id: str) -> bool:
        wanted = id_hash(id)
        at = int(self._sorted.searchsorted(np.uint32(wanted)))
        return wanted in self._unsorted or wanted in self._sorted[at : at + 1]

    def add(self, ids: Iterable[str]) -> None:
        self._unsorted.update(map(id_hash, ids))
        if len(self._unsorted) > _MOST_UNSORTED:
            self.hashes()

    def hashes(self) -> NDArray[np.uint32]:
        """The hashes in order, in an array that never changes."""
        if self._unsorted:
            new = np.array(sorted(self._unsorted), np.uint32)
            places = self._sorted.searchsorted(new)
            lacks = places == self._sorted.searchsorted(new, "right")  # An owner comes many times.
            self._sorted = np.insert(self._sorted, places[lacks], new[lacks])
            self._unsorted = set()
        return self._sorted

    @classmethod
    def taken_from(cls, base: Scorer | None) -> "IdSet | None":
        """Remove the ids from a saved base model's notes. None if its file does not list them."""
        ids = cls()
        if base is not None:
            if _IDS not in base.notes:
                return None
            ids._sorted = base.notes.pop(_IDS)
        return ids


class Base:
    """The model of all that the store no longer holds: what expired, was adopted or migrated."""

    def __init__(
        self,
        saved: Scorer | None,
        ledger: Ledger,
        settings: ModelSettings,
        new_gate: Callable[[], ReviewGate],
    ) -> None:
        self.scorer = saved
        """None for as long as the store holds everything."""
        self.ids = IdSet.taken_from(saved)
        """The documents that the base model has learned. None if they are not known."""
        self.settings = ledger.schedule.next_settings or settings
        """For a model that is built from nothing."""
        self._ledger, self._schedule, self._new_gate = ledger, ledger.schedule, new_gate

    @property
    def classes(self) -> Mapping[str, int]:
        """How many examples the base model has learned of each class."""
        return self.scorer.model.examples if self.scorer else {}

    @property
    def examples(self) -> int:
        return self.scorer.model.version if self.scorer else 0

    @property
    def fingerprint(self) -> int:
        if self.scorer:
            return self._schedule.base_fingerprint
        return after_change(0, self._schedule.described) if self._schedule.described else 0

    def may_hold(self, id: str) -> bool:
        """Whether the base model may have learned a document with this id or owner."""
        return self.examples > 0 and (self.ids is None or id in self.ids)

    def to_save(self) -> Scorer | None:
        if self.scorer is None or self.ids is None:
            return self.scorer
        return replace(self.scorer, notes={**self.scorer.notes, _IDS: self.ids.hashes()})

    def copier(self) -> Callable[[], Scorer]:
        """A function, for any thread, that gives the base as it is now, to learn on from."""
        taken = copy.deepcopy(self.scorer)
        return lambda: taken or self._untrained()

    def replace(self, scorer: Scorer | None, ids: IdSet | None, settings: ModelSettings) -> None:
        """Make another model, or none, the base model. The expired examples are dropped."""
        self.scorer, self.ids, self.settings = scorer, ids, settings
        self._ledger.drop_expired(self._ledger.cursors.first_example)
        self._schedule.base_changed()

    def follow_classes(self) -> None:
        """Take on the classes' present names and descriptions. No rebuild may be planned."""
        classes, schedule = self._ledger.classes, self._schedule
        if classes.renamed or classes.described != schedule.described:
            self.learn_expired()
        schedule.describe_base(classes.described)
        if not self.scorer:
            return
        before = self.scorer.model.classes, dict(self.scorer.model.descriptions)
        if names := possible_renames(classes.renamed, self.classes):
            with suppress(SettingsError):  # A River learner has no snapshot.
                self.scorer = renamed(self.scorer, names)
        with suppress(ClassLimitError):
            self.scorer.model.describe_classes(classes.described)
        model = self.scorer.model
        if model.read_html() or before != (model.classes, model.descriptions):
            self._schedule.base_changed()

    def learn_expired(self, most: float = math.inf) -> None:
        """Learn the examples that have expired, or about so many of them."""
        cursors = self._ledger.cursors
        # A rebuild that is repeated after a crash must find the later ones in the store.
        stop = self._schedule.plan.first_example if self._schedule.plan else cursors.first_example
        while cursors.first_unlearned < stop and most > 0:
            store = self._ledger.store
            queue = store.queue(True, cursors.first_unlearned)
            rows = list(
                islice(takewhile(lambda row: row.expiry_order < stop, queue), _EXPIRED_AT_ONCE)
            )
            sizes = np.array([(row.sequence, row.size) for row in rows], np.int64)
            for entries in store.in_parts(sizes):
                if own := [
                    entry for entry in entries if entry.training_order >= cursors.base_model_end
                ]:
                    student = Student(self.scorer or self._untrained(), self.fingerprint, store)
                    student.learn(own)
                    self.scorer = student.scorer
                    self._schedule.base_learned(student.fingerprint)
                    if self.ids is not None:
                        self.ids.add(key for entry in own for key in entry.erasure_keys)
            is_more = len(rows) == _EXPIRED_AT_ONCE
            self._ledger.drop_expired(rows[-1].expiry_order + 1 if is_more else stop)
            most -= _EXPIRED_AT_ONCE

    def _untrained(self) -> Scorer:
        model = Model(self.settings)
        model.describe_classes(self._schedule.described)
        return Scorer(model, self._new_gate())

"""Gives each class a column of an ensemble's scores, and turns labels into rows of targets."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from streamclf.kernels.jit import Flags, Ints
from streamclf.learners.base import Targets
from streamclf.records import Labels
from streamclf.text.block import Block

_MOST_CACHED = 4096
_FEW_ROWS, _MOST_SHORT_BLOCKS = 2, 512


class ClassColumns:
    """Classes in the order in which they were first seen."""

    def __init__(self, classes: list[str], multi_label: bool) -> None:
        self._multi_label = multi_label
        self._name(classes)

    def targets(self, block: Block) -> Targets:
        """Return the block's labels as read-only arrays. New classes get the next columns."""
        label_sets = tuple(block.labels)
        if len(label_sets) > _FEW_ROWS or block.retracted.count(None) < len(label_sets):
            return self._targets(block, label_sets)
        if not (targets := self._short_blocks.get(label_sets)):
            before, targets = self.classes, self._targets(block, label_sets)
            if self.classes is before and len(self._short_blocks) < _MOST_SHORT_BLOCKS:
                self._short_blocks[label_sets] = targets
        return targets

    def _targets(self, block: Block, label_sets: Sequence[Labels | None]) -> Targets:
        known = np.empty(len(label_sets), np.int64)
        known.fill(len(self.classes))
        if not all(map(self._rows.__contains__, label_sets)):
            self._take_in(label_sets, known)
        shape = len(label_sets), len(self.classes)
        truth: Flags = np.ndarray(
            shape, "?", bytearray().join(map(self._rows.__getitem__, label_sets))
        )
        retracted = np.zeros(shape, np.bool_)
        for row in compress(range(len(label_sets)), block.retracted):
            for name in block.retracted[row] or ():
                if self.column_of.get(name, known[row]) < known[row]:
                    retracted[row, self.column_of[name]] = True
        rehearsed = np.zeros(len(label_sets), np.bool_)
        return Targets(block.learn, truth, retracted, known, self._multi_label, rehearsed)

    def _name(self, classes: list[str]) -> None:
        self.classes = classes
        """The classes by column. The list is replaced, never changed, so scores may keep it."""
        self.column_of = {name: column for column, name in enumerate(classes)}
        self.singletons: list[Labels | None] = [*zip(classes), None]
        """Each class as an answer. The last item is for the column -1, which is no answer."""
        self._rows: dict[Labels | None, bytes] = {}
        """A cache of the rows of `Targets.truth`."""
        self._short_blocks: dict[tuple[Labels | None, ...], Targets] = {}
        """A cache of whole targets, by their rows' labels."""

    def _take_in(self, label_sets: Sequence[Labels | None], known: Ints) -> None:
        columns = self.column_of
        for row, labels in enumerate(label_sets):
            known[row] = len(columns)
            for name in labels or ():
                columns.setdefault(name, len(columns))
        if len(columns) > len(self.classes) or len(self._rows) > _MOST_CACHED:
            self._name(list(columns))
        for labels in set(label_sets).difference(self._rows):
            truth = bytearray(len(columns))
            for name in labels or ():
                truth[columns[name]] = True
            self._rows[labels] = bytes(truth)

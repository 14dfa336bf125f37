"""The reservoir: a fixed-size sample of earlier examples, to rehearse among a block's rows."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from streamclf.kernels.arrays import padded
from streamclf.kernels.copy_on_write import CopyOnWrite
from streamclf.kernels.jit import Flags, Hashes, Ints
from streamclf.learners.base import Targets
from streamclf.model.rehearsal.sampling import Plan, Sample, fill_plan
from streamclf.model.rehearsal.slots import Rows, exchange_embeddings, store_block
from streamclf.records import Document, Snapshot
from streamclf.text.block import Block
from streamclf.text.vectors import Vectors


class Interleaved(NamedTuple):
    """A block with rehearsed examples between its rows."""

    block: Block
    targets: Targets
    own_rows: Ints
    """Where the rows of the original block are."""


class Reservoir:
    """A bounded sample of earlier examples, balanced by class."""

    def __init__(self, size: int, width: int, subwords: bool = True) -> None:
        """`width` is the embeddings' width. Without `subwords`, a block has word vectors only."""
        self.size = size
        self._sample = Sample(
            np.zeros((size, 0), np.bool_),
            np.zeros(size, np.uint64),
            np.zeros(size, np.int64),
            np.zeros(1, np.int64),
            np.zeros(2, np.int64),
        )
        self._vectors = tuple(Rows.empty(size) for _ in range(1 + subwords))
        """The words first, and the rich vectors last."""
        self._snapshots = CopyOnWrite()
        self._embeddings = np.zeros((size + 1, width), np.int8)
        self._ids = [""] * (size + 1)
        """These two columns have an extra place for slot -1, which takes the rows not kept."""
        self._plan = Plan.empty(0, 0, 0)
        """The latest plan that rehearsed nothing, kept for reuse."""

    def __len__(self) -> int:
        return int(self._sample.counts[0])

    @property
    def truth(self) -> Flags:
        """Example by class. The latest classes may have no column yet."""
        return self._sample.truth[: len(self)]

    @property
    def fingerprints(self) -> Hashes:
        return self._sample.fingerprints[: len(self)]

    def interleave(
        self, block: Block, targets: Targets, rehearsals: Ints, admit: bool
    ) -> Interleaved | None:
        """Follow each row with `rehearsals` earlier examples. With `admit`, keep the new examples.

        A correction always mends the stored example. Returns None if there is nothing to rehearse.
        """
        if not self.size or not block.examples:
            return None
        count, classes = targets.truth.shape
        if self._sample.truth.shape[1] < classes:
            self._sample = self._sample._replace(
                truth=padded(self._sample.truth, classes, axis=1),
                group_sizes=padded(self._sample.group_sizes, classes + 1),
            )
        most = count + sum(rehearsals.tolist())
        plan = self._plan
        if len(plan.slots) != count or plan.truth.shape != (most, classes):
            plan = Plan.empty(count, most, classes)
        rows = fill_plan(
            self._sample, targets, block.fingerprints, block.corrects, rehearsals, admit, plan
        )
        self._snapshots.before_changing(plan.slots)
        if rows > count:
            return self._interleaved(block, targets, plan, rows)
        if most == count:
            self._plan = plan
        vectors = block.words, block.rich
        store_block(self._vectors, self._embeddings, vectors, block.embeddings, plan.slots)
        for slot, id in zip(plan.slots.tolist(), block.ids, strict=True):
            self._ids[slot] = id
        return None

    def examples(self, classes: Sequence[str], terms: int) -> Block:
        """Return the stored examples, given the classes' names and the vocabulary's size."""
        count = len(self)
        return Block(
            self._ids[:count],
            [tuple(sorted(compress(classes, row))) for row in self.truth.tolist()],
            np.ones(count, np.bool_),
            [None] * count,
            self._vectors[0].vectors(np.arange(count)),
            self._vectors[-1].vectors(np.arange(count)),
            self._embeddings[:count],
            self.fingerprints,
            np.zeros(count, np.bool_),
            terms,
            [Document("", "")] * count,
        )

    def keep(self, kept: Flags) -> None:
        self._snapshots.before_changing_all()
        for rows in self._vectors:
            rows.hold(rows.vectors(np.arange(len(self))).keeping(kept))

    def snapshot(self) -> Snapshot:
        count = len(self)
        return {
            "words": self._vectors[0].snapshot(count, self._snapshots),
            "rich": self._vectors[-1].snapshot(count, self._snapshots),
            "embeddings": self._embeddings[:count].copy(),
            "truth": self.truth.copy(),
            "fingerprints": self.fingerprints.copy(),
            "ids": self._ids[:count],
            "draws": int(self._sample.counts[1]),
        }

    def restore(self, snapshot: Snapshot) -> None:
        (count, classes), size = snapshot["truth"].shape, self.size
        numbers = np.broadcast_to(np.arange(1, classes + 1), (count, classes))
        groups = numbers.max(axis=1, initial=0, where=snapshot["truth"])
        self._sample = Sample(
            padded(snapshot["truth"], size),
            padded(snapshot["fingerprints"], size),
            padded(groups, size),
            np.bincount(groups, minlength=classes + 1),
            np.array([count, snapshot["draws"]]),
        )
        self._ids[:count], self._embeddings[:count] = snapshot["ids"], snapshot["embeddings"]
        for kept, kind in zip(self._vectors, ("words", "rich"), strict=False):
            kept.hold(Vectors(**snapshot[kind]))

    def _interleaved(self, block: Block, targets: Targets, plan: Plan, rows: int) -> Interleaved:
        """Carry out a plan with rehearsals, which makes a longer block of `rows` rows."""
        slots, sources, known = plan.slots, plan.sources[:rows], plan.known[:rows]
        truth, fingerprints = plan.truth[:rows], plan.fingerprints[:rows]
        pairs = zip(self._vectors, (block.words, block.rich), strict=False)
        longer = [kept.exchange(vectors, slots, sources) for kept, vectors in pairs]
        embeddings = np.empty((len(sources), block.embeddings.shape[1]), np.int8)
        exchange_embeddings(self._embeddings, block.embeddings, slots, sources, embeddings)
        ids, labels, corrections = [], [], []
        own = zip(block.ids, block.labels, block.retracted, slots.tolist(), strict=True)
        for source in sources.tolist():
            if source < 0:
                id, its, wrong = self._ids[-1 - source], None, None
            else:
                id, its, wrong, slot = next(own)
                self._ids[slot] = id
            ids.append(id)
            labels.append(its)
            corrections.append(wrong)
        rehearsed = sources < 0
        own_rows = (~rehearsed).nonzero()[0]
        learn, retracted = rehearsed.copy(), np.zeros(truth.shape, np.bool_)
        learn[own_rows], retracted[own_rows] = block.learn, targets.retracted
        vectors = longer[0], longer[-1], embeddings
        return Interleaved(
            Block(ids, labels, learn, corrections, *vectors, fingerprints, rehearsed, block.terms),
            Targets(learn, truth, retracted, known, targets.multi_label, rehearsed),
            own_rows,
        )

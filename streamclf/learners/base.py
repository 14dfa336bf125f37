"""The interface of a learner, and the margin test that mistake-driven learners share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from msgspec import Meta, Struct

from streamclf.kernels.jit import Doubles, Flags, Floats, Hashes, Ints, kernel, leaf
from streamclf.kernels.sparse_table import Table
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.embeddings import STATIC_WIDTH, Embeddings
from streamclf.text.vectors import Vectors

Positive = Annotated[float, Meta(gt=0, le=1e6)]
NonNegative = Annotated[float, Meta(ge=0, le=1e6)]
Count = Annotated[int, Meta(ge=1, le=10_000_000)]

MOST_UPDATES = 64
"""The most classes that a multi-label example updates, which bounds the cells added."""


class Targets(NamedTuple):
    """The labels of a block as arrays. Classes are numbered in the order they were first seen."""

    learn: Flags
    truth: Flags
    """Row by class: the row belongs to the class."""
    retracted: Flags
    """Row by class: the row was once learned as this class, by mistake."""
    known: Ints
    """The number of classes seen before each row. Scores for later classes are ignored."""
    multi_label: bool
    """A row has any number of classes, and a score above zero claims a class."""
    rehearsed: Flags
    """The rows that are earlier examples, given again. Their scores are not used."""

    def rows(self, wanted: Flags) -> "Targets":
        columns = self.learn[wanted], self.truth[wanted], self.retracted[wanted], self.known[wanted]
        return Targets(*columns, self.multi_label, self.rehearsed[wanted])


class Neighbours(NamedTuple):
    """The stored examples that are most like the rows of a block."""

    places: Ints
    """Row by rank, nearest first: the example's place in `ids` and `truth`, or -1 for none."""
    ids: Sequence[str]
    truth: Flags


class LearnerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    subwords: bool = False
    """Read word pairs and character 4-grams as well as words."""


S = TypeVar("S", bound=Struct)


class Learner(ABC, Generic[S]):
    """An online classifier of a block's vectors."""

    Settings: ClassVar[type[Struct]]
    multi_label: ClassVar[bool] = False
    """Whether the learner can learn multi-label data."""
    rehearses: ClassVar[bool] = False
    """Whether new examples displace old knowledge, so that the learner needs rehearsal."""
    prior_weight: ClassVar[float] = 1.0
    """The learner's relative weight in an ensemble, until fair tests have given evidence."""
    cheap: ClassVar[bool] = False
    """Whether the learner is asked in an ensemble's first stage."""
    one_shot: ClassVar[bool] = False
    """Whether the learner can recognise a class from a single text, such as a description."""
    finds_neighbours: ClassVar[bool] = False
    """Whether the learner answers by the stored examples that `neighbours` returns."""
    reads_text: ClassVar[bool] = False
    """Whether the learner may need a document's text, and not just the vectors."""
    truncates: ClassVar[bool] = True
    """Whether `truncate` can free all of `nbytes`. If not, only dropping terms can."""
    saveable: ClassVar[bool] = True
    """Whether the snapshot is plain data. If not, the snapshot serves only for copies in memory."""

    def __init__(self, settings: S) -> None:
        self.settings = settings
        self.reads_subwords = isinstance(settings, LearnerSettings) and settings.subwords

    def fresh(self) -> Self:
        """Return an untrained learner with the same settings."""
        return type(self)(self.settings)

    def vectors(self, block: Block) -> Vectors:
        return block.rich if self.reads_subwords else block.words

    @abstractmethod
    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        """Fill in each row's scores (row by class, all zero at first), and then learn that row."""

    @abstractmethod
    def keep(self, kept: Flags) -> None:
        """Forget the terms that are not kept. The rest are renumbered, in order, from zero."""

    def truncate(self) -> None:
        """Forget the weights that are nearest zero (Langford, Li and Zhang, 2009)."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that grows with the terms. The figure must follow from the examples alone."""

    @abstractmethod
    def snapshot(self, scoring_only: bool) -> Snapshot: ...

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None:
        """Load a snapshot, whose arrays the learner may keep and change."""

    def neighbours(self, block: Block, most: int) -> Neighbours | None:
        """Return the examples most like each unlabelled row, if the learner stores examples."""
        return None

    def describe(self, term_name: Callable[[int], str], classes: Sequence[str]) -> list[str]:
        """Return lines that show what the learner has learned, if that is readable."""
        return []


class TableLearner(Learner[S]):
    """A learner whose knowledge is a table of weights, term by class."""

    full_rows: ClassVar[bool] = True
    """Whether common terms get full rows, which only `add_scores` gains from."""
    noted: ClassVar[bool] = False
    """Whether the table keeps a second number beside each weight."""

    def __init__(self, settings: S) -> None:
        super().__init__(settings)
        self.table = Table(self.full_rows, self.noted)

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        vectors, classes = self.vectors(block), scores.shape[1]
        touches = len(vectors.terms) if block.examples else 0
        updates = min(classes, MOST_UPDATES) if targets.multi_label else 2
        self.table.reserve(block.terms, touches, updates, classes)
        if touches:
            self.table.snapshots.before_changing(vectors.terms)
        self._run_kernel(vectors, targets, scores)

    @abstractmethod
    def _run_kernel(self, vectors: Vectors, targets: Targets, scores: Floats) -> None: ...

    def keep(self, kept: Flags) -> None:
        self.table.keep(kept)
        self._recount()

    def truncate(self) -> None:
        self.table.truncate()
        self._recount()

    def _recount(self) -> None:
        """Update any sums over the table's cells, after some cells were dropped."""

    @property
    def nbytes(self) -> int:
        return self.table.nbytes

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return {"table": self.table.snapshot(scoring_only)}

    def restore(self, snapshot: Snapshot) -> None:
        self.table.restore(snapshot["table"])


class DenseSettings(Struct, frozen=True, forbid_unknown_fields=True):
    static: bool = False
    """Read the static vectors, even if the model has a transformer."""


D = TypeVar("D", bound=DenseSettings)


class DenseLearner(Learner[D]):
    """A learner that reads embeddings, and no terms."""

    def reads_transformer(self, block: Block) -> bool:
        return block.embeddings.shape[1] > STATIC_WIDTH and not self.settings.static

    def embeddings(self, block: Block) -> Embeddings:
        both = block.embeddings
        if both.shape[1] <= STATIC_WIDTH:
            return both
        return (both[:, :STATIC_WIDTH] if self.settings.static else both[:, STATIC_WIDTH:]).copy()

    def keep(self, kept: Flags) -> None:
        """Do nothing, since a dense learner has no terms."""

    @property
    def nbytes(self) -> int:
        return 0


@kernel
def violations(scores: Floats, targets: Targets, row: int, margin: float) -> Ints:
    """Return a line of classes for each update that this row's scores call for.

    With one label there is at most one line: the true class and its best rival, unless the true
    class leads by more than the margin. With multi-label data each class stands alone, and has a
    line unless its score is beyond the margin on the right side of zero, or too many are worse.
    """
    truth, known = targets.truth[row], targets.known[row]
    if not targets.learn[row]:
        return np.empty((0, 1), np.int64)
    if targets.multi_label:
        return _worst_classes(scores, truth, known, margin)
    actual = rival = -1
    for label in range(len(truth)):
        if truth[label]:
            actual = label
        elif label < known and (rival < 0 or scores[label] > scores[rival]):
            rival = label
    lead = scores[actual] - (scores[rival] if rival >= 0 else np.float32(0))
    lines = np.empty((int(lead <= margin), 2 if rival >= 0 else 1), np.int64)
    for line in lines:
        line[-1], line[0] = rival, actual
    return lines


@kernel
def _worst_classes(scores: Floats, truth: Flags, known: int, margin: float) -> Ints:
    lines, leads, count = np.empty((MOST_UPDATES, 1), np.int64), np.empty(MOST_UPDATES), 0
    for label in range(len(truth)):
        lead = sign(truth[label]) * scores[label]
        if lead <= margin and (truth[label] or label < known):
            place = count if count < MOST_UPDATES else _place_of_largest(leads)
            if count < MOST_UPDATES or lead < leads[place]:
                lines[place, 0], leads[place] = label, lead
                count = min(count + 1, MOST_UPDATES)
    return lines[:count]


@leaf
def _place_of_largest(values: Doubles) -> int:
    best = 0
    for place in range(len(values)):
        best = place if values[place] > values[best] else best
    return best


@leaf
def find_example(fingerprints: Hashes, truths: Flags, fingerprint: np.uint64, truth: Flags) -> int:
    """The place of the first example that has this fingerprint and these classes, or -1."""
    for place in range(len(fingerprints)):
        if fingerprints[place] == fingerprint:
            for label, belongs in enumerate(truth):
                if truths[place, label] != belongs:
                    break
            else:
                return place
    return -1


@leaf
def sign(belongs: bool) -> float:
    """The direction in which a class's score should move."""
    return 1.0 if belongs else -1.0

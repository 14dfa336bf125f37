"""What every learner is: a walk over sparse rows that scores each one and then learns it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from msgspec import Meta, Struct

from streamclf.block import Block
from streamclf.compiled import Flags, Floats, Ints
from streamclf.learners.table import Table
from streamclf.snapshot import Snapshot
from streamclf.text.vectors import Vectors

Positive = Annotated[float, Meta(gt=0, le=1e6)]
NonNegative = Annotated[float, Meta(ge=0, le=1e6)]
Count = Annotated[int, Meta(ge=1, le=10_000_000)]

MOST_UPDATES = 64
"""The classes that one any-of example updates, which bounds the cells that it can add."""


class Lessons(NamedTuple):
    """What each row of a block teaches. Classes are numbered in the order they were first seen."""

    learn: Flags
    truth: Flags
    """Row by class: the row belongs to the class."""
    retracted: Flags
    """Row by class: the row was once learned as this class, and that was a mistake."""
    known: Ints
    """How many classes had been seen before each row. Scores for the others are ignored."""
    any_of: bool
    """A row has any number of classes, and a score above zero claims one."""
    rehearsed: Flags
    """The rows that are earlier examples, given again. Their scores are not used."""


class LearnerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    subwords: bool = False
    """Read word pairs and character 4-grams as well as words."""


S = TypeVar("S", bound=LearnerSettings)


class Learner(ABC, Generic[S]):
    Settings: ClassVar[type[LearnerSettings]]
    any_of: ClassVar[bool] = False
    """Whether it can learn any-of labels."""
    rehearses: ClassVar[bool] = False
    """Whether new examples displace old ones, so that it needs to learn some of those again."""
    prior_weight: ClassVar[float] = 1.0
    """Its say in an ensemble, relative to others, until there have been fair tests to go by."""
    reads_text: ClassVar[bool] = False
    """Whether it may need a document's text, and not just its vectors."""
    saveable: ClassVar[bool] = True
    """Whether its snapshot is plain data. If not, that serves only to copy it in memory."""

    def __init__(self, settings: S) -> None:
        self.settings = settings

    def fresh(self) -> Self:
        """One like it that has learned nothing."""
        return type(self)(self.settings)

    def vectors(self, block: Block) -> Vectors:
        return block.rich if self.settings.subwords else block.words

    @abstractmethod
    def walk(self, block: Block, lessons: Lessons, scores: Floats) -> None:
        """Fill in each row's scores (row by class, all zero at first), and then learn that row."""

    @abstractmethod
    def keep(self, kept: Flags) -> None:
        """Forget the terms that are not kept. The rest are renumbered, in order, from zero."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that dropping terms can free. It must follow from the examples alone."""

    @abstractmethod
    def snapshot(self, scoring_only: bool) -> Snapshot: ...

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None:
        """Take up a snapshot, which this learner may keep and change."""

    def neighbours(self, block: Block) -> list[str]:
        """The ids of the examples most like the block's first row, if it keeps examples."""
        return []

    def describe(self, term_name: Callable[[int], str], classes: Sequence[str]) -> list[str]:
        """Lines that show what it has learned, where that can be read."""
        return []


class TableLearner(Learner[S]):
    """A learner whose knowledge is a table of weights, term by class."""

    full_rows: ClassVar[bool] = True
    """Whether common terms get full rows, which only `add_scores` gains from."""
    noted: ClassVar[bool] = False
    """Whether it keeps a note beside each weight."""

    def __init__(self, settings: S) -> None:
        super().__init__(settings)
        self.table = Table(self.full_rows, self.noted)

    def walk(self, block: Block, lessons: Lessons, scores: Floats) -> None:
        vectors, classes = self.vectors(block), scores.shape[1]
        touches = len(vectors.terms) if np.count_nonzero(lessons.learn) else 0
        updates = min(classes, MOST_UPDATES) if lessons.any_of else 2
        self.table.reserve(block.terms, touches, updates, classes)
        self._walk(vectors, lessons, scores)

    @abstractmethod
    def _walk(self, vectors: Vectors, lessons: Lessons, scores: Floats) -> None: ...

    def keep(self, kept: Flags) -> None:
        self.table.keep(kept)

    @property
    def nbytes(self) -> int:
        return self.table.nbytes

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return {"table": self.table.snapshot(scoring_only)}

    def restore(self, snapshot: Snapshot) -> None:
        self.table.restore(snapshot["table"])

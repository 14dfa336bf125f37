"""Who gives labels: which labellers are automatic, and how each compares with the model."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec import Struct, field

from streamclf.examples.entries import ASSUMED

OTHERS = "(others)"
TEACHER = "(teacher)"
"""The labeller of an LLM's answers, which is automatic without any flag."""
_MOST_LABELLERS = 1000
_OUTWEIGHS = 100
_LONGEST_ABSENCE = 4 * 24 * 3600.0


class LabellerCounts(Struct):
    """Counts of one labeller's learned labels."""

    labels: int = 0
    confident: int = 0
    """The first labels of documents whose answer was sure enough to need no review."""
    disagreed: int = 0
    """The confident labels that differ from the answer."""


class Attendance(Struct):
    """Whether people are labelling beside the programs. If so, only their labels are evidence.

    People count while they give one label in `_OUTWEIGHS`, and have been away for a long weekend at
    most. So neither an archive's labels nor one stray correction silences a program for long.
    """

    programs_label: bool = False
    credit: int = 0
    """How many more automatic labels the people's outweigh."""
    last_seen: float = 0.0

    def are_people_labelling(self, now: float) -> bool:
        """Whether a program's label would be no evidence at this time on the stream's clock."""
        return self.credit > 1 and now - self.last_seen < _LONGEST_ABSENCE

    def is_evidence(self, automatic: bool, now: float) -> bool:
        """Take in a label that came at this time on the stream's clock."""
        if not automatic:
            if self.programs_label:
                self.credit, self.last_seen = self.credit + _OUTWEIGHS, now
            return True
        self.programs_label = True
        self.credit = max(0, self.credit - 1) if now - self.last_seen < _LONGEST_ABSENCE else 0
        return not self.credit


class Labellers(Struct):
    """What a task knows of those who label. Only these methods change it."""

    counts: dict[str, LabellerCounts] = {}
    attendance: Attendance = field(default_factory=Attendance)
    last_label_time: float = 0.0
    """When a person's label last came, in seconds since the epoch."""

    def attend(self, automatic: bool, stream_time: float, came: float) -> bool:
        """Note the arrival of a label. Returns whether the label is evidence."""
        if not automatic:
            self.last_label_time = came
        return self.attendance.is_evidence(automatic, stream_time)

    def count(self, by: str, confident: bool, agreed: bool) -> None:
        name = by if by in self.counts or len(self.counts) < _MOST_LABELLERS else OTHERS
        labeller = self.counts.setdefault(name, LabellerCounts())
        labeller.labels += 1
        labeller.confident += confident
        labeller.disagreed += confident and not agreed


def automatic(patterns: Sequence[str]) -> Callable[[str | None], bool]:
    """A test of whether a labeller is a program. A label with no labeller is a person's."""

    @lru_cache(_MOST_LABELLERS)
    def is_automatic(by: str | None) -> bool:
        return by is not None and any(fnmatchcase(by, p) for p in (ASSUMED, TEACHER, *patterns))

    return is_automatic

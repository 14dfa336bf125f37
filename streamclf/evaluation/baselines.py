"""The majority-class and previous-label baselines, which never read the text."""

from collections.abc import Sequence
from operator import ne

from msgspec import Struct

from streamclf.records import Labels

MAX_LABEL_SETS = 30_000
"""The most label sets that are counted. A set first seen later is never the majority."""


class Baselines(Struct):
    counts: dict[Labels, int] = {}
    leader: Labels | None = None
    last: Labels | None = None

    def majority(self, truths: Sequence[Labels]) -> bytes:
        """Answer each document with the commonest earlier label. Return a mark for each answer."""
        counts, leader = self.counts, self.leader
        lead = 0 if leader is None else counts[leader]
        marks = bytearray()
        for truth in truths:
            marks.append(truth != leader)
            count = counts.get(truth, 0) + 1
            if count > 1 or len(counts) < MAX_LABEL_SETS:
                counts[truth] = count
                if count > lead:
                    leader, lead = truth, count
        self.leader = leader
        return bytes(marks)

    def previous(self, truths: Sequence[Labels]) -> bytes:
        """Answer each document with the previous label. Return a mark for each answer."""
        *answers, self.last = self.last, *truths
        return bytes(map(ne, answers, truths))

    def order_gives_labels_away(self, previous_errors: int, served_errors: int) -> bool:
        """Whether the previous label is right far more often than in a shuffled stream."""
        total = sum(self.counts.values())
        if not total:
            return False
        shuffled_errors = total - sum(count**2 for count in self.counts.values()) / total
        # Real streams are bursty. That is only worth a warning when the model does no better.
        suspicious = 0.5 if previous_errors <= served_errors else 0.2
        return shuffled_errors >= 8 and previous_errors <= suspicious * shuffled_errors

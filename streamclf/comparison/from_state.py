"""Draws a sample from a state's kept examples, with weights for how their labels were chosen."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from streamclf.comparison.sample import Sample
from streamclf.examples.entries import ASSUMED, Entry
from streamclf.records import Document
from streamclf.state.examples import kept_examples

_DEVIATIONS = 3


class _Selection(NamedTuple):
    """An answer's chance of being marked for review, and whether it was."""

    chance: float
    marked: bool


def sample_of_state(directory: Path, size: int) -> tuple[Sample, dict[str, float]]:
    """Return a sample, and by id how many documents each example stands for. No lock is needed."""
    sample, selections = Sample(size), {}
    for entry in kept_examples(directory):
        id = str(entry.sequence)  # An entry's own id may have been used again.
        sample.offer(Document(id, entry.text or "", entry.labels, entry.fields))
        # An answer that was assumed correct would side with the model that gave it.
        if entry.history[-1].by != ASSUMED and not entry.only_learned:
            selections[id] = _selection(entry)
    if not _labels_follow_marks(list(selections.values())):
        return sample, dict.fromkeys(selections, 1.0)
    # Horvitz and Thompson's weights. Nothing says why an unmarked answer got a label.
    return sample, {id: 1 / each.chance for id, each in selections.items() if each.marked}


def _selection(entry: Entry) -> _Selection:
    served = entry.served
    if served is None or isinstance(served, int) or not served.confident:
        return _Selection(1.0, marked=True)
    return _Selection(served.audit_share, served.is_marked)


def _labels_follow_marks(labelled: Sequence[_Selection]) -> bool:
    """Whether more of the labelled answers were audits than chance explains."""
    excess = sum(each.marked - each.chance for each in labelled)
    variance = sum(each.chance * (1 - each.chance) for each in labelled)
    return excess > _DEVIATIONS * math.sqrt(variance)

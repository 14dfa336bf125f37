"""Chooses which examples the reservoir keeps, and which of them are rehearsed.

Each new example takes the place of an old example from a well-stocked class, so rare classes keep
their examples and common classes turn over. All draws are seeded.
"""

from typing import NamedTuple, Self

import numpy as np

from streamclf.kernels.jit import Flags, Hashes, Ints, leaf
from streamclf.learners.base import Targets, find_example

_CHOICES = 3
"""The random examples drawn for a choice. A replacement takes the example of the commonest class,
and every other rehearsal takes the example of the rarest."""


class Sample(NamedTuple):
    """The classes of the examples in the reservoir, as arrays for its kernels."""

    truth: Flags
    """Slot by class."""
    fingerprints: Hashes
    groups: Ints
    """For each slot, one more than the example's last class, or 0 with no class."""
    group_sizes: Ints
    counts: Ints
    """The slots in use, and the random numbers drawn."""


class Plan(NamedTuple):
    """The slots that a block's rows go to, and the source of each row of the longer block."""

    slots: Ints
    """Each row's slot, or -1 for a row that is not kept."""
    sources: Ints
    """A row of the block, or for slot `s`, `-1 - s`."""
    known: Ints
    truth: Flags
    fingerprints: Hashes

    @classmethod
    def empty(cls, rows: int, most: int, classes: int) -> Self:
        slots, sources, known = (np.empty(size, np.int64) for size in (rows, most, most))
        return cls(slots, sources, known, np.empty((most, classes), "?"), np.empty(most, "u8"))


@leaf
def fill_plan(
    sample: Sample,
    targets: Targets,
    fingerprints: Hashes,
    corrects: Flags,
    rehearsals: Ints,
    admit: bool,
    plan: Plan,
) -> int:
    """Choose what is rehearsed and what is kept. Returns the length of the longer block."""
    at = 0
    for row in range(len(fingerprints)):
        plan.sources[at], plan.known[at] = row, targets.known[row]
        group, slot, plan.fingerprints[at] = 0, -1, fingerprints[row]
        for label in range(targets.truth.shape[1]):
            plan.truth[at, label] = targets.truth[row, label]
            group = label + 1 if targets.truth[row, label] else group
        at += 1
        if corrects[row]:
            held = sample.fingerprints[: sample.counts[0]]
            slot = find_example(held, sample.truth, fingerprints[row], targets.retracted[row])
        if slot >= 0:
            sample.group_sizes[sample.groups[slot]] -= 1
        elif targets.learn[row] and admit:
            slot = _vacate(sample)
        if slot >= 0:
            _occupy(sample, slot, group, fingerprints[row], targets.truth[row])
        plan.slots[row] = slot
        for turn in range(rehearsals[row] if sample.counts[0] else 0):
            slot = _draw(sample, _CHOICES if turn % 2 else 1, commonest=False)
            plan.sources[at], plan.known[at] = -1 - slot, max(targets.known[row], group)
            plan.fingerprints[at] = sample.fingerprints[slot]
            for label in range(targets.truth.shape[1]):
                plan.truth[at, label] = sample.truth[slot, label]
            at += 1
    return at


@leaf
def _vacate(sample: Sample) -> int:
    if sample.counts[0] < len(sample.groups):
        sample.counts[0] += 1
        return int(sample.counts[0] - 1)
    slot = _draw(sample, _CHOICES, commonest=True)
    sample.group_sizes[sample.groups[slot]] -= 1
    return slot


@leaf
def _occupy(sample: Sample, slot: int, group: int, fingerprint: np.uint64, truth: Flags) -> None:
    sample.groups[slot], sample.fingerprints[slot] = group, fingerprint
    sample.group_sizes[group] += 1
    for label, belongs in enumerate(truth):
        sample.truth[slot, label] = belongs


@leaf
def _draw(sample: Sample, choices: int, commonest: bool) -> int:
    """Draw `choices` random slots. Return the slot of the commonest class, or of the rarest."""
    best, best_size = 0, 0
    for choice in range(choices):
        sample.counts[1] += 1
        slot = int(np.int64(_random(sample.counts[1]) % np.uint64(sample.counts[0])))
        size = sample.group_sizes[sample.groups[slot]]
        if not choice or (size > best_size if commonest else size < best_size):
            best, best_size = slot, size
    return best


@leaf
def _random(draw: int) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = np.uint64(draw) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)

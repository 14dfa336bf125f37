"""Groups the waiting documents that fit no class, and tells which groups are new subjects.

A document's misfit is high if the model is unsure of it and it is unlike the examples. Any class
has some such documents, so a document counts only if its nearest neighbours are misfits too.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from streamclf.examples.entries import Entry
from streamclf.grouping.clusters import sample
from streamclf.grouping.groups import Group, group_texts
from streamclf.grouping.space import Space, opening
from streamclf.kernels.jit import Doubles, Ints
from streamclf.reviewing.scan import FIRST_COUNT, UNLABELLED, StoreScan, next_count
from streamclf.task.task import Task

Result = TypeVar("Result")

WINDOW = 4000
"""A document's neighbours are sought among about so many that came with it."""

_NEIGHBOURS, _NEIGHBOURS_IN_GROUP, _SMALLEST_GROUP = 8, 3, 6
_MISFIT = 0.2
_BACKGROUND = 1000
_USUAL_MISFIT, _EXCESS_OF_A_SUBJECT = 0.25, 3.5


class InTurn(Protocol):
    """Runs a job in a turn with the task."""

    def __call__(self, job: Callable[[Task], Result], /) -> Result: ...


class Unclassed(NamedTuple):
    """Waiting documents, oldest first, and the groups among them."""

    ids: list[str]
    texts: list[str]
    groups: list[Group]
    new: set[str]
    """The names of the groups that are new subjects. Those groups come first."""


def unclassed(in_turn: InTurn, most: int | None = None, count: int | None = None) -> Unclassed:
    """Look at the newest `most` waiting documents. With no examples, all of them fit no class."""
    scan, taught = in_turn(lambda task: (StoreScan(task), task.model.version))
    ids, texts, misfits = [], [], []
    entries = islice(scan.newest_first(UNLABELLED), most)
    for entry, misfit in _scored(in_turn, entries) if taught else ((e, 1.0) for e in entries):
        ids.append(entry.id)
        texts.append(opening(entry.text or ""))
        misfits.append(misfit)
    ids, texts = ids[::-1], texts[::-1]
    if not taught:
        return Unclassed(ids, texts, group_texts(texts, count), set())
    misfit_of = np.array(misfits[::-1])
    groups = _gathered(texts, misfit_of, count)
    new = {each.name for each in groups if _is_new(misfit_of, each.members, taught)}
    groups.sort(key=lambda group: (group.name not in new, -len(group.members)))
    return Unclassed(ids, texts, groups, new)


def _is_new(misfits: Doubles, members: Ints, examples: int) -> bool:
    """Whether a group has too much misfit to be a hard class, or one that few examples missed."""
    usual = _USUAL_MISFIT + 2 * np.quantile(misfits, 0.25)  # A weak model doubts everything.
    excess = (misfits[members] - usual).sum()
    return bool(excess * math.sqrt(min(1, examples / len(misfits))) >= _EXCESS_OF_A_SUBJECT)


def _scored(in_turn: InTurn, entries: Iterator[Entry]) -> Iterator[tuple[Entry, float]]:
    """Each entry with its misfit, from 0 to 1. The turns are short."""

    def score(part: list[Entry], task: Task) -> tuple[Doubles, float]:
        started = time.perf_counter()
        answers = task.scorer.answers([each.to_document() for each in part])
        misfits = np.sqrt(np.sqrt(answers.novelty) * (1 - answers.confidences).clip(0))
        return misfits, time.perf_counter() - started

    count = FIRST_COUNT
    while part := list(islice(entries, count)):
        misfits, seconds = in_turn(partial(score, part))
        yield from zip(part, misfits.tolist(), strict=True)
        count = next_count(count, seconds)


def _gathered(texts: list[str], misfits: Doubles, count: int | None) -> list[Group]:
    """The groups of misfits, each without the members whose neighbours lie mostly elsewhere."""
    if len(texts) <= _NEIGHBOURS or (misfits > _MISFIT).sum() < _SMALLEST_GROUP:
        return []
    windows = np.array_split(np.arange(len(texts)), math.ceil(len(texts) / WINDOW))
    nearest = np.vstack([_nearest([texts[row] for row in rows]) + rows[0] for rows in windows])
    is_misfit = misfits[nearest].mean(axis=1) > _MISFIT
    rows, others = np.flatnonzero(is_misfit), np.flatnonzero(~is_misfit)
    background = [texts[row] for row in others[sample(len(others), _BACKGROUND)]]
    groups = group_texts([texts[row] for row in rows], count, background)
    for group in groups:
        members = rows[group.members]
        inside = np.isin(nearest[members, 1:], members).sum(axis=1) >= _NEIGHBOURS_IN_GROUP
        group.members = members if count else members[inside]
        group.typical = [row for row in rows[group.typical].tolist() if row in group.members]
    return [each for each in groups if count or len(each.members) >= _SMALLEST_GROUP]


def _nearest(texts: list[str]) -> Ints:
    """For each text, its own place and then those of its neighbours."""
    points = Space(texts).points
    return points.nearest(points, 1 + _NEIGHBOURS)[0]

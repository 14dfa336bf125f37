"""Changes of the target, met in the closed loop: only the answers marked for review get labels.

A corpus is shuffled, and its classes are grouped into teams. A model learns some documents under
the old labels, and then serves more of them, a few at a time, under the new labels.
"""

import random
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from streamclf.evaluation import Figures
from streamclf.kernels.jit import Flags
from streamclf.pipeline import Pipeline
from streamclf.ports import NO_TIME, Batch, Output
from streamclf.records import Document, Label, Prediction, Record, without_labels
from streamclf.settings import ModelSettings, PipelineSettings
from streamclf.state import State

TAUGHT = SERVED = 3000
QUIET = 6000
AT_ONCE = 25
CHANGES = ("steady", "split", "swap", "moved", "new class")
CHANGED_TEAMS = {"clinc150": ("banking", "credit_cards"), "20news": ("rec", "sci")}

Message = dict[str, Any]
Labeller = Callable[[Document, Prediction], list[Label]]
"""Gives the labels that come for a document, given its truth and its answer."""


def marked_only(document: Document, answer: Prediction) -> list[Label]:
    return [Label(document.id, document.labels or ())] if answer.review else []


class Change(NamedTuple):
    before: list[Document]
    after: list[Document]
    quiet: list[Document]
    """More documents under the old labels, for a change that comes long after the start."""


def changed(messages: Sequence[Message], teams: tuple[str, str], change: str, seed: int) -> Change:
    """A class's team is its `domain`, or the part of its name before the first dot."""
    (a, b), shuffled = teams, random.Random(seed).sample(messages, len(messages))
    team_of = {each["label"]: each.get("domain", each["label"].split(".")[0]) for each in messages}
    in_a = sorted(name for name, team in team_of.items() if team == a)
    in_b = [name for name, team in team_of.items() if team == b]
    old, new = dict(team_of), dict(team_of)
    if change == "split":
        old |= dict.fromkeys(in_a + in_b, f"{a}-{b}")
    elif change == "swap":
        new |= dict.fromkeys(in_a, b) | dict.fromkeys(in_b, a)
    elif change == "moved":
        new |= dict.fromkeys(in_a[: len(in_a) // 2], b)
    earlier = [
        Document(each["id"], each["text"], (old[each["label"]],))
        for each in shuffled[SERVED:]
        if change != "new class" or each["label"] not in in_a
    ]
    after = [
        Document(each["id"], each["text"], (new[each["label"]],)) for each in shuffled[:SERVED]
    ]
    return Change(earlier[:TAUGHT], after, earlier[TAUGHT : TAUGHT + QUIET])


@dataclass
class ClosedLoop:
    """A source and a sink. Each batch brings the labels for the answers to the one before."""

    documents: Sequence[Document]
    labeller: Labeller = marked_only
    predictions: list[Prediction] = field(default_factory=list)
    checked: set[str] = field(default_factory=set)
    """The classes that were under check at any time."""
    figures: Figures = field(init=False)
    _labels: list[Label] = field(default_factory=list)

    def run(self, state: State, rules: PipelineSettings | None = None) -> "ClosedLoop":
        self._state = state
        self.figures = Pipeline(state, rules or PipelineSettings()).run(self, self)
        return self

    def batches(self) -> Iterator[Batch]:
        for start in range(0, len(self.documents) + AT_ONCE, AT_ONCE):
            part = self.documents[start : start + AT_ONCE]
            records: list[Record] = [*self._labels, *without_labels(part)]
            yield Batch(records, [start + 1.0] * len(records), start + 1.0)
            self.checked.update(self._state.status().checked_classes)
            # Wait for any rebuild, so that its takeover does not depend on the machine's speed.
            self._state.task.rebuilder.is_ready(seconds=600)

    def origin(self, index: int) -> tuple[str, bytes]:
        return str(index), b""

    def publish(self, batch: Batch, output: Output) -> None:
        answered = enumerate(output.predictions, len(self.predictions))
        self._labels = [
            it for at, each in answered for it in self.labeller(self.documents[at], each)
        ]
        self.predictions += output.predictions

    @property
    def wrong(self) -> Flags:
        pairs = zip(self.predictions, self.documents, strict=True)
        return np.array([(answer.label,) != each.labels for answer, each in pairs])

    @property
    def unmarked(self) -> Flags:
        return np.array([not each.review for each in self.predictions])

    def shares(self, first: int = 0) -> tuple[float, float]:
        """From this document on: the share that was not marked, and how much of that was right."""
        unmarked = self.unmarked[first:]
        return float(unmarked.mean()), float(1 - self.wrong[first:][unmarked].mean())

    def misestimates(self, first: int) -> list[float]:
        """At each point of the curve from this document on, the estimated error less the true."""
        wrong, window = self.wrong, self.figures.window
        return [
            (point.estimated_error or 0) - wrong[: point.documents][-window:].mean()
            for point in self.figures.traffic.curve
            if point.documents >= first
        ]


@dataclass
class _Archive:
    examples: Sequence[Document]

    def batches(self) -> Iterator[Batch]:
        yield Batch(self.examples, [NO_TIME] * len(self.examples))

    def origin(self, index: int) -> tuple[str, bytes]:
        return str(index), b""

    def publish(self, batch: Batch, output: Output) -> None:
        pass


def teach(examples: Sequence[Document], directory: Path) -> Path:
    """Replay labelled documents into a new state."""
    directory.mkdir()
    with State(directory, ModelSettings()) as state:
        Pipeline(state, PipelineSettings()).run(archive := _Archive(examples), archive)
    return directory


def serve(taught: Path, loop: ClosedLoop, rules: PipelineSettings | None = None) -> ClosedLoop:
    """Run the loop as a service, on a copy of a state."""
    with TemporaryDirectory() as scratch:
        directory = shutil.copytree(taught, Path(scratch, "state"))
        with State(directory, ModelSettings(), service=True) as state:
            return loop.run(state, rules)

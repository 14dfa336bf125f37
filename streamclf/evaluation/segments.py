"""The figures of each segment."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from streamclf.evaluation.figures import ModelStatus, SegmentFigures
from streamclf.evaluation.outcomes import Answered, GateLabels, Outcomes
from streamclf.evaluation.traffic import Traffic
from streamclf.segments import segment_of


class Segments:
    """A `Traffic` for each segment, which estimates its precision as that of the whole is."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._traffic: dict[str, Traffic] = {}
        self._inherited: Mapping[str, GateLabels] = {}

    def inherit(self, labels: Mapping[str, GateLabels]) -> None:
        self._inherited = labels
        for name, traffic in self._traffic.items():
            traffic.inherit(labels.get(name, ()))

    def add(self, answered: Answered, outcomes: Outcomes | None) -> None:
        answers = self._named(answered.segments or ())
        labels = self._named((outcomes and outcomes.segments) or ())
        for name in self._traffic.keys() & {*answers, *labels}:
            own = answers == name
            its = outcomes.take(labels == name).among(own) if outcomes else None
            self._traffic[name].add(answered.take(own), its, draws_curves=False)

    def figures(self, status: ModelStatus, only_mistakes_labelled: bool) -> list[SegmentFigures]:
        """The largest segment first. A learner answers nothing, and so has only thresholds."""
        found = []
        for name in sorted({*self._traffic, *status.segment_thresholds}):
            traffic = self._traffic.get(name) or Traffic(self._window)
            threshold = status.segment_thresholds.get(name)
            found.append(traffic.of_segment(name, threshold, only_mistakes_labelled))
        return sorted(found, key=lambda each: -each.documents)

    def to_bytes(self) -> dict[str, bytes]:
        return {name: traffic.to_bytes() for name, traffic in self._traffic.items()}

    def restore(self, saved: Mapping[str, bytes]) -> None:
        self._traffic = {}
        for name, content in saved.items():
            self._add_segment(name).restore(content)

    def _named(self, values: Sequence[str]) -> NDArray[np.object_]:
        names = {}
        for value in dict.fromkeys(values):
            name = names[value] = segment_of(value, self._traffic)
            if name not in self._traffic:
                self._add_segment(name).inherit(self._inherited.get(name, ()))
        return np.array([names[value] for value in values], object)

    def _add_segment(self, name: str) -> Traffic:
        return self._traffic.setdefault(name, Traffic(self._window))

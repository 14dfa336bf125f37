"""Takes a block through an ensemble's stages, and gives each row the first sure stage's answer."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamclf.kernels.jit import Doubles, Flags, Floats
from streamclf.kernels.threads import in_parallel
from streamclf.learners.base import Learner, Targets
from streamclf.model.combiner import Combined, Combiner
from streamclf.model.novelty import OUTLYING, Novelty
from streamclf.model.rehearsal.reservoir import Interleaved
from streamclf.model.stages import Stage
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.encoders import Encoders

_WORTH_A_THREAD = 1500
"""With fewer terms in a block, waking a second thread takes longer than it saves."""


class Sheet(NamedTuple):
    """A block on its way through the learners."""

    block: Block
    targets: Targets
    longer: Interleaved | None
    """The block for the learners that rehearse, if it differs."""
    scores: Floats
    """Learner by row by class. A learner's lines are zeros until it is asked."""

    def rows(self, wanted: Flags) -> "Sheet":
        """Some rows of an unlabelled block."""
        scores = self.scores.compress(wanted, axis=1)
        return Sheet(self.block.rows(wanted), self.targets.rows(wanted), None, scores)


class Cascade:
    """An ensemble's learners and stages, and the two measures of novelty."""

    def __init__(
        self, learners: Sequence[Learner[Any]], stages: list[Stage], encoders: Encoders
    ) -> None:
        self._learners, self.stages, self._encoders = learners, stages, encoders
        self._by_nearest = Novelty()
        # A score of `dense-centroid` is half a point under the cosine of two vectors so far apart.
        self._by_centroid = Novelty(offset=0.5)

    @property
    def combiner(self) -> Combiner:
        """The combiner of all the learners."""
        return self.stages[-1].combiner

    def sheet(self, block: Block, targets: Targets, longer: Interleaved | None = None) -> Sheet:
        scores = np.zeros((len(self._learners), *targets.truth.shape), np.float32)
        return Sheet(block, targets, longer, scores)

    def ask(self, which: Sequence[int], sheet: Sheet) -> None:
        """Have these learners score each row, and then learn the row if labelled."""
        if len(sheet.block.rich.terms) >= _WORTH_A_THREAD:
            in_parallel(partial(self._ask_one, sheet), which)
        else:
            for place in which:
                self._ask_one(sheet, place)

    def answer(self, sheet: Sheet, weights: Doubles, ask_all: bool) -> tuple[Combined, Doubles]:
        """Return each row's answer and novelty. `weights` are the rows' weights as tests.

        Without `ask_all`, which is for unlabelled rows alone, a stage gets only the rows that are
        still open. The answers are the same.
        """
        combined, novelty = self._answer_from(0, sheet, weights, ask_all, ~sheet.block.learn)
        if not ask_all:
            combined.trusted[:] = self.combiner.is_trusted
            combined.in_doubt[:] = self.combiner.in_doubt
        return combined, novelty

    def snapshot(self, scoring_only: bool) -> Snapshot:
        combiners = {stage.name: stage.combiner.snapshot(scoring_only) for stage in self.stages}
        novelty = {"novelty": self._by_nearest, "early_novelty": self._by_centroid}
        return combiners | {name: each.snapshot() for name, each in novelty.items()}

    def restore(self, snapshot: Snapshot) -> None:
        for stage in self.stages:
            stage.combiner.restore(snapshot[stage.name])
            if stage.nearest:
                self._by_nearest.restore(snapshot["novelty"])
            if stage.centroid is not None:
                self._by_centroid.restore(snapshot["early_novelty"])

    def _answer_from(
        self, at: int, sheet: Sheet, weights: Doubles, ask_all: bool, unencoded: Flags
    ) -> tuple[Combined, Doubles]:
        """The answers from the stage `at` on. A transformer encodes only the `unencoded` rows."""
        stage, (block, targets, longer, scores) = self.stages[at], sheet
        if stage.encodes:
            wanted = unencoded & (targets.known > 0)
            self._encoders.complete(block.embeddings, block.documents, wanted)
            if longer:
                longer.block.embeddings[longer.own_rows] = block.embeddings
        self.ask(stage.asked, sheet)
        combined, novelty = stage.combine(scores, targets, block, weights), np.zeros(len(block))

        if stage is not self.stages[-1]:
            unsure = combined.confidences < stage.confident
            if stage.centroid is not None:
                novelty = self._by_centroid.check(scores[stage.centroid], combined.likeliest, block)
                unsure |= novelty >= OUTLYING
            if ask_all:
                later, its = self._answer_from(at + 1, sheet, weights, True, unencoded & unsure)
                combined.defer(unsure, later)
                np.copyto(novelty, its, where=unsure)
            elif unsure.any():
                rest = sheet.rows(unsure), weights[unsure], False, unencoded[unsure]
                later, novelty[unsure] = self._answer_from(at + 1, *rest)
                combined.defer(unsure, later)

        if stage.nearest:
            novelty = self._by_nearest.check(stage.nearest.similarities, combined.likeliest, block)
        return combined, novelty

    def _ask_one(self, sheet: Sheet, place: int) -> None:
        learner, (block, targets, longer, out) = self._learners[place], sheet
        if longer and learner.rehearses:
            scores = np.zeros(longer.targets.truth.shape, np.float32)
            learner.predict_then_learn(longer.block, longer.targets, scores)
            out[place] = scores[longer.own_rows]
        else:
            learner.predict_then_learn(block, targets, out[place])

"""An ensemble: several learners, and the combiner that makes one prediction from their scores.

With a transformer there are two stages, each with a combiner. The first stage has the other
learners, and answers where confident. Only the remaining rows wait for the transformer.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any, Self

import numpy as np

from streamclf.kernels.jit import Doubles, Flags, Floats, Ints
from streamclf.kernels.threads import in_parallel
from streamclf.learners.base import DenseLearner, Learner, Targets
from streamclf.learners.dense_knn import DenseNeighbours
from streamclf.model.columns import ClassColumns
from streamclf.model.combiner import Combined, Combiner
from streamclf.model.novelty import Novelty
from streamclf.model.rehearsal.reservoir import Interleaved, Reservoir
from streamclf.model.runs import REHEARSALS, Runs
from streamclf.model.scores import Choices, Scores, best_columns, claimed_sets
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.encoders import Encoders

Members = Mapping[str, Learner[Any]]

_REHEARSALS_IF_SUSPECT = 16
"""The number of earlier examples that follow each new example while labels are suspect."""
_SUSPECT_BELOW = 0.1
_CONFIDENT = 0.8
"""The first stage answers from this confidence up."""
_ONE_SHOT_IF_DESCRIBED = 20
"""With only descriptions to go by, a one-shot learner's first weight is multiplied by this."""
_TRANSFORMER = 4
"""The factor on the first weight of a learner that reads the transformer."""
_FEW_EXAMPLES = 8
_WORTH_A_THREAD = 1500
"""With fewer terms in a block, waking a second thread takes longer than it saves."""


class Ensemble:
    """Runs the learners over a block, with rehearsal, and combines their scores."""

    def __init__(
        self, prototypes: Members, multi_label: bool, rehearsal: int, encoders: Encoders
    ) -> None:
        """`rehearsal` is how many examples are kept to learn again."""
        late = {
            name
            for name, each in prototypes.items()
            if encoders.transformer and isinstance(each, DenseLearner) and not each.settings.static
        }
        self.members = {
            name: prototypes[name].fresh() for name in sorted(prototypes, key=late.__contains__)
        }
        self._learners = [*self.members.values()]
        self.reads_text = any(learner.reads_text for learner in self._learners)
        self.multi_label, self._encoders = multi_label, encoders
        self._early = len(self.members) - len(late)
        """The number of leading members that do without the transformer."""
        self._start_combiners(one_shot_factor=1)
        self._runs = Runs()
        subwords = any(learner.reads_subwords for learner in self._learners)
        self._reservoir = Reservoir(rehearsal, encoders.width, subwords)
        self._novelty = Novelty()
        on_every_row = self._learners[: self._early or None]
        self._nearest = next(
            (each for each in on_every_row if isinstance(each, DenseNeighbours)), None
        )
        """The member whose cosines tell novelty."""
        self._untaught: set[int] = set()
        """The columns of the classes that have only a description."""
        self.is_suspicious = False
        """Whether labels contradicted the model at the last `check_trust`."""
        self._columns = ClassColumns([], multi_label)

    @property
    def classes(self) -> list[str]:
        return self._columns.classes

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.members, self._combiner.shares, strict=True))

    @property
    def nbytes(self) -> int:
        return sum(learner.nbytes for learner in self._learners)

    @property
    def shares(self) -> dict[str, float]:
        """Each class's share of the recent examples."""
        return dict(zip(self.classes, chain(self._runs.shares, repeat(0.0)), strict=False))

    @property
    def in_doubt(self) -> bool:
        return self._combiner.in_doubt

    def predict_then_learn(self, block: Block) -> Scores:
        """Score each row, and then learn the row if labelled."""
        targets = self._columns.targets(block)
        discounts = self._runs.discount(targets, block.corrects)
        weights, suspect = discounts.weights, self.is_suspicious
        rehearsals = _REHEARSALS_IF_SUSPECT * block.learn if suspect else discounts.rehearsals
        longer = self._reservoir.interleave(block, targets, rehearsals, not suspect)
        members, (rows, classes) = len(self.members), targets.truth.shape
        scores = np.zeros((members, rows, classes), np.float32)
        self._score(range(self._early), block, targets, longer, scores)
        if self._encoders.transformer:
            combined = self._in_two_stages(block, targets, longer, weights, scores)
        else:
            combined = self._combiner.predict_then_learn(scores, targets, block, weights)
        best, columns = np.empty((members + 1, rows), np.int64), self._columns
        best_columns(scores, combined.probabilities, targets.known, best)
        if self.multi_label:
            choices = claimed_sets(columns.classes, scores, combined.probabilities, targets.known)
        else:
            choices = Choices(columns.singletons, best)
        likeliest = best[-1]
        if self._nearest:
            novelty = self._novelty.check(self._nearest.similarities, likeliest, block)
        else:
            novelty = np.zeros(rows)
        untaught, fair = self._only_described(likeliest, targets), discounts.fair
        return Scores(columns.classes, choices, targets.known, fair, untaught, combined, novelty)

    def learn_descriptions(self, block: Block) -> None:
        """Teach the members the classes' descriptions, and leave the combiner alone."""
        if not (before := len(self.classes)):
            self._start_combiners(_ONE_SHOT_IF_DESCRIBED)
        self._teach(block, rehearsals=0)
        self._untaught.update(range(before, len(self.classes)))

    def check_trust(self) -> None:
        """Decide whether the next labels are suspect. Runs at fixed counts of examples."""
        self.is_suspicious = self._combiner.trust < _SUSPECT_BELOW

    def learn_from(self, donor: Self, classes: Mapping[str, float], terms: int) -> None:
        """Teach the members the examples that another ensemble keeps of these classes.

        A class is left out once this ensemble has seen a few examples of the class, and at least
        the class's given share.
        """
        held, offered = self._reservoir, donor._reservoir
        seen = Counter(dict(zip(self.classes, held.truth.sum(axis=0).tolist(), strict=False)))
        names = donor.classes[: offered.truth.shape[1]]
        others = [column for column, name in enumerate(names) if name not in classes]
        lacking = [
            at
            for at, (name, kept) in enumerate(zip(names, offered.truth.sum(axis=0), strict=False))
            if name in classes and seen[name] < max(_FEW_EXAMPLES, classes[name] * kept)
        ]
        wanted: Flags = np.asarray(offered.truth[:, lacking].any(axis=1))
        wanted[wanted] = ~offered.truth[wanted][:, others].any(axis=1)
        wanted[wanted] = ~np.isin(offered.fingerprints[wanted], held.fingerprints)
        if not wanted.any():
            return
        self._teach(offered.examples(donor.classes, terms).rows(wanted), REHEARSALS)
        untaught, column_of = (donor.classes[at] for at in donor._untaught), self._columns.column_of
        self._untaught.update(
            column_of[name] for name in untaught if name in column_of and not seen[name]
        )

    def raw_scores(self, block: Block, skip_neighbours: bool = False) -> Doubles:
        """The first stage's raw scores for unlabelled rows, summed as its combiner weighs them.

        `skip_neighbours` leaves out the learners that find neighbours, unless there is no other.
        """
        targets, scales = self._columns.targets(block), (self._first_stage or self._combiner).scales
        stage = range(len(scales))
        others = [at for at in stage if not self._learners[at].finds_neighbours]
        asked = others if skip_neighbours and others else list(stage)
        scores = np.zeros((len(scales), *targets.truth.shape), np.float32)
        self._score(asked, block, targets, None, scores)
        total = np.zeros(targets.truth.shape)
        for at in asked:
            total += scores[at] * scales[at]
        return total

    def fresh(self) -> Self:
        """Return an untrained ensemble with the same settings."""
        return type(self)(self.members, self.multi_label, self._reservoir.size, self._encoders)

    def rename(self, names: Mapping[str, str]) -> None:
        """Rename classes, keeping what was learned. No two classes may get the same name."""
        renamed = [names.get(name, name) for name in self.classes]
        self._columns = ClassColumns(renamed, self.multi_label)

    def keep(self, kept: Flags) -> None:
        parts: list[Reservoir | Learner[Any]] = [self._reservoir, *self._learners]
        in_parallel(lambda part: part.keep(kept), parts)

    def truncate(self) -> None:
        for learner in self._learners:
            learner.truncate()

    def snapshot(self, scoring_only: bool = False) -> Snapshot:
        members = in_parallel(lambda each: each.snapshot(scoring_only), self._learners)
        return {
            "classes": list(self.classes),
            "combiner": self._combiner.snapshot(scoring_only),
            "first_stage": self._first_stage and self._first_stage.snapshot(scoring_only),
            "novelty": self._novelty.snapshot(),
            "untaught": sorted(self._untaught),
            "runs": self._runs.snapshot(),
            "reservoir": None if scoring_only else self._reservoir.snapshot(),
            "suspect": self.is_suspicious,
            "members": {str(place): member for place, member in enumerate(members)},
        }

    def restored(self, snapshot: Snapshot) -> Self:
        """Return an ensemble with the same settings that takes over the snapshot's arrays."""
        ensemble = self.fresh()
        ensemble._columns = ClassColumns(snapshot["classes"], self.multi_label)
        ensemble._combiner.restore(snapshot["combiner"])
        if ensemble._first_stage:
            ensemble._first_stage.restore(snapshot["first_stage"])
        if ensemble._nearest:
            ensemble._novelty.restore(snapshot["novelty"])
        ensemble._untaught = set(snapshot["untaught"])
        ensemble._runs.restore(snapshot["runs"])
        ensemble.is_suspicious = snapshot["suspect"]
        if snapshot["reservoir"]:
            ensemble._reservoir.restore(snapshot.pop("reservoir"))
        for place, learner in enumerate(ensemble._learners):
            learner.restore(snapshot["members"].pop(str(place)))
        return ensemble

    def _start_combiners(self, one_shot_factor: float) -> None:
        priors = [
            each.prior_weight * (one_shot_factor if each.one_shot else 1) for each in self._learners
        ]
        early, late = priors[: self._early], priors[self._early :]
        self._first_stage = Combiner(early, self.multi_label) if early and late else None
        self._combiner = Combiner(early + [_TRANSFORMER * each for each in late], self.multi_label)

    def _teach(self, block: Block, rehearsals: int) -> None:
        """Teach the members a block, and leave the combiner alone."""
        targets = self._columns.targets(block)
        longer = self._reservoir.interleave(block, targets, rehearsals * block.learn, admit=True)
        scores = np.zeros((len(self.members), *targets.truth.shape), np.float32)
        self._score(range(len(scores)), block, targets, longer, scores)

    def _score(
        self,
        which: Sequence[int],
        block: Block,
        targets: Targets,
        longer: Interleaved | None,
        out: Floats,
    ) -> None:
        """Run these members over the block. `out` is member by row by class."""
        if len(block.rich.terms) >= _WORTH_A_THREAD:
            in_parallel(partial(_run, self._learners, block, targets, longer, out), which)
        else:
            for place in which:
                _run(self._learners, block, targets, longer, out, place)

    def _in_two_stages(
        self,
        block: Block,
        targets: Targets,
        longer: Interleaved | None,
        weights: Doubles,
        scores: Floats,
    ) -> Combined:
        """Given the early members' scores, add the other members' scores and combine all.

        An example is always encoded, but gets the answer that it would have got without a label.
        """
        first, confident = None, np.zeros(len(block), np.bool_)
        if self._first_stage:
            early = scores[: self._early]
            first = self._first_stage.predict_then_learn(early, targets, block, weights)
            confident = first.confidences >= _CONFIDENT
        wanted = ~confident & ~block.learn & (targets.known > 0)
        self._encoders.complete(block.embeddings, block.documents, wanted)
        if longer:
            longer.block.embeddings[longer.own_rows] = block.embeddings
        self._score(range(self._early, len(scores)), block, targets, longer, scores)
        combined = self._combiner.predict_then_learn(scores, targets, block, weights)
        if first:
            combined.probabilities[confident] = first.probabilities[confident]
            combined.confidences[confident] = first.confidences[confident]
        return combined

    def _only_described(self, best: Ints, targets: Targets) -> Flags:
        """The rows whose best class has had no example, counting those in the rows before."""
        untaught = np.zeros(len(best), np.bool_)
        if not self._untaught:
            return untaught
        for row, column in enumerate(best.tolist()):
            untaught[row] = column in self._untaught
            self._untaught.difference_update(np.flatnonzero(targets.truth[row]).tolist())
        return untaught


def _run(
    learners: Sequence[Learner[Any]],
    block: Block,
    targets: Targets,
    longer: Interleaved | None,
    out: Floats,
    place: int,
) -> None:
    """Run a learner over the block, or over the `longer` block if the learner rehearses."""
    learner = learners[place]
    if longer and learner.rehearses:
        scores = np.zeros(longer.targets.truth.shape, np.float32)
        learner.predict_then_learn(longer.block, longer.targets, scores)
        out[place] = scores[longer.own_rows]
    else:
        learner.predict_then_learn(block, targets, out[place])

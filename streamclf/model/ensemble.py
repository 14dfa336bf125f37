"""An ensemble: several learners, in stages, whose scores are combined into one prediction."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import chain, repeat
from typing import Any, Self

import numpy as np

from streamclf.kernels.jit import Doubles, Flags, Ints
from streamclf.kernels.threads import in_parallel
from streamclf.learners.base import DenseLearner, Learner, Targets
from streamclf.model.cascade import Cascade
from streamclf.model.columns import ClassColumns
from streamclf.model.rehearsal.reservoir import Reservoir
from streamclf.model.runs import REHEARSALS, Runs
from streamclf.model.scores import Choices, Scores, best_columns, claimed_sets
from streamclf.model.stages import plan_stages
from streamclf.records import Snapshot
from streamclf.text.block import Block
from streamclf.text.embeddings import STATIC_WIDTH
from streamclf.text.encoders import Encoders

Members = Mapping[str, Learner[Any]]

_REHEARSALS_IF_SUSPECT = 16
"""The number of earlier examples that follow each new example while labels are suspect."""
_SUSPECT_BELOW = 0.1
_ONE_SHOT_IF_DESCRIBED = 20
"""With only descriptions to go by, a one-shot learner's first weight is multiplied by this."""
_FEW_EXAMPLES = 8


class Ensemble:
    """Runs the learners over a block, with rehearsal, and combines their scores."""

    def __init__(
        self,
        prototypes: Members,
        multi_label: bool,
        rehearsal: int,
        encoders: Encoders,
        cheap_first: bool,
    ) -> None:
        """`rehearsal` is how many examples are kept to learn again.

        `cheap_first` lets the cheapest learners answer where they are confident.
        """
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
        self.cheap_first = cheap_first
        light = len(self.members) - len(late)
        self._plan_stages = partial(plan_stages, self._learners, light, cheap_first, multi_label)
        self._cascade = Cascade(self._learners, self._plan_stages(), encoders)
        self._runs = Runs()
        subwords = any(learner.reads_subwords for learner in self._learners)
        self._reservoir = Reservoir(rehearsal, encoders.width, subwords)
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
        return dict(zip(self.members, self._cascade.combiner.shares, strict=True))

    @property
    def nbytes(self) -> int:
        return sum(learner.nbytes for learner in self._learners)

    @property
    def shares(self) -> dict[str, float]:
        """Each class's share of the recent examples."""
        return dict(zip(self.classes, chain(self._runs.shares, repeat(0.0)), strict=False))

    @property
    def in_doubt(self) -> bool:
        return self._cascade.combiner.in_doubt

    def predict_then_learn(self, block: Block, ask_all: bool = True) -> Scores:
        """Score each row, and then learn the row if labelled.

        Without `ask_all`, which is for unlabelled rows alone, the learners' own choices are left
        out, and so is the work that only those need.
        """
        targets = self._columns.targets(block)
        discounts = self._runs.discount(targets, block.corrects)
        weights, suspect = discounts.weights, self.is_suspicious
        rehearsals = _REHEARSALS_IF_SUSPECT * block.learn if suspect else discounts.rehearsals
        longer = self._reservoir.interleave(block, targets, rehearsals, not suspect)
        sheet = self._cascade.sheet(block, targets, longer)
        combined, novelty = self._cascade.answer(sheet, weights, ask_all)
        scores, columns = sheet.scores if ask_all else sheet.scores[:0], self._columns
        if self.multi_label:
            choices = claimed_sets(columns.classes, scores, combined.probabilities, targets.known)
        else:
            best = np.empty((len(scores) + 1, len(block)), np.int64)
            best_columns(scores, combined.likeliest, targets.known, best)
            choices = Choices(columns.singletons, best)
        if ask_all and (last := self._cascade.stages[-1]).encodes:
            # A learner with no vector to read has no answer of its own, and stands by the model's.
            unread = ~block.embeddings[:, STATIC_WIDTH:].any(axis=1)
            choices.places[np.ix_(np.array(last.asked), unread)] = choices.places[-1, unread]
        untaught, fair = self._only_described(combined.likeliest, targets), discounts.fair
        return Scores(columns.classes, choices, targets.known, fair, untaught, combined, novelty)

    def learn_descriptions(self, block: Block) -> None:
        """Teach the members the classes' descriptions, and leave the combiner alone."""
        if not (before := len(self.classes)):
            self._cascade.stages = self._plan_stages(_ONE_SHOT_IF_DESCRIBED)
        self._teach(block, rehearsals=0)
        self._untaught.update(range(before, len(self.classes)))

    def check_trust(self) -> None:
        """Decide whether the next labels are suspect. Runs at fixed counts of examples."""
        self.is_suspicious = self._cascade.combiner.trust < _SUSPECT_BELOW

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
        """Raw scores for unlabelled rows, weighed as in the last stage without a transformer.

        `skip_neighbours` leaves out the learners that find neighbours, unless there is no other.
        """
        stages = self._cascade.stages
        stage = ([each for each in stages if not each.encodes] or stages)[-1]
        sheet = self._cascade.sheet(block, self._columns.targets(block))
        others = [at for at in stage.heard if not self._learners[at].finds_neighbours]
        asked = others if skip_neighbours and others else stage.heard
        self._cascade.ask(asked, sheet)
        total, scales = np.zeros(sheet.targets.truth.shape), stage.combiner.scales
        for at in asked:
            total += sheet.scores[at] * scales[at]
        return total

    def fresh(self) -> Self:
        """Return an untrained ensemble with the same settings."""
        return type(self)(
            self.members, self.multi_label, self._reservoir.size, self._encoders, self.cheap_first
        )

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
            **self._cascade.snapshot(scoring_only),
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
        ensemble._cascade.restore(snapshot)
        ensemble._untaught = set(snapshot["untaught"])
        ensemble._runs.restore(snapshot["runs"])
        ensemble.is_suspicious = snapshot["suspect"]
        if snapshot["reservoir"]:
            ensemble._reservoir.restore(snapshot.pop("reservoir"))
        for place, learner in enumerate(ensemble._learners):
            learner.restore(snapshot["members"].pop(str(place)))
        return ensemble

    def _teach(self, block: Block, rehearsals: int) -> None:
        """Teach the members a block, and leave the combiner alone."""
        targets = self._columns.targets(block)
        longer = self._reservoir.interleave(block, targets, rehearsals * block.learn, admit=True)
        self._cascade.ask(range(len(self._learners)), self._cascade.sheet(block, targets, longer))

    def _only_described(self, best: Ints, targets: Targets) -> Flags:
        """The rows whose best class has had no example, counting those in the rows before."""
        untaught = np.zeros(len(best), np.bool_)
        if not self._untaught:
            return untaught
        for row, column in enumerate(best.tolist()):
            untaught[row] = column in self._untaught
            self._untaught.difference_update(np.flatnonzero(targets.truth[row]).tolist())
        return untaught

"""An ensemble: several learners, and the combiner that makes one prediction from their scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, compress, repeat
from typing import Any, NamedTuple, Self

import numpy as np

from streamclf.kernels.jit import Doubles, Flags, Floats, Ints, kernel
from streamclf.kernels.threads import in_parallel, in_turn
from streamclf.learners.base import Learner, Targets
from streamclf.model.combiner import Combined, Combiner
from streamclf.model.rehearsal import Interleaved, Reservoir
from streamclf.model.runs import FAIR, Runs
from streamclf.records import Labels, Snapshot
from streamclf.text.block import Block

Members = Mapping[str, Learner[Any]]

_REHEARSALS_IN_RUN, _REHEARSALS_IF_SUSPECT = 3, 16
"""How many earlier examples follow each new one."""
_SUSPECT_BELOW = 0.1
_FEW_EXAMPLES = 8
_WORTH_A_THREAD = 1500
"""With fewer terms in a block, waking a second thread takes longer than it saves."""


class Scores(NamedTuple):
    """An ensemble's output for each row of a block, made before it learned that row."""

    classes: list[str]
    chosen: list[Labels | None]
    by_learner: list[list[Labels | None]]
    known: Ints
    """How many of the classes it had seen."""
    fair: Flags
    """Its label tests the model: it is neither a correction nor deep in a run of one class."""
    combined: Combined

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Verdicts that have the same classes, as one."""
        classes, chosen, by_learner, known, fair, combined = zip(*parts, strict=True)
        return cls(
            classes[0],
            list(chain(*chosen)),
            [list(chain(*parts)) for parts in zip(*by_learner, strict=True)],
            np.concatenate(known),
            np.concatenate(fair),
            Combined(*map(np.concatenate, zip(*combined, strict=True))),
        )


class Ensemble:
    """Runs the learners over a block, with rehearsal, and combines their scores."""

    def __init__(self, prototypes: Members, multi_label: bool, rehearsal: int) -> None:
        """`rehearsal` is how many examples are kept to learn again."""
        self.members = {name: prototype.fresh() for name, prototype in prototypes.items()}
        self._multi_label = multi_label
        self._combiner = Combiner([each.prior_weight for each in prototypes.values()], multi_label)
        self._runs = Runs()
        self._reservoir = Reservoir(rehearsal)
        self._suspect = False
        """Whether labels contradicted the model at the last `check_trust`."""
        self._name_columns([])

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.members, self._combiner.shares, strict=True))

    @property
    def nbytes(self) -> int:
        return sum(learner.nbytes for learner in self.members.values())

    @property
    def shares(self) -> dict[str, float]:
        """Each class's share of the recent examples."""
        return dict(zip(self.classes, chain(self._runs.shares, repeat(0.0)), strict=False))

    @property
    def reads_text(self) -> bool:
        return any(learner.reads_text for learner in self.members.values())

    @property
    def in_doubt(self) -> bool:
        return self._combiner.in_doubt

    def predict_then_learn(self, block: Block) -> Scores:
        """Judge each row, and then learn it if it has labels."""
        targets = self._targets(block)
        weights, in_long_run = self._runs.discount(targets)
        if self._suspect:
            rehearsals = _REHEARSALS_IF_SUSPECT * block.learn
        else:
            rehearsals = _REHEARSALS_IN_RUN * in_long_run
        longer = self._reservoir.interleave(block, targets, rehearsals, admit=not self._suspect)
        scores = self._scores(block, targets, longer)
        combined = self._combiner.predict_then_learn(scores, targets, block, weights)
        if self._multi_label:
            claims = np.concatenate([scores > 0, [combined.probabilities > 0.5]])
            *by_learner, chosen = (self._label_sets(claim, targets.known) for claim in claims)
        else:
            best = _best(scores, combined.probabilities, targets.known)
            *by_learner, chosen = self._singletons[best].tolist()
        fair = (weights >= FAIR) & ~block.corrects
        return Scores(self.classes, chosen, by_learner, targets.known, fair, combined)

    def check_trust(self) -> None:
        """Decide whether the next labels are suspect. Call it at fixed counts of examples."""
        self._suspect = self._combiner.trust < _SUSPECT_BELOW

    def learn_from(self, donor: Self, classes: Sequence[str], terms: int) -> None:
        """Teach the members what another keeps of these classes, where they have seen very few."""
        held = self._reservoir.examples(self.classes, terms)
        offered = donor._reservoir.examples(donor.classes, terms)
        seen = Counter(name for each in held.documents for name in each.labels or ())
        lacking = {name for name in classes if seen[name] < _FEW_EXAMPLES}
        label_sets = (set(each.labels or ()) for each in offered.documents)
        wanted = np.array(
            [its.issubset(classes) and bool(its & lacking) for its in label_sets], "?"
        )
        if len(block := offered.rows(wanted & ~np.isin(offered.fingerprints, held.fingerprints))):
            targets, rehearsals = self._targets(block), _REHEARSALS_IN_RUN * block.learn
            longer = self._reservoir.interleave(block, targets, rehearsals, admit=True)
            self._scores(block, targets, longer)

    def raw_scores(self, block: Block) -> Doubles:
        """The members' raw scores for unlabelled rows, summed as the combiner weighs them."""
        scores = self._scores(block, self._targets(block), None)
        return np.asarray((scores * self._combiner.scales[:, None, None]).sum(axis=0))

    def fresh(self) -> Self:
        """One like it that has learned nothing."""
        return type(self)(self.members, self._multi_label, self._reservoir.size)

    def rename(self, names: Mapping[str, str]) -> None:
        """Let what was learned under one name answer to another. No two may end up the same."""
        self._name_columns([names.get(name, name) for name in self.classes])

    def keep(self, kept: Flags) -> None:
        self._reservoir.keep(kept)
        for learner in self.members.values():
            learner.keep(kept)

    def snapshot(self, scoring_only: bool = False) -> Snapshot:
        return {
            "classes": list(self.classes),
            "combiner": self._combiner.snapshot(scoring_only),
            "runs": self._runs.snapshot(),
            "reservoir": None if scoring_only else self._reservoir.snapshot(),
            "suspect": self._suspect,
            "members": {
                str(place): learner.snapshot(scoring_only)
                for place, learner in enumerate(self.members.values())
            },
        }

    def restored(self, snapshot: Snapshot) -> Self:
        """One like it that has learned what the snapshot holds."""
        ensemble = self.fresh()
        ensemble._name_columns(snapshot["classes"])
        ensemble._combiner.restore(snapshot["combiner"])
        ensemble._runs.restore(snapshot["runs"])
        ensemble._suspect = snapshot["suspect"]
        if snapshot["reservoir"]:
            ensemble._reservoir.restore(snapshot["reservoir"])
        for place, learner in enumerate(ensemble.members.values()):
            learner.restore(snapshot["members"][str(place)])
        return ensemble

    def _name_columns(self, classes: list[str]) -> None:
        self.classes = classes
        self._columns = {name: column for column, name in enumerate(classes)}
        # The last entry answers to the column -1, which stands for no answer.
        self._singletons = np.fromiter([*zip(classes), None], object)

    def _targets(self, block: Block) -> Targets:
        """Number the block's classes, taking in new ones."""
        columns, known, rows, taught = self._columns, [], [], []
        for row, document in enumerate(block.documents):
            known.append(len(columns))
            for name in document.labels or ():
                rows.append(row)
                taught.append(columns.setdefault(name, len(columns)))
        if len(columns) > len(self.classes):
            self._name_columns(list(columns))
        truth, retracted = np.zeros((2, len(block), len(columns)), np.bool_)
        truth[rows, taught] = True
        for row in compress(range(len(block)), block.retracted):
            for name in block.retracted[row] or ():
                if columns.get(name, known[row]) < known[row]:
                    retracted[row, columns[name]] = True
        rehearsed = np.zeros(len(block), np.bool_)
        return Targets(
            block.learn, truth, retracted, np.array(known, "i8"), self._multi_label, rehearsed
        )

    def _scores(self, block: Block, targets: Targets, longer: Interleaved | None) -> Floats:
        scores = np.zeros((len(self.members), *targets.truth.shape), np.float32)
        jobs = [
            partial(_rehearse, learner, longer, scores[place])
            if longer and learner.rehearses
            else partial(learner.predict_then_learn, block, targets, scores[place])
            for place, learner in enumerate(self.members.values())
        ]
        (in_parallel if len(block.rich.terms) >= _WORTH_A_THREAD else in_turn)(jobs)
        return scores

    def _label_sets(self, claims: Flags, known: Ints) -> list[Labels | None]:
        return [
            tuple(sorted(compress(self.classes[:count], row))) if count else None
            for row, count in zip(claims.tolist(), known.tolist(), strict=True)
        ]


def _rehearse(learner: Learner[Any], longer: Interleaved, scores: Floats) -> None:
    all_scores = np.zeros(longer.targets.truth.shape, np.float32)
    learner.predict_then_learn(longer.block, longer.targets, all_scores)
    scores[:] = all_scores[longer.own_rows]


@kernel
def _best(scores: Floats, probabilities: Doubles, known: Ints) -> Ints:
    """Each learner's best column for each row, and in the last line the combiner's."""
    best = np.full((len(scores) + 1, len(known)), -1)
    for row, count in enumerate(known):
        if count:
            for learner in range(len(scores)):
                best[learner, row] = np.argmax(scores[learner, row, :count])
            best[-1, row] = np.argmax(probabilities[row, :count])
    return best

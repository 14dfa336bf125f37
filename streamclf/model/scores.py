"""An ensemble's output for a block."""

from itertools import compress

import numpy as np
from msgspec import Struct

from streamclf.kernels.jit import Doubles, Flags, Floats, Ints, leaf
from streamclf.kernels.reductions import first_largest
from streamclf.model.combiner import Combined
from streamclf.records import Drift, Labels


class Choices(Struct, frozen=True):
    """The classes that were chosen, as places in a list of answers."""

    answers: list[Labels | None]
    places: Ints
    """A line for each learner and then one for the combiner, with a column for each row."""

    def line(self, line: int) -> list[Labels | None]:
        return list(map(self.answers.__getitem__, self.places[line].tolist()))


class Scores(Struct, frozen=True):
    """An ensemble's output for each row of a block, from before the row was learned."""

    classes: list[str]
    choices: Choices
    known: Ints
    """The number of classes seen before the row."""
    fair: Flags
    """The row's label is a test: neither a correction nor deep in a run of one class."""
    untaught: Flags
    """The row's likeliest class had a description, but no example."""
    combined: Combined
    novelty: Doubles
    drift: Drift | None = None
    """A drift that was noticed after the last row."""

    @property
    def chosen(self) -> list[Labels | None]:
        return self.choices.line(-1)


def claimed_sets(
    classes: list[str], scores: Floats, probabilities: Doubles, known: Ints
) -> Choices:
    """Return the choices for multi-label data, where each class is chosen by its own score."""
    claims = np.concatenate([scores > 0, [probabilities > 0.5]])
    answers = [
        tuple(sorted(compress(classes[:count], row))) if count else None
        for line in claims.tolist()
        for row, count in zip(line, known.tolist(), strict=True)
    ]
    return Choices(answers, np.arange(len(answers)).reshape(claims.shape[:2]))


@leaf
def best_columns(scores: Floats, likeliest: Ints, known: Ints, best: Ints) -> None:
    """Fill in each learner's best column for each row, and last the combiner's. -1 is none."""
    for row in range(len(known)):
        for learner in range(len(scores)):
            best[learner, row] = first_largest(scores[learner, row, : known[row]])
        best[len(scores), row] = likeliest[row]

"""Runs each contender over a sample, and ranks them."""

import logging
import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from operator import ne
from statistics import fmean

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamclf.comparison.contenders import PRESENT
from streamclf.comparison.replays import Loss, Replay, losses, replay
from streamclf.comparison.sample import Sample
from streamclf.comparison.settings import FEWEST_DOCUMENTS
from streamclf.errors import StreamclfError
from streamclf.evaluation.baselines import Baselines
from streamclf.evaluation.classes import ClassCounter
from streamclf.kernels.jit import Doubles
from streamclf.model.members import ModelSpec
from streamclf.records import Labels

_Z = 1.96
"""Standard deviations that hold 95% of a normal distribution."""

log = logging.getLogger(__name__)


class Performance(Struct, frozen=True, kw_only=True):
    """One contender's error, speed and size."""

    errors: int
    error_rate: float
    error_interval: tuple[float, float]
    near_best: bool
    """Chance could explain why the pick made fewer errors."""
    macro_f1: float | None
    micro_f1: float | None
    documents_per_second: float
    memory_bytes: int
    bias: float | None
    variance: float | None
    change: float | None = None
    """On a state, the error rate less that of the present settings."""
    change_interval: tuple[float, float] | None = None

    @property
    def beats_present(self) -> bool:
        return self.change_interval is not None and self.change_interval[1] < 0


class Comparison(Struct, frozen=True, kw_only=True):
    """The result of `compare`."""

    labelled: int
    sampled: int
    tested: int
    """The sampled documents that count in the figures. The others are only learned."""
    rejected: int
    shuffled: bool
    """The corpus was sorted by class, so it was put in a random order."""
    learners: dict[str, Performance]
    """Fewest errors first. Equals stay in the order in which they were named."""
    pick: str


def rank(
    sample: Sample,
    contenders: Mapping[str, ModelSpec],
    resamples: int,
    begin: Callable[[str], None] = lambda name: None,
    weights: Mapping[str, float] | None = None,
) -> Comparison:
    """`begin` is told the name of each contender as its turn comes.

    A state's sample has `weights`, by id, and one of its contenders is named `PRESENT`.
    """
    documents = sample.documents()
    truths = [document.labels or () for document in documents]
    if len(truths) < FEWEST_DOCUMENTS or len(set(truths)) < 2:
        raise StreamclfError(
            f"A comparison needs {FEWEST_DOCUMENTS} labelled documents, of two classes or more. "
            f"Found: {len(truths):,}, of {len(set(truths))}. Check which field holds the labels."
        )
    if shuffled := _sorted_by_class(truths):
        log.warning("The documents are sorted by class, so they are compared in a random order.")
        random.Random(0).shuffle(documents)
        truths = [document.labels or () for document in documents]
    weight = np.array([1.0 if weights is None else weights.get(it.id, 0.0) for it in documents])
    if (tested := int(np.count_nonzero(weight))) < FEWEST_DOCUMENTS:
        raise StreamclfError(
            f"A comparison needs {FEWEST_DOCUMENTS} labels that can judge an answer. Found: "
            f"{tested}. Label the answers that are marked for review."
        )

    results = {}
    for name, spec in contenders.items():
        begin(name)
        run = replay(spec, documents)
        results[name] = run, list(losses(spec, documents, run.vectors, resamples))
    wrong = {name: weight * [*map(ne, run.answers, truths)] for name, (run, _) in results.items()}
    ranked = sorted(wrong, key=lambda name: wrong[name].sum())
    learners = {}
    for name in ranked:
        each = _performance(*results[name], truths, weight, wrong[ranked[0]])
        if weights is not None:
            gap, reach = (x / float(weight.sum()) for x in _paired(wrong[name], wrong[PRESENT]))
            each = replace(each, change=gap, change_interval=(gap - reach, gap + reach))
        learners[name] = each
    # A state keeps its settings unless others are better beyond chance.
    better = (name for name, each in learners.items() if each.beats_present)
    return Comparison(
        labelled=sample.offered,
        sampled=len(documents),
        tested=tested,
        rejected=sample.rejected,
        shuffled=shuffled,
        learners=learners,
        pick=ranked[0] if weights is None else next(better, PRESENT),
    )


def _sorted_by_class(truths: Sequence[Labels]) -> bool:
    baselines = Baselines()
    baselines.majority(truths)
    previous_errors = sum(baselines.previous(truths))
    return baselines.order_gives_labels_away(previous_errors, served_errors=0)


def _performance(
    run: Replay, parts: list[Loss], truths: Sequence[Labels], weight: Doubles, at_best: Doubles
) -> Performance:
    wrong = weight * [*map(ne, run.answers, truths)]
    pairs: Counter[tuple[Labels, Labels | None]] = Counter()
    for truth, answer, times in zip(truths, run.answers, weight.tolist(), strict=True):
        pairs[truth, answer] += round(times)
    tally = ClassCounter()
    tally.add(+pairs)
    by_class, rate = tally.breakdown(), float(wrong.sum() / weight.sum())
    # Kish's effective sample size.
    count = float(weight.sum() ** 2 / (weight @ weight))
    gap, reach = _paired(wrong, at_best)
    return Performance(
        errors=int(np.count_nonzero(wrong)),
        error_rate=rate,
        error_interval=_wilson_interval(rate * count, count),
        near_best=gap <= reach,
        macro_f1=by_class.macro_f1,
        micro_f1=by_class.micro_f1,
        documents_per_second=len(truths) / run.seconds,
        memory_bytes=run.size,
        bias=fmean(part.bias for part in parts) if parts else None,
        variance=fmean(part.variance for part in parts) if parts else None,
    )


def _paired(wrong: Doubles, other: Doubles) -> tuple[float, float]:
    """Return the difference in weighted errors, and the most that chance explains.

    This is McNemar's test: only the documents that just one of the two got wrong are evidence.
    """
    gaps = wrong - other
    return float(gaps.sum()), _Z * math.sqrt(gaps @ gaps)


def _wilson_interval(errors: float, count: float) -> tuple[float, float]:
    middle = (errors + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(errors * (count - errors) / count + _Z**2 / 4) / (count + _Z**2)
    return max(middle - reach, 0.0), min(middle + reach, 1.0)

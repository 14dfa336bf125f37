"""Runs each contender over a sample, and ranks them."""

import logging
import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from operator import ne
from statistics import fmean

from msgspec import Struct

from streamclf.comparison.replays import Loss, Replay, losses, replay
from streamclf.comparison.sample import Sample
from streamclf.comparison.settings import FEWEST_DOCUMENTS
from streamclf.errors import StreamclfError
from streamclf.evaluation.baselines import Baselines
from streamclf.evaluation.classes import ClassCounter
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


class Comparison(Struct, frozen=True, kw_only=True):
    """The result of `compare`."""

    labelled: int
    sampled: int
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
) -> Comparison:
    """`begin` is told the name of each contender as its turn comes."""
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

    results = {}
    for name, spec in contenders.items():
        begin(name)
        results[name] = replay(spec, documents), list(losses(spec, documents, resamples))
    wrong = {name: list(map(ne, run.answers, truths)) for name, (run, _) in results.items()}
    ranked = sorted(wrong, key=lambda name: sum(wrong[name]))
    return Comparison(
        labelled=sample.offered,
        sampled=len(documents),
        rejected=sample.rejected,
        shuffled=shuffled,
        learners={name: _performance(*results[name], truths, wrong[ranked[0]]) for name in ranked},
        pick=ranked[0],
    )


def _sorted_by_class(truths: Sequence[Labels]) -> bool:
    baselines = Baselines()
    baselines.majority(truths)
    previous_errors = sum(baselines.previous(truths))
    return baselines.order_gives_labels_away(previous_errors, served_errors=0)


def _performance(
    run: Replay, parts: list[Loss], truths: Sequence[Labels], wrong_at_best: list[bool]
) -> Performance:
    wrong = list(map(ne, run.answers, truths))
    errors, tally = sum(wrong), ClassCounter()
    tally.add(Counter(zip(truths, run.answers, strict=True)))
    by_class = tally.breakdown()
    # McNemar's test: only the documents that just one of the two got wrong are evidence.
    differing = sum(map(ne, wrong, wrong_at_best))
    return Performance(
        errors=errors,
        error_rate=errors / len(truths),
        error_interval=_wilson_interval(errors, len(truths)),
        near_best=errors - sum(wrong_at_best) <= _Z * math.sqrt(differing),
        macro_f1=by_class.macro_f1,
        micro_f1=by_class.micro_f1,
        documents_per_second=len(truths) / run.seconds,
        memory_bytes=run.size,
        bias=fmean(part.bias for part in parts) if parts else None,
        variance=fmean(part.variance for part in parts) if parts else None,
    )


def _wilson_interval(errors: int, count: int) -> tuple[float, float]:
    middle = (errors + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(errors * (count - errors) / count + _Z**2 / 4) / (count + _Z**2)
    return max(middle - reach, 0.0), min(middle + reach, 1.0)

"""The unmarked answers when only the marked ones get labels, beside Vowpal Wabbit's."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks import corpora
from benchmarks.changes import (
    AT_ONCE,
    CHANGED_TEAMS,
    CHANGES,
    Change,
    ClosedLoop,
    changed,
    serve,
    teach,
)
from benchmarks.contenders import words_by_pattern
from benchmarks.tables import print_table
from streamclf.records import Document
from streamclf.settings import ReviewSettings

_THRESHOLDS = np.arange(0.2, 1, 0.025).tolist()
_AUDITED = 25
"""Vowpal Wabbit has one in so many answers audited, which is about streamclf's share."""

Shares = tuple[float, float]
"""The share of the answers that was not marked, and the share of those that was right."""


def streamclf(change: Change) -> tuple[Shares, Shares]:
    """When the change comes at the start, and when it comes after a long quiet stretch."""
    with TemporaryDirectory() as scratch:
        taught = teach(change.before, Path(scratch, "state"))
        at_once = serve(taught, ClosedLoop(change.after))
        later = serve(taught, ClosedLoop(change.quiet + change.after))
    return at_once.shares(), later.shares(first=len(change.quiet))


def vowpal_wabbit(change: Change, threshold: float) -> Shares:
    """An answer is marked if its probability is under the threshold, or if it is audited."""
    import vowpalwabbit

    classes = sorted({each.labels or () for each in change.before + change.after})
    settings = f"--oaa {len(classes)} -b 22 --loss_function logistic --probabilities --quiet"
    model, right = vowpalwabbit.Workspace(settings), []

    def learn(documents: Sequence[Document]) -> None:
        for each in documents:
            model.learn(f"{classes.index(each.labels or ()) + 1} {_features(each)}")

    learn(change.before)
    for start in range(0, len(change.after), AT_ONCE):
        marked = []
        for place, each in enumerate(change.after[start : start + AT_ONCE], start):
            chances = model.predict(_features(each))
            if max(chances) < threshold or place % _AUDITED == 0:
                marked.append(each)
            else:
                right.append(classes[int(np.argmax(chances))] == each.labels)
        learn(marked)
    model.finish()
    return len(right) / len(change.after), sum(right) / max(1, len(right))


def best_threshold(steady: Sequence[Change]) -> float:
    """In hindsight, the lowest at which the steady stream meets the target."""
    for threshold in _THRESHOLDS:
        right = np.mean([vowpal_wabbit(each, threshold)[1] for each in steady])
        if right >= ReviewSettings().target_precision:
            break
    return float(threshold)


def _features(document: Document) -> str:
    return f"| {words_by_pattern(document.text).decode()}"


def _mean(runs: Sequence[Shares]) -> str:
    unmarked, right = 100 * np.mean(runs, axis=0)
    return f"{unmarked:.0f}, {right:.1f}"


@click.command(help=__doc__)
@click.option("--seeds", default=3, show_default=True)
def main(seeds: int) -> None:
    rows = []
    for name, teams in CHANGED_TEAMS.items():
        with TemporaryDirectory() as scratch:
            change_of = partial(changed, corpora.read(corpora.unpack(name, Path(scratch))), teams)
        threshold = best_threshold([change_of("steady", seed) for seed in range(seeds)])
        for change in CHANGES:
            click.echo(f"{name}, {change}", err=True)
            runs = [change_of(change, seed) for seed in range(seeds)]
            at_once, later = zip(*map(streamclf, runs), strict=True)
            peer = [vowpal_wabbit(each, threshold) for each in runs]
            rows.append([f"{name}, {change}", *map(_mean, (at_once, later, peer))])
    header = ["", "streamclf", "streamclf, change comes late", "Vowpal Wabbit"]
    print_table("Percent unmarked, and of those right", header, rows)


if __name__ == "__main__":
    main()

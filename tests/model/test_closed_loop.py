"""Invariant 9: with labels only on the marked answers, the unmarked ones meet the target.

`-rP` prints the figures.
"""

import random
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import f1_score

from benchmarks.changes import CHANGED_TEAMS, CHANGES, ClosedLoop, changed, serve, teach
from streamclf.records import Label
from streamclf.settings import LabelSettings, ModelSettings, PipelineSettings
from streamclf.state import State
from tests.corpus_streams import documents, lines

SEEDS = range(3)
LEAST_UNMARKED = {"clinc150": (0.87, 0.72), "20news": (0.82, 0.55)}
"""In the steady stream, and after a change."""
WITH_A_BOT = PipelineSettings(LabelSettings(automatic_labellers=("bot",)))


@pytest.fixture(scope="module")
def runs(corpora, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")

    @cache
    def run(name, change, seed):
        before, after, _ = changed(lines(corpora, name), CHANGED_TEAMS[name], change, seed)
        state = folder / f"{name}-{seed}-{change if change in ('split', 'new class') else ''}"
        return serve(state if state.exists() else teach(before, state), ClosedLoop(after))

    return lambda name, change: [run(name, change, seed) for seed in SEEDS]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", CHANGED_TEAMS)
def test_the_unmarked_answers_are_many_and_meet_the_target(runs, name, change):
    unmarked, right = np.transpose([each.shares() for each in runs(name, change)])
    print(f"{unmarked.mean():.1%} unmarked, {right.mean():.1%} right, at worst {right.min():.1%}")
    assert right.mean() >= 0.95
    assert right.min() >= 0.93
    assert unmarked.mean() >= LEAST_UNMARKED[name][change != "steady"]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", CHANGED_TEAMS)
def test_the_estimated_error_follows_the_true_one(runs, name, change):
    gaps = np.abs([each.misestimates(first=500) for each in runs(name, change)]).mean(axis=0)
    print(f"the estimate is off by {gaps.mean():.1%}, and at most {gaps.max():.1%}")
    assert gaps.max() <= 0.03


@pytest.mark.parametrize("name", CHANGED_TEAMS)
def test_a_steady_stream_raises_no_alarm_and_a_split_names_its_class(runs, name):
    for steady, split in zip(runs(name, "steady"), runs(name, "split"), strict=True):
        assert (steady.figures.drift_count, steady.checked) == (0, set())
        assert split.figures.drift_count
        assert "-".join(CHANGED_TEAMS[name]) in split.checked


def test_labels_for_doubtful_answers_alone_are_no_drift_and_skew_no_f1(corpora, tmp_path):
    stream = documents(corpora, "banking77")
    loop = serve(teach(stream[:7000], tmp_path / "state"), ClosedLoop(stream[7000:]))
    assert loop.figures.served.error_rate > 0.25
    assert (loop.figures.drift_count, loop.checked) == (0, set())

    loop = serve(tmp_path / "state", ClosedLoop(stream[7000:10_000]))
    by_class, truths = loop.figures.by_class, [each.labels[0] for each in loop.documents]
    names, answers = [it.name for it in by_class.classes], [it.label for it in loop.predictions]
    true = f1_score(truths, answers, labels=names, average=None)
    gaps = [abs(it.f1 - f1) for it, f1 in zip(by_class.classes, true, strict=True) if it.f1]
    print(f"macro F1 {by_class.macro_f1:.3f} for {true.mean():.3f}; {len(gaps)} classes shown")
    assert by_class.macro_f1 == pytest.approx(true.mean(), abs=0.03)
    assert 0 not in [each.f1 for each in by_class.classes]
    assert len(gaps) >= 20
    assert max(gaps) <= 0.15


def test_where_people_label_a_bots_mistakes_are_no_evidence(corpora):
    stream, chance = documents(corpora, "banking77")[:8000], random.Random(0)
    classes = sorted({each.labels for each in stream})

    def labeller(document, answer):
        others = [each for each in classes if each != document.labels]
        guess = chance.choice(others) if chance.random() < 0.13 else document.labels
        by_bot = [Label(document.id, guess, labelled_by="bot")] * answer.review
        return by_bot + [Label(document.id, document.labels)] * (chance.random() < 0.1)

    with State(None, ModelSettings(), service=True) as state:
        loop = ClosedLoop(stream, labeller).run(state, WITH_A_BOT)
    (unmarked, right), figures = loop.shares(first=4000), loop.figures
    print(f"{unmarked:.1%} unmarked, {right:.1%} right")
    assert unmarked >= 0.55
    assert right >= 0.945
    assert figures.labelled == pytest.approx(800, abs=80)
    assert not figures.judged_by_programs

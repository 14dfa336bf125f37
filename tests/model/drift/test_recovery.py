"""Real text whose labels are changed halfway. The error is that of the next 2,000 documents."""

import random

import pytest

from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from tests.corpus_streams import documents
from tests.synthetic import mistakes

AFTER = 2000


def relabelled(stream, label):
    """`label` gets a document's distance from the middle, and its class's alphabetical number."""
    numbers = {labels: n for n, labels in enumerate(sorted({each.labels for each in stream}))}
    half = len(stream) // 2
    return [
        Document(each.id, each.text, (str(label(place - half, numbers[each.labels])),))
        for place, each in enumerate(stream[: half + AFTER])
    ]


def outcome(stream, drift=True):
    answers = Model(ModelSettings(drift=drift)).process(stream)
    events = [row - (len(stream) - AFTER) for row, _ in answers.drifts]
    return 100 * mistakes(answers.chosen, stream)[-AFTER:].mean(), events


def compared(stream):
    """Our error, that of a restart at the right moment, that of no handling, and our events."""
    error, events = outcome(stream)
    (restarted, _), (unadapted, _) = outcome(stream[-AFTER:], False), outcome(stream, False)
    print(f"| {error:.1f} | {restarted:.1f} | {unadapted:.1f} | {events} |")
    return error, restarted, unadapted, events


@pytest.mark.parametrize(
    ("name", "renamed", "most"),
    [
        ("20news", None, 23),
        ("reuters-single", ["acq", "earn"], 12),
        ("sms-spam", ["ham", "spam"], 4),
    ],
    ids=["rotate", "swap", "flip"],
)
def test_renamed_classes_give_one_prompt_event_and_few_errors(corpora, name, renamed, most):
    stream = documents(corpora, name)
    classes = sorted({each.labels[0] for each in stream})
    ring = [classes.index(each) for each in renamed or classes]
    following = dict(zip(ring, [*ring[1:], ring[0]], strict=True))
    changed = relabelled(stream, lambda at, n: following.get(n, n) if at >= 0 else n)
    error, _, unadapted, events = compared(changed)
    assert error <= min(most, unadapted)
    assert len(events) == 1
    assert 0 <= events[0] <= 300


CHANGES = {
    "regroup": (lambda at, n, rng: n // 4 if at >= 0 else n % 5, 1),
    "split": (lambda at, n, rng: n if at >= 0 else n // 4, 1),
    "gradual": (lambda at, n, rng: n // 4 if rng.random() < 1 + at / 1000 else n % 5, 1),
    "returning": (lambda at, n, rng: n // 4 if -3000 <= at < 0 else n % 5, 2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_no_renaming_undoes_is_met_about_as_well_as_by_hindsight(corpora, change):
    (label, changes), rng = CHANGES[change], random.Random(0)
    stream = relabelled(documents(corpora, "20news"), lambda at, n: label(at, n, rng))
    error, restarted, unadapted, events = compared(stream)
    assert error <= 1.1 * min(restarted, unadapted)
    assert len(events) == changes

import math
import random
from collections import Counter

import numpy as np
import pytest

from streamclf.learners import build
from streamclf.model.features import Features
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.model.sentinel import Sentinel
from streamclf.settings import ModelSettings, ReviewSettings
from streamclf.task.renaming import renamed
from streamclf.task.scorer import Scorer
from streamclf.text.sketches import KEYWORDS
from tests.synthetic import topical

CALM = 3000


def slow_alarms(rows):
    """The same rule on dictionaries. A row is its keywords, and its label or None."""
    weights, labels, seen, error, ratio = Counter(), [], 0, 0.0, 0.0
    for keywords, label in rows:
        if label is not None:
            labels += [label] * (label not in labels)
            scores = {each: sum(weights[word, each] for word in keywords) for each in labels}
            rival = max((each for each in labels if each != label), key=scores.get, default=None)
            lead = scores[label] - scores.get(rival, 0)
            for word in keywords if lead <= 2 * len(keywords) else ():
                weights[word, label] = min(weights[word, label] + 1, 127)
                weights[word, rival] = max(weights[word, rival] - 1, -127)
            wrong = lead <= 0
            ratio += math.log((4 if wrong else 1) / (1 + 3 * max(error, 0.02)))
            ratio, seen = min(max(ratio, 0), 10), min(seen + 1, 1000)
            error += (wrong - error) / seen
        yield error > 0.45 or seen <= 256 or ratio > 2.5


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_slow_version_however_it_is_stopped_and_restored(seed):
    rng, rows = random.Random(seed), []
    for place in range(2000):
        topic = rng.randrange(5)
        words = rng.sample(range(1 + 30 * topic, 60 + 30 * topic), rng.randrange(KEYWORDS + 1))
        label = rng.randrange(5) if place % 500 > 440 else topic
        rows.append((words, label if rng.random() < 0.9 else None))
    keywords = np.array([words + [0] * (KEYWORDS - len(words)) for words, _ in rows], np.uint16)
    labels = [None if label is None else (str(label),) for _, label in rows]
    learn = np.array([label is not None for _, label in rows])

    sentinel, found = Sentinel(), []
    for start in range(0, len(rows), size := rng.randrange(1, 300)):
        part = slice(start, start + size)
        found += sentinel.alarms(labels[part], keywords[part], learn[part]).tolist()
        snapshot, sentinel = sentinel.snapshot(), Sentinel()
        sentinel.restore(snapshot)
    assert found == list(slow_alarms(rows))
    assert 0 < sum(found[400:]) < 1000


def alarms_on(documents):
    features = Features(ModelSettings(encoder="none"), [build("perceptron")], None)
    learn = np.ones(len(documents), np.bool_)
    return features.extract(documents, learn, [None] * len(learn)).alarms


CHANGES = {
    "one class for all": lambda at, topic: 0,
    "random labels": lambda at, topic: random.Random(at).randrange(8),
    "renamed classes": lambda at, topic: (topic + 1) % 8,
    "new classes": lambda at, topic: topic + 8,
}


def changed(change, at_place):
    return topical(
        at_place + 200, lambda at, topic: change(at, topic) if at >= at_place else topic, noise=0.3
    )


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_it_is_mostly_quiet_until_labels_change_and_then_soon_alarmed(change):
    alarms = alarms_on(changed(change, CALM))
    assert alarms[1000:CALM].mean() < 0.1
    assert alarms[CALM + 8 : CALM + 32].all()


def test_it_stays_alarmed_on_labels_that_it_cannot_learn():
    assert alarms_on(topical(2000, CHANGES["random labels"])).all()


@pytest.mark.parametrize("place", [2049, 2200, 2500])
def test_a_drift_is_noticed_soon_wherever_it_falls_between_two_routine_checks(place):
    [(row, _), *_] = (
        Model(ModelSettings()).process(changed(CHANGES["renamed classes"], place)).drifts
    )
    assert place < row <= place + 64


def test_after_a_rename_it_is_as_if_the_class_had_always_had_that_name():
    old, new = (topical(700, lambda _, topic, name=name: topic or name) for name in "xy")
    before, always = (Scorer(Model(ModelSettings()), ReviewGate(ReviewSettings())) for _ in "xy")
    before.learn(old[:400], {})
    after = renamed(before, {"cx": "cy"})
    after.learn(new[400:], {})
    always.learn(new, {})
    np.testing.assert_equal(*(each.model.snapshot()["sentinel"] for each in (after, always)))

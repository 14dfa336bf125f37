import random

import numpy as np
import pytest
from river.drift import ADWIN

from streamclf.model.drift.detector import DriftDetector
from streamclf.model.drift.renaming import best_renaming


def errors(*stretches, seed=0):
    rng = random.Random(seed)
    return bytes(rng.random() < rate for count, rate in stretches for _ in range(count))


def rises(history, confidences=0.9):
    watch, mistakes = DriftDetector(), np.frombuffer(history, np.bool_)
    confidences = np.broadcast_to(confidences, mistakes.shape)
    parts = (slice(at, at + 32) for at in range(0, len(history), 32))
    checks = ((rows.stop, watch.check(mistakes[rows], confidences[rows])) for rows in parts)
    return [(at, rise) for at, rise in checks if rise]


def test_a_rise_is_noticed_when_rivers_adwin_notices_it_and_is_dated():
    history, adwin = errors((3000, 0.1), (1000, 0.4)), ADWIN()
    noticed = next(
        n for n, each in enumerate(history, 1) if adwin.update(each) or adwin.drift_detected
    )
    [(at, rise)] = rises(history)
    assert at == noticed
    assert at - rise.ago == pytest.approx(3000, abs=30)
    assert rise.before == pytest.approx(0.1, abs=0.02)
    assert rise.after == pytest.approx(0.4, abs=0.15)


def test_a_steady_or_falling_error_is_no_rise():
    assert rises(errors((200_000, 0.1))) == []
    assert rises(errors((500, 0.8), (1000, 0.4), (3000, 0.2), (9000, 0.05))) == []


def test_a_rise_after_a_fall_is_noticed():
    [(at, _)] = rises(errors((2000, 0.5), (2000, 0.05), (500, 0.4)))
    assert 4000 < at < 4200


def test_mistakes_that_the_confidence_foretold_are_no_surprise_and_hide_none():
    history = errors((3000, 0.1), (1000, 0.4), (500, 0.7))
    [(_, foretold), (at, rise)] = rises(history, np.repeat([0.9, 0.6], [3000, 1500]))
    assert (foretold.surprising, rise.surprising) == (False, True)
    assert at - rise.ago == pytest.approx(4000, abs=30)


def pairs(*counted):
    return [((answer,), (truth,)) for answer, truth, times in counted for _ in range(times)]


def test_classes_that_changed_places_are_found_among_those_that_did_not():
    confusions = pairs(("a", "b", 5), ("b", "a", 4), ("c", "c", 9), ("c", "a", 1), ("a", "a", 1))
    assert best_renaming(confusions) == ({"a": "b", "b": "a"}, 8)


def test_no_two_classes_end_up_with_one_name():
    assert best_renaming(pairs(("a", "b", 5), ("b", "c", 5)))[0] == {"a": "b", "b": "c", "c": "a"}


def test_ordinary_mistakes_rename_nothing():
    assert best_renaming(pairs(("a", "a", 9), ("b", "b", 9), ("a", "b", 3))) == ({}, 0)

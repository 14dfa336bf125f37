"""The review gate of a model that learns from a teacher."""

import numpy as np

from streamclf.model.review import ReviewGate
from streamclf.settings import ReviewSettings
from tests.model.gates import mark


def gate_judged_by_people(has_teacher):
    """People find the surest answers 99% right, and the others of the top band 80% right."""
    gate, random = ReviewGate(ReviewSettings()), np.random.default_rng(0)
    mark(gate, np.full(1, 0.5), False, traffic=False, tested=False, by_teacher=has_teacher)
    confidences = random.choice([0.999, 0.96], 4000, p=[0.6, 0.4])
    right = random.random(4000) < np.where(confidences > 0.99, 0.99, 0.8)
    mark(gate, confidences, right, classes=[str(n % 200) for n in range(4000)])
    return gate


def test_the_surest_answers_pass_although_the_teachers_habits_spoil_the_top_band():
    assert gate_judged_by_people(has_teacher=False).threshold == 1
    gate = gate_judged_by_people(has_teacher=True)
    assert 0.96 < gate.threshold < 1
    assert ReviewGate.restore(gate.state()).state() == gate.state()


def test_one_contradiction_by_the_teacher_brings_no_checks_but_two_do():
    gate, sure = ReviewGate(ReviewSettings()), np.full(3000, 0.999)
    mark(gate, sure, True, tested=np.arange(3000) % 10 == 0, by_teacher=np.arange(3000) % 10 == 0)
    for chance in (ReviewSettings().audit_share, 1):
        mark(gate, sure[:1], False, by_teacher=True)
        assert mark(gate, sure[:1]).chances[0] == chance

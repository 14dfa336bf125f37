import numpy as np
import pytest

from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.records import Document
from streamclf.settings import ModelSettings, ReviewSettings
from tests.model.gates import mark
from tests.streams import SMALL, tickets

CLASSES = ("billing", "refund", "login", "fraud", "other")


def taught(multi_label=False):
    model = Model(ModelSettings(learners=("perceptron",), multi_label=multi_label))
    model.process(tickets(600, classes=CLASSES))
    return model, [Document(each.id, each.text) for each in tickets(300, 1, classes=CLASSES)]


def test_the_answer_has_the_least_expected_cost_and_a_likely_miss_is_reviewed():
    model, test = taught()
    answers = model.process(test, review=ReviewSettings(miss_cost={"fraud": 20}, top=1))
    for row, chances in enumerate(model.probabilities(test)):
        best = max(chances, key=lambda name: chances[name] * (20 if name == "fraud" else 1))
        assert answers.chosen[row] == (answers.best[row],) == (best,)
        assert answers.confidences[row] == answers.scores()[row][best] == round(chances[best], 6)
        assert answers.reasons[row] or best == "fraud" or 19 * chances["fraud"] <= 0.05
    assert answers.best.count("fraud") > model.process(test).best.count("fraud")


def test_with_several_labels_a_costly_class_is_chosen_from_a_lower_probability():
    model, test = taught(multi_label=True)
    plain = model.process(test)
    answers = model.process(test, review=ReviewSettings(miss_cost={"fraud": 9}))
    for row, chances in enumerate(model.probabilities(test)):
        assert ("fraud" in answers.chosen[row]) == (chances["fraud"] > 0.1)
        assert answers.confidences[row] <= plain.confidences[row]
    assert answers.chosen != plain.chosen


@pytest.mark.parametrize("top", [1, 2, 4, 1000])
def test_a_prediction_has_the_scores_of_the_likeliest_classes(top):
    model, test = taught()
    scores = model.process(test, review=ReviewSettings(top=top)).scores()
    for shown, chances in zip(scores, model.probabilities(test), strict=True):
        assert list(shown.values()) == pytest.approx(sorted(chances.values())[::-1][:top], abs=1e-6)


def test_costs_change_nothing_that_is_learned():
    plain, costly, stream = Model(SMALL), Model(SMALL), tickets(500)
    plain.process(stream)
    costly.process(stream, review=ReviewSettings(miss_cost={"login": 50}))
    assert plain.probabilities(stream) == costly.probabilities(stream)


@pytest.mark.parametrize("power", [0.7, 3], ids=["modest", "boastful"])
def test_each_class_meets_its_own_target_and_a_saved_gate_goes_on_alike(power):
    rng, count = np.random.default_rng(0), 30_000
    confidences, classes = rng.beta(3, 0.35, count), rng.choice(["a", "b", "c"], count)
    right = rng.random(count) < confidences**power

    def passed(gate, rows):
        return mark(gate, confidences[rows], right[rows], classes=classes[rows]).confident

    settings = ReviewSettings(class_precision={"a": 0.995, "b": 0.9})
    whole, gate = passed(ReviewGate(settings), slice(None)), ReviewGate(settings)
    for name, target in {"a": 0.995, "b": 0.9, "c": 0.95}.items():
        assert right[whole & (classes == name)].mean() >= target - 0.01
    shares = [whole[classes == name].mean() for name in "acb"]
    assert 0.15 < shares[0] < shares[1] <= shares[2] + 0.01
    passed(gate, slice(777))
    assert (passed(ReviewGate.restore(gate.state()), slice(777, None)) == whole[777:]).all()

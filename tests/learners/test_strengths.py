"""What the textbooks say that each kind of learner is good at, and how they do on real text."""

import lzma
import random

import msgspec
import numpy as np
import pytest

from streamclf.learners import build
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from tests.learners.driving import Driver, Row


def errors(specs, documents, last=None, **settings):
    model = Model(ModelSettings(tuple(specs), drift=False, **settings))
    truths = [document.labels for document in documents]
    return {
        spec: np.mean([one != other for one, other in zip(answers, truths, strict=True)][last:])
        for spec, answers in model.process(documents).by_learner.items()
    }


def mistakes_among(features, spec):
    """Half of the features are present, and the class is the majority of the first three."""
    present = np.random.default_rng(0).random((1500, features)) < 0.5
    present[0], present[1] = False, True
    labels = (present[:, :3].sum(axis=1) >= 2).astype(int).tolist()
    # Each feature has a twin for its absence, so no threshold needs to be learned.
    terms = (2 * np.arange(features) + present).tolist()
    rows = [Row(dict.fromkeys(x, 1), {y}) for x, y in zip(terms, labels, strict=True)]
    scores = Driver(build(spec)).predict_then_learn(rows)
    return sum(np.argmax(line) != label for line, label in zip(scores[2:], labels[2:], strict=True))


def test_winnows_mistakes_grow_far_more_slowly_with_irrelevant_features_than_the_perceptrons():
    perceptron, winnow = (
        [mistakes_among(features, spec) for features in (25, 400)]
        for spec in ("perceptron:margin=0", "winnow:margin=0,rate=0.25")
    )
    assert perceptron[1] > 5 * perceptron[0]
    assert winnow[1] < 3 * winnow[0]
    assert winnow[1] < perceptron[1] / 3


@pytest.mark.parametrize("seed", range(3))
def test_only_the_learners_that_are_not_linear_learn_an_exclusive_or(seed):
    rng, documents = random.Random(seed), []
    for _ in range(5000):
        north, south = rng.random() < 0.5, rng.random() < 0.5
        # All have six words, so that length tells nothing.
        words = [f"filler{rng.randrange(20)}" for _ in range(6 - north - south)]
        text = " ".join(["north"] * north + words + ["south"] * south)
        documents.append(Document("", text, (str(north != south),)))
    able = ["kernel-perceptron", "kernel-perceptron:kernel=rbf", "mlp"]
    linear = ["perceptron", "winnow", "arow", "svm", "naive-bayes", "bernoulli-nb", "rocchio"]
    found = errors(able + linear, documents, last=-1000, subwords=0)
    assert max(found[spec] for spec in able) < 0.05
    assert min(found[spec] for spec in linear) > 0.2


def test_error_on_reuters_is_within_what_each_kind_should_reach(corpora):
    with lzma.open(corpora / "streams" / "reuters-single.jsonl.xz") as lines:
        stories = map(msgspec.json.decode, lines)
        documents = [Document(each["id"], each["text"], (each["label"],)) for each in stories]
    limits = {"svm": 0.09, "kernel-perceptron": 0.11, "mlp": 0.11, "tree": 0.30}
    found = errors(limits, documents)
    assert {spec: error for spec, error in found.items() if error > limits[spec]} == {}

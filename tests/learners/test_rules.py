"""Each kernel against the slow reference for its rule."""

import numpy as np
import pytest

from streamclf.learners import build, learner_class
from streamclf.learners.base import MOST_UPDATES
from tests.learners import references
from tests.learners.driving import Driver, Row, random_rows

SPECS = [
    "perceptron:margin=0.5",
    "perceptron:margin=0",
    "winnow:rate=0.7,margin=1",
    "arow:caution=0.6",
    "svm:cost=0.8,regularisation=0.01",
    "rocchio",
    "naive-bayes:smoothing=0.05,half-life=0",
    "naive-bayes:smoothing=0.05,half-life=40",
    "bernoulli-nb:smoothing=0.05",
    "knn:k=3,window=40,votes=similarity,edited=false,terms=100,depth=100",
    "knn:k=5,window=70,votes=majority,edited=false,terms=3,depth=4",
    "knn:k=3,window=40,votes=similarity,edited=true,terms=100,depth=100",
    "kernel-perceptron:kernel=polynomial,degree=3,offset=0.5,budget=30,faint=0.1",
    "kernel-perceptron:kernel=rbf,gamma=1.5,budget=30,faint=0.1",
    "tree:window=1000,caution=0.7",
    "tree:window=60,leaves=4,caution=0.7",
    "mlp:hidden=6,rate=0.5",
]
DENSE_SPECS = [
    "dense-centroid:memory=30",
    "dense-logistic:rate=2",
    "dense-knn:k=5,window=40",
    "dense-knn:k=300,window=1000",
]


def cases(specs):
    return [pytest.param(spec, False, id=spec) for spec in specs] + [
        pytest.param(spec, True, id=f"{spec} multi-label")
        for spec in specs
        if learner_class(spec).multi_label
    ]


def pair(spec, multi_label):
    learner = build(spec)
    reference = getattr(references, type(learner).__name__)(learner.settings, multi_label)
    return Driver(learner, multi_label), reference


def assert_same(driver, rows, expected):
    found = [
        scores
        for at in range(0, len(rows), 50)
        for scores in driver.predict_then_learn(rows[at : at + 50])
    ]
    for row, (scores, wanted) in enumerate(zip(found, expected, strict=True)):
        assert scores == pytest.approx(wanted, rel=1e-3, abs=1e-3), f"row {row}"
    assert len({tuple(scores) for scores in found}) > len(rows) / 4


@pytest.mark.parametrize(("spec", "multi_label"), cases(SPECS + DENSE_SPECS))
def test_a_kernel_scores_as_its_reference_does(spec, multi_label):
    driver, reference = pair(spec, multi_label)
    rows = random_rows(300, multi_label)
    assert_same(driver, rows, reference.predict_then_learn(rows))


@pytest.mark.parametrize(("spec", "multi_label"), cases(SPECS))
def test_pruning_forgets_the_dropped_terms_and_nothing_else(spec, multi_label):
    driver, reference = pair(spec, multi_label)
    rows = [row._replace(retracted=None) for row in random_rows(300, multi_label, seed=1)]
    assert_same(driver, rows[:200], reference.predict_then_learn(rows[:200]))

    dropped = set(range(1, driver.terms, 3))
    numbers = {old: new for new, old in enumerate(sorted(set(range(driver.terms)) - dropped))}
    driver.keep([term in numbers for term in range(driver.terms)])
    reference.forget(dropped)

    later = [row._replace(vector=references.without(dropped, row.vector)) for row in rows[200:]]
    renumbered = [
        row._replace(vector={numbers[term]: value for term, value in row.vector.items()})
        for row in later
    ]
    assert_same(driver, renumbered, reference.predict_then_learn(later))


def test_a_multi_label_example_changes_only_the_classes_that_are_furthest_wrong():
    driver, classes = Driver(build("perceptron:margin=1000"), multi_label=True), MOST_UPDATES + 20
    driver.predict_then_learn([Row({label: 1}, {label}) for label in range(classes)])
    mixture = {label: 1 + label / 100 for label in range(classes)}
    wrongness = -np.array(driver.scores(mixture))
    driver.predict_then_learn([Row(mixture | {classes: 1}, set(range(classes)))])
    changed = np.array(driver.scores({classes: 1})) > 0
    assert changed.sum() == MOST_UPDATES
    assert wrongness[changed].min() >= wrongness[~changed].max()

"""Both kinds of naive Bayes."""

import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from streamclf.learners import build
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from tests.learners.driving import Driver, Row, random_rows

TWINS = {
    "naive-bayes:smoothing=0.5,half-life=0": MultinomialNB(alpha=0.5),
    "bernoulli-nb:smoothing=0.5": BernoulliNB(alpha=0.5),
}


def corpus(count, words, seed):
    rng = random.Random(seed)
    labels = [0, 1, 2, *rng.choices(range(3), weights=[5, 3, 1], k=count - 3)]
    texts = [
        " ".join(f"w{rng.randrange(words) % rng.choice([words, 9 + 4 * label])}" for _ in range(12))
        for label in labels
    ]
    return texts, labels


def vectors(matrix):
    return [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in matrix]


@pytest.mark.parametrize("spec", TWINS)
def test_scores_are_the_joint_log_probabilities_of_scikit_learn(spec):
    (texts, labels), (questions, _) = corpus(400, words=80, seed=0), corpus(50, words=80, seed=1)
    counter = CountVectorizer()
    learned, asked = counter.fit_transform(texts), counter.transform(questions)
    driver = Driver(build(spec))
    driver.predict_then_learn([Row(x, {y}) for x, y in zip(vectors(learned), labels, strict=True)])
    scores = np.array(driver.predict_then_learn([Row(x) for x in vectors(asked)]))
    expected = TWINS[spec].fit(learned, labels).predict_joint_log_proba(asked)
    # Its priors are counts, where scikit-learn's are shares.
    assert scores - np.log(len(texts)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("spec", TWINS)
def test_on_raw_text_with_new_words_it_answers_as_scikit_learn_does(spec):
    (texts, labels), (questions, _) = corpus(200, words=80, seed=0), corpus(200, words=120, seed=1)
    model = Model(ModelSettings((spec,), weighting="counts", subwords=0, drift=False))
    model.process([Document("", x, (str(y),)) for x, y in zip(texts, labels, strict=True)])
    counter = CountVectorizer()
    twin = TWINS[spec].fit(counter.fit_transform(texts), labels)
    expected = [(str(label),) for label in twin.predict(counter.transform(questions))]
    assert model.process([Document("", x) for x in questions]).by_learner[spec] == expected
    assert len(set(expected)) == 3


@pytest.mark.parametrize("spec", TWINS)
def test_a_correction_leaves_it_as_if_the_label_had_been_right(spec):
    rows, vector = random_rows(100), {1: 0.5, 7: 0.25, 30: 1.0}
    corrected, right = Driver(build(spec)), Driver(build(spec))
    corrected.predict_then_learn(
        [*rows[:50], Row(vector, {0}), *rows[50:], Row(vector, {1}, retracted={0})]
    )
    right.predict_then_learn([*rows, Row(vector, {1})])
    assert corrected.scores(vector) == pytest.approx(right.scores(vector), abs=1e-3)


@pytest.mark.parametrize("spec", TWINS)
def test_taking_back_what_was_never_learned_leaves_scores_finite(spec):
    driver = Driver(build(spec))
    driver.predict_then_learn(
        [Row({0: 1}, {0}), Row({1: 1}, {1}), *[Row({2: 1}, {1}, retracted={0})] * 3]
    )
    assert np.isfinite(driver.predict_then_learn([Row({0: 1}), Row({2: 1}), Row({})])).all()


@pytest.mark.parametrize(("half_life", "winner"), [(0, 0), (40, 1)])
def test_with_forgetting_the_latest_examples_outweigh_a_longer_past(half_life, winner):
    driver = Driver(build(f"naive-bayes:half-life={half_life}"))
    past, latest = ([Row({0: 1}, {label}), Row({1: 1}, {1 - label})] for label in (0, 1))
    driver.predict_then_learn(past * 500 + latest * 50)
    assert np.argmax(driver.scores({0: 1})) == winner


def test_bernoulli_takes_a_missing_word_as_evidence():
    driver = Driver(build("bernoulli-nb"))
    driver.predict_then_learn([Row({0: 1, 1: 1}, {0})] * 30 + [Row({0: 1}, {1})] * 3)
    assert np.argmax(driver.scores({0: 1})) == 1


def test_bernoulli_stays_exact_when_every_term_has_a_count_of_its_own():
    staircase = np.tri(150)
    driver = Driver(build("bernoulli-nb:smoothing=0.5"))
    driver.predict_then_learn([Row(dict.fromkeys(line.nonzero()[0], 1), {0}) for line in staircase])
    twin = BernoulliNB(alpha=0.5).fit(staircase, [0] * 150)
    [expected] = twin.predict_joint_log_proba(staircase[-1:])
    assert driver.scores(dict.fromkeys(range(150), 1)) == pytest.approx(expected + np.log(150))

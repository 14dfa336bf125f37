import json
import lzma
import random

import pytest
from river import dummy, feature_extraction, naive_bayes
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from streamclf import Classifier, compare
from streamclf.errors import SettingsError, StreamclfError
from streamclf.learners import NAMES
from tests.streams import tickets

EXAMPLES = [(each.text, each.labels[0]) for each in tickets(400)]


def test_the_figures_are_those_of_predicting_each_document_before_learning_it():
    model, answers = Classifier("winnow"), []
    for text, label in EXAMPLES:
        answers.append(model.predict_one(text) or "none")
        model.learn_one(text, label)
    truths = [label for _, label in EXAMPLES]
    errors = sum(map(str.__ne__, answers, truths))
    found = compare(EXAMPLES, ["winnow"])["learners"]["winnow"]
    assert (found["errors"], found["error_rate"]) == (errors, errors / 400)
    interval = binomtest(errors, 400).proportion_ci(method="wilson")
    assert found["error_interval"] == pytest.approx(tuple(interval), abs=1e-4)
    macro = f1_score(truths, answers, labels=sorted(set(truths)), average="macro")
    assert found["macro_f1"] == pytest.approx(macro)


def test_one_neighbour_has_more_variance_and_less_bias_than_many(corpora):
    with lzma.open(corpora / "streams" / "reuters-single.jsonl.xz") as lines:
        examples = [(each["text"], each["label"]) for each in map(json.loads, lines)]
    found = compare(examples, ["knn:k=1", "knn:k=100"], sample=4000)["learners"]
    assert found["knn:k=1"]["variance"] > 1.5 * found["knn:k=100"]["variance"]
    assert found["knn:k=1"]["bias"] < found["knn:k=100"]["bias"] / 1.5


def test_the_parts_of_the_loss_are_those_that_theory_gives():
    # The text says nothing, and a quarter of the labels are "b".
    rng = random.Random(0)
    words = [f"w{number}" for number in range(300)]
    examples = [(" ".join(rng.sample(words, 5)), rng.choice("aaab")) for _ in range(2000)]
    contenders = {"majority": dummy.PriorClassifier(), "copier": "knn:k=1"}
    found = compare(examples, contenders, drift=False)["learners"]
    assert found["majority"]["variance"] == 0
    assert found["majority"]["bias"] == pytest.approx(1 / 4, abs=0.04)
    assert found["copier"]["variance"] == pytest.approx(3 / 16, abs=0.03)
    assert found["copier"]["bias"] == pytest.approx(3 / 16, abs=0.04)


def test_river_classifiers_ensembles_and_classifiers_all_contend():
    bayes = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    small = Classifier("winnow", max_terms=16)
    found = compare(EXAMPLES, [dummy.PriorClassifier(), bayes, ["winnow", bayes], small, small])
    ranked = found["learners"]
    assert ranked.keys() == {
        *("PriorClassifier", str(bayes), f"winnow+{bayes}", "Classifier", "Classifier #2")
    }
    assert found["pick"] == next(iter(ranked))
    assert list(ranked)[-1] == "PriorClassifier"
    assert ranked[found["pick"]]["near_best"]
    assert not ranked["PriorClassifier"]["near_best"]
    assert ranked[str(bayes)]["memory_bytes"] > ranked["PriorClassifier"]["memory_bytes"]


def test_with_none_named_every_learner_that_fits_meets_the_default():
    assert compare(EXAMPLES[:50], resamples=0)["learners"].keys() == {"default", *NAMES}
    multi_label = compare(EXAMPLES[:50], multi_label=True, resamples=0)["learners"]
    assert {"default", "arow"} <= multi_label.keys() <= {"default", *NAMES}


def test_a_corpus_sorted_by_class_is_compared_in_a_random_order():
    as_it_came = compare(EXAMPLES, "winnow")
    by_class = compare(sorted(EXAMPLES, key=lambda example: example[1]), "winnow")
    assert (as_it_came["shuffled"], by_class["shuffled"]) == (False, True)
    low, high = as_it_came["learners"]["winnow"]["error_interval"]
    assert low < by_class["learners"]["winnow"]["error_rate"] < high


@pytest.mark.parametrize("examples", [EXAMPLES[:9], [("a", "same")] * 20, [("a", None)] * 20])
def test_too_little_to_go_on_is_refused(examples):
    with pytest.raises(StreamclfError, match="needs 10 labelled documents, of two classes"):
        compare(examples, "winnow")


def test_contenders_must_agree_on_the_kind_of_labels():
    with pytest.raises(SettingsError, match="same multi_label"):
        compare(EXAMPLES, [Classifier(multi_label=True)])

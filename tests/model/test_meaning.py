"""What pretrained vectors give: answers on day one, few examples, novelty."""

import random
from collections import Counter
from copy import deepcopy

import numpy as np
import pytest
from msgspec.structs import replace

from streamclf import Classifier
from streamclf.errors import ClassLimitError, SettingsError, StateError
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.records import Document
from streamclf.settings import ModelSettings, ReviewSettings
from streamclf.task.scorer import Scorer
from tests.corpus_streams import MINILM, documents, train_and_test
from tests.model.answers import all_of
from tests.synthetic import mistakes, topical

CLASSES = {"billing": "payments, invoices and refunds", "loginProblem": "", "delivery_status": ""}
QUESTIONS = [
    Document("1", "you took too much money from my card", ("billing",)),
    Document("2", "my password is refused when I sign in", ("loginProblem",)),
    Document("3", "the parcel has not been shipped", ("delivery_status",)),
]
SLOW = pytest.mark.on_demand


def taught(examples, classes=None, **settings):
    scorer = Scorer(Model(ModelSettings(**settings)), ReviewGate(ReviewSettings()))
    scorer.model.describe_classes(classes or {})
    scorer.learn(examples, {})
    return scorer


def accuracy(scorer, test):
    return 100 * (1 - mistakes(scorer.answers(test).chosen, test).mean())


def unreviewed(scorer, test):
    return 100 * np.mean([not each.review for each in scorer.answer(test)])


@pytest.fixture(scope="module")
def banking(corpora):
    return train_and_test(corpora, "banking77")


@pytest.mark.parametrize(
    ("encoder", "least"), [("static", 55), pytest.param(MINILM, 61, marks=SLOW)]
)
def test_class_names_alone_give_answers_that_are_all_marked(banking, encoder, least):
    train, test = banking
    scorer = taught([], {each.labels[0]: "" for each in train}, encoder=encoder)
    assert accuracy(scorer, test) >= least
    assert unreviewed(scorer, test[:300]) == 0


@pytest.mark.parametrize(
    ("encoder", "least"), [("static", 70), pytest.param(MINILM, 77, marks=SLOW)]
)
def test_five_examples_a_class_go_a_long_way(banking, encoder, least):
    (train, test), found = banking, []
    for seed in range(3):
        seen, five = Counter(), []
        for example in random.Random(seed).sample(train, len(train)):
            seen[example.labels] += 1
            five += [example] * (seen[example.labels] <= 5)
        found.append(accuracy(taught(five, encoder=encoder), test))
    assert np.mean(found) >= least


@pytest.mark.parametrize(
    ("encoder", "least"), [("static", 93.0), pytest.param(MINILM, 93.7, marks=SLOW)]
)
def test_one_pass_over_all_examples_meets_its_mark(banking, encoder, least):
    train, test = banking
    assert accuracy(taught(train, encoder=encoder), test) >= least


def test_off_topic_text_and_unseen_classes_mostly_go_to_review(banking, corpora):
    train, test = banking
    left_out = sorted({each.labels for each in train})[3::4]
    scorer = taught([each for each in train if each.labels not in left_out])
    seen = [each for each in test if each.labels not in left_out]
    unseen = [each for each in test if each.labels in left_out]
    off_topic = documents(corpora, "sms-spam")
    assert unreviewed(scorer, off_topic) <= 2
    assert unreviewed(scorer, unseen) <= 23
    assert unreviewed(scorer, seen) >= 85
    usual, odd, alien = (np.median(scorer.answers(it).novelty) for it in (seen, unseen, off_topic))
    assert 0 < usual < 0.1 < 0.4 < odd < 0.9 < alien <= 1


@pytest.mark.parametrize("layout", ["{0}\n\n{1}", "{1} {0}"])
def test_shared_boilerplate_costs_little(corpora, layout):
    stream = documents(corpora, "banking77")[:5000]
    passage = " ".join(each.text for each in documents(corpora, "reuters-single")[:40])[:8192]
    padded = [replace(each, text=layout.format(each.text, passage)) for each in stream]
    plain, found = (
        mistakes(Model(ModelSettings()).process(it).chosen, it) for it in (stream, padded)
    )
    assert found.mean() <= plain.mean() + 0.03


def test_dense_learners_lose_their_weight_on_chinese(corpora):
    weights = taught(documents(corpora, "waimai10k")).model.weights()
    assert sum(weight for name, weight in weights.items() if name.startswith("dense")) < 0.2


@pytest.mark.parametrize("multi_label", [False, True])
def test_described_classes_are_predicted_from_the_first_document(multi_label):
    scorer = taught([], CLASSES, multi_label=multi_label)
    predictions = scorer.answer(QUESTIONS)
    assert [(max(it.scores, key=it.scores.get),) for it in predictions] == [
        each.labels for each in QUESTIONS
    ]
    assert all(each.review and each.model_version == 0 for each in predictions)
    assert scorer.model.examples == dict.fromkeys(CLASSES, 0)


def test_a_described_class_is_marked_for_review_until_it_has_an_example():
    model, late = (
        taught(topical(1000, noise=0.2)).model,
        Document("", "lost parcel", ("lost_parcel",)),
    )
    model.describe_classes({"lost_parcel": ""})
    answers = Model.restore(model.snapshot()).process([replace(late, labels=None), late, late])
    assert answers.chosen == [late.labels] * 3
    assert [each.review for each in answers.predictions()] == [True, True, False]


def test_describing_classes_again_changes_nothing():
    once, twice = (taught(QUESTIONS, CLASSES).model for _ in range(2))
    twice = Model.restore(deepcopy(twice).snapshot())
    twice.describe_classes(CLASSES)
    assert all_of(once.process(QUESTIONS * 3)) == all_of(twice.process(QUESTIONS * 3))


def test_too_many_described_classes_are_refused_and_change_nothing():
    model = Model(ModelSettings(max_classes=2))
    with pytest.raises(ClassLimitError):
        model.describe_classes(CLASSES)
    assert (model.classes, model.descriptions, model.terms) == ([], {}, 0)


def test_python_answers_with_the_labels_that_were_described(tmp_path):
    model = Classifier(classes={1: "payments and invoices", 2: "passwords and signing in"})
    model.save(tmp_path / "model")
    for each in (model, model.clone(), Classifier.load(tmp_path / "model")):
        assert each.predict_many(["you took too much money from my card", "cannot log in"]) == [
            1,
            2,
        ]
    assert Classifier(classes=["sport", "cooking"]).predict_one("a recipe for soup") == "cooking"


@pytest.mark.parametrize("encoder", ["static", "none"])
def test_novelty_is_high_for_text_unlike_the_examples(encoder):
    scorer = taught(topical(500), encoder=encoder)
    usual, odd = scorer.answer([*topical(1, seed=1), Document("", "what a lovely afternoon")])
    assert usual.novelty < 0.5 < odd.novelty
    assert odd.review


def test_a_dense_learner_without_an_encoder_is_refused_at_the_start():
    with pytest.raises(SettingsError, match=r"dense-knn .* needs an --encoder"):
        Model(ModelSettings(("dense-knn",), encoder="none"))


def test_other_static_vectors_than_the_saved_ones_are_refused():
    snapshot = taught(QUESTIONS).model.snapshot()
    snapshot["encoders"]["static"] = "0" * 64
    with pytest.raises(StateError, match="not those that the model was taught with"):
        Model.restore(snapshot)

"""No order of right labels, and no burst of wrong ones, undoes what earlier labels taught."""

import json
import random
from copy import deepcopy
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.label_patterns import AFTER_THE_BASE, BURST, Split, by_class, nightly
from streamclf import Classifier
from streamclf.learners import NAMES
from streamclf.model.model import Model
from streamclf.model.review import ReviewGate
from streamclf.records import Document, Label
from streamclf.settings import ModelSettings, ReviewSettings
from streamclf.state import load_scorer
from streamclf.task.scorer import Scorer
from tests.corpus_streams import documents
from tests.streams import Script, ticking
from tests.synthetic import mistakes, topical

STREAMS = ("banking77", "20news", "reuters-single", "waimai10k", "sms-spam")
NOISES = ("random noise", "shifted noise")


class Result(NamedTuple):
    """In percent of the test documents."""

    error: float
    unreviewed: float
    unreviewed_error: float


def taught(examples, **settings):
    scorer = Scorer(Model(ModelSettings(**settings)), ReviewGate(ReviewSettings()))
    scorer.learn(examples, {})
    return scorer


def further(scorer, examples):
    copy = Scorer(Model.restore(scorer.model.snapshot()), deepcopy(scorer.gate))
    copy.learn(examples, {})
    return copy


def judged(scorer, test):
    answers = scorer.answers(test)
    wrong = mistakes(answers.chosen, test)
    passed = np.array([not prediction.review for prediction in scorer.reviewed(answers)[0]])
    return Result(100 * wrong.mean(), 100 * passed.mean(), 100 * (wrong & passed).mean())


class Study:
    def __init__(self, stream, **settings):
        self.split = Split.of(stream)
        self.base = taught(self.split.base, **settings)
        self.result = cache(lambda pattern: judged(self.after(pattern), self.split.test))

    def after(self, pattern):
        return further(self.base, AFTER_THE_BASE[pattern](self.split))


@pytest.fixture(scope="module", params=STREAMS)
def study(request, corpora):
    found = Study(documents(corpora, request.param))
    found.name = request.param
    return found


@pytest.mark.parametrize(
    ("pattern", "against", "points"),
    [
        ("one run", "base", 2),
        ("queues", "mixed", 2),
        ("nightly", "mixed", 2),
        ("60 wrong", "base", 3),
        ("300 wrong", "base", 5),
    ],
)
def test_runs_and_bulk_edits_cost_little(study, pattern, against, points):
    assert study.result(pattern).error <= study.result(against).error + points


def test_labels_sorted_by_class_cost_little(study):
    result = judged(taught(by_class(study.split.base + study.split.rest)), study.split.test)
    assert result.error <= study.result("mixed").error + 3
    assert result.unreviewed_error <= 7


@pytest.mark.parametrize("pattern", AFTER_THE_BASE)
def test_few_answers_are_both_wrong_and_unreviewed(study, pattern):
    assert study.result(pattern).unreviewed_error <= 7


@pytest.mark.parametrize("noise", NOISES)
def test_noise_costs_little_and_good_labels_bring_automation_back(study, noise):
    base, good = study.result("base"), study.split.rest[BURST : BURST + 1000]
    assert study.result(noise).error <= base.error + 5
    later = judged(further(study.after(noise), good), study.split.test)
    assert later.error <= base.error + 2
    assert later.unreviewed >= base.unreviewed - 10


@pytest.mark.parametrize("noise", NOISES)
def test_corrected_noise_is_as_if_it_never_was_and_raises_no_alarm(study, noise):
    split, scorer = study.split, study.after(noise)
    pairs = zip(split.rest, AFTER_THE_BASE[noise](split), strict=False)
    right, wrong = zip(*((it, noisy.labels) for it, noisy in pairs if it != noisy), strict=True)
    alarms = scorer.learn(right, dict(enumerate(wrong))).drifts
    corrected = judged(scorer, split.test)
    never_wrong = judged(further(study.base, split.rest[:BURST]), split.test)
    assert corrected.error <= never_wrong.error + 3
    assert corrected.unreviewed >= study.result("base").unreviewed - 10
    assert corrected.unreviewed_error <= 7
    assert alarms + scorer.learn(split.rest[BURST : BURST + 700], {}).drifts == []


def test_labelling_only_the_mistakes_does_little_harm(study):
    scorer, rest, errors = further(study.base, []), study.split.rest, []
    for batch in (rest[at : at + 50] for at in range(0, len(rest), 50)):
        wrong = mistakes(scorer.answers(batch).chosen, batch)
        scorer.learn([batch[row] for row in wrong.nonzero()[0]], {})
        errors += wrong.tolist()
    assert 100 * np.mean(errors) <= study.result("base").error + 3


def test_a_team_that_always_labels_at_night_in_class_order_gets_true_automation(study, tmp_path):
    stream, records = study.split.base + study.split.rest, []
    for day in (stream[at : at + 1000] for at in range(0, len(stream), 1000)):
        records += [Document(each.id, each.text) for each in day]
        records += [Label(each.id, each.labels) for each in nightly(Split([], day, []))]
    Script(ticking(records), 1000).run(tmp_path, settings=ModelSettings())
    result, mixed = judged(load_scorer(tmp_path), study.split.test), study.result("mixed")
    assert result.error <= mixed.error + 2
    assert result.unreviewed >= 0.8 * mixed.unreviewed
    assert result.unreviewed_error <= 7


def test_a_sorted_archive_gives_a_saved_model_that_automates(study, streamclf, tmp_path):
    archive, test = tmp_path / "sorted.jsonl", study.split.test
    rows = by_class(study.split.base + study.split.rest)
    archive.write_text(
        "".join(json.dumps({"text": d.text, "label": d.labels[0]}) + "\n" for d in rows)
    )
    streamclf("replay", archive, "--state", tmp_path / "sorted")
    streamclf("replay", archive, "--state", tmp_path / "shuffled", "--shuffle", 1)
    result, shuffled = (judged(load_scorer(tmp_path / it), test) for it in ("sorted", "shuffled"))
    assert result.unreviewed >= 0.8 * shuffled.unreviewed
    assert result.error <= shuffled.error + 2


def test_multi_label_data_are_protected_too(corpora):
    study = Study(documents(corpora, "reuters-multi"), multi_label=True)
    for pattern, against, points in [("nightly", "mixed", 2), ("60 wrong", "base", 3)]:
        assert study.result(pattern).error <= study.result(against).error + points
    for pattern in ("300 wrong", *NOISES):
        assert study.result(pattern).error <= study.result("base").error + 5
        assert study.result(pattern).unreviewed_error <= 7


@pytest.mark.parametrize("learner", sorted(set(NAMES) - {"tree"}))
def test_each_learner_alone_withstands_sorted_labels(learner):
    stream, test = topical(2000, noise=0.4), topical(500, noise=0.4, seed=1)
    mixed, in_order = (taught(each, learners=(learner,)) for each in (stream, by_class(stream)))
    assert judged(in_order, test).error <= judged(mixed, test).error + 4


def test_without_rehearsal_the_perceptron_is_the_textbooks_and_forgets():
    stream, test = by_class(topical(2000)), topical(500, seed=1)
    safe, textbook = (taught(stream, learners=("perceptron",), rehearsal=n) for n in (4096, 0))
    assert judged(textbook, test).error > judged(safe, test).error + 20


@pytest.fixture(scope="module")
def banking(corpora):
    return Split.of(documents(corpora, "banking77"))


@pytest.fixture(scope="module")
def five_a_class(banking):
    grouped = by_class(banking.base)
    return [each for at, each in enumerate(grouped) if grouped[at - 5].labels != each.labels]


def test_five_examples_a_class_teach_as_much_grouped_as_shuffled(banking, five_a_class):
    errors = []
    for order in (five_a_class, random.Random(0).sample(five_a_class, len(five_a_class))):
        model = Classifier()
        model.learn_many([each.text for each in order], [each.labels[0] for each in order])
        answers = model.predict_many([each.text for each in banking.test])
        errors.append(mistakes(zip(answers), banking.test).mean())
    assert errors[0] <= errors[1] + 0.02


def test_learning_the_same_texts_again_buys_no_confidence(banking, five_a_class):
    shuffled = random.Random(0).sample(five_a_class, len(five_a_class))
    once, thrice = (judged(taught(shuffled * times), banking.test) for times in (1, 3))
    assert thrice.unreviewed <= once.unreviewed + 5
    assert thrice.unreviewed_error <= 1


def test_a_template_that_fills_the_traffic_does_not_lower_the_bar_for_the_rest(banking):
    rng, stream = random.Random(0), []
    for document in banking.base[:3000]:
        for _ in range(9):
            name, number = rng.choice(["Monday", "today", "soon"]), rng.randrange(10**6)
            text = f"Your parcel {number} has left our warehouse and will reach you {name}. Thanks"
            stream.append(Document(str(number), text, ("shipping",)))
        stream.append(document)
    result = judged(taught(stream), banking.test)
    assert result.unreviewed > 50
    assert result.unreviewed_error / result.unreviewed <= 0.06


def test_text_of_unknown_words_is_marked_though_it_has_a_common_one(corpora):
    scorer, rng = taught(documents(corpora, "spamassassin")), random.Random(0)
    texts = [
        " ".join(["the", *("".join(rng.choices("qxzjkvwb", k=7)) for _ in range(1 + n % 30))])
        for n in range(300)
    ]
    answers = scorer.answer([Document(str(n), text) for n, text in enumerate(texts)])
    assert all(answer.review for answer in answers)


def test_a_class_that_does_not_come_up_during_a_drift_is_still_recognised(corpora):
    stream = Split.of(documents(corpora, "20news")).base
    classes, kept = sorted({each.labels for each in stream}), ("rec.sport.hockey",)
    grouped = [
        replace(each, labels=(f"group {classes.index(each.labels) % 5}",))
        for each in stream[5000:]
        if each.labels != kept
    ]
    scorer = taught(stream[:5000])
    assert scorer.learn(grouped[:3000], {}).drifts
    unseen = [each for each in stream[5000:] if each.labels == kept]
    assert judged(scorer, unseen).error <= 15
    assert judged(scorer, grouped[3000:]).error <= 15


def test_a_model_with_one_class_gives_sensible_reasons():
    model = Classifier()
    model.learn_one("I was charged twice", "billing")
    assert all(abs(weight) < 10 for weight in model.explain_one("charged twice")["terms"].values())

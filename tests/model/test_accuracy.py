"""The error that the defaults reach on public corpora, in one pass: predict, then learn."""

import numpy as np
import pytest

from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from tests.corpus_streams import E5, MINILM, MULTILINGUAL, documents, train_and_test
from tests.synthetic import mistakes

MOST_ERROR = {
    "reuters-single": 6.2,
    "20news": 8.2,
    "spamassassin": 1.25,
    "sms-spam": 1.15,
    "youtube-spam": 4.8,
    "crisislex-t26": 27.3,
    "banking77": 11.9,
    "waimai10k": 10.9,
    "github-issues": 18.2,
    "livedoor": 5.5,
}
MOST_ERROR_WITH_MINILM = {"banking77": 10.0, "20news": 7.4, "reuters-single": 5.7}
MOST_MEMBER_ERROR = {
    "reuters-single": {"perceptron": 8.0, "winnow": 8.0, "naive-bayes": 15, "knn": 15},
    "20news": {"perceptron": 11.5, "winnow": 11.5, "naive-bayes": 13.5, "knn": 15},
}
SHUFFLED = {"sms-spam", "banking77", "waimai10k"}


class Run:
    def __init__(self, name, stream, **settings):
        self.name, self.stream = name, stream
        self.answers = Model(ModelSettings(**settings)).process(stream)
        self.mistakes = mistakes(self.answers.chosen, stream)
        self.error = 100 * self.mistakes.mean()
        self.member_errors = {
            learner: 100 * mistakes(chosen, stream).mean()
            for learner, chosen in self.answers.by_learner.items()
        }


@pytest.fixture(scope="module", params=MOST_ERROR)
def default(request, corpora):
    return Run(request.param, documents(corpora, request.param))


def test_the_default_and_its_members_meet_their_marks(default):
    assert default.error <= MOST_ERROR[default.name]
    for learner, most in MOST_MEMBER_ERROR.get(default.name, {}).items():
        assert default.member_errors[learner] <= most


def test_the_default_is_about_as_good_as_its_best_member_or_better(default):
    assert default.error <= 1.03 * min(default.member_errors.values())


@pytest.mark.on_demand
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(("name", "most"), MOST_ERROR_WITH_MINILM.items())
def test_minilm_meets_its_marks(corpora, name, most):
    assert Run(name, documents(corpora, name), encoder=MINILM).error <= most


def test_e5_removes_a_fifth_of_the_errors_on_clinc150(corpora, library):
    stream = documents(corpora, "clinc150")[:2500]
    assert Run("", stream, encoder=E5).error <= 0.8 * Run("", stream).error


@pytest.mark.on_demand
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("name", "encoder", "most"),
    [
        ("clinc150", E5, 10.2),
        ("banking77", E5, 13.0),
        ("github-issues", E5, 17.2),
        ("waimai10k", MULTILINGUAL, 10.7),
    ],
)
def test_the_recommended_encoders_meet_their_marks(corpora, library, name, encoder, most):
    assert Run(name, documents(corpora, name)[:6000], encoder=encoder).error <= most


def test_confidence_is_calibrated(default):
    confidences = np.array([prediction.confidence for prediction in default.answers.predictions()])
    bins = (10 * confidences).astype(int).clip(0, 9)
    gaps = np.bincount(bins, confidences - ~default.mistakes)
    assert np.abs(gaps).sum() / len(bins) <= 0.025


def test_drift_handling_does_no_harm_where_nothing_was_changed(default):
    if default.name in SHUFFLED:
        assert default.answers.drifts == []
    else:
        assert default.error <= 1.02 * Run(default.name, default.stream, drift=False).error


def test_multi_label_data_reach_their_mark_on_the_modapte_split(corpora):
    train, test = train_and_test(corpora, "reuters-multi")
    model = Model(ModelSettings(multi_label=True))
    model.process(train)
    chosen = model.process([Document(story.id, story.text) for story in test]).chosen

    topics = set(model.classes) & {topic for story in test for topic in story.labels}
    claimed, true = (
        {(row, topic) for row, labels in enumerate(column) for topic in labels if topic in topics}
        for column in (chosen, [story.labels for story in test])
    )
    assert len(topics) == 90
    assert 2 * len(claimed & true) / (len(claimed) + len(true)) >= 0.87


def test_a_quarter_of_the_memory_that_the_weights_need_costs_few_errors(corpora):
    stream = documents(corpora, "reuters-single")
    tight, roomy = (Run("", stream, max_memory=megabytes).error for megabytes in (5, 100))
    assert tight != roomy
    assert tight <= 1.05 * roomy

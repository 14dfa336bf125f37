import random

import pytest

from streamclf.learners.winnow import Winnow
from streamclf.model import explain, spans
from streamclf.model.model import Model
from streamclf.model.novelty import ALIEN
from streamclf.records import Document, without_labels
from streamclf.settings import ModelSettings, ReviewSettings
from tests.corpus_streams import MINILM, documents
from tests.subjects import SUBJECTS, messages_on

TAUGHT = messages_on(SUBJECTS, 100)
CLEAR = without_labels(messages_on(SUBJECTS, 10, seed=1))


def mixed(clear):
    """Documents with the words of two subjects, of which no stage is sure."""
    pairs = zip(clear, reversed(clear), strict=True)
    return [Document(f"mixed-{a.id}", f"{a.text} {b.text}") for a, b in pairs]


ASKED = [*CLEAR, *mixed(CLEAR)]


def taught(**settings):
    model = Model(ModelSettings(**settings))
    model.process(TAUGHT)
    return model


@pytest.fixture
def rows_for_winnow(monkeypatch):
    ids, score = [], Winnow.predict_then_learn

    def noting(self, block, targets, scores):
        ids.extend(block.ids)
        score(self, block, targets, scores)

    monkeypatch.setattr(Winnow, "predict_then_learn", noting)
    return ids


@pytest.mark.parametrize(
    "settings", [{}, {"multi_label": True}, {"encoder": "none"}, {"encoder": MINILM}], ids=str
)
@pytest.mark.parametrize("review", [ReviewSettings(), ReviewSettings(miss_cost={SUBJECTS[0]: 20})])
def test_scoring_gives_the_answers_of_asking_every_learner(settings, review):
    model = taught(**settings)
    expected = model.process(ASKED, review=review).predictions()
    assert model.score(ASKED, review).predictions() == expected
    assert [model.score([each], review).predictions()[0] for each in ASKED] == expected


def test_only_the_documents_that_the_cheap_learners_doubt_reach_the_others(rows_for_winnow):
    model = taught()
    rows_for_winnow.clear()
    predictions = model.score(ASKED).predictions()
    assert 0 < len(rows_for_winnow) < len(ASKED)
    assert all(each.confidence >= 0.96 for each in predictions if each.id not in rows_for_winnow)


def test_a_label_does_not_change_its_documents_answer():
    model = taught()
    for bare in ASKED:
        expected = model.score([bare]).predictions()
        example = Document(bare.id, bare.text, (SUBJECTS[0],))
        assert Model.restore(model.snapshot()).process([example]).predictions() == expected


def test_a_model_saved_without_the_cheap_stage_asks_every_learner(rows_for_winnow):
    model = Model.restore(taught().snapshot() | {"cheap_first": False})
    rows_for_winnow.clear()
    Model.restore(model.snapshot()).score(ASKED)
    assert len(rows_for_winnow) == len(ASKED)


def test_an_ensemble_that_tells_novelty_by_neighbours_alone_asks_every_learner(rows_for_winnow):
    model = taught(learners=("perceptron", "naive-bayes", "winnow", "dense-knn"))
    rows_for_winnow.clear()
    model.score(ASKED)
    assert len(rows_for_winnow) == len(ASKED)


def test_a_sure_answer_far_from_its_classs_centroid_goes_on_to_the_neighbours(corpora):
    model = Model(ModelSettings())
    model.process(random.Random(0).sample(documents(corpora, "spamassassin"), 4000))
    whole = Model.restore(model.snapshot() | {"cheap_first": False})
    off_topic = without_labels(documents(corpora, "reuters-single"))
    staged, unstaged = (each.score(off_topic) for each in (model, whole))
    sure_and_alien = (unstaged.novelty >= ALIEN) & (unstaged.confidences >= 0.96)
    assert sure_and_alien.sum() >= 20
    assert (staged.novelty[sure_and_alien] >= ALIEN).mean() >= 0.9


def test_answers_and_reasons_do_not_depend_on_the_size_of_the_blocks(monkeypatch):
    model = taught()
    expected = model.process(ASKED, explain=True).predictions()
    assert model.score(ASKED, explain=True).predictions() == expected
    monkeypatch.setattr(spans, "_SCORED_CHARACTERS", 1000)
    monkeypatch.setattr(explain, "_HEAVIEST", 64)
    monkeypatch.setattr(explain, "_MOST_SCORES", 1)
    assert len(spans.scoring_spans(ASKED, len(SUBJECTS))) > 3
    assert model.score(ASKED, explain=True).predictions() == expected


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_transformers_learners_are_not_blamed_for_documents_that_it_never_read(multi_label):
    answers = taught(encoder=MINILM, multi_label=multi_label).process(CLEAR)
    assert answers.by_learner["dense-knn"] == answers.chosen

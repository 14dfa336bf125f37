import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

from streamclf import Classifier, SklearnClassifier
from streamclf.errors import SettingsError
from tests.streams import tickets

SORTED = sorted(tickets(450), key=lambda each: each.labels)
TEXTS, LABELS = [each.text for each in SORTED], [each.labels[0] for each in SORTED]


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_it_is_cross_validated_on_data_sorted_by_class(kind):
    scores = cross_val_score(SklearnClassifier(), kind(TEXTS), kind(LABELS), cv=3)
    assert scores.min() > 0.8


def test_it_is_tuned_at_the_end_of_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), SklearnClassifier("winnow"))
    grid = {"sklearnclassifier__subwords": np.array([0, 200])}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    assert search.fit(TEXTS, LABELS).predict(["login1 login2"]).tolist() == ["login"]


def test_classes_keep_their_type_and_order_as_new_ones_come():
    model = SklearnClassifier("winnow")
    with pytest.raises(NotFittedError):
        model.predict(TEXTS)
    model.partial_fit(["ten", "two"] * 9, [10, 2] * 9, classes=[2, 7, 10])
    model = pickle.loads(pickle.dumps(model)).partial_fit(["one", "two"] * 9, [1, 2] * 9)
    assert model.classes_.tolist() == [1, 2, 7, 10]
    probabilities = model.predict_proba(["one", "ten"])
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == [1, 10]
    assert model.predict(["one", "ten"]).tolist() == [1, 10]
    assert model.fit(["a", "b"], [5, 6]).classes_.tolist() == [5, 6]


def test_an_indicator_matrix_is_multi_label():
    marks = MultiLabelBinarizer().fit_transform([["oil"], ["wheat"], ["oil", "wheat"], []] * 20)
    texts = ["oil rises", "wheat falls", "oil for wheat", "quiet day"] * 20
    assert (SklearnClassifier().fit(texts, marks).predict(texts) == marks).all()


def test_the_label_column_of_a_frame_is_not_learned():
    frame = pd.DataFrame({"body": ["same"] * 450, "team": LABELS})
    assert SklearnClassifier("winnow").fit(frame, frame.team).score(frame, frame.team) < 0.5


def test_vectors_and_unknown_classes_are_refused():
    with pytest.raises(TypeError, match="vectorizer"):
        make_pipeline(TfidfVectorizer(), SklearnClassifier()).fit(TEXTS, LABELS)
    with pytest.raises(SettingsError, match="'fraud'"):
        SklearnClassifier("winnow", miss_cost={"fraud": 20}).fit(TEXTS, LABELS)


def test_a_cost_is_named_by_its_label_and_is_saved_with_the_model(tmp_path):
    flags = [label == "login" for label in LABELS]
    plain = SklearnClassifier("winnow").fit(TEXTS[::2], flags[::2])
    costly = SklearnClassifier("winnow", miss_cost={True: 50}).fit(TEXTS[::2], flags[::2])
    assert costly.predict(TEXTS).sum() > plain.predict(TEXTS).sum()
    costly.classifier_.save(tmp_path / "model")
    assert Classifier.load(tmp_path / "model").predict_many(TEXTS) == list(costly.predict(TEXTS))
    reset = Classifier.load(tmp_path / "model", miss_cost={})
    assert reset.predict_many(TEXTS) == list(plain.predict(TEXTS))
    with pytest.raises(SettingsError, match="'fraud'"):
        Classifier.load(tmp_path / "model", class_precision={"fraud": 0.99})


def test_a_rules_class_that_is_not_in_classes_is_an_error_and_never_cut_short():
    rules = [{"name": "legal", "match": "lawsuit", "label": "legal"}]
    model = SklearnClassifier("perceptron", settings={"rules": rules}).fit(["x", "y"], ["a", "b"])
    with pytest.raises(ValueError, match="'legal'"):
        model.predict(["a lawsuit"])
    model.partial_fit(["x"], ["a"], classes=["legal"])
    assert model.predict(["a lawsuit"]).tolist() == ["legal"]

import pytest
from river import feature_extraction, linear_model, multioutput, naive_bayes, tree
from river.base import Classifier as RiverClassifier

from streamclf import Classifier
from streamclf.errors import SettingsError
from tests.streams import tickets

EXAMPLES = [(each.text, each.labels[0]) for each in tickets(200)]
TEXTS, LABELS = map(list, zip(*EXAMPLES, strict=True))
PLAIN = ["billing1 billing2 billing3", "refund1 refund2 refund3", "login1 login2 login3"]

GUESTS = [
    feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(),
    feature_extraction.TFIDF(on="body") | linear_model.PAClassifier(),
    (feature_extraction.TFIDF() + feature_extraction.BagOfWords()) | linear_model.Perceptron(),
    naive_bayes.MultinomialNB(),
    linear_model.LogisticRegression(),
    linear_model.SoftmaxRegression(),
]


class Memory(RiverClassifier):
    """Answers with the label last seen beside the heaviest key, and has no probabilities."""

    _multiclass = True

    def __init__(self):
        self.labels = {}

    def learn_one(self, x, y):
        self.labels |= dict.fromkeys(x, y)

    def predict_one(self, x):
        assert x.keys() <= self.labels.keys()
        return self.labels[max(x, key=x.get)] if x else None


def test_a_pipeline_alone_answers_as_it_does_in_river():
    alone, inside = GUESTS[0].clone(), Classifier(GUESTS[0], drift=False)
    for text, label in EXAMPLES:
        odds = alone.predict_proba_one(text)
        assert odds.get(inside.predict_one(text)) == pytest.approx(max(odds.values(), default=None))
        alone.learn_one(text, label)
        inside.learn_one(text, label)


@pytest.mark.parametrize("guest", GUESTS, ids=str)
def test_a_guest_learns_three_classes_and_predicting_changes_nothing(guest):
    quiet, asked = Classifier(guest), Classifier(guest)
    quiet.learn_many(TEXTS, LABELS)
    for number, (text, label) in enumerate(EXAMPLES):
        asked.predict_one(f"{text} novel{number}")
        asked.learn_one(text, label)
    assert quiet.predict_many(PLAIN) == ["billing", "refund", "login"]
    assert asked.predict_proba_many(TEXTS[:20]) == quiet.predict_proba_many(TEXTS[:20])


def test_a_guest_shares_the_say_and_the_estimator_given_stays_untaught():
    alone, together = Classifier("winnow"), Classifier(["winnow", GUESTS[0], GUESTS[0]])
    for model in (alone, together, together.clone()):
        model.learn_many(TEXTS, LABELS)
    assert together.predict_many(PLAIN) == alone.predict_many(PLAIN)
    assert together.predict_proba_many(PLAIN) != alone.predict_proba_many(PLAIN)
    assert GUESTS[0].predict_proba_one(PLAIN[0]) == {}


def test_pruning_does_not_mix_up_a_guests_terms_and_it_is_shown_none_it_has_not_learned():
    model = Classifier(Memory(), max_terms=16, subwords=0, drift=False)
    texts = [*(f"once{number}" for number in range(8)), *["red", "green", "blue"] * 8]
    model.learn_many(texts, ["noise"] * 8 + texts[8:])
    model.learn_many([f"order{number}" for number in range(96)], ["noise"] * 96)
    assert model.predict_many(["red", "green", "blue"]) == ["red", "green", "blue"]


def test_a_guest_follows_labels_that_change_places():
    model = Classifier(naive_bayes.MultinomialNB())
    swapped = {"billing": "refund", "refund": "billing", "login": "login"}
    model.learn_many(TEXTS * 4, LABELS * 3 + [swapped[label] for label in LABELS])
    assert model.predict_many(PLAIN) == ["refund", "billing", "login"]


@pytest.mark.parametrize(
    "guest",
    [GUESTS[0], GUESTS[1], multioutput.PerOutputClassifier(linear_model.PAClassifier())],
    ids=str,
)
def test_a_guest_learns_multi_label_data(guest):
    model = Classifier(guest, multi_label=True)
    texts = ["fine weather", "wheat price", "oil price", "wheat and oil"]
    labels = [[], ["grain"], ["crude"], ["crude", "grain"]]
    model.learn_many(texts * 20, labels * 20)
    assert model.predict_many(texts) == labels


def test_a_multi_label_guest_is_refused_for_single_labels():
    with pytest.raises(SettingsError, match="needs multi_label"):
        Classifier(multioutput.PerOutputClassifier(linear_model.PAClassifier()))


def test_saving_is_refused_before_anything_is_learned_or_written(tmp_path):
    model = Classifier(["default", tree.HoeffdingTreeClassifier()])
    with pytest.raises(SettingsError, match=r"HoeffdingTreeClassifier .* pickle"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())

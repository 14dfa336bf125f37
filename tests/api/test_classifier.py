import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import checks, compose, evaluate, metrics

from streamclf import Classifier
from streamclf.errors import ClassLimitError, SettingsError, StateError
from streamclf.state import load_scorer
from tests.streams import tickets
from tests.synthetic import topical

TEXTS = [each.text for each in tickets(300)]
LABELS = [each.labels[0] for each in tickets(300)]
UNSEEN = [each.text for each in tickets(40, seed=1)]


def taught(*learners, **options):
    model = Classifier(learners, **options)
    model.learn_many(TEXTS, LABELS)
    return model


def test_it_passes_rivers_estimator_checks():
    checks.check_estimator(Classifier("perceptron", drift=False))


def test_river_evaluates_it_on_a_dataset_of_dicts_and_bools():
    dataset = [({"body": each.text}, each.labels == ("login",)) for each in tickets(300)]
    accuracy, auc = (
        evaluate.progressive_val_score(dataset, Classifier(), metric).get()
        for metric in (metrics.Accuracy(), metrics.ROCAUC())
    )
    assert accuracy > 0.8
    assert auc > 0.9


def test_it_ends_a_river_pipeline():
    model = compose.FuncTransformer(lambda x: x["page"][::-1]) | Classifier("winnow")
    for text, label in zip(TEXTS, LABELS, strict=True):
        model.learn_one({"page": text[::-1]}, label)
    assert model.predict_one({"page": "login1 login2"[::-1]}) == "login"


def test_a_clone_has_the_settings_and_none_of_the_knowledge():
    model = taught("knn:k=3", "winnow", max_classes=3)
    clone = model.clone()
    assert clone.predict_one(TEXTS[0]) is None
    assert clone.predict_proba_one(TEXTS[0]) == {}
    clone.learn_many(TEXTS, LABELS)
    assert clone.predict_proba_many(UNSEEN) == model.predict_proba_many(UNSEEN)
    with pytest.raises(ClassLimitError):
        clone.learn_one("one more", "fourth")


@settings(max_examples=5)
@given(st.lists(st.integers(0, 100), max_size=6))
def test_batches_and_predictions_between_them_change_nothing(cuts):
    whole, parts = Classifier(), Classifier()
    whole.learn_many(TEXTS[:100], LABELS[:100])
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 100], strict=True):
        parts.learn_many(TEXTS[start:stop], LABELS[start:stop])
        parts.predict_many(UNSEEN)
        parts.explain_one(UNSEEN[0])
    assert [parts.predict_proba_one(text) for text in UNSEEN] == whole.predict_proba_many(UNSEEN)
    assert parts.explain_one(UNSEEN[1]) == whole.explain_one(UNSEEN[1])


@pytest.mark.parametrize("pair", [(0, 1), (False, True), (np.int64(3), 2.5), ("a", np.str_("b"))])
def test_answers_are_the_values_that_were_given_also_once_saved(pair, tmp_path):
    model = Classifier("perceptron")
    model.learn_many(["red rose", "blue sky"], pair)
    model.save(tmp_path / "model")
    expected = [np.asarray(each).item() for each in pair]
    for each in (model, Classifier.load(tmp_path / "model")):
        answers = each.predict_many(["rose", "sky"])
        assert answers == expected == list(each.predict_proba_one("sky"))
        assert list(map(type, answers)) == list(map(type, expected))


def test_labels_that_read_alike_are_one_class_and_empty_ones_are_none():
    model = Classifier("perceptron")
    labels = ["1", 1.0, 1, None, "", " ", float("nan"), "false", False]
    model.learn_many(["text"] * len(labels), labels)
    assert repr(list(model.predict_proba_one("text"))) == "[1, False]"
    assert model.explain_one("text")["model_version"] == 5


def test_a_lone_class_takes_all_the_probability_but_is_not_trusted():
    model = Classifier()
    model.learn_one("buy now", "spam")
    assert model.predict_proba_one("buy now") == {"spam": 1}
    prediction = model.explain_one("buy now")
    assert prediction["review"]
    assert prediction["confidence"] < 0.6


def test_a_message_gives_its_text_and_never_its_label():
    model = Classifier()
    messages = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
    model.learn_many(messages, LABELS)
    assert model.predict_proba_many(messages[:9]) == taught().predict_proba_many(TEXTS[:9])


def test_named_fields_are_read_and_saved(tmp_path):
    def ticket(channel):
        return {"mail": {"body": "help me"}, "channel": channel, "noise": object()}

    model = Classifier(text_fields="mail.body", feature_fields=["channel"])
    model.learn_many([ticket("phone"), ticket("chat")] * 5, ["urgent", "calm"] * 5)
    model.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert loaded.predict_many([ticket("chat"), ticket("phone")]) == ["calm", "urgent"]
    with pytest.raises(ValueError, match=r"no text in 'mail.body' \(text_fields\)"):
        loaded.predict_one({"body": "help me"})


def test_any_other_dict_is_all_features():
    model = Classifier()
    examples = [{"note": "refund", "amount": 5}, {"note": "refund", "amount": 9000}] * 5
    model.learn_many([*examples, {"note": "hello"}], ["small", "large"] * 5 + ["other"])
    asked = [{"amount": 9100, "note": "refund"}, {"amount": 5.1, "note": "refund"}]
    assert model.predict_many(asked) == ["large", "small"]


def test_pandas_in_gives_pandas_out_under_the_same_index():
    frame = pd.DataFrame({"text": [*TEXTS, None], "label": [*LABELS, None]})
    model = Classifier()
    model.learn_many(frame["text"], frame["label"])
    asked = pd.Series([*UNSEEN[:2], None], index=[7, 5, 6])
    expected = taught().predict_proba_many([*UNSEEN[:2], ""])
    for batch in (asked, asked.to_frame("text")):
        assert model.predict_proba_many(batch).equals(pd.DataFrame(expected, index=asked.index))
        assert model.predict_many(batch).equals(model.predict_proba_many(batch).idxmax(axis=1))


def test_a_correction_takes_the_old_label_back():
    corrected, contradicted = taught("knn:k=2"), taught("knn:k=2")
    for model, options in [(corrected, {"instead_of": "login"}), (contradicted, {})]:
        model.learn_one("card declined abroad", "login")
        model.learn_one("card declined abroad", "billing", **options)
    assert corrected.explain_one("card declined")["neighbours"] == ["301"]
    assert len(contradicted.explain_one("card declined")["neighbours"]) == 2
    assert corrected.predict_one("card declined") == "billing"


def test_reasons_name_the_deciding_terms():
    prediction = taught().explain_one("please login3")
    assert prediction["label"] == "login"
    assert list(prediction["terms"]) == ["login3"]
    assert all("login3" in TEXTS[int(each)].split() for each in prediction["neighbours"])


def test_a_batch_gets_the_predictions_of_its_documents_one_at_a_time():
    model = Classifier()
    model.learn_many(TEXTS, [label == "login" for label in LABELS])
    texts = [*UNSEEN, "Völlig unbekannte Wörter"]
    explained, answers = model.explain_many(texts), model.answer_many(texts)
    assert explained == list(map(model.explain_one, texts))
    assert explained[0]["neighbour_labels"][0] in ([True], [False])
    for each in explained:
        del each["terms"], each["neighbours"], each["neighbour_labels"]
    assert answers == explained
    frame = model.answer_many(pd.Series(texts, index=range(7, 7 + len(texts))))
    assert frame["review"].to_dict() == {at: each["review"] for at, each in enumerate(answers, 7)}


def test_multi_label_data_come_as_any_collection_and_go_as_a_list():
    model = Classifier(multi_label=True)
    texts = ["wheat price", "oil price", "wheat and oil", "weather today", "unknown"]
    model.learn_many(texts * 20, ["grain", {7: True, "grain": False}, {"grain", 7}, [], None] * 20)
    assert model.predict_many(texts[:4]) == [["grain"], [7], [7, "grain"], []]
    assert min(model.predict_proba_one("wheat and oil").values()) > 0.5
    assert model.explain_one("wheat and oil")["labels"] == [7, "grain"]


@pytest.mark.parametrize(
    ("texts", "labels", "error", "said"),
    [
        (["fine", b"bytes"], ["a", "b"], TypeError, "a str or a dict"),
        (["fine", "two"], ["a", ["b", "c"]], TypeError, "needs multi_label"),
        (["fine", "odd"], ["a", object()], TypeError, "text, a number or a bool"),
        (["fine", "long"], ["a", "b" * 300], ValueError, "over 250 characters"),
        (["fine"], ["a", "b"], ValueError, "1 documents, but 2 labels"),
        ("ab", ["a", "b"], TypeError, "A batch is a list"),
        (["one", "two", "three"], [1, 2, 3], ClassLimitError, "limit of 2 classes"),
    ],
)
def test_a_faulty_batch_is_refused_whole(texts, labels, error, said):
    model = Classifier("perceptron", max_classes=2)
    with pytest.raises(error, match=said):
        model.learn_many(texts, labels)
    assert model.predict_one("fine") is None


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"learners": "winow"}, "no learner 'winow'"),
        ({"learners": [dict]}, "a name or a River classifier"),
        ({"max_term": 99}, "max_terms"),
        ({"max_terms": 1}, ">= 16"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(options, said):
    with pytest.raises(SettingsError, match=said):
        Classifier(**options)


def test_saved_pickled_and_copied_models_go_on_as_the_original_does(tmp_path):
    model = taught()
    model.save(str(tmp_path / "model"))
    twins = [Classifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    twins.append(copy.deepcopy(model))
    for each in (model, *twins):
        each.learn_many(UNSEEN, LABELS[:40])
    for twin in twins:
        assert twin.predict_proba_many(TEXTS) == model.predict_proba_many(TEXTS)


def test_a_path_that_will_not_do_is_named(tmp_path):
    (tmp_path / "junk").write_text("no model")
    for path in (tmp_path, tmp_path / "missing" / "model"):
        with pytest.raises(StateError, match=f"Cannot write the model file {path}"):
            Classifier("winnow").save(path)
    for path in (tmp_path / "junk", tmp_path / "missing"):
        with pytest.raises(StateError, match=str(path)):
            Classifier.load(path)


def test_python_and_the_command_line_make_and_serve_the_same_model(streamclf, tmp_path):
    def lines(messages):
        return "".join(json.dumps(each) + "\n" for each in messages)

    pairs = enumerate(zip(TEXTS, LABELS, strict=True))
    archive = [{"id": id, "text": text, "size": id % 7, "label": y} for id, (text, y) in pairs]
    size = "--feature-field", "size"
    streamclf("replay", "-", *size, "--state", tmp_path / "state", input=lines(archive))
    model = Classifier(feature_fields="size")
    model.learn_many(archive, LABELS)
    model.save(tmp_path / "model")
    asked = [{"id": str(id), "text": text, "size": 3} for id, text in enumerate(UNSEEN)]
    options = "--state", tmp_path / "model", *size, "--explain"
    served = streamclf("predict", *options, input=lines(asked))
    replayed = Classifier.load(tmp_path / "state")
    expected = [{"id": each["id"], **replayed.explain_one(each)} for each in asked]
    assert list(map(json.loads, served.stdout.splitlines())) == expected
    assert {each["review"] for each in expected} == {True, False}


def test_threads_may_share_it():
    model = Classifier()

    def work(place):
        model.learn_one(f"{TEXTS[place]} word{place}", LABELS[place])
        return model.predict_one("login1 login2")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(300)))[-1] == "login"
    assert model.explain_one("login1")["model_version"] == 300


@pytest.mark.parametrize(
    ("y", "answers"),
    [
        ([[1, 0, 1], [0, 1, 0]], [[0, 2], [1]]),
        (np.array([[1, 0], [0, 1]]), [[0], [1]]),
        ([[0, 1], [2]], [[0, 1], [2]]),
        ([{0, 1}, set()], [[0, 1], []]),
        (pd.DataFrame({"a": [1, 0], "b": [0.0, 1.0]}), [["a"], ["b"]]),
        (pd.Series(["['a', 'b']", "[]"]), [["a", "b"], []]),
    ],
)
def test_labels_mean_what_they_mean_in_a_file(y, answers):
    model = Classifier("perceptron", multi_label=True)
    for _ in range(20):
        model.learn_many(["red rose", "blue sky"], y)
    assert model.predict_many(["red rose", "blue sky"]) == answers


@pytest.mark.parametrize("column", ["label", "team"])
@pytest.mark.parametrize("form", [lambda y: y, list, lambda y: y.to_numpy()])
def test_a_frame_s_label_column_is_never_read_as_text(column, form, tmp_path):
    frame = pd.DataFrame({"body": TEXTS, column: LABELS})
    model = Classifier("perceptron")
    model.learn_many(frame, form(frame[column]))
    model.save(tmp_path / "model")
    expected = taught("perceptron").predict_proba_many(frame["body"])
    for each in (model, Classifier.load(tmp_path / "model")):
        assert each.predict_proba_many(frame).equals(expected)


def test_one_at_a_time_gives_the_answers_and_the_file_of_learning_each_at_once(tmp_path):
    held_back, prompt = Classifier(), Classifier()
    for place, example in enumerate(topical(400, noise=0.3)):
        if place % 150 < 10:
            assert held_back.predict_one(example.text) == prompt.predict_one(example.text)
        for model in (held_back, prompt):
            model.learn_one(example.text, example.labels[0])
        prompt.predict_proba_one("")
    held_back.save(tmp_path / "held-back")
    prompt.save(tmp_path / "prompt")
    one, other = (load_scorer(tmp_path / name) for name in ("held-back", "prompt"))
    assert (one.model.version, one.gate.state()) == (400, other.gate.state())
    assert one.answer(topical(50, seed=1)) == other.answer(topical(50, seed=1))


@pytest.mark.parametrize("options", [{}, {"multi_label": True}, {"miss_cost": {"x": 20}}])
def test_a_threshold_that_waits_ends_where_one_that_follows_each_answer_does(options, tmp_path):
    single, batched = Classifier(**options), Classifier(**options)
    for place, example in enumerate(topical(400, noise=0.3)):
        assert [single.predict_one(example.text)] == batched.predict_many([example.text])
        for model in (single, batched):
            model.learn_one(example.text, example.labels[0] if place % 9 else "x")
        if place == 200:
            single = copy.deepcopy(single)
    single.save(tmp_path / "single")
    batched.save(tmp_path / "batched")
    one, other = (load_scorer(tmp_path / name).gate.state() for name in ("single", "batched"))
    assert one == other
    assert sum(one.labels) > 0

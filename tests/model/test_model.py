import math
import random

import msgspec
import pytest

from streamclf.errors import ClassLimitError
from streamclf.learners import DENSE, NAMES
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from tests.synthetic import mistakes, topical


@pytest.fixture(scope="module")
def trained():
    model = Model(ModelSettings())
    model.process(topical(1000))
    return model


def answer(model, text, **options):
    return model.process([Document("q", text)], **options).predictions()[0]


def test_before_any_label_there_is_no_class():
    prediction = answer(Model(ModelSettings()), "hello", explain=True)
    assert (prediction.label, prediction.scores, prediction.review) == (None, {}, True)


def test_a_lone_class_is_not_near_certain():
    model = Model(ModelSettings())
    model.process(topical(500, lambda place, topic: 0))
    prediction = answer(model, "t1w1 t2w2")
    assert (prediction.label, prediction.review) == ("c0", True)
    assert prediction.confidence < 0.6


@pytest.mark.parametrize("first", ["", "?!..."])
def test_a_first_document_without_words_does_no_harm(first):
    stream = [Document("first", first, ("c0",)), *topical(600)]
    assert mistakes(Model(ModelSettings()).process(stream).chosen, stream)[-200:].mean() < 0.3


def test_a_document_of_all_new_words_gets_low_confidence_even_where_one_class_prevails():
    model = Model(ModelSettings())
    model.process(topical(1000, lambda place, topic: topic == 0))
    prediction = answer(model, "zebra quartz")
    assert prediction.review
    assert prediction.confidence < 0.6


def test_a_document_of_100_000_words_gets_finite_probabilities(trained):
    text = " ".join(f"t3w{number % 40} x{number}" for number in range(50_000))
    assert answer(trained, text).label == "c3"
    assert math.fsum(trained.probabilities([Document("", text)])[0].values()) == pytest.approx(1)


def test_too_many_classes_are_refused_before_anything_is_learned():
    model = Model(ModelSettings(max_classes=4))
    with pytest.raises(ClassLimitError, match="limit of 4 classes"):
        model.process(topical(100))
    assert (model.version, model.classes, model.terms) == (0, [], 0)


def test_a_correction_moves_an_example_to_its_class():
    model = Model(ModelSettings())
    model.process([Document("1", "cheap pills", ("ham",)), Document("2", "lunch", ("ham",))])
    model.process([Document("1", "cheap pills", ("spam",))], {0: ("ham",)})
    assert model.examples == {"ham": 1, "spam": 1}


def test_wrong_labels_that_are_corrected_do_no_lasting_harm():
    stream = topical(3000, lambda place, topic: topic == 0, noise=0.4)
    clean, corrected = Model(ModelSettings()), Model(ModelSettings())
    clean.process(stream[:2000])
    corrected.process(stream[:1200])
    for each in stream[1200:2000]:
        corrected.process([Document(each.id, each.text, ("cFalse",))])
        if each.labels != ("cFalse",):
            corrected.process([each], {0: ("cFalse",)})
    later = [Document(each.id, each.text) for each in stream[2000:]]
    errors = [mistakes(m.process(later).chosen, stream[2000:]).mean() for m in (clean, corrected)]
    assert errors[1] <= errors[0] + 0.01


def test_reasons_name_the_telling_terms_and_the_nearest_examples(trained):
    example = topical(1000)[-1]
    assert answer(trained, example.text, explain=True).neighbours[0] == example.id
    prediction = answer(trained, "t5w1 t2w9 t5w2 t5w3", explain=True)
    assert prediction.label == "c5"
    assert {"t5w1", "t5w2", "t5w3"} <= prediction.terms.keys()
    assert "t2w9" not in prediction.terms


def test_explaining_changes_no_answer():
    plain, explained = (
        Model(ModelSettings()).process(topical(200), explain=explain).predictions()
        for explain in (False, True)
    )
    bare = dict.fromkeys(["terms", "neighbours", "neighbour_labels"], msgspec.UNSET)
    assert [msgspec.structs.replace(each, **bare) for each in explained] == plain


def test_the_strongest_terms_of_a_class_are_those_of_its_topic(trained):
    for name, terms in trained.strongest_terms(5).items():
        assert len(terms) == 5
        assert all(f"t{name[1:]}w" in term for term in terms)


@pytest.mark.parametrize("learner", [name for name in NAMES if name not in DENSE])
@pytest.mark.parametrize(
    "value", [lambda rng, big: "ab"[big], lambda rng, big: rng.uniform(1, 9) * 100**big]
)
def test_every_learner_of_terms_uses_other_fields(learner, value):
    rng, stream = random.Random(0), topical(1500, lambda place, topic: 0)
    for document in stream:
        big = rng.random() < 0.5
        document.labels, document.fields = (str(big),), (("field", value(rng, big)),)
    model = Model(ModelSettings(learners=(learner,)))
    assert mistakes(model.process(stream).chosen, stream)[-500:].mean() < 0.2
    assert model.feature_fields == ["field"]


def test_multi_label_data_cope_with_a_thousand_classes_and_long_documents():
    model = Model(ModelSettings(multi_label=True, drift=False))
    model.process([Document("", f"w{number}", (f"c{number}",)) for number in range(1000)])
    text = " ".join(f"w{number}" for number in range(1000))
    model.process([Document("", text, ("c0",))] * 100)
    assert model.process([Document("", text)] * 256).chosen == [("c0",)] * 256


def test_documents_of_no_class_mostly_get_an_empty_list():
    stream = topical(3000, noise=0.3)
    for document in stream:
        document.labels = document.labels if document.labels[0] in ("c0", "c1", "c2") else ()
    chosen = Model(ModelSettings(multi_label=True)).process(stream).chosen
    wrong = mistakes(chosen, stream)[1000:]
    empty = [document.labels == () for document in stream[1000:]]
    assert wrong[empty].mean() < 0.05
    assert wrong.mean() < 0.1

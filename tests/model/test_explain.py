import pytest

from streamclf.learners import NAMES
from streamclf.model.model import Model
from streamclf.records import Document, without_labels
from streamclf.settings import ModelSettings, ReviewSettings
from tests.synthetic import topical

RIVALS = {"refund": "card refund", "lost": "card lost", "login": "password", "post": "parcel"}


def taught(examples, *learners, **settings):
    model = Model(ModelSettings(learners, **settings))
    model.process(examples)
    return model


def explained(model, documents, **review):
    return model.process(documents, explain=True, review=ReviewSettings(**review)).predictions()


def rivals(*learners):
    pairs = enumerate([*RIVALS.items()] * 30)
    return taught([Document(str(id), text, (name,)) for id, (name, text) in pairs], *learners)


@pytest.mark.parametrize("learners", [(), *zip(NAMES)], ids=str)
def test_reasons_do_not_depend_on_the_rest_of_the_block(learners):
    model = taught(topical(200), *learners)
    unusual = [Document("empty", ""), Document("new", "café"), Document("tiny", "t1w1")]
    documents = [*without_labels(topical(220)[200:]), *unusual]
    together = explained(model, documents)
    assert together == [explained(model, [each])[0] for each in documents]
    assert any(each.terms for each in together)


def test_an_example_is_explained_by_the_model_from_before_its_label():
    stream = [
        each if at % 3 else Document(each.id, each.text) for at, each in enumerate(topical(60))
    ]
    model, expected = taught([]), []
    for each in stream:
        expected += explained(model, without_labels([each]))
        model.process([each])
    assert explained(taught([]), stream) == expected


@pytest.mark.parametrize("top", [1, 3])
def test_a_term_that_the_runner_up_shares_is_no_reason(top):
    [answer] = explained(rivals("rocchio"), [Document("q", "refund card")], top=top)
    assert answer.label == "refund"
    assert answer.terms.get("card", 0) < 0.1 * answer.terms["refund"]


def test_a_class_that_costs_chose_is_explained_against_the_likeliest():
    question = [Document("q", "refund refund lost")]
    assert explained(rivals(), question)[0].label == "refund"
    [answer] = explained(rivals(), question, miss_cost={"lost": 1000})
    assert (answer.label, list(answer.terms)) == ("lost", ["lost"])


def test_a_card_and_a_prediction_give_the_same_reasons():
    model, question = rivals(), Document("q", "card refund lost refund")
    [answer] = explained(model, [question])
    terms, neighbours = model.explain(question, ["lost", "unheard of", "refund"])
    assert (terms["refund"], neighbours) == (answer.terms, answer.neighbours)
    assert (next(iter(terms["lost"])), terms["unheard of"]) == ("lost", {})


def test_a_long_document_is_explained_by_its_telling_term():
    filler = " ".join(f"word{number}" for number in range(300))
    pairs = enumerate([*RIVALS.items()] * 10)
    model = taught([Document(str(id), f"{filler} {text}", (name,)) for id, (name, text) in pairs])
    assert "parcel" in explained(model, [Document("q", f"{filler} parcel")])[0].terms


@pytest.mark.parametrize("learner", ["knn", "dense-knn"])
@pytest.mark.parametrize("multi_label", [False, True])
def test_each_neighbour_comes_with_its_labels(learner, multi_label):
    examples = topical(120)
    if multi_label:
        for at, each in enumerate(examples):
            each.labels = [each.labels, ("also", *each.labels), ()][at % 3]
    labels = {each.id: each.labels for each in examples}
    model = taught(examples, learner, multi_label=multi_label)
    for answer in explained(model, without_labels(examples[:20])):
        assert len(answer.neighbours) == 5
        assert answer.neighbour_labels == [labels[id] for id in answer.neighbours]


def test_a_document_of_new_words_has_neighbours_by_meaning():
    _, new = explained(rivals(), [Document("known", "parcel"), Document("new", "passphrase")])
    assert new.neighbour_labels[0] == ("login",)

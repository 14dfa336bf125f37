import random

from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings


def documents(count, label_of, words=("refund",), seed=0):
    """Each has some of the words, among many that mean nothing."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        present = [word for word in words if rng.random() < 0.4]
        noise = [f"noise{rng.randrange(300)}" for _ in range(10)]
        made.append(Document("", " ".join(present + noise), (label_of(present),)))
    return made


def grown(stream, spec="tree", **settings):
    model = Model(ModelSettings((spec,), drift=False, **settings))
    model.process(stream)
    return model


def rules(model):
    """Without their counts."""
    [lines] = model.describe().values()
    return [line.partition(" (")[0] for line in lines]


def marked(words):
    return "money" if "refund" in words else "other"


def test_it_splits_on_a_word_that_marks_a_class_and_is_simply_absent_elsewhere():
    stream = documents(100, marked)
    money = sum(document.labels == ("money",) for document in stream)
    assert grown(stream).describe()["tree"] == [
        f'if "refund": money ({money} of {money})',
        f"else: other ({100 - money} of {100 - money})",
    ]


def test_rules_nest_where_a_word_is_present_and_chain_where_it_is_absent():
    def label_of(words):
        if "card" in words:
            return "fraud" if "stolen" in words else "billing"
        return "login" if "password" in words else "other"

    assert rules(grown(documents(600, label_of, ("card", "stolen", "password")))) == [
        'if "card":',
        '  if "stolen": fraud',
        "  else: billing",
        'elif "password": login',
        "else: other",
    ]


def test_it_has_no_rules_before_it_has_learned():
    assert grown([]).describe() == {}


def test_caution_keeps_it_from_chasing_noise():
    rng = random.Random(1)
    stream = documents(1000, lambda _: rng.choice("aab"))
    assert len(rules(grown(stream))) <= 3
    assert len(rules(grown(stream, "tree:caution=0.2"))) > 50


def test_with_one_class_it_has_one_rule():
    assert rules(grown(documents(20, lambda _: "other"))) == ["always: other"]


def test_it_mends_an_early_split_that_later_examples_show_up():
    early = [Document("", text, (marked(text),)) for text in ["monday refund", "hello friend"] * 15]
    assert rules(grown(early))[0] == 'if "monday": money'
    model = grown(early + documents(500, marked, ("refund", "monday")))
    assert rules(model) == ['if "refund": money', "else: other"]


def test_it_has_no_more_leaves_than_it_is_allowed():
    stream = documents(1000, " ".join, ("one", "two", "three", "four"))
    for spec, leaves in [("tree", 16), ("tree:leaves=5", 5)]:
        assert sum(not line.endswith(":") for line in rules(grown(stream, spec))) == leaves


def test_its_rules_name_the_right_words_after_pruning():
    stream = documents(50, marked, words=()) + documents(300, marked, seed=1)
    assert rules(grown(stream, max_terms=100)) == ['if "refund": money', "else: other"]

"""What rules and segments do to the answers, to what is learned, and to the figures."""

import random

import numpy as np
import pytest
from msgspec import UNSET
from msgspec.structs import replace

from benchmarks.changes import ClosedLoop
from streamclf import Classifier, KeptExamples
from streamclf.records import Document, Edit, without_labels
from streamclf.rules import Rule
from streamclf.segments import MOST_SEGMENTS
from streamclf.settings import LabelSettings, ModelSettings, PipelineSettings, ReviewSettings
from streamclf.state import State, load_scorer
from streamclf.task.policies import matching_rules
from tests.corpus_streams import documents
from tests.streams import CrashError, Script, tickets, ticking, with_late_labels

LEGAL = Rule("legal", r"(?i)\blawsuit", label="legal")
PRESS = Rule("press", "journalist", review=True)
BY_LANGUAGE = PipelineSettings(review=ReviewSettings(segment_field="lang"))


def ruled_by(*rules, **others):
    return PipelineSettings(review=ReviewSettings(rules=rules), **others)


def mentioning(word, count, seed=1):
    return [replace(it, text=f"{it.text} {word}") for it in tickets(count, seed, prefix=word)]


def in_language(name, documents):
    return [replace(each, metadata=(("lang", name),)) for each in documents]


def shuffled(*streams, seed=0):
    mixed = [each for stream in streams for each in stream]
    return random.Random(seed).sample(mixed, len(mixed))


def two_languages(count):
    """Half of the labels in the rarer language are random."""
    rng, hard = random.Random(0), tickets(count // 4, seed=2, prefix="hard")
    hard = [
        replace(it, labels=rng.choice(hard).labels) if rng.random() < 0.5 else it for it in hard
    ]
    return shuffled(in_language("en", tickets(count)), in_language("xx", hard))


@pytest.mark.parametrize(
    ("text", "metadata", "name"),
    [
        ("a journalist asks about a LAWSUIT", (), "legal"),
        ("lawsuit", (("tier", "basic"), ("tier", "gold")), "gold"),
        ("gold", (("tier", "golden"), ("other", "gold")), None),
        ("<p>a <b>law</b>suit</p><p>now</p>", (), "legal"),
        ("<p>hello</p><p hidden>lawsuit</p>", (), None),
        ("law\u00adsuit \ud800", (), "legal"),
        ("I can\u2019t\u00a0pay the cafe\u0301", (), "typed"),
        pytest.param("a" * 2_000_000 + "!", (), None, id="no backtracking"),
    ],
)
def test_the_first_rule_that_matches_what_a_person_sees_decides(text, metadata, name):
    gold, typed = Rule("gold", "^gold$", "tier", "vip"), Rule("typed", "n't pay.*café", label="a")
    settings = ReviewSettings(rules=(gold, LEGAL, PRESS, typed, Rule("a", "(a+)+$", label="a")))
    [rule] = matching_rules([Document("", text, metadata=metadata)], settings)
    assert (rule and rule.name) == name


def test_a_rule_gives_its_class_or_marks_the_models_answer():
    asked = without_labels(mentioning("lawsuit", 30) + mentioning("journalist", 30))
    plain, ruled = Script(ticking(tickets(500) + asked)), Script(ticking(tickets(500) + asked))
    plain.run()
    ruled.run(rules=ruled_by(LEGAL, PRESS))

    assert ruled.predictions[:500] == plain.predictions[:500]
    assert {each.rule for each in ruled.predictions[:500]} == {UNSET}
    for each in ruled.predictions[500:530]:
        assert (each.label, each.scores, each.confidence) == ("legal", {"legal": 1}, 1)
        assert (each.rule, each.review, each.review_reason) == ("legal", False, None)
    assert ruled.predictions[530:] == [
        replace(each, rule="press", review=True, review_reason="rule")
        for each in plain.predictions[530:]
    ]


@pytest.mark.parametrize("delay", [0, 3, 120])
def test_a_rules_mistakes_are_its_own_and_no_evidence_for_the_threshold(tmp_path, delay):
    matching = mentioning("lawsuit", 300)
    stream = shuffled(tickets(600), matching)
    script = Script(ticking(with_late_labels(stream, delay) if delay else stream))
    figures = script.run(tmp_path, ruled_by(replace(LEGAL, label="login"), PRESS))

    right = sum(each.labels == ("login",) for each in matching)
    assert [tuple(each.values()) for each in figures.summary()["rules"]] == [
        ("legal", 300, 300, right / 300),
        ("press", 0, 0, None),
    ]
    own = [(it, truth) for it, truth in zip(script.predictions, stream, strict=True) if not it.rule]
    unmarked = [(it.label,) == truth.labels for it, truth in own if not it.review]
    assert (figures.documents, figures.labelled, figures.answered_by_rules) == (900, 900, 300)
    assert figures.served.scored == 600
    assert figures.served.errors == sum((it.label,) != truth.labels for it, truth in own)
    assert figures.automatic_share == len(unmarked) / 600 > 0.3
    assert figures.automatic_precision == pytest.approx(np.mean(unmarked))
    answers, labels, _ = load_scorer(tmp_path).gate.state().counts[:3]
    assert 400 < labels <= answers <= 600


def test_with_multi_label_data_a_rules_class_is_the_whole_list():
    script = Script(ticking(tickets(100) + without_labels(mentioning("lawsuit", 1))))
    script.run(rules=ruled_by(LEGAL), settings=ModelSettings(("perceptron",), multi_label=True))
    assert (script.predictions[-1].labels, script.predictions[-1].review) == (("legal",), False)


def test_a_drift_says_how_many_of_the_documents_before_it_rules_answered():
    swapped = {"billing": ("login",), "login": ("refund",), "refund": ("billing",)}
    later = [replace(it, labels=swapped[it.labels[0]]) for it in tickets(400, 2, "later")]
    stream = shuffled(tickets(1000), mentioning("lawsuit", 130)) + later
    drift = Script(ticking(stream), 2000).run(rules=ruled_by(LEGAL)).drifts[0]
    assert drift.document > 1130
    assert drift.message()["answered_by_rules"] == 130


def test_a_rules_answer_is_never_assumed_correct(tmp_path):
    asked = without_labels(mentioning("lawsuit", 20) + tickets(20, seed=3, prefix="plain"))
    later = with_late_labels(tickets(200, seed=4, prefix="later"), 1)
    rules = ruled_by(replace(LEGAL, label="login"), labels=LabelSettings(assume_correct_after=100))
    figures = Script(ticking(tickets(500) + asked + later)).run(tmp_path, rules)
    assert figures.events["assumed_correct"] > 5
    assert not any("lawsuit" in each["text"] for each in KeptExamples(tmp_path))


@pytest.mark.parametrize(
    ("edit", "classes", "expected"),
    [
        (Edit("rename", name="login", new_name="access"), {}, ("access", None)),
        (Edit("retire", name="login"), {}, ("login", "retired")),
        (Edit("split", name="login", parts=("a", "b")), {}, ("login", "retired")),
        (Edit("undo", ("t1",)), {"billing": "", "refund": ""}, ("login", "retired")),
    ],
)
def test_a_rule_follows_a_rename_and_is_reviewed_once_its_class_is_gone(
    tmp_path, caplog, edit, classes, expected
):
    rules = ruled_by(replace(LEGAL, label="login"), classes=classes)
    asked = without_labels(mentioning("lawsuit", 2))
    script = Script(ticking([*tickets(100), edit, asked[0]]))
    script.run(tmp_path, rules)
    script.timed += ticking(asked[1:], 200)
    script.run(tmp_path, rules)
    for each in script.predictions[-2:] + load_scorer(tmp_path).answer(asked):
        assert (each.label, each.review_reason) == expected
    assert ("The rule 'legal' gives the class" in caplog.text) == bool(expected[1])


def test_other_rules_and_segments_after_a_crash_change_nothing_that_was_published(tmp_path):
    stream = with_late_labels(shuffled(two_languages(400), mentioning("lawsuit", 100)), 60)
    before = PipelineSettings(review=ReviewSettings(rules=(LEGAL,), segment_field="lang"))
    after = ruled_by(replace(LEGAL, name="other", match="login1", label="x"))
    (stopped := tmp_path / "stopped").mkdir()
    (crashed := tmp_path / "crashed").mkdir()
    expected = Script(ticking(stream[:600]))
    expected.run(stopped, before)
    expected.timed = ticking(stream)
    script = Script(ticking(stream))
    script.crash_in, script.crash_after_publishing = 12, True
    with pytest.raises(CrashError):
        script.run(crashed, before)

    figures = script.run(crashed, after), expected.run(stopped, after)
    assert script.predictions == expected.predictions
    assert figures[0].summary() == figures[1].summary()
    assert [(it.name, it.labelled == it.documents > 9) for it in figures[0].rules] == [
        ("other", True),
        ("legal", True),
    ]


def test_a_learner_judges_a_rule_although_scorers_answer():
    stream = with_late_labels(mentioning("lawsuit", 90), 5)
    figures = Script(ticking(stream)).run(rules=ruled_by(LEGAL, learn_only=True))
    [rule] = figures.rules
    assert (rule.documents, rule.labelled, rule.precision) == (0, 90, 0)


def test_python_takes_rules_and_saves_them(tmp_path):
    gold = {"name": "gold", "match": "gold", "field": "tier", "label": "login"}
    model, examples = Classifier("perceptron", rules=[LEGAL, gold]), tickets(100)
    for each in examples:
        model.learn_one(each.text, *each.labels)
    model.save(tmp_path / "model")
    texts = [each.text for each in mentioning("lawsuit", 300)]
    for each in (model, Classifier.load(tmp_path / "model")):
        assert [each.predict_one(text) for text in texts] == ["legal"] * 300
        assert each.predict_many(texts) == ["legal"] * 300
        assert each.predict_one({"text": "refund1 refund2", "tier": "gold"}) == "login"
        chances = each.predict_proba_one(texts[0])
        assert chances == {"billing": 0, "refund": 0, "login": 0, "legal": 1}
        assert each.explain_one(texts[0])["rule"] == "legal"
    assert "legal" not in Classifier.load(tmp_path / "model", rules=[]).predict_many(texts)
    assert model.clone().predict_one(texts[0]) == "legal"


def test_each_segment_has_its_own_threshold_and_figures_under_any_batching(tmp_path):
    stream = two_languages(1200)
    scripts = [Script(ticking(with_late_labels(stream, 7)), size) for size in (11, 500)]
    figures = [each.run(rules=BY_LANGUAGE) for each in scripts]
    assert scripts[0].predictions == scripts[1].predictions
    assert figures[0].segments == figures[1].segments

    easy, hard = figures[0].segments
    assert (easy.name, easy.documents, hard.name, hard.labelled) == ("en", 1200, "xx", 300)
    assert easy.review_threshold < hard.review_threshold
    pairs = zip(scripts[0].predictions, stream, strict=True)
    right = [(a.label,) == d.labels for a, d in pairs if d.id[0] == "t" and not a.review]
    assert easy.automatic_share == len(right) / 1200 > 5 * hard.automatic_share
    assert easy.automatic_precision == pytest.approx(np.mean(right))


def test_segments_outlast_a_rebuild_and_a_restart_and_a_new_one_starts_strict(tmp_path):
    script = Script(ticking([*two_languages(1200), Edit("rename", name="login", new_name="a")]))
    script.run(tmp_path, BY_LANGUAGE)
    figures = script.run(tmp_path, BY_LANGUAGE)
    assert [each.documents for each in figures.segments] == [1200, 300]

    scorer, asked = load_scorer(tmp_path), tickets(300, seed=5, prefix="asked")
    en, xx, new = (
        np.mean([not each.review for each in scorer.answer(in_language(name, asked))])
        for name in ("en", "xx", "new")
    )
    assert en > max(0.5, 3 * xx, 1.5 * new)
    assert list(scorer.gate.segments) == ["en", "xx"]
    scorer.configure({"segment_field": ""})
    assert not all(each.review for each in scorer.answer(asked))


def test_values_past_the_limit_share_one_segment():
    stream = [replace(each, metadata=(("lang", each.id),)) for each in tickets(200)]
    stream[0].metadata = ()
    figures = Script(ticking(stream)).run(rules=BY_LANGUAGE)
    counts = {each.name: each.documents for each in figures.segments}
    assert len(counts) == len(figures.status.segment_thresholds) == MOST_SEGMENTS + 1
    assert (counts["(other)"], counts["(none)"]) == (200 - MOST_SEGMENTS, 1)


def mixed_languages(corpora, seed, rules):
    """For sms-spam and for 1,500 of waimai10k: the share not marked, and of that the right."""
    chinese = random.Random(seed).sample(documents(corpora, "waimai10k"), 1500)
    names = sorted({each.labels for each in chinese})
    chinese = [
        replace(it, id=f"zh{it.id}", labels=("ham" if it.labels == names[0] else "spam",))
        for it in chinese
    ]
    english = documents(corpora, "sms-spam")
    stream = shuffled(in_language("en", english), in_language("zh", chinese), seed=seed)
    with State(None, ModelSettings(), service=True) as state:
        loop = ClosedLoop(stream).run(state, rules)
    is_english = np.array([each.metadata[0][1] == "en" for each in stream])
    shares = [
        (loop.unmarked[own].mean(), 1 - loop.wrong[own & loop.unmarked].mean())
        for own in (is_english, ~is_english)
    ]
    print(seed, np.round(shares, 3).tolist())
    return shares, loop.figures


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.on_demand) for n in (1, 2, 3, 4))]
)
def test_each_language_meets_the_target_with_labels_only_on_marked_answers(corpora, seed):
    (english, chinese), figures = mixed_languages(corpora, seed, BY_LANGUAGE)
    assert min(english[1], chinese[1]) >= 0.94
    assert english[0] >= 0.85
    assert mixed_languages(corpora, seed, PipelineSettings())[0][1][1] < 0.9
    estimates = [each.automatic_precision for each in figures.segments]
    assert estimates == pytest.approx([english[1], chinese[1]], abs=0.05)

import json
import lzma

import numpy as np
import pytest

from streamclf.model.review import ReviewGate
from streamclf.pipeline import Pipeline
from streamclf.ports import Batch
from streamclf.records import Document, Label
from streamclf.settings import ModelSettings, PipelineSettings, ReviewSettings
from streamclf.state import State, load_scorer
from tests.model.gates import mark
from tests.streams import Script, tickets, ticking


def simulate(accuracy_at, target=0.95, only_reviewed=False, count=20_000):
    """What a gate passes, as a share of the most that it could, and the precision of that."""
    rng, gate = np.random.default_rng(0), ReviewGate(ReviewSettings(target))
    confidences = rng.beta(3, 0.35, count)
    right = rng.random(count) < accuracy_at(confidences)
    passed = []
    for rows in np.arange(count).reshape(-1, 10):
        unreviewed = mark(gate, confidences[rows], ids=map(str, rows)).reasons == 0
        labelled = ~unreviewed if only_reviewed else True
        mark(gate, confidences[rows], right[rows], traffic=False, tested=labelled)
        passed += unreviewed.tolist()
    best_first = np.sort(accuracy_at(confidences))[::-1]
    most = np.count_nonzero(best_first.cumsum() / np.arange(1, count + 1) >= target)
    return sum(passed) / most, right[passed].mean()


@pytest.mark.parametrize("only_reviewed", [False, True])
@pytest.mark.parametrize("power", [0.7, 1, 2.5], ids=["modest", "calibrated", "boastful"])
def test_the_target_is_met_without_needless_review_whoever_gets_labels(power, only_reviewed):
    share, precision = simulate(lambda claimed: claimed**power, only_reviewed=only_reviewed)
    assert 0.945 <= precision <= 0.97
    assert share > 0.8


def test_the_precision_follows_the_target():
    rough, fine = (simulate(lambda claimed: claimed, target)[1] for target in (0.9, 0.99))
    assert 0.9 <= rough < 0.99 <= fine


def test_next_to_nothing_passes_when_confidence_means_nothing():
    gate, right = ReviewGate(ReviewSettings()), np.random.default_rng(0).random(5000) < 0.7
    assert mark(gate, np.full(5000, 0.999), right).confident.mean() < 0.01
    assert gate.threshold == 1


def test_the_audit_sample_is_the_given_share_and_the_same_in_every_release():
    ids = [f"t-{n}" for n in range(20_000)]
    audited = ReviewGate(ReviewSettings(audit_share=0.1)).audited(ids)
    assert audited.mean() == pytest.approx(0.1, abs=0.007)
    assert audited.nonzero()[0][:4].tolist() == [12, 21, 29, 34]


def test_a_saved_model_marks_for_review_as_the_pipeline_did(tmp_path):
    script = Script(ticking(tickets(1010)))
    script.run(tmp_path)
    scorer = load_scorer(tmp_path)
    more = [Document(each.id, each.text) for each in tickets(15, seed=3, prefix="new")]
    script.timed += ticking(more, 2000)
    script.run(tmp_path)

    assert scorer.answer(more) == script.predictions[-15:]
    assert {each.review for each in script.predictions[-15:]} == {True, False}


def test_a_learner_that_serves_nothing_still_finds_a_threshold_that_meets_the_target(tmp_path):
    Script(ticking(tickets(6000)), 1000).run(tmp_path, PipelineSettings(learn_only=True))
    documents = tickets(4000, seed=1, prefix="new")
    right = unreviewed(load_scorer(tmp_path).answer(documents), documents)
    assert len(right) > 2000
    assert np.mean(right) >= 0.94


STREAMS = ["reuters-single", "20news", "spamassassin", "sms-spam", "youtube-spam"]
STREAMS += ["crisislex-t26", "banking77", "waimai10k"]
MOSTLY_AUTOMATIC = STREAMS[:2]


def read(corpora, name):
    with lzma.open(corpora / "streams" / f"{name}.jsonl.xz") as lines:
        rows = map(json.loads, lines)
        return [Document(str(row["id"]), row["text"], (str(row["label"]),)) for row in rows]


def unreviewed(predictions, documents):
    """Whether each answer that was not marked for review was right."""
    pairs = zip(predictions, documents, strict=True)
    return [(answer.label,) == each.labels for answer, each in pairs if not answer.review]


@pytest.mark.parametrize("name", STREAMS)
def test_on_real_streams_the_answers_not_marked_for_review_meet_the_target(corpora, name):
    documents = read(corpora, name)
    script = Script(ticking(documents), 1000)
    script.run(settings=ModelSettings())
    right = unreviewed(script.predictions, documents)

    print(f"{name}: {len(right) / len(documents):.1%} pass, {np.mean(right):.1%} right")
    assert len(right) >= (0.8 * len(documents) if name in MOSTLY_AUTOMATIC else 500)
    assert np.mean(right) >= 0.94


class Reviewer:
    """Labels what is marked for review, ten documents at a time, and nothing else."""

    def __init__(self, documents):
        self.documents, self.predictions, self.labels = documents, [], []

    def batches(self):
        for start in range(0, len(self.documents), 10):
            bare = [Document(each.id, each.text) for each in self.documents[start : start + 10]]
            yield Batch([*self.labels, *bare], [0.0] * (len(self.labels) + len(bare)), 0.0)

    def publish(self, batch, output):
        answered = enumerate(output.predictions, len(self.predictions))
        self.labels = [Label(it.id, self.documents[at].labels) for at, it in answered if it.review]
        self.predictions += output.predictions


@pytest.mark.parametrize("name", MOSTLY_AUTOMATIC)
def test_on_real_streams_the_target_holds_when_only_reviewed_documents_get_labels(corpora, name):
    """The ids draw the audits, and one draw moves the unmarked share by about two points."""
    stream, runs = read(corpora, name), []
    for draw in range(3):
        reviewer = Reviewer([Document(e.id + "x" * draw, e.text, e.labels) for e in stream])
        with State(None, ModelSettings()) as state:
            figures = Pipeline(state, PipelineSettings()).run(reviewer, reviewer)
        right = unreviewed(reviewer.predictions, reviewer.documents)
        assert np.mean(right) >= 0.93
        assert figures.automatic_precision == pytest.approx(np.mean(right), abs=0.025)
        runs.append((len(right) / len(stream), np.mean(right)))

    share, precision = np.mean(runs, axis=0)
    print(f"{name}: {share:.1%} pass, {precision:.1%} right")
    assert share >= (0.77 if name == "20news" else 0.8)


def test_audits_are_frequent_while_little_is_known_and_fall_to_the_least_share():
    gate = ReviewGate(ReviewSettings())
    mark(gate, np.full(2000, 0.999), np.ones(2000, np.bool_))
    gate.restart_audits()
    chances = mark(gate, np.full(20_000, 0.999)).chances
    assert chances[0] > 0.1
    assert (np.diff(chances) <= 0).all()
    assert chances[-1] == ReviewSettings().audit_share


def test_contradicted_audits_send_a_class_to_review_until_it_has_proved_itself():
    gate, sure = ReviewGate(ReviewSettings()), np.full(2000, 0.999)
    mark(gate, sure, np.ones(2000, np.bool_), classes="ab" * 1000)
    mark(gate, np.full(20_000, 0.999), classes="ab" * 10_000)

    def chances_after(count, right):
        mark(gate, sure[:count], np.full(count, right), traffic=False)
        return mark(gate, sure[:2], classes="ab").chances.tolist()

    assert chances_after(1, False) == [0.3, 0.02]
    assert chances_after(1, False) == [1, 0.02]
    assert gate.checked_classes == []
    assert chances_after(5, False)[1] < 0.2
    assert gate.checked_classes == ReviewGate.restore(gate.state()).checked_classes == ["a"]
    assert chances_after(10, True)[0] == 1
    assert chances_after(25, True)[0] < 0.2
    assert gate.checked_classes == []


def test_a_class_that_is_no_longer_answered_is_no_longer_named_as_under_check():
    gate, sure = ReviewGate(ReviewSettings()), np.full(2000, 0.999)
    mark(gate, sure, np.arange(2000) < 1990)
    assert gate.checked_classes == ["a"]
    mark(gate, sure, classes="b" * 2000)
    assert gate.checked_classes == []


def test_labels_sorted_by_class_bring_no_check_unless_the_class_has_failed():
    def checked_after(mistakes_a_night):
        gate, right = ReviewGate(ReviewSettings()), np.arange(500) < 500 - mistakes_a_night
        for _ in range(3):
            mark(gate, np.full(500, 0.97), right, in_run=True)
        return gate.checked_classes

    assert (checked_after(15), checked_after(400)) == ([], ["a"])

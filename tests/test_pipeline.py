import random

import msgspec
import pytest

from streamclf.errors import ClassLimitError, SettingsError
from streamclf.evaluation import ModelStatus
from streamclf.pipeline import Pipeline
from streamclf.ports import Receipt
from streamclf.records import Document, Edit, Label, Rejected
from streamclf.settings import (
    CheckpointSettings,
    LabelSettings,
    ModelSettings,
    PipelineSettings,
    ReviewSettings,
)
from streamclf.state import State
from tests.streams import SMALL, CrashError, Script, tickets, ticking, with_late_labels

ANY_OF = ModelSettings(learners=("perceptron", "winnow"), multi_label=True)
SHORT = PipelineSettings(
    LabelSettings(retention=300, assume_correct_after=120, automatic_labellers=("bot",)),
    ReviewSettings(0.85),
)
HAM, SPAM = ("ham",), ("spam",)


def messy(settings, count=700):
    """Labels inline, early, late, too late, repeated and corrected; reused ids; edits."""
    rng, timed = random.Random(1), []
    for time, document in enumerate(tickets(count), 100):
        id, text, labels = document.id, document.text, document.labels
        if settings.multi_label:
            labels = rng.choice([labels, labels, (*labels, "urgent"), ()])
        bare, label = Document(id, text), Label(id, labels)
        timed.append((time, rng.choice([bare, bare, Document(id, text, labels)])))
        others = [label] * 4 + [bare, Label(id, ("login",)), Label(id, labels, text)]
        others += [Document(id, "other words"), Rejected("not_json", "Not JSON.", id)]
        for other in rng.sample(others, 2):
            timed.append((time + rng.choice([-20, 1, 1, 40, 40, 200, 400]), other))
        if time % 50 == 0:
            timed.append((time + 2, Label(id, ("refund",), labelled_by="bot")))
            timed.append((time + 45, Edit(rng.choice(["undo", "forget"]), (id,), yes=True)))
    timed.append((500, Edit("forget", ("mistyped",))))
    return sorted(timed, key=lambda pair: pair[0])


def results(script, figures):
    status = msgspec.structs.replace(figures.status, checkpoint_time=None)
    drifts = [report for report in script.reports if report["type"] == "drift"]
    figures = msgspec.structs.replace(figures, status=ModelStatus())
    # Sums of floats differ in their last bits with the order of adding.
    rounded = msgspec.json.Decoder(float_hook=lambda text: round(float(text), 6))
    figures = rounded.decode(msgspec.json.encode(figures))
    return script.predictions, script.rejected, drifts, status, figures


@pytest.mark.parametrize("settings", [SMALL, ANY_OF], ids=["one-of", "multi-label"])
def test_batch_size_changes_no_prediction_review_flag_or_figure(settings):
    """Given that rebuilds start and take over at the same points, which are the idle moments."""

    class RecordedWhenIdle(Script):
        def batches(self):
            for batch in super().batches():
                yield msgspec.structs.replace(batch, continues=not batch.clock)

    idle = [(time, None) for time in range(125, 1200, 25)]
    timed = sorted([*messy(settings), *idle], key=lambda pair: pair[0])
    scripts = [RecordedWhenIdle(timed, size) for size in (1, 37, 10_000)]
    first, *others = [results(script, script.run(None, SHORT, settings)) for script in scripts]

    assert others == [first, first]
    unseen = {event for event, count in first[-1]["events"].items() if not count}
    assert unseen <= {"expired_documents", "tombstones", "evictions", "not_assumed", "filtered"}
    assert {prediction.review for prediction in first[0]} == {True, False}


@pytest.mark.parametrize("settings", [SMALL, ANY_OF], ids=["one-of", "multi-label"])
def test_crashes_change_no_prediction_or_figure_wherever_checkpoints_fell(tmp_path, settings):
    unbroken, script, rng = *(Script(messy(settings), 20) for _ in range(2)), random.Random(2)
    expected = results(unbroken, unbroken.run(None, SHORT, settings))
    crashes, figures = 0, None
    while figures is None:
        script.crash_in, script.crash_after_publishing = rng.randint(1, 9), rng.random() < 0.5
        checkpoints = CheckpointSettings(rng.choice([1e-9, 1000]))
        try:
            figures = script.run(tmp_path, SHORT, settings, checkpoints=checkpoints)
        except CrashError:
            crashes += 1

    assert crashes > 15
    assert results(script, figures) == expected


def test_no_checkpoint_holds_a_batch_that_is_still_in_flight(tmp_path):
    class NeverConfirms(Script):
        def publish(self, batch, output):
            super().publish(batch, output)
            return Receipt(in_flight=True)

    script = NeverConfirms(ticking(tickets(100)), 10)
    script.crash_in = 9
    with pytest.raises(CrashError):
        script.run(tmp_path, checkpoints=CheckpointSettings(1e-9))
    with State(tmp_path, SMALL, service=True) as state:
        assert (state.position, state.task.model.version) == (b"", 0)


def test_recovery_repeats_batches_under_the_rules_that_they_first_ran_under(tmp_path):
    script = Script(ticking(with_late_labels(tickets(100), 20)), 10)
    script.crash_in, script.crash_after_publishing = 20, True
    with pytest.raises(CrashError):
        script.run(tmp_path)
    script.timed += [(300, None), (300, Document("slow", "text"))]
    script.timed += [(310, None), (310, Label("slow", HAM))]

    figures = script.run(tmp_path, PipelineSettings(LabelSettings(retention=5)))
    assert (figures.labelled, figures.events["expired_documents"]) == (100, 1)


def test_the_error_counts_the_answer_that_was_served_and_not_a_fresh_one():
    documents = tickets(300)
    script = Script(ticking(with_late_labels(documents, 100)))
    figures = script.run()

    pairs = zip(script.predictions, documents, strict=True)
    assert figures.served.errors == sum((served.label,) != each.labels for served, each in pairs)
    assert all(learner.errors > 100 for learner in figures.learners.values())
    assert (figures.labelled, script.model.version) == (300, 300)
    assert sum(figures.label_delay.counts) == 300


def test_an_early_label_is_learned_only_after_its_document_is_answered():
    script = Script(ticking([Label("1", HAM), Document("1", "lunch"), Document("2", "lunch")]))
    figures = script.run()
    assert [prediction.label for prediction in script.predictions] == [None, "ham"]
    assert (figures.labelled, figures.served.errors) == (1, 1)


def test_a_correction_is_taken_once_and_a_resent_document_does_not_undo_it():
    wrong = Document("3", "cheap watches", HAM)
    start = [Document("1", "lunch today", HAM), Document("2", "win money", SPAM), wrong]
    script = Script(ticking([*start, Label("3", SPAM), Label("3", SPAM), wrong]), size=2)
    figures = script.run(settings=ModelSettings(learners=("naive-bayes",)))

    assert (figures.events["corrections"], figures.labelled, script.model.version) == (1, 3, 4)
    assert script.predictions[-1].label == "spam"


def test_a_correction_stands_when_a_document_that_caught_up_with_its_label_comes_again():
    carrying = Document("1", "text", HAM)
    records = [Document("1", "text"), Label("1", HAM), carrying, Label("1", SPAM), carrying]
    script = Script(ticking(records))
    assert (script.run().events["corrections"], script.model.version) == (1, 2)


def test_a_document_that_comes_again_with_another_field_is_learned_as_it_was_last_served():
    def taught(*senders):
        sent = [Document("1", "text", fields=(("sender", sender),)) for sender in senders]
        script = Script(ticking([Document("0", "other", HAM), *sent, Label("1", SPAM)]))
        script.run()
        return script.model.probabilities([Document("2", "", fields=(("sender", "new"),))])

    assert taught("old", "new") == taught("new") != taught("old")


def test_sources_that_share_ids_are_named_in_the_log_and_edits_are_not(caplog):
    texts = ["My card has not arrived yet", "我的卡还没有到，请帮我查一下", "Where is my refund?"]
    first = [Document(str(id), text) for id, text in enumerate(texts)]
    edited = [Document(each.id, f"Re: {each.text} Thanks!") for each in first]
    assert Script(ticking([*first, *edited])).run().events["reused_ids"] == 0
    assert not caplog.text

    others = [Document(str(id), text) for id, text in enumerate(texts[1:] + texts[:1])]
    assert Script(ticking([*first, *others])).run().events["reused_ids"] == 3
    assert "--id-field" in caplog.text


def test_a_label_whose_document_never_came_is_said_in_the_log(caplog):
    Script([(1, None), (1, Label("lost", HAM)), (10**6, None)]).run()
    assert "no document with their id came: 1" in caplog.text


def test_the_state_gives_the_texts_that_it_keeps():
    script = Script(ticking([Document("1", "kept"), Label("2", HAM)]))
    with State(None, SMALL) as state:
        Pipeline(state, PipelineSettings()).run(script, script)
        assert state.texts(["1", "2", "3"]) == {"1": "kept"}


def test_settings_under_which_nothing_could_be_assumed_correct_are_refused():
    with pytest.raises(SettingsError, match="--retention"):
        LabelSettings(retention=60, assume_correct_after=60)
    with pytest.raises(SettingsError, match="--learn-only"):
        PipelineSettings(LabelSettings(assume_correct_after=60), learn_only=True)


def test_past_the_class_limit_a_service_rejects_the_label_and_still_answers():
    script = Script(ticking(Document(str(n), "text", (f"order-{n}",)) for n in range(100)))
    figures = script.run(settings=ModelSettings(learners=("perceptron",), max_classes=10))

    assert (len(script.predictions), len(script.model.classes)) == (100, 10)
    assert figures.rejections == {"class_limit": 90}
    assert (script.rejected[0].origin, script.rejected[0].raw) == ("line 10", b"raw")


def test_past_the_class_limit_a_replay_is_refused_with_the_name_of_the_field():
    script = Script(ticking(Document(str(n), "text", (f"order-{n}",)) for n in range(100)))
    with (
        State(None, ModelSettings(learners=("perceptron",), max_classes=10)) as state,
        pytest.raises(ClassLimitError, match=r"line 10: .*'order-10'.* 10 classes.*'order_no'"),
    ):
        Pipeline(state, PipelineSettings(), label_field=lambda: "order_no").run(script, script)


def test_a_tombstone_is_counted_and_not_published():
    script = Script(ticking([Rejected("tombstone", "Null.", "1"), Rejected("no_text", "No.", "2")]))
    figures = script.run()
    assert (figures.events["tombstones"], figures.rejections) == (1, {"no_text": 1})
    assert [record.origin for record in script.rejected] == ["2"]


def test_a_drift_is_reported_with_its_place_in_the_stream():
    swap = {"billing": ("refund",), "refund": ("login",), "login": ("billing",)}
    documents = tickets(2000)
    for document in documents[1500:]:
        document.labels = swap[document.labels[0]]
    script = Script(ticking(with_late_labels(documents, 100)), 333)
    (drift,) = script.run().drifts

    assert drift.document == drift.model_version + 100
    assert 1500 < drift.model_version < 1800
    assert [r["document"] for r in script.reports if r["type"] == "drift"] == [drift.document]


def test_the_figures_are_not_shown_going_back_during_recovery(tmp_path):
    script, shown = Script(ticking(tickets(100)), 10), []
    script.crash_in = 6
    with pytest.raises(CrashError):
        script.run(tmp_path)
    with State(tmp_path, SMALL, service=True) as state:
        Pipeline(state, PipelineSettings(), watch=shown.append).run(script, script)
    assert (shown[0].documents, shown[-1].documents) == (60, 100)


def test_a_learner_publishes_nothing_and_learns_the_same_model():
    timed = messy(SMALL)
    serving, learner = Script(timed), Script(timed)
    served, learned = serving.run(), learner.run(rules=PipelineSettings(learn_only=True))

    probe = [Document("probe", "billing1 login2")]
    assert learner.predictions == []
    assert learner.model.probabilities(probe) == serving.model.probabilities(probe)
    assert learned.events == served.events


def test_a_learner_counts_served_error_from_the_labels_and_names_the_rest_its_own(tmp_path):
    records = [Label("early", HAM, predicted=SPAM), Document("early", "a"), Document("late", "b")]
    records += [Label("late", HAM, predicted=HAM), Label("direct", HAM, "c", predicted=HAM)]
    script, rules = (
        Script(ticking([*records, Label("untold", HAM, "d")])),
        PipelineSettings(learn_only=True),
    )
    script.run(tmp_path, rules)
    figures = script.run(tmp_path, rules)

    assert (figures.served.scored, figures.served.errors) == (3, 1)
    assert (figures.learners["own"].scored, figures.learners["own"].errors) == (4, 1)

"""When a rebuilt model takes over, and what it starts from."""

import threading

import pytest

from streamclf import KeptExamples
from streamclf.ports import RebuildEvents
from streamclf.records import Document, Edit, Label
from streamclf.settings import CheckpointSettings
from streamclf.state import describe, load_scorer
from streamclf.task import rebuild
from tests.streams import CrashError, Script, tickets, ticking
from tests.task.test_rebuild import PROBES, fresh_replay, scores

HOUR = 3600


@pytest.fixture
def relearned(monkeypatch):
    """The id of each example that a rebuild learns. Rebuilds count as long at a tenth the size."""
    ids, learn = [], rebuild.Student.learn

    def counted(student, entries, correcting=False):
        ids.extend(entry.id for entry in entries)
        learn(student, entries, correcting)

    monkeypatch.setattr(rebuild.Student, "learn", counted)
    monkeypatch.setattr(rebuild, "_RECENT", 100)
    monkeypatch.setattr(rebuild, "_LONG", 1000)
    return ids


def is_model_of(directory, examples):
    return scores(load_scorer(directory).answer(PROBES)) == scores(fresh_replay(examples))


def test_a_clock_that_was_ahead_for_a_moment_holds_back_no_erasure(tmp_path):
    timed = [*ticking(tickets(50)), (2 * HOUR, None), (2 * HOUR + 3, None), (54, None)]
    timed += [(55, Edit("forget", ("t0",))), (55, None), (56, None), (57, Document("new", "text"))]
    script, erasing = Script(timed), []
    script.watch = lambda state: erasing.append(state.status().erasing_since is not None)
    figures = script.run(tmp_path)

    assert script.predictions[-1].model_version == 49
    assert (erasing[-3:-1], figures.status.erasing_since) == ([False, True], None)


def test_recovery_takes_over_at_the_recorded_batch_however_quick_its_rebuild_is(
    tmp_path, monkeypatch
):
    junk, later = tickets(60, prefix="junk", classes=["junk"]), tickets(60, 1, "new", ["junk"])
    records = [*tickets(70), *junk, Edit("retire", name="junk")]
    records += [Document(each.id, each.text) for each in later]
    script, learn, let_go = Script(ticking(records), 10), rebuild.Student.learn, threading.Event()

    def held_up(*arguments, **options):
        assert let_go.wait(60)
        learn(*arguments, **options)

    def let_go_halfway(_):
        script.patient = len(script.predictions) >= 160
        if script.patient:
            let_go.set()

    monkeypatch.setattr(rebuild.Student, "learn", held_up)
    script.watch, script.crash_in, script.crash_after_publishing = let_go_halfway, 20, True
    with pytest.raises(CrashError):
        script.run(tmp_path, checkpoints=CheckpointSettings(HOUR))
    served = [each.label for each in script.predictions[-60:]]
    assert served.count("junk") == 49
    assert script.rebuilds[180] == RebuildEvents(took_over=True)

    script.timed += ticking([Label(each.id, each.labels) for each in later], 200)
    errors = sum(
        a.label != b.labels[0] for a, b in zip(script.predictions, records[:130], strict=False)
    )
    assert script.run(tmp_path).served.errors == errors + 11


def test_undoing_a_recent_label_relearns_only_what_came_after_a_saved_model(tmp_path, relearned):
    examples = tickets(350)
    script = Script(ticking(examples[:300]))
    script.run(tmp_path, service=False)
    script = Script(ticking(examples[300:], 300))
    script.run(tmp_path)
    script.timed += [(400, Edit("undo", ("t340",))), (400, None), (401, None)]
    script.run(tmp_path)

    assert len(relearned) == 49
    assert is_model_of(tmp_path, examples[:340] + examples[341:])


@pytest.mark.parametrize("first", ["undo", "forget"])
def test_a_long_rebuild_leaves_a_head_start_for_later_edits(tmp_path, relearned, first):
    examples, kept = tickets(1200), KeptExamples(tmp_path)
    Script(ticking(examples)).run(tmp_path, service=False)
    getattr(kept, first)("t1199")
    assert len(relearned) == 1199
    relearned.clear()
    kept.forget("t1198")
    kept.undo("t1197")

    assert len(relearned) == 99 + 98
    assert is_model_of(tmp_path, examples[:-3])


def test_no_rebuild_starts_from_a_model_that_learned_a_correction_on_top(tmp_path, relearned):
    examples = tickets(300)
    wrong = Document(
        "t0", examples[0].text, next(e.labels for e in examples if e.labels != examples[0].labels)
    )
    script = Script(ticking([wrong, *examples[1:299], Label("t0", examples[0].labels)]))
    script.run(tmp_path)
    script.timed += ticking(examples[299:], 400)
    script.run(tmp_path)
    assert len(describe(tmp_path).earlier) == 1
    KeptExamples(tmp_path).undo("t299")
    assert is_model_of(tmp_path, examples[:299])


def test_an_adopted_state_is_a_model_to_start_from(tmp_path_factory, relearned):
    ours, theirs = map(tmp_path_factory.mktemp, ["ours", "theirs"])
    examples = tickets(310)
    Script(ticking(examples[:300])).run(theirs, service=False)
    Script(ticking(examples[300:])).run(ours, adopt=theirs)
    KeptExamples(ours).undo("t309")
    assert len(relearned) == 9
    assert is_model_of(ours, examples[:309])


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [
        (("bo", 5.0), ("bo", 5.0), "second"),
        ((None, 5.0), (None, 5.0), "second"),
        (("bo", None), ("bo", None), "second"),
        (("bo", 5.0), ("bo", 6.0), "first"),
        (("bo", None), ("cy", None), "first"),
        ((None, None), (None, None), "first"),
    ],
)
def test_a_retraction_that_can_be_told_for_a_repeat_takes_back_one_label(
    tmp_path, first, second, left
):
    records = [Document("1", "text", ("first",)), Label("1", ("second",), labelled_by="ann")]
    records += [Label("1", ("third",), labelled_by="bo")]
    records += [Edit("undo", ("1",), sent_by=by, sent_at=time) for by, time in (first, second)]
    Script(ticking(records)).run(tmp_path)
    assert [each["label"] for each in KeptExamples(tmp_path)] == [left]

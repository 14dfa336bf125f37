import errno
import shutil
import stat
import subprocess
import sys
import threading
from contextlib import contextmanager
from resource import RLIMIT_FSIZE, getrlimit, setrlimit

import pytest

from streamclf import KeptExamples
from streamclf.errors import StateError
from streamclf.pipeline import Pipeline
from streamclf.records import Document, Label
from streamclf.settings import CheckpointSettings, LabelSettings, PipelineSettings, ReviewSettings
from streamclf.state import State, describe, load_scorer, lock, writer
from streamclf.state.checkpoints import SavedModel, thinned
from tests.streams import SMALL, CrashError, Script, files_of, tickets, ticking, with_late_labels

ALWAYS = CheckpointSettings(checkpoint_every=1e-9)
HOUR, DAY = 3600, 86_400


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("replayed") / "state"
    with lock(directory):
        timed = ticking([*tickets(200), Document("open", "login1 login2")])
        Script(timed).run(directory, service=False)
    return directory


@pytest.fixture
def directory(replayed, tmp_path):
    return shutil.copytree(replayed, tmp_path / "state")


def test_a_replay_in_two_parts_gives_the_predictions_of_one(tmp_path):
    timed = ticking(with_late_labels(tickets(600), 50))
    whole, first, second = Script(timed), Script(timed[:555]), Script(timed[555:])
    whole.run(service=False)
    first.run(tmp_path, service=False)
    figures = second.run(tmp_path, service=False)

    assert first.predictions + second.predictions == whole.predictions
    assert figures.documents == len(second.predictions)


def test_a_service_starts_warm_from_a_replay_and_takes_labels_for_its_documents(directory):
    now = 20_000 * DAY
    timed = [
        (now, Document("new", "refund1 refund2 refund3 refund4 refund5")),
        (now + 1, Label("t0", ("other",))),
    ]
    timed += [(now + HOUR, None), (now + HOUR, Label("t1", ("other",)))]
    script = Script([*timed, (now + HOUR, Label("open", ("billing",)))])
    figures = script.run(directory, PipelineSettings(LabelSettings(assume_correct_after=60)))

    assert (script.predictions[0].label, script.predictions[0].model_version) == ("refund", 200)
    assert (figures.documents, figures.labelled) == (1, 1)
    assert (figures.events["assumed_correct"], figures.events["corrections"]) == (1, 2)


def test_a_replay_into_the_state_of_a_service_is_refused_and_changes_nothing(directory):
    script = Script(ticking(tickets(100, prefix="live")))
    script.crash_in = 2
    with pytest.raises(CrashError):
        script.run(directory)
    before = files_of(directory)

    with pytest.raises(StateError, match=r"belongs to a service.*--adopt-model"):
        State(directory, SMALL)
    assert files_of(directory) == before


def test_a_service_that_never_gets_going_leaves_a_replay_its_state(directory):
    before = files_of(directory)
    with State(directory, SMALL, service=True):
        pass
    assert files_of(directory) == before


def test_the_lineage_lasts_from_the_first_opening(tmp_path):
    with State(tmp_path, SMALL) as first, State(None, SMALL) as other:
        pass
    with State(tmp_path, SMALL) as again:
        assert again.lineage == first.lineage != other.lineage


def test_only_the_owner_can_read_the_state(replayed):
    paths = [replayed, *replayed.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[content.find(b"login1 login2") if path.suffix == ".db" else len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("pattern", ["checkpoint", "models/*", "examples.db"])
@pytest.mark.parametrize(
    "damage",
    [flip_a_bit, lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.unlink()],
    ids=["flipped", "cut", "missing"],
)
def test_damage_is_an_error_that_leaves_the_state_untouched(directory, pattern, damage):
    (path,) = directory.glob(pattern)
    damage(path)
    before = files_of(directory)

    with pytest.raises(StateError, match=str(directory)):
        State(directory, SMALL, service=True)
    assert files_of(directory) == before


def test_text_written_after_the_last_checkpoint_does_not_outlive_a_crash(directory):
    script = Script(ticking([Document("1", "secret")]))
    script.crash_in = 1
    with pytest.raises(CrashError):
        script.run(directory)
    with State(directory, SMALL, service=True):
        assert b"secret" not in b"".join(files_of(directory).values())


def test_a_replay_that_fails_changes_nothing(directory):
    before, script = files_of(directory), Script(ticking(tickets(100, prefix="more")))
    script.crash_in = 2
    with pytest.raises(CrashError):
        script.run(directory, service=False)
    assert files_of(directory) == before


def test_predictions_go_on_while_a_checkpoint_is_being_written(directory, monkeypatch):
    script, let_through = Script(ticking(tickets(200, prefix="live")), 10), threading.Event()
    replacing, publish = writer.replacing, script.publish

    def slow_disk(path):
        assert let_through.wait(60)
        return replacing(path)

    def publish_and_free_the_disk(batch, output):
        publish(batch, output)
        if len(script.predictions) == 200:
            let_through.set()

    monkeypatch.setattr(writer, "replacing", slow_disk)
    script.publish = publish_and_free_the_disk
    script.run(directory, service=False, checkpoints=ALWAYS)

    assert [model.version for model in describe(directory).earlier] == [210, 200]
    assert load_scorer(directory).model.version == 400


@contextmanager
def disk_full_at(size):
    """The system refuses, part way, to write any file past this size."""
    limits = getrlimit(RLIMIT_FSIZE)
    setrlimit(RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        setrlimit(RLIMIT_FSIZE, limits)


def wordy(count):
    """Documents that make the model's file far larger than the waiting documents."""
    return [
        Document(f"w{n}", f"{(n + 1) ** 3 * 7919**40:x} {n}", (str(n % 3),)) for n in range(count)
    ]


def test_a_disk_that_fills_during_checkpoints_loses_and_doubles_nothing(tmp_path, caplog):
    unbroken, script = Script(ticking(wordy(600)), 100), Script(ticking(wordy(100)), 100)
    expected = unbroken.run()
    script.run(tmp_path)
    script.timed = unbroken.timed
    with (
        disk_full_at(describe(tmp_path).model.stat().st_size),
        pytest.raises(StateError, match=r"Cannot save a checkpoint.*last one is intact"),
    ):
        script.run(tmp_path, checkpoints=ALWAYS)

    assert "Cannot save a checkpoint" in caplog.text
    assert script.predictions == unbroken.predictions
    assert load_scorer(tmp_path).model.version == 100
    assert not list(tmp_path.rglob("*.partial"))
    assert script.run(tmp_path).served == expected.served
    assert (script.predictions, load_scorer(tmp_path).model.version) == (unbroken.predictions, 600)


def test_a_document_that_the_disk_cannot_keep_is_not_answered_until_it_can(tmp_path):
    script = Script(ticking([Document("1", "long " * 100_000), Label("1", ("a",))]), 1)
    with disk_full_at(400_000), pytest.raises(StateError, match=r"Cannot keep.*--max-waiting"):
        script.run(tmp_path)
    assert script.predictions == []
    assert (script.run(tmp_path).labelled, len(script.predictions)) == (1, 1)


def test_a_model_that_has_not_changed_is_not_written_again_but_its_threshold_is(directory):
    before, threshold = describe(directory).model, load_scorer(directory).gate.threshold
    script = Script(ticking(Document(str(n), "login1 login2 login3") for n in range(500)))
    figures = script.run(
        directory, PipelineSettings(review=ReviewSettings(0.6)), checkpoints=ALWAYS
    )

    assert list(directory.glob("models/*")) == [before]
    assert load_scorer(directory).gate.threshold == figures.status.review_threshold != threshold


def test_a_model_can_be_read_beside_a_service_that_keeps_replacing_it(directory):
    script, versions = Script(ticking(tickets(400, prefix="live")), 5), []
    with State(directory, SMALL, service=True, checkpoints=CheckpointSettings(1e-9, 0)) as state:
        service = threading.Thread(
            target=Pipeline(state, PipelineSettings()).run, args=(script, script)
        )
        service.start()
        while service.is_alive():
            versions.append(load_scorer(directory).model.version)
    assert versions == sorted(versions)
    assert len(list(directory.glob("models/*"))) == 1


def test_the_earlier_models_spread_from_hours_to_days_old():
    kept, every = (), 300
    for number in range(1, 30 * DAY // every):
        now = number * every
        kept = thinned([*kept, SavedModel(number, number, now - every)], 5, now)
        if now > 8 * DAY:
            ages = [now - model.saved_at for model in kept]
            assert len(ages) == 5
            assert ages[-1] <= 4 * HOUR
            assert 3 * DAY <= ages[0] <= 14 * DAY
            assert any(HOUR <= age <= 3 * DAY for age in ages)


def test_the_examples_can_be_exported_beside_a_running_service(directory):
    command = [sys.executable, "-m", "streamclf", "labels", "export", "--state", directory]
    script = Script(ticking(tickets(100, prefix="live")))
    with lock(directory), State(directory, SMALL, service=True) as state:
        Pipeline(state, PipelineSettings()).process(script.batches(), script)
        assert len(subprocess.check_output(command).splitlines()) == 300


def test_a_store_that_has_moved_past_its_checkpoint_file_is_not_opened(directory):
    older = (directory / "checkpoint").read_bytes()
    Script(ticking(tickets(10, prefix="more"))).run(directory, service=False)
    (directory / "checkpoint").write_bytes(older)
    with pytest.raises(StateError, match="from another checkpoint"):
        State(directory, SMALL)


def test_an_edit_that_cannot_be_saved_changes_nothing(directory, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = list(KeptExamples(directory))
    with monkeypatch.context() as patch:
        patch.setattr(writer, "replacing", full)
        with pytest.raises(StateError, match="No space left"):
            KeptExamples(directory).rename_class("login", "access")
    assert list(KeptExamples(directory)) == before
    assert "login" in load_scorer(directory).model.classes

"""The documents of checkpoint format 1, as the first release saved them, move into the store."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from streamclf import KeptExamples
from streamclf.errors import EditError, StateError
from streamclf.records import Label
from streamclf.state import State, describe, load_scorer
from tests.state.test_released import RELEASED
from tests.streams import SMALL, Script, files_of, waiting_in

DAY = 86_400

_KILLED_AFTER = """
import importlib, os, pathlib, signal, sys
from streamclf.settings import ModelSettings
from streamclf.state import State

module, name = importlib.import_module(sys.argv[2]), sys.argv[3]
step = getattr(module, name)
setattr(module, name, lambda *given: (step(*given), os.kill(os.getpid(), signal.SIGKILL)))
State(pathlib.Path(sys.argv[1]), ModelSettings()).checkpoint()
"""


@pytest.fixture
def state(tmp_path):
    """It has 200 examples, and 20 documents that wait."""
    subprocess.run(["tar", "-xf", RELEASED / "0.1.0.tar.xz"], cwd=tmp_path, check=True)
    return tmp_path / "state"


def contents(directory):
    with State(directory, SMALL) as state:
        ledger = state.task.ledger
        waiting = [(each.id, each.text, each.served) for each in waiting_in(ledger)]
        examples = [each for part in ledger.store.in_parts(ledger.examples()) for each in part]
        return waiting, [(each.id, each.text, each.labels) for each in examples]


def test_reading_a_state_of_format_1_leaves_it_as_it_is(state):
    before = files_of(state)
    assert (len(list(KeptExamples(state))), describe(state).waiting) == (200, 20)
    assert files_of(state) == before


def test_opening_a_state_of_format_1_moves_its_documents_into_the_store(state):
    exported = list(KeptExamples(state))
    assert [len(each) for each in contents(state)] == [20, 200]
    assert not (state / "waiting").exists()
    assert (list(KeptExamples(state)), describe(state).waiting) == (exported, 20)


def test_a_log_whose_checkpoint_is_missing_is_never_deleted(state):
    (state / "checkpoint").unlink()
    shutil.rmtree(state / "models")
    before = files_of(state)
    with pytest.raises(StateError, match="missing"):
        State(state, SMALL)
    assert files_of(state) == before


@pytest.mark.parametrize(
    "step", ["streamclf.state.upgrade.upgrade_into", "streamclf.state.upgrade.write_checkpoint"]
)
def test_a_migration_that_is_killed_halfway_loses_nothing(state, step):
    expected = contents(shutil.copytree(state, state.with_name("copy")))
    command = [sys.executable, "-c", _KILLED_AFTER, state, *step.rsplit(".", 1)]
    assert subprocess.run(command, env=os.environ).returncode == -signal.SIGKILL
    assert contents(state) == expected

    Script([]).run(state, service=False)
    assert contents(state) == expected
    assert not (state / "waiting").exists()


def test_a_damaged_log_is_an_error_that_leaves_the_state_untouched(state):
    path = state / "waiting" / "entries.00000000"
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    before = files_of(state)
    with pytest.raises(StateError, match="damaged"):
        State(state, SMALL)
    assert files_of(state) == before


def test_its_examples_still_go_with_the_retention(state):
    (first, *_), _ = contents(state)
    script = Script([(1, None), (6 * DAY, None), (6 * DAY, Label(first[0], ("late",)))])
    script.timed += [(8 * DAY, None)]
    figures = script.run(state)

    assert (figures.labelled, figures.events["expired_documents"]) == (1, 19)
    assert [each["label"] for each in KeptExamples(state)] == ["late"]


def test_a_log_that_holds_every_example_can_be_edited_exactly(state):
    examples = KeptExamples(state)
    assert examples.forget(next(iter(examples))["id"]).in_base == 0
    assert load_scorer(state).model.version == 199


def test_otherwise_the_saved_model_becomes_the_base(state):
    with zipfile.ZipFile(state / "checkpoint") as archive:
        manifest = json.loads(archive.read("manifest.json"))
    manifest["content"]["ledger"]["start"]["number"] = 100
    with zipfile.ZipFile(state / "checkpoint", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
    examples = KeptExamples(state)
    kept = [each["id"] for each in examples]

    with pytest.raises(EditError, match="base model may have learned 1 of these"):
        examples.forget(kept[0])
    assert load_scorer(state).model.version == 200
    with pytest.raises(EditError, match="--without-base"):
        examples.rebuild(subwords=0)
    assert examples.rebuild(without_base=True) == len(kept) - 1
    assert len(list(state.glob("models/*"))) == 1

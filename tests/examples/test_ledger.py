import math
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from streamclf.examples import ledger
from streamclf.model.model import Model
from streamclf.pipeline import Pipeline
from streamclf.ports import Batch
from streamclf.records import Document, Label
from streamclf.settings import CheckpointSettings, LabelSettings, PipelineSettings
from streamclf.state import State
from streamclf.state.checkpoints import read_checkpoint
from tests.streams import SMALL, CrashError, Script, files_of, ticking, with_late_labels

DAY = 86_400


def on_disk(directory):
    return b"".join(files_of(directory).values())


def test_an_expired_document_is_counted_and_its_text_leaves_the_disk(tmp_path):
    script = Script([(1, Document("1", "secret")), (3 * DAY, Document("2", "younger"))])
    script.run(tmp_path)
    assert b"secret" in on_disk(tmp_path)

    script.timed += [(7 * DAY + 2, None)]
    figures = script.run(tmp_path)
    assert (figures.events["expired_documents"], figures.status.waiting_documents) == (1, 1)
    assert b"secret" not in on_disk(tmp_path)

    script.timed += ticking([Label("1", ("a",)), Label("2", ("a",))], 8 * DAY)
    figures = script.run(tmp_path)
    assert (figures.labelled, figures.status.waiting_labels) == (1, 1)


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        (LabelSettings(), True),
        (LabelSettings(retention=7 * DAY), False),
        (LabelSettings(retention=7 * DAY, keep_examples=1), True),
        (LabelSettings(keep_examples=0), False),
    ],
)
def test_an_example_outlives_the_retention_unless_the_operator_gave_one(tmp_path, labels, kept):
    script = Script([(1, None), (1, Document("1", "a secret, in full", ("a",))), (8 * DAY, None)])
    assert script.run(tmp_path, PipelineSettings(labels)).status.model_version == 1
    assert (b"a secret, in full" in on_disk(tmp_path)) == kept


def test_past_the_size_cap_the_oldest_documents_go_first_and_the_loss_is_said(tmp_path, caplog):
    documents = [Document(str(number), "é" * 5000) for number in range(500)]
    script = Script(ticking([*documents, Label("0", ("a",)), Label("499", ("b",))]))
    figures = script.run(tmp_path, PipelineSettings(LabelSettings(max_waiting=1)))

    assert script.model.classes == ["b"]
    assert 0.9 * 2**20 < figures.status.waiting_bytes <= 2**20
    assert figures.events["expired_documents"] + figures.status.waiting_documents == 499
    assert (tmp_path / "examples.db").stat().st_size < 2 * 2**20
    assert figures.events["evictions"] == figures.events["expired_documents"]
    assert (
        sum(map(int, re.findall(r"--max-waiting: (\d+)", caplog.text)))
        == figures.events["evictions"]
    )


@pytest.mark.parametrize("delay", [0, 3], ids=["inline labels", "late labels"])
def test_labelled_documents_push_out_nothing_that_waits(tmp_path, delay):
    waiting = [Document(f"w{number}", "y" * 5000) for number in range(100)]
    flood = [Document(str(number), "x" * 5000, ("a",)) for number in range(1000)]
    records = [
        *waiting,
        Label("early", ("b",)),
        *(with_late_labels(flood, delay) if delay else flood),
    ]
    records += [Document("early", "z"), *(Label(each.id, ("b",)) for each in waiting)]
    rules = PipelineSettings(LabelSettings(max_waiting=1, keep_examples=0))
    figures = Script(ticking(records)).run(tmp_path, rules)

    assert (figures.labelled, figures.events["evictions"]) == (1101, 0)
    assert figures.status.waiting_bytes <= 2**20
    assert figures.label_delay.total > 100 * 1000


def test_a_document_that_outlasts_the_size_cap_still_expires_on_time():
    flood = [Document(str(number), "x" * 5000, ("a",)) for number in range(500)]
    script = Script(ticking([Document("slow", "text"), *flood, Label("slow", ("b",))]))
    figures = script.run(rules=PipelineSettings(LabelSettings(retention=450, max_waiting=1)))
    assert (figures.labelled, figures.events["expired_documents"]) == (500, 1)


def test_small_labels_for_large_documents_are_learned_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(ledger, "_MOST_IN_MEMORY", 50_000)
    sizes, process = [], Model.process

    def measured(model, rows, *rest):
        sizes.append(sum(len(row.text) for row in rows))
        return process(model, rows, *rest)

    monkeypatch.setattr(Model, "process", measured)
    documents = [Document(str(number), "x" * 10_000, ("a",)) for number in range(50)]
    assert Script(ticking(with_late_labels(documents, 50))).run().labelled == 50
    assert max(sizes) <= 60_000


def test_the_size_cap_holds_between_checkpoints_and_through_a_crash(tmp_path):
    documents = [Document(str(number), "x" * 10_000) for number in range(500)]
    script = Script(ticking([*documents, Label("499", ("b",))]), 10)
    script.crash_in, rules = 50, PipelineSettings(LabelSettings(max_waiting=1))
    with pytest.raises(CrashError):
        script.run(tmp_path, rules, checkpoints=CheckpointSettings(math.inf))

    assert (tmp_path / "examples.db").stat().st_size < 2 * 2**20
    assert script.run(tmp_path, rules).labelled == 1


def test_in_a_replay_a_label_finds_its_document_years_later():
    timed = [(1, Document("1", "old"))]
    timed += ticking([Document("2", "new"), Label("1", ("a",))], 3000 * DAY)
    assert Script(timed).run(service=False).labelled == 1
    assert (
        Script(timed).run(rules=PipelineSettings(LabelSettings(DAY)), service=False).labelled == 0
    )


@pytest.mark.on_demand
def test_a_million_waiting_documents_cost_little_memory_and_no_checkpoint_time(tmp_path):
    command = [sys.executable, "-m", "tests.examples.test_ledger", tmp_path]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    print(report)
    (memory, size, _), (later_memory, later_size, _) = (
        map(float, line.split()) for line in report.splitlines()
    )
    assert later_memory - memory < 150
    # A checkpoint writes the documents since the last one, and a file of this size.
    assert later_size < 1.1 * size


class Flood:
    """Documents of 1 KB that never get a label. It is its own sink."""

    def __init__(self, first, stop):
        self.span = range(first, stop, 1000)

    def batches(self):
        for first in self.span:
            numbers = range(first, first + 1000)
            documents = [Document(f"ticket-{n}", f"{n:015} " * 64) for n in numbers]
            yield Batch(documents, [0.0] * 1000, 0.0)

    def publish(self, batch, output):
        assert len(output.predictions) == 1000


def _measure(directory):
    """Print the megabytes (at last, the peak) and a checkpoint's bytes and seconds, twice."""
    with State(directory, SMALL, service=True) as state:
        for first, stop, memory in [(0, 10_000, "VmRSS"), (10_000, 1_010_000, "VmHWM")]:
            Pipeline(state, PipelineSettings()).run(flood := Flood(first, stop), flood)
            assert state.status().waiting_documents == stop
            started = time.perf_counter()
            state.checkpoint()
            seconds = time.perf_counter() - started
            status = Path("/proc/self/status").read_text()
            megabytes = int(re.search(rf"{memory}:\s*(\d+)", status)[1]) / 1024
            # The figures, saved in base64, grow with the stream up to a bound of their own.
            figures = len(read_checkpoint(directory).figures) * 4 // 3
            print(megabytes, (directory / "checkpoint").stat().st_size - figures, seconds)


if __name__ == "__main__":
    _measure(Path(sys.argv[1]))

"""State that a release saved opens, whole, in every later release.

Each archive in `released/` was made by `python -m tests.state.test_released NAME` and is never
made again. It holds a state in the middle of a drift, with every learner and with documents that
wait for labels; the rest of its synthetic stream; and what that release made of the rest.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from streamclf.errors import StateError
from streamclf.learners import NAMES
from streamclf.messages import encode
from streamclf.state import load_scorer
from tests.streams import with_late_labels
from tests.synthetic import topical

RELEASED = Path(__file__).with_name("released")


def replay(folder, stream, *flags):
    """The summary and the predictions."""
    command = ["replay", stream, "--state=state", "--json", "--predictions=out.jsonl", *flags]
    summary = subprocess.check_output([sys.executable, "-m", "streamclf", *command], cwd=folder)
    lines = (folder / "out.jsonl").read_text().splitlines()
    return json.loads(summary), [json.loads(line) for line in lines]


@pytest.mark.parametrize("archive", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_released_state_goes_on_as_it_did_in_its_release(archive, tmp_path):
    subprocess.run(["tar", "-xf", archive], cwd=tmp_path, check=True)
    summary_then, predictions_then = json.loads((tmp_path / "expected.json").read_text())
    summary, predictions = replay(tmp_path, "rest.jsonl")
    for figure in ("documents", "labelled", "errors"):
        assert summary[figure] == summary_then[figure]
    for now, then in zip(predictions, predictions_then, strict=True):
        assert (now["label"], now["model_version"]) == (then["label"], then["model_version"])
        # Format 1 had a recency signal in its confidences, which the migration drops.
        tolerance = 0.05 if archive.name.startswith("0.1.0") else 0.001
        assert now["confidence"] == pytest.approx(then["confidence"], abs=tolerance)


@pytest.mark.parametrize("archive", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_released_state_withstands_a_bulk_edit(archive, tmp_path):
    subprocess.run(["tar", "-xf", archive], cwd=tmp_path, check=True)
    scorer, test = load_scorer(tmp_path / "state"), topical(300, topics=2, noise=0.3, seed=1)
    before = scorer.answers(test).chosen
    scorer.learn(topical(30, lambda at, topic: 0, topics=2, noise=0.3, seed=2), {})
    answers = scorer.answers(test)
    changed = [old != new for old, new in zip(before, answers.chosen, strict=True)]
    assert sum(changed) <= 0.1 * len(test)
    assert all(prediction.review for prediction in scorer.answer(test))


@pytest.mark.parametrize("archive", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_released_state_answers_alike_when_loaded_for_scoring_only(archive, tmp_path):
    subprocess.run(["tar", "-xf", archive], cwd=tmp_path, check=True)
    whole, light = (load_scorer(tmp_path / "state", scoring_only) for scoring_only in (False, True))
    test = topical(50, topics=2, noise=0.3, seed=1)
    assert light.answer(test, explain=True) == whole.answer(test, explain=True)
    with pytest.raises(StateError, match="scoring only"):
        light.learn(test, {})


def release(name):
    documents = topical(300, lambda at, topic: (topic + (at >= 140)) % 2, topics=2, noise=0.3)
    learners = [f"--learner={each}{':hidden=2' if each == 'mlp' else ''}" for each in NAMES]
    lines = [encode(record, False) + b"\n" for record in with_late_labels(documents, 20)]
    with TemporaryDirectory() as scratch:
        folder, kept = Path(scratch), Path(scratch, "kept")
        kept.mkdir()
        (folder / "first.jsonl").write_bytes(b"".join(lines[:420]))
        (kept / "rest.jsonl").write_bytes(b"".join(lines[420:]))
        replay(folder, "first.jsonl", "--subwords=12", *learners)
        shutil.copytree(folder / "state", kept / "state")
        (kept / "expected.json").write_text(json.dumps(replay(folder, "kept/rest.jsonl")))
        with tarfile.open(RELEASED / f"{name}.tar.xz", "x:xz") as archive:
            archive.add(kept, ".")


if __name__ == "__main__":
    release(sys.argv[1])

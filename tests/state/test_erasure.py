import random
import zipfile

import pytest

from streamclf import KeptExamples
from streamclf.feedback import database
from streamclf.feedback.entries import Entry
from streamclf.feedback.ledger import Ledger, LedgerState
from streamclf.feedback.store import Store
from streamclf.learners import NAMES
from streamclf.pipeline import Pipeline
from streamclf.records import Document, Edit, Label
from streamclf.settings import CheckpointSettings, ModelSettings, PipelineSettings
from streamclf.state import State, describe, load_scorer
from tests.streams import SMALL, Script, files_of, tickets, ticking

WORD, ID = "zanzibarite", "private-17"
SECRET = Document(ID, f"{WORD} login1 {WORD}", ("login",), (("sender", f"{WORD}@x"),))
EVERY_LEARNER = ModelSettings(tuple(NAMES))


def traces(directory):
    """The files that hold the word or the id, packed or unpacked, in any width of character."""
    contents = files_of(directory)
    for path in filter(zipfile.is_zipfile, list(contents)):
        with zipfile.ZipFile(path) as archive:
            contents[path] += b"".join(map(archive.read, archive.namelist()))
    wanted = [each.encode(kind) for each in (WORD, ID) for kind in ("utf-8", "utf-32-le")]
    return {path.name for path, content in contents.items() if any(w in content for w in wanted)}


def test_after_forget_a_rare_word_is_in_no_file_and_no_explanation(tmp_path):
    parts = [[*tickets(100), SECRET], [Label(ID, ("refund",))], tickets(100, prefix="more")]
    for part in parts:
        Script(ticking(part)).run(tmp_path, settings=EVERY_LEARNER, service=False)

    def explanation():
        return repr(load_scorer(tmp_path).answer([Document("probe", SECRET.text)], explain=True))

    assert len(traces(tmp_path)) == 4  # The store, the model and two earlier models.
    assert WORD in explanation()
    KeptExamples(tmp_path).forget(ID)
    assert not traces(tmp_path)
    assert WORD not in explanation()
    assert ID not in explanation()


@pytest.mark.parametrize(
    "before",
    [[], [Edit("undo", (ID,))], [Document(ID, "another text")]],
    ids=["an example", "a label taken back", "an id taken over"],
)
def test_a_running_service_erases_a_forgotten_document_from_its_files(tmp_path, before):
    script = Script([*ticking([*tickets(100), SECRET]), (101, None)])
    script.run(tmp_path)
    script.timed += [*ticking(before, 200), (300, None), (400, None)]
    script.run(tmp_path)
    assert traces(tmp_path)

    script.timed += [(500, Edit("forget", (ID,))), (500, None), (600, None)]
    with State(tmp_path, SMALL, service=True, checkpoints=CheckpointSettings(1000)) as state:
        script.resume = int(state.position)
        Pipeline(state, PipelineSettings()).run(script, script)
        assert (tmp_path / "examples.db-wal").exists()
        assert not traces(tmp_path)


def test_forgetting_a_document_that_was_never_learned_keeps_the_earlier_models(tmp_path):
    for part in ([*tickets(50), Document(ID, WORD)], tickets(50, prefix="more")):
        Script(ticking(part)).run(tmp_path, service=False)
    assert KeptExamples(tmp_path).forget(ID).documents == 1
    assert (traces(tmp_path), len(describe(tmp_path).earlier)) == (set(), 1)


@pytest.mark.parametrize("seed", range(2))
def test_no_copy_of_a_deleted_row_stays_in_the_unused_parts_of_a_page(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(database, "_PAGES_AT_ONCE", 100)
    rng, ledger = random.Random(seed), Ledger(Store(tmp_path / "db"), LedgerState())
    ledger.store.database.share()
    live, gone = [], set()
    for turn in range(25):
        for number in range(turn * 200, turn * 200 + 200):
            live.append(id := f"<{rng.getrandbits(40):010x}{number:06}>")
            ledger.put(Entry(id, id + "x" * rng.choice([5, 50, 300, 2000, 9000]) + id))
        ledger.write({})
        for id in rng.sample(live, 150):
            ledger.remove(ledger.get(id))
            live.remove(id)
            gone.add(id.encode())
        ledger.write({})
        ledger.store.erase(ledger.marks.garbage(), ledger.marks.end, ledger.marks.end - 1)
    content = b"".join(files_of(tmp_path).values())
    ledger.store.commit(ledger.marks.end)
    ledger.store.verify(ledger.marks.end)
    ledger.store.close()

    found = {b"<" + part[:17] for part in content.split(b"<")}
    assert found >= {id.encode() for id in live}
    assert not found & gone

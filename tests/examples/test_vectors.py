"""An example's transformer vector is stored with its text."""

import sqlite3
from contextlib import closing

from streamclf import KeptExamples
from streamclf.records import Document, Edit, Label
from streamclf.settings import LabelSettings, ModelSettings, PipelineSettings
from streamclf.state import load_scorer
from streamclf.state.checkpoints import EXAMPLES
from tests.corpus_streams import MINILM
from tests.streams import Script, files_of, tickets, ticking, with_late_labels
from tests.task.test_rebuild import PROBES, fresh_replay, scores

DENSE = ModelSettings(("perceptron", "dense-centroid"), encoder=MINILM)


def query(directory, statement):
    with closing(sqlite3.connect(directory / EXAMPLES)) as db, db:
        return db.execute(statement).fetchall()


def test_corrections_edits_and_adoption_encode_no_example_again(tmp_path_factory, encoded):
    theirs, ours = map(tmp_path_factory.mktemp, ["theirs", "ours"])
    examples = tickets(40)
    Script(ticking(with_late_labels(examples, 5))).run(theirs, settings=DENSE, service=False)
    encoded.clear()
    records = [Label("t3", ("other",)), Edit("undo", ("t3",)), Edit("forget", ("t0",))]
    Script(ticking(records), 1).run(ours, adopt=theirs)
    KeptExamples(ours).rebuild()

    assert not encoded
    assert scores(load_scorer(ours).answer(PROBES)) == scores(fresh_replay(examples[1:], DENSE))


def test_a_replay_without_a_state_encodes_each_example_once(encoded):
    records = [*tickets(30), Edit("undo", ("t3",))]
    (script := Script(ticking(records), 7)).run(settings=DENSE, service=False)
    assert script.model.version == 29
    assert encoded == [each.text for each in tickets(30)]


def test_a_damaged_vector_or_another_encoders_is_not_used(tmp_path, encoded):
    examples = tickets(20)
    Script(ticking(examples)).run(tmp_path, settings=DENSE, service=False)
    damage = "CAST(substr(vector, 1, 292) || zeroblob(100) AS BLOB)"
    query(tmp_path, f"UPDATE vectors SET vector = {damage} WHERE document = 4")
    encoded.clear()
    KeptExamples(tmp_path).rebuild()
    assert encoded == [examples[4].text]
    KeptExamples(tmp_path).rebuild(encoder=f"{MINILM}:prefix=topic: ")
    assert encoded[1:] == [each.text for each in examples]


def test_a_vector_goes_with_its_text_and_all_go_with_the_transformer(tmp_path, minilm):
    secret = Document("secret", "my diagnosis is private", ("login",))
    Script(ticking([*tickets(30), secret])).run(tmp_path, settings=DENSE, service=False)
    vector = minilm.encode([secret.text]).tobytes()
    assert vector in files_of(tmp_path)[tmp_path / EXAMPLES]
    KeptExamples(tmp_path).forget("secret")
    assert not any(vector in content for content in files_of(tmp_path).values())

    assert query(tmp_path, "SELECT count(*) FROM vectors") == [(30,)]
    KeptExamples(tmp_path).rebuild(encoder="static")
    assert query(tmp_path, "SELECT count(*) FROM vectors") == [(0,)]


def test_vectors_count_under_the_cap_on_examples(tmp_path, minilm):
    examples = [Document(f"{n:04}", f"w{n % 9}", (f"c{n % 3}",)) for n in range(1700)]
    rules = PipelineSettings(LabelSettings(keep_examples=1))
    Script(ticking(examples)).run(tmp_path, rules, DENSE, service=False)
    [(kept, size)] = query(tmp_path, "SELECT count(*), sum(size) FROM entries")
    [(vectors, their_size)] = query(tmp_path, "SELECT count(*), sum(length(vector)) FROM vectors")
    assert vectors == kept < len(examples)
    assert 0.9 < (size + their_size) / (1 << 20) <= 1

import random
import re
import sqlite3
import zipfile
from contextlib import suppress

import pytest

from streamclf import KeptExamples
from streamclf.errors import EditError, SettingsError
from streamclf.examples import database
from streamclf.examples.entries import Entry
from streamclf.examples.ledger import Ledger, LedgerState
from streamclf.examples.store import Store
from streamclf.learners import NAMES
from streamclf.pipeline import Pipeline
from streamclf.records import Document, Edit, Label
from streamclf.settings import CheckpointSettings, LabelSettings, ModelSettings, PipelineSettings
from streamclf.state import State, describe, load_scorer
from tests.streams import SMALL, CrashError, Script, files_of, tickets, ticking
from tests.task.test_rebuild import PROBES, fresh_replay, scores

WORD, ID = "zanzibarite", "private-17"
SECRET = Document(ID, f"{WORD} login1 {WORD}", ("login",), (("sender", f"{WORD}@x"),))
EVERY_LEARNER = ModelSettings(tuple(NAMES))


def contents_of(directory):
    """Each file's bytes, packed and unpacked, with wide characters made narrow."""
    contents = files_of(directory)
    for path in filter(zipfile.is_zipfile, list(contents)):
        with zipfile.ZipFile(path) as archive:
            contents[path] += b"".join(map(archive.read, archive.namelist()))
    return {path: content.replace(b"\0", b"") for path, content in contents.items()}


def traces(directory):
    """The files that hold the word or the id."""
    contents, wanted = contents_of(directory), [WORD.encode(), ID.encode()]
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
    [
        [],
        [Edit("undo", (ID,))],
        [Document(ID, "another text")],
        [Document(ID, "another text"), Edit("undo", (ID,), name="login")],
    ],
    ids=["an example", "a label taken back", "an id taken over", "taken over and then back"],
)
def test_a_running_service_erases_a_forgotten_document_from_its_files(tmp_path, before):
    script = Script([*ticking([*tickets(100), SECRET]), (101, None)])
    script.run(tmp_path)
    script.timed += [*ticking(before, 200), (300, None), (400, None)]
    script.run(tmp_path)
    assert traces(tmp_path)

    script.timed += [(500, Edit("forget", (ID,))), (500, None), (600, None)]
    with State(tmp_path, SMALL, service=True, checkpoints=CheckpointSettings(1000)) as state:
        script.resume, script.state = int(state.position), state
        Pipeline(state, PipelineSettings()).run(script, script)
        assert (tmp_path / "examples.db-wal").exists()
        assert not traces(tmp_path)


def test_forgetting_a_document_that_was_never_learned_keeps_the_earlier_models(tmp_path):
    for part in ([*tickets(50), Document(ID, WORD)], tickets(50, prefix="more")):
        Script(ticking(part)).run(tmp_path, service=False)
    assert KeptExamples(tmp_path).forget(ID).documents == 1
    assert (traces(tmp_path), len(describe(tmp_path).earlier)) == (set(), 1)


def test_forget_reaches_earlier_models_after_the_document_itself_has_expired(tmp_path):
    rules = PipelineSettings(LabelSettings(retention=50, keep_examples=10))
    script = Script(ticking([*tickets(20), SECRET]))
    script.run(tmp_path, rules)
    script.timed += [(30, Edit("undo", (ID,))), (100, None), (200, None)]
    assert script.run(tmp_path, rules).events["expired_documents"] == 1
    assert traces(tmp_path)
    KeptExamples(tmp_path).forget(ID)
    assert not traces(tmp_path)


def test_adopting_a_state_brings_its_examples_within_the_reach_of_edits(tmp_path_factory):
    ours, theirs = map(tmp_path_factory.mktemp, ["ours", "theirs"])
    junk = tickets(5, prefix="junk", classes=["junk"])
    Script(ticking([*tickets(100), SECRET, *junk])).run(theirs, service=False)
    script = Script(ticking([*tickets(50), SECRET]))
    script.run(ours)
    script.timed += [(60, None)]
    script.run(ours, adopt=theirs)
    examples = KeptExamples(ours)

    assert examples.forget(ID).examples == 1
    assert not traces(ours)
    assert (examples.retire_class("junk").examples, examples.undo("t99").examples) == (5, 1)
    assert scores(load_scorer(ours).answer(PROBES)) == scores(fresh_replay(tickets(99)))


def test_forget_fails_for_a_text_in_the_base_model_and_for_no_other(tmp_path):
    timed = [*ticking([SECRET, *tickets(100)]), (102, Document(ID, "another text", ("login",)))]
    Script(timed).run(tmp_path, PipelineSettings(LabelSettings(retention=50)), service=False)
    examples = KeptExamples(tmp_path)

    assert examples.forget("t99").in_base == 0
    with pytest.raises(EditError, match=r"1 of these documents.*--without-base"):
        examples.forget(ID)
    assert ID not in [each["id"] for each in examples]
    with pytest.raises(EditError, match="base model may hold it"):
        examples.forget(ID)
    examples.rebuild(without_base=True)
    assert not traces(tmp_path)


def test_no_rollback_brings_back_a_document_that_is_being_erased(tmp_path):
    script = Script(ticking([*tickets(20), SECRET]))
    script.run(tmp_path)
    script.timed += [(30, Edit("forget", (ID,)))]
    script.crash_in, script.crash_after_publishing = 1, True
    with pytest.raises(CrashError):
        script.run(tmp_path)
    script.timed += [(31, None)]
    with pytest.raises(SettingsError, match="has been forgotten since"):
        script.run(tmp_path, adopt=describe(tmp_path).model)


def test_under_a_backlog_the_store_stays_near_its_cap(tmp_path):
    examples = [Document(e.id, e.text + " pad" * 250, e.labels) for e in tickets(8000)]
    script, sizes = Script(ticking(examples), 200), []
    script.watch = lambda state: sizes.append(state.task.ledger.store.database.size())
    script.run(tmp_path, PipelineSettings(LabelSettings(keep_examples=1)))
    found = describe(tmp_path)
    assert found.examples + found.base_examples == len(examples)
    assert max(sizes) < 2 << 20


def test_forget_erases_an_expired_example_that_the_base_model_has_yet_to_learn(tmp_path):
    timed = [*ticking([SECRET, *tickets(100)]), (102, Edit("forget", (ID,)))]
    figures = Script(timed, 200).run(tmp_path, PipelineSettings(LabelSettings(retention=50)))
    assert (figures.events["forgotten_documents"], traces(tmp_path)) == (1, set())
    assert load_scorer(tmp_path).answer(PROBES) == fresh_replay(tickets(100))


class Secrets:
    """Makes documents that each have a rare word, and knows which words must be gone."""

    def __init__(self, rng):
        self.rng, self.made, self.erased, self.by_id = rng, 0, set(), {}

    def any_id(self):
        return f"d{self.rng.randrange(40)}"

    def document(self):
        self.made += 1
        id, word = (
            self.any_id(),
            f"zq{self.made:04}".translate(str.maketrans("0123456789", "abcdefghij")),
        )
        self.by_id.setdefault(id, set()).add(word)
        name = self.rng.choice(["login", "refund", "billing"])
        return Document(id, f"{word} {name}1 {word}", self.rng.choice([(name,), (name,), None]))

    def record(self):
        id, choice = self.any_id(), self.rng.random()
        if choice < 0.5:
            return self.document()
        if choice < 0.65:
            return Label(id, (self.rng.choice(["login", "refund"]),))
        if choice < 0.85:
            return Edit("undo", (id,), name=self.rng.choice([None, "login"]), yes=True)
        # Its token lists the words that it has to erase.
        return Edit("forget", (id,), yes=True, request=" ".join(["-", *self.by_id.get(id, ())]))


@pytest.mark.parametrize("seed", range(4))
def test_whenever_forget_reports_success_no_file_holds_the_documents_words(tmp_path_factory, seed):
    rng, state = random.Random(seed), tmp_path_factory.mktemp("state")
    secrets, script, seen = Secrets(rng), Script([], 4), set()
    rules = PipelineSettings(LabelSettings(retention=40, keep_examples=[None, 10][seed % 2]))
    for life in range(12):
        adopt, choice = None, rng.random() if life else 1
        if choice < 0.25:
            other = tmp_path_factory.mktemp("other")
            history = ticking([secrets.document() for _ in range(rng.choice([20, 60]))])
            Script(history).run(other, rules, service=False)
            adopt = other if choice < 0.2 else describe(other).model
        elif choice < 0.4 and (earlier := describe(state).earlier):
            adopt = rng.choice(earlier).path(state)
        elif choice < 0.6 and list(KeptExamples(state)):
            KeptExamples(state).rebuild(without_base=True)
        now = len(script.timed)
        script.timed += [(now, None), *ticking([secrets.record() for _ in range(25)], now + 1)]
        for script.crash_in in [rng.randint(1, 5), None][rng.randrange(2) :]:
            script.crash_after_publishing = rng.random() < 0.5
            checkpoints = CheckpointSettings(rng.choice([1e-9, 1000]))
            with suppress(CrashError):
                script.run(state, rules, adopt=adopt, force_adopt=True, checkpoints=checkpoints)
        for report in script.reports:
            if report["type"] == "edit" and not (report["refusal"] or report["remains"]):
                secrets.erased.update(report["request"].split()[1:])
        with suppress(EditError):
            KeptExamples(state).forget(id := secrets.any_id(), yes=True)
            secrets.erased.update(secrets.by_id.get(id, ()))

        found = set(re.findall(rb"zq[a-j]{4}", b" ".join(contents_of(state).values())))
        assert not secrets.erased & set(map(bytes.decode, found))
        assert describe(state).erasing_since is None
        seen |= found
    assert len(secrets.erased & set(map(bytes.decode, seen))) >= 5


def test_a_slow_export_holds_up_no_erasure_and_lets_no_log_grow(tmp_path):
    script = Script(ticking([*tickets(2000), SECRET]), 500)
    script.run(tmp_path)
    export = iter(KeptExamples(tmp_path))
    next(export)
    script.timed += [(3000, Edit("forget", (ID,)))]
    with State(tmp_path, SMALL, service=True) as state:
        script.resume = int(state.position)
        Pipeline(state, PipelineSettings()).run(script, script)
        assert (tmp_path / "examples.db-wal").stat().st_size == 0
        assert not traces(tmp_path)
    assert len(list(export)) == 2000


def test_a_sqlite_with_a_limit_of_999_variables_keeps_and_erases(tmp_path, monkeypatch):
    connect = sqlite3.connect

    def limited(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        return connection

    monkeypatch.setattr(sqlite3, "connect", limited)
    Script(ticking([*tickets(1200), SECRET]), 2000).run(tmp_path, service=False)
    KeptExamples(tmp_path).forget(ID)
    assert (len(list(KeptExamples(tmp_path))), traces(tmp_path)) == (1200, set())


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
        ledger.store.erase(ledger.state.garbage(), ledger.cursors.end, ledger.cursors.end - 1)
    content = b"".join(files_of(tmp_path).values())
    ledger.store.commit(ledger.cursors.end)
    ledger.store.verify(ledger.cursors.end)
    ledger.store.close()

    found = {b"<" + part[:17] for part in content.split(b"<")}
    assert found >= {id.encode() for id in live}
    assert not found & gone

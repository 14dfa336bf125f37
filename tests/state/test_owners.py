"""`forget --owner` erases one customer, and says so only if nothing of theirs can remain."""

import json

import pytest
from msgspec.structs import replace

from streamclf import KeptExamples
from streamclf.api.examples import IncompleteErasureError
from streamclf.errors import EditError
from streamclf.messages import Decoder, MessageSettings
from streamclf.records import NOBODY, Document, Edit, Label, owner_hash
from streamclf.settings import LabelSettings, PipelineSettings
from streamclf.state import load_scorer
from tests.http.clients import Served
from tests.kafka.deployment import LIGHT, write_corpus
from tests.state.test_erasure import WORD, contents_of
from tests.streams import Script, tickets, ticking
from tests.task.test_rebuild import PROBES, fresh_replay, scores

ANN = "ann@customer.example"
SECRET = Document("s", f"{WORD} login1", ("login",))


def of(owner, documents):
    return [replace(each, owner=owner_hash(owner)) for each in documents]


def messages_of_ann_and_others():
    others = [
        {"id": each.id, "text": each.text, "label": each.labels[0], "customer": at % 7}
        for at, each in enumerate(tickets(30))
    ]
    learned = {"id": "a1", "text": f"{WORD} login1", "label": "login", "customer": ANN}
    waiting = {"id": "a2", "text": WORD, "customer": f" {ANN}"}
    return [*others, learned, waiting, {"id": "anonymous", "text": "login2"}]


def traces(folder):
    wanted = WORD.encode(), ANN.encode()
    return {path.name for path, its in contents_of(folder).items() if any(w in its for w in wanted)}


def replay(state, records, rules=None):
    Script(ticking(records)).run(state, rules, service=False)


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_an_owner_is_erased_from_a_state_and_from_its_export(streamclf, tmp_path, suffix):
    messages, archive = messages_of_ann_and_others(), tmp_path / f"in.{suffix}"
    rows = [",".join(str(each.get(name, "")) for name in messages[0]) for each in messages]
    archive.write_text("\n".join([",".join(messages[0]), *rows]))
    if suffix == "jsonl":
        write_corpus(archive, messages)
    state, copy = tmp_path / "state", tmp_path / "copy"
    streamclf("replay", archive, *LIGHT, "--state", state, "--owner-field=customer")
    exported = streamclf("labels", "export", "--state", state).stdout
    assert ANN not in exported

    done = streamclf("forget", "--state", state, "--owner", ANN)
    assert done.stdout == "Erased 1 example of 31 kept, and 1 still waiting.\n"
    assert not traces(state)
    assert KeptExamples(state).forget(owner=3).examples == 4
    streamclf("replay", "-", *LIGHT, "--state", copy, input=exported)
    assert KeptExamples(copy).forget(owner=ANN).examples == 1
    assert not traces(copy)


def test_the_model_is_then_that_of_the_other_owners_even_where_they_share_an_id(tmp_path):
    bobs = of("bob", [replace(SECRET, text="another refund1"), *tickets(50)])
    replay(tmp_path, [*of(ANN, [SECRET]), *bobs, Edit("forget", owner=ANN, yes=True)])
    assert not traces(tmp_path)
    assert scores(load_scorer(tmp_path).answer(PROBES)) == scores(fresh_replay(bobs))
    with pytest.raises(EditError, match=r"No kept document has this owner\.$"):
        KeptExamples(tmp_path).forget(owner=ANN)


@pytest.mark.parametrize(
    "then",
    [
        Label("s", ("refund",), f"{WORD} login1 as edited"),
        replace(SECRET, text=f"{WORD} login1 as edited", owner=NOBODY),
        Edit("undo", ("s",)),
    ],
    ids=["a label with an edited text", "an update without the field", "an undo"],
)
def test_a_document_keeps_its_owner_through(tmp_path, then):
    replay(tmp_path, [*of("bob", tickets(20)), *of(ANN, [SECRET])])
    replay(tmp_path, [then])
    KeptExamples(tmp_path).forget(owner=ANN)
    assert not traces(tmp_path)


def test_earlier_models_are_erased_after_the_owners_document_has_expired(tmp_path):
    rules = PipelineSettings(LabelSettings(retention=50, keep_examples=10))
    script = Script(ticking([*of("bob", tickets(20)), *of(ANN, [SECRET])]))
    script.run(tmp_path, rules)
    script.timed += [(30, Edit("undo", ("s",))), (100, None), (200, None)]
    assert script.run(tmp_path, rules).events["expired_documents"] == 1
    assert traces(tmp_path)
    KeptExamples(tmp_path).forget(owner=ANN)
    assert not traces(tmp_path)


def test_documents_from_before_the_owner_field_fail_the_erasure_until_sent_again(tmp_path):
    earlier, examples = [SECRET, *tickets(20), Document("w", "waiting")], KeptExamples(tmp_path)
    replay(tmp_path, earlier)
    with pytest.raises(EditError, match=r"No kept document has this owner.*: 22\."):
        examples.forget(owner=ANN)
    replay(tmp_path, of(ANN, [Document("new", WORD)]))
    with pytest.raises(IncompleteErasureError, match=r"without --owner-field.*: 22\.") as failure:
        examples.forget(owner=ANN)
    assert (failure.value.result.documents, bool(traces(tmp_path))) == (1, True)

    replay(tmp_path, [*of(ANN, earlier[:1]), *of("", earlier[1:])])
    assert load_scorer(tmp_path).model.version == 21
    assert examples.forget(owner=ANN).examples == 1
    assert not traces(tmp_path)


@pytest.mark.parametrize(
    ("expired", "fails"), [(of(ANN, [SECRET]), True), ([SECRET], True), ([], False)]
)
def test_the_erasure_fails_only_if_the_base_model_may_have_the_owner(tmp_path, expired, fails):
    records = [*expired, *of("bob", tickets(60)), *of(ANN, [replace(SECRET, id="late")])]
    replay(tmp_path, records, PipelineSettings(LabelSettings(retention=30)))
    if fails:
        with pytest.raises(IncompleteErasureError, match="base model"):
            KeptExamples(tmp_path).forget(owner=ANN)
        KeptExamples(tmp_path).rebuild(without_base=True)
    else:
        KeptExamples(tmp_path).forget(owner=ANN)
    assert not traces(tmp_path)


def test_serve_erases_an_owner_through_a_kill_and_never_writes_the_value(streamclf, tmp_path):
    with Served(tmp_path, *LIGHT, "--owner-field=customer") as served:
        served.start("--checkpoint-every=1h").post("/documents", messages_of_ann_and_others())
        answer = served.post("/labels", {"owner": ANN, "forget": True})
        served.process.kill()
        assert (answer["status"], answer["result"]["examples"]) == ("accepted", 1)
        assert not any(ANN.encode() in each for each in contents_of(tmp_path).values())

        served.start()
        served.process.wait_until(lambda: not (served.state / "erasing").exists(), "the erasure")
        done = streamclf("forget", "--state", served.state, "--owner=3", *served.flags[2:])
        assert done.stdout.startswith("Erased 4 examples")
        served.process.stop()
        assert not traces(tmp_path)


def test_a_deployment_on_kafka_erases_an_owner(deployment, streamclf):
    deployment.create("documents", "labels")
    deployment.send("documents", messages_of_ann_and_others())
    service = deployment.run(*LIGHT, "--owner-field=customer", forked=True)
    service.reaches("model_version", 31)
    done = streamclf("forget", *deployment.options, "--owner", ANN, "--json")
    assert json.loads(done.stdout)["documents"] == 1
    deployment.send("labels", [{"customer": 3, "forget": True}])
    service.wait_until(lambda: service.metric("model_version") == 26, "the rebuild")
    service.stop()
    assert not traces(deployment.folder)
    assert ANN not in repr(deployment.records_in(["labels", "metrics", "journal"]))


@pytest.mark.parametrize(
    ("message", "read"),
    [
        ({"owner": ANN, "forget": True}, Edit("forget", owner=ANN, yes=True)),
        ({"customer": 7.0, "forget": True, "time": 5}, Edit("forget", owner="7", yes=True)),
        ({"edit": {"action": "forget", "owner": ANN}}, Edit("forget", owner=ANN)),
        ({"n": 1, "customer": ANN, "forget": True, "k": "a"}, Edit("forget", ("1",), yes=True)),
        ({"id": 1, "customer": ANN, "forget": True}, Edit("forget", ("1",), yes=True)),
        ({"mistyped": 1, "customer": ANN, "forget": True, "k": "a"}, "no_id"),
        ({"owner": None, "forget": True}, "bad_edit"),
        ({"edit": {"action": "forget", "owner": " "}}, "bad_edit"),
        ({"edit": {"action": "forget", "owner": ANN, "ids": ["1"]}}, "bad_edit"),
    ],
)
def test_a_message_forgets_an_owner_only_if_it_names_nothing_else(message, read):
    settings = MessageSettings(id_field="n", owner_field="customer", where=("k=a",))
    decoder, raw = Decoder(settings, False), json.dumps(message).encode()
    for record in (decoder.label(raw, ""), decoder.line(raw, "", "")):
        assert getattr(record, "reason", record) == read

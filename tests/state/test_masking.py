"""No card number is left in a state, a log, a report or a teacher's request."""

import json
import re
import subprocess

import pytest

from streamclf import Classifier, KeptExamples
from streamclf.errors import EditError, SettingsError
from streamclf.records import Document, Edit
from streamclf.settings import LabelSettings, ModelSettings, PipelineSettings
from streamclf.state import load_scorer
from streamclf.task.task import Task
from tests.http.clients import Served
from tests.kafka.deployment import LIGHT, write_corpus
from tests.state.test_erasure import contents_of
from tests.state.test_released import RELEASED
from tests.streams import SMALL, CrashError, Script, tickets, ticking
from tests.task.test_rebuild import PROBES, scores
from tests.teaching.stand_in import StandIn

SPELLINGS = [
    "4012888888881881",
    "4012 8888 8888 1881",
    "4012-8888-8888-1881",
    "<p>4012&nbsp;8888&nbsp;<b>8888</b> 1881</p>",
    "4012\xa08888\xa08888\xa01881",
]
CARD = re.compile(rb"4012\D{0,12}8888|8888\D{0,12}1881")
ORDER = "order 4012777777771880 of 2026-05-01"
UNMASKED = ModelSettings(SMALL.learners, mask="none")


def with_cards(count, prefix="t"):
    """Labelled messages with a card in the text and in a field."""
    return [
        {
            "id": each.id,
            "text": f"{SPELLINGS[at % len(SPELLINGS)]} {each.text} {ORDER}",
            "label": each.labels[0],
            "paid": SPELLINGS[at % 2],
        }
        for at, each in enumerate(tickets(count, prefix=prefix))
    ]


def documents_with_cards(count, prefix="t"):
    return [
        Document(each["id"], each["text"], (each["label"],), (("paid", each["paid"]),))
        for each in with_cards(count, prefix)
    ]


def leaks(folder):
    return {path.name for path, content in contents_of(folder).items() if CARD.search(content)}


def test_the_commands_that_read_files_write_no_card(streamclf, tmp_path):
    messages = [*with_cards(60), {"text": [SPELLINGS[1]]}, {"id": "w", "text": SPELLINGS[0]}]
    messages += [{"text": SPELLINGS[0], "label": "barred"}]
    for each in messages[:30]:
        del each["id"]
    archive, out = write_corpus(tmp_path / "in.jsonl", messages), tmp_path / "out"
    (tmp_path / "classes").write_text("billing\nrefund\nlogin\n")
    out.mkdir()
    replay = "replay", archive, *LIGHT, "--feature-field=paid", "--classes=../classes", "--explain"
    runs = [
        (*replay, "--state=state", "--report=1.html", "--rejected=1", "--predictions=2"),
        (*replay, "--state=state"),
        ("predict", archive, "--state=state", "--explain", "--rejected=3"),
        ("evaluate", archive, "--state=state", "--errors=4", "--report=2.html"),
        ("labels", "export", "--state=state"),
    ]
    printed = [streamclf(*each, cwd=out) for each in runs]
    printed += [streamclf("replay", archive, "--text-field=body", code=1)]
    assert not leaks(out)
    assert not CARD.search("".join(each.stdout + each.stderr for each in printed).encode())
    assert all(b"[card]" in (out / name).read_bytes() for name in ("1", "3", "4"))
    exported = list(map(json.loads, printed[4].stdout.splitlines()))
    assert len(exported) == 60  # The second replay knew its documents again.
    assert all(ORDER in each["text"] and each["paid"] == "[card]" for each in exported)


def test_serve_keeps_and_sends_no_card_and_recovers_under_the_mask_that_it_ran_with(
    streamclf, tmp_path
):
    with StandIn(lambda _: "billing") as teacher, Served(tmp_path, *LIGHT) as served:
        served.start("--checkpoint-every=1h", "--feature-field=paid", "--explain", *teacher.flags)
        served.post("/documents", with_cards(10))
        served.post("/labels", with_cards(5, "direct"))
        served.post("/documents", [{"id": "w", "text": f"new {SPELLINGS[1]} ann@example.com"}])
        served.process.reaches("model_version", 16)
        questions = [{"id": "q", "text": text} for text in (SPELLINGS[1], "[card]")]
        answers = served.post("/predict", questions)
        assert answers[0] == answers[1]
        served.process.kill()
        assert b"[card]" in (served.state / "requests.log").read_bytes()
        assert (leaks(tmp_path), teacher.asked) == (set(), ["new [card] ann@example.com"])

        refused = streamclf("serve", "--state", served.state, *served.flags, "--mask=none", code=2)
        assert "`streamclf rebuild --mask none`" in refused.stderr
        assert served.start("--explain").post("/predict", questions) == answers


def test_rebuild_with_a_mask_cleans_a_state_as_if_it_had_always_masked(tmp_path_factory):
    old, new = map(tmp_path_factory.mktemp, ["old", "new"])
    for state, settings in ((old, UNMASKED), (new, SMALL)):
        waiting = [Document("w", SPELLINGS[0]), Document("w", SPELLINGS[1])]
        for part in ([*documents_with_cards(50), *tickets(20, prefix="plain")], waiting):
            Script(ticking(part)).run(state, settings=settings, service=False)
    assert {"examples.db"} < leaks(old)
    KeptExamples(old).rebuild(mask="card,iban")
    assert not leaks(old)
    texts = [[(it["id"], it["text"]) for it in KeptExamples(each)] for each in (old, new)]
    assert texts[0] == texts[1]
    assert scores(load_scorer(old).answer(PROBES)) == scores(load_scorer(new).answer(PROBES))
    assert KeptExamples(old).forget("w", "t3").documents == 1


@pytest.mark.parametrize("crash_in", [3, 4, 5, 6])
def test_recovery_repeats_the_answers_around_a_live_change_of_the_mask(
    tmp_path, monkeypatch, crash_in
):
    def as_sent():
        documents, switch = documents_with_cards(60), Edit("rebuild", settings={"mask": "card"})
        return ticking([*documents[:25], switch, *documents[25:], None, None])

    script = Script(as_sent(), 10)
    script.crash_in, script.crash_after_publishing = crash_in, True
    with pytest.raises(CrashError):
        script.run(tmp_path, settings=UNMASKED)
    repeated, end_batch, unanswered = [], Task.end_batch, 60 - len(script.predictions)

    def noting_answers(task, batch, output):
        repeated.extend(output.predictions)
        end_batch(task, batch, output)

    monkeypatch.setattr(Task, "end_batch", noting_answers)
    script.timed = as_sent()
    script.run(tmp_path)
    assert len(repeated) > unanswered  # It goes back to the last checkpoint.
    assert repeated == script.predictions[-len(repeated) :]
    assert not leaks(tmp_path)


def test_a_mask_that_comes_between_a_crash_and_its_recovery_loses_no_request(streamclf, tmp_path):
    with Served(tmp_path, *LIGHT) as served:
        served.start("--mask=none", "--checkpoint-every=1h")
        served.post("/documents", with_cards(20))
        before = served.request("GET", "/documents/t3").body
        served.process.kill()
        assert "requests.log" in leaks(served.state)
        streamclf("rebuild", "--state", served.state, "--mask=card")
        assert served.start().version() == 20
        assert served.request("GET", "/documents/t3").body == before
        assert not leaks(served.state)


def test_rebuild_with_a_mask_does_not_keep_a_base_model_that_learned_cards(tmp_path):
    rules = PipelineSettings(LabelSettings(retention=20))
    Script(ticking(documents_with_cards(50))).run(tmp_path, rules, UNMASKED, service=False)
    with pytest.raises(EditError, match="--without-base"):
        KeptExamples(tmp_path).rebuild(mask="card")
    KeptExamples(tmp_path).rebuild(mask="card", without_base=True)
    assert not leaks(tmp_path)


def test_a_released_state_masks_nothing_until_it_is_rebuilt_with_a_mask(streamclf, tmp_path):
    subprocess.run(["tar", "-xf", RELEASED / "0.3.0.tar.xz"], cwd=tmp_path, check=True)
    state = tmp_path / "state"
    streamclf("replay", write_corpus(tmp_path / "in.jsonl", with_cards(10)), "--state", state)
    assert "examples.db" in leaks(state)
    streamclf("rebuild", "--state", state, "--mask", "card,iban")
    streamclf("replay", write_corpus(tmp_path / "in.jsonl", with_cards(9, "u")), "--state", state)
    assert not leaks(state)


def test_adopting_a_model_does_not_silently_end_the_masking(tmp_path_factory):
    ours, theirs = map(tmp_path_factory.mktemp, ["ours", "theirs"])
    Script(ticking(tickets(20))).run(theirs, settings=UNMASKED, service=False)
    Script(ticking(tickets(20))).run(ours)
    with pytest.raises(SettingsError, match="masks card,iban"):
        Script([]).run(ours, adopt=theirs)


@pytest.mark.parametrize(("mask", "is_kept"), [({}, False), ({"mask": "none"}, True)])
def test_a_classifier_learns_no_card_unless_told_to_and_saves_its_mask(tmp_path, mask, is_kept):
    model = Classifier("perceptron", feature_fields="paid", **mask)
    messages = with_cards(20)
    model.learn_many(messages, [each["label"] for each in messages])
    model.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    loaded.learn_one(SPELLINGS[0], "billing")
    loaded.learn_one(messages[0], "billing")
    loaded.save(tmp_path / "model")
    assert bool(leaks(tmp_path)) == is_kept
    assert (loaded.predict_proba_one(SPELLINGS[1]) != loaded.predict_proba_one("[card]")) == is_kept


@pytest.mark.parametrize("mask", ["cards", "none,card", ""])
def test_an_unknown_mask_is_refused(mask):
    with pytest.raises(SettingsError, match="card,iban,email,phone"):
        Classifier(mask=mask)

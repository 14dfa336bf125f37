"""A service changes its model's settings without stopping."""

import threading

import pytest
from msgspec.structs import replace

from streamclf import KeptExamples
from streamclf.records import Document, Edit
from streamclf.settings import CheckpointSettings, LabelSettings, ModelSettings, PipelineSettings
from streamclf.state import load_scorer
from streamclf.task import rebuild
from tests.corpus_streams import MINILM
from tests.http.clients import Served
from tests.kafka.deployment import LIGHT, messages
from tests.streams import CrashError, Script, tickets, ticking
from tests.task.test_rebuild import PROBES, fresh_replay, scores

WINNOW = ModelSettings(("winnow",))
TO_WINNOW = Edit("rebuild", settings={"learners": ["winnow"]}, request="r")
STATUS = Edit("rebuild", dry_run=True, request="r")
IDLE = [None] * 4


def results(script):
    return [each for each in script.reports if each["type"] == "edit"]


def is_model_of(directory, examples, settings):
    return scores(load_scorer(directory).answer(PROBES)) == scores(fresh_replay(examples, settings))


def test_the_old_model_answers_until_the_takeover_and_edits_reach_every_example(
    tmp_path, monkeypatch
):
    examples, learn, let_go = tickets(200), rebuild.Student.learn, threading.Event()
    monkeypatch.setattr(
        rebuild.Student, "learn", lambda *a, **k: let_go.wait(60) and learn(*a, **k)
    )
    records = [*examples[:100], TO_WINNOW, *examples[100:150], Edit("forget", ("t3",))]
    script = Script(ticking([*records, *examples[150:], Edit("undo", ("t5",)), *IDLE]), 10)

    def hold_the_rebuild(state):
        if len(script.predictions) >= 170:
            let_go.set()
        script.patient = let_go.is_set() or not state.task.ledger.schedule.plan

    script.watch = hold_the_rebuild
    script.run(tmp_path)
    (unswitched := Script(ticking(examples))).run()

    assert script.predictions[:170] == unswitched.predictions[:170]
    assert script.predictions[-1] != unswitched.predictions[-1]
    survivors = [each for each in examples if each.id not in ("t3", "t5")]
    assert is_model_of(tmp_path, survivors, WINNOW)


@pytest.mark.parametrize("every", [1e-9, 3600])
@pytest.mark.parametrize("crash_in", range(3, 8))
def test_a_crash_at_any_batch_of_a_switch_changes_no_answer(tmp_path, minilm, crash_in, every):
    examples, wanted = tickets(24), ModelSettings(("dense-centroid",), encoder=MINILM)
    switch = Edit("rebuild", settings={"learners": ["dense-centroid"], "encoder": MINILM})
    script = Script(ticking([*examples[:8], switch, *examples[8:], *IDLE]), 3)
    script.crash_in, script.crash_after_publishing = crash_in, True
    with pytest.raises(CrashError):
        script.run(tmp_path, checkpoints=CheckpointSettings(every))
    figures = script.run(tmp_path)

    pairs = zip(script.predictions, examples, strict=True)
    assert figures.served.errors == sum(a.label != b.labels[0] for a, b in pairs)
    assert is_model_of(tmp_path, examples, wanted)


def test_recovery_gives_up_a_switch_that_failed_even_if_it_could_now_succeed(
    tmp_path, minilm, monkeypatch
):
    from streamclf.text import transformer_files

    switch = Edit("rebuild", settings={"learners": ["dense-knn"], "encoder": MINILM}, request="r")
    script = Script(ticking([*tickets(9), switch, None, STATUS, None, STATUS, *IDLE]), 10)
    script.crash_in = 4
    with monkeypatch.context() as without_extras, pytest.raises(CrashError):  # noqa: PT012
        without_extras.setattr(transformer_files, "find_spec", lambda _: None)
        script.run(tmp_path)
    script.run(tmp_path)

    assert [each["loading"] for each in results(script)] == [True, False, False]
    assert "pip install" in results(script)[-1]["failure"]
    assert script.model.settings.encoder == "static"


def test_a_base_model_is_dropped_only_when_asked(tmp_path):
    examples = tickets(100)
    rules = PipelineSettings(LabelSettings(retention=60))
    script = Script([*ticking(examples), (100, TO_WINNOW), (100, None)])
    script.run(tmp_path, rules)
    assert "--without-base" in results(script)[0]["refusal"]

    script.timed += [(100, each) for each in [replace(TO_WINNOW, without_base=True), *IDLE]]
    script.run(tmp_path, rules)
    kept = [Document(each["id"], each["text"], (each["label"],)) for each in KeptExamples(tmp_path)]
    assert 50 < len(kept) < 70
    assert is_model_of(tmp_path, kept, WINNOW)


@pytest.mark.parametrize(
    ("settings", "service", "cause"),
    [
        ({"multi_label": True}, True, "--multi-label cannot change"),
        ({"max_classes": 2}, True, "have 3 classes"),
        ({"rehearsal": "many"}, True, "rehearsal"),
        ({"colour": "red"}, True, "colour"),
        ({"learners": ["winnow"]}, False, "Only a service"),
    ],
)
def test_a_switch_that_cannot_be_is_refused_by_cause(tmp_path, settings, service, cause):
    script = Script(ticking([*tickets(20), replace(TO_WINNOW, settings=settings), *IDLE]))
    figures = script.run(tmp_path, service=service)
    assert cause in results(script)[0]["refusal"]
    assert (figures.status.model_version, script.model.learner_names[0]) == (20, "perceptron")


def test_the_command_switches_a_serve_which_restarts_with_its_old_flags(tmp_path, streamclf):
    with Served(tmp_path, *LIGHT) as served:
        served.start().post("/documents", messages(50))
        target, env = ("--api-url", served.url), {"STREAMCLF_API_TOKEN": served.token}
        refused = streamclf("rebuild", *target, "--learner", "winow", env=env, code=1)
        assert "keeps its model. There is no learner" in refused.stderr

        done = streamclf("rebuild", *target, "--learner", "winnow", env=env)
        assert "relearning 50 examples" in done.stdout
        served.process.kill()
        served.start().process.says("their flags are ignored")
        served.process.wait_until(
            lambda: load_scorer(served.state).model.learner_names == ("winnow",), "the takeover"
        )
        assert served.version() == 50

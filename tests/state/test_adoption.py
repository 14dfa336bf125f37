import pytest

from streamclf import KeptExamples
from streamclf.errors import SettingsError, StateError
from streamclf.records import Document, Label
from streamclf.settings import CheckpointSettings, ModelSettings
from streamclf.state import State, describe, load_scorer
from tests.streams import SMALL, CrashError, Script, files_of, tickets, ticking, with_late_labels

OTHER = ModelSettings(learners=("naive-bayes",), subwords=0)


@pytest.fixture
def retrained(tmp_path_factory):
    directory = tmp_path_factory.mktemp("retrained")
    Script(ticking(tickets(1000, 5, "old"))).run(directory, settings=OTHER, service=False)
    return directory


def test_adopting_after_a_crash_loses_and_repeats_nothing(tmp_path, retrained):
    documents = tickets(300)
    script = Script(ticking(with_late_labels(documents, 40)), 20)
    for crash_in, adopt in [(6, None), (5, retrained), (5, retrained)]:
        script.crash_in = crash_in
        with pytest.raises(CrashError):
            script.run(tmp_path, adopt=adopt)
    figures = script.run(tmp_path, adopt=retrained)

    assert [each.id for each in script.predictions] == [each.id for each in documents]
    pairs = zip(script.predictions, documents, strict=True)
    assert figures.served.errors == sum((served.label,) != each.labels for served, each in pairs)
    assert (figures.labelled, list(figures.learners)) == (300, ["naive-bayes"])
    # The first 100 records held 30 labels, which went to the model that was replaced.
    assert (script.model.settings, script.model.version) == (OTHER, 1000 + 270)
    assert 30 in [model.version for model in describe(tmp_path).earlier]


def test_a_rollback_undoes_bad_labels_and_a_restart_keeps_what_came_after(tmp_path):
    script = Script(ticking(tickets(200)))
    script.run(tmp_path)
    good = describe(tmp_path).model
    script.timed += ticking(tickets(100, prefix="bad", classes=["junk"]), 200)
    script.run(tmp_path)

    for start in (300, 400, 500):
        script.timed += ticking(tickets(100, prefix=f"{start}-"), start)
        script.run(tmp_path, adopt=good, checkpoints=CheckpointSettings(keep_models=0))
    assert not good.exists()
    assert (script.model.version, "junk" in script.model.classes) == (500, False)
    assert [model.version for model in describe(tmp_path).earlier] == [300]


def test_a_model_retrained_under_the_same_name_is_adopted_again(tmp_path, retrained):
    script = Script(ticking([Document("1", "text")]))
    script.run(tmp_path, adopt=retrained)
    Script(ticking(tickets(50))).run(retrained, service=False)
    script.timed += [(1, Document("2", "text"))]
    figures = script.run(tmp_path, adopt=retrained)

    assert [each.model_version for each in script.predictions] == [1000, 1050]
    (gate := load_scorer(retrained).gate).restart_audits()
    assert figures.status.review_threshold == gate.threshold


def test_an_adopted_model_is_not_made_to_take_back_what_it_never_learned(tmp_path, retrained):
    script = Script(ticking([Document("1", "login1 login2", ("login",))]))
    script.run(tmp_path)
    script.timed += [(1, Label("1", ("refund",)))]
    script.run(tmp_path, adopt=retrained)

    expected, probe = load_scorer(retrained).model, [Document("probe", "login1 refund1")]
    expected.process([Document("1", "login1 login2", ("refund",))])
    assert script.model.probabilities(probe) == expected.probabilities(probe)


def test_a_model_that_cannot_be_adopted_leaves_the_state_as_it_was(tmp_path):
    directory, multi_label = tmp_path / "state", tmp_path / "multi-label"
    directory.mkdir()
    multi_label.mkdir()
    Script(ticking(tickets(10))).run(directory)
    Script([]).run(multi_label, settings=ModelSettings(learners=("perceptron",), multi_label=True))
    before = files_of(directory)

    for path, error, cause in [
        (multi_label, SettingsError, "--multi-label"),
        (directory, SettingsError, "the state itself"),
        (tmp_path / "mistyped", StateError, "No such file"),
        (tmp_path, StateError, "no saved model"),
    ]:
        with pytest.raises(error, match=cause):
            State(directory, SMALL, service=True, adopt=path)
    assert files_of(directory) == before


def test_after_a_rollback_only_the_labels_that_the_model_lacks_are_learned_again(tmp_path):
    examples = tickets(150)
    script = Script(ticking(examples[:100]))
    script.run(tmp_path)
    good = describe(tmp_path).model
    script.timed += ticking(examples[100:], 100)
    script.run(tmp_path)

    again = [Label(each.id, each.labels) for each in examples[::2]] + examples[1::2]
    script.timed += ticking(again * 2, 200)
    assert script.run(tmp_path, adopt=good).status.model_version == 150


def test_a_model_that_knows_few_of_the_recent_classes_is_refused_unless_forced(tmp_path, retrained):
    script = Script(ticking(tickets(50, classes=["ham", "spam", "login"])))
    script.run(tmp_path)
    with pytest.raises(SettingsError, match=r"only 1 of the 3 classes.*--force-adopt"):
        script.run(tmp_path, adopt=retrained)

    script.timed += [(60, None)]
    assert script.run(tmp_path, adopt=retrained, force_adopt=True).status.model_version == 1000


def test_an_edit_after_an_adoption_rebuilds_from_the_adopted_model(tmp_path, retrained):
    script, later = Script(ticking(tickets(50))), tickets(20, prefix="later")
    script.run(tmp_path)
    script.timed += ticking(later, 100)
    script.run(tmp_path, adopt=retrained)
    KeptExamples(tmp_path).undo("later0")

    expected = load_scorer(retrained)
    expected.gate.restart_audits()
    expected.learn(later[1:], {})
    assert load_scorer(tmp_path).answer(later) == expected.answer(later)

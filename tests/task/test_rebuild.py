"""Invariant 8: after an edit, the model is the one that the surviving examples would have given."""

import random
import threading
from dataclasses import dataclass

import pytest

from streamclf import KeptExamples
from streamclf.learners import NAMES
from streamclf.pipeline import Pipeline
from streamclf.records import Document, Edit, Label
from streamclf.settings import CheckpointSettings, LabelSettings, ModelSettings, PipelineSettings
from streamclf.state import State, checkpointer, describe, load_scorer
from streamclf.task import rebuild
from tests.corpus_streams import documents
from tests.streams import SMALL, CrashError, Script, tickets, ticking

PROBES = tickets(40, seed=99, prefix="probe")
CLASSES = ["billing", "refund", "login", "typo", "other"]
RETENTION = 60


def fresh_replay(examples, settings=SMALL):
    script = Script(ticking(examples))
    with State(None, settings) as state:
        Pipeline(state, PipelineSettings()).run(script, script)
        return state.task.scorer.answer(PROBES)


def scores(answers):
    """Without the review flags, since a saved model that a rebuild starts from brings its gate."""
    return [(each.scores, each.novelty, each.model_version) for each in answers]


@dataclass
class Example:
    id: str
    text: str
    history: list
    place: int
    stamped: int


class Survivors:
    """The slow and obvious account of which examples a stream leaves, and in what order."""

    def __init__(self, retention, multi_label):
        self.retention, self.multi_label = retention, multi_label
        self.expired, self.kept, self.by_id, self.renamed = [], [], {}, {}

    def examples(self):
        kept = sorted((each for each in self.kept if each.history), key=lambda each: each.place)
        return [Document(e.id, e.text, e.history[-1][0]) for e in self.expired + kept]

    def base_classes(self):
        return {name for each in self.expired for name in each.history[-1][0]}

    def take(self, now, record):
        for each in sorted(self.kept, key=lambda each: each.stamped):
            if each.stamped < now - self.retention:
                self.drop(each)
                self.expired += [each] * bool(each.history)
        if isinstance(record, Edit):
            return self.edit(now, record)
        if isinstance(record, Document):
            self.by_id[record.id] = Example(record.id, record.text, [], now, now)
            self.kept.append(self.by_id[record.id])
        if record and record.labels is not None:
            known = self.by_id[record.id]
            labels = tuple(sorted({self.renamed.get(name, name) for name in record.labels}))
            known.place = known.place if known.history else now
            known.history, known.stamped = [*known.history, (labels, record.labelled_by)], now
        return None

    def edit(self, now, edit):
        def renamed(labels):
            return tuple(sorted({edit.new_name if n == edit.name else n for n in labels} - {None}))

        for each in list(self.kept):
            old = each.history
            if edit.action == "forget":
                if each.id in edit.ids:
                    self.drop(each)
            elif edit.action == "undo" and edit.ids:
                each.history = old[:-1] if each is self.by_id.get(edit.id) else old
            elif edit.action == "undo":
                each.history = [(labels, by) for labels, by in old if by != edit.by]
            elif edit.action == "rename" or self.multi_label:
                each.history = [(renamed(labels), by) for labels, by in old]
            else:
                retired = old and old[-1][0] == (edit.name,)
                each.history = [] if retired else [one for one in old if one[0] != (edit.name,)]
            if old and not each.history:
                each.stamped = now
        if edit.action == "rename":
            self.renamed = {old: renamed([new])[0] for old, new in self.renamed.items()}
            self.renamed[edit.name] = edit.new_name
            self.renamed.pop(edit.new_name, None)

    def drop(self, example):
        self.kept.remove(example)
        if self.by_id.get(example.id) is example:
            del self.by_id[example.id]


def random_stream(rng, survivors, length):
    """Timed records, which `survivors` is told of too. The last one is an edit."""
    timed, labellers = [], ["ann", "bob", "cy", "di"]
    for now, ticket in enumerate(tickets(length, rng.randrange(1000)), 1000):
        survivors.take(now, None)
        id, by = rng.choice([*survivors.by_id] or [None]), rng.choice(labellers)
        present = sorted({n for e in survivors.kept if e.history for n in e.history[-1][0]})
        name, other = rng.choice(present or [None]), rng.choice(CLASSES)
        text, choice = f"{ticket.text} {now}", rng.random()
        record = Document(ticket.id, text, rng.choice([ticket.labels] * 3 + [None]), labelled_by=by)
        if id and choice < 0.25:
            labels = (other, "urgent") if survivors.multi_label else (other,)
            history = survivors.by_id[id].history
            if not history or survivors.renamed.get(other, other) not in history[-1][0]:
                record = Label(id, labels, labelled_by=by)
        elif id and choice < 0.28:
            record.id = id
        elif id and choice < 0.38:
            record = Edit(rng.choice(["undo", "undo", "forget"]), (id,), yes=True)
        elif choice < 0.39:
            record = Edit("undo", by=by, yes=True)
        elif choice < 0.41 and name not in (None, other, "urgent", *survivors.base_classes()):
            record = Edit("rename", name=name, new_name=other)
        elif choice < 0.42 and name not in (None, "urgent"):
            record = Edit("retire", name=name, yes=True)
        timed += [(now, None), (now, record)]
        survivors.take(now, record)
    # The rebuild under way ends, and then one more edit brings one that nothing follows.
    now += 20
    last = [Document("last", "text", ("billing",)), Edit("forget", ("last",), yes=True)]
    for record in last:
        survivors.take(now, record)
    return [*timed, (now, None), (now, None), *((now, record) for record in last), (now, None)]


@pytest.mark.parametrize("learner", [*NAMES, "default", "multi-label", "from saved models"])
@pytest.mark.parametrize("service", [True, False], ids=["service", "replay"])
def test_edits_leave_the_model_of_a_fresh_replay_of_the_survivors(
    tmp_path, monkeypatch, learner, service
):
    if learner == "from saved models":
        monkeypatch.setattr(rebuild, "_RECENT", 3)
        monkeypatch.setattr(rebuild, "_LONG", 6)
    rng, multi_label = random.Random(f"{learner} {service}"), learner == "multi-label"
    settings = ModelSettings((learner,) if learner in NAMES else (), multi_label)
    retention = None if learner == "from saved models" else rng.choice([RETENTION, None])
    survivors = Survivors(retention or 10**9, multi_label)
    timed, rules = random_stream(rng, survivors, 150), PipelineSettings(LabelSettings(retention))
    if service:
        script = Script([*timed, timed[-1]])
        while not script.journal or script.journal[-1] < len(script.timed):
            script.crash_in, script.crash_after_publishing = rng.randint(20, 60), rng.random() < 0.5
            checkpoints = CheckpointSettings(rng.choice([0.05, 1000]))
            try:
                script.run(tmp_path, rules, settings, checkpoints=checkpoints)
            except CrashError:
                continue
        script.crash_in = None
        script.run(tmp_path, rules, settings)
    else:
        cut = rng.randrange(100, 200)
        for part in (timed[:cut], timed[cut:]):
            Script(part).run(tmp_path, rules, settings, service=False)

    assert len(survivors.examples()) >= 10
    seen = scores if learner == "from saved models" else list
    fresh = fresh_replay(survivors.examples(), settings)
    assert seen(load_scorer(tmp_path).answer(PROBES)) == seen(fresh)


def test_the_old_model_answers_while_the_new_one_learns_and_catches_up(tmp_path, monkeypatch):
    first, meanwhile = tickets(200), tickets(100, seed=1, prefix="new")
    timed = [(100, each) for each in [*first, Edit("forget", ("t7",)), *meanwhile]]
    script, answered = Script([*timed, (200, None)], 10), threading.Event()
    teach, publish, script.patient = rebuild.Student.learn, script.publish, False

    def held_up(*arguments, **options):
        assert answered.wait(60)
        teach(*arguments, **options)

    def publish_and_release(batch, output):
        receipt = publish(batch, output)
        if len(script.predictions) == 300:
            answered.set()
        return receipt

    monkeypatch.setattr(rebuild.Student, "learn", held_up)
    script.publish = publish_and_release
    assert script.run(tmp_path).events["rebuilds"] == 1
    assert script.predictions[-1].model_version == 299
    assert load_scorer(tmp_path).answer(PROBES) == fresh_replay(first[:7] + first[8:] + meanwhile)


@pytest.mark.parametrize(
    ("large", "patience", "waits"), [(1, 3600, True), (1 << 40, 3600, False), (1, 0, False)]
)
def test_the_checkpoint_of_a_large_model_waits_for_a_rebuild_but_not_for_ever(
    tmp_path, monkeypatch, large, patience, waits
):
    monkeypatch.setattr(checkpointer, "_LARGE_MODEL", large)
    monkeypatch.setattr(checkpointer, "_LONGEST_DELAY", patience)
    always, new = CheckpointSettings(1e-9), iter(tickets(2, prefix="new"))
    Script(ticking(tickets(50))).run(tmp_path)
    with State(tmp_path, SMALL, service=True, checkpoints=always) as state:

        def learn_and_save():
            state.task.scorer.learn([next(new)], {})
            state.checkpoint_if_due()
            assert state.writer.finish() is None
            return load_scorer(tmp_path).model.version

        state.task.rebuilder.restart()
        assert learn_and_save() == (50 if waits else 51)
        state.task.rebuilder.run()
        state.task.rebuilder.restart()
        assert learn_and_save() == 51


def test_a_service_that_stops_after_an_edit_saves_the_rebuilt_model(tmp_path):
    examples = tickets(100)
    Script([*ticking(examples), (100, Edit("undo", ("t0",)))]).run(tmp_path)
    assert load_scorer(tmp_path).answer(PROBES) == fresh_replay(examples[1:])


def test_a_rebuild_under_way_at_a_stop_is_finished_after_the_restart(tmp_path):
    examples = tickets(100)
    typo = Document("t0", examples[0].text, ("typo",))
    records = [typo, *examples[1:], Label("t0", examples[0].labels)]
    script = Script([*((1, each) for each in records), (1, None)])
    assert script.run(tmp_path).status.model_version == 101
    script.timed.append((200, None))
    script.run(tmp_path)
    assert load_scorer(tmp_path).answer(PROBES) == fresh_replay(examples)


def test_examples_past_the_size_cap_are_taught_to_the_base_model(tmp_path):
    examples = [Document(e.id, e.text + " pad" * 2000, e.labels) for e in tickets(300)]
    rules = PipelineSettings(LabelSettings(keep_examples=1))
    Script(ticking(examples)).run(tmp_path, rules, service=False)
    found = describe(tmp_path)
    assert (found.examples + found.base_examples, 100 < found.examples < 130) == (300, True)

    KeptExamples(tmp_path).undo("t299")
    assert load_scorer(tmp_path).answer(PROBES) == fresh_replay(examples[:-1])


@pytest.mark.parametrize("learners", [(), tuple(NAMES)], ids=["default", "every learner"])
def test_the_base_model_follows_a_rename_even_in_the_middle_of_a_drift(tmp_path, learners):
    settings, examples = ModelSettings(learners), tickets(700)
    swap = {"billing": ("refund",), "refund": ("login",), "login": ("billing",)}
    for each in examples[500:]:
        each.labels = swap[each.labels[0]]
    rules = PipelineSettings(LabelSettings(retention=50))
    assert Script(ticking(examples)).run(tmp_path, rules, settings, service=False).drifts
    assert KeptExamples(tmp_path).rename_class("login", "access").in_base == 0

    for each in examples:
        each.labels = (each.labels[0].replace("login", "access"),)
    assert load_scorer(tmp_path).answer(PROBES) == fresh_replay(examples, settings)
    assert KeptExamples(tmp_path).rename_class("access", "refund").in_base > 100


def test_undoing_a_correction_brings_back_the_label_before_it(tmp_path):
    examples = tickets(100)
    Script(ticking([*examples, Label("t5", ("typo",))])).run(tmp_path, service=False)
    assert KeptExamples(tmp_path).undo("t5").examples == 1
    assert load_scorer(tmp_path).answer(PROBES) == fresh_replay(examples)


def test_a_shuffled_order_is_the_one_that_the_export_and_later_edits_keep(tmp_path):
    Script(ticking(tickets(200))).run(tmp_path, service=False)
    examples = KeptExamples(tmp_path)
    examples.rebuild(shuffle=3)
    order = [each["id"] for each in examples]
    examples.forget(order[10])
    exported = [Document(each["id"], each["text"], (each["label"],)) for each in examples]

    assert [each.id for each in exported] == order[:10] + order[11:]
    assert order != [each.id for each in tickets(200)]
    assert load_scorer(tmp_path).answer(PROBES) == fresh_replay(exported)


@pytest.mark.parametrize("service", [True, False], ids=["service", "replay"])
def test_noisy_labels_that_are_corrected_heal_with_no_command(corpora, service):
    shuffled = documents(corpora, "banking77")
    random.Random(0).shuffle(shuffled)
    base, noisy, test = shuffled[:6000], shuffled[6000:6300], shuffled[-3000:]
    wrong = [Document(a.id, a.text, b.labels) for a, b in zip(noisy, shuffled[6001:], strict=False)]
    bare = [Document(each.id, each.text) for each in test]

    def error(records):
        script = Script(ticking([*records, None, *bare]), 500)
        script.run(settings=ModelSettings(), service=service)
        pairs = zip(script.predictions[-len(test) :], test, strict=True)
        return sum((answer.label,) != truth.labels for answer, truth in pairs) / len(test)

    healed = error([*base, *wrong, *(Label(each.id, each.labels) for each in noisy)])
    never_wrong = error([*base, *noisy])
    print(f"healed {healed:.2%}, never wrong {never_wrong:.2%}")
    assert healed <= never_wrong + 0.01


@pytest.mark.parametrize("service", [True, False], ids=["service", "replay"])
@pytest.mark.parametrize("known", [[], ["login"]], ids=["all junk", "beside a real class"])
def test_a_thousand_junk_classes_once_corrected_leave_room_for_a_real_one(service, known):
    junk = [Document(f"j{n}", f"word{n}", (f"order-{n}",)) for n in range(1000 - len(known))]
    records = [*(Document(name, name, (name,)) for name in known), *junk]
    records += [Label(each.id, ("login",)) for each in junk]
    script = Script(
        [*((1, each) for each in [*records, Document("r", "refund", ("refund",))])], 500
    )
    script.timed += [(100, None), (200, None)]
    figures = script.run(settings=ModelSettings(("perceptron",)), service=service)

    assert (figures.rejections, script.model.examples) == ({}, {"login": 1000, "refund": 1})

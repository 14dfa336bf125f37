"""What must hold of every learner. One that is added to the table of names is tested here too."""

import gc
import json
import math
import random
import tracemalloc
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core.runtime import _nrt_python, rtsys

from streamclf.errors import ClassLimitError, SettingsError, StateError
from streamclf.learners import NAMES, learner_class
from streamclf.model.bounds import SOONEST
from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from tests.model.answers import all_of

SHORT_MEMORIES = (
    "knn:window=20",
    "knn:window=20,edited=true",
    "kernel-perceptron:budget=20",
    "tree:window=60,leaves=6",
    "naive-bayes:half-life=50",
    "dense-knn:window=20,k=5",
)
"""Settings under which a learner starts to let go of things within these short streams."""

TOPICS = ("billing", "refund", "login")


def models(specs, **given):
    """Each spec alone and the default ensemble, with one label and, if it can, with multi-label."""
    return [
        pytest.param(
            ModelSettings(learners=(spec,) if spec else (), multi_label=multi_label, **given),
            id=" ".join([spec or "default", *["multi-label"] * multi_label, *given]),
        )
        for spec in (*specs, None)
        for multi_label in (False, True)
        if not (spec and multi_label) or learner_class(spec).multi_label
    ]


every_learner = pytest.mark.parametrize("chosen", models(NAMES))
every_learner_under_pressure = pytest.mark.parametrize(
    "chosen",
    models(NAMES + SHORT_MEMORIES) + models(NAMES + SHORT_MEMORIES, max_terms=300, rehearsal=50),
)


def ticket(rng, topics, new_words=1):
    words = [f"{topic}{rng.randrange(3)}" for topic in topics for _ in range(4)]
    words += [f"common{rng.randrange(20)}" for _ in range(3)]
    words += [f"{rng.getrandbits(40):x}" for _ in range(new_words)]
    rng.shuffle(words)
    return Document(f"{rng.getrandbits(32):x}", " ".join(words), tuple(sorted(topics)))


def tickets(count, multi_label, topics=TOPICS, new_words=1, seed=0):
    rng = random.Random(seed)
    sizes = (0, 1, 1, 2) if multi_label else (1,)
    return [ticket(rng, rng.sample(topics, rng.choice(sizes)), new_words) for _ in range(count)]


def relabelled(document, labels):
    return msgspec.structs.replace(document, labels=labels)


def unlabelled(documents):
    return [relabelled(document, None) for document in documents]


class Step(NamedTuple):
    document: Document
    retracted: tuple[str, ...] | None = None


@cache
def eventful(multi_label):
    """Has unlabelled and empty documents, corrections, a run, a late class and a noisy drift."""
    rng, steps = random.Random(1), []
    rotated = dict(zip(TOPICS, TOPICS[1:] + TOPICS[:1], strict=True))
    start = tickets(160, multi_label) + tickets(30, multi_label, TOPICS[:2], seed=4)
    start[160:] = sorted(start[160:], key=lambda document: document.labels)
    for document in (
        start
        + tickets(190, multi_label, seed=5)
        + tickets(220, multi_label, (*TOPICS, "late"), seed=1)
    ):
        if len(steps) > 400:
            labels = sorted(rotated.get(name, name) for name in document.labels)
            labels = labels if rng.random() < 0.6 else [rng.choice(TOPICS)]
            document = relabelled(document, tuple(labels))
        chance, earlier = rng.random(), steps[-9].document if len(steps) > 9 else None
        if chance < 0.03 and earlier and earlier.labels is not None:
            steps.append(Step(relabelled(earlier, document.labels), earlier.labels))
        elif chance < 0.04:
            steps.append(Step(msgspec.structs.replace(document, text="")))
        else:
            steps.append(Step(relabelled(document, None) if chance < 0.15 else document))
    return steps


def answer(model, steps, batch=10_000):
    """All that the model says of each step."""
    said = []
    for start in range(0, len(steps), batch):
        documents, retracted = zip(*steps[start : start + batch], strict=True)
        corrections = {row: old for row, old in enumerate(retracted) if old is not None}
        answers = model.process(documents, corrections)
        drifts = map(dict(answers.drifts).get, range(len(documents)))
        columns = answers.predictions(), answers.chosen, drifts, *answers.by_learner.values()
        said += zip(*columns, strict=True)
    return said


@cache
def unbroken(chosen):
    return answer(Model(chosen), eventful(chosen.multi_label))


def stored(snapshot):
    """As it comes back from a file: arrays and JSON."""
    if isinstance(snapshot, Mapping):
        return {key: stored(value) for key, value in snapshot.items()}
    return snapshot if isinstance(snapshot, np.ndarray) else json.loads(json.dumps(snapshot))


def size(snapshot):
    if isinstance(snapshot, Mapping):
        return sum(map(size, snapshot.values()))
    return snapshot.nbytes if isinstance(snapshot, np.ndarray) else len(json.dumps(snapshot))


def error(model, documents):
    answers = model.process(documents).chosen
    return np.mean([one != other.labels for one, other in zip(answers, documents, strict=True)])


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_eventful_stream_brings_on_a_drift_and_pruning(multi_label):
    roomy, cramped = (
        Model(ModelSettings(multi_label=multi_label, max_terms=n)) for n in (10**6, 300)
    )
    for model in (roomy, cramped):
        assert any(drift for _, _, drift, *_ in answer(model, eventful(multi_label))[:-50])
    assert cramped.terms < roomy.terms / 3


@every_learner_under_pressure
def test_batch_size_changes_no_result(chosen):
    for batch in (1, 37):
        assert answer(Model(chosen), eventful(chosen.multi_label), batch) == unbroken(chosen)


@every_learner_under_pressure
def test_predicting_changes_nothing(chosen):
    steps = eventful(chosen.multi_label)
    labelled = [at for at, step in enumerate(steps) if step.document.labels is not None]
    said = answer(Model(chosen), [steps[at] for at in labelled])
    assert said == [unbroken(chosen)[at] for at in labelled]


@every_learner_under_pressure
def test_a_label_never_changes_its_own_prediction(chosen):
    steps = eventful(chosen.multi_label)
    twice = [each for step in steps for each in (Step(relabelled(step.document, None)), step)]
    predictions = [prediction for prediction, *_ in answer(Model(chosen), twice)]
    assert predictions[0::2] == predictions[1::2]


@every_learner_under_pressure
def test_restoring_again_and_again_is_the_same_as_never_stopping(chosen):
    steps, model, said = eventful(chosen.multi_label), Model(chosen), []
    cuts = [0, 1, 2, 37, 38, *range(100, len(steps), 45), len(steps)]
    for start, stop in pairwise(cuts):
        snapshot = model.snapshot()
        answer(model, steps[-5:])  # What the model does afterwards must not reach its snapshot.
        model = Model.restore(stored(snapshot))
        said += answer(model, steps[start:stop])
    assert said == unbroken(chosen)


@every_learner_under_pressure
def test_a_snapshot_is_the_same_however_late_it_is_read(chosen):
    steps, model, pairs = eventful(chosen.multi_label), Model(chosen), []
    for start in range(0, len(steps), 90):
        pairs.append((stored(model.snapshot()), model.snapshot()))
        answer(model, steps[start : start + 90], batch=30)
    for at_once, late in pairs:
        np.testing.assert_equal(stored(late), at_once)


@pytest.mark.parametrize("bounds", [{}, {"max_terms": 8000}, {"max_memory": 1}], ids=str)
def test_a_snapshot_is_read_on_another_thread_while_the_model_learns_on(bounds):
    model, documents = Model(ModelSettings(**bounds)), tickets(2400, False, new_words=5)
    with ThreadPoolExecutor(1) as thread:
        for first in range(0, len(documents), 200):
            at_once, meanwhile = stored(model.snapshot()), thread.submit(stored, model.snapshot())
            for start in range(first, first + 200, 8):
                model.process(documents[start : start + 8])
            np.testing.assert_equal(meanwhile.result(), at_once)


@settings(max_examples=8)
@given(multi_label=st.booleans(), cut=st.integers(0, 600), batch=st.integers(5, 300))
def test_all_learners_together_can_be_stopped_at_any_cut(multi_label, cut, batch):
    able = tuple(name for name in NAMES if learner_class(name).multi_label or not multi_label)
    chosen, steps = (
        ModelSettings(able, multi_label=multi_label, max_terms=300),
        eventful(multi_label),
    )
    model = Model(chosen)
    before = answer(model, steps[:cut], batch)
    after = answer(Model.restore(stored(model.snapshot())), steps[cut:], batch)
    assert before + after == unbroken(chosen)


@every_learner_under_pressure
def test_a_scoring_only_snapshot_answers_identically_and_cannot_learn(chosen):
    model, questions = Model(chosen), tickets(50, chosen.multi_label, seed=2)
    answer(model, eventful(chosen.multi_label)[:530])
    replica = Model.restore(stored(model.snapshot(scoring_only=True)))
    assert all_of(replica.process(asked := unlabelled(questions))) == all_of(model.process(asked))
    with pytest.raises(StateError, match="scoring only"):
        replica.process(questions)


@every_learner
def test_a_new_class_is_learned_late_and_the_older_ones_hold(chosen):
    model, multi_label, topics = Model(chosen), chosen.multi_label, (*TOPICS, "late")
    model.process(tickets(500, multi_label) + tickets(400, multi_label, topics, seed=1))
    rng = random.Random(2)
    for topic in topics:
        answers = model.process(unlabelled(ticket(rng, [topic]) for _ in range(40))).chosen
        assert answers.count((topic,)) >= 32, topic


@every_learner
def test_a_class_past_the_limit_is_refused_and_changes_nothing(chosen):
    model = Model(msgspec.structs.replace(chosen, max_classes=3))
    documents = tickets(40, chosen.multi_label)
    model.process(documents)
    before = model.process(unlabelled(documents))
    with pytest.raises(ClassLimitError, match="'fourth'"):
        model.process([*documents, Document("last", "text", ("fourth",))])
    assert all_of(model.process(unlabelled(documents))) == all_of(before)


@pytest.mark.parametrize("chosen", models(NAMES, max_terms=2000, drift=False, rehearsal=20))
def test_a_flood_of_new_words_neither_fills_memory_nor_pushes_out_the_useful(chosen):
    documents = tickets(8 * SOONEST, chosen.multi_label, new_words=12)
    bounded, roomy = Model(chosen), Model(msgspec.structs.replace(chosen, max_terms=10**6))
    for model in (bounded, roomy):
        model.process(documents[:-200])
    late = documents[-200:]
    assert error(bounded, late) <= error(roomy, late) + 0.05
    assert bounded.terms <= 2000 < roomy.terms / 5
    # The dearest term is one of the neural network's, at 260 bytes.
    # Dense learners hold no terms, but in the default ensemble a window of embeddings is filling.
    embeddings = 0 if chosen.learners else 300 * len(documents)
    assert size(bounded.snapshot()["learned"]) <= 300 * 2000 + embeddings


@pytest.mark.parametrize("chosen", models(NAMES, max_memory=1, rehearsal=0))
def test_pruning_for_memory_is_the_same_for_any_batch_and_cut(chosen):
    rng = random.Random(0)
    documents = tickets(3 * SOONEST, chosen.multi_label, new_words=200)
    steps = [Step(relabelled(document, (rng.choice(TOPICS),))) for document in documents]
    whole, broken = Model(chosen), Model(chosen)
    said = answer(broken, steps[:150], batch=13)
    broken = Model.restore(stored(broken.snapshot()))
    assert said + answer(broken, steps[150:], batch=13) == answer(whole, steps)
    assert broken.terms == whole.terms
    assert size(whole.snapshot(scoring_only=True)["learned"]) < 1.1 * 2**20


@pytest.mark.parametrize("spec", SHORT_MEMORIES)
def test_a_learner_stops_growing_when_no_new_words_come(spec):
    model = Model(ModelSettings((spec,), subwords=0, drift=False, rehearsal=20))
    rng, sizes = random.Random(0), []
    for seed in range(6):
        documents = tickets(400, multi_label=False, new_words=0, seed=seed)
        model.process([relabelled(document, (rng.choice(TOPICS),)) for document in documents])
        sizes.append(size(model.snapshot()["learned"]))
    assert max(sizes) < 1.25 * sizes[0]


@every_learner
def test_random_labels_stay_at_chance(chosen):
    rng = random.Random(0)
    documents = [relabelled(each, (rng.choice(TOPICS),)) for each in tickets(1000, False, seed=3)]
    # Chance is 2/3, give or take 0.015. With multi-label data there are more ways to be wrong.
    assert 0.62 < error(Model(chosen), documents) <= (1 if chosen.multi_label else 0.72)


@pytest.mark.parametrize("chosen", models(NAMES) + models(NAMES, weighting="counts"))
def test_empty_and_enormous_documents_get_finite_probabilities(chosen):
    texts = ["", "?!", "billing0 " * 100_000, " ".join(map(str, range(20_000)))]
    odd = [Document("odd", text, (topic,)) for topic in TOPICS[:2] for text in texts]
    model = Model(chosen)
    answers = model.process(odd + tickets(30, chosen.multi_label) + odd)
    assert answers.chosen[0] is None
    for prediction in answers.predictions():
        assert all(map(math.isfinite, [prediction.confidence, *prediction.scores.values()]))


@pytest.mark.parametrize("name", [name for name in NAMES if learner_class(name).multi_label])
def test_documents_with_no_class_mostly_get_an_empty_list(name):
    model = Model(ModelSettings((name,), multi_label=True))
    model.process(tickets(500, multi_label=True))
    rng = random.Random(1)
    assert model.process(unlabelled(ticket(rng, []) for _ in range(50))).chosen.count(()) >= 45


@pytest.mark.parametrize("name", [name for name in NAMES if not learner_class(name).multi_label])
def test_a_learner_that_cannot_do_multi_label_data_says_so_at_the_start(name):
    with pytest.raises(SettingsError, match=f"{name} cannot learn multi-label"):
        Model(ModelSettings((name,), multi_label=True))


@pytest.mark.parametrize("name", [name for name in NAMES if learner_class(name).multi_label])
def test_long_documents_among_a_thousand_multi_label_classes_ask_for_modest_room(name):
    model = Model(ModelSettings((name,), multi_label=True, subwords=0, drift=False))
    text = " ".join(map(str, range(500)))
    model.process([Document("", text, tuple(sorted(map(str, range(1000)))))])
    tracemalloc.start()
    model.process([Document("", text)] * 128)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500 * 2**20  # A cell for every term and class of every row would be gigabytes.


@every_learner
def test_kernels_let_go_of_every_array(chosen):
    """A `leaf` that got an array from a kernel would hold on to it for ever."""
    documents = tickets(200, chosen.multi_label)
    Model(chosen).process(documents)  # numba keeps no count until it has run.
    gc.collect()
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats()
        Model(chosen).process(documents)
        gc.collect()
        after = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert after.mi_free - before.mi_free == after.mi_alloc - before.mi_alloc > 0

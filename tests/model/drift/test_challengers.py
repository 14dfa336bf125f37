import io
import random
import tracemalloc

import pytest

from streamclf.model.model import Model
from streamclf.records import Document
from streamclf.settings import ModelSettings
from streamclf.state.formats import MODEL
from tests.synthetic import mistakes, topical


def eventful(place, topic):
    """A rotation, a slow regrouping, and a return."""
    if 1400 <= place < 3400 and random.Random(place).random() < (place - 1400) / 900:
        return topic // 4
    return (topic + (place >= 700)) % 4


@pytest.fixture(scope="module", params=[500_000, 600], ids=["roomy", "pruned"])
def unbroken(request):
    settings, stream = ModelSettings(max_terms=request.param), topical(4000, eventful)
    for document in stream[::7]:
        document.labels = None
    answers = Model(settings).process(stream)
    assert len(answers.drifts) >= 3
    return settings, stream, answers.predictions()


@pytest.mark.parametrize("size", [1, 45])
def test_batch_size_changes_nothing_through_drifts(unbroken, size):
    settings, stream, expected = unbroken
    model = Model(settings)
    batches = (stream[at : at + size] for at in range(0, len(stream), size))
    assert [each for batch in batches for each in model.process(batch).predictions()] == expected


def test_saving_and_loading_changes_nothing_through_drifts(unbroken):
    settings, stream, expected = unbroken
    model, predictions = Model(settings), []
    for at in range(0, len(stream), 170):
        predictions += model.process(stream[at : at + 170]).predictions()
        MODEL.write(model.snapshot(), file := io.BytesIO())
        model = Model.restore(MODEL.read(file, "the model"))
    assert predictions == expected


@pytest.mark.parametrize("seed", range(12))
def test_any_run_of_changes_is_weathered_alike_in_any_batches(seed):
    rng, targets = random.Random(seed), []
    while len(targets) < 6000:
        classes, noise = [rng.randrange(5) for _ in range(8)], rng.choice([0, 0, 0.2, 0.5, 1])
        targets += [(classes, noise)] * rng.choice([30, 150, 400, 900])
    stream = topical(
        6000,
        lambda at, topic: (
            rng.randrange(5) if rng.random() < targets[at][1] else targets[at][0][topic]
        ),
    )
    whole, pieces = (Model(ModelSettings(learners=("perceptron",))) for _ in range(2))
    batches = (pieces.process(stream[at : at + 77]) for at in range(0, len(stream), 77))
    assert [each for batch in batches for each in batch.chosen] == whole.process(stream).chosen


def errors_with_and_without(stream, since):
    runs = [Model(ModelSettings(drift=drift)).process(stream) for drift in (True, False)]
    assert runs[0].drifts
    return [mistakes(answers.chosen, stream)[since:].mean() for answers in runs]


def test_a_burst_of_bad_labels_does_not_cost_the_model():
    rng = random.Random(0)
    stream = topical(4000, lambda at, topic: rng.randrange(8) if 2000 <= at < 2100 else topic)
    adapted, unadapted = errors_with_and_without(stream, since=2100)
    assert adapted <= unadapted + 0.005


def test_classes_that_take_new_names_keep_what_was_learned_of_them():
    stream = topical(3000, lambda at, topic: f"new{topic}" if at >= 2000 else topic)
    adapted, unadapted = errors_with_and_without(stream, since=2000)
    assert adapted < 0.7 * unadapted


def test_a_change_in_two_classes_of_many_is_met():
    stream = topical(4000, lambda at, topic: 1 - topic if at >= 3000 and topic < 2 else topic)
    adapted, unadapted = errors_with_and_without(stream, since=3000)
    assert adapted < 0.9 * unadapted


def test_a_flip_on_an_easy_task_is_not_taken_for_complaints():
    stream = topical(1500, lambda at, topic: (topic + (at >= 1000)) % 2, topics=2, noise=0.1)
    adapted, _ = errors_with_and_without(stream, since=1000)
    assert adapted < 0.1


def test_the_backlog_keeps_no_text():
    tracemalloc.start()
    model = Model(ModelSettings(learners=("perceptron",)))
    for number in range(200):
        model.process([Document(str(number), "word " * 40_000 + str(number), (str(number % 2),))])
    snapshot = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, __file__)])
    tracemalloc.stop()
    assert sum(trace.size for trace in snapshot.traces) < 1 << 20  # The texts took 40 MB.


def test_multi_label_data_recover_too():
    stream = [
        Document(each.id, each.text, (*each.labels, "every"))
        for each in topical(3000, lambda at, topic: (topic + (at >= 2000)) % 4, topics=4)
    ]
    runs = (Model(ModelSettings(multi_label=True, drift=drift)) for drift in (True, False))
    adapted, unadapted = (mistakes(run.process(stream).chosen, stream)[2000:].sum() for run in runs)
    assert adapted < 0.7 * unadapted

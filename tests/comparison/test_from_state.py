"""A comparison on kept examples, whose labels the review gate chose."""

from operator import ne

import pytest

from streamclf.comparison.contenders import PRESENT, for_state
from streamclf.comparison.from_state import sample_of_state
from streamclf.comparison.ranking import rank
from streamclf.records import Document, Label
from streamclf.settings import LabelSettings, PipelineSettings, ReviewSettings
from streamclf.state import load_scorer
from tests.streams import Script, tickets, ticking, with_late_labels

STREAM = tickets(6000)
REVIEW = ReviewSettings(target_precision=0.9, audit_share=0.1)


def closed_loop(directory, is_labelled, labels=LabelSettings()):  # noqa: B008
    """Serve the stream, with each chosen label in the next batch. Returns the error rate."""
    truth = {each.id: each.labels for each in STREAM}
    script, answered = Script(ticking(Document(each.id, each.text) for each in STREAM), 100), []

    def label_the_last_batch(_):
        done, new = script.journal[-1] if script.journal else 0, script.predictions[len(answered) :]
        answered.extend(new)
        chosen = [each for each in new if is_labelled(each, truth[each.id])]
        time = script.timed[done][0]
        script.timed[done:done] = [(time, Label(each.id, truth[each.id])) for each in chosen]

    script.watch = label_the_last_batch
    script.run(directory, PipelineSettings(labels, REVIEW))
    return sum((each.label,) != truth[each.id] for each in script.predictions) / len(STREAM)


def compared(directory, weigh=lambda weights: weights):
    sample, weights = sample_of_state(directory, 20_000)
    contenders = for_state(load_scorer(directory).model, ["tree"], (), {})
    return rank(sample, contenders, 0, weights=weigh(weights))


@pytest.mark.parametrize(
    ("is_labelled", "labels"),
    [
        (lambda answer, _: answer.review, LabelSettings()),
        (lambda answer, truth: answer.review or (answer.label,) != truth, LabelSettings()),
        (lambda answer, _: answer.review, LabelSettings(assume_correct_after=300)),
    ],
    ids=["reviews", "reviews and complaints", "reviews and assumed answers"],
)
def test_the_weighted_error_is_that_of_the_whole_stream(tmp_path, is_labelled, labels):
    true_error, found = closed_loop(tmp_path, is_labelled, labels), compared(tmp_path)
    low, high = found.learners[PRESENT].error_interval
    assert low < true_error < high < true_error + 0.06
    assert compared(tmp_path, lambda it: dict.fromkeys(it, 1)).learners[PRESENT].error_rate > high
    assert found.pick == PRESENT


def test_where_every_answer_gets_a_label_each_counts_once(tmp_path):
    Script(ticking(with_late_labels(STREAM[:1500], 20))).run(tmp_path, PipelineSettings())
    found = compared(tmp_path)
    present, tree = found.learners[PRESENT], found.learners["tree"]
    (prompt := Script(ticking(STREAM[:1500]))).run()
    answers = [(each.label,) for each in prompt.predictions]
    assert present.errors == sum(map(ne, answers, (each.labels for each in STREAM)))
    assert (found.tested, present.error_rate) == (1500, present.errors / 1500)
    assert tree.change == pytest.approx(tree.error_rate - present.error_rate)
    assert 0 < tree.change_interval[0] < tree.change < tree.change_interval[1]

from itertools import pairwise

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamclf.errors import StateError
from streamclf.evaluation import Evaluation, EvaluationSettings, classes
from streamclf.evaluation.evaluation import FORMAT
from streamclf.records import Drift
from tests.evaluation.outcomes import (
    LEARNERS,
    Row,
    count_in,
    evaluated,
    noisy_rows,
    reviewed_only,
    unlabelled,
)

ROWS = noisy_rows(2600)
SPARSE = [*noisy_rows(3200), *reviewed_only(ROWS), *unlabelled(ROWS[:300], novelty=0.9)]
SETTINGS = EvaluationSettings(window=70)


@settings(max_examples=20)
@given(st.sets(st.integers(1, len(SPARSE) - 1), max_size=12))
def test_neither_batches_nor_saving_between_them_change_any_figure(cuts):
    edges = [0, *sorted(cuts), len(SPARSE)]
    evaluation = Evaluation(LEARNERS, SETTINGS)
    for start, stop in pairwise(edges):
        saved = count_in(evaluation, SPARSE[start:stop]).to_bytes()
        evaluation = Evaluation.from_bytes(saved, LEARNERS, SETTINGS)
    assert evaluation.figures() == evaluated(SPARSE, SETTINGS.window).figures()


def test_leaving_out_the_curves_changes_no_other_figure():
    evaluation = Evaluation(LEARNERS, SETTINGS)
    evaluation.draws_curves = False
    plain, drawn = count_in(evaluation, SPARSE).figures(), evaluated(SPARSE, 70).figures()
    assert (plain.curve, plain.traffic.curve) == (drawn.curve[-1:], drawn.traffic.curve[-1:])
    assert (plain.summary(), plain.error_message()) == (drawn.summary(), drawn.error_message())


def test_a_reading_does_not_change_as_counting_goes_on():
    evaluation = evaluated(ROWS)
    figures = evaluation.figures()
    before = msgspec.json.encode(figures)
    count_in(evaluation, ROWS).drifted(Drift(1, 0.1, 0.2), document=1, labelled=1)
    assert msgspec.json.encode(figures) == before


def test_a_learner_that_stays_after_an_adoption_keeps_its_figures_and_a_new_one_starts_empty():
    evaluation = evaluated(ROWS)
    evaluation.follow(["knn", "winnow"])
    learners = count_in(evaluation, ROWS[:5]).figures().learners
    assert {name: each.scored for name, each in learners.items()} == {"knn": 2605, "winnow": 0}


def test_what_is_saved_stops_growing():
    evaluation, sizes = Evaluation(LEARNERS, SETTINGS), []
    for _ in range(40):
        sizes.append(len(count_in(evaluation, ROWS).to_bytes()))
    assert max(sizes[10:]) < 1.05 * max(sizes[:10])


def test_labels_that_never_repeat_fill_the_tables_and_no_more():
    rows = [Row((f"t{n}",), (f"s{n}",)) for n in range(2 * classes.MAX_CLASSES)]
    evaluation = evaluated(rows)
    size = len(evaluation.to_bytes())
    count_in(evaluation, [Row((f"u{n}",), (f"v{n}",)) for n in range(20_000)])
    assert len(evaluation.figures().by_class.classes) == classes.MAX_CLASSES
    assert len(evaluation.to_bytes()) < 1.01 * size


def test_figures_saved_before_a_field_was_added_still_open():
    saved = msgspec.msgpack.decode(evaluated(ROWS).to_bytes())
    del saved["label_delay"]
    assert Evaluation.from_bytes(msgspec.msgpack.encode(saved), LEARNERS).documents == len(ROWS)


def test_figures_saved_before_the_estimate_keep_their_counts_and_start_estimating():
    evaluation = evaluated(ROWS)
    saved = msgspec.msgpack.decode(evaluation.to_bytes())
    del saved["traffic"]
    opened = Evaluation.from_bytes(msgspec.msgpack.encode(saved), LEARNERS)
    assert opened.figures().by_class == evaluation.figures().by_class
    assert opened.figures().traffic.estimated_error_rate is None
    assert count_in(opened, [Row(("a",), ("b",))]).figures().traffic.estimated_error_rate == 1


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (msgspec.msgpack.encode({"format": FORMAT + 1, "documents": "many"}), "newer"),
        (evaluated(ROWS).to_bytes()[:-9], "damaged"),
        (b"", "damaged"),
    ],
    ids=["newer", "cut short", "empty"],
)
def test_figures_that_cannot_be_read_are_refused_with_the_cause(saved, cause):
    with pytest.raises(StateError, match=cause):
        Evaluation.from_bytes(saved, LEARNERS)

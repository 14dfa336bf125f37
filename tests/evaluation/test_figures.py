import json
import random

import numpy as np
import pytest
from msgspec import UNSET
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from streamclf.evaluation import Evaluation
from streamclf.evaluation.figures import Confusion
from streamclf.records import Drift, Rejected
from tests.evaluation.outcomes import LEARNERS, Row, answered_of, evaluated, noisy_rows, outcomes_of

A, B, C = ("a",), ("b",), ("c",)


def test_an_empty_window_has_no_error_rather_than_zero():
    figures = Evaluation(LEARNERS).figures()
    assert {each.rolling_error for each in figures.predictors.values()} == {None}
    assert figures.summary()["error_rate"] is None
    assert figures.summary()["macro_f1"] is None


def test_a_null_prediction_is_an_error():
    figures = evaluated([Row(A, None), Row(A, A)]).figures()
    assert (figures.served.errors, figures.served.error_rate) == (1, 0.5)
    assert figures.by_class.confusions == [Confusion("a", None, 1)]


def test_the_rolling_error_forgets_and_the_total_does_not():
    figures = evaluated([Row(A, B)] * 30 + [Row(A, A)] * 15, window=20).figures()
    assert (figures.served.rolling_scored, figures.served.rolling_error) == (20, 0.25)
    assert figures.served.error_rate == 30 / 45
    assert figures.learners["knn"].errors == 0


def test_every_point_of_the_curves_is_the_error_up_to_there():
    rows = noisy_rows(5003)
    wrong = np.array([row.truth != row.served for row in rows])
    figures = evaluated(rows, window=100).figures()
    for curve in figures.curve, figures.recent_curve:
        assert len(curve) > 100
        assert curve[-1].labelled == 5003
        for point in curve:
            assert point.total["served"] == pytest.approx(wrong[: point.labelled].mean())
            assert point.rolling["served"] == pytest.approx(wrong[: point.labelled][-100:].mean())


def test_the_baselines_answer_before_they_see_the_label():
    baselines = evaluated([Row(truth, A) for truth in (A, A, B, B, B, A, B)]).figures().baselines
    assert baselines["previous-label"].errors == 4  # They answer: none a a b b b a
    assert baselines["majority-class"].errors == 5  # none a a a a b b


def test_class_figures_match_scikit_learn():
    rows = noisy_rows(2000)
    truths, served = [row.truth[0] for row in rows], [row.served[0] for row in rows]
    by_class = evaluated(rows).figures().by_class
    ours = sorted((c.name, c.precision, c.recall, c.f1, c.support) for c in by_class.classes)
    theirs = np.transpose(metrics.precision_recall_fscore_support(truths, served))
    assert np.array([row[1:] for row in ours]) == pytest.approx(theirs)
    assert by_class.macro_f1 == pytest.approx(metrics.f1_score(truths, served, average="macro"))
    matrix = metrics.confusion_matrix(truths, served)
    np.fill_diagonal(matrix, 0)
    assert by_class.confusions[0].count == matrix.max()
    for each in by_class.confusions:
        assert each.count == matrix["abcde".index(each.truth), "abcde".index(each.predicted)]


def test_multi_label_figures_match_scikit_learn():
    chance = random.Random(0)
    sets = [tuple(sorted(chance.sample("abcd", chance.randrange(4)))) for _ in range(2000)]
    truths, served = sets[::2], sets[1::2]
    figures = evaluated(list(map(Row, truths, served))).figures()
    matrices = [MultiLabelBinarizer().fit_transform(column) for column in (truths, served)]
    assert figures.by_class.micro_f1 == pytest.approx(metrics.f1_score(*matrices, average="micro"))
    assert figures.by_class.macro_f1 == pytest.approx(metrics.f1_score(*matrices, average="macro"))
    assert figures.served.error_rate == pytest.approx(1 - metrics.accuracy_score(*matrices))


def test_recent_class_figures_forget_an_old_weakness():
    figures = evaluated([Row(A, B)] * 50 + [Row(A, A)] * 50, window=10).figures()
    assert figures.by_class.classes[0].recall == 0.5
    assert figures.recent_by_class.classes[0].recall == 1


def test_the_calibration_error_is_the_mean_gap_over_ten_bins():
    rows = [Row(A, A, 1.0), Row(A, B, 0.9), Row(A, A, 0.25), Row(A, B, 0.21)]
    assert evaluated(rows).figures().calibration_error == pytest.approx((0.45 + 0.27) / 2)


def test_coverage_is_what_each_threshold_would_have_accepted():
    rows = noisy_rows(1000)
    coverage = evaluated(rows).figures().traffic.coverage
    assert coverage[-1].coverage == 1
    for point in coverage:
        accepted = [row.truth == row.served for row in rows if row.confidence >= point.threshold]
        assert (point.coverage, point.precision) == pytest.approx(
            (len(accepted) / 1000, np.mean(accepted))
        )


def test_precision_without_review_leaves_out_what_was_unsure():
    rows = [Row(A, A)] * 3 + [Row(A, B), Row(A, B, review=True)]
    figures = evaluated(rows).figures()
    assert (figures.automatic_share, figures.automatic_precision) == (0.8, 0.75)


def test_whoever_was_not_asked_is_not_scored():
    evaluation = Evaluation(LEARNERS)
    outcomes = outcomes_of([Row(A, UNSET, None), Row(B, C, None)], {"knn": [A, UNSET]}, [0, 0])
    evaluation.add(answered_of([]), outcomes)
    figures = evaluation.figures()
    assert (figures.labelled, figures.served.scored, figures.by_class.scored) == (2, 1, 1)
    assert (figures.learners["knn"].rolling_scored, figures.learners["knn"].errors) == (1, 0)
    assert figures.learners["perceptron"].rolling_error is None


@pytest.mark.parametrize("names", ["ab", "abcdefghijklmnop"])
def test_a_stream_sorted_by_class_gives_its_labels_away_and_a_shuffled_one_does_not(names):
    rows = noisy_rows(400, names)
    assert evaluated(sorted(rows)).figures().order_gives_labels_away
    assert not evaluated(rows).figures().order_gives_labels_away


def test_one_dominant_class_is_not_taken_for_a_sorted_stream():
    assert not evaluated([Row(A, A)] * 500 + [Row(B, A)]).figures().order_gives_labels_away


def test_label_delays_fall_in_the_bucket_that_ends_at_them():
    evaluation = Evaluation(LEARNERS)
    evaluation.delayed([-5, 1, 1.5, 1e9])
    delay = evaluation.figures().label_delay
    assert (delay.counts[:2], delay.counts[-1], delay.total) == ((2, 1), 1, 1e9 + 2.5)


def test_the_summary_and_the_messages_are_plain_json():
    evaluation = evaluated([Row(A, None), Row(A, A)])
    drift = evaluation.drifted(Drift(9, 0.1, 0.4), document=12, labelled=8)
    evaluation.rejected([Rejected("not_json", "", "")] * 2)
    evaluation.count("corrections", 3)
    figures = evaluation.figures()
    messages = [figures.summary(), figures.error_message(), drift.message()]
    summary, error, drifted = json.loads(json.dumps(messages, allow_nan=False))
    expected = {"documents": 2, "labelled": 2, "errors": 1, "rejected": 2, "corrections": 3}
    assert summary.items() >= expected.items()
    assert summary["learners"]["perceptron"]["error_rate"] == 0.5
    assert summary["drifts"][0]["document"] == drifted["document"] == 12
    assert error["learners"] == {"perceptron": 0.5, "knn": 0}

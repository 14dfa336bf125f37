from statistics import fmean

import numpy as np
import pytest
from scipy.optimize import minimize

from streamclf.evaluation import Evaluation, estimate
from tests.evaluation.outcomes import (
    LEARNERS,
    Row,
    count_in,
    evaluated,
    noisy_rows,
    reviewed_only,
    unlabelled,
)

A, B = ("a",), ("b",)


def error(rows):
    return fmean(row.truth != row.served for row in rows)


def test_with_every_label_the_estimate_is_the_error_at_every_point():
    rows = noisy_rows(2345)
    traffic = evaluated(rows).figures().traffic
    assert traffic.estimated_error_rate == pytest.approx(error(rows))
    assert len(traffic.curve) == 12
    for point in traffic.curve:
        assert point.estimated_error == pytest.approx(error(rows[: point.documents][-1000:]))


def test_labels_on_reviewed_documents_alone_skew_neither_the_estimate_nor_f1():
    rows = noisy_rows(20_000)
    truth, sampled = evaluated(rows).figures(), evaluated(reviewed_only(rows)).figures()
    assert sampled.served.error_rate > 2 * error(rows)
    assert sampled.traffic.estimated_error_rate == pytest.approx(error(rows), abs=0.015)
    assert sampled.by_class.macro_f1 == pytest.approx(truth.by_class.macro_f1, abs=0.025)
    assert sampled.recent_by_class.micro_f1 == pytest.approx(truth.by_class.micro_f1, abs=0.025)


def test_a_tenth_of_the_labels_shows_a_confident_model_going_wrong_within_a_window():
    evaluation = evaluated([Row(A, A, 0.99, labelled=n % 10 == 0) for n in range(10_000)])
    wrong = [Row(A, B if n % 20 < 10 else A, 0.99, labelled=n % 10 == 0) for n in range(1000)]
    assert evaluation.figures().traffic.now.estimated_error < 0.02
    assert count_in(evaluation, wrong).figures().traffic.now.estimated_error > 0.3


def test_novel_documents_count_as_errors_until_labels_show_that_they_are_none():
    rows = [Row(A, A, 0.999, novelty=n % 2 or n % 10 < 3) for n in range(1000)]
    blind = evaluated(unlabelled(rows)).figures().traffic
    assert 0.35 < blind.now.estimated_error < 0.55
    assert 0.25 < blind.estimated_error_rate < 0.55
    sampled = [row._replace(labelled=n % 11 == 0) for n, row in enumerate(rows)]
    assert evaluated(sampled).figures().traffic.now.estimated_error < 0.02


def test_what_is_novel_to_an_untaught_model_is_no_change_in_the_input():
    rows = unlabelled([Row(A, None, 0.0)] * 500, novelty=1.0)
    assert count_in(Evaluation(LEARNERS), rows, version=0).figures().traffic.excess_novel_share == 0


def test_a_process_without_labels_is_calibrated_by_those_that_its_model_had():
    evaluation = Evaluation(LEARNERS)
    evaluation.inherit([(0.9, 2000, 600)])
    traffic = count_in(evaluation, unlabelled([Row(A, A, 0.9)] * 100)).figures().traffic
    assert traffic.now.estimated_error == pytest.approx(0.3, abs=0.02)
    assert traffic.documents_since_label is None


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_the_fit_is_the_optimum_that_a_general_solver_finds(rate):
    labels = np.random.default_rng(0).integers(0, 200, (2, len(estimate.THRESHOLDS))) * 1.0

    def loss(weights):
        odds = estimate._FEATURES @ weights
        prior = estimate._PRIOR_PRECISION @ (weights - estimate._PRIOR) ** 2 / 2
        return labels.ravel() @ (np.logaddexp(0, odds) - rate * odds) + prior

    odds = estimate._FEATURES[labels.shape[1] :] @ minimize(loss, estimate._PRIOR).x
    found = estimate.error_rates(*(np.array([each, rate * each]) for each in labels))
    assert found == pytest.approx(1 / (1 + np.exp(-odds)), abs=1e-3)


def test_novel_documents_count_against_their_own_confidence():
    usual = [Row(A, B if n % 100 == 0 else A, 0.99) for n in range(8000)]
    alien = unlabelled([Row(B, A, 0.4, review=True)] * 1000, novelty=1.0)
    traffic = evaluated(usual + unlabelled(usual[:5000]) + alien).figures().traffic
    shares = {each.precision: each.coverage for each in traffic.routable}
    assert shares[0.95] == shares[0.98] == pytest.approx(13 / 14)


def test_the_routable_share_of_a_live_stream_is_that_of_its_recent_traffic():
    evaluation = evaluated([Row(A, A, 0.99)] * 12_000 + [Row(A, B, 0.99), Row(A, A, 0.99)] * 500)
    assert evaluation.figures().traffic.routable[1].coverage == 1
    evaluation.is_live = True
    assert evaluation.figures().traffic.routable[1].coverage == 0


def test_a_class_under_check_counts_for_its_own_unlabelled_answers_and_no_others():
    def traffic(count, **of_b):
        changed = Row(A, B, 0.999, chance=0.02, labelled=False)._replace(**of_b)
        return [changed, *unlabelled([Row(A, A, 0.999, chance=0.02)] * 4)] * count

    rows = traffic(50) + traffic(1, labelled=True, audit=True)
    rows += traffic(149, labelled=True, check=True, chance=1.0)
    figures = evaluated(rows).figures()
    assert figures.traffic.now.estimated_error == pytest.approx(error(rows), abs=0.03)
    assert figures.automatic_precision == pytest.approx(800 / 850, abs=0.04)
    later = evaluated(rows + unlabelled([Row(A, A, 0.999)] * 2000)).figures().traffic
    assert later.estimated_error_rate == pytest.approx(200 / 3000, abs=0.03)
    assert later.now.estimated_error < 0.04


def test_a_class_with_few_labels_and_many_answers_has_no_figures():
    rows = [Row(A, A)] * 50 + [Row(B, A, review=True)] + unlabelled([Row(B, B)] * 40)
    shown = {each.name: each.f1 for each in evaluated(rows).figures().by_class.classes}
    assert shown == {"a": pytest.approx(0.99, abs=0.03), "b": None}

import re
from pathlib import Path

import pytest

from streamclf.evaluation import Evaluation, ModelStatus
from streamclf.records import Rejected
from tests.evaluation.outcomes import LEARNERS, Row, evaluated, noisy_rows
from tests.monitor.scraping import AWKWARD_NAMES, fetch, promtool, scrape


def names(samples):
    return {key if isinstance(key, str) else key[0] for key in samples}


def test_counters_start_at_zero_and_an_empty_window_has_no_error(status, url):
    status.update(Evaluation(LEARNERS).figures())
    samples = scrape(url)
    for counter in ("documents", "scored", "misclassified", "drifts", "expired_documents"):
        assert samples[f"streamclf_{counter}_total"] == 0
    assert samples["streamclf_rejected_total", "not_json"] == 0
    assert samples["streamclf_rolling_samples", "served"] == 0
    assert not [name for name in names(samples) if name.endswith("_ratio")]


def test_a_standby_exports_no_counts_that_would_leap_when_it_takes_over(url):
    exported = names(scrape(url))
    assert "streamclf_build_info" in exported
    assert "streamclf_documents_total" not in exported


def test_a_process_that_only_learns_leaves_the_documents_to_its_scorers(status, url):
    status.answering = False
    status.update(evaluated(noisy_rows(10)).figures())
    samples = scrape(url)
    assert (samples["streamclf_documents_total"], samples["streamclf_labelled_total"]) == (0, 10)


def test_the_metrics_are_the_figures(status, url):
    evaluation = evaluated([Row(("a",), ("a",))] * 3 + [Row(("a",), ("b",), 0.3, review=True)])
    evaluation.rejected([Rejected("too_large", "", "")])
    evaluation.delayed([30])
    status.update(evaluation.figures(ModelStatus(weights={"knn": 0.75}, checkpoint_time=1e9)))
    status.lag({"tickets.documents": 7})
    status.latency([0.04, 0.2])
    expected = {
        "streamclf_documents_total": 4,
        "streamclf_misclassified_total": 1,
        ("streamclf_rolling_error_ratio", "served"): 0.25,
        ("streamclf_rolling_error_ratio", "knn"): 0,
        ("streamclf_rolling_error_ratio", "majority-class"): 0.25,
        ("streamclf_learner_weight", "knn"): 0.75,
        ("streamclf_class_recall_ratio", "a"): 0.75,
        ("streamclf_class_precision_ratio", "b"): 0,
        "streamclf_review_ratio": 0.25,
        "streamclf_estimated_error_ratio": 0.25,
        "streamclf_novel_ratio": 0,
        "streamclf_documents_since_label": 0,
        ("streamclf_predicted_class_ratio", "a"): 0.75,
        "streamclf_automatic_precision_ratio": 1,
        "streamclf_unknown_words_ratio": 0.25,
        "streamclf_confidence_ratio_sum": 3,
        ("streamclf_rejected_total", "too_large"): 1,
        ("streamclf_consumer_lag_records", "tickets.documents"): 7,
        ("streamclf_latency_seconds_bucket", "0.05"): 1,
        ("streamclf_latency_seconds_bucket", "0.25"): 2,
        ("streamclf_label_delay_seconds_bucket", "10.0"): 0,
        ("streamclf_label_delay_seconds_bucket", "60.0"): 1,
        "streamclf_last_checkpoint_timestamp_seconds": 1e9,
    }
    samples = scrape(url)
    assert {key: samples[key] for key in expected} == pytest.approx(expected)


def test_500_classes_give_fewer_than_500_series_and_the_commonest_are_kept(status, url):
    rows = noisy_rows(4000, [f"class {number}" for number in range(500)])
    figures = evaluated(rows + [Row(("common",), ("common",))] * 100).figures()
    assert len(figures.recent_by_class.classes) >= 500
    status.update(figures)
    samples = scrape(url)
    assert len(samples) < 500
    assert samples["streamclf_class_samples", "common"] == 100


def test_awkward_class_names_come_back_whole_and_promtool_finds_no_fault(status, url):
    status.update(evaluated(noisy_rows(200, AWKWARD_NAMES)).figures())
    samples = scrape(url)
    for name in AWKWARD_NAMES:
        assert samples["streamclf_class_samples", name] > 0
    promtool("check", "metrics", input=fetch(f"{url}metrics")[1])


def test_the_docs_name_every_metric(url, status):
    status.update(Evaluation(LEARNERS).figures())
    docs = (Path(__file__).parents[2] / "docs" / "reference" / "metrics.md").read_text()
    exported = re.findall(r"^# TYPE streamclf_(\w+)", fetch(f"{url}metrics")[1], re.MULTILINE)
    assert len(exported) > 30
    assert [name for name in exported if f"`{name}`" not in docs] == []

"""Reviewed documents, their labels and the teacher's budget, through kill -9."""

import json
from collections import Counter

import pytest

from tests.kafka.deployment import LIGHT, labels_of, messages
from tests.kafka.load import Load, key_and_headers
from tests.kafka.test_chaos import kill_repeatedly
from tests.teaching.stand_in import StandIn


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.on_demand)])
def test_with_a_bad_teacher_kills_route_and_learn_once_within_the_budget(deployment, kills):
    """People label every second document meanwhile, and all of them once the budget is spent."""
    names, budget = sorted({each["label"] for each in messages(3000)}), 6 * kills
    (listed := deployment.folder / "classes.txt").write_text("\n".join(names))
    classes = [f"to.{name}" for name in names]
    deployment.create("documents", "labels", "review", *classes, partitions=3)
    flags = *LIGHT, "--route", deployment.topic("to.{label}"), "--keep-key", "--copy-headers"
    flags += "--review-topic", deployment.topic("review"), "--route-reviewed"
    flags += "--classes", listed, "--teacher-budget", f"{budget}/h"
    load = Load(deployment, label_every=2)

    def answer(text):
        return next((each["label"] for each in load.documents if each["text"] == text), "")

    with StandIn(answer, delay=0.2, failing=0.15, nonsense=0.15) as teacher:
        with load:
            survivor = kill_repeatedly(deployment, kills, (*flags, *teacher.flags), seed=3)
        survivor.wait_until(lambda: survivor.metric("teacher_budget_left") == 0, "a spent budget")
        deployment.send("labels", labels_of(load.documents))
        truth = {each["id"]: each for each in load.documents}
        survivor.reaches("model_version", len(truth))
        assert survivor.metric("teacher_requests_total") < len(teacher.asked) <= budget

    routed = deployment.records_in(classes, len(truth))
    answers = [json.loads(each.value) for each in routed]
    assert Counter(each["id"] for each in answers) == Counter(truth.keys())
    reviewed = Counter(each["id"] for each in deployment.read("review"))
    assert reviewed == Counter(each["id"] for each in answers if "decided_by" in each)
    for record, given in zip(routed, answers, strict=True):
        assert record.topic == deployment.topic(f"to.{given['label']}")
        assert {"key": record.key, "headers": record.headers} == key_and_headers(given)
        if given["id"] in reviewed:
            assert given["document"] | {"label": given["label"]} == truth[given["id"]]

    deciders = Counter(each.get("decided_by") for each in answers)
    assert 0 < deciders["(teacher)"] == survivor.metric("automatic_labels_total")
    assert survivor.metric("corrections_total") == survivor.metric("rejected_total") == 0
    assert survivor.metric("model_version") == len(truth)
    print(f"Decided by {dict(deciders)}, with {len(teacher.asked)} requests of {budget}")

"""Through kill -9, each reviewed document reaches one class's topic once."""

import json
from collections import Counter

import pytest

from tests.kafka.deployment import LIGHT, messages
from tests.kafka.load import Load, key_and_headers
from tests.kafka.test_chaos import kill_repeatedly


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.on_demand)])
def test_through_kills_each_reviewed_document_is_routed_once(deployment, kills):
    classes = [f"to.{name}" for name in {each["label"] for each in messages(1000)}]
    deployment.create("documents", "labels", "review", *classes, partitions=3)
    flags = *LIGHT, "--route", deployment.topic("to.{label}"), "--keep-key", "--copy-headers"
    flags += "--review-topic", deployment.topic("review"), "--route-reviewed"
    with Load(deployment) as load:
        survivor = kill_repeatedly(deployment, kills, flags, seed=3)
    truth = {each["id"]: each for each in load.documents}
    survivor.reaches("model_version", len(truth))

    routed = deployment.records_in(classes, len(truth))
    answers = [json.loads(each.value) for each in routed]
    assert Counter(each["id"] for each in answers) == Counter(truth.keys())
    reviewed = Counter(each["id"] for each in deployment.read("review"))
    assert reviewed == Counter(each["id"] for each in answers if "decided_by" in each)
    assert reviewed
    for record, answer in zip(routed, answers, strict=True):
        assert record.topic == deployment.topic(f"to.{answer['label']}")
        assert {"key": record.key, "headers": record.headers} == key_and_headers(answer)
        if answer["id"] in reviewed:
            assert answer["document"] | {"label": answer["label"]} == truth[answer["id"]]
    print(f"{len(truth)} documents, {len(reviewed)} of them reviewed")

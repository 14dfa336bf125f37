"""Routing and pass-through, and the recipe in docs/reference/pipelines.md."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf_connectors.kafka.writing.routing import topic_of_class, topics_of_classes
from tests.kafka.deployment import LIGHT, messages

DOCS = Path(__file__).parents[3] / "docs" / "reference" / "pipelines.md"


@pytest.mark.parametrize(
    ("template", "name", "topic"),
    [
        ("t.{label}", "card arrival/2", "t.card_arrival_2"),
        ("t.{label}", "账单", "t.u8d26u5355"),
        ("t.{label}", "x" * 248, None),
        ("{label}", "..", None),
        ("{label}", "__consumer_offsets", None),
    ],
)
def test_a_class_gives_a_legal_topic_or_none(template, name, topic):
    assert topic_of_class(template, name) == topic


@given(st.sets(st.text("+_ 账", max_size=2) | st.sampled_from(["u002b", "u8d26"])))
def test_no_two_classes_get_one_topic(names):
    topics = [each for each in topics_of_classes("t.{label}", names).values() if each]
    assert len(topics) == len(set(topics))


def test_classes_that_would_share_a_topic_are_each_given_their_own(deployment):
    deployment.create("documents", "labels", "C__", "Cu002bu002b")
    texts = {"C++": "template segfault", "C##": "linq nuget"}
    deployment.send("labels", [{"text": text, "label": name} for name, text in texts.items()] * 20)
    service = deployment.run(*LIGHT, "--route", deployment.topic("{label}"), forked=True)
    service.reaches("model_version", 40)
    for text in texts.values():
        deployment.send("documents", [{"text": text}])
    service.says(f"would share {deployment.topic('C__')} with it")
    assert f"Create {deployment.topic('Cu0023u0023')}" in service.log
    assert [each["label"] for each in deployment.read("predictions", 1)] == ["C##"]
    assert [each["label"] for each in deployment.read("Cu002bu002b", 1)] == ["C++"]
    assert not deployment.records("C__")


def test_the_recipe_routes_each_ticket_of_a_change_feed_once_and_rejects_nothing(deployment):
    recipe = re.search(r"```sh\n(.*?)```", DOCS.read_text(), re.DOTALL)[1].replace("\\\n", "")
    words = shlex.split(recipe.partition("--state state")[2])
    flags = [deployment.topic(word) if "tickets" in word else word for word in words]
    tickets = messages(1000)
    outputs = ["tickets.review", *{f"tickets.{each['label']}" for each in tickets}]
    deployment.create("shop.tickets", *outputs)
    producer, created = deployment.producer(), {}
    for number, ticket in enumerate(tickets):
        row = {"id": number, "body": ticket["text"], "team": None}
        created[str(number)] = {"op": "c", "before": None, "after": row}
        unchanged = {"body": "__debezium_unavailable_value"} if number % 2 else {}
        changes = [
            created[str(number)],
            {"op": "u", "before": row, "after": row},
            {"op": "u", "before": row, "after": row | {"team": ticket["label"]} | unchanged},
            {"op": "d", "before": row, "after": None},
        ]
        key, headers = b'{"id":%d}' % number, [("traceparent", b"%d" % number)]
        for value in [*(json.dumps(each).encode() for each in changes), None]:
            producer.send(deployment.topic("shop.tickets"), value, key, headers)
    producer.flush()
    service = deployment.run(*LIGHT, *flags, forked=True).reaches("tombstones_total", 1000)

    service.reaches("scored_total", 1000).reaches("filtered_total", 2000)
    assert service.metric("rejected_total") == service.metric("unrouted_total") == 0
    assert service.metric("replaced_documents_total") == service.metric("direct_labels_total") == 0
    found = deployment.records_in(outputs, 1000)
    assert Counter(json.loads(each.value)["id"] for each in found) == Counter(created.keys())
    assert len({each.topic for each in found}) > 2
    for record in found:
        answer = json.loads(record.value)
        team = "review" if answer["review"] else answer["label"]
        assert record.topic == deployment.topic(f"tickets.{team}")
        assert answer["document"] == created[answer["id"]]
        assert json.loads(record.key) == {"id": int(answer["id"])}
        assert record.headers == [("traceparent", answer["id"].encode())]

    deployment.send("labels", [{"id": "0", "label": "another"}, {"id": "1", "forget": True}])
    service.reaches("corrections_total", 1).reaches("forgotten_documents_total", 1)


def test_what_has_no_topic_or_does_not_fit_goes_to_the_predictions_topic(deployment):
    classes = ["small", "documents", "journal", "model", "absent"]
    deployment.create("documents", "labels", "model")
    deployment.create("small", configs={"max.message.bytes": "2000"})
    deployment.create("predictions", configs={"max.message.bytes": "20000"})
    deployment.send("labels", [{"text": f"{name} " * 5, "label": name} for name in classes * 20])
    flags = "--route", deployment.topic("{label}"), "--include-document", "--keep-key"
    service = deployment.run(*LIGHT, *flags, "--copy-headers", forked=True)
    service.reaches("model_version", 100)
    deployment.send("documents", [{"id": name, "text": f"{name} " * 5} for name in classes])
    for id, size in {"large": 5000, "huge": 50_000}.items():
        deployment.send(
            "documents", [{"id": id, "text": "small " * 5, "pad": "x" * size}], key=b"k"
        )
    deployment.send("documents", [{"id": "key", "text": "small " * 5}], key=b"k" * 50_000)
    deployment.send("documents", [b'\xef\xbb\xbf{"id": "odd", "text": "small small", "n": NaN}'])
    deployment.send("documents", [b"?"], key=b"\xff", headers=[("trace", b"7"), ("cause", b"x")])

    service.reaches("unrouted_total", 4, cause="no_topic")
    service.reaches("unrouted_total", 3, cause="too_large")
    small, odd = deployment.read("small", 2)
    assert (small["id"], odd["document"]["n"]) == ("small", None)
    *homeless, large, huge, key = deployment.records("predictions", 7)
    assert [json.loads(each.value)["label"] for each in homeless] == classes[1:]
    assert len(json.loads(large.value)["document"]["pad"]) == 5000
    assert (huge.key, key.key) == (b"k", b"key")
    assert "document" not in json.loads(huge.value)
    assert huge.headers == [("origin", f"{deployment.topic('documents')}/0/6".encode())]
    assert deployment.topic("absent") not in deployment.admin.list_topics()
    assert not deployment.records("model")
    [rejected] = deployment.records("rejected", 1)
    kept = {"original_key": b"\xff", "trace": b"7", "original_cause": b"x", "reason": b"not_json"}
    assert kept.items() <= dict(rejected.headers).items()

    deployment.create("absent")

    def is_used():
        deployment.send("documents", [{"text": "absent " * 5}])
        return deployment.records("absent")

    service.wait_until(is_used, "the new topic to be used")

"""--route-reviewed on a real broker. A model that has learned little marks every answer."""

import json

import pytest

from streamclf.errors import SettingsError
from streamclf_connectors.kafka.settings import OutputSettings
from tests.kafka.deployment import LIGHT
from tests.kafka.load import key_and_headers
from tests.state.test_erasure import contents_of

TOPICS = "to.billing", "to.bug", "to.fault", "predictions"


@pytest.fixture
def routing(deployment):
    """The flags that route, with their topics."""
    deployment.create("documents", "labels", "review", *TOPICS)
    route, review = deployment.topic("to.{label}"), deployment.topic("review")
    return *LIGHT, "--route", route, "--review-topic", review


def ticket(id, **more):
    return {"id": id, "text": f"the ticket about {id}", "customer": f"customer-{id}"} | more


def send_tickets(deployment, *tickets):
    deployment.send("documents", tickets, details_of=key_and_headers)


def final_answers(deployment, at_least):
    """The id, topic and labeller of each record outside the review topic."""
    found = []
    for record in deployment.records_in(TOPICS, at_least):
        answer = json.loads(record.value)
        assert {"key": record.key, "headers": record.headers} == key_and_headers(answer)
        assert ticket(answer["id"]).items() <= answer["document"].items()
        assert answer["review"] is False
        role = record.topic.removeprefix(f"{deployment.name}.")
        found.append((answer["id"], role, answer["decided_by"]))
    return sorted(found)


def test_only_the_first_label_routes_a_reviewed_document(deployment, routing, streamclf):
    service = deployment.run(*routing, "--route-reviewed", forked=True).ready()
    deployment.send("labels", [{"id": "early", "label": "bug", "labelled_by": "bo"}])
    late = ["corrected", "undone", "edited", "homeless", "renamed", "forgotten"]
    send_tickets(deployment, ticket("early"), ticket("own", label="bug"), *map(ticket, late))
    assert len(deployment.read("review", 8)) == 8
    labels = [
        {"id": "corrected", "label": "billing", "labelled_by": "ana"},
        {"id": "corrected", "label": "bug", "labelled_by": "bo"},
        {"id": "undone", "label": "billing"},
        {"id": "undone", "retract": True},
        {"id": "undone", "label": "bug"},
        {"id": "edited", "label": "billing", "text": "the ticket about edited, and more"},
        {"id": "homeless", "label": "other"},
        {"id": "forgotten", "forget": True},
        {"id": "forgotten", "label": "billing"},
    ]
    deployment.send("labels", labels)
    service.reaches("forgotten_documents_total", 1)
    streamclf("classes", "rename", "bug", "fault", *deployment.options)
    deployment.send("labels", [{"id": "renamed", "label": "bug"}])

    assert final_answers(deployment, 7) == [
        ("corrected", "to.billing", "ana"),
        ("early", "to.bug", "bo"),
        ("edited", "to.billing", "(unnamed)"),
        ("homeless", "predictions", "(unnamed)"),
        ("own", "to.bug", "(unnamed)"),
        ("renamed", "to.fault", "(unnamed)"),
        ("undone", "to.billing", "(unnamed)"),
    ]
    send_tickets(deployment, ticket("waiting"))
    service.reaches("documents_total", 9).stop()
    saved = b"".join(contents_of(deployment.state).values())
    assert b"customer-waiting" in saved
    assert b"customer-forgotten" not in saved
    assert b"customer-corrected" not in saved


def test_recovery_follows_the_flag_that_each_batch_ran_under(deployment, routing):
    def run(*flags):
        return deployment.run(*routing, *flags, "--checkpoint-every", "1h", forked=True).ready()

    def label(*ids):
        deployment.send("labels", [{"id": id, "label": "bug"} for id in ids])

    service = run("--route-reviewed")
    send_tickets(deployment, *map(ticket, ["before", "between", "after"]))
    label("before")
    service.reaches("scored_total", 1).reaches("documents_total", 3).kill()

    service = run()
    assert "Recovered" in service.log
    send_tickets(deployment, ticket("unkept"))
    label("between")
    service.reaches("scored_total", 2).reaches("documents_total", 4).kill()

    service = run("--route-reviewed")
    label("before", "between", "unkept", "after")
    service.reaches("scored_total", 4)
    assert [id for id, *_ in final_answers(deployment, 2)] == ["after", "before"]


def test_a_document_with_several_classes_goes_to_the_topic_of_the_first(deployment, routing):
    deployment.run(*routing, "--route-reviewed", "--multi-label", forked=True).ready()
    send_tickets(deployment, ticket("both"), ticket("none"))
    deployment.read("review", 2)
    labels = {"both": ["bug", "billing"], "none": []}
    deployment.send("labels", [{"id": id, "label": names} for id, names in labels.items()])
    routed = [(id, role) for id, role, _ in final_answers(deployment, 2)]
    assert routed == [("both", "to.billing"), ("none", "predictions")]
    assert deployment.read("to.billing")[0]["labels"] == ["billing", "bug"]


def test_a_learner_and_a_scorer_refuse_the_flag(deployment, routing):
    flags = *routing[len(LIGHT) :], "--route-reviewed"
    learner = deployment.run(*flags, "--learn-only", forked=True)
    assert "cannot work with scorers" in learner.exits(2)
    assert "cannot work with scorers" in deployment.start("score", *flags, forked=True).exits(2)


def test_the_flag_needs_both_kinds_of_topic():
    with pytest.raises(SettingsError, match="needs --route and --review-topic"):
        OutputSettings(route="to.{label}", route_reviewed=True)

"""The API of `run` and `score`, and a state that moves on from `serve`, on a real broker."""

import pytest

from streamclf import KeptExamples
from tests.http.clients import Client
from tests.kafka.deployment import LIGHT, Deployment, labels_of, messages, unlabelled, write_corpus

TICKETS = messages(1000)[:400]


def test_a_state_moves_from_replay_to_serve_and_after_a_kill_on_to_run(
    served, deployment, streamclf, tmp_path
):
    archive = write_corpus(tmp_path / "archive.jsonl", TICKETS[:100])
    streamclf("replay", archive, "--state", served.state, *LIGHT)
    served.start("--checkpoint-every", "1h").post("/documents", unlabelled(TICKETS[100:]))
    served.post("/labels", labels_of(TICKETS[100:200]))
    served.process.kill()

    service = deployment.run(*served.flags, forked=True).ready()
    assert served.version() == 200
    assert "POST /labels" in served.post("/documents", TICKETS[0], 404)["error"]
    deployment.send("labels", labels_of(TICKETS[200:300]))
    served.post("/labels", labels_of(TICKETS[300:]))
    assert len(deployment.read("labels")) == 200
    service.wait_until(lambda: served.version() == 400, "the labels")
    service.stop()
    assert sorted(each["id"] for each in KeptExamples(served.state)) == sorted(
        each["id"] for each in TICKETS
    )
    assert "belongs to a deployment on Kafka" in served.launch().exits(1)


def test_run_writes_a_request_with_a_key_once_even_across_a_kill(deployment):
    api, id = Client(), TICKETS[0]["id"]
    deployment.create("documents", "labels", partitions=3)
    service = deployment.run(*LIGHT, *api.flags, forked=True).ready()
    api.post("/labels", [TICKETS[0], {"id": id, "label": "second"}, {"id": id, "label": "third"}])
    body, keyed = [{"id": id, "retract": True}, *TICKETS[1:10]], {"Idempotency-Key": "one"}
    for _ in range(2):
        for _ in range(2):
            assert len(api.post("/labels", body, headers=keyed)) == 10
        service.kill()
        service = deployment.run(*LIGHT, *api.flags, forked=True).ready()
    api.post("/labels", TICKETS[10], headers=keyed)
    assert len(deployment.read("labels", 14)) == 14
    service.wait_until(lambda: service.metric("rebuilds_total"), "the rebuilt model")
    service.reaches("model_version", 11).stop()
    assert {each["id"]: each["label"] for each in KeptExamples(deployment.state)}[id] == "second"


def test_run_accepts_a_forget_only_where_no_base_model_can_keep_the_document(deployment):
    def status(ticket):
        return api.post("/labels", {"id": ticket["id"], "forget": True})["status"]

    api, padded = Client(), [each | {"text": each["text"] + " pad" * 1000} for each in TICKETS]
    service = deployment.run(*LIGHT, *api.flags, "--keep-examples", "1", forked=True).ready()
    assert status(padded[0]) == "accepted"
    api.post("/labels", padded[1:])
    service.wait_until(lambda: status(padded[1] | {"id": "unknown"}) == "queued", "a base model")
    assert status(padded[1]) == "incomplete"
    service.says("An erasure is incomplete")


def test_a_scorer_answers_as_its_learner_does_and_takes_no_labels(deployment, tmp_path):
    learning, scoring = Client(), Client(token=None)
    deployment.run(*LIGHT, "--learn-only", "--publish-every", "100ms", *learning.flags).ready()
    scorer = deployment.start("score", *scoring.flags, env={"XDG_STATE_HOME": str(tmp_path)})
    learning.post("/labels", TICKETS[:200])
    scorer.ready()
    scoring.token = (tmp_path / "streamclf" / deployment.name / "api-token").read_text().strip()
    scorer.wait_until(lambda: scoring.version() == 200, "the model")
    probes = unlabelled(TICKETS[200:])
    assert scoring.post("/predict", probes) == learning.post("/predict", probes)
    scoring.post("/labels", TICKETS[0], 404)
    assert scoring.request("GET", "/review").status == 404
    assert scoring.token not in scorer.stop()


@pytest.mark.on_demand
def test_while_kafka_is_away_predict_goes_on_and_labels_are_refused(own_broker, tmp_path):
    api, hurry = Client(), ("--kafka-option", "bootstrap_timeout_ms=2000")
    with Deployment(own_broker.address(), "api-outage", tmp_path) as deployment:
        service = deployment.run(*LIGHT, *api.flags, *hurry).ready()
        api.post("/labels", TICKETS[:100])
        service.wait_until(lambda: api.version() == 100, "the labels")
        own_broker.nodes[0].kill()
        try:
            api.post("/labels", TICKETS[100:200], 503)
            service.says("Trying again")
            assert api.version() == 100
            api.post("/labels", {"id": TICKETS[0]["id"], "retract": True}, 503)
        finally:
            own_broker.start()
        service.ready()
        api.post("/labels", TICKETS[100:200])
        service.wait_until(lambda: api.version() == 200, "the labels that were sent again")
        service.stop()

"""The model's way from the learner to the scorers."""

import json
import time

from msgspec.structs import replace

from streamclf.state import describe
from streamclf_connectors.kafka.scaling.model_chunks import FORMAT, assemble, by_model
from tests.kafka.deployment import messages, unlabelled, write_corpus
from tests.kafka.scaling.models import pieces_of, trained, with_manifest
from tests.kafka.scaling.replicas import learner, scorer, shares


def test_scorers_answer_as_predict_does_and_follow_a_drift(deployment, streamclf, tmp_path):
    examples, probes = messages(10_000)[:3000], messages(10_000, seed=1)[:600]
    classes = sorted({each["label"] for each in examples})
    rotated = dict(zip(classes, classes[1:] + classes[:1], strict=True))
    for each in examples[2000:] + probes[300:]:
        each["label"] = rotated[each["label"]]
    for each in probes:
        each["id"] = f"probe-{each['id']}"
    started = time.time()
    deployment.create("documents", "predictions", partitions=2)
    flags = "--skip-documents", "--checkpoint-every", "200ms", "--partitions", 1
    service = learner(deployment, *flags, every="4s", learners=()).ready()
    scorers = [scorer(deployment, "--explain") for _ in range(2)]
    service.wait_until(lambda: shares(deployment) == [1, 1], "both scorers")

    def teach_and_ask(version, lessons, questions, asked):
        """The scorers' share of errors, once they have followed the learner."""
        deployment.send("labels", lessons)
        service.reaches("model_version", version)
        for each in scorers:
            each.reaches("model_version", version)

        saved = time.time()
        service.wait_until(lambda: describe(deployment.state).saved_at > saved, "a checkpoint")
        for partition in range(2):
            deployment.send("documents", unlabelled(questions[partition::2]), partition=partition)
        file = write_corpus(tmp_path / "questions.jsonl", unlabelled(questions))
        lines = streamclf("predict", file, "--state", deployment.state, "--explain").stdout
        expected = [json.loads(line) for line in lines.splitlines()]
        served = {each["id"]: each for each in deployment.read("predictions", asked)}
        assert [served[each["id"]] for each in questions] == expected
        assert {each["model_version"] for each in expected} == {version}
        assert {each["review"] for each in expected} == {True, False}
        wrong = sum(served[each["id"]]["label"] != each["label"] for each in questions)
        return wrong / len(questions)

    error_before = teach_and_ask(2000, examples[:2000], probes[:300], asked=300)
    error_after = teach_and_ask(3000, examples[2000:], probes[300:], asked=600)
    assert service.metric("drifts_total") == 1
    assert error_after < error_before + 0.1
    for each in scorers:
        each.reaches("documents_total", 300)
        assert 0 < each.metric("model_age_seconds") < time.time() - started


def test_a_bad_model_is_never_loaded_and_the_last_good_one_serves(deployment):
    deployment.create("documents", "labels", "predictions")
    first = scorer(deployment).says("Waiting for a model")
    assert first.get("/readyz") == (503, "waiting for a model\n")
    tickets = [{"body": each["text"], "label": each["label"]} for each in messages(100)]
    deployment.send("documents", tickets)
    service = learner(deployment, "--text-field", "body", every="1h")
    first.ready()
    service.reaches("model_version", 100).stop()
    first.reaches("model_version", 100)

    def publish(pieces, producer=None):
        for piece in pieces:
            details = {"key": piece.key, "headers": piece.headers}
            deployment.send("model", [piece.value], producer, **details)

    scorer_of_200 = trained(200)
    good = pieces_of(scorer_of_200)
    aborting = deployment.producer(transactional_id=f"{deployment.name}.test")
    aborting.init_transactions()
    aborting.begin_transaction()
    publish(good, aborting)
    aborting.abort_transaction()
    for complaint, pieces in {
        "is torn": good[:-1],
        "its checksum is wrong": [replace(good[0], value=good[0].value[::-1]), *good[1:]],
        "is from a newer streamclf": with_manifest(good, format=FORMAT + 1),
        "was saved by a newer streamclf": pieces_of(scorer_of_200, newer=True),
        "is no model": [replace(good[0], value=b"hello", headers=[])],
    }.items():
        publish(pieces)
        first.says(complaint)
    assert "the last good model (version 100) is kept" in first.log

    # One that starts now finds the good model behind the bad ones, though the learner is down.
    second = scorer(deployment).reaches("model_version", 100)
    deployment.send("documents", [{"body": "It is read by the learner's --text-field."}])
    assert deployment.read("predictions", 101)[-1]["model_version"] == 100
    publish(good)
    for each in (first, second):
        each.reaches("model_version", 200)


def test_a_learner_of_labels_alone_counts_served_errors_and_keeps_its_topic_bounded(deployment):
    examples = messages(400)
    for number, each in enumerate(examples[:100]):
        each["predicted"] = each["label"] if number % 10 else "something else"
    deployment.create("documents", "labels")
    deployment.send("documents", [{"text": "never read", "label": "never learned"}])
    service = learner(deployment, "--skip-documents", every="100ms").ready()

    def versions():
        return [assemble(each)[0].model.version for each in by_model(deployment.records("model"))]

    for stop in (100, 200, 300, 400):
        deployment.send("labels", examples[stop - 100 : stop])
        service.wait_until(lambda stop=stop: stop in versions(), f"the model of {stop}")
    service.wait_until(lambda: len(versions()) == 2, "older models to go")
    service.reaches("labelled_total", 400)
    assert service.metric("scored_total") == 100
    assert service.metric("misclassified_total") == 10
    assert service.metric("rolling_samples", learner="own") == 400

    held = deployment.records("model")
    deployment.records("journal", len(deployment.records("journal")) + 2)  # Two idle batches.
    service.stop()
    assert deployment.records("model") == held  # An unchanged model is not sent again.
    assert not deployment.records("predictions")

"""Moving a deployment between one `run` and a learner with scorers."""

from kafka import TopicPartition

from tests.kafka.deployment import LIGHT, labels_of, messages, unlabelled
from tests.kafka.load import Load
from tests.kafka.scaling.replicas import (
    all_at_work,
    assert_answered_once,
    assert_learned_once,
    goes_on,
    learner,
    scorer,
)


def test_a_live_deployment_moves_to_scorers_and_back_and_each_mode_refuses_the_other(deployment):
    deployment.create("documents", "labels", "predictions", partitions=6)
    with Load(deployment) as load:
        plain = deployment.run(*LIGHT)
        goes_on(plain, "scored_total")
        too_early, service = scorer(deployment), learner(deployment)
        assert "would answer them twice" in too_early.exits(1)
        goes_on(plain, "documents_total")

        plain.stop()
        service.ready()
        replica = scorer(deployment)
        all_at_work(deployment, [replica])
        stray = deployment.run(*LIGHT, "--take-over", state=deployment.folder / "other")
        plain = deployment.run(*LIGHT)
        assert "would answer them twice" in stray.exits(1)
        goes_on(service, "model_version")

        replica.stop()
        service.stop()
        goes_on(plain, "documents_total")
    assert_learned_once(plain, len(load.documents))
    plain.wait_until(lambda: plain.metric("consumer_lag_records") == 0, "no lag")
    assert_answered_once(deployment, load.documents)


def test_going_back_answers_what_was_only_learned_even_if_killed_on_the_way(deployment):
    documents = messages(12_000)
    deployment.create("documents", "predictions", partitions=6)
    deployment.send("documents", [b"not JSON", *documents])
    service = learner(deployment).reaches("model_version", len(documents))
    killed = deployment.run(*LIGHT)
    assert service.metric("rejected_total") == 0
    service.stop()

    def some_are_answered():
        offsets = deployment.admin.list_group_offsets(deployment.name)[deployment.name]
        return any(each.offset for each in offsets.values())

    killed.wait_until(some_are_answered, "the first answers")
    killed.kill()
    plain = deployment.run(*LIGHT)
    deployment.send("documents", [last := {"id": "last", "text": "thanks", "label": "praise"}])
    assert_learned_once(plain, len(documents) + 1)
    assert_answered_once(deployment, [*documents, last])
    assert len(deployment.records("rejected", 1)) == 1


def test_going_back_learns_what_was_only_answered(deployment):
    documents = messages(3000)
    deployment.create("documents", "labels", "predictions", partitions=2)
    service, replica = learner(deployment), scorer(deployment)
    replica.ready()
    service.kill()
    deployment.admin.create_partitions({deployment.topic("documents"): 3})
    deployment.send("documents", [b"not JSON", None, *documents[:2000]], key=b"k", partition=0)
    deployment.send("documents", unlabelled(documents[2000:]), deployment.producer(), partition=2)
    replica.reaches("documents_total", len(documents))
    assert (replica.metric("rejected_total"), replica.metric("tombstones_total")) == (1, 1)
    replica.stop()

    plain = deployment.run(*LIGHT, "--assume-correct-after", "1h").reaches("model_version", 2000)
    deployment.send("labels", labels_of(documents[2000:]))
    deployment.send("documents", [last := {"id": "last", "text": "thanks", "label": "praise"}])
    assert_learned_once(plain, len(documents) + 1)
    assert_answered_once(deployment, [*documents, last])
    assert len(deployment.records("rejected", 1)) == 1


def test_a_scorer_neither_skips_lost_documents_nor_guesses_where_to_start(deployment):
    documents, first = messages(10), TopicPartition(deployment.topic("documents"), 0)
    deployment.create("documents", "predictions")
    learner(deployment).says("Published the model").stop()
    deployment.send("documents", documents)
    deployment.admin.delete_records({first: 4})
    assert "Offsets 0 to 3" in scorer(deployment).exits(1)
    scorer(deployment, "--accept-gaps").reaches("documents_total", 6).stop()

    deployment.admin.delete_groups([deployment.name])
    assert "has no offsets" in scorer(deployment).exits(1)
    assert_answered_once(deployment, documents[4:])


def test_skipping_documents_is_for_a_learner_only(streamclf, tmp_path):
    run = "run", "--brokers", "127.0.0.1:1", "--state", tmp_path, "--skip-documents"
    assert "Add --learn-only" in streamclf(*run, code=2).stderr


def test_a_documents_topic_that_is_added_is_answered_from_where_the_learner_starts(deployment):
    documents = messages(60)
    deployment.create("documents", "more")
    learner(deployment, forked=True).says("Published the model").kill()
    deployment.send("documents", documents[:20])
    deployment.send("more", documents[20:40])
    topics = [f"--documents-topic={deployment.topic(role)}" for role in ("documents", "more")]
    service = learner(deployment, *topics, "--start-from", "latest", forked=True).ready()
    deployment.send("more", documents[40:])
    scorer(deployment, *topics).reaches("documents_total", 40)
    assert_answered_once(deployment, documents[:20] + documents[40:])
    assert_learned_once(service, 40)

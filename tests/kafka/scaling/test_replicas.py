from tests.kafka.load import Load
from tests.kafka.scaling.replicas import (
    all_at_work,
    assert_answered_once,
    assert_learned_once,
    goes_on,
    learner,
    scorer,
    shares,
)


def test_scorers_come_and_go_and_are_killed_and_nothing_is_lost_or_repeated(deployment):
    deployment.create("documents", "labels", "predictions", partitions=6)
    with Load(deployment) as load:
        first, killed = scorer(deployment), learner(deployment, "--checkpoint-every", "3s")
        all_at_work(deployment, [first])
        second, third = scorer(deployment), scorer(deployment)
        all_at_work(deployment, [first, second, third])

        killed.kill()
        first.kill()
        all_at_work(deployment, [second, third])  # With the last model, as there is no learner.
        last_model = second.metric("model_version")

        # A frozen scorer is evicted, and what it had in hand is refused when it wakes.
        third.freeze()
        survivor = learner(deployment)
        all_at_work(deployment, [second])
        third.thaw()
        all_at_work(deployment, [second, third])
        goes_on(survivor, "model_version")

    assert_learned_once(survivor, len(load.documents))
    for each in (second, third):
        each.reaches("model_version", len(load.documents))
        each.wait_until(lambda each=each: each.metric("consumer_lag_records") == 0, "no lag")
    assert 0 < last_model < len(load.documents)
    assert survivor.metric("documents_total") == 0
    second.stop()
    third.stop()
    assert not shares(deployment)
    assert_answered_once(deployment, load.documents)
    print(f"{len(load.documents)} documents and as many labels, each once")

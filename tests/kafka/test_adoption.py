from itertools import groupby

from streamclf.state import describe, load_scorer
from tests.kafka.deployment import LIGHT, messages, write_corpus
from tests.kafka.load import Load


def replace(deployment, running, *options):
    """As an operator does it: the successor stands by, and then the service is stopped."""
    successor = deployment.run(*options).says("Waiting as a standby")
    running.stop()
    return successor.ready()


def keeps_learning(service):
    version = service.wait_until(lambda: service.metric("model_version"), "a first label")
    service.wait_until(lambda: service.metric("model_version") > version, "more labels")
    return service


def test_adopting_a_model_and_rolling_back_on_a_live_stream_lose_and_repeat_nothing(
    deployment, streamclf, tmp_path
):
    # Its versions are far above any that the live stream reaches, which tells its answers apart.
    history, retrained = messages(40_000, seed=1000), tmp_path / "retrained"
    corpus = write_corpus(tmp_path / "history.jsonl", history)
    streamclf("replay", corpus, "--state", retrained, "--learner", "naive-bayes")
    deployment.create("documents", "labels", "predictions")

    with Load(deployment) as load:
        service = keeps_learning(deployment.run(*LIGHT))
        service = replace(deployment, service, "--adopt-model", retrained)
        keeps_learning(service).kill()
        service = keeps_learning(deployment.run("--adopt-model", retrained))
        assert "Adopted" not in service.log
        service.stop()
        kept = describe(deployment.state)
        original = max(
            (m for m in kept.earlier if m.version < len(history)), key=lambda m: m.version
        )
        learned_by_retrained = load_scorer(deployment.state).model.version - len(history)
        service = deployment.run("--adopt-model", original.path(deployment.state)).ready()

    # Every label was learned by exactly one of the two models, those of waiting documents too.
    service.reaches("scored_total", len(load.documents))
    assert service.metric("model_version") + learned_by_retrained == len(load.documents)
    predictions = deployment.read("predictions", len(load.documents))
    assert [each["id"] for each in predictions] == [each["id"] for each in load.documents]
    by_retrained = (each["model_version"] >= len(history) for each in predictions)
    assert [key for key, _ in groupby(by_retrained)] == [False, True, False]

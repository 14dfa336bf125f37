from tests.kafka.deployment import messages, unlabelled
from tests.kafka.scaling.replicas import learner, scorer


def test_a_scorer_takes_review_settings_and_exports_its_estimate(deployment):
    examples, questions = messages(5000)[:600], unlabelled(messages(5000, seed=1)[:200])
    service = learner(deployment, "--skip-documents", "--top", 2).ready()
    deployment.send("labels", examples)
    service.reaches("model_version", 600)
    replica = scorer(deployment, "--class-precision", "billing=1").reaches("model_version", 600)
    deployment.send("documents", questions)

    predictions = deployment.read("predictions", 200)
    assert {len(each["scores"]) for each in predictions} == {2}
    assert {each["review"] for each in predictions if each["label"] == "billing"} == {True}
    assert not all(each["review"] for each in predictions)
    assert 0 < replica.reaches("documents_total", 200).metric("estimated_error_ratio") < 0.5

    mistyped = scorer(deployment, "--miss-cost", "biling=5")
    assert mistyped.popen.wait(240) == 2
    assert "Did you mean 'billing'?" in mistyped.log

"""Rules and segments in `run` and `score`."""

from tests.kafka.deployment import LIGHT, unlabelled
from tests.kafka.scaling.replicas import learner, scorer
from tests.policies import assert_ruled, examples, matching, rules_file


def test_run_routes_by_rule_and_recovers_under_the_rules_that_it_had(deployment, tmp_path):
    deployment.create("legal")
    flags = *LIGHT, "--route", deployment.topic("{label}"), "--checkpoint-every", "1h"
    service = deployment.run(*flags, "--rules", rules_file(tmp_path)).ready()
    deployment.send("documents", matching())
    assert_ruled(deployment.read("legal", 300) + deployment.read("predictions", 10))
    service.kill()

    service = deployment.run(*flags).reaches("documents_total", 310)
    assert service.metric("rule_matches_total", rule="legal") == 300
    assert service.metric("rule_matches_total", rule="gold") == 10
    assert len(deployment.read("legal")) == 300


def test_a_scorer_gets_the_rules_and_the_segments_from_its_learner(deployment, tmp_path):
    flags = "--rules", rules_file(tmp_path), "--segment-field", "lang"
    service = learner(deployment, "--skip-documents", *flags).ready()
    deployment.send("labels", examples(600))
    service.reaches("model_version", 600)
    replica = scorer(deployment).reaches("model_version", 600)
    deployment.send("documents", matching())
    assert_ruled(deployment.read("predictions", 310))

    asked = [each | {"lang": "de"} for each in unlabelled(examples(700)[600:])]
    deployment.send("documents", asked)
    replica.reaches("segment_documents_total", 100, segment="de")
    thresholds = (
        it.metric("segment_review_threshold_ratio", segment="de") for it in (replica, service)
    )
    assert next(thresholds) == next(thresholds) >= 0.5

"""Rules and segments in `serve`."""

from tests.http.clients import Served
from tests.kafka.deployment import LIGHT
from tests.policies import assert_ruled, examples, matching, rules_file
from tests.teaching.stand_in import StandIn


def test_rules_decide_before_the_teacher_and_a_kill_loses_none_of_their_decisions(tmp_path):
    def decided_by(id):
        return served.request("GET", f"/documents/{id}").body["decided_by"]

    (classes := tmp_path / "classes.txt").write_text("billing\nlogin\nlegal")
    with (
        StandIn(lambda _: "billing") as teacher,
        Served(tmp_path, *LIGHT, "--classes", classes, *teacher.flags) as served,
    ):
        process = served.start("--rules", rules_file(tmp_path), "--segment-field", "lang").process
        assert_ruled(served.post("/predict", matching()))
        # The teacher takes the newest documents first.
        plain = {"id": "plain", "text": examples(1)[0]["text"], "lang": "fr"}
        assert_ruled(served.post("/documents", [plain, *matching()])[1:])
        process.wait_until(lambda: decided_by("plain") == "(teacher)", "the teacher's label")
        process.reaches("segment_documents_total", 1, segment="fr")
        process.kill()

        process = served.start().process
        assert [decided_by(id) for id in ("legal7", "gold7")] == ["(rule)", None]
        assert "rule" not in served.post("/predict", matching()[0])
        served.post(
            "/labels", [{"id": "legal1", "label": "legal"}, {"id": "legal2", "label": "login"}]
        )
        process.reaches("rule_labelled_total", 2, rule="legal")
        assert process.metric("rule_matches_total", rule="legal") == 300
        assert process.metric("rule_precision_ratio", rule="legal") == 0.5
        assert process.metric("model_version") == 3

"""Against a real server. Start one, such as `llama-server`, and name it in TEST_TEACHER_URL."""

import os

import pytest

from tests.http.clients import Served

URL = os.environ.get("TEST_TEACHER_URL")
TEXTS = ["I was charged twice on my invoice.", "I cannot log in.", "Where is my parcel?"]

pytestmark = [pytest.mark.on_demand, pytest.mark.skipif(not URL, reason="no TEST_TEACHER_URL")]


def test_a_real_server_labels_documents_with_allowed_classes(tmp_path):
    (classes := tmp_path / "classes.txt").write_text("billing\nlogin\ndelivery\n")
    flags = "--teacher-url", URL, "--teacher-model", os.environ.get("TEST_TEACHER_MODEL", "")
    with Served(tmp_path, "--classes", classes, *flags).start() as served:
        served.post("/documents", [{"id": str(n), "text": text} for n, text in enumerate(TEXTS)])
        served.process.reaches("teacher_requests_total", len(TEXTS))
        served.process.reaches("model_version", len(TEXTS))
        decided = [served.request("GET", f"/documents/{n}").body for n in range(len(TEXTS))]
        print(decided)
        assert {each["decided_by"] for each in decided} == {"(teacher)"}
        assert served.process.metric("teacher_tokens_total", kind="completion") > 0

"""The requests of the API, against one `serve`."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from select import select
from urllib.parse import quote

import pytest

from streamclf_connectors.http import limits
from tests.http.clients import TOKEN, Served
from tests.kafka.deployment import labels_of, messages, unlabelled

TICKETS = messages(1000)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    flags = "--max-classes", 40, "--target-precision", 0.8
    with Served(tmp_path_factory.mktemp("api"), *flags) as service:
        service.start().post("/documents", TICKETS[:300])
        yield service
        assert TOKEN not in service.process.stop()


def test_an_answer_has_the_shape_of_its_request(api):
    one = api.post("/predict", {"id": 7, "text": "my parcel is late"})
    assert (one["id"], one["label"]) == ("7", "delivery")
    assert api.post("/predict", [{"id": 7, "text": "my parcel is late"}]) == [one]
    for path in ("/predict", "/documents", "/labels"):
        assert api.post(path, []) == []


def test_predict_keeps_and_learns_nothing(api):
    before = api.version()
    api.post(
        "/predict", [{"id": "p", "text": "kept?", "label": "a"}, {"text": "", "label": [1, 2]}]
    )
    assert api.post("/labels", {"id": "p", "label": "billing"}) == {"id": "p", "status": "accepted"}
    assert api.version() == before


def test_a_late_label_is_learned_before_it_is_acknowledged_and_only_once(api):
    before, tickets = api.version(), TICKETS[300:400]
    for _ in range(2):
        answers = api.post("/documents", unlabelled(tickets))
        assert [each["id"] for each in answers] == [each["id"] for each in tickets]
        api.post("/labels", labels_of(tickets))
        assert api.version() == before + 100


def test_a_document_tells_its_class_and_who_decided_it(api):
    def decision(id):
        reply = api.request("GET", f"/documents/{quote(id, safe='')}")
        return reply.body if reply.status == 200 else reply.status

    texts = [each["text"] for each in TICKETS[:50]] + ["qwzx"]
    answers = api.post("/documents", [{"id": f"a/{n} ü?", "text": t} for n, t in enumerate(texts)])
    assert {each["review"] for each in answers} == {True, False}
    for each in answers:
        label, by = (None, None) if each["review"] else (each["label"], "(model)")
        assert decision(each["id"]) == {"id": each["id"], "label": label, "decided_by": by}
    id = answers[-1]["id"]
    for label, by, decided_by in [("billing", None, "(unnamed)"), ("returns", "ana", "ana")]:
        api.post("/labels", {"id": id, "label": label, "labelled_by": by})
        assert decision(id) == {"id": id, "label": label, "decided_by": decided_by}
    api.post("/labels", {"id": "early", "label": "billing"})
    assert decision("early") == decision("never sent") == 404


def test_the_description_has_the_document_request_and_the_reason_for_review(api):
    described = api.request("GET", "/openapi.json").body
    assert "404" in described["paths"]["/documents/{id}"]["get"]["responses"]
    assert "review_reason" in described["components"]["schemas"]["Prediction"]["properties"]


def test_a_message_without_an_id_is_the_same_when_it_is_sent_again(api):
    before = api.version()
    for _ in range(2):
        api.post("/labels", {"text": "a label with its text", "label": "billing"})
        api.post("/documents", [{"text": "a document with its label", "label": "billing"}])
    assert api.version() == before + 2


@pytest.mark.parametrize(
    ("path", "bad", "cause"),
    [
        ("/documents", {"body": "no text"}, "Message 2 of 2 cannot be used. It has no text"),
        ("/documents", "words", "not a JSON object"),
        ("/labels", {"id": "x"}, "no label"),
        ("/labels", {"id": "x", "labels": ["a", "b"]}, "--multi-label"),
        ("/labels", {"edit": {"action": "undo"}}, "Give ids"),
    ],
)
def test_one_bad_message_gets_400_and_none_of_the_body_is_learned(api, path, bad, cause):
    before = api.version()
    good = {"id": "good", "text": "I need an invoice", "label": "billing"}
    assert cause in api.post(path, [good, bad], 400)["error"]
    assert api.version() == before


@pytest.mark.parametrize("body", [b"", b"[", b'[{"text": "a"},]', b"[\xff]", b"[" * 100_000, b"7"])
def test_a_body_that_is_no_message_gets_400(api, body):
    assert api.post("/predict", body, 400)["error"]


def test_json_lines_are_told_to_come_as_a_list(api):
    assert "as one JSON list" in api.post("/predict", b'{"text": "a"}\n{"text": "b"}', 400)["error"]


def test_what_files_and_topics_forgive_is_forgiven_in_a_list(api):
    body = b'\xef\xbb\xbf [{"text": "cut \\ud83d", "score": NaN}, {"text": "whole"}]'
    assert len(api.post("/predict", body)) == 2


def test_labels_past_the_class_limit_are_refused_together(api):
    before = api.version()
    labels = [{"text": "any", "label": f"class {n}"} for n in range(41)]
    assert "limit of 40 classes" in api.post("/labels", labels, 400)["error"]
    assert api.version() == before


def test_no_request_works_without_the_token(api):
    paths = api.request("GET", "/openapi.json").body["paths"]
    assert {"/predict", "/documents", "/labels", "/review", "/review/next"} < paths.keys()
    before, example = api.version(), {"text": "never learned", "label": "billing", "session": "s"}
    wrong = [
        None,
        "Bearer",
        "Bearer é",
        f"Bearer {TOKEN}x",
        f"Bearer {TOKEN[:-1]}",
        f"Basic {TOKEN}",
    ]
    for path in [*paths, "/openapi.json", "/", "/elsewhere"]:
        for method in ("GET", "POST", "OPTIONS"):
            for given in wrong:
                headers = {"Authorization": given, "Cookie": f"token={TOKEN}", "Origin": "null"}
                reply = api.request(method, f"{path}?token={TOKEN}", example, headers)
                assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
                assert "Access-Control-Allow-Origin" not in reply.headers
    assert api.version() == before


def test_the_page_holds_no_data_and_cannot_be_framed(api):
    page = api.request("GET", "/review")
    assert page.status == 200
    assert page.body == api.request("GET", "/review", headers={"Authorization": None}).body
    assert b"billing" not in page.body
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert "Set-Cookie" not in page.headers


def test_a_wrong_path_or_method_is_told_the_right_ones(api):
    assert "POST /predict" in api.request("GET", "/predict").body["error"]
    assert "POST /labels" in api.post("/label", {}, 404)["error"]
    assert api.request("GET", "/documents/x-1").body == {"error": "No kept document has this id."}


def connect(api, stack, first_bytes=b""):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", api.port), 240))
    connection.sendall(first_bytes)
    return connection


def head(length):
    lines = ["POST /labels HTTP/1.1", "Host: here", f"Authorization: Bearer {TOKEN}", length]
    return "\r\n".join([*lines, "", ""]).encode()


def test_too_large_a_body_or_list_gets_413(api):
    with ExitStack() as stack:
        announced = connect(api, stack, head(f"Content-Length: {limits.LARGEST_BODY + 1}"))
        assert b" 413 " in announced.recv(100)
        chunk = b"100000\r\n" + b" " * 0x100000 + b"\r\n"
        chunked = connect(api, stack, head("Transfer-Encoding: chunked") + 17 * chunk)
        assert b" 413 " in chunked.recv(100)
    many = [{"text": ""}] * (limits.MOST_MESSAGES + 1)
    assert "at most 10,000" in api.post("/predict", many, 413)["error"]


def test_slow_clients_lock_nobody_out(api):
    before = api.version()
    with ExitStack() as stack:
        sending = connect(api, stack, head("Content-Length: 49") + b'{"text": "at last",')
        api.version()
        slow = [connect(api, stack, b"POST /pre") for _ in range(limits.MOST_CONNECTIONS + 20)]
        api.post("/labels", {"text": "while the others dawdle", "label": "billing"})
        assert b" 429 " in slow[0].recv(100)
        sending.sendall(b'"label": "billing"}'.ljust(30))
        assert b" 200 " in sending.recv(100)
    assert api.version() == before + 2


def test_too_many_bytes_at_once_get_429_until_there_is_room(api):
    size = limits.LARGEST_BODY
    with ExitStack() as stack:
        unfinished = head(f"Content-Length: {size}") + b" " * (size - 1)
        count = limits.MOST_BYTES_IN_HAND // size + 1
        [refused, *_], _, _ = select(
            [connect(api, stack, unfinished) for _ in range(count)], [], []
        )
        assert b" 429 " in refused.recv(100)
    padded = b"[]".ljust(size)
    api.process.wait_until(lambda: api.request("POST", "/predict", padded).status == 200, "room")


def test_the_metrics_port_counts_the_answers_and_has_no_api(api):
    before = api.process.metric("api_responses_total", code="400")
    api.post("/labels", {}, 400)
    assert api.process.metric("api_responses_total", code="400") == before + 1
    assert api.process.get("/review")[0] == api.process.get("/openapi.json")[0] == 404


def test_schemathesis_finds_no_server_error_and_no_undescribed_answer(api, tmp_path):
    """It comes last, since its labels and edits are applied."""
    conformance = (
        f"{each}_conformance" for each in ("status_code", "content_type", "response_schema")
    )
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {TOKEN}", "--max-examples", "30", "--seed", "0"),
        *("--checks", ",".join(["not_a_server_error", "ignored_auth", *conformance])),
        *("--phases", "coverage,fuzzing", "--suppress-health-check", "all", "--no-color"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {len(api.request('GET', '/openapi.json').body['paths'])}" in done.stdout

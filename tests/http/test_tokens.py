"""Named tokens and their roles, through the `tokens` commands and a running `serve`."""

import json

import pytest

from streamclf import KeptExamples
from streamclf_connectors.http.tokens import Tokens
from tests.http.clients import Client, Served
from tests.http.reviewers import TAUGHT, WAITING
from tests.kafka.deployment import LIGHT

ROLES = "predict", "review", "admin"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("tokens"), *LIGHT) as served:
        served.start().post("/documents", TAUGHT + WAITING[:20])
        yield served


@pytest.fixture(scope="module")
def clients(service):
    tokens = Tokens(service.state)
    return {role: Client(service.port, tokens.add(f"{role}-token", role)) for role in ROLES}


def decision(service, id):
    found = service.request("GET", f"/documents/{id}").body
    return found["label"], found["decided_by"]


def test_every_route_is_open_to_its_roles_and_to_no_other(service, clients):
    paths = service.request("GET", "/openapi.json").body["paths"]
    routes = [(method.upper(), path) for path, methods in paths.items() for method in methods]
    assert len(routes) >= 14
    for method, path in routes:
        body = {} if method == "POST" else None
        asked = path.replace("{id}", TAUGHT[0]["id"])
        for role, client in clients.items():
            allowed = role != "predict" or path in ("/predict", "/documents")
            status = client.request(method, asked, body).status
            assert status in ((200, 400) if allowed else (403,)), (role, method, path)
        assert Client(service.port, "unknown").request(method, asked, body).status == 401


def test_predict_cannot_teach_through_a_label_inside_a_document(service, clients):
    documents = [{"id": "first", "text": "late"}, {"id": "next", "text": "late", "label": "x"}]
    assert "role 'review'" in clients["predict"].post("/documents", documents, 403)["error"]
    assert service.request("GET", "/documents/first").status == 404
    assert clients["predict"].post("/documents", documents[0])["id"] == "first"


def test_a_reviewer_labels_under_the_name_of_the_token_whatever_the_message_says(service, clients):
    id, review = WAITING[0]["id"], clients["review"]
    review.post("/labels", {"id": id, "label": "billing", "labelled_by": "the boss"})
    assert decision(service, id) == ("billing", "review-token")
    review.post("/documents", {"id": "own", "text": "bill", "label": "billing", "labelled_by": "x"})
    assert decision(service, "own") == ("billing", "review-token")
    card = review.post("/review/open", {"session": "s", "id": WAITING[1]["id"]})["card"]
    verdict = {"id": card["id"], "version": card["version"], "labels": ["billing"]}
    review.post("/review/label", verdict | {"session": "s", "reviewer": "the boss"})
    assert decision(service, card["id"]) == ("billing", "review-token")


def test_an_admin_passes_on_the_labels_of_others_and_signs_the_rest(service, clients):
    first, second = (each["id"] for each in WAITING[2:4])
    labels = [{"id": first, "labelled_by": "ana"}, {"id": second}]
    clients["admin"].post("/labels", [each | {"label": "billing"} for each in labels])
    assert [decision(service, id)[1] for id in (first, second)] == ["ana", "admin-token"]


def test_a_reviewer_takes_back_only_their_own_label(service, clients):
    id, review = WAITING[4]["id"], clients["review"]
    service.post("/labels", {"id": id, "label": "billing", "labelled_by": "ana"})
    assert review.post("/labels", {"id": id, "retract": True})["status"] == "refused"
    undo = {"session": "s", "id": id, "reviewer": "ana", "since": 0}
    assert review.post("/review/undo", undo) == {"found": False}
    review.post("/labels", {"id": id, "label": "delivery"})
    assert review.post("/labels", {"id": id, "retract": True})["status"] == "accepted"
    assert decision(service, id) == ("billing", "ana")


@pytest.mark.parametrize(
    "edit",
    [
        {"id": TAUGHT[0]["id"], "forget": True},
        {"edit": {"action": "undo", "since": 0, "yes": True}},
        {"edit": {"action": "undo", "ids": [TAUGHT[0]["id"]], "by": "ana"}},
        {"edit": {"action": "retire", "name": "billing", "dry_run": True}},
        {"edit": {"action": "rename", "name": "billing", "new_name": "bills"}},
        {"edit": {"action": "split", "name": "billing", "parts": ["a", "b"]}},
    ],
)
def test_a_reviewer_cannot_edit_and_nothing_of_that_request_is_taken(service, clients, edit):
    label = {"id": WAITING[5]["id"], "label": "billing"}
    assert "role 'admin'" in clients["review"].post("/labels", [label, edit], 403)["error"]
    assert decision(service, label["id"])[1] != "review-token"


def test_two_reviewers_with_one_idempotency_key_both_label(service):
    label, key = {"id": WAITING[6]["id"], "label": "billing"}, {"Idempotency-Key": "1"}
    for name in "ana", "bo":
        client = Client(service.port, Tokens(service.state).add(name, "review"))
        client.post("/labels", label, headers=key)
        assert decision(service, label["id"]) == ("billing", name)


def test_a_token_works_from_its_adding_to_its_removal_and_only_its_hash_is_kept(served, streamclf):
    state = "--state", served.state
    early = streamclf("tokens", "add", "ops", "--role", "admin", *state).stdout.strip()
    served.start("--log-level", "debug").post("/documents", TAUGHT)
    token = streamclf("tokens", "add", "Shop Ø", "--role", "predict", *state).stdout.strip()
    shop = Client(served.port, token)
    shop.post("/predict", {"text": "my parcel is late"})
    listed = json.loads(streamclf("tokens", "list", "--json", *state).stdout)
    assert [(each["name"], each["role"]) for each in listed] == [
        ("Shop Ø", "predict"),
        ("ops", "admin"),
    ]
    assert "Shop Ø" in streamclf("tokens", "list", *state).stdout

    forget = "forget", TAUGHT[0]["id"], "--api-url", served.url, "--api-token"
    assert "role 'review'" in streamclf(*forget, token, code=1).stderr
    streamclf(*forget, early)
    streamclf("tokens", "remove", "Shop Ø", *state)
    shop.post("/predict", {"text": "my parcel is late"}, 401)

    log = served.process.stop()
    assert "The token 'ops' sent an edit (forget, ids: 1)." in log
    assert len(list(KeptExamples(served.state))) == len(TAUGHT) - 1
    files = [path for path in served.state.rglob("*") if path.is_file()]
    for secret in early, token:
        assert secret not in log
        assert not [path for path in files if secret.encode() in bytes(path) + path.read_bytes()]


def test_a_bad_name_or_a_damaged_file_is_named(tmp_path, streamclf):
    def tokens(*arguments, code=2):
        return streamclf("tokens", *arguments, "--state", tmp_path, code=code).stderr

    tokens("add", "ana", "--role", "review", code=0)
    assert "named 'ana' already" in tokens("add", "ana", "--role", "admin")
    for name in "(teacher)", "", " ana", "a\x1b[2J", "a" * 101:
        assert "A token's name" in tokens("add", name, "--role", "review")
    assert "No token" in tokens("remove", "bo")
    [file] = (tmp_path / "tokens").iterdir()
    file.write_text("{")
    assert str(file) in tokens("list", code=1)


def test_the_page_takes_the_name_from_the_token_and_signs_out_at_its_removal(site, visit):
    site.start(TAUGHT + WAITING[:5])
    tokens = Tokens(site.state)
    ana = visit(site).sign_in("", tokens.add("shop", "predict"))
    ana.sees("needs a token with the role 'review'")
    ana.sign_in("someone else", tokens.add("ana", "review"))
    first = ana.shown
    ana.press("1")
    site.process.wait_until(lambda: site.decision(first)["decided_by"] == "ana", "the label")
    assert ana.page.inner_text("#name-shown") == "ana"
    ana.page.wait_for_selector("#card[aria-busy=false]")
    tokens.remove("ana")
    ana.press("s")
    ana.sees("did not accept that token")
    assert visit(site, f"/review#token={tokens.add('bo', 'review')}").shown

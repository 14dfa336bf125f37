"""Confluent's serializers, a real registry and a real broker."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from deploy.kafka.broker import Security, missing_tools
from deploy.kafka.registry import local_registry
from streamclf.errors import SettingsError
from streamclf_connectors.kafka.errors import EndpointError, RefusedError
from streamclf_connectors.kafka.schemas.readers import SchemaReaders
from streamclf_connectors.kafka.schemas.registry import Registry
from streamclf_connectors.kafka.settings import RegistrySettings
from tests.kafka.deployment import LIGHT, labels_of, messages, unlabelled, write_corpus
from tests.kafka.load import assert_exactly_once
from tests.kafka.loopback import SECRET, SECRETS, USER, Gateway, all_that_is_shown
from tests.kafka.scaling.replicas import learner, scorer
from tests.kafka.schemas.serializers import EXTENDED, FIRST, serializer

KINDS = ("avro", "protobuf", "json")
NO_SUCH_SCHEMA = 404, b'{"error_code": 40403}'


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    if missing_tools():
        pytest.skip("a Schema Registry needs Java 17 and Maven: install them")
    with local_registry(tmp_path_factory.mktemp("registry")) as url:
        yield url


@pytest.fixture
def gateway(registry):
    with Gateway(registry) as server:
        yield server


def written(deployment, registry, tickets, kind="avro", names=FIRST):
    write = serializer(registry, f"{deployment.name}-{kind}", kind, names)
    return [write(each | {"channel": "web"}) for each in tickets]


def test_each_format_gives_the_predictions_of_json_across_a_schema_change(
    deployment, registry, streamclf, tmp_path
):
    deployment.create("documents", "labels")
    tickets, late = messages(600), messages(90, seed=1)
    versions = [(kind, names) for kind in KINDS for names in (FIRST, EXTENDED)]
    for at, version in enumerate(versions):
        deployment.send(
            "documents", written(deployment, registry, tickets[100 * at :][:100], *version)
        )
    deployment.send("documents", unlabelled(late))
    security = Security(tmp_path / "tls", {})
    with Gateway(registry, security) as gateway:
        flags = "--schema-registry", gateway.url_with_secret, "--log-level", "debug"
        flags += "--schema-registry-cafile", security.authority, "--include-document"
        service = deployment.run(*LIGHT, *flags).reaches("documents_total", 690)
        for at, kind in enumerate(KINDS):
            labels = labels_of(late[30 * at :][:30])
            deployment.send("labels", written(deployment, registry, labels, kind, ("id", "label")))
        served = assert_exactly_once(deployment, service, tickets + late)

    assert [each.pop("document")["text"] for each in served] == [t["text"] for t in tickets + late]
    corpus = write_corpus(tmp_path / "corpus.jsonl", tickets + unlabelled(late))
    streamclf("replay", corpus, *LIGHT, "--predictions", tmp_path / "replayed.jsonl")
    assert served == list(map(json.loads, (tmp_path / "replayed.jsonl").read_text().splitlines()))
    assert service.metric("rejected_total") == 0
    shown = all_that_is_shown(deployment, service)
    assert not [secret for secret in SECRETS if secret in shown]


def test_an_outage_is_waited_out_live_and_in_recovery_and_a_rejection_stays_one(
    deployment, registry, gateway
):
    deployment.create("documents")
    tickets = messages(201)
    first = written(deployment, registry, tickets[:100])
    extended = written(deployment, registry, tickets[100:], names=EXTENDED)
    # The next schema to be registered gets this id.
    early = (int.from_bytes(extended[0][:5]) + 1).to_bytes(5) + extended.pop()[5:]
    flags = *LIGHT, "--schema-registry", gateway.url, "--checkpoint-every", "1h"
    flags += "--schema-registry-username", USER, "--schema-registry-password", SECRET
    service = deployment.run(*flags, forked=True)
    deployment.send("documents", [*first, early, first[0][:-3]], timestamp_ms=1)
    service.reaches("scored_total", 100).reaches("rejected_total", 2, reason="binary_format")

    gateway.failure = 503, b""
    deployment.send("documents", extended)
    service.says("answered HTTP 503")
    service.wait_until(lambda: service.get("/readyz")[0] == 503, "it to be unready")
    gateway.failure = None
    service.reaches("scored_total", 200).kill()

    assert serializer(registry, f"{deployment.name}-later", "avro", EXTENDED)({})[:5] == early[:5]
    gateway.failure = "hang up"
    service = deployment.run(*flags, forked=True).says("cannot be reached")
    gateway.failure = None
    assert_exactly_once(deployment, service.ready(), tickets[:200])
    assert [each.value for each in deployment.records("rejected", 2)] == [early, first[0][:-3]]
    assert service.metric("rejected_total") == 2


def test_scorers_read_avro_from_several_topics_and_route_avro_predictions(deployment, registry):
    tickets = messages(400)
    label = tickets[0]["label"]
    deployment.create("web", "mail", f"to.{label}")
    flags = "--schema-registry", registry, "--documents-topic", deployment.topic("web")
    flags += "--documents-topic", deployment.topic("mail")
    service = learner(deployment, *flags, "--where", "id!=skip", forked=True).ready()
    deployment.send("labels", written(deployment, registry, tickets[:300]))
    service.reaches("model_version", 300)
    flags += "--predictions-format", "avro", "--route", deployment.topic("to.{label}")
    replica = scorer(deployment, *flags, "--include-document", "--keep-key", "--copy-headers")
    replica.reaches("model_version", 300)
    new = [*unlabelled(tickets[300:]), {"id": "skip", "text": ""}]
    for role, some in {"web": new[:50], "mail": new[50:]}.items():
        values = written(deployment, registry, some)
        deployment.send(role, values, key=role.encode(), headers=[("trace", b"7")])
    replica.reaches("documents_total", 100).reaches("filtered_total", 1)

    read = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    unrouted = int(replica.metric("unrouted_total"))
    others = deployment.records("predictions", unrouted)
    routed = deployment.records(f"to.{label}", 100 - unrouted)
    assert {read(each.value)["label"] for each in routed} == {label}
    found = {read(each.value)["id"]: each for each in routed + others}
    for at, ticket in enumerate(new[:100]):
        record = found[ticket["id"]]
        assert json.loads(read(record.value)["document"]) == ticket | {"label": None}
        assert (record.key, record.headers) == (b"web" if at < 50 else b"mail", [("trace", b"7")])
    assert service.metric("filtered_total") == 0


def test_a_reviewed_avro_document_is_routed_in_avro_with_who_decided(deployment, registry):
    [ticket] = unlabelled(messages(1))
    deployment.create("documents", "labels", "review", "to.bug")
    flags = "--schema-registry", registry, "--predictions-format", "avro", "--route-reviewed"
    flags += "--route", deployment.topic("to.{label}"), "--review-topic", deployment.topic("review")
    deployment.send("documents", written(deployment, registry, [ticket]))
    deployment.run(*LIGHT, *flags, forked=True)
    read = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    assert read(deployment.records("review", 1)[0].value)["decided_by"] is None
    deployment.send("labels", [{"id": ticket["id"], "label": "bug", "labelled_by": "ana"}])
    [answer] = [read(each.value) for each in deployment.records("to.bug", 1)]
    assert (answer["label"], answer["decided_by"]) == ("bug", "ana")
    assert json.loads(answer["document"]) == ticket | {"label": None}


@pytest.mark.parametrize(
    "failure",
    [
        (404, b"<html>No such route</html>"),
        (200, b"<html>Sign in</html>"),
        (429, b""),
        NO_SUCH_SCHEMA,
    ],
)
def test_only_a_registry_that_has_its_other_schemas_can_say_that_it_lacks_one(
    registry, gateway, failure, monkeypatch
):
    monkeypatch.setattr("streamclf_connectors.kafka.schemas.registry._BLIP", 0)
    known = str(int.from_bytes(serializer(registry, "known", "avro")({})[:5]))
    client = Registry(RegistrySettings(gateway.url_with_secret))
    assert client.schema(known)[0].kind == "AVRO"
    assert client.schema("999999") == []
    gateway.failure = failure
    for ask in (lambda: client.schema("999999"), client.check):
        with pytest.raises(EndpointError):
            ask()


def test_recovery_reports_a_schema_that_is_gone_or_changed_and_needs_the_registry(registry):
    known = str(int.from_bytes(serializer(registry, "known", "avro")({})[:5]))
    gaps = []
    readers = SchemaReaders(Registry(RegistrySettings(registry)))
    readers.as_journalled({known: "another", "999999": "gone"}, gaps.append)
    assert len(gaps) == 2
    with pytest.raises(SettingsError, match="Give --schema-registry"):
        SchemaReaders(None).as_journalled({known: "any"}, gaps.append)


def test_a_wrong_password_is_refused_at_start_and_not_shown(gateway):
    with pytest.raises(RefusedError, match="--schema-registry-password") as refusal:
        Registry(RegistrySettings(gateway.url.replace("//", "//me:wrong-horse@"))).check()
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize("url", ["me:horse@127.0.0.1", "http://me:horse", "http://me:horse@"])
def test_a_malformed_url_is_not_repeated(url):
    with pytest.raises(SettingsError, match="must be one URL") as refusal:
        Registry(RegistrySettings(url))
    assert "horse" not in str(refusal.value)

"""TLS, SASL and client certificates, and the ACLs exactly as the docs list them."""

import pytest

from streamclf_connectors.kafka.settings import ROLES
from tests.kafka.acls import PASSWORD, by_certificate, by_scram, documented_rights, new_user
from tests.kafka.deployment import LIGHT, Deployment, messages, write_corpus
from tests.kafka.fixtures import unique_name
from tests.kafka.load import assert_exactly_once
from tests.kafka.loopback import all_that_is_shown
from tests.kafka.scaling.replicas import assert_answered_once, learner, scorer

COMMANDS = ("run", "learner", "scorer", "feed", "edit")


@pytest.fixture
def secured(own_broker, tmp_path, request):
    with Deployment(own_broker.address(), unique_name(request), tmp_path) as deployment:
        yield deployment


@pytest.fixture
def signing_in(own_broker):
    return "--brokers", own_broker.address("SASL_SSL"), "--sasl-username", "classifier"


@pytest.fixture
def trust(own_broker):
    return "--ssl-cafile", own_broker.security.authority


def test_the_service_works_over_sasl_with_tls_and_keeps_the_password_to_itself(
    secured, signing_in, trust, streamclf, tmp_path
):
    rights = {*documented_rights("run"), *documented_rights("feed"), ("Topic", "NAME.*", "Create")}
    new_user(secured, rights, "classifier")
    flags = *signing_in, *trust, "--log-level", "debug"
    secret, documents = {"STREAMCLF_SASL_PASSWORD": PASSWORD}, messages(200)
    service = secured.run(*LIGHT, *flags, env=secret)
    corpus = write_corpus(tmp_path / "corpus.jsonl", documents)
    fed = streamclf("feed", corpus, *secured.options, *flags, env=secret)
    assert_exactly_once(secured, service, documents)

    assert PASSWORD not in all_that_is_shown(secured, service) + fed.stdout + fed.stderr


def test_a_wrong_password_is_named_as_the_cause_and_not_shown(secured, signing_in, trust):
    log = secured.run(*LIGHT, *signing_in, *trust, "--sasl-password", "wrong-horse").exits(1)
    assert "refused the sign-in" in log.splitlines()[-1]
    assert "--sasl-password" in log.splitlines()[-1]
    assert "wrong-horse" not in log


def test_a_certificate_that_is_not_trusted_is_named_as_the_cause(secured, signing_in):
    flags = *signing_in, "--sasl-password", PASSWORD, "--connect-timeout", "1s"
    assert "certificate verify failed" in secured.run(*LIGHT, *flags).exits(1).splitlines()[-1]


def test_every_command_does_its_whole_job_with_the_documented_rights_alone(
    own_broker, secured, streamclf, tmp_path
):
    secured.create(*ROLES)
    as_run = by_scram(own_broker, secured, documented_rights("run"), "SCRAM-SHA-256")
    as_feed = by_scram(own_broker, secured, documented_rights("feed"))
    as_learner = by_certificate(own_broker, secured, documented_rights("learner"))
    as_scorer = by_certificate(own_broker, secured, documented_rights("scorer"))
    documents = messages(300)

    def feed(some):
        corpus = write_corpus(tmp_path / "corpus.jsonl", some)
        streamclf("feed", corpus, *secured.options, *as_feed, "--label-delay", 5)
        for role in ("documents", "labels"):
            secured.send(role, [b"not JSON"])

    feed(documents[:100])
    secured.run(*LIGHT, *as_run).reaches("scored_total", 100).kill()

    service = learner(secured, *as_learner).ready()
    replica = scorer(secured, *as_scorer)
    feed(documents[100:200])
    replica.reaches("documents_total", 100).reaches("model_version", 200).stop()
    service.stop()

    feed(documents[200:])
    secured.run(*LIGHT, *as_run).reaches("model_version", 300)
    as_edit = by_scram(own_broker, secured, documented_rights("edit"))
    erased = streamclf("forget", documents[0]["id"], *secured.options, *as_edit)
    assert "Erased 1 example of 300" in erased.stdout
    assert_answered_once(secured, documents)
    assert len(secured.records("rejected", 6)) == 6
    assert secured.read("metrics", 1)


QUICK = {
    ("run", "NAME.rejected", "DescribeConfigs"),
    ("run", "NAME", "Read"),
    ("run", "NAME.run", "Write"),
    ("feed", "NAME.labels", "DescribeConfigs"),
}


@pytest.mark.parametrize(
    ("command", "right"),
    [
        pytest.param(
            command,
            right,
            id="-".join([command, *right[1:]]),
            marks=[] if (command, *right[1:]) in QUICK else pytest.mark.on_demand,
        )
        for command in COMMANDS
        for right in documented_rights(command)
    ],
)
def test_a_missing_right_is_named_at_start(own_broker, secured, streamclf, command, right):
    secured.create(*ROLES)
    rights = [each for each in documented_rights(command) if each != right]
    flags = by_certificate(own_broker, secured, rights)
    if command == "feed":
        corpus = write_corpus(secured.folder / "corpus.jsonl", messages(1))
        log = streamclf("feed", corpus, *secured.options, *flags, code=1).stderr
    elif command == "edit":
        log = streamclf("forget", "1", *secured.options, *flags, code=1).stderr
    elif command == "scorer":
        learner(secured).says("Published the model").kill()
        log = scorer(secured, *flags).exits(1)
    else:
        log = secured.run(*LIGHT, *flags, *["--learn-only"] * (command == "learner")).exits(1)
    kind, name, operation = right
    # That right alone does not let a user see a topic, so Kafka does not say that it is held.
    if [each[2] for each in rights if each[:2] == (kind, name)] == ["DescribeConfigs"]:
        operation += " and DescribeConfigs"
    assert f"Grant this user {operation} on the {kind.lower()}" in log.splitlines()[-1]
    assert name.replace("NAME", secured.name).rstrip("*") in log.splitlines()[-1]


def test_a_topic_that_may_not_be_created_is_named(own_broker, secured):
    flags = by_certificate(own_broker, secured, documented_rights("run"))
    refusal = secured.run(*LIGHT, *flags).exits(1)
    assert f"Create on the topic {secured.topic('documents')}" in refusal

"""SASL OAUTHBEARER on a real broker, which ends each session when its token expires."""

import time

import pytest

from tests.kafka.acls import documented_rights, new_user
from tests.kafka.deployment import LIGHT, Deployment, messages
from tests.kafka.fixtures import unique_name
from tests.kafka.load import Load, assert_exactly_once
from tests.kafka.loopback import SECRET, SECRETS, USER, TokenEndpoint, all_that_is_shown

LIFE = 5


@pytest.fixture
def secured(own_broker, tmp_path, request):
    with Deployment(own_broker.address(), unique_name(request), tmp_path) as deployment:
        deployment.create("documents", "labels")
        user = new_user(deployment, {*documented_rights("run"), ("Topic", "NAME.*", "Create")})
        deployment.tokens = deployment.enter_context(TokenEndpoint(user, LIFE, own_broker.security))
        authority = own_broker.security.authority
        deployment.options += [
            "--brokers",
            own_broker.address("SASL_SSL"),
            "--oauth-scope",
            "kafka",
        ]
        deployment.options += ["--ssl-cafile", authority, "--oauth-cafile", authority]
        yield deployment


def test_the_service_outlasts_its_tokens_and_an_outage_of_their_endpoint(secured):
    tokens = secured.tokens
    flags = "--oauth-token-url", tokens.url, "--oauth-client-id", USER, "--log-level", "debug"
    service = secured.run(*LIGHT, *flags, env={"STREAMCLF_OAUTH_CLIENT_SECRET": SECRET}).ready()
    with Load(secured) as load:
        time.sleep(LIFE + 1)
    assert_exactly_once(secured, service, load.documents)
    assert len(tokens.issued) >= 2

    tokens.failure = 503, b""
    service.says("gave no token (HTTP 503)")
    time.sleep(LIFE)
    tokens.failure, more = None, messages(20, seed=99)
    secured.send("documents", more)
    assert_exactly_once(secured, service, load.documents + more)
    shown = all_that_is_shown(secured, service)
    assert not [secret for secret in (*SECRETS, *tokens.issued) if secret in shown]


def test_a_wrong_secret_in_the_url_is_named_as_the_cause_and_not_shown(secured):
    url = secured.tokens.url.replace("//", f"//{USER}:wrong/horse#7@")
    log = secured.run(*LIGHT, "--oauth-token-url", url, "--log-level", "debug").exits(1)
    assert f"{secured.tokens.url} refused the sign-in (invalid_client)" in log
    assert "horse" not in log

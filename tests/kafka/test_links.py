"""Services behind a link that is slow, or that stops forwarding."""

import random
import re
import shutil
import time

import pytest

from tests.kafka.deployment import LIGHT, messages, unlabelled, write_corpus
from tests.kafka.load import Load, assert_exactly_once
from tests.kafka.process import Process
from tests.kafka.proxy import Proxy
from tests.kafka.scaling.replicas import assert_answered_once, goes_on, learner

STALLED = r"(running|connecting), with no progress for \d+ s on 40 unread records"


@pytest.fixture
def link(broker):
    with Proxy(broker) as proxy:
        yield proxy


def padded(count, size):
    """Tickets of about so many bytes each."""
    return [each | {"attachment": "x" * size} for each in messages(count)]


def test_a_fetch_that_outlasts_the_request_timeout_is_waited_for_while_it_arrives(deployment, link):
    deployment.create("documents")
    hurry = "--kafka-option", "request_timeout_ms=2000"
    service = deployment.run(*LIGHT, *link.flags, *hurry, forked=True).ready()
    link.down.rate = 250_000
    deployment.send("documents", padded(1, 900_000))
    service.reaches("documents_total", 1)
    assert "Trying again" not in service.log


def test_a_service_that_cannot_fetch_its_input_is_not_ready_and_says_why(deployment, link):
    deployment.create("documents")
    services = [learner(deployment, *link.flags, forked=True).ready()]
    services.append(deployment.start("score", *link.flags, forked=True).ready())
    link.starved = deployment.topic("documents")
    time.sleep(0.5)  # For the fetches that the broker holds already.
    documents = unlabelled(messages(40))
    deployment.send("documents", documents)
    for each in services:
        each.wait_until(lambda each=each: re.search(STALLED, each.get("/readyz")[1]), "the reason")
        assert (each.get("/readyz")[0], each.get("/healthz")[0]) == (503, 200)
    link.starved = None
    assert_answered_once(deployment, documents)
    for each in services:
        each.ready()


def test_a_copy_takes_over_from_a_service_that_is_cut_off_and_nothing_is_doubled(
    deployment, link, tmp_path
):
    deployment.create("documents", "labels", "predictions", partitions=2)
    deployment.run(*LIGHT, forked=True).ready().stop()
    shutil.copytree(deployment.state, tmp_path / "copy")
    first = deployment.run(*LIGHT, *link.flags, forked=True).ready()
    second = deployment.run(*LIGHT, state=tmp_path / "copy", forked=True).says("standby")
    with Load(deployment) as load:
        goes_on(first, "scored_total")
        link.is_cut = True
        goes_on(second, "scored_total")
        assert first.get("/readyz")[0] == 503
        link.is_cut = False  # What the first had sent now arrives.
        assert "has taken over" in first.exits(1)
    assert_exactly_once(deployment, second, load.documents)


@pytest.mark.on_demand
def test_cuts_of_any_length_lose_and_double_nothing(deployment, link):
    deployment.create("documents", "labels", "predictions", partitions=3)
    service = deployment.run(*LIGHT, *link.flags, forked=True)
    with Load(deployment) as load:
        for seconds in (2, 11, 25):
            goes_on(service, "scored_total")
            link.is_cut = True
            time.sleep(seconds)
            assert seconds < 5 or service.get("/readyz")[0] == 503
            link.is_cut = False
    assert_exactly_once(deployment, service, load.documents)


@pytest.mark.on_demand
def test_a_backlog_of_11_mb_gets_through_200_kb_a_second(deployment, link):
    deployment.create("documents", partitions=3)
    deployment.send("documents", documents := padded(5000, 2000))
    link.down.rate = link.up.rate = 200_000
    service = deployment.run(*LIGHT, *link.flags, forked=True)
    assert_exactly_once(deployment, service, documents)
    assert "Trying again" not in service.log


@pytest.mark.on_demand
def test_batches_shrink_until_their_output_fits_a_transaction(deployment, link):
    deployment.create("documents")
    deployment.send("documents", documents := padded(4000, 2000))
    link.up.rate = 150_000
    service = deployment.run(*LIGHT, *link.flags, "--include-document", forked=True)
    assert_exactly_once(deployment, service, documents)


@pytest.mark.on_demand
def test_an_archive_and_a_model_get_through_a_link_that_takes_long_over_each(deployment, link):
    chance = random.Random(0)
    documents = [
        each | {"text": " ".join(chance.randbytes(4).hex() for _ in range(400))}
        for each in messages(700)
    ]
    corpus = write_corpus(deployment.folder / "corpus.jsonl", documents)
    link.up.rate = 130_000
    arguments = ["feed", corpus, *deployment.options, *link.flags]
    feed = Process(arguments, None, deployment.folder / "feed.log")
    deployment.callback(feed.kill)
    assert "Published 700 documents" in feed.exits(0)

    learner(deployment, forked=True).reaches("model_version", 700).stop()
    link.up.rate = link.down.rate = 200_000
    service = learner(deployment, *link.flags, forked=True).says("Published the model")
    replica = deployment.start("score", *link.flags, forked=True)
    replica.reaches("documents_total", 700)
    assert "Trying again" not in service.log + replica.log

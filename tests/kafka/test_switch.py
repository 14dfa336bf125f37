"""A live deployment's switch of encoder."""

import sqlite3
from contextlib import closing

import pytest

from streamclf.state import describe, load_scorer
from streamclf.state.checkpoints import EXAMPLES
from streamclf.text.transformer import load_transformer
from tests.corpus_streams import E5, MINILM
from tests.kafka.deployment import messages
from tests.kafka.load import Load, assert_exactly_once
from tests.kafka.scaling.replicas import goes_on, learner, scorer
from tests.state.test_erasure import ID, WORD, contents_of, traces

LEARNERS = "--learner", "perceptron", "--learner", "dense-centroid"
WITHOUT_EXTRAS = "import streamclf.text.transformer_files as it; it.find_spec = lambda _: None"


@pytest.mark.parametrize("encoder", [MINILM, pytest.param(E5, marks=pytest.mark.on_demand)])
def test_under_load_and_kills_a_switch_loses_and_doubles_nothing_and_a_forget_is_complete(
    deployment, streamclf, minilm, encoder
):
    deployment.create("documents", "labels", "predictions", partitions=3)
    secret = {"id": ID, "text": f"my password is {WORD}", "label": "account"}
    deployment.send("documents", [secret])
    vector = load_transformer(encoder).encode([secret["text"]]).tobytes().replace(b"\0", b"")

    def start(every):
        return deployment.run(*LEARNERS, "--encoder", "static", "--checkpoint-every", every).ready()

    def holds_vector():
        return any(vector in content for content in contents_of(deployment.state).values())

    service = start("1h")
    with Load(deployment, a_tick=1) as load:
        goes_on(service, "scored_total")
        service.wait_until(lambda: service.metric("model_version") > 100, "examples")
        streamclf("rebuild", *deployment.options, "--encoder", encoder)
        service.kill()
        service = start("1h")
        service.wait_until(lambda: load_scorer(deployment.state).model.stored_width, "the takeover")
        goes_on(service, "scored_total")
        service.kill()  # Recovery has to repeat the transformer's answers, in other batches.
        service = start("300ms")
        goes_on(service, "scored_total")
    assert_exactly_once(deployment, service, [secret, *load.documents])
    service.stop()
    assert holds_vector()

    service = start("300ms")
    streamclf("forget", ID, *deployment.options)
    service.reaches("forgotten_documents_total", 1)
    service.wait_until(lambda: describe(deployment.state).examples == len(load.documents), "that")
    service.wait_until(lambda: describe(deployment.state).erasing_since is None, "the erasure")
    service.stop()
    assert not traces(deployment.state)
    assert not holds_vector()
    with closing(sqlite3.connect(deployment.state / EXAMPLES)) as db:
        assert db.execute("SELECT count(*) FROM vectors").fetchone() == (len(load.documents),)


def test_with_a_transformer_a_backlog_is_taken_in_small_batches_at_first(deployment, minilm):
    deployment.create("documents", "labels", "predictions")
    deployment.send("documents", messages(100))
    deployment.run(*LEARNERS, "--encoder", MINILM).reaches("model_version", 100)
    sizes = [sum(each["count"] for each in it["slices"]) for it in deployment.read("journal")]
    assert (next(filter(None, sizes)), sum(sizes)) == (16, 100)


def test_a_scorer_without_the_encoder_keeps_its_last_model_and_says_so(
    deployment, streamclf, minilm
):
    deployment.create("documents", "labels", "predictions")
    deployment.send("labels", messages(60)[:50])
    learner(deployment, "--skip-documents", every="100ms", learners=LEARNERS)
    lacking = deployment.start("score", prelude=WITHOUT_EXTRAS).reaches("model_version", 50)

    streamclf("rebuild", *deployment.options, "--encoder", MINILM)
    lacking.says("streamclf[encoder]").says("the last good model (version 50) is kept")
    deployment.send("labels", messages(60)[50:])
    deployment.send("documents", [{"text": "Where is my parcel?"}])
    assert deployment.read("predictions", 1)[0]["model_version"] == 50
    scorer(deployment).reaches("model_version", 60)
    assert lacking.metric("model_version") == 50

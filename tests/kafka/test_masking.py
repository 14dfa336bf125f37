"""Masking on a real broker."""

import pytest
import zstandard

from tests.kafka.deployment import LIGHT
from tests.kafka.scaling.replicas import learner, scorer
from tests.state.test_masking import CARD, SPELLINGS, leaks, with_cards

UNREADABLE = [{"text": [SPELLINGS[1]]}, f"card {SPELLINGS[0]}".encode()]


def test_no_card_reaches_the_model_topic_or_the_rejected_topic(deployment):
    deployment.create("documents", "labels", "predictions")
    deployment.send("documents", with_cards(40))
    deployment.send("labels", UNREADABLE, key=SPELLINGS[0].encode())
    service = learner(deployment, "--feature-field=paid").ready()
    replica = scorer(deployment, "--explain").reaches("model_version", 40)
    questions = [{"id": "q", "text": text} for text in (SPELLINGS[1], "[card]")]
    deployment.send(
        "documents", [*questions, *UNREADABLE], headers=[("pan", SPELLINGS[0].encode())]
    )
    answers = [each for each in deployment.read("predictions", 42) if each["id"] == "q"]
    assert answers[0]["terms"] == answers[1]["terms"]
    rejected = deployment.records("rejected", 4)
    assert all(b"[card]" in each.value for each in rejected)
    assert not CARD.search(repr(rejected).encode())

    replica.stop()
    service.stop()
    chunks = deployment.records("model")
    last = max(at for at, each in enumerate(chunks) if each.key == b"0")
    model = zstandard.decompress(b"".join(each.value for each in chunks[last:]))
    (deployment.folder / "published.model").write_bytes(model)
    assert not leaks(deployment.folder)


def test_a_mask_that_comes_between_a_crash_and_its_recovery_changes_nothing_published(
    deployment, streamclf
):
    deployment.create("documents", "labels", "predictions")
    flags = *LIGHT, "--checkpoint-every=1h"
    deployment.send("documents", with_cards(20))
    deployment.run(*flags, "--mask=none", forked=True).reaches("model_version", 20).stop()
    deployment.send("documents", with_cards(20, "late"))
    service = deployment.run(*flags, forked=True)
    published = deployment.read("predictions", 40)
    service.kill()

    streamclf("rebuild", "--state", deployment.state, "--mask=card")
    deployment.send("documents", with_cards(1, "last"))
    deployment.run(*flags, forked=True).reaches("model_version", 41).stop()
    *earlier, last = deployment.read("predictions", 41)
    assert (earlier, last["id"], last["model_version"]) == (published, "last0", 40)
    assert not leaks(deployment.state)


@pytest.mark.parametrize("whole", [False, True], ids=["masked", "with --include-document"])
def test_a_reviewed_document_stays_whole_only_if_it_is_passed_through(deployment, whole):
    deployment.create("documents", "labels", "review", "to.bug", "predictions")
    flags = [*LIGHT, "--route", deployment.topic("to.{label}"), "--route-reviewed"]
    flags += ["--review-topic", deployment.topic("review"), "--checkpoint-every=1h"]
    service = deployment.run(*flags, *["--include-document"] * whole, forked=True).ready()
    message = {"id": "t", "text": SPELLINGS[1], "number": int(SPELLINGS[0])}
    deployment.send("documents", [message])
    assert deployment.read("review", 1)[0].get("document") == (message if whole else None)
    service.kill()
    assert bool(leaks(deployment.folder)) == whole

    deployment.run(*flags, *["--include-document"] * (not whole), forked=True).ready()
    deployment.send("labels", [{"id": "t", "label": "bug"}])
    masked = message | {"text": "[card]", "number": "[card]"}
    assert deployment.read("to.bug", 1)[0]["document"] == (message if whole else masked)

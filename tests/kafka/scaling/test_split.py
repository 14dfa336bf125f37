"""A class splits in two under a learner and a scorer, with labels only on the marked answers."""

import json
import random

from tests.kafka.deployment import labels_of, unlabelled, write_corpus
from tests.kafka.scaling.replicas import assert_answered_once, learner, scorer

TOPICS = ("billing", "refund", "login", "delivery")
ROUNDS, AT_ONCE = 12, 100


def tickets(count, seed, merged):
    chance, made = random.Random(seed), []
    for number in range(count):
        topic = chance.choice(TOPICS)
        words = [chance.choice([topic] * 12 + [*TOPICS]) for _ in range(6)]
        text = " ".join(f"{word}{chance.randrange(20)}" for word in words)
        label = "money" if merged and topic in TOPICS[:2] else topic
        made.append({"id": f"{seed}-{number}", "text": text, "label": label})
    return made


def test_a_split_is_noticed_and_then_made_through_kills_and_with_a_scorer(
    deployment, streamclf, tmp_path
):
    deployment.create("documents", "labels", "predictions")
    archive = write_corpus(tmp_path / "old.jsonl", tickets(1500, 0, merged=True))
    streamclf("replay", archive, "--state", deployment.state)

    def start():
        return learner(deployment, "--checkpoint-every", "1h", every="200ms", learners=()).ready()

    service, replica = start(), scorer(deployment).reaches("model_version", 1500)
    sent, unmarked, learned, named = [], [], 1500, False
    for turn in range(ROUNDS):
        sent += (documents := tickets(AT_ONCE, 1 + turn, merged=False))
        deployment.send("documents", unlabelled(documents))
        answers = {it["id"]: it for it in deployment.read("predictions", len(sent))}
        marked = [each for each in documents if answers[each["id"]]["review"]]
        unmarked += [(it, answers[it["id"]]) for it in documents if it not in marked and turn]
        deployment.send("labels", labels_of(marked))
        if turn == 1:
            service.kill()
            service = start()
        replica.reaches("model_version", learned := learned + len(marked))
        named |= bool(replica.metric("class_under_check", **{"class": "money"}))

    right = [document["label"] == answer["label"] for document, answer in unmarked]
    assert named
    assert len(right) > ROUNDS * AT_ONCE / 2
    assert sum(right) >= 0.95 * len(right)

    split = ("classes", "split", "money", *TOPICS[:2], "--json", "--yes", *deployment.options)
    queued = json.loads(streamclf(*split).stdout)["examples"]
    assert 700 < queued < 800
    service.kill()
    service = start()
    replica.wait_until(lambda: replica.metric("model_version") == learned - queued, "the rebuild")
    sent += (documents := tickets(200, 99, merged=False))
    deployment.send("documents", unlabelled(documents))
    last = assert_answered_once(deployment, sent)[-200:]
    assert "money" not in {each["label"] for each in last}
    assert service.metric("waiting_documents") >= queued

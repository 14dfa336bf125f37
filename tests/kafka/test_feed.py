import json

from tests.kafka.deployment import labels_of, messages, unlabelled, write_corpus


def test_delayed_labels_go_to_their_own_topic_at_the_pace_that_is_asked(deployment, streamclf):
    documents = messages(41)
    corpus = write_corpus(deployment.folder / "corpus.jsonl", documents)
    done = streamclf("feed", corpus, *deployment.options, "--label-delay", 5, "--rate", 20)

    assert done.stdout == (
        f"Published 41 documents to {deployment.topic('documents')} "
        f"and 41 labels to {deployment.topic('labels')}.\n"
    )
    assert deployment.read("documents") == unlabelled(documents)
    assert deployment.read("labels") == labels_of(documents)
    records = deployment.records("documents")
    assert [record.key.decode() for record in records] == [each["id"] for each in documents]
    # Two seconds, less the half that it may make up for if the first is slow to go.
    assert records[-1].timestamp - records[0].timestamp > 1400


def test_what_cannot_be_read_or_is_too_large_for_the_topic_is_reported(deployment, streamclf):
    deployment.create("documents", configs={"max.message.bytes": "10000"})
    documents = messages(3)
    corpus = write_corpus(
        deployment.folder / "corpus.jsonl", [*documents, {"text": "x" * 20_000}, []]
    )
    kept = deployment.folder / "rejected.jsonl"
    done = streamclf("feed", corpus, *deployment.options, "--rejected", kept)

    assert deployment.read("documents") == documents
    assert "Rejected 2." in done.stdout
    assert "corpus.jsonl:4: It is over the 10,000 bytes" in done.stderr
    reasons = [json.loads(line)["reason"] for line in kept.read_text().splitlines()]
    assert reasons == ["too_large", "not_object"]


def test_a_document_keeps_its_time(deployment, streamclf):
    document = {"id": "1", "text": "hello", "time": "1970-01-02T00:00:00Z"}
    corpus = write_corpus(deployment.folder / "corpus.jsonl", [document])
    streamclf("feed", corpus, *deployment.options)
    assert deployment.read("documents") == [document | {"time": 86_400}]

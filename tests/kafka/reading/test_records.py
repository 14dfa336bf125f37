"""Whatever is on the input topics, the service answers or rejects it once and moves on."""

import json
import uuid

import pytest

from tests.kafka.deployment import LIGHT, Deployment

LARGEST = 1_048_588 - 100
"""A broker's default limit, less the framing of one record."""


@pytest.fixture(scope="module")
def shared(broker, tmp_path_factory):
    with Deployment(broker, f"records-{uuid.uuid4().hex}", tmp_path_factory.mktemp("r")) as made:
        made.service = made.run(*LIGHT, "--partitions", 1, "--max-classes", 3).ready()
        yield made


class Outcome:
    """What the service makes of the records sent from now on."""

    def __init__(self, deployment):
        self._deployment = deployment
        self._before = len(deployment.records("predictions")), len(deployment.records("rejected"))

    def settled(self):
        """The new predictions and rejections, once a document sent after them all is answered."""
        deployment, marker = self._deployment, uuid.uuid4().hex
        deployment.send("documents", [{"id": marker, "text": "the end"}])

        def up_to_the_marker():
            predictions = deployment.read("predictions")[self._before[0] :]
            return predictions if predictions and predictions[-1]["id"] == marker else None

        predictions = deployment.service.wait_until(up_to_the_marker, "the partition to move on")
        return predictions[:-1], deployment.records("rejected")[self._before[1] :]


@pytest.fixture
def outcome(shared):
    return Outcome(shared)


def header(record, name):
    return dict(record.headers)[name].decode()


def ids(predictions):
    return [each["id"] for each in predictions]


def test_a_document_before_any_label_gets_a_null_label_keyed_by_its_id(shared, outcome):
    shared.send("documents", [{"id": "first", "text": "hello"}])
    [prediction], _ = outcome.settled()
    assert (prediction["label"], prediction["model_version"]) == (None, 0)
    assert b"first" in [record.key for record in shared.records("predictions")]


def test_what_is_no_json_object_is_rejected_once_with_its_cause(shared, outcome):
    values = [b"plain words", b"[1, 2]", b"", b"\xff\xfe\x00"]
    sent = shared.send("documents", values)
    predictions, rejected = outcome.settled()
    assert predictions == []
    assert [record.value for record in rejected] == values
    assert [header(record, "reason") for record in rejected[:2]] == ["not_json", "not_object"]
    assert "JSON" in header(rejected[0], "cause")
    assert header(rejected[0], "origin") == f"{shared.topic('documents')}/0/{sent[0].offset}"
    shared.service.reaches("rejected_total", 1, reason="not_object")


def test_an_unreadable_label_is_rejected_too(shared, outcome):
    shared.send("labels", [{"id": "no label here"}])
    shared.service.reaches("rejected_total", 1, reason="no_label")
    _, [rejected] = outcome.settled()
    assert header(rejected, "origin").startswith(shared.topic("labels"))


def test_an_unreadable_record_as_large_as_the_broker_allows_is_cut_to_fit(shared, outcome):
    shared.send("documents", [b"x" * LARGEST], shared.producer(max_request_size=2 << 20))
    _, [rejected] = outcome.settled()
    assert rejected.value == b"x" * len(rejected.value)
    assert 1_000_000 < len(rejected.value) < LARGEST
    assert header(rejected, "original_bytes") == str(LARGEST)


def test_a_record_that_unpacks_to_100_megabytes_is_rejected_without_its_value(shared, outcome):
    producer = shared.producer(compression_type="zstd", max_request_size=1 << 30)
    shared.send("documents", [b"x" * 100_000_000], producer)
    _, [rejected] = outcome.settled()
    assert (header(rejected, "reason"), rejected.value) == ("too_large", b"")


def test_an_id_or_a_label_of_500_kilobytes_is_rejected(shared, outcome):
    huge = "x" * 500_000
    shared.send("documents", [{"id": huge, "text": "a"}, {"text": "a", "label": huge}])
    predictions, rejected = outcome.settled()
    assert predictions == []
    assert [header(record, "reason") for record in rejected] == ["bad_id", "bad_label"]
    assert json.loads(rejected[0].value)["id"] == huge


class NotUtf8(str):
    def encode(self, *_):
        return b"\xff" * len(self)


@pytest.mark.parametrize("codec", [None, "gzip"])
def test_a_header_key_that_is_not_utf8_hides_no_record_of_its_batch(shared, outcome, codec):
    producer = shared.producer(linger_ms=60_000, compression_type=codec)
    for name, key in [("before", "fine"), ("odd", NotUtf8("key")), ("after", "fine")]:
        value = json.dumps({"id": name, "text": "words"}).encode()
        producer.send(shared.topic("documents"), value, headers=[(key, b"value")])
    producer.flush()
    predictions, rejected = outcome.settled()
    assert (ids(predictions), rejected) == (["before", "odd", "after"], [])


@pytest.mark.parametrize("key", [b"customer-7", b"\xff\xfe"])
def test_two_documents_with_the_same_key_are_two_documents(shared, outcome, key):
    sent = shared.send("documents", [{"text": "one"}, {"text": "two"}], key=key)
    predictions, _ = outcome.settled()
    assert ids(predictions) == [f"{each.topic}/0/{each.offset}" for each in sent]


def test_a_tombstone_is_counted_and_skipped(shared, outcome):
    shared.send("documents", [None], key=b"gone")
    shared.send("labels", [None], key=b"gone")
    shared.service.reaches("tombstones_total", 2)
    assert outcome.settled() == ([], [])


def test_json_behind_a_schema_registry_prefix_is_read_and_avro_is_named(shared, outcome):
    prefix = b"\x00\x00\x00\x00\x2a"
    shared.send("documents", [prefix + b'{"id": "framed", "text": "a"}', prefix + b"\x0ahello"])
    predictions, [rejected] = outcome.settled()
    assert ids(predictions) == ["framed"]
    assert "Avro" in header(rejected, "cause")


def test_batches_in_every_codec_are_read(shared, outcome):
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        document = {"id": codec, "text": "text that is worth compressing " * 100}
        shared.send("documents", [document], shared.producer(compression_type=codec))
    assert ids(outcome.settled()[0]) == codecs


def test_an_aborted_upstream_transaction_is_never_classified_or_learned(shared, outcome):
    producer = shared.producer(transactional_id=shared.name + ".upstream")
    producer.init_transactions()
    for name, end in [("lost", producer.abort_transaction), ("kept", producer.commit_transaction)]:
        producer.begin_transaction()
        shared.send("documents", [{"id": name, "text": name, "label": name}], producer)
        end()
    assert ids(outcome.settled()[0]) == ["kept"]
    assert "lost" not in shared.read("predictions")[-1]["scores"]
    assert "kept" in shared.read("predictions")[-1]["scores"]


def test_labels_past_the_class_limit_are_rejected_and_the_service_stays_up(shared, outcome):
    documents = [{"id": f"n{n}", "text": "some text", "label": f"class {n}"} for n in range(10)]
    shared.send("documents", documents)
    predictions, rejected = outcome.settled()
    assert ids(predictions) == ids(documents)
    assert {header(record, "reason") for record in rejected} == {"class_limit"}
    assert json.loads(rejected[-1].value) == documents[-1]


def test_partitions_that_are_added_are_picked_up_without_a_restart(shared):
    answered = len(shared.records("predictions"))
    shared.admin.create_partitions({shared.topic("documents"): 2})
    shared.service.says(f"Now also reading {shared.topic('documents')}/1")
    shared.send("documents", [{"id": "new", "text": "a"}], shared.producer(), partition=1)
    assert ids(shared.read("predictions", answered + 1)[answered:]) == ["new"]

from kafka import KafkaConsumer, KafkaProducer

from streamclf_connectors.kafka.client.cluster import Connector
from streamclf_connectors.kafka.client.types import OutgoingRecord
from streamclf_connectors.kafka.settings import ConnectionSettings


def test_a_transaction_places_keys_as_the_client_places_them(deployment):
    topic, keys = deployment.topic("documents"), [b"\xff7" * n + b"k" * (n % 2) for n in range(80)]
    deployment.create("documents", partitions=7)
    with Connector(ConnectionSettings(deployment.brokers)).connect() as cluster:
        cluster.producer(deployment.name).transact(
            [OutgoingRecord(topic, b"", key) for key in keys]
        )
    servers = {"bootstrap_servers": deployment.brokers}
    with KafkaConsumer(topic, auto_offset_reset="earliest", **servers) as consumer:
        placed = {record.key: record.partition for _, record in zip(keys, consumer, strict=False)}
    with KafkaProducer(**servers) as plain:
        sent = {key: plain.send(topic, b"", key) for key in keys}
        assert placed == {key: future.get().partition for key, future in sent.items()}
    assert len(set(placed.values())) == 7

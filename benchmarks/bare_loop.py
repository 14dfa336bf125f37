"""What kafka-python alone can do: a document in and a ready-made prediction out, in transactions.

Its clients have the service's own settings and batch size, so the two differ only in the work.
"""

import sys

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

from streamclf_connectors.kafka.client.link import BATCH_RECORDS
from streamclf_connectors.kafka.client.options import ClientOptions
from streamclf_connectors.kafka.reading.reader import READ_AHEAD
from streamclf_connectors.kafka.settings import ConnectionSettings

PREDICTION = (
    b'{"id":"document-12345","label":"billing","confidence":0.931234,"scores":{"billing":0.931234,'
    b'"refund":0.051234,"account":0.011234},"review":false,"model_version":12345}'
)


def main(brokers: str, name: str) -> None:
    options = ClientOptions(ConnectionSettings(brokers))
    consumer = KafkaConsumer(**options.of(KafkaConsumer, max_partition_fetch_bytes=READ_AHEAD // 2))
    producer = KafkaProducer(**options.of(KafkaProducer, transactional_id=name))
    documents, predictions = TopicPartition(f"{name}.documents", 0), f"{name}.predictions"
    consumer.assign([documents])
    consumer.seek(documents, 0)
    producer.init_transactions()
    producer.partitions_for(predictions)
    print("Running.", file=sys.stderr, flush=True)
    while True:
        if records := consumer.poll(100, BATCH_RECORDS).get(documents):
            producer.begin_transaction()
            for record in records:
                producer.send(predictions, PREDICTION, record.key)
            done = OffsetAndMetadata(records[-1].offset + 1, "", -1)
            producer.send_offsets_to_transaction({documents: done}, name)
            producer.commit_transaction()


if __name__ == "__main__":
    main(*sys.argv[1:])

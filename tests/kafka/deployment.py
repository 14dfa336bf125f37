"""One --name on a real broker, driven from outside with plain kafka-python clients."""

import json
import logging
from contextlib import ExitStack, suppress

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from deploy.kafka.broker import free_ports
from streamclf_connectors.kafka.client.admin import with_retries
from streamclf_connectors.kafka.client.cluster import Connector
from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.settings import ConnectionSettings
from streamclf_connectors.synthetic import tickets
from tests.kafka.process import Process, wait_until

LIGHT = ("--learner", "perceptron")
"""For tests that are not about learning."""


def messages(count, seed=0):
    """Synthetic labelled tickets, as the documents topic takes them."""
    return [{"id": t.id, "text": t.text, "label": t.labels[0]} for t in tickets(count, seed)]


def unlabelled(documents):
    return [{"id": each["id"], "text": each["text"]} for each in documents]


def labels_of(documents):
    return [{"id": each["id"], "label": each["label"]} for each in documents]


def write_corpus(path, documents):
    path.write_text("".join(json.dumps(each) + "\n" for each in documents))
    return path


class Deployment(ExitStack):
    """A role is the end of a topic's name: documents, labels, predictions and so on."""

    def __init__(self, brokers, name, folder):
        super().__init__()
        self.brokers, self.name, self.folder = brokers, name, folder
        self.state = folder / "state"
        self.options = ["--brokers", brokers, "--name", name]
        self.admin = self.enter_context(
            KafkaAdminClient(bootstrap_servers=brokers, reconnect_backoff_max_ms=200)
        )
        self._producer = None
        self._processes = []

    def __exit__(self, failure, *details):
        for process in self._processes:
            process.kill()
            # pytest shows this if the test fails.
            logging.warning("%s\n%s", process.arguments, process.log)
        return super().__exit__(failure, *details)

    def start(self, command, *arguments, port=None, **details):
        """Start `streamclf COMMAND` on this deployment, with a metrics port of its own."""
        port = port or free_ports(1)[0]
        log = self.folder / f"process-{len(self._processes)}.log"
        arguments = [command, *self.options, "--metrics-port", port, *arguments]
        self._processes.append(Process(arguments, port, log, **details))
        return self._processes[-1]

    def run(self, *arguments, state=None, **details):
        return self.start("run", "--state", state or self.state, *arguments, **details)

    def topic(self, role):
        return f"{self.name}.{role}"

    def ask(self, question):
        """Call it with an admin client that does not wait on a frozen broker."""

        def answer():
            connector = Connector(ConnectionSettings(self.brokers))
            with suppress(BrokerError), connector.connect() as cluster:
                return [with_retries(self.brokers, lambda: question(cluster.admin.client))]

        return wait_until(answer, "an answer from Kafka")[0]

    def create(self, *roles, partitions=1, configs=None):
        """Topics with no time limit: Kafka would delete a test's backdated records as it runs."""
        wanted = {"num_partitions": partitions, "configs": {"retention.ms": "-1"} | (configs or {})}
        topics = {self.topic(role): wanted for role in roles}
        self.admin.create_topics(topics, wait_for_metadata=True)

    def producer(self, **options):
        producer = KafkaProducer(
            bootstrap_servers=self.brokers,
            **{"allow_auto_create_topics": False, "linger_ms": 10, "retry_backoff_ms": 20}
            | options,
        )
        self.callback(producer.close, timeout=10)
        return producer

    def send(self, role, values, producer=None, details_of=lambda _: {}, **details):
        """Publish dictionaries as JSON, and anything else as it is. Returns when Kafka has them."""
        self._producer = self._producer or self.producer(batch_size=1 << 17)
        producer = producer or self._producer
        sent = [
            producer.send(
                self.topic(role),
                json.dumps(value).encode() if isinstance(value, dict) else value,
                **details | details_of(value),
            )
            for value in values
        ]
        producer.flush()
        return [future.get() for future in sent]

    def records(self, role, at_least=0):
        return self.records_in([role], at_least)

    def records_in(self, roles, at_least=0):
        """All that a read_committed reader sees, once that is at least so many records."""
        partitions, found = [], []
        for topic in self.admin.describe_topics(list(map(self.topic, roles))):
            assert topic["partitions"], f"there is no topic {topic['name']}"
            partitions += [
                TopicPartition(topic["name"], n) for n in range(len(topic["partitions"]))
            ]
        with KafkaConsumer(
            bootstrap_servers=self.brokers,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=50,
            max_poll_records=100_000,
        ) as consumer:
            consumer.assign(partitions)

            def read_to_the_end():
                more_may_come = self._is_running()
                ends = consumer.end_offsets(partitions)
                while any(consumer.position(each) < end for each, end in ends.items()):
                    for records in consumer.poll(100).values():
                        found.extend(records)
                assert more_may_come or len(found) >= at_least, f"only {len(found)} in {roles}"
                return len(found) >= at_least

            wait_until(read_to_the_end, f"{at_least} records in {roles}")
        return found

    def read(self, role, at_least=0):
        return [json.loads(record.value) for record in self.records(role, at_least)]

    def _is_running(self):
        return not self._processes or any(
            process.popen.poll() is None for process in self._processes
        )

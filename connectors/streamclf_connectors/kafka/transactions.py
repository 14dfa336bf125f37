"""Publishing messages and a group's offsets together, or not at all."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kafka import TopicPartition
from kafka.errors import TransactionalIdAuthorizationFailedError
from kafka.structs import ConsumerGroupMetadata

from streamclf_connectors.kafka.cluster import Cluster
from streamclf_connectors.kafka.epochs import LastReads
from streamclf_connectors.kafka.errors import missing_rights
from streamclf_connectors.kafka.group_offsets import for_commit
from streamclf_connectors.kafka.watchdog import within_patience


class Message(NamedTuple):
    """The arguments of KafkaProducer.send, in its order."""

    topic: str
    value: bytes
    key: bytes | None = None
    headers: list[tuple[str, bytes]] | None = None
    partition: int | None = None


class Transactions:
    """After any exception it is spent, and whether the last commit held is for Kafka to say."""

    def __init__(self, cluster: Cluster, transactional_id: str, seconds: int | None = None) -> None:
        """Fence whoever had this id, and settle any transaction that they left open.

        Give `seconds` if a transaction may take longer than that of a batch.
        """
        self._brokers, self._seconds = cluster.brokers, seconds
        longer = {"transaction_timeout_ms": seconds * 1000} if seconds else {}
        self._producer = cluster.producer(transactional_id=transactional_id, **longer)
        complaint = (
            f"Kafka at {cluster.brokers} does not start transactions. With fewer than three "
            "brokers, it needs a lower transaction.state.log.replication.factor and "
            "transaction.state.log.min.isr."
        )
        try:
            within_patience(self._producer.init_transactions, lambda: complaint)
        except TransactionalIdAuthorizationFailedError:
            right = f"Write on the transactional id {transactional_id}"
            raise missing_rights(cluster.brokers, right) from None

    def commit(
        self,
        messages: Sequence[Message],
        offsets: Mapping[TopicPartition, int],
        group: ConsumerGroupMetadata | str,
        last_reads: LastReads | None = None,
    ) -> list[int]:
        """Return the offset that each message was given."""
        producer = self._producer

        def commit() -> list[int]:
            producer.begin_transaction()
            sent = [producer.send(*message) for message in messages]
            if offsets:
                producer.send_offsets_to_transaction(for_commit(offsets, last_reads or {}), group)
            producer.flush()
            # commit_transaction() can report success though records were lost, so ask each of them.
            written = [future.get().offset for future in sent]
            producer.commit_transaction()
            return written

        complaint = f"Kafka at {self._brokers} did not confirm a transaction"
        return producer.confirm(commit, complaint, self._seconds)

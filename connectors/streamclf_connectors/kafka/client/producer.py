"""kafka-python's producer, with confirmed sends and transactions that have a time limit."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.errors import KafkaError, RetriableError, UnknownError
from kafka.partitioner import murmur2
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from streamclf_connectors.kafka.client.batches import packed
from streamclf_connectors.kafka.client.link import Window
from streamclf_connectors.kafka.client.timeouts import with_timeout
from streamclf_connectors.kafka.client.types import Cursor, Offsets, OutgoingRecord, Partition
from streamclf_connectors.kafka.errors import missing_rights

Result = TypeVar("Result")


class Producer(KafkaProducer):  # type: ignore[misc]
    """A producer that shrinks its batches until the topics accept them.

    After any exception the producer must be abandoned, and only Kafka knows whether a transaction
    held.
    """

    brokers: str
    batch_records: Window

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.confirmed: Counter[str] = Counter()
        """The records given to `enqueue` that Kafka has confirmed, by topic."""
        self._unconfirmed: list[Any] = []
        self._refusals: deque[KafkaError] = deque(maxlen=1)
        """A broker's latest error, which the client may still be retrying."""
        self._batch_sizes: dict[str, int] = {}
        """The batch size of each topic that refused a batch as too large."""
        sender, config, refusals = self._sender, self._accumulator.config, self._refusals
        sizes, is_transactional = self._batch_sizes, bool(self.config["transactional_id"])
        dispatch = sender._dispatch_error

        def on_error(batch: Any, error: KafkaError, partition_response: Any) -> None:
            if sender._can_split(batch, type(error)):
                topic, half = batch.topic_partition.topic, batch.records.size_in_bytes() // 2
                sizes[topic] = min(sizes.get(topic, half), half)
                if not is_transactional:  # Then the client makes the batches.
                    config["batch_size"] = min(sizes.values())
                if isinstance(batch, _ReadyBatch):
                    batch.prepare_to_split()
            elif partition_response is not None:
                error.args = (f"writing to {batch.topic_partition.topic}: {error.args[0]}",)
                refusals.append(error)
            dispatch(batch, error, partition_response)

        sender._dispatch_error = on_error
        self._settled_at = settled_at = deque([0.0], maxlen=1)
        """When Kafka last answered for a batch."""
        deallocate = self._accumulator.deallocate

        def on_settled(batch: Any) -> None:
            settled_at.append(time.monotonic())
            deallocate(batch)

        self._accumulator.deallocate = on_settled

    def enqueue(self, record: OutgoingRecord) -> None:
        """Send a record outside any transaction. The queue has no bound but `confirm`."""
        sent = self.send(
            record.topic, record.value, record.key, list(record.headers), record.partition
        )
        self._unconfirmed.append(sent)

    def confirm(self) -> None:
        """Wait until Kafka has every record that was enqueued."""
        sent, self._unconfirmed = self._unconfirmed, []
        try:
            self._wait(lambda: self._flushed(sent), "did not confirm the records")
        finally:
            self.confirmed.update(each.value.topic for each in sent if each.succeeded())

    def fence(self) -> None:
        """Fence the last producer of this transactional id, and settle its open transaction."""
        try:
            self._wait(
                self.init_transactions,
                "does not start transactions. After a broker has frozen, that can last for the "
                "brokers' request.timeout.ms. With fewer than three brokers, it needs a lower "
                "transaction.state.log.replication.factor and transaction.state.log.min.isr",
            )
        except errors.TransactionalIdAuthorizationFailedError:
            right = f"Write on the transactional id {self.config['transactional_id']}"
            raise missing_rights(self.brokers, right) from None

    def transact(
        self,
        records: Sequence[OutgoingRecord],
        cursor: Cursor | None = None,
        group: object = None,
        taken: int = 0,
    ) -> Offsets:
        """Publish records and a group's offsets together, and return each partition's first offset.

        `group` is the group's name, or a member's `generation`. `taken` is the number of input
        records behind this output: after a slow transaction, batches take fewer.
        """
        offsets, last_reads = cursor or Cursor({})
        # The leader epoch field cannot say which record it belongs to, so the metadata does.
        notes = {each: msgspec.json.encode(last).decode() for each, last in last_reads.items()}
        marks = {
            TopicPartition(*each): OffsetAndMetadata(offset, notes.get(each, ""), -1)
            for each, offset in offsets.items()
        }

        def run() -> Offsets:
            self.begin_transaction()
            sent = self._send_in_batches(records)
            if marks:
                self.send_offsets_to_transaction(marks, group)
            # commit_transaction() can report success though records were lost, so ask each batch.
            self.flush()
            written = {
                Partition(*each.topic_partition): each.first_offset() for each in reversed(sent)
            }
            self.commit_transaction()
            return written

        began = time.monotonic()
        try:
            return self._wait(run, "did not confirm a transaction")
        finally:
            self.batch_records.record(taken, time.monotonic() - began)

    def flush(self, timeout: float | None = None) -> None:
        while True:
            # The client raises this if a batch that it waits for is split. We wait for the halves.
            with suppress(UnknownError):
                super().flush(timeout)
                return

    def _send_in_batches(self, records: Sequence[OutgoingRecord]) -> list["_ReadyBatch"]:
        """Queue records as whole batches. A `send` for each would cost more than classifying."""
        accumulator, config = self._accumulator, self._accumulator.config
        batches = [
            _ReadyBatch(partition, encoded, config["compression_attrs"])
            for partition, placed in self._by_partition(records).items()
            for encoded in packed(
                placed, self._batch_sizes.get(partition.topic, config["batch_size"])
            )
        ]
        for batch in batches:
            self._ensure_valid_record_size(batch.records.size_in_bytes())
            self._transaction_manager.maybe_add_partition_to_transaction(batch.topic_partition)
            with accumulator._tp_lock(batch.topic_partition):
                accumulator._incomplete.add(batch)
                accumulator._batches[batch.topic_partition].append(batch)
        self._sender.wakeup()
        return batches

    def _by_partition(
        self, records: Sequence[OutgoingRecord]
    ) -> dict[TopicPartition, list[OutgoingRecord]]:
        by_topic: dict[str, list[OutgoingRecord]] = defaultdict(list)
        for record in records:
            by_topic[record.topic].append(record)
        for topic in by_topic:  # Together, since the client asks for metadata ten times a second.
            self._sender.add_topic(topic)
        placed: dict[tuple[str, int], list[OutgoingRecord]] = defaultdict(list)
        for topic, some in by_topic.items():
            if (count := len(self.partitions_for(topic))) == 1:
                placed[topic, 0] = some
                continue
            for record in some:
                if (partition := record.partition) is None:  # As Kafka's Java producer places keys.
                    partition = (murmur2(record.key or b"") & 0x7FFFFFFF) % count
                placed[topic, partition].append(record)
        return {TopicPartition(*partition): some for partition, some in placed.items()}

    def _flushed(self, sent: list[Any]) -> None:
        self.flush()
        for future in sent:
            future.get()

    def _wait(self, call: Callable[[], Result], failure: str) -> Result:
        def with_cause() -> str:
            cause = "".join(f" ({each})" for each in self._refusals.copy())
            return f"Kafka at {self.brokers} {failure}{cause}."

        self._refusals.clear()
        try:
            return with_timeout(call, with_cause, lambda: self._settled_at[0])
        except KafkaError as error:
            # A record's own error may say only that its batch was refused.
            final = (each for each in self._refusals.copy() if not isinstance(each, RetriableError))
            raise next(final, error) from None

    def abandon(self) -> None:
        """Stop sending at once. A sender left running could fence the producer that replaces it.

        close() first flushes, and gives up before stopping the sender if that times out.
        """
        self._sender.force_close()


class _ReadyBatch(ProducerBatch):  # type: ignore[misc]
    """A batch of records that are already encoded, and that succeed or fail together."""

    def __init__(self, partition: TopicPartition, encoded: list[bytes], compression: int) -> None:
        # With no room left it counts as full, and is sent without lingering.
        super().__init__(partition, MemoryRecordsBuilder(2, compression, batch_size=0))
        self.records.skip(len(encoded))
        builder = self.records._builder
        builder._buffer += b"".join(encoded)
        builder._num_records, builder._last_offset = len(encoded), len(encoded) - 1
        builder._first_timestamp = builder._max_timestamp = int(time.time() * 1000)

    def prepare_to_split(self) -> None:
        """Give each record a future, by which the client follows the halves of a split batch."""
        self._record_futures = [
            FutureRecordMetadata(self.produce_future, index, None, None, -1, -1, -1)
            for index in range(self.record_count)
        ]

    def first_offset(self) -> int:
        """Wait until Kafka has every record, and return the first offset. Raise on a refusal."""
        self.produce_future.wait()
        futures = self._record_futures or [
            FutureRecordMetadata(self.produce_future, 0, None, None, -1, -1, -1)
        ]
        offsets: list[int] = [future.get().offset for future in futures]
        return offsets[0]

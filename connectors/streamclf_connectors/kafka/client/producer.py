"""kafka-python's producer, with confirmed sends and transactions that have a time limit."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.errors import KafkaError, RetriableError, UnknownError

from streamclf_connectors.kafka.client.timeouts import with_timeout
from streamclf_connectors.kafka.client.types import Cursor, OutgoingRecord
from streamclf_connectors.kafka.errors import missing_rights

Result = TypeVar("Result")


class Producer(KafkaProducer):  # type: ignore[misc]
    """It shrinks its batches until the topics accept them, without reading their settings.

    After any exception it must be abandoned, and whether a transaction held is for Kafka to say.
    """

    brokers: str

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.confirmed: Counter[str] = Counter()
        """The records given to `enqueue` that Kafka has confirmed, by topic."""
        self._unconfirmed: list[Any] = []
        self._refusals: deque[KafkaError] = deque(maxlen=1)
        """A broker's latest error, which the client may still be retrying."""
        sender, config, refusals = self._sender, self._accumulator.config, self._refusals
        dispatch = sender._dispatch_error

        def on_error(batch: Any, error: KafkaError, partition_response: Any) -> None:
            if sender._can_split(batch, type(error)):
                config["batch_size"] = min(config["batch_size"], batch.records.size_in_bytes() // 2)
            elif partition_response is not None:
                error.args = (f"writing to {batch.topic_partition.topic}: {error.args[0]}",)
                refusals.append(error)
            dispatch(batch, error, partition_response)

        sender._dispatch_error = on_error

    def enqueue(self, record: OutgoingRecord) -> None:
        """Send a record outside any transaction. The queue has no bound but `confirm`."""
        self._unconfirmed.append(self._send(record))

    def confirm(self) -> None:
        """Wait until Kafka has every record that was enqueued."""
        sent, self._unconfirmed = self._unconfirmed, []
        try:
            self._wait(lambda: self._offsets_of(sent), "did not confirm the records")
        finally:
            self.confirmed.update(each.value.topic for each in sent if each.succeeded())

    def fence(self) -> None:
        """Fence whoever had this transactional id, and settle any transaction they left open."""
        try:
            self._wait(
                self.init_transactions,
                "does not start transactions. With fewer than three brokers, it needs a lower "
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
        seconds: float | None = None,
    ) -> list[int]:
        """Publish records and a group's offsets together, and return each record's offset.

        `group` is the group's name, or a member's `generation`.
        """
        offsets, last_reads = cursor or Cursor({})
        # The leader epoch field cannot say which record it belongs to, so the metadata does.
        notes = {each: msgspec.json.encode(last).decode() for each, last in last_reads.items()}
        marks = {
            TopicPartition(*each): OffsetAndMetadata(offset, notes.get(each, ""), -1)
            for each, offset in offsets.items()
        }

        def run() -> list[int]:
            self.begin_transaction()
            sent = list(map(self._send, records))
            if marks:
                self.send_offsets_to_transaction(marks, group)
            # commit_transaction() can report success though records were lost, so ask each of them.
            written = self._offsets_of(sent)
            self.commit_transaction()
            return written

        return self._wait(run, "did not confirm a transaction", seconds)

    def flush(self, timeout: float | None = None) -> None:
        while True:
            # The client raises this if a batch that it waits for is split. We wait for the halves.
            with suppress(UnknownError):
                super().flush(timeout)
                return

    def _send(self, record: OutgoingRecord) -> Any:
        headers = [(name, value or b"") for name, value in record.headers]
        return self.send(*record._replace(headers=headers))

    def _offsets_of(self, sent: list[Any]) -> list[int]:
        self.flush()
        return [future.get().offset for future in sent]

    def _wait(
        self, call: Callable[[], Result], failure: str, seconds: float | None = None
    ) -> Result:
        def with_cause() -> str:
            cause = "".join(f" ({each})" for each in self._refusals.copy())
            return f"Kafka at {self.brokers} {failure}{cause}."

        self._refusals.clear()
        try:
            return with_timeout(call, with_cause, seconds)
        except KafkaError as error:
            # A record's own error may say only that its batch was refused.
            final = (each for each in self._refusals.copy() if not isinstance(each, RetriableError))
            raise next(final, error) from None

    def abandon(self) -> None:
        """Stop sending at once. A sender left running could fence the producer that replaces it.

        close() first flushes, and gives up before stopping the sender if that times out.
        """
        self._sender.force_close()

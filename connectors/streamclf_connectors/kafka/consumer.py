"""kafka-python's consumer, with its fetch limits applied to records after decompression."""

from itertools import islice
from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import ConsumerRecord, Fetcher

from streamclf_connectors.kafka.batches import replace_batch_class


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """A poll returns at most `fetch_max_bytes` of unpacked records, and at most
    `max_partition_fetch_bytes` from one partition. Its last record may go past either.
    """

    def __init__(self, **options: Any) -> None:
        replace_batch_class()
        super().__init__(**options)
        self._fetcher = _BoundedFetcher(self._client, self._subscription, **self.config)


class _BoundedFetcher(Fetcher):  # type: ignore[misc]
    class PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
        stop_at = 0
        """The value of `bytes_read` at which to stop taking."""

        def take(self, n: int | None = None) -> list[ConsumerRecord]:
            records = []
            for record in islice(self.record_iterator, n):
                records.append(record)
                if self.bytes_read >= self.stop_at:
                    break
            return records

    def fetched_records(self, *arguments: Any, **options: Any) -> Any:
        while True:
            self._room = self.config["fetch_max_bytes"]
            records, more = super().fetched_records(*arguments, **options)
            # The client takes up one half-read partition a call, and would wait between them.
            if records or all(map(self._subscriptions.is_paused, self._paused_partition_records)):
                return records, more

    def _append(self, drained: Any, part: PartitionRecords, max_records: int, *rest: Any) -> int:
        """Returns the records taken, or all that were allowed in order to end the poll."""
        before = part.bytes_read
        part.stop_at = before + min(self._room, self.config["max_partition_fetch_bytes"])
        taken: int = super()._append(drained, part, max_records, *rest)
        self._room -= part.bytes_read - before
        return max_records if taken and part.bytes_read >= part.stop_at else taken

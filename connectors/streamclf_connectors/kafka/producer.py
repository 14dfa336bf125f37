"""kafka-python's producer, made to work with a topic whose `max.message.bytes` is small."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from kafka import KafkaProducer
from kafka.errors import KafkaError, RetriableError, UnknownError

from streamclf_connectors.kafka.watchdog import within_patience

Result = TypeVar("Result")


class Producer(KafkaProducer):  # type: ignore[misc]
    """It finds a batch size that the topics accept, so it needs no right to read their settings."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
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

    def flush(self, timeout: float | None = None) -> None:
        while True:
            # The client raises this if a batch that it waits for is split. We wait for the halves.
            with suppress(UnknownError):
                super().flush(timeout)
                return

    def confirm(
        self, wait: Callable[[], Result], complaint: str, patience: float | None = None
    ) -> Result:
        """Wait for sends. If that takes too long, raise BrokerError with what the broker said."""

        def with_cause() -> str:
            return complaint + "".join(f" ({each})" for each in self._refusals.copy()) + "."

        self._refusals.clear()
        try:
            return within_patience(wait, with_cause, patience)
        except KafkaError as error:
            # A record's own error may say only that its batch was refused.
            final = (each for each in self._refusals.copy() if not isinstance(each, RetriableError))
            raise next(final, error) from None

    def abandon(self) -> None:
        """Stop sending at once. A sender left running could fence the producer that replaces it.

        close() first flushes, and gives up before stopping the sender if that times out.
        """
        self._sender.force_close()

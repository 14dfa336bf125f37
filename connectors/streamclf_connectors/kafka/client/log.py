"""Filters kafka-python's log, which can hold secrets, and reads why connections fail."""

import logging
from collections import deque
from typing import Any

from kafka.errors import (
    BrokerResponseError,
    KafkaError,
    RequestTimedOutError,
    SaslAuthenticationFailedError,
)

from streamclf_connectors.kafka.errors import BrokerError
from streamclf_connectors.kafka.settings import ConnectionSettings

log = logging.getLogger(__name__)


class ClientLog(logging.Handler):
    """Silences the client's debug lines, which hold passwords and documents.

    The client's warnings come by the dozen in any outage, and so are passed on as debug lines.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lost: deque[tuple[Any, Exception]] = deque(maxlen=20)
        """The lost connections, each with the cause."""
        client_logger = logging.getLogger("kafka")
        client_logger.setLevel(logging.WARNING)
        client_logger.propagate = False
        client_logger.handlers = [self]

    def emit(self, record: logging.LogRecord) -> None:
        log.debug("kafka-python: %s", record.getMessage())
        match record.msg, record.args:
            case _, (_, RequestTimedOutError()):
                pass  # The last attempt is cut short by our own deadline.
            case "%s: Connection lost: %s", (connection, Exception() as cause):
                self._lost.append((connection, cause))

    def why_unreachable(self, settings: ConnectionSettings) -> KafkaError | BrokerError:
        """Return why no connection was made, since the client itself raises only a timeout."""
        causes = [cause for _, cause in self._lost]
        if refusals := [cause for cause in causes if isinstance(cause, BrokerResponseError)]:
            return refusals[-1]
        # A broker hangs up as it refuses a password, and the client then often drops the answer.
        greeted = [connection.broker_version_data is not None for connection, _ in self._lost]
        if settings.sasl_username and len(greeted) > 1 and all(greeted):
            return SaslAuthenticationFailedError("the broker hung up")
        cause = str(causes[-1]).removeprefix("KafkaConnectionError: ") if causes else "no answer"
        return BrokerError(
            f"Cannot reach Kafka at {settings.brokers} over {settings.protocol} ({cause})."
        )

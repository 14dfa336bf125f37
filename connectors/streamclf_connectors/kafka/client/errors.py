"""Translates kafka-python's exceptions into streamclf's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors as client

from streamclf_connectors.kafka.errors import BrokerError, OutOfRangeError, RefusedError

_SIGN_IN = (
    client.SaslAuthenticationFailedError,
    client.UnsupportedSaslMechanismError,
    client.IllegalSaslStateError,
)
_REFUSALS = (
    client.BrokerResponseError,
    client.KafkaConfigurationError,
    client.UnsupportedCodecError,
)
_CURED_BY_RECONNECTING = (
    client.RetriableError,
    client.BrokerNotAvailableError,
    client.NewLeaderElectedError,
    client.UnknownError,
    # The producer or its transaction is spent.
    client.DuplicateSequenceNumberError,
    client.InvalidProducerEpochError,
    client.InvalidProducerIdMappingError,
    client.InvalidTxnStateError,
    client.OperationNotAttemptedError,
    client.OutOfOrderSequenceNumberError,
    client.ProducerFencedError,
    client.TransactionAbortableError,
    client.TransactionCoordinatorFencedError,
    client.UnknownProducerIdError,
    # The group has moved on.
    client.IllegalGenerationError,
    client.MemberIdRequiredError,
    client.RebalanceInProgressError,
    client.UnknownMemberIdError,
)
_ADVICE: dict[type[Exception], str] = {
    client.GroupAuthorizationFailedError: "Grant this user Read on the group.",
    client.AuthorizationError: "Grant this user the access.",
    client.InvalidSessionTimeoutError: "Change --kafka-option session_timeout_ms.",
    client.InvalidTransactionTimeoutError: "Raise the brokers' transaction.max.timeout.ms.",
    client.MessageSizeTooLargeError: "Raise the topic's max.message.bytes.",
    client.RecordListTooLargeError: "Raise the topic's segment.bytes.",
}


@contextmanager
def translate_errors(brokers: str) -> Iterator[None]:
    """Translate errors in the block. A refusal counts as final unless known to be temporary."""
    try:
        yield
    except client.OffsetOutOfRangeError as error:
        raise OutOfRangeError(f"Kafka at {brokers} failed ({error}).") from None
    except client.KafkaError as error:
        kind = _kind_of(error)
        if issubclass(kind, _SIGN_IN):
            cause = str(error).rpartition("Error: ")[2]
            raise RefusedError(
                f"Kafka at {brokers} refused the sign-in ({cause}). "
                "Check --sasl-username, --sasl-password and --sasl-mechanism, or the --oauth flags."
            ) from None
        if issubclass(kind, _REFUSALS) and not issubclass(kind, _CURED_BY_RECONNECTING):
            advice = next((_ADVICE[each] for each in kind.__mro__ if each in _ADVICE), "")
            message = f"Kafka at {brokers} refused a request ({error}). {advice}"
            raise RefusedError(message.rstrip()) from None
        raise BrokerError(f"Kafka at {brokers} failed ({error}).") from None


def _kind_of(error: client.KafkaError) -> type[Exception]:
    """Return the error's class, which a plain KafkaError may name only in its text."""
    if type(error) is client.KafkaError:
        for name in re.findall(r"\b\w+Error\b", str(error)):
            if issubclass(kind := getattr(client, name, Exception), client.BrokerResponseError):
                return kind
    return type(error)

"""Kafka's failures, sorted by whether reconnecting can cure them."""

from streamclf.errors import StreamclfError


class BrokerError(StreamclfError):
    """Kafka failed or did not answer. Reconnect and recover: what is in memory is in doubt."""

    settings = "--brokers and the security settings"
    """What to check if it goes on."""
    retry_after = 0.0
    """Seconds that the other side has asked to be left alone."""


class EndpointError(BrokerError):
    """The Schema Registry or the token endpoint failed. A service retries, as for a broker."""

    def __init__(self, message: str, settings: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.settings, self.retry_after = settings, retry_after


class OutOfRangeError(BrokerError):
    """A partition no longer has the offset that was being read."""


class RefusedError(StreamclfError):
    """Kafka refused a request, and would refuse it again."""


class TopicSettingsError(RefusedError):
    """Kafka does not allow a topic with these settings."""


class GapError(StreamclfError):
    """Records that are needed are no longer in Kafka."""


def missing_rights(brokers: str, *rights: str) -> RefusedError:
    return RefusedError(f"Kafka at {brokers} refused access. Grant this user {'; '.join(rights)}.")

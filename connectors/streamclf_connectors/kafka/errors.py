"""Kafka's failures, sorted by whether reconnecting can cure them."""

from streamclf.errors import StreamclfError


class BrokerError(StreamclfError):
    """Kafka failed or did not answer. Reconnect and recover: what is in memory is in doubt."""


class OutOfRangeError(BrokerError):
    """A partition no longer has the offset that was being read."""


class RefusedError(StreamclfError):
    """Kafka refused a request, and would refuse it again."""


class GapError(StreamclfError):
    """Records that are needed are no longer in Kafka."""


def missing_rights(brokers: str, *rights: str) -> RefusedError:
    return RefusedError(f"Kafka at {brokers} refused access. Grant this user {'; '.join(rights)}.")

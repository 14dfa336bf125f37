"""A time limit for kafka-python's calls, several of which wait for ever on a lost broker."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from streamclf_connectors.kafka.errors import BrokerError

Result = TypeVar("Result")

TIMEOUT = 15.0
"""Seconds of silence after which Kafka counts as lost. A leader election takes less."""


def in_background(call: Callable[[], Result]) -> Future[Result]:
    """Make the call on a daemon thread, so that it can be abandoned."""
    outcome: Future[Result] = Future()

    def make_call() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=make_call, name="kafka-call", daemon=True).start()
    return outcome


def with_timeout(
    call: Callable[[], Result], message: Callable[[], str], seconds: float | None = None
) -> Result:
    """Raise BrokerError if the call takes too long. Its client must then be closed."""
    outcome = in_background(call)
    if not wait([outcome], seconds or TIMEOUT).done:
        raise BrokerError(message())
    return outcome.result()

"""A time limit for kafka-python's calls, several of which wait for ever on a lost broker."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from streamclf_connectors.kafka.errors import BrokerError

Result = TypeVar("Result")

TIMEOUT = 15.0
"""Seconds of silence after which Kafka counts as lost. A leader election takes less."""


def in_background(call: Callable[[], Result]) -> Future[Result]:
    """Make the call on a daemon thread, so that the call can be abandoned."""
    outcome: Future[Result] = Future()

    def make_call() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=make_call, name="kafka-call", daemon=True).start()
    return outcome


def with_timeout(
    call: Callable[[], Result],
    message: Callable[[], str],
    progress_at: Callable[[], float] = lambda: -math.inf,
) -> Result:
    """Make the call, or raise BrokerError once it stalls. The client must then be closed.

    `progress_at` gives the monotonic time at which the call last got further.
    """
    outcome, left = in_background(call), TIMEOUT
    while not wait([outcome], left).done:
        if (left := progress_at() + TIMEOUT - time.monotonic()) <= 0:
            raise BrokerError(message())
    return outcome.result()

"""A time limit for kafka-python's calls, several of which wait for ever on a lost broker."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from streamclf_connectors.kafka.errors import BrokerError

Result = TypeVar("Result")

PATIENCE = 15.0
"""Seconds of silence after which Kafka counts as lost. A leader election takes less."""


def in_background(call: Callable[[], Result]) -> Future[Result]:
    """Make the call on a thread that can be left behind."""
    outcome: Future[Result] = Future()

    def make_call() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=make_call, name="kafka-call", daemon=True).start()
    return outcome


def within_patience(
    call: Callable[[], Result], complaint: Callable[[], str], patience: float | None = None
) -> Result:
    """If the call is given up on, its client is fit only to be closed."""
    outcome = in_background(call)
    if not wait([outcome], patience or PATIENCE).done:
        raise BrokerError(complaint())
    return outcome.result()

"""Keeps a batch to a few seconds of work when the model has a transformer.

A full batch could take minutes, and a standby or the group would take the process for dead.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamclf.model.model import Model
from streamclf_connectors.kafka.client.link import BATCH_RECORDS, Window

_FIRST_RECORDS = 16


class Pace:
    """The number of records that the present model should get in a batch."""

    def __init__(self, model: Callable[[], Model]) -> None:
        self._model, self._window = model, Window(_FIRST_RECORDS, least=1, most=BATCH_RECORDS)

    @property
    def records(self) -> int:
        return self._window.size if self._model().stored_width else BATCH_RECORDS

    @contextmanager
    def timing(self, records: int) -> Iterator[None]:
        """Enclose the work on a batch."""
        started, has_transformer = time.monotonic(), self._model().stored_width
        yield
        if has_transformer:
            self._window.record(records, time.monotonic() - started)

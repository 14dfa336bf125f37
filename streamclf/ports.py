"""The interfaces of sources and sinks, which connectors implement."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from msgspec import Struct

from streamclf.records import FinalAnswer, Prediction, Record, Rejected

NO_TIME = 0.0
"""Stands where a time is not known. A negative time means the same."""


class RebuildEvents(Struct, frozen=True, omit_defaults=True):
    """What became of rebuilds at the end of a batch. A service's sink records it for recovery."""

    took_over: bool = False
    started: bool = False
    newest_model: int = 0
    """The rebuild that started may use the saved models up to this number."""
    switched: dict[str, Any] | None = None
    """The model settings with which the rebuild started, if the base model was dropped for it."""
    failure: str | None = None
    """Why the settings that an edit asked for were given up."""


class Batch(Struct):
    """Records in the order in which they are to be applied. An idle source gives empty ones."""

    records: Sequence[Record]
    arrivals: Sequence[float]
    """Each record's own time in seconds since the epoch, in any order, or `NO_TIME`."""
    clock: float = NO_TIME
    """A time that the source vouches for: once the batch is done, nothing unread is older.

    It is believed at once, so it must not be taken from a record.
    """
    position: bytes = b""
    """How to resume just after this batch. Checkpoints keep it; only the source reads it."""
    published: bool = False
    """True in recovery: the output went out before the crash, so only apply the batch."""
    complete_until: float = math.inf
    """Records from this time on may still be unread, although later ones have been given.

    Nothing expires, and nothing is assumed correct, on the strength of a later time.
    """
    filtered: int = 0
    """How many records the source left out, as it was told to. They are only counted."""
    backlog: bool = False
    """Much more input is waiting, so a rebuild is put off until its edits have been read."""
    continues: bool = False
    """The next batch is recorded, and so recovered, as one with this."""
    rebuild: RebuildEvents | None = None
    """In recovery, what the batch's output had. None if a release before 0.4.0 recorded it."""
    envelopes: Sequence[bytes] = ()
    """For each record, bytes that the sink gets back once the document has been reviewed."""
    masked: Sequence[str] = ()
    """The --mask that the source has applied already."""


class Reviewed(Struct):
    """A document that was marked for review, at its first label."""

    answer: FinalAnswer
    envelope: bytes


class Output(Struct):
    """Everything that one batch publishes."""

    predictions: list[Prediction]
    rejected: list[Rejected]
    reports: list[dict[str, object]]
    """Messages for the metrics topic: the rolling error now and then, and each drift."""
    indices: list[int] = []
    """For each prediction, the index in the batch of the record that it answers."""
    rebuild: RebuildEvents = RebuildEvents()
    reviewed: list[Reviewed] = []
    """Only the documents that came with an envelope, each once."""


class Receipt(Struct, frozen=True):
    """What a sink says of a batch that it was given."""

    position: bytes = b""
    """How to resume just after the batch, if only the sink can know."""
    in_flight: bool = False
    """The sink has yet to confirm the output, which it does with the next batch.

    Nothing is saved or shown in between. A source never ends on such a batch.
    """


class Source(Protocol):
    """Where a pipeline's batches come from."""

    def batches(self) -> Iterator[Batch]:
        """Yield batches until the input ends or the source is told to stop."""
        ...

    def origin(self, index: int) -> tuple[str, bytes]:
        """Where a record of the latest batch stood, and its bytes, in order to reject it."""
        ...


class Sink(Protocol):
    """Where a pipeline's output goes."""

    def publish(self, batch: Batch, output: Output) -> Receipt | None:
        """Return once the output is safely out, unless a receipt says that it is in flight.

        Raise if any of it is in doubt.
        """
        ...

"""What flows through the pipeline: documents and labels in, predictions and rejections out."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

Labels = tuple[str, ...]
"""The classes of one document: exactly one, or with multi-label data any number, sorted."""

Fields = tuple[tuple[str, str | float], ...]
"""Named values besides the text that are used as features, such as a sender or an amount."""

Snapshot = dict[str, Any]
"""An object's state, as nested dictionaries of numpy arrays and JSON values. It shares no memory
with the object, so another thread may write it out while learning goes on."""


class Document(Struct, gc=False):
    """A text to classify. If it has labels, it is learned right after it is answered."""

    id: str
    text: str
    labels: Labels | None = None
    fields: Fields = ()
    time: float | None = None
    """When the document says it was written, in seconds since the epoch."""


class Label(Struct, gc=False):
    """The truth about the document with this id. If it has text, it is learned directly."""

    id: str
    labels: Labels
    text: str | None = None
    fields: Fields = ()
    time: float | None = None
    predicted: Labels | None = None
    """The answer that was served, where the sender knows it."""


Reason = Literal[
    "not_json",
    "not_utf8",
    "binary_format",
    "not_object",
    "too_deep",
    "too_large",
    "no_text",
    "no_label",
    "no_id",
    "bad_text",
    "bad_id",
    "bad_label",
    "bad_field",
    "bad_time",
    "bad_row",
    "class_limit",
    "tombstone",
]
"""Why a record was not used. The set is fixed because it becomes a metric label."""


class Rejected(Struct, gc=False):
    """Input that could not be used."""

    reason: Reason
    cause: str
    """A sentence for a person."""
    origin: str
    """Where it stood: `file:line` or `topic/partition/offset`."""
    raw: bytes = b""


Record = Document | Label | Rejected


class Prediction(Struct, gc=False):
    """The answer to one document, exactly as it is published."""

    id: str
    label: str | None
    confidence: float
    scores: dict[str, float]
    review: bool
    model_version: int
    novelty: float = 0.0
    labels: Labels | UnsetType = UNSET
    """With multi-label data, every class chosen. `label` is then the likeliest of them."""
    terms: dict[str, float] | UnsetType = UNSET
    """When explaining, the terms that pushed hardest towards `label`."""
    neighbours: list[str] | UnsetType = UNSET
    """When explaining, the ids of the most similar examples."""


class Drift(Struct, frozen=True):
    """A rise in the model's error that chance does not explain."""

    model_version: int
    error_before: float
    error_after: float

"""What flows through the pipeline: documents and labels in, predictions and rejections out."""

import hashlib
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import force_setattr

from streamclf.errors import SettingsError

_LONGEST_NAME = 250
OWNER_PREFIX = "owner#"
_OWNER_HASH = re.compile(OWNER_PREFIX + "[0-9a-f]{24}")

Labels = tuple[str, ...]
"""The classes of one document: exactly one, or with multi-label data any number, sorted."""

Answer = Labels | None | UnsetType
"""None is a null prediction, which is an error. UNSET was never asked, and is not scored."""

Fields = tuple[tuple[str, str | float], ...]
"""Named values besides the text that are used as features, such as a sender or an amount."""

Metadata = tuple[tuple[str, str], ...]
"""Named values that settings refer to, such as a language. The model never reads them."""

Snapshot = dict[str, Any]
"""An object's state, as nested mappings of numpy arrays and JSON values. Nothing that the object
does later changes it, so another thread may write it out while learning goes on."""


class Document(Struct, gc=False):
    """A text to classify. If it has labels, it is learned right after it is answered."""

    id: str
    text: str
    labels: Labels | None = None
    fields: Fields = ()
    time: float | None = None
    """When the document says it was written, in seconds since the epoch."""
    labelled_by: str | None = None
    metadata: Metadata = ()
    owner: str | None = None
    """The `owner_hash` of the customer whose document this is. None if that is not known."""


def owner_hash(value: str) -> str:
    """What stands for an owner everywhere, so that the value is never written. A hash stays."""
    if _OWNER_HASH.fullmatch(value):
        return value
    digest = hashlib.sha256(value.strip().encode(errors="replace")).hexdigest()
    return OWNER_PREFIX + digest[:24]


NOBODY = owner_hash("")
"""The owner of a document whose --owner-field is empty."""


def without_labels(documents: Iterable[Document]) -> list[Document]:
    """The documents, for a model to answer and not learn. Those with labels are copied."""
    return [
        each
        if each.labels is None
        else Document(each.id, each.text, None, each.fields, None, None, each.metadata)
        for each in documents
    ]


class Shown(Struct, frozen=True):
    """A stored document as a reviewer saw it."""

    version: int
    """The number of the entry that brought its text."""
    labels: Labels | None = None
    in_group: bool = False
    """The document was shown among others of its group, so its label judges no answer."""


class Label(Struct, gc=False):
    """The truth about the document with this id. If it has text, it is learned directly."""

    id: str
    labels: Labels
    text: str | None = None
    fields: Fields = ()
    time: float | None = None
    predicted: Labels | None = None
    """The answer that was served, where the sender knows it."""
    labelled_by: str | None = None
    shown: Shown | None = None
    """If given, the label is dropped when the text, or the label that it replaces, has changed."""
    metadata: Metadata = ()
    owner: str | None = None


class Edit(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A change to the kept examples, which applies to the labels that came earlier."""

    action: Literal["undo", "forget", "rename", "retire", "split", "rebuild"]
    ids: tuple[str, ...] = ()
    by: str | None = None
    name: str | None = None
    """The class to rename, retire or split, or whose labels to undo."""
    new_name: str | None = None
    since: float | None = None
    until: float | None = None
    dry_run: bool = False
    yes: bool = False
    """Go ahead even if it removes most of the examples."""
    request: Annotated[str, Meta(max_length=_LONGEST_NAME)] = ""
    """If given, the result is published with this token."""
    sent_by: str | None = None
    """The labeller who sent a retraction."""
    parts: tuple[str, ...] = ()
    """The classes that a class is split into."""
    sent_at: float | None = None
    """The time that a retraction gives itself, by which a repeat of it is told."""
    settings: dict[str, Any] = {}
    """The model settings that a rebuild changes."""
    without_base: bool = False
    owner: str | None = None
    """Whose documents to forget. It is replaced by its `owner_hash`."""

    def __post_init__(self) -> None:
        if self.owner is not None:
            force_setattr(self, "owner", owner_hash(self.owner))
            if self.action != "forget" or self.ids or self.owner == NOBODY:
                raise SettingsError("--owner takes a value, and goes with `forget` and no ids.")
        if self.action == "undo":
            if not (self.ids or self.has_filter):
                raise SettingsError("Give ids, --by, --class, --since or --until.")
        elif self.action == "forget":
            if not (self.ids or self.owner) or self.has_filter:
                raise SettingsError("Give the ids of the documents to forget, or --owner.")
        elif self.action == "rebuild":
            if self.ids or self.has_filter:
                raise SettingsError("A rebuild is of all the kept examples.")
        elif not self.name or (self.ids, self.by, self.since, self.until) != ((), None, None, None):
            raise SettingsError(f"Give the name of the class to {self.action}.")
        if (self.action == "rename") != bool(self.new_name) or self.new_name == (self.name or ""):
            raise SettingsError("A class is renamed to a name that differs from its own.")
        if (self.action == "split") != (len(set(self.parts)) > 1 and all(self.parts)):
            raise SettingsError("A class is split into two or more classes.")
        if max(map(len, (self.name or "", self.new_name or "", *self.parts))) > _LONGEST_NAME:
            raise SettingsError(f"A class's name has at most {_LONGEST_NAME} characters.")

    @property
    def id(self) -> str:
        """The document that it is about, or the first of them."""
        return self.ids[0] if self.ids else ""

    @property
    def has_filter(self) -> bool:
        return (self.by, self.name, self.since, self.until) != (None,) * 4


class EditResult(Struct):
    """What an edit touched, or would have."""

    examples: int = 0
    documents: int = 0
    """Documents that waited for a label, and labels that waited for a document."""
    kept: int = 0
    """How many examples were kept before it."""
    in_base: int = 0
    """The examples that the base model has learned, where the edit cannot reach them."""
    unmatched: list[str] = []
    """The first few of its ids that matched nothing."""
    refusal: str | None = None
    """Why nothing was changed."""
    remains: str | None = None
    """After a `forget` that could not erase everything: what remains, and how to remove it."""
    loading: bool | UnsetType = UNSET
    """After a `rebuild`: whether the service is still loading new settings."""
    failure: str | UnsetType | None = UNSET
    """After a `rebuild`: why the service could not run the settings last asked for."""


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
    "bad_edit",
    "class_limit",
    "unknown_class",
    "tombstone",
    "filtered",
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


Record = Document | Label | Edit | Rejected


ReviewReason = Literal["unsure", "novel", "audit", "check", "retired", "rule"]
"""Why an answer is marked for review. The set is fixed because it becomes a metric label."""

REVIEW_REASONS: tuple[ReviewReason | None, ...] = (None, *get_args(ReviewReason))
"""In columns of answers, a reason is its place here."""


class Prediction(Struct, gc=False):
    """The answer to one document, exactly as it is published."""

    id: str
    label: str | None
    confidence: float
    scores: dict[str, float]
    review: bool
    model_version: int
    novelty: float = 0.0
    """How unlike the examples the document is, from 0 to 1."""
    review_reason: ReviewReason | None = None
    labels: Labels | UnsetType = UNSET
    """With multi-label data, every class chosen. `label` is then the likeliest of them."""
    terms: dict[str, float] | UnsetType = UNSET
    """When explaining, the terms that most favour `label` over its runner-up."""
    neighbours: list[str] | UnsetType = UNSET
    """When explaining, the ids of the most similar examples."""
    neighbour_labels: list[Labels] | UnsetType = UNSET
    """When explaining, the classes of each of the `neighbours`."""
    rule: str | UnsetType = UNSET
    """The name of the rule that gave the class, or that forced review."""


class FinalAnswer(Prediction, kw_only=True):
    """The first label of a document that was marked for review, in the form of a prediction."""

    decided_by: str


class Drift(Struct, frozen=True):
    """A rise in the model's error that chance does not explain."""

    model_version: int
    error_before: float
    error_after: float

"""The entries that the join stores for each id. They are saved, so add fields only at the end."""

from msgspec import Struct

from streamclf.records import Document, Fields, Labels, Metadata, ReviewReason

WAITING, EARLY, LABELLED = range(3)
"""The kinds of entry: a document with no label, a label with no document, and both."""

ASSUMED = "(assumed)"
"""The labeller of an answer that was assumed correct."""

UNNAMED = "(unnamed)"
"""Who is said to have given a label that came with no labeller."""

UNKNOWN_OWNER = "(unknown owner)"
"""The erasure key of a document that may be anybody's."""

_LONGEST_HISTORY = 16


class Served(Struct, array_like=True, gc=False):
    """The answer that a document was given, kept so that its label can judge that very answer."""

    chosen: Labels | None = None
    confidence: float = 0.0
    unsure: bool = True
    """The model itself asked for review."""
    confident: bool = False
    """The confidence passed the review threshold."""
    by_learner: dict[str, Labels | None] = {}
    reason: ReviewReason | None = None
    """Why the answer was marked for review."""
    audit_share: float = 0.02
    """A confident answer's chance of being marked."""
    rule: str | None = None
    """The rule that gave the class or, if the reason is "rule", that forced review."""

    @property
    def is_marked(self) -> bool:
        return self.reason is not None or not self.confident


class Labelling(Struct, array_like=True, gc=False):
    """One label of a document, with who gave it and when."""

    labels: Labels
    by: str | None
    time: float
    sequence: int
    """The sequence number of the entry that brought the label."""


class Retraction(Struct, array_like=True, gc=False):
    """A message that took back a document's last label, kept to recognise a repeat."""

    by: str | None
    time: float | None
    sequence: int
    """The sequence number of the entry that the retraction made."""


class Entry(Struct, array_like=True, gc=False):
    """A document, a label that came before its document, or a labelled document: an example.

    A stored entry never changes. A copy with a higher sequence number supersedes it.
    """

    id: str
    text: str | None
    fields: Fields = ()
    history: tuple[Labelling, ...] = ()
    """The document's labels, oldest first. The last label counts."""
    attached: Labels | None = None
    """The labels that the document itself carried. Sent again, they undo no later correction."""
    served: Served | int | None = None
    """The answer that was served or, until the step is committed, its row in the step."""
    predicted: Labels | None = None
    """What an early label says was served."""
    sequence: int = 0
    """Entries are numbered in the order in which they are stored."""
    document: int | None = None
    """The sequence number of the entry that brought the text."""
    training_order: int = 0
    """Examples are learned in this order. A correction keeps the place of the first label."""
    expiry_order: int = 0
    """Entries expire in this order, which is that of their arrival times."""
    arrival: float = 0.0
    size: int = 0
    """The bytes charged against the size cap."""
    displaced: bool = False
    """Another text has taken the id, so this entry takes no more labels."""
    passed: bool = False
    """The answer is not to be assumed correct."""
    unused: bool = False
    """Holds the place of a field that release 0.3.0 saved."""
    taught_at: int | None = None
    """The sequence number of the entry that last gave the example to the model."""
    corrects: Labels | None = None
    """The labels that the model was then told to take back."""
    judged: bool = False
    """A person's label has judged the answer, so no further label does."""
    only_learned: bool = False
    """The label came from a program while people were labelling, and is no evidence."""
    retractions: tuple[Retraction, ...] = ()
    envelope: bytes = b""
    """The source's bytes for a document that was marked for review, until its first label."""
    metadata: Metadata = ()
    owner: str | None = None

    @property
    def kind(self) -> int:
        return EARLY if self.text is None else LABELLED if self.history else WAITING

    @property
    def labels(self) -> Labels | None:
        return self.history[-1].labels if self.history else None

    @property
    def erasure_keys(self) -> tuple[str, str]:
        """What a `forget` may name this entry by."""
        return self.id, self.owner or UNKNOWN_OWNER

    def to_document(self, labels: Labels | None = None) -> Document:
        """The document for a model to answer, and to learn if it is given labels."""
        return Document(self.id, self.text or "", labels, self.fields, None, None, self.metadata)

    def drop_envelope(self) -> int:
        """Free the envelope of an entry that is not yet stored. Returns the bytes freed."""
        freed, self.envelope = len(self.envelope), b""
        self.size -= freed
        return freed

    def history_with(self, labelling: Labelling) -> tuple[Labelling, ...]:
        return (*self.history, labelling)[-_LONGEST_HISTORY:]

    def retractions_with(self, retraction: Retraction) -> tuple[Retraction, ...]:
        return (*self.retractions, retraction)[-_LONGEST_HISTORY:]

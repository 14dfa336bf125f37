"""The entries that the join stores for each id. They are saved, so add fields only at the end."""

from msgspec import Struct

from streamclf.records import Fields, Labels, ReviewReason

WAITING, EARLY, LABELLED = range(3)
"""The kinds of entry: a document with no label, a label with no document, and both."""

ASSUMED = "(assumed)"
"""The labeller of an answer that was assumed correct."""

_LONGEST_HISTORY = 16


class Served(Struct, array_like=True, gc=False):
    """The answer that a document was given, kept so that its label can judge that very answer."""

    chosen: Labels | None = None
    confidence: float = 0.0
    unsure: bool = True
    """The model itself asked for review."""
    confident: bool = False
    """It passed the review threshold."""
    by_learner: dict[str, Labels | None] = {}
    reason: ReviewReason | None = None
    """Why it was marked for review."""
    audit_share: float = 0.02
    """If it is confident, its chance of being marked."""

    @property
    def is_marked(self) -> bool:
        return self.reason is not None or not self.confident


class Labelling(Struct, array_like=True, gc=False):
    """One label of a document, with who gave it and when."""

    labels: Labels
    by: str | None
    time: float
    number: int
    """The number of the entry that brought it."""


class Retraction(Struct, array_like=True, gc=False):
    """A message that took back a document's last label, kept so that a repeat of it is told."""

    by: str | None
    time: float | None
    number: int
    """The number of the entry that it made."""


class Entry(Struct, array_like=True, gc=False):
    """A document, a label that came before its document, or a labelled document: an example.

    A stored entry never changes. A copy with a higher number supersedes it.
    """

    id: str
    text: str | None
    fields: Fields = ()
    history: tuple[Labelling, ...] = ()
    """Its labels, oldest first. The last one counts."""
    attached: Labels | None = None
    """The labels that the document itself carried. Sent again, they undo no later correction."""
    served: Served | int | None = None
    """Until its step is committed, the row of that step that answers it."""
    predicted: Labels | None = None
    """What an early label says was served."""
    number: int = 0
    document: int | None = None
    """The number of the entry that brought its text."""
    place: int = 0
    """Examples are learned in this order. A correction keeps the place of the first label."""
    turn: int = 0
    """Entries expire in this order, which is that of their arrival times."""
    arrival: float = 0.0
    size: int = 0
    """The bytes charged against the size cap."""
    displaced: bool = False
    """Another text has taken its id, so it takes no more labels."""
    passed: bool = False
    """It is not to be assumed correct."""
    unused: bool = False
    """Holds the place of a field that release 0.3.0 saved."""
    taught_at: int | None = None
    """The number of the entry that last gave it to the model."""
    corrects: Labels | None = None
    """The labels that the model was then told to take back."""
    judged: bool = False
    """A person's label has judged the answer, so no further label does."""
    only_learned: bool = False
    """Its label came from a program while people were labelling, and is no evidence."""
    retractions: tuple[Retraction, ...] = ()

    @property
    def kind(self) -> int:
        return EARLY if self.text is None else LABELLED if self.history else WAITING

    @property
    def labels(self) -> Labels | None:
        return self.history[-1].labels if self.history else None

    def history_with(self, labelling: Labelling) -> tuple[Labelling, ...]:
        return (*self.history, labelling)[-_LONGEST_HISTORY:]

    def retractions_with(self, retraction: Retraction) -> tuple[Retraction, ...]:
        return (*self.retractions, retraction)[-_LONGEST_HISTORY:]

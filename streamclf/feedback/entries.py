"""The entries that the join stores for each id. They are saved, so add fields only at the end."""

from msgspec import Struct

from streamclf.records import Fields, Labels

WAITING, EARLY, LABELLED = range(3)
"""The kinds of entry: a document with no label, a label with no document, and both."""


class Served(Struct, array_like=True, gc=False):
    """The answer that a document was given, kept so that its label can judge that very answer."""

    chosen: Labels | None = None
    confidence: float = 0.0
    unsure: bool = True
    """The model itself asked for review."""
    confident: bool = False
    """It passed the review threshold."""
    by_learner: dict[str, Labels | None] = {}


class Entry(Struct, array_like=True, gc=False):
    """A document, a label that came before its document, or a labelled document."""

    kind: int
    id: str
    text: str | None
    fields: Fields = ()
    labels: Labels | None = None
    attached: Labels | None = None
    """The labels that the document itself carried. Sent again, they undo no later correction."""
    served: Served | int | None = None
    """Until its step is committed, the row of that step that answers it."""
    predicted: Labels | None = None
    """What an early label says was served."""
    number: int = 0
    arrival: float = 0.0
    load: int = 0
    """The bytes charged for all the entries before this one."""
    since: float | None = None
    """When it first arrived, if it was stored again to save it from the size cap."""
    inherited: bool = False
    """It is a copy of an entry whose labels another model learned."""
    passed: bool = False
    """It is a copy of an entry that is not to be assumed correct."""

    @property
    def first_arrival(self) -> float:
        return self.arrival if self.since is None else self.since

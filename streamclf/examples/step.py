"""What the join hands to the model, in between two commits of the ledger."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from streamclf.evaluation import Event
from streamclf.examples.entries import Labelling, Served
from streamclf.records import Document, Edit, EditResult, Labels, Rejected


class FirstLabel(NamedTuple):
    """The first label of a document that has an envelope."""

    id: str
    labelling: Labelling
    envelope: bytes
    row: int | None
    """The row that answers the document, if in this step. An earlier step's answer was marked."""


@dataclass(slots=True)
class Step:
    """Rows for one pass of the model, and what each of them is for."""

    rows: list[Document] = field(default_factory=list)
    corrections: dict[int, Labels] = field(default_factory=dict)
    """The labels that a row was learned with before."""
    documents: dict[int, int] = field(default_factory=dict)
    """The number under which each example's text is stored."""
    answered: list[int] = field(default_factory=list)
    """The rows whose prediction is published."""
    indices: list[int] = field(default_factory=list)
    """For each answered row, the index of its record in the batch."""
    scored: list[int] = field(default_factory=list)
    """The rows whose label judges an answer."""
    automatic: list[int] = field(default_factory=list)
    """The scored rows whose label came from a program."""
    confirmations: dict[int, Labels] = field(default_factory=dict)
    """A person's labels that the model has learned already, from a program. The rows have none."""
    waiting: list[int] = field(default_factory=list)
    """The rows whose answer is stored until a label comes."""
    served_earlier: dict[int, Served | int] = field(default_factory=dict)
    """The answer that each late label is for, or the row of this step that gives it."""
    predicted: dict[int, Labels] = field(default_factory=dict)
    """The answers that labels say were served elsewhere."""
    labellers: dict[int, str] = field(default_factory=dict)
    """Who gave a row's labels, where that is known."""
    first_labels: list[FirstLabel] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    edits: list[tuple[Edit, EditResult]] = field(default_factory=list)
    events: Counter[Event] = field(default_factory=Counter)
    rebuild: bool = False
    """Whether the stream must wait for a rebuild once the step is committed."""

"""What the metrics, the live page and `inspect` show of a teacher."""

from msgspec import Struct


class Confusion(Struct, frozen=True):
    """How often people gave the class `truth` to documents that the teacher called `said`."""

    said: str
    truth: str
    count: int


class TrackRecord(Struct, frozen=True):
    """The teacher's answers for the documents that are still kept, against people's labels."""

    answers: int
    mended: int
    """The answers that were changed before they became labels."""
    checked: int
    wrong: int
    """The answers that a person has labelled too, and those that differ from that label."""
    confusions: list[Confusion]
    """The commonest first."""


class TeacherFigures(Struct, frozen=True):
    """The counts are since the process started."""

    requests: dict[str, int]
    """By outcome: `labelled`, `unusable` or `failed`."""
    tokens: dict[str, int]
    """By kind: `prompt` or `completion`."""
    budget_left: int
    fault: str | None
    """Why the latest request failed, if it did."""
    record: TrackRecord

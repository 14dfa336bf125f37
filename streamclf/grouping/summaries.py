"""Groups as a user gets them, with documents' ids and texts in place of rows."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from streamclf.grouping.groups import Group

_TYPICAL, _LONGEST_EXCERPT = 10, 500


class Typical(Struct):
    id: str
    text: str


class Summary(Struct):
    """One group."""

    name: str
    description: str
    size: int
    terms: list[str]
    typical: list[Typical]
    family: int
    """A number that related groups share."""
    new_subject: bool
    ids: list[str]


def summaries(
    ids: Sequence[str], texts: Sequence[str], groups: Sequence[Group], new: Collection[str] = ()
) -> list[Summary]:
    """`new` has the names of the groups that are new subjects."""
    return [
        Summary(
            group.name,
            ", ".join(group.terms),
            len(group.members),
            group.terms,
            [Typical(ids[row], texts[row][:_LONGEST_EXCERPT]) for row in group.typical[:_TYPICAL]],
            group.family,
            group.name in new,
            [ids[row] for row in group.members.tolist()],
        )
        for group in groups
    ]

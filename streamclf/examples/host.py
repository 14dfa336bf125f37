"""What the join needs from the loop that runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from streamclf.examples.catalogue import ClassLimit
from streamclf.examples.edits import BaseModel
from streamclf.ports import NO_TIME
from streamclf.records import Reason, Rejected

Refuse = Callable[[int, Reason, str], Rejected]
"""What becomes of a label that is not taken, given its record's index, a reason and a cause."""


@dataclass(frozen=True, slots=True)
class Host:
    """How the join is run: by a service, a replay, or a command that only reads examples."""

    classes: Callable[[], ClassLimit]
    """The classes of the present model."""
    refuse: Refuse
    rebuilds: Literal["beside", "between"] | None = None
    """Whether a rebuild runs beside the stream, as in a service, or between two records."""
    base: BaseModel | None = None
    default_time: float = NO_TIME
    """When a label counts as given if nothing says. With `NO_TIME`, the stream's present time."""

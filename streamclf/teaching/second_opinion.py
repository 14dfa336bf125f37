"""A model that learns from people's labels alone, and so has none of the teacher's habits."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from streamclf.examples.entries import Entry
from streamclf.examples.labellers import automatic
from streamclf.model.model import Model
from streamclf.records import Labels
from streamclf.reviewing.scan import Condition, entries_between
from streamclf.settings import NO_ENCODER, STATIC
from streamclf.task.task import Task

_LATEST_EXAMPLES, _ENTRIES_A_STEP = 50_000, 512
_EXAMPLES = Condition("example AND NOT displaced")
_SMOOTHING = 5
"""The examples that are added to each class's count."""


class SecondOpinion:
    """The model is never saved. Make another after a rebuild, which follows each edit."""

    def __init__(self, task: Task) -> None:
        query = f"""SELECT coalesce(min(number), 0) FROM (SELECT number FROM entries
            WHERE example = 1 ORDER BY turn DESC LIMIT {_LATEST_EXAMPLES})"""
        [(self._followed,)] = task.ledger.store.database.all(query)
        self._ready_at = task.ledger.cursors.end
        self._model: Model | None = None

    @property
    def is_ready(self) -> bool:
        """Whether the model has learned the labels that were there when it was made."""
        return bool(self._followed >= self._ready_at)

    def follow(self, task: Task) -> bool:
        """Learn people's labels in the store's next entries. Returns whether more are left."""
        if task.model.settings.multi_label:
            self._followed = task.ledger.cursors.end  # Lists of classes are not mended.
        if self._followed < (end := task.ledger.cursors.end):
            found, self._followed = entries_between(
                task, self._followed, end, _EXAMPLES, _ENTRIES_A_STEP
            )
            if numbers := [each.sequence for each in found if persons_label(task, each)]:
                self._model = self._model or _untrained(task)
                entries = task.ledger.store.numbered(numbers)
                self._model.process([each.to_document(each.labels) for each in entries])
        return bool(self._followed < end)

    def support(self, entries: Sequence[Entry]) -> list[dict[str, float]]:
        """For each document, each class's probability, discounted for how common the class is.

        Bayes' rule would divide by the class's examples. That overshoots for a small model.
        """
        if self._model is None:
            return [{} for _ in entries]
        counts = self._model.examples
        return [
            {name: p / math.sqrt(counts[name] + _SMOOTHING) for name, p in chances.items()}
            for chances in self._model.probabilities([each.to_document() for each in entries])
        ]


def persons_label(task: Task, entry: Entry) -> Labels | None:
    """The entry's present label, unless a program gave it."""
    is_automatic = automatic(task.rules.labels.automatic_labellers)
    return entry.labels if entry.history and not is_automatic(entry.history[-1].by) else None


def _untrained(task: Task) -> Model:
    """A transformer would hold up the stream, so the static vectors take its place."""
    settings = task.model.settings
    encoder = NO_ENCODER if settings.encoder == NO_ENCODER else STATIC
    room = 2 * settings.max_classes  # Classes come and go between two rebuilds.
    return Model(replace(settings, encoder=encoder, encoder_files=None, max_classes=room))

"""Learns from people's labels which classes the teacher confuses, and mends its answers."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping

from streamclf.examples.entries import Entry
from streamclf.examples.labellers import TEACHER, automatic
from streamclf.records import Labels
from streamclf.reviewing.scan import entries_between, kept_documents, mentions
from streamclf.task.task import Task
from streamclf.teaching.notebook import Notebook

_TRUST = 1.0
"""The teacher's answer counts as if so many people had confirmed it."""
_POWER = 1.0
_ENTRIES_A_STEP, _SWEPT_A_STEP = 2048, 256


class Habits:
    """For each answer of the teacher, the classes that people gave the same documents."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._given: dict[str, Counter[str]] = {}
        self._followed = self._swept = 0

    def start_again(self) -> None:
        self._followed = 0

    def follow(self, task: Task) -> bool:
        """Take in the next of the store's new entries. Returns whether more are left."""
        first, end = self._followed, task.ledger.cursors.end
        if first < end:
            found, self._followed = entries_between(
                task, first, end, mentions([TEACHER]), _ENTRIES_A_STEP
            )
            self._notebook.note_truths((each.document or 0, _truth(task, each)) for each in found)
            if any(len(each.history) > 1 for each in found):
                self._count(task)
        return self._followed < end

    def sweep(self, task: Task) -> None:
        """Drop the next few answers whose documents have expired or been forgotten."""
        noted = self._notebook.documents(self._swept - 1, _SWEPT_A_STEP)
        self._swept = noted[-1] + 1 if len(noted) == _SWEPT_A_STEP else 0
        self._notebook.drop(set(noted) - kept_documents(task, noted))
        self._count(task)

    def mend(self, said: Labels, chances: Mapping[str, float], allowed: Container[str]) -> Labels:
        """The likeliest class, by the model's chances and by what people made of this answer."""
        if len(said) != 1 or not (given := self._given.get(said[0])):
            return said
        weights = {said[0]: 0} | {name: n for name, n in given.items() if name in allowed}

        def likelihood(name: str) -> float:
            return float(
                (weights[name] + _TRUST * (name == said[0])) * chances.get(name, 0) ** _POWER
            )

        return (max(weights, key=likelihood),)

    def _count(self, task: Task) -> None:
        self._given, present = defaultdict(Counter), task.classes.present
        if not task.model.settings.multi_label:
            for ((said,), (truth,)), count in self._notebook.checks().items():
                self._given[present(said)][present(truth)] += count


def _truth(task: Task, entry: Entry) -> Labels | None:
    is_automatic = automatic(task.rules.labels.automatic_labellers)
    return entry.labels if entry.history and not is_automatic(entry.history[-1].by) else None

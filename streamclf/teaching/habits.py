"""Learns from people's labels which classes the teacher confuses, and mends its answers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from streamclf.examples.labellers import TEACHER
from streamclf.records import Labels
from streamclf.reviewing.scan import entries_between, mentions
from streamclf.task.task import Task
from streamclf.teaching.notebook import Notebook
from streamclf.teaching.second_opinion import persons_label

_PRIOR_CHECKS = 2.0
"""Each answer counts as if checked so many times more, at the teacher's overall accuracy."""
_PRIOR_RIGHT, _PRIOR_WRONG = 9.5, 0.5
_FAVOUR = 3.0
"""How many times likelier another class must be to replace the teacher's answer."""
_ENTRIES_A_STEP = 2048


class Habits:
    """For each answer of the teacher, the classes that people gave the same documents."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._given: dict[str, Counter[str]] = {}
        self._followed = 0

    def follow(self, task: Task) -> bool:
        """Take in the next of the store's new entries. Returns whether more are left."""
        first, end = self._followed, task.ledger.cursors.end
        if first < end:
            found, self._followed = entries_between(
                task, first, end, mentions([TEACHER]), _ENTRIES_A_STEP
            )
            self._notebook.note_truths((e.document or 0, persons_label(task, e)) for e in found)
            if any(len(each.history) > 1 for each in found):
                self.recount(task)
        return self._followed < end

    def recount(self, task: Task) -> None:
        self._given, present = defaultdict(Counter), task.classes.present
        if not task.model.settings.multi_label:
            for ((said,), (truth,)), count in self._notebook.checks().items():
                self._given[present(said)][present(truth)] += count

    def mend(self, said: Labels, support: Mapping[str, float], allowed: Collection[str]) -> Labels:
        """The likeliest class by the checks of this answer and by a second opinion's `support`."""
        if len(said) != 1 or not support.get(said[0]):
            return said
        [answer] = said
        right = sum(given[name] for name, given in self._given.items())
        wrong = sum(given.total() for given in self._given.values()) - right
        # People who mostly report mistakes are no fair sample, so their corrections weigh less.
        weight = min(1.0, right / (wrong + 1)) ** 2
        errors = weight * wrong + _PRIOR_WRONG
        error = errors / (errors + right + _PRIOR_RIGHT)
        given = self._given.get(answer, Counter())
        odds = {
            name: weight * given[name] + _PRIOR_CHECKS * error / (len(allowed) - 1)
            for name in support
            if name in allowed
        }
        odds[answer] = _FAVOUR * (given[answer] + _PRIOR_CHECKS * (1 - error))
        return (max(odds, key=lambda name: odds[name] * support[name]),)

"""The figures of each rule."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress

from msgspec import UNSET, Struct

from streamclf.evaluation.figures import RuleFigures, ratio
from streamclf.evaluation.outcomes import Answered, Outcomes


class RuleCounter(Struct):
    """Counts the documents that rules match, and the labels of those documents."""

    answers: int = 0
    """How many documents got their class from a rule."""
    by_rule: dict[str, list[int]] = {}
    """The documents that a rule matched, their labels, and the right answers among those."""

    def add(self, answered: Answered, outcomes: Outcomes | None) -> None:
        columns: list[Iterable[str | None]] = [answered.rules or ()]
        if outcomes and outcomes.rules:
            known = outcomes.served != outcomes.label_sets[UNSET]
            right = outcomes.served == outcomes.truths
            columns += [compress(outcomes.rules, each) for each in (known, right)]
        for column, names in enumerate(columns):
            for name, count in Counter(filter(None, names)).items():
                self.by_rule.setdefault(name, [0, 0, 0])[column] += count

    def figures(self, present: Iterable[str]) -> list[RuleFigures]:
        """The present rules in their order, and then any earlier rule that matched."""
        rows = {name: [0, 0, 0] for name in present} | dict(sorted(self.by_rule.items()))
        return [
            RuleFigures(name, documents, labelled, ratio(right, labelled))
            for name, (documents, labelled, right) in rows.items()
        ]

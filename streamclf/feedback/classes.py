"""Which classes a label may name."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches

from streamclf.records import Labels, Reason

Refusal = tuple[Reason, str]
"""Why a label is not taken, and a sentence for a person."""


class ClassLimit:
    """Counts each class's examples as the model does, to keep it within its most classes."""

    def __init__(self, examples: Mapping[str, int], most: int) -> None:
        self.examples, self.most = Counter(examples), most

    def fits(self, labels: Labels, freed: int = 0) -> bool:
        if len(self.examples) + len(labels) <= self.most:
            return True
        new = sum(name not in self.examples for name in labels)
        return not new or len(self.examples) + new - freed <= self.most

    def refusal(self, id: str, labels: Labels, freed: int) -> Refusal | None:
        if self.fits(labels, freed):
            return None
        names = ", ".join(map(repr, labels))
        cause = f"The label {names} of {id!r} would pass the limit of {self.most} classes."
        return "class_limit", cause

    def add(self, labels: Labels, times: int = 1) -> None:
        for name in labels:
            self.examples[name] += times

    def subtract(self, labels: Labels) -> None:
        self.examples.subtract(name for name in labels if name in self.examples)

    def emptied_by(self, old: Labels, new: Labels) -> int:
        """How many classes a correction would leave without an example."""
        return sum(self.examples.get(name) == 1 and name not in new for name in old)


class AllowedClasses:
    """The classes that --classes lists. If it lists none, every class is allowed."""

    def __init__(self, listed: Collection[str], present_names: Callable[[Labels], Labels]) -> None:
        self._listed, self._present_names = listed, present_names

    def unlisted(self, labels: Labels) -> list[str]:
        """Those that are listed under neither their present name nor an earlier one."""
        if not self._listed or not (missing := [n for n in labels if n not in self._listed]):
            return []
        renamed = self._present_names(tuple(self._listed))
        return [name for name in missing if name not in renamed]

    def refusal(self, id: str, labels: Labels) -> Refusal | None:
        if not (unlisted := self.unlisted(labels)):
            return None
        cause = f"The label {unlisted[0]!r} of {id!r} is not in --classes."
        return "unknown_class", cause + nearest_class(unlisted[0], self._listed)


def nearest_class(name: str, classes: Collection[str]) -> str:
    """A sentence that names the class that is spelled most like this, if there are any."""
    folded = {each.casefold(): each for each in classes}
    nearest = get_close_matches(name.casefold(), folded, 1, 0)
    return f" The nearest is {folded[nearest[0]]!r}." if nearest else ""

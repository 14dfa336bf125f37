"""Which classes a label may name."""

from collections import Counter
from collections.abc import Collection, Mapping
from difflib import get_close_matches

from streamclf.examples.ledger import Ledger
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
    """The classes that --classes lists or a split made, or else any class that was not split."""

    def __init__(self, listed: Mapping[str, str], ledger: Ledger) -> None:
        self._listed, self._ledger = listed, ledger

    def listed(self) -> dict[str, str]:
        """The allowed classes under their present names, with descriptions. Empty if any is."""
        marks = self._ledger.marks
        named = {**dict.fromkeys(marks.parts, ""), **self._listed} if self._listed else {}
        present = {marks.renamed.get(name, name): about for name, about in named.items()}
        return {name: about for name, about in present.items() if name not in marks.split}

    def barred(self, labels: Collection[str]) -> list[str]:
        """Those of these present names that a label may not have."""
        split = self._ledger.marks.split
        barred = [name for name in labels if name in split]
        if self._listed and (missing := [name for name in labels if name not in self._listed]):
            listed = self.listed()
            barred += [name for name in missing if name not in listed and name not in split]
        return barred

    def refusal(self, id: str, labels: Labels) -> Refusal | None:
        if not (barred := self.barred(labels)):
            return None
        return "unknown_class", f"The label {barred[0]!r} of {id!r} {self.cause(barred[0])}"

    def cause(self, name: str) -> str:
        """The end of a sentence that says why a class is barred."""
        if parts := self._ledger.marks.split.get(name):
            return f"was split into {', '.join(map(repr, self._ledger.present_names(parts)))}."
        return f"is not in --classes.{nearest_class(name, self.listed())}"


def nearest_class(name: str, classes: Collection[str]) -> str:
    """A sentence that names the class that is spelled most like this, if there are any."""
    folded = {each.casefold(): each for each in classes}
    nearest = get_close_matches(name.casefold(), folded, 1, 0)
    return f" The nearest is {folded[nearest[0]]!r}." if nearest else ""

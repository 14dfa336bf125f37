"""Which classes a label may name."""

from collections import Counter
from collections.abc import Collection, Mapping
from difflib import get_close_matches

from streamclf.records import Labels


class ClassLimit:
    """Counts each class's examples as the model does, to keep it within its most classes."""

    def __init__(self, examples: Mapping[str, int], most: int) -> None:
        self.examples, self.most = Counter(examples), most

    def fits(self, labels: Labels, freed: int = 0) -> bool:
        if len(self.examples) + len(labels) <= self.most:
            return True
        new = sum(name not in self.examples for name in labels)
        return not new or len(self.examples) + new - freed <= self.most

    def add(self, labels: Labels, times: int = 1) -> None:
        for name in labels:
            self.examples[name] += times

    def subtract(self, labels: Labels) -> None:
        self.examples.subtract(name for name in labels if name in self.examples)

    def emptied_by(self, old: Labels, new: Labels) -> int:
        """How many classes a correction would leave without an example."""
        return sum(self.examples.get(name) == 1 and name not in new for name in old)


def nearest_class(name: str, classes: Collection[str]) -> str:
    """A sentence that names the class that is spelled most like this, if there are any."""
    folded = {each.casefold(): each for each in classes}
    nearest = get_close_matches(name.casefold(), folded, 1, 0)
    return f" The nearest is {folded[nearest[0]]!r}." if nearest else ""

"""The catalogue of classes: their names, descriptions and history, and the limit on their count."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from msgspec import Struct
from msgspec.structs import replace

from streamclf.records import Edit, Labels, Reason
from streamclf.rules import Rule
from streamclf.settings import ReviewSettings

Refusal = tuple[Reason, str]
"""Why a label is not taken, and a sentence for a person."""


class Catalogue(Struct):
    """What a task knows of its classes besides their examples. Only these methods change it."""

    listed: dict[str, str] = {}
    """The classes of --classes, with their descriptions. If empty, labels may name any class."""
    renamed: dict[str, str] = {}
    """The present name for each former name."""
    described: dict[str, str] = {}
    """The classes that were ever listed, under their present names, with descriptions."""
    retired: list[str] = []
    """The classes that were retired or split, and that no label has named since."""
    split: dict[str, tuple[str, ...]] = {}
    """The classes that were split, and so can no longer be given, with their parts."""
    parts: list[str] = []
    """The classes that splits have made. They are allowed even if --classes lacks them."""

    def present(self, name: str) -> str:
        return self.renamed.get(name, name)

    def present_names(self, labels: Labels) -> Labels:
        """The labels as their classes are called now."""
        return tuple(sorted(set(map(self.present, labels)))) if self.renamed else labels

    def allowed(self) -> list[str]:
        """The present names of the classes that labels may name. Empty if they may name any."""
        names = map(self.present, [*self.parts, *self.listed] if self.listed else ())
        return [name for name in dict.fromkeys(names) if name not in self.split]

    def barred(self, labels: Collection[str]) -> list[str]:
        """The present names, among these, that a label may not have."""
        barred = [name for name in labels if name in self.split]
        if self.listed and (missing := [name for name in labels if name not in self.listed]):
            allowed = self.allowed()
            barred += [name for name in missing if name not in allowed and name not in self.split]
        return barred

    def why_barred(self, name: str) -> str:
        """The end of a sentence that says why a class is barred."""
        if parts := self.split.get(name):
            return f"was split into {', '.join(map(repr, self.present_names(parts)))}."
        return f"is not in --classes.{nearest_class(name, self.allowed())}"

    def refusal(self, id: str, labels: Labels) -> Refusal | None:
        if not ((self.listed or self.split) and (barred := self.barred(labels))):
            return None
        return "unknown_class", f"The label {barred[0]!r} of {id!r} {self.why_barred(barred[0])}"

    def offered(self, model_classes: Iterable[str]) -> dict[str, str]:
        """The existing classes that a reviewer can give, with their descriptions."""
        names = self.present_names(tuple(self.allowed() or [*model_classes, *self.described]))
        gone = {*self.retired, *self.barred(names)}
        return {name: self.described.get(name, "") for name in names if name not in gone}

    def successors(self, labels: Labels) -> Labels:
        """The classes that replace those of these labels that were split."""
        parts = (part for old in self.present_names(labels) for part in self.split.get(old, ()))
        return self.present_names(tuple(parts))

    def withdrawn(self, model_classes: Collection[str], rules: Iterable[Rule]) -> frozenset[str]:
        """The model's and the rules' classes that are no longer to be answered."""
        ruled = {rule.label for rule in rules if rule.label}
        names = {*model_classes, *ruled}
        gone = {*self.barred(list(map(self.present, names))), *ruled.intersection(self.retired)}
        return frozenset(name for name in names if self.present(name) in gone)

    def follow_renames(self, review: ReviewSettings, classes: Collection[str]) -> ReviewSettings:
        """Give the costs, targets and rules the present names, for a model with `classes`."""

        def follow(by_class: dict[str, float]) -> dict[str, float]:
            # Of merged classes, the one with the highest value comes last.
            rising = sorted(by_class, key=by_class.__getitem__)
            present = {self.present(name): by_class[name] for name in rising}
            # Until a rebuild takes over, the model still answers under the old names.
            former = ((old, new) for old, new in self.renamed.items() if old in classes)
            return present | {old: present[new] for old, new in former if new in present}

        costs, targets = follow(review.miss_cost), follow(review.class_precision)
        rules = (replace(it, label=it.label and self.present(it.label)) for it in review.rules)
        return replace(review, miss_cost=costs, class_precision=targets, rules=tuple(rules))

    def list_classes(self, listed: dict[str, str]) -> None:
        """Take the classes and descriptions that --classes gives at a start."""
        self.listed = listed
        # Where listed classes were merged, the one that kept its name keeps its description.
        for name in sorted(listed, key=lambda name: name not in self.renamed):
            if (now := self.present(name)) not in self.retired:
                self.described[now] = listed[name]

    def add_descriptions(self, described: dict[str, str]) -> None:
        self.described = described | self.described

    def revive(self, labels: Collection[str]) -> None:
        """End the retirement of any class that these labels name."""
        self.retired = [name for name in self.retired if name not in labels]

    def apply(self, edit: Edit) -> None:
        """Record a rename, a retirement or a split."""
        old, new, parts = edit.name or "", edit.new_name, edit.parts
        if new:
            if old in self.described:
                self.described.setdefault(new, self.described.pop(old))
            renamed = {name: new if now == old else now for name, now in self.renamed.items()}
            self.renamed = renamed | {old: new}
        # A class that gets a name afresh has none of that name's past.
        for name in (new,) if new else parts:
            self.renamed.pop(name, None)
            self.split.pop(name, None)
            self.revive([name])
        self.parts += [name for name in parts if name not in self.parts]
        self.add_descriptions(dict.fromkeys(parts, ""))
        if not new and old not in parts:
            self.described.pop(old, None)
            self.retired.append(old)
            if parts:
                self.split[old] = parts


class ClassLimit:
    """Counts each class's examples as the model does, to keep the model within --max-classes."""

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

    def add(self, labels: Labels) -> None:
        for name in labels:
            self.examples[name] += 1

    def subtract(self, labels: Labels) -> None:
        self.examples.subtract(name for name in labels if name in self.examples)

    def emptied_by(self, old: Labels, new: Labels) -> int:
        """How many classes a correction would leave without an example."""
        return sum(self.examples.get(name) == 1 and name not in new for name in old)


def nearest_class(name: str, classes: Collection[str]) -> str:
    """A sentence that names the class spelled most like `name`. Empty if there is no class."""
    folded = {each.casefold(): each for each in classes}
    nearest = get_close_matches(name.casefold(), folded, 1, 0)
    return f" The nearest is {folded[nearest[0]]!r}." if nearest else ""

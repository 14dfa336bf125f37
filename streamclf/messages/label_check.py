"""Checks that the labels of an input look like classes."""

import logging
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, repeat
from typing import Any, TypeVar

from streamclf.errors import StreamclfError

T = TypeVar("T", bound=tuple[Any, ...])

log = logging.getLogger(__name__)

_MOST_COUNTED = 10_000
_ENOUGH_EXAMPLES = 20
_MANY_CLASSES = 20
_FEW_EXAMPLES_A_CLASS = 10
_PLACEHOLDERS = {"-1", "-100", "?", "unlabeled", "unlabelled"}
_SURE_SEPARATORS = ("#", "|", ";", ",")
_SEPARATOR = re.compile(r"[^\w\s.'-]++|\s")
_FRACTION = re.compile(r"[-+]?(\d*[.,]\d+|\d(\.\d+)?e-\d+)")


class NotClassesError(StreamclfError):
    """The labels are probably misread, or come from the wrong field."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} If the labels are right as they are, give --no-check-labels.")


class LabelCheck:
    """Counts labels file by file, raises on misread labels, and warns of doubtful labels.

    `known` are the classes that the model already has, which are never in doubt.
    """

    def __init__(self, multi_label: bool, known: Collection[str], max_classes: float) -> None:
        self._multi_label, self._known, self._max_classes = multi_label, set(known), max_classes
        self._examples: Counter[str] = Counter()
        self._files_by_only_class: dict[str, str] = {}
        self._mixed_classes = set(known) if len(known) > 1 else set()
        """The classes that occur beside other classes, in a file or in the model."""

    def counted(self, file: str, chunks: Iterator[T]) -> Iterator[T]:
        """Pass on a file's chunks, whose first column is the records, and count their labels."""
        names = Counter[str]()
        for chunk in chunks:
            labels = map(getattr, chunk[0], repeat("labels"), repeat(None))
            found: Iterator[str] = chain.from_iterable(filter(None, labels))
            names.update(found if len(names) < _MOST_COUNTED else filter(names.__contains__, found))
            yield chunk
        self._examples.update(names)
        if len(names) > 1:
            self._mixed_classes.update(names)
        elif sum(names.values()) >= _ENOUGH_EXAMPLES and file:
            self._files_by_only_class.setdefault(next(iter(names)), file)

    def finish(self, field: str) -> None:
        """Raise NotClassesError if the labels, which came from `field`, look misread."""
        new = [name for name in self._examples if name not in self._known]
        if len(new) + len(self._known) > self._max_classes:
            return  # The class limit has an error of its own.
        self._check_placeholders()
        self._check_joined(new)
        self._check_fractions(new, field)
        self._check_singletons(new, field)
        total = self._examples.total()
        if len(new) == len(self._examples) == 1 and not self._known and total >= _ENOUGH_EXAMPLES:
            log.warning(
                "Every label in %r is %r, and a model needs two classes to tell apart. "
                "Check --label-field.",
                *(field, new[0]),
            )

    def warn_of_lookalikes(self) -> None:
        """Warn of classes spelled alike. The model's spelling wins, or else the commonest."""
        spellings = {"na": "", "n/a": ""}
        for name in [*sorted(self._known), *(name for name, _ in self._examples.most_common())]:
            plain = re.sub(r"\.0?$", "", unicodedata.normalize("NFKC", name).casefold())
            right = spellings.setdefault(" ".join(plain.split()), name)
            if right != name and name not in self._known:
                log.warning(
                    "The label %r is a class of its own, though it looks like %s. "
                    "--label-map %s would mend that.",
                    name,
                    repr(right) if right else "a missing value",
                    shlex.quote(f"{name}={right}"),
                )

    def _check_placeholders(self) -> None:
        """Check for a placeholder, usually -1, as data sets give a split with secret labels."""
        for name, file in self._files_by_only_class.items():
            if name.lower() not in _PLACEHOLDERS or name in self._mixed_classes | self._known:
                continue
            # Beside other files of one class each, it is one more class: sentiment from -1 to 1.
            if self._mixed_classes or self._examples.keys() | self._known == {name}:
                raise NotClassesError(
                    f"{file}: Every label is {name!r}, which usually stands for no label. "
                    f"--label-map={shlex.quote(f'{name}=')} reads it so."
                )
        if {"-1", "2"} <= self._examples.keys() and "-2" not in self._examples:
            log.warning("The label -1 is a class. If it means no label, give --label-map=-1=.")

    def _check_joined(self, new: list[str]) -> None:
        classes = self._known | self._examples.keys()
        separators = Counter(found for name in new for found in _SEPARATOR.findall(name))
        for separator, _ in separators.most_common(10):
            joined = [name for name in new if _is_joined(name, separator, classes)]
            if not joined:
                continue
            flags = f"{'' if self._multi_label else '--multi-label '}--label-separator"
            cause = (
                f"Some labels are other labels joined by {separator!r}: {_some(joined)}. "
                f"{flags} {shlex.quote(separator)} reads them as several."
            )
            # One name such as "credit card" beside "credit" and "card" is likely a class.
            if self._multi_label + (separator in _SURE_SEPARATORS) + (len(joined) > 1) > 1:
                raise NotClassesError(cause)
            log.warning("%s", cause)
        listing = [name for name in new if re.search("[,;|]", name)]
        if self._multi_label and 2 * len(listing) > len(classes):
            log.warning("%s is one class. --label-separator would part it.", _some(listing[:1]))

    def _check_fractions(self, new: list[str], field: str) -> None:
        fractions = list(filter(_FRACTION.fullmatch, new))
        if len(fractions) < max(_MANY_CLASSES, len(new) / 2):
            return
        few = self._examples.total() < _FEW_EXAMPLES_A_CLASS * len(self._examples)
        if few or all(abs(float(name.replace(",", "."))) <= 1 for name in fractions):
            raise NotClassesError(
                f"The field {field!r} holds {len(fractions):,} different fractions, such as "
                f"{_some(fractions)}. They look like scores, not classes. Name another field with "
                "--label-field, or group them with rules such as --label-map '0.1*=low'."
            )

    def _check_singletons(self, new: list[str], field: str) -> None:
        single = [name for name in new if self._examples[name] == 1]
        rare = [name for name in new if self._examples[name] <= 3]
        if len(rare) < _MANY_CLASSES or 2 * len(rare) <= len(self._examples):
            return
        cause = (
            f"Of the {len(self._examples):,} classes in {field!r}, {len(rare):,} have three "
            f"examples or fewer, such as {_some(rare)}. Check --label-field."
        )
        if len(single) >= max(100, 0.9 * self._examples.total()):
            raise NotClassesError(cause)
        log.warning("%s", cause)


def _is_joined(name: str, separator: str, classes: set[str]) -> bool:
    parts = [part.strip() for part in name.split(separator)]
    return len(parts) > 1 and classes.issuperset(parts)


def _some(names: Iterable[str]) -> str:
    return ", ".join(map(repr, list(names)[:3]))

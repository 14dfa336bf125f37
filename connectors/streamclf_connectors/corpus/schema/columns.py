"""A file's columns or fields, and the roles that their names and values suggest."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from reprlib import repr as quoted

from streamclf.messages import Message
from streamclf.messages.masking import Masker
from streamclf.settings import MASKS
from streamclf_connectors.corpus.file import FileError

# Groups of usual names, the surest first. Two names from one group are a question for the user.
USUAL_NAMES = {
    "text": (
        "text",
        "content body message review",
        "sentence tweet comment document sms utterance commenttext reviewtext fulltext",
        "description question",
    ),
    "label": (
        "label labels",
        "class category",
        "classes categories target sentiment intent topic topics tag tags",
        "cats accept",
    ),
    "id": ("id",),
    "time": ("timestamp datetime", "time", "date", "createdat created sentat publishedat"),
}
LONGEST_NAME = 100
MAX_COLUMNS = 16_384
_LONGEST_LABEL = 60
_FEWEST_WORDS = 2
_MAX_COLUMNS_LISTED = 30
_SPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{2}|(?<!\S)[^\W\d]")
"""The start of a word, in scripts without spaces too. An address or an id is a single word."""


def name_key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def is_usual(name: str, role: str) -> bool:
    return len(name) <= LONGEST_NAME and name_key(name) in " ".join(USUAL_NAMES[role]).split()


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise FileError(f"It has over {MAX_COLUMNS:,} columns, which is the most that are read.")


class Columns:
    """The names that a file has, with a sample of its records."""

    def __init__(
        self,
        names: Iterable[str],
        sample: Sequence[Message],
        declared: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """`declared` has the columns that the file's own types suggest, by their role."""
        self._declared = declared or {}
        self.names = list(dict.fromkeys(names))
        check_width(max(map(len, sample), default=0))
        self.sample = sample

    def values(self, name: str) -> list[str]:
        values = (message.get(name) for message in self.sample)
        return [text for value in values if value is not None and (text := str(value).strip())]

    def usual(self, role: str, taken: Iterable[str | None] = ()) -> list[str]:
        """Return the columns with the surest usual name for this role, or else the role's type."""
        free = [name for name in self.names if name not in taken]
        for group in USUAL_NAMES[role]:
            if found := [name for name in free if name_key(name) in group.split()]:
                return found
        return [name for name in self._declared.get(role, ()) if name in free]

    def prose(self, taken: Iterable[str]) -> list[str]:
        """The columns whose values could be the text: the wordiest, and any that come close."""
        weights = {
            name: _wordiness(values) * len(set(values)) / len(values)
            for name in self.names
            if name not in taken and (values := self.values(name))
        }
        most = max(weights.values(), default=0)
        return [name for name, weight in weights.items() if weight > most / 2]

    def sentences(self, taken: Iterable[str]) -> str | None:
        """Return the only column with sentences, if the other columns have only short values."""
        if any(isinstance(value, dict) for message in self.sample for value in message.values()):
            return None  # The text may lie deeper.
        words = {name: self._mean_words(name) for name in self.names if name not in taken}
        most = max(words.values(), default=0)
        found = [name for name in words if words[name] > most / 2]
        return found[0] if len(found) == 1 and most >= _FEWEST_WORDS else None

    def is_list_of_labels(self) -> bool:
        """Whether there is only one column, of short values that mostly come again."""
        values = self.values(self.names[0]) if len(self.names) == 1 else []
        return 0 < 2 * len(set(values)) <= len(values) and max(map(len, values)) <= _LONGEST_LABEL

    def _mean_words(self, name: str) -> float:
        """Return the mean number of words in a column. A repeated text counts for less."""
        texts = Counter(value for each in self.sample if isinstance(value := each.get(name), str))
        words = (
            len(_SPACED.findall(text[:500])) * math.sqrt(count) for text, count in texts.items()
        )
        return sum(words) / max(len(self.sample), 1)

    def categorical(self, taken: Iterable[str | None]) -> list[str]:
        """The columns whose values could be labels: short, and seen again and again."""
        filled = [name for name in self.names if name not in taken and self.values(name)]
        short = [name for name in filled if max(map(len, self.values(name))) <= _LONGEST_LABEL]
        repeating = [name for name in short if _repeats(self.values(name))]
        return short if len(filled) == 1 and not _counts_up(self.values(filled[0])) else repeating

    def only(self, candidates: Sequence[str], role: str) -> str | None:
        if len(candidates) > 1:
            choices = " or ".join(map(quoted, candidates[:_MAX_COLUMNS_LISTED]))
            raise self.error(f"The {role} could be in {choices}.", f"--{role}-field")
        return candidates[0] if candidates else None

    def error(self, fault: str, flag: str) -> FileError:
        """An error that lists the columns, each with its first value."""
        listed = ", ".join(
            _shown(name) + "".join(f" ({_shown(value)})" for value in self.values(name)[:1])
            for name in self.names[:_MAX_COLUMNS_LISTED]
        )
        listed += ", and more" if len(self.names) > _MAX_COLUMNS_LISTED else ""
        return FileError(f"{fault} Its columns are {listed}. Name the right one with {flag}.")


def _shown(value: str) -> str:
    """A sample for a log, which is masked in every way. Without a header, a name is a text too."""
    return quoted(Masker(MASKS).text(value))


def _wordiness(values: Sequence[str]) -> float:
    """The mean number of words. Dates, numbers and ids have next to none."""
    words = sum(len(re.findall(r"\b[A-Za-z]+\b|[^\W\d_A-Za-z]", value[:500])) for value in values)
    return words / len(values)


def _repeats(values: Sequence[str]) -> bool:
    return len(set(values)) <= 0.8 * len(values)


def _counts_up(values: Sequence[str]) -> bool:
    return len(values) > 2 and all(map(str.isdecimal, values)) and len(set(values)) == len(values)

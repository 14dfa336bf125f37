"""What a label's value means, in a file, on a topic and in Python alike."""

import ast
import json
import re
import reprlib
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from streamclf.messages.parsing import UnreadableError, well_formed
from streamclf.messages.values import as_text
from streamclf.records import Labels

MAX_LABEL_LENGTH = 250

_LONGEST_COLLECTION = 100_000
_CELL_SEPARATORS = "|;,\n"
_WRAPPER_KEYS = ("choices", "labels", "nodes")
_BRACKETED = re.compile(
    r"""\[(.*)\]|\{(.*)\}|c?\((['"].*|[\d.]++,[\d., ]*+)\)|array\(\[(.*)\][^][]*\)""", re.DOTALL
)
"""A list as JSON, Python, NumPy, R or SQL writes it."""
_TAGS = re.compile(r"(?:<[^<>]++>)+")
"""A list of tags, as in Stack Exchange's exports."""
_QUOTED = r"""(?>"(?:[^"\\]++|\\.)*"|'(?:[^'\\]++|\\.)*')"""
_QUOTED_ITEMS = re.compile(rf"\s*+(?:{_QUOTED}[\s,;|]*+)+")
_DOUBLE_QUOTED = re.compile(r'"(?>(?:[^"\\]|\\.){0,250})"')
_NUMBERS = re.compile(r"[\d.\s,]*|(?:\s|,|true|false)*", re.IGNORECASE)
_NUMPY_SCALAR = re.compile(r"\bnp\.\w+\(([^()]*)\)")
_FLAGS = {"1": True, "1.": True, "1.0": True, "true": True}
_FLAGS |= {"0": False, "0.": False, "0.0": False, "false": False}
_TICKS = _FLAGS | {"yes": True, "y": True, "x": True, "no": False, "n": False, "": False}


class LabelReader:
    """Turns a label's value into class names.

    A `sample` of the values in a file or a batch settles what one value leaves open: whether
    `[0, 1]` is a multi-hot vector, and which character separates the labels in a table's `cells`.
    """

    def __init__(
        self,
        multi_label: bool,
        label_map: Sequence[str] = (),
        separator: str | None = None,
        sample: Sequence[object] = (),
        cells: bool = False,
    ) -> None:
        self._multi_label, self._label_map = multi_label, label_map
        self._separators = [separator] if separator else _separators_in(sample) if cells else []
        self._item_separator = separator or ","
        unpacked = cache(self._unpacked)  # Most labels are texts that come again and again.
        self._vectors = _are_vectors(
            [unpacked(value) if type(value) is str else self._unpacked(value) for value in sample]
        )
        self.read_short = lru_cache(4096, typed=True)(self._read)
        """`read` with a cache, for a number or a text of at most `MAX_LABEL_LENGTH`."""

    def read(self, value: object) -> Labels | None:
        """Return the classes, or None for no label. A tuple's values are joined into one."""
        if isinstance(value, str) and len(value) <= MAX_LABEL_LENGTH:
            return self.read_short(value)
        if type(value) is not tuple:
            return self._read(value)
        parts = [labels for each in value if (labels := self.read(each)) is not None]
        return self._checked(name for part in parts for name in part) if parts else None

    def items(self, value: object) -> Sequence[object] | None:
        """The labels in a list, a map or a multi-hot vector. None if the value is one label."""
        found = self._unpacked(value)
        if isinstance(found, dict):
            return [name for name, mark in found.items() if _is_ticked(name, mark)]
        if not isinstance(found, list):
            return None
        flags = _flags(found)
        if self._vectors and found and not flags:
            raise UnreadableError(
                "bad_label", f"Its labels are {reprlib.repr(found)}, where others have 0s and 1s."
            )
        if flags and self._is_vector(found):
            return [position for position, flag in enumerate(flags) if flag]
        return found

    def class_name(self, item: object) -> str | None:
        label = as_text(item, "label")
        if len(label) > MAX_LABEL_LENGTH:
            raise UnreadableError(
                "bad_label", f"Its label is over {MAX_LABEL_LENGTH} characters long."
            )
        name = unicodedata.normalize("NFC", label).strip()
        for rule in self._label_map:
            old, _, new = rule.rpartition("=")
            if name and (name == old or ("*" in old and fnmatchcase(name, old))):
                return new or None
        return name or None

    def _read(self, value: object) -> Labels | None:
        if (items := self.items(value)) is not None:
            return self._checked(filter(None, map(self.class_name, items)))
        return (name,) if (name := self.class_name(value)) else None

    def _checked(self, names: Iterable[str]) -> Labels | None:
        classes = tuple(sorted(set(names)))
        if self._multi_label:
            return classes
        if len(classes) > 1:
            raise UnreadableError(
                "bad_label", f"It has {len(classes)} labels, which needs --multi-label."
            )
        return classes or None

    def _is_vector(self, flags: list[object]) -> bool:
        if self._vectors is not None:
            return self._vectors
        # Alone, [0, 1] could list two classes by number. Repeats and other types could not.
        two_numbers = set(map(str, flags)) == {"0", "1"} and len(flags) == 2
        return not (two_numbers and self._multi_label)

    def _unpacked(self, value: object) -> object:
        """Return the list or dict that the value spells out or wraps, or else the value."""
        if isinstance(value, str) and len(value) <= _LONGEST_COLLECTION:
            value = self._parsed(value.strip())
        if isinstance(value, dict) and len(value) == 1:
            [(key, inner)] = value.items()
            if key in _WRAPPER_KEYS and isinstance(inner, list):
                value = inner
        if isinstance(value, list):
            return [each.get("name", each) if isinstance(each, dict) else each for each in value]
        # In a map of classes, one that is called "name" has a tick like the others.
        if isinstance(value, dict) and isinstance(name := value.get("name"), str):
            return (
                value if name.lower() in _TICKS and len(value) > 1 and "id" not in value else [name]
            )
        return value

    def _parsed(self, text: str) -> object:
        if bracketed := _BRACKETED.fullmatch(text):
            has_object = ":" in text and text.lstrip("[ ").startswith("{")
            if has_object and isinstance(found := _literal(text), dict | list):
                return found
            inner = _NUMPY_SCALAR.sub(r"\1", "".join(filter(None, bracketed.groups())))
            quoted = _QUOTED_ITEMS.fullmatch(inner)
            if quoted or _NUMBERS.fullmatch(inner):
                pattern = _QUOTED if quoted else r"[^\s,]+"
            else:
                pattern = rf"{_QUOTED}|(?:(?!{re.escape(self._item_separator)})\S ?)+"
            items = list(map(_unquoted, re.findall(pattern, inner)))
            # Where labels are single, [urgent] and [0, 10] are the names of classes.
            return items if self._multi_label or quoted or not items or _flags(items) else text
        if self._multi_label and re.fullmatch(r"[01](?: [01])+", text):
            return text.split()
        if self._multi_label and _TAGS.fullmatch(text):
            return text[1:-1].split("><")
        if not (self._multi_label and self._separators and text):
            return text
        if _QUOTED_ITEMS.fullmatch(text):
            return list(map(_unquoted, re.findall(_QUOTED, text)))
        separator = "|".join(map(re.escape, self._separators))
        # A name that holds the separator stands in quotes, as in Gmail's list of labels.
        part = rf"(?:{separator}) *+(?:({_DOUBLE_QUOTED.pattern}) *+|(.*?))(?={separator}|\Z)"
        pairs = re.findall(part, f"{self._separators[0]}{text}", re.DOTALL)
        parts = [_unquoted(quoted) if quoted else bare for quoted, bare in pairs]
        return parts if len(parts) > 1 else text


def _separators_in(sample: Sequence[object]) -> list[str]:
    """Return the first usual separator that the cells use, or else all usual separators."""
    texts = [each for each in sample if isinstance(each, str) and not _BRACKETED.fullmatch(each)]
    unquoted = "".join(_DOUBLE_QUOTED.sub("", text[:_LONGEST_COLLECTION]) for text in texts)
    used = [mark for mark in _CELL_SEPARATORS if mark in unquoted]
    return used[:1] or list(_CELL_SEPARATORS)


def _are_vectors(values: Sequence[object]) -> bool | None:
    """Whether the lists among these values are multi-hot vectors. None if unclear."""
    lists = [value for value in values if isinstance(value, list) and value]
    if not lists:
        return None
    vectors = [tuple(flags) for each in lists if (flags := _flags(each))]
    if 2 * len(vectors) < len(lists):
        return False
    singles = sum(isinstance(value, str | int) and value != "" for value in values)
    mostly = len(vectors) >= 0.9 * (len(lists) + singles)
    return True if mostly and len(set(vectors)) > 1 else None


def _flags(items: Sequence[object]) -> list[bool] | None:
    """The items as bools, if there are several and each is 0 or 1."""
    flags = []
    for item in items:
        if (flag := _FLAGS.get(str(item).strip().lower())) is None:
            return None
        flags.append(flag)
    return flags if len(flags) > 1 else None


def _is_ticked(name: object, mark: object) -> bool:
    """Whether a class applies, by a yes or no, or by a score from 0 to 1."""
    text = "" if mark is None else str(mark).strip().lower()
    if text in _TICKS:
        return _TICKS[text]
    if re.fullmatch(r"0?\.\d+|\d(\.\d+)?e-\d+", text):
        return float(text) >= 0.5
    raise UnreadableError(
        "bad_label", f"Its label {reprlib.repr(name)} is {reprlib.repr(mark)}, not 0 or 1."
    )


def _unquoted(item: str) -> object:
    if not re.fullmatch(_QUOTED, item):
        return item
    return found if isinstance(found := _literal(item), str) else item[1:-1]


def _literal(text: str) -> object:
    """Parse a JSON or Python literal, without lone surrogates. Return None for other text."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return json.loads(well_formed(json.dumps(parse(text), ensure_ascii=False)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None

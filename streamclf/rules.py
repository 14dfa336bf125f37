"""The rules of `--rules`: reading their file, checking each rule, and compiling their patterns.

The patterns are RE2's, so a search takes time that is linear in the text.
"""

import json
import logging
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path

import msgspec
import re2
from msgspec import Struct

from streamclf.errors import SettingsError

_MOST_RULES, _LONGEST_NAME, _LARGEST_FILE = 1000, 250, 1 << 20

_OPTIONS = re2.Options()
_OPTIONS.log_errors, _OPTIONS.max_mem = False, 32 << 20

_LETTER = r"[^\W\x00-\x7f]"
_BOUNDARY_AT_A_LETTER = re2.compile(r"\\b(\((\?\w*:)?([^)]*\|)?)?\x00|\x00((\|[^(]*)?\))?\\b")
"""In a pattern whose letters outside ASCII are replaced by NUL."""

log = logging.getLogger(__name__)


class Rule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Gives a class to the documents that a pattern is found in, or marks them for review."""

    name: str
    match: str
    field: str | None = None
    """The field that is searched, in place of the text."""
    label: str | None = None
    review: bool = False


def read_rules(path: str | PathLike[str]) -> tuple[Rule, ...]:
    """The `[[rule]]` tables of a TOML file, in order."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise SettingsError(f"It is over {_LARGEST_FILE:,} bytes long.")
        tables = tomllib.loads(content.decode(json.detect_encoding(content)))
        if tables.keys() - {"rule"} or not isinstance(tables.get("rule", []), list):
            raise SettingsError("Each rule must begin with the line [[rule]].")
        if not tables:
            log.warning("--rules %s has no rule.", path)
        return checked_rules(tables.get("rule", []))
    except OSError as error:
        raise SettingsError(f"Cannot read --rules {path}: {error.strerror}.") from None
    except SettingsError as error:
        raise SettingsError(f"--rules {path}: {error}") from None
    except (ValueError, RecursionError) as error:
        advice = " Write a pattern in 'single quotes'." if "'\\'" in str(error) else ""
        raise SettingsError(f"--rules {path} is not TOML in UTF-8: {error}.{advice}") from None


def checked_rules(tables: Sequence[object]) -> tuple[Rule, ...]:
    """Convert mappings to rules. The error for a bad rule has its number and its name."""
    if len(tables) > _MOST_RULES:
        raise SettingsError(f"There are {len(tables):,} rules. The limit is {_MOST_RULES:,}.")
    rules: dict[str, Rule] = {}
    for number, table in enumerate(tables, 1):
        try:
            rule = _checked(table)
            if rules.setdefault(rule.name, rule) is not rule:
                raise ValueError("An earlier rule has the same name")
        except ValueError as error:
            name = table.get("name") if isinstance(table, dict) else None
            called = f" ({name[:_LONGEST_NAME]!r})" if isinstance(name, str) else ""
            raise SettingsError(f"Rule {number}{called}: {error}.") from None
    try:
        searcher(rule.match for rule in rules.values())
    except re2.error:
        raise SettingsError("Together, the patterns are too large. Shorten the repeats.") from None
    return tuple(rules.values())


def searcher(patterns: Iterable[str]) -> Callable[[bytes], list[int] | None]:
    """Return a function that lists the places of the patterns found in a text, in one pass."""
    together = re2.Set.SearchSet(_OPTIONS)
    for pattern in patterns:
        together.Add(pattern)
    together.Compile()
    search: Callable[[bytes], list[int] | None] = together.Match
    return search


def _checked(table: object) -> Rule:
    if isinstance(table, dict) and isinstance(label := table.get("label"), int):
        table = table | {"label": json.dumps(label)}  # As a message's 7 or true is read.
    rule = msgspec.convert(table, Rule)
    if (rule.label is None) != rule.review:
        raise ValueError("It needs either a label or review = true")
    for key in ("name", "label", "field"):
        value = getattr(rule, key)
        if value is not None and not (value.strip() and len(value) <= _LONGEST_NAME):
            raise ValueError(f"Its {key} must have 1 to {_LONGEST_NAME} characters")
    _check_pattern(rule.match)
    label = rule.label and unicodedata.normalize("NFC", rule.label).strip()
    return msgspec.structs.replace(rule, label=label)


def _check_pattern(pattern: str) -> None:
    """Besides what RE2 refuses, raise for the usual patterns that would silently never match."""
    if not pattern:
        raise ValueError("Its pattern is empty")
    try:
        re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")[:_LONGEST_NAME]
        raise ValueError(
            f"RE2, which has no lookarounds or backreferences, refuses its pattern: {cause!r}"
        ) from None
    if "\b" in pattern:
        raise ValueError(r"""In "double quotes", \b is a backspace. Use 'single quotes'""")
    if _BOUNDARY_AT_A_LETTER.search(re.sub(_LETTER, "\0", pattern)):
        raise ValueError(
            r"\b knows only ASCII letters, and here stands beside another letter. "
            r"Write (^|\PL) before the word, and (\PL|$) after it"
        )

"""What a message's values mean: as an id, a time or a feature."""

import math
import re
import reprlib
from collections.abc import Iterator, Sequence
from datetime import datetime

from streamclf.messages.parsing import UnreadableError
from streamclf.records import Reason

MAX_ID_LENGTH = 1000
KEY_SEPARATOR = "/"

_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})?(\.\d+)?(?<=\d)([eE][-+]?\d{1,2})?", re.ASCII)
_PER_SECOND = (1, 10**3, 10**6, 10**9)
_EPOCH = datetime(1970, 1, 1)
_REASONS: dict[str, Reason] = {"id": "bad_id", "label": "bad_label", "field": "bad_field"}


def as_text(value: object, role: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float() if value.is_integer():
            return str(int(value))
        case str() | int() | float():
            return str(value)
    raise UnreadableError(
        _REASONS[role], f"Its {role} is {reprlib.repr(value)}, not text or a number."
    )


def joined_key(parts: Sequence[str]) -> str:
    """One id from several fields. Escaping keeps different parts from giving the same id."""
    return KEY_SEPARATOR.join(part.replace("%", "%25").replace("/", "%2F") for part in parts)


def standard_time(value: object) -> float | None:
    """Seconds since the epoch, from ISO 8601 or a count of seconds or of their fractions.

    Anything else is no time: a document without a time is still worth classifying.
    """
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
        if isinstance(value, int | float):
            return next((value / unit for unit in _PER_SECOND if abs(value) < 1e11 * unit), None)
    except ValueError:
        pass
    return None


def metadata_values(value: object) -> list[str]:
    """A field's values as text. An object has none, and so never costs a document its answer."""
    items = value if isinstance(value, list | tuple) else [value]
    texts = (as_text(item, "field") for item in items if isinstance(item, str | int | float))
    return list(filter(None, map(str.strip, texts)))


def feature_values(value: object, name: str) -> Iterator[str | float]:
    """Yield a feature's values, with "12.5" as a number in every format, and "007" as text."""
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, dict | list):
            raise UnreadableError(
                "bad_field", f"{name!r} holds {reprlib.repr(item)}, not text or a number."
            )
        if isinstance(item, float) and not math.isfinite(item):
            continue
        if text := as_text(item, "field").strip():
            yield float(text) if _NUMBER.fullmatch(text) else text

"""The conditions of --where, which choose messages by their fields."""

from collections.abc import Iterable

from streamclf.errors import SettingsError
from streamclf.messages.parsing import Message, UnreadableError, nested_value
from streamclf.messages.values import as_text

_NOTHING = frozenset(["", "null"])


class Where:
    """A filter: each field must have one of its `=` values, and none of its `!=` values."""

    def __init__(self, conditions: Iterable[str], flag: str = "--where") -> None:
        self._wanted: dict[str, set[str]] = {}
        self._unwanted: dict[str, set[str]] = {}
        for condition in conditions:
            left, equals, value = condition.partition("=")
            field = left.removesuffix("!").strip()
            if not (field and equals) or value.startswith("="):
                raise SettingsError(f"{flag} takes FIELD=VALUE or FIELD!=VALUE, not {condition!r}.")
            values = self._unwanted if left.endswith("!") else self._wanted
            values.setdefault(field, set()).add(value.strip())
        self.fields = list(self._wanted | self._unwanted)

    def check(self, message: Message) -> None:
        """Raises UnreadableError, with the reason `filtered`, if the message is to be left out."""
        if (field := self.unmet(message)) is not None:
            state = "missing or null" if _value(message, field) is None else "not as asked"
            raise UnreadableError("filtered", f"Its {field!r} is {state}.")

    def unmet(self, message: Message) -> str | None:
        """The first field whose condition the message fails."""
        for field, values in self._wanted.items():
            if values.isdisjoint(_spellings(_value(message, field))):
                return field
        for field, values in self._unwanted.items():
            if not values.isdisjoint(_spellings(_value(message, field))):
                return field
        return None

    def concerns(self, message: Message) -> bool:
        """Whether the message has any of the fields."""
        return any(_value(message, field) is not None for field in self.fields)


def _value(message: Message, field: str) -> object:
    return message[field] if field in message else nested_value(message, field)


def _spellings(value: object) -> Iterable[str]:
    """The texts that a value equals. A list equals each of its items, and an object nothing."""
    if isinstance(value, list | tuple):
        return [text for item in value for text in _spellings(item)]
    if isinstance(value, dict):
        return ()
    return (text,) if (text := as_text(value, "field").strip()) else _NOTHING

"""A setting: a field of a Struct, seen as a flag, a variable and a key in the config file.

The field's `Meta` gives its help and its limits. `extra={"flag": ..., "metavar": ...}` overrides
the name and the placeholder that would be derived.
"""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import Struct, inspect

from streamclf.errors import SettingsError

VARIABLE_PREFIX = "STREAMCLF_"

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001, "": 1}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(d|h|m|s|ms|)")
_PARSERS: dict[type, click.ParamType[Any]] = {
    inspect.BoolType: click.BOOL,
    inspect.IntType: click.INT,
    inspect.FloatType: click.FLOAT,
}
_METAVARS = {
    inspect.IntType: "N",
    inspect.FloatType: "X",
    inspect.CustomType: "PATH",
    inspect.DictType: "KEY=VALUE",
}


@dataclass(frozen=True)
class Setting:
    """Parses one field's values, and formats them for help and error messages."""

    field: msgspec.structs.FieldInfo
    name: str
    """The flag's name, without the dashes in front."""
    description: str
    metavar: str
    shape: inspect.Type
    """The field's type, without None and without its Meta."""
    read: Callable[[Path], object] | None = None
    """Makes the value from the file that is named."""

    @property
    def flag(self) -> str:
        return f"--{self.name}"

    @property
    def variable(self) -> str:
        return VARIABLE_PREFIX + self.name.upper().replace("-", "_")

    @property
    def repeatable(self) -> bool:
        return isinstance(self.shape, inspect.VarTupleType | inspect.DictType)

    def option(self) -> click.Option:
        """Return the flag, which only collects text, so that all three sources parse alike."""
        if isinstance(self.shape, inspect.BoolType):
            switch = f"{self.flag}/--no-{self.name}"
            return click.Option([switch], default=None, help=self._help())
        return click.Option(
            [self.flag], metavar=self.metavar, multiple=self.repeatable, help=self._help()
        )

    def split(self, text: str) -> str | list[str]:
        """Split the variable of a repeatable setting into values, by the shell's rules."""
        try:
            return shlex.split(text) if self.repeatable else text
        except ValueError as error:
            raise SettingsError(f"{self.variable}: {error}.") from None

    def parse(self, given: object, source: str) -> Any:
        """Return the typed value. No error repeats what was given, which could be a secret."""
        try:
            kind = Path if self.read else self.field.type
            value = msgspec.convert(self._plain(given), kind, strict=False, dec_hook=_path)
        except (ValueError, RuntimeError, click.BadParameter):  # RuntimeError: an unknown ~user.
            raise SettingsError(f"{source} must be {self._expected()}.") from None
        return self.read(value) if self.read else value

    def spell(self, value: object) -> str:
        """The flags that would give this value."""
        if isinstance(value, bool):
            return self.flag if value else f"--no-{self.name}"
        return " ".join(f"{self.flag} {shlex.quote(word)}" for word in self._words(value))

    def _plain(self, given: object) -> object:
        if self.metavar == "DURATION":
            return seconds_in(_text(given))
        if isinstance(self.shape, inspect.LiteralType):
            choices = {str(value).lower(): value for value in self.shape.values}
            return choices.get(_text(given).lower(), given)
        if not self.repeatable:
            return _PARSERS.get(type(self.shape), click.STRING).convert(_text(given), None, None)
        if isinstance(self.shape, inspect.DictType) and isinstance(given, dict):
            return {key: _text(value) for key, value in given.items()}
        words = [_text(each) for each in (given if isinstance(given, list | tuple) else [given])]
        if isinstance(self.shape, inspect.DictType):
            # A number has no equals sign in it, so then the key may have one.
            cut = str.split if isinstance(self.shape.value_type, inspect.StrType) else str.rsplit
            return dict(cut(word, "=", 1) for word in words)
        return words

    def _words(self, value: object) -> list[str]:
        if isinstance(value, dict):
            return [f"{key}={each}" for key, each in value.items()]
        if isinstance(value, tuple) and self.metavar.endswith(",..."):
            return [",".join(value)]
        if isinstance(value, tuple):
            return [str(each) for each in value]
        if self.metavar == "DURATION" and isinstance(value, int | float):
            unit = next((unit for unit, size in _SECONDS.items() if value % size == 0), "s")
            return [f"{value / _SECONDS[unit]:g}{unit}"]
        return [] if value is None or value == "" else [str(value)]

    def _help(self) -> str:
        default = self.field.default
        if self.field.required:
            note = "required"
        elif isinstance(default, bool):
            note = "default: on" if default else ""
        else:
            words = [] if default is msgspec.NODEFAULT else self._words(default)
            note = f"default: {', '.join(words)}" if words else ""
        notes = "; ".join(filter(None, ["repeatable" if self.repeatable else "", note]))
        return f"{self.description} [{notes}]" if notes else self.description

    def _expected(self) -> str:
        match self.shape:
            case _ if self.metavar == "DURATION":
                return "a length of time, such as 90s, 15m, 12h or 7d"
            case inspect.BoolType():
                return "true or false"
            case inspect.LiteralType(values=values):
                return "one of " + ", ".join(map(str, values))
            case inspect.IntType() | inspect.FloatType() as number:
                kind = "a whole number" if isinstance(number, inspect.IntType) else "a number"
                limits = {
                    "above": number.gt,
                    "at least": number.ge,
                    "below": number.lt,
                    "at most": number.le,
                }
                said = [f"{word} {limit}" for word, limit in limits.items() if limit is not None]
                return f"{kind}, {' and '.join(said)}" if said else kind
            case inspect.StrType(pattern=str(pattern)):
                return f"text that matches {pattern}"
            case inspect.DictType(value_type=inspect.FloatType() as number):
                return f"given as {self.metavar}, with {replace(self, shape=number)._expected()}"
            case _:
                return f"given as {self.metavar}"


@cache
def settings_of(struct: type[Struct]) -> tuple[Setting, ...]:
    return tuple(filter(None, map(_setting, msgspec.structs.fields(struct))))


def _setting(field: msgspec.structs.FieldInfo) -> Setting | None:
    """None for a field that has no help, and so no flag."""
    shape = inspect.type_info(field.type)
    meta: dict[str, Any] = {}
    while isinstance(shape, inspect.Metadata | inspect.UnionType):
        if isinstance(shape, inspect.Metadata):
            meta = {**(shape.extra_json_schema or {}), **(shape.extra or {}), **meta}
            shape = shape.type
        else:
            shape = next(each for each in shape.types if not isinstance(each, inspect.NoneType))
    if "description" not in meta:
        return None
    name, shape = field.name.replace("_", "-"), inspect.StrType() if "read" in meta else shape
    if isinstance(shape, inspect.VarTupleType):
        name = name.removesuffix("s")  # Each use of the flag gives one.
    choices = "|".join(map(str, shape.values)) if isinstance(shape, inspect.LiteralType) else ""
    metavar = meta.get("metavar") or choices or _METAVARS.get(type(shape), "NAME")
    return Setting(
        field, meta.get("flag", name), meta["description"], metavar, shape, meta.get("read")
    )


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise ValueError
    return str(value).lower() if isinstance(value, bool) else str(value)


def seconds_in(text: str) -> float:
    found = _DURATION.fullmatch(text)
    if not found:
        raise ValueError
    return float(found[1]) * _SECONDS[found[2]]


def _path(kind: type, text: str) -> Path:
    if kind is not Path or not text:
        raise ValueError
    return Path(text).expanduser()

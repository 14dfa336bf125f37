"""Reads and writes the file that lists the allowed classes."""

import json
import tomllib
import unicodedata
from functools import partial
from pathlib import Path

import msgspec

from streamclf.errors import SettingsError


def read_classes(path: Path) -> dict[str, str]:
    """Each class, with its description or "".

    A text file has `name` or `name: description` on each line. A JSON or TOML file has an object
    from names to descriptions, or in JSON a list of names.
    """
    try:
        content = path.read_bytes()
        # Only the byte order mark is told apart, as for JSON: UTF-8, or UTF-16 from Windows.
        listed = _parsed(content.decode(json.detect_encoding(content)), path.suffix.lower())
    except OSError as error:
        raise SettingsError(f"Cannot read --classes {path}: {error.strerror}.") from error
    except ValueError as error:
        raise SettingsError(f"--classes {path} is not a list of classes: {error}.") from error
    classes = {class_name(name): about.strip() for name, about in listed.items() if name.strip()}
    if not classes:
        raise SettingsError(f"--classes {path} lists no class.")
    return classes


def classes_file(classes: dict[str, str], suffix: str) -> str:
    """The content that `read_classes` reads back from a file with this suffix."""
    quoted = partial(json.dumps, ensure_ascii=False)
    if suffix.lower() == ".json":
        return quoted(classes, indent=2) + "\n"
    if suffix.lower() == ".toml":
        return "".join(f"{quoted(name)} = {quoted(about)}\n" for name, about in classes.items())
    return "".join(f"{name}: {' '.join(about.split())}\n" for name, about in classes.items())


def class_name(text: str) -> str:
    """The name as a message's label would give it."""
    return unicodedata.normalize("NFC", text).strip()


def _parsed(text: str, suffix: str) -> dict[str, str]:
    if suffix == ".toml":
        return msgspec.convert(tomllib.loads(text), dict[str, str])
    if suffix == ".json":
        found: dict[str, str] | list[str | int]
        found = msgspec.json.decode(text, type=dict[str, str] | list[str | int])
        return found if isinstance(found, dict) else dict.fromkeys(map(str, found), "")
    return dict(line.partition(": ")[::2] for line in text.splitlines())

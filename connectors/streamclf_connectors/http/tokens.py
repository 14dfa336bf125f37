"""Named tokens: a folder with one file for each token, whose name is the token's SHA-256."""

import hashlib
import secrets
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from streamclf.errors import SettingsError, StateError
from streamclf.state.formats import replacing, sync_directory
from streamclf_connectors.http.settings import Role

_FOLDER = "tokens"
_LONGEST_NAME = 100


class NamedToken(Struct):
    """Whose a token is, and what it may do."""

    name: str
    role: Role
    added: datetime


class Tokens:
    """The named tokens of a state. Nothing is cached, so a change holds from the next request."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._folder = directory, directory / _FOLDER

    def find(self, token: str) -> NamedToken | None:
        try:
            return _read(self._path(token))
        except FileNotFoundError:
            return None

    def all(self) -> list[NamedToken]:
        return sorted(self._by_path().values(), key=lambda each: each.name)

    def add(self, name: str, role: Role) -> str:
        """Make a token and return it. Only its hash is kept."""
        is_plain = name.isprintable() and name == name.strip() and not name.startswith("(")
        if not (is_plain and 0 < len(name) <= _LONGEST_NAME):
            raise SettingsError(
                f"A token's name has 1 to {_LONGEST_NAME} printable characters, with no space at "
                "either end and no '(' at the start."
            )
        if any(each.name == name for each in self.all()):
            raise SettingsError(f"A token is named {name!r} already. Remove that token first.")
        token, now = secrets.token_urlsafe(32), datetime.now(UTC).replace(microsecond=0)
        try:
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with replacing(self._path(token)) as file:
                file.write(msgspec.json.encode(NamedToken(name, role, now)))
        except OSError as error:
            raise StateError(f"Cannot keep a token in {self._folder}: {error.strerror}.") from error
        return token

    def remove(self, name: str) -> None:
        if not (paths := [path for path, each in self._by_path().items() if each.name == name]):
            raise SettingsError(f"No token in {self._directory} is named {name!r}.")
        try:
            for path in paths:
                path.unlink(missing_ok=True)
            sync_directory(self._folder)
        except OSError as error:
            raise StateError(f"Cannot remove {paths[0]}: {error.strerror}.") from error

    def _path(self, token: str) -> Path:
        # A token is 256 random bits, so a slow or salted hash would add nothing.
        return self._folder / f"{hashlib.sha256(token.encode()).hexdigest()}.json"

    def _by_path(self) -> dict[Path, NamedToken]:
        try:
            paths = [path for path in self._folder.iterdir() if path.suffix == ".json"]
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise StateError(f"Cannot read {self._folder}: {error.strerror}.") from error
        return {path: _read(path) for path in paths}


def _read(path: Path) -> NamedToken:
    try:
        return msgspec.json.decode(path.read_bytes(), type=NamedToken)
    except (msgspec.DecodeError, PermissionError) as error:
        raise StateError(f"Cannot read the token's file {path}: {error}.") from None

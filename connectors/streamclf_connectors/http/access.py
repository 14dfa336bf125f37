"""The token that guards the API, and the files by which a local command finds the service."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamclf.errors import StreamclfError
from streamclf_connectors.http.settings import TOKEN_PATTERN

TOKEN_FILE, ADDRESS_FILE = "api-token", "api-address"


def kept_token(directory: Path) -> str:
    """The token in the directory's file, which is made if need be, for its owner's eyes only."""
    path = directory / TOKEN_FILE
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "a+", encoding="utf-8-sig", errors="replace", opener=_private) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # Scorers on one machine may start together.
            if os.fstat(file.fileno()).st_mode & 0o077:
                os.fchmod(file.fileno(), 0o600)
            file.seek(0)
            if not (token := file.read().strip()):
                os.write(file.fileno(), f"{(token := secrets.token_urlsafe(32))}\n".encode())
                os.fsync(file.fileno())
    except OSError as error:
        raise StreamclfError(
            f"Cannot keep the API's token in {path}: {error.strerror}. Set STREAMCLF_API_TOKEN."
        ) from error
    if not re.match(TOKEN_PATTERN, token):
        raise StreamclfError(f"{path} must hold one word in ASCII. Delete it to get a new token.")
    return token


def stateless_directory(name: str) -> Path:
    """Where a process with no state directory keeps its token."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(home, "streamclf", name)


@contextmanager
def advertised(directory: Path, url: str) -> Iterator[None]:
    """Keep the address in a locked file, so that one left by a kill is not believed."""
    path = directory / ADDRESS_FILE
    with open(path, "w", encoding="utf-8", opener=_private) as file:
        print(url, file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def live_address(directory: Path) -> str | None:
    """The address of the `serve` that holds this state now, if one does."""
    try:
        with (directory / ADDRESS_FILE).open(encoding="utf-8") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read().strip()
    except (FileNotFoundError, NotADirectoryError):
        pass
    return None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

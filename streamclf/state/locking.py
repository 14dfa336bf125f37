"""The file lock that lets one process at a time write to a state directory."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from streamclf.errors import StateError

log = logging.getLogger(__name__)


class BusyError(StateError):
    """Another process holds the directory."""


@contextmanager
def lock(
    directory: Path | None, keep_waiting: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """Make the directory if need be, and hold it. The system lets go when the holder dies.

    While another process holds it, `keep_waiting` is asked again and again, and should sleep.
    """
    if directory is None:
        yield
        return
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        (directory / "lock").touch(mode=0o600)
        file = (directory / "lock").open("ab")
    except OSError as error:
        raise StateError(
            f"Cannot keep state in {directory}: {error.strerror}. "
            "Give --state a directory that can be written."
        ) from error
    with file:
        told = False
        while not _try_lock(file):
            if not keep_waiting():
                raise BusyError(
                    f"Another streamclf is using {directory}. Stop it, or give another --state."
                )
            if not told:
                told = True
                log.info("Another streamclf is using %s. Waiting as a standby.", directory)
        yield


def _try_lock(file: IO[bytes]) -> bool:
    try:
        import fcntl  # Imported late: Windows lacks it, and a Classifier needs no lock.
    except ImportError:
        raise StateError(
            "A state directory needs the file locks of Linux or macOS. On Windows, use WSL, or "
            "keep a model in a file with Classifier.save."
        ) from None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

"""How many requests the teacher may have under way, given how the latest ones went."""

import logging
import time

from streamclf.teaching.client import TeacherError

SIDE_BY_SIDE = 8

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0

log = logging.getLogger(__name__)


class Pacing:
    """Until the teacher has answered, and after a failure, one request at a time tries it."""

    def __init__(self) -> None:
        self.fault: TeacherError | None = None
        """The latest request's failure."""
        self.failures = 0
        """How many tries in a row have failed."""
        self._is_working, self._resume_at, self._told = False, 0.0, ""

    def side_by_side(self) -> int:
        if time.monotonic() < self._resume_at:
            return 0
        return SIDE_BY_SIDE if self._is_working else 1

    def succeeded(self) -> None:
        if self._told:
            log.info("The teacher answers again.")
        self.fault, self.failures, self._is_working, self._told = None, 0, True, ""

    def failed(self, error: TeacherError) -> None:
        now = time.monotonic()
        self.failures += now >= self._resume_at  # Requests that fail together are one try.
        pause = _FIRST_PAUSE * 2 ** min(max(self.failures - 1, 0), 16)
        pause = _LONGEST_PAUSE if error.lasting else min(pause, _LONGEST_PAUSE)
        self._resume_at = max(self._resume_at, now + max(pause, error.retry_after))
        self.fault, self._is_working = error, False
        if (error.lasting or error.retry_after or self.failures > 1) and self._told != str(error):
            self._told = str(error)
            level = logging.ERROR if error.lasting else logging.WARNING
            log.log(level, "%s Its documents wait.", error)

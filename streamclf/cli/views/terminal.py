"""Logging, and escaping of control characters in users' text."""

import logging
import re
import sys

# Control characters, line separators, overrides of the writing direction, lone surrogates.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    r"""The text on one line, with control characters spelled out as `\n` or `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class _StandardError(logging.Handler):
    """Logs one line a record to standard error, with a timestamp unless it is a terminal."""

    def __init__(self) -> None:
        super().__init__()
        self._watched = sys.stderr.isatty()
        layout = "%(message)s" if self._watched else "%(asctime)s %(levelname)s %(message)s"
        self.setFormatter(logging.Formatter(layout, "%Y-%m-%dT%H:%M:%S%z"))

    def emit(self, record: logging.LogRecord) -> None:
        line = printable(self.format(record))
        if self._watched and record.levelno >= logging.WARNING:
            line = f"{record.levelname.capitalize()}: {line}"
        try:
            # Looked up each time, since a progress bar swaps sys.stderr to keep its place.
            print(line, file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def start_logging(level: str) -> None:
    """Log to standard error. Libraries only get to warn: their debug lines can hold secrets."""
    ours = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(handlers=[_StandardError()], level=max(ours, logging.WARNING), force=True)
    for package in ("streamclf", "streamclf_connectors"):
        logging.getLogger(package).setLevel(ours)

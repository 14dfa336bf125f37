"""A line on standard error that shows how far a corpus has been read."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO

from rich.filesize import decimal
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from streamclf.cli.views.summary import plain_console


def shows_progress() -> bool:
    return plain_console(stderr=True).is_interactive


@contextmanager
def progress_bar(
    progress: Callable[[], tuple[int, int | None]],
    remark: Callable[[], str] = str,
    beside: IO[bytes] | None = None,
) -> Iterator[None]:
    """Show bytes done of a total that may be unknown, if standard error is a terminal.

    Nothing is shown if `beside`, a file written meanwhile, may go to the same terminal.
    """
    if not shows_progress() or (beside and not beside.seekable()):
        yield
        return
    console, started = plain_console(stderr=True), time.monotonic()

    def line() -> Table:
        done, total = progress()
        row = Table.grid(padding=(0, 2))
        row.add_row(
            ProgressBar(total or None, done, width=24),
            f"{done / total:4.0%}" if total else decimal(done),
            str(timedelta(seconds=int(time.monotonic() - started))),
            remark(),
        )
        return row

    with Live(console=console, get_renderable=line, transient=True, redirect_stdout=False):
        yield

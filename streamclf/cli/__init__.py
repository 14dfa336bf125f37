"""The command line, which connects the core to the connectors."""

import io
import os
import sys
from typing import NoReturn

import click

from streamclf.cli.app import app
from streamclf.cli.views.terminal import printable
from streamclf.errors import SettingsError, StreamclfError

FAILURE = 1
WRONG_USAGE = 2


def main() -> NoReturn:
    """Run a command, and report any expected error as one line and an exit code."""
    if sys.stdout is None:
        _fail("Standard output is closed. To discard it, send it to /dev/null.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has every script.
    try:
        code = app.main(prog_name="streamclf", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except SettingsError as error:
        _fail(str(error), WRONG_USAGE)
    except StreamclfError as error:
        _fail(str(error))
    except (click.Abort, KeyboardInterrupt):
        _fail("Interrupted.")
    except MemoryError:
        _fail("Out of memory. A lower --max-memory or --max-terms makes the model smaller.")
    except OSError as error:
        # Python would try to flush the same bytes again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(FAILURE)  # The reader has had enough, as `head` does.
        cause = error.strerror or error
        _fail(f"{error.filename}: {cause}." if error.filename else f"{cause}.")
    sys.exit(code)


def _fail(message: str, code: int = FAILURE) -> NoReturn:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(code)

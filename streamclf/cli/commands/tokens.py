"""The `tokens add`, `tokens list` and `tokens remove` commands."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click
from msgspec import Struct

from streamclf.cli.app import command
from streamclf.errors import SettingsError
from streamclf.options import option
from streamclf_connectors.http.settings import Role

if TYPE_CHECKING:
    from streamclf_connectors.http.tokens import Tokens

log = logging.getLogger(__name__)


class TokenSettings(Struct, frozen=True):
    state: Annotated[
        Path, option("The service's state, or the directory that a scorer's log names.", "DIR")
    ]


class NewTokenSettings(TokenSettings, frozen=True):
    role: Annotated[
        Role, option("predict sends documents, review also reads and labels, admin also edits.")
    ]


class TokenListSettings(TokenSettings, frozen=True):
    json: Annotated[bool, option("Print one JSON list.")] = False


@command
@click.argument("name")
def add(name: str, options: NewTokenSettings) -> None:
    """Make a token for the HTTP API, and print it.

    It is printed only this once. A running service takes it at once.
    """
    if not options.state.exists():
        log.warning("Making %s. The token is for a service with that --state.", options.state)
    click.echo(_tokens_in(options.state).add(name, options.role))


@command
def list_tokens(options: TokenListSettings) -> None:
    """Show each token's role, date and name."""
    from streamclf.cli.outputs import print_json

    if not options.state.is_dir():
        raise SettingsError(f"There is no directory {options.state}.")
    found = _tokens_in(options.state).all()
    if options.json:
        print_json(found)
    else:
        for each in found:
            click.echo(f"{each.role:<8} {each.added:%Y-%m-%d}  {each.name}")


@command
@click.argument("name")
def remove(name: str, options: TokenSettings) -> None:
    """Remove a token. A running service refuses it at once."""
    _tokens_in(options.state).remove(name)
    log.info("Removed the token %r.", name)


def _tokens_in(state: Path) -> "Tokens":
    from streamclf_connectors.http.tokens import Tokens

    return Tokens(state)


tokens = click.Group(
    "tokens",
    {"add": add, "list": list_tokens, "remove": remove},
    help="Add, list or remove the named tokens of the HTTP API.",
)

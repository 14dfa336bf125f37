"""The layout of a command's help: the everyday flags first, and then the other flags in groups."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import click

EVERYDAY = (
    *("state", "brokers", "name", "documents-topic", "labels-topic", "api-port", "api-url"),
    *("api-token", "text-field", "label-field", "id-field", "multi-label", "classes"),
    *("target-precision", "shuffle", "predictions", "report", "dry-run", "yes", "json"),
)
"""The flags that come first in the help of any command that takes them, in this order."""
_FEW_FLAGS = 25
"""A command with no more flags than this describes every flag in its short help too."""


class FlagGroup(NamedTuple):
    """The flags of a Struct of settings, by name."""

    heading: str
    options: dict[str, click.Option]
    is_main: bool
    """Whether the short help describes these flags, and does not merely name them."""


def heading_of(parameter: str) -> str:
    """Return the heading for the settings that a command takes under this parameter's name."""
    return parameter.replace("_", " ").capitalize().replace("Http", "HTTP")


def write_flags(
    groups: Sequence[FlagGroup], ctx: click.Context, formatter: click.HelpFormatter, in_full: bool
) -> None:
    """Write the help's flags. Unless `in_full`, the less usual groups only list their names."""
    options = {name: option for group in groups for name, option in group.options.items()}
    in_full |= len(options) <= _FEW_FLAGS
    everyday = {name: options[name] for name in EVERYDAY if name in options}
    listed = []
    for group in FlagGroup("Everyday", everyday, True), *groups:
        shown = {name: options.pop(name) for name in group.options if name in options}
        if shown and (in_full or group.is_main):
            records = (option.get_help_record(ctx) for option in shown.values())
            with formatter.section(group.heading):
                formatter.write_dl(list(filter(None, records)))
        elif shown:
            listed.append((group.heading, " ".join(f"--{name}" for name in shown)))
    if listed:
        with formatter.section("More flags, which --help-all describes"):
            for heading, names in listed:  # click would wrap a name at its hyphens.
                lines = textwrap.wrap(
                    f"{heading}: {names}",
                    formatter.width,
                    initial_indent="  ",
                    subsequent_indent="      ",
                    break_on_hyphens=False,
                )
                formatter.write("\n".join(lines) + "\n")

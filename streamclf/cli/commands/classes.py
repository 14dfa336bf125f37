"""The `classes rename` and `classes retire` commands."""

import click

from streamclf.cli.app import command
from streamclf.cli.editing import EditSettings, carry_out
from streamclf.messages.classes import class_name
from streamclf.records import Edit


@command
@click.argument("old")
@click.argument("new")
def rename(old: str, new: str, options: EditSettings) -> None:
    """Rename a class, or merge it into one that exists.

    Labels that still come under the old name land in the new one.
    """
    carry_out(Edit("rename", name=class_name(old), new_name=class_name(new)), options)


@command
@click.argument("name")
def retire(name: str, options: EditSettings) -> None:
    """Drop a class, with its labels."""
    carry_out(Edit("retire", name=class_name(name)), options)


classes = click.Group("classes", [rename, retire], help="Rename, merge or drop a class.")

"""The `classes rename`, `classes retire` and `classes split` commands."""

import click

from streamclf.cli.app import command
from streamclf.cli.editing import EditSettings, carry_out
from streamclf.messages.classes import class_name
from streamclf.records import Edit
from streamclf_connectors.kafka.settings import OptionalConnectionSettings, TopicSettings


@command
@click.argument("old")
@click.argument("new")
def rename(
    old: str,
    new: str,
    options: EditSettings,
    kafka: OptionalConnectionSettings,
    topics: TopicSettings,
) -> None:
    """Rename a class, or merge it into one that exists.

    Labels that still come under the old name land in the new one.
    """
    carry_out(
        Edit("rename", name=class_name(old), new_name=class_name(new)), options, kafka, topics
    )


@command
@click.argument("retired", metavar="CLASS")
def retire(
    retired: str, options: EditSettings, kafka: OptionalConnectionSettings, topics: TopicSettings
) -> None:
    """Drop a class, with its labels."""
    carry_out(Edit("retire", name=class_name(retired)), options, kafka, topics)


@command
@click.argument("old")
@click.argument("new", nargs=-1, required=True)
def split(
    old: str,
    new: tuple[str, ...],
    options: EditSettings,
    kafka: OptionalConnectionSettings,
    topics: TopicSettings,
) -> None:
    """Replace a class by two or more, and queue its examples to be labelled again.

    Labels that still name the old class are rejected, unless it is one of the new ones.
    """
    parts = tuple(dict.fromkeys(map(class_name, new)))
    carry_out(Edit("split", name=class_name(old), parts=parts), options, kafka, topics)


classes = click.Group(
    "classes", [rename, retire, split], help="Rename, merge, split or drop a class."
)

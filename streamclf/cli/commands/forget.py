"""The `forget` command."""

from typing import Annotated

import click
from msgspec import Struct

from streamclf.cli.app import command
from streamclf.cli.editing import EditSettings, carry_out
from streamclf.options import option
from streamclf.records import Edit
from streamclf_connectors.kafka.settings import OptionalConnectionSettings, TopicSettings


class ForgetSettings(Struct, frozen=True):
    owner: Annotated[
        str | None, option("Erase every document with this value in --owner-field.", "VALUE")
    ] = None


@command
@click.argument("ids", nargs=-1, metavar="[ID...]")
def forget(
    ids: tuple[str, ...],
    documents: ForgetSettings,
    options: EditSettings,
    kafka: OptionalConnectionSettings,
    topics: TopicSettings,
) -> None:
    """Erase documents, and what was learned from them.

    The model is rebuilt without them, and earlier models are deleted. If any may remain, as in the
    base model, it says so and exits 1. Kafka's topics and backups are out of its reach.
    """
    carry_out(Edit("forget", ids, owner=documents.owner), options, kafka, topics)

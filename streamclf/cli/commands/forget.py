"""The `forget` command."""

import click

from streamclf.cli.app import command
from streamclf.cli.editing import EditSettings, carry_out
from streamclf.records import Edit
from streamclf_connectors.kafka.settings import OptionalConnectionSettings, TopicSettings


@command
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
def forget(
    ids: tuple[str, ...],
    options: EditSettings,
    kafka: OptionalConnectionSettings,
    topics: TopicSettings,
) -> None:
    """Erase documents, and what was learned from them.

    The model is rebuilt without them, and earlier models are deleted. If the base model may hold
    one, it says so and exits 1. Kafka's topics and backups are out of its reach.
    """
    carry_out(Edit("forget", ids), options, kafka, topics)

"""The `feed` command."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import click
from msgspec import Meta, Struct

from streamclf.cli.app import command
from streamclf.cli.inputs import OrderSettings, ReadSettings, open_corpus, paths_argument
from streamclf.errors import SettingsError, StreamclfError
from streamclf.messages import MessageSettings
from streamclf.options import option
from streamclf.records import Rejected
from streamclf_connectors.kafka.settings import ConnectionSettings, TopicSettings


class FeedSettings(Struct, frozen=True):
    rate: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        option("Documents a second. By default, as fast as it can.", "N"),
    ] = None
    multi_label: Annotated[bool, option("A document has no, one or several classes.")] = False
    rejected: Annotated[
        Path | None, option("Keep what was not published, as JSON Lines.", "FILE")
    ] = None


@command
@paths_argument()
def feed(
    paths: tuple[str, ...],
    feeding: FeedSettings,
    kafka: ConnectionSettings,
    topics: TopicSettings,
    fields: MessageSettings,
    files: ReadSettings,
    order: OrderSettings,
) -> None:
    """Publish an archive to the documents and labels topics.

    PATH is a file, a folder or an archive, and - is standard input. Whatever its columns are
    called, the messages have the default field names, and are keyed by id.
    """
    from streamclf.cli.outputs import STANDARD_OUTPUT, check_outputs, writing
    from streamclf.cli.rejections import CheckedSource
    from streamclf.cli.views.progress import progress_bar
    from streamclf_connectors.kafka.client.cluster import Connector
    from streamclf_connectors.kafka.errors import BrokerError
    from streamclf_connectors.kafka.feeder import Feeder, Pace

    if len(topics.of("documents")) > 1:
        raise SettingsError("feed publishes to one topic. Give one --documents-topic.")
    corpus = open_corpus(
        paths, fields, files, order, multi_label=feeding.multi_label, dated=True, mask=()
    )
    check_outputs({"--rejected": feeding.rejected}, corpus, None)
    connector, feeder = Connector(kafka), None
    # Only connecting is tried again: sending again could publish a document twice.
    while feeder is None:
        try:
            with connector.connect() as cluster:
                feeder = Feeder(cluster, topics, corpus, feeding.multi_label, Pace(feeding.rate))
                with writing(feeding.rejected) as kept, progress_bar(corpus.progress, beside=kept):
                    batches = CheckedSource(feeder, kept).batches()
                    rejected = sum(type(r) is Rejected for each in batches for r in each.records)
        except StreamclfError as error:
            if feeder:
                tally = _tally(feeder.published, topics)
                raise type(error)(f"{error} Kafka had confirmed {tally}.") from None
            if not isinstance(error, BrokerError):
                raise
            connector.pause_after(error)
    result = f"Published {_tally(feeder.published, topics)}."
    if rejected:
        result += f" Rejected {rejected:,}."
    click.echo(result, err=feeding.rejected == STANDARD_OUTPUT)


def _tally(published: Counter[str], topics: TopicSettings) -> str:
    from streamclf.cli.views.summary import count

    documents, labels = topics.topic("documents"), topics.topic("labels")
    return (
        f"{count(published[documents], 'document')} to {documents} "
        f"and {count(published[labels], 'label')} to {labels}"
    )

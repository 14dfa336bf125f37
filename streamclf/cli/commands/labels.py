"""The `labels suggest`, `labels export` and `labels undo` commands."""

import logging
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated

import click
from msgspec import Struct

from streamclf.cli.app import command
from streamclf.cli.config.setting import seconds_in
from streamclf.cli.editing import EditSettings, carry_out, examples_in
from streamclf.errors import SettingsError
from streamclf.messages import standard_time
from streamclf.messages.classes import class_name
from streamclf.options import option
from streamclf.records import Edit
from streamclf_connectors.kafka.settings import OptionalConnectionSettings, TopicSettings

log = logging.getLogger(__name__)


class ExportSettings(Struct, frozen=True):
    state: Annotated[Path, option("A state directory.", "DIR")]


class SuggestSettings(ExportSettings, frozen=True):
    count: Annotated[int, option("How many documents to list.", ge=1, le=10**9)] = 100


class Selection(Struct, frozen=True):
    by: Annotated[str | None, option("The labels of this labeller.")] = None
    of_class: Annotated[str | None, option("The labels that name this class.", flag="class")] = None
    since: Annotated[
        str | None,
        option(
            "The labels given from this time on: ISO 8601, in UTC unless it names a "
            "zone, or a while ago such as 2h.",
            "TIME",
        ),
    ] = None
    until: Annotated[str | None, option("The labels given before this time.", "TIME")] = None


@command
def suggest(options: SuggestSettings) -> None:
    """Print the waiting documents that are most worth labelling, as JSON Lines.

    The order is the review page's. Add a `label` to each line, give the lines to `replay` or to the
    service, and ask again. It works beside a running service.
    """
    from streamclf.cli.outputs import STANDARD_OUTPUT, writing
    from streamclf.messages.encoder import encode
    from streamclf.reviewing.suggestions import suggestions
    from streamclf.state.viewing import viewing

    with viewing(options.state) as task:
        entries = list(islice(suggestions(task), options.count))
    if not entries:
        log.warning("No document in %s waits for a label.", options.state)
    with writing(STANDARD_OUTPUT) as output:
        assert output
        output.writelines(encode(each.to_document(), multi_label=False) + b"\n" for each in entries)


@command
def export(options: ExportSettings) -> None:
    """Print the kept examples as JSON Lines that `replay` reads.

    They come in the order in which a rebuild learns them. It works beside a running service.
    """
    from streamclf.cli.outputs import STANDARD_OUTPUT, writing

    with writing(STANDARD_OUTPUT) as output:
        assert output
        output.writelines(examples_in(options.state).lines())


@command
@click.argument("ids", nargs=-1, metavar="[ID...]")
def undo(
    ids: tuple[str, ...],
    selection: Selection,
    options: EditSettings,
    kafka: OptionalConnectionSettings,
    topics: TopicSettings,
) -> None:
    """Take labels back, and rebuild the model without them.

    With ids alone, the last label of each is taken back. Otherwise it is every label that fits all
    that is given. Undoing a correction brings back the label before it.
    """
    name = None if selection.of_class is None else class_name(selection.of_class)
    since, until = _moment(selection.since, "--since"), _moment(selection.until, "--until")
    carry_out(
        Edit("undo", ids, selection.by, name, since=since, until=until), options, kafka, topics
    )


def _moment(text: str | None, flag: str) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        if text[-1:].isalpha():
            return time.time() - seconds_in(text)
    with suppress(ValueError):
        if float(text) >= 1e8:  # Anything less is a date, such as 20260131, or a mistake.
            return standard_time(float(text))
    if (found := standard_time(text)) is None:
        raise SettingsError(f"{flag} must be a time such as 2026-01-31T09:00, or 2h for ago.")
    return found


labels = click.Group(
    "labels", [suggest, export, undo], help="Choose what to label, export examples, or undo labels."
)

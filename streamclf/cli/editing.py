"""What the commands that edit examples share: where an edit goes, and how its result is shown."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click
from msgspec import Meta, Struct
from msgspec.structs import replace

from streamclf.cli.config.flags import DIR
from streamclf.cli.views.terminal import printable
from streamclf.errors import SettingsError
from streamclf.records import Edit, EditResult
from streamclf_connectors.kafka.settings import OptionalConnectionSettings, TopicSettings

if TYPE_CHECKING:
    from streamclf.api.examples import KeptExamples

_VERBS = {
    "undo": ("Took back labels of", "Would take back labels of"),
    "forget": ("Erased", "Would erase"),
    "rename": ("Renamed the class in", "Would rename the class in"),
    "retire": ("Removed the class from", "Would remove the class from"),
}

log = logging.getLogger(__name__)


class EditSettings(Struct, frozen=True):
    state: Annotated[Path | None, Meta(description="A state that no service holds.", extra=DIR)] = (
        None
    )
    dry_run: Annotated[bool, Meta(description="Only count what it would touch.")] = False
    yes: Annotated[bool, Meta(description="Go ahead even if most examples are removed.")] = False
    json: Annotated[bool, Meta(description="Print the result as one JSON object.")] = False


def examples_in(state: Path) -> "KeptExamples":
    """The examples of a state, with a progress bar for its rebuilds."""
    from streamclf.api.examples import KeptExamples
    from streamclf.cli.views.progress import progress_bar

    return KeptExamples(state, progress_bar)


def carry_out(
    edit: Edit, options: EditSettings, kafka: OptionalConnectionSettings, topics: TopicSettings
) -> None:
    edit = replace(edit, dry_run=options.dry_run, yes=options.yes)
    # A deployment's variables or config file may give both. A flag then decides, or else Kafka.
    flags = click.get_current_context().params
    if (flags["state"] and flags["brokers"]) or not (options.state or kafka.brokers):
        raise SettingsError("Give either --state DIR, or --brokers for a live deployment.")
    if options.state and (flags["state"] or not kafka.brokers):
        result = examples_in(options.state).apply(edit)
    else:
        from streamclf_connectors.kafka.edits import send_edit

        result = send_edit(kafka, topics, edit)
    _print_result(edit, result, options.json)


def _print_result(edit: Edit, result: EditResult, as_json: bool) -> None:
    from streamclf.cli.outputs import print_json
    from streamclf.cli.views.summary import count

    if as_json:
        print_json(result)
    else:
        line = f"{_VERBS[edit.action][edit.dry_run]} {count(result.examples, 'example')}"
        waiting = f", and {result.documents:,} still waiting" if result.documents else ""
        click.echo(printable(f"{line} of {result.kept:,} kept{waiting}."))
    if result.unmatched:
        log.warning("Nothing matches these ids: %s.", ", ".join(map(repr, result.unmatched)))
    if result.in_base:
        log.warning(
            "The base model holds %s such examples, and no edit reaches it. `streamclf rebuild "
            "--without-base` learns from the kept examples alone.",
            f"{result.in_base:,}",
        )

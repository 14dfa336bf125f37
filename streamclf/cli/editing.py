"""What the commands that edit examples share: where an edit goes, and how its result is shown."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click
from msgspec import Meta, Struct
from msgspec.structs import replace

from streamclf.cli.views.terminal import printable
from streamclf.errors import EditError, SettingsError
from streamclf.options import option
from streamclf.records import Edit, EditResult
from streamclf_connectors.http.access import TOKEN_FILE, kept_token, live_address
from streamclf_connectors.http.settings import TOKEN_PATTERN
from streamclf_connectors.kafka.settings import OptionalConnectionSettings, TopicSettings

if TYPE_CHECKING:
    from streamclf.api.examples import KeptExamples

_VERBS = {
    "undo": ("Took back labels of", "Would take back labels of"),
    "forget": ("Erased", "Would erase"),
    "rename": ("Renamed the class in", "Would rename the class in"),
    "retire": ("Removed the class from", "Would remove the class from"),
    "split": ("Queued for new labels", "Would queue for new labels"),
}

log = logging.getLogger(__name__)


class TargetSettings(Struct, frozen=True):
    state: Annotated[Path | None, option("A state that `serve` or no service holds.", "DIR")] = None
    api_url: Annotated[
        Annotated[str, Meta(pattern=r"^https?://[^\s@]+$")] | None,
        option("The address of a `serve`, in place of --state.", "URL"),
    ] = None
    api_token: Annotated[
        Annotated[str, Meta(pattern=TOKEN_PATTERN)] | None,
        option(
            "That service's token, unless its state holds it. Prefer STREAMCLF_API_TOKEN.", "TEXT"
        ),
    ] = None


class EditSettings(TargetSettings, frozen=True):
    dry_run: Annotated[bool, option("Only count what it would touch.")] = False
    yes: Annotated[bool, option("Go ahead even if most examples are removed.")] = False
    json: Annotated[bool, option("Print the result as one JSON object.")] = False


def examples_in(state: Path) -> "KeptExamples":
    """The examples of a state, with a progress bar for its rebuilds."""
    from streamclf.api.examples import KeptExamples
    from streamclf.cli.views.progress import progress_bar

    return KeptExamples(state, progress_bar)


def carry_out(
    edit: Edit, options: EditSettings, kafka: OptionalConnectionSettings, topics: TopicSettings
) -> None:
    edit = replace(edit, dry_run=options.dry_run, yes=options.yes)
    if send := live_sender(options, kafka, topics):
        result = send(edit)
    else:
        assert options.state
        result = _apply_offline(options.state, edit)
    _print_result(edit, result, options.json)
    if result.remains:
        raise EditError(result.remains)


def live_sender(
    options: TargetSettings, kafka: OptionalConnectionSettings, topics: TopicSettings
) -> Callable[[Edit], EditResult] | None:
    """The function that sends an edit to the service. None for a state that no `serve` holds."""
    # A deployment's variables or config file may give several. A flag then decides.
    targets = {"brokers": kafka.brokers, "api_url": options.api_url, "state": options.state}
    flags = [name for name in targets if click.get_current_context().params[name]]
    if len(flags) > 1 or not any(targets.values()):
        raise SettingsError(
            "Give either --state DIR, or --brokers for a live deployment, or --api-url."
        )
    target = next(name for name in flags or targets if targets[name])
    if target == "brokers":
        from streamclf_connectors.kafka.edits import send_edit

        return partial(send_edit, kafka, topics)
    url = options.api_url if target == "api_url" else options.state and live_address(options.state)
    return partial(_send_to_serve, url, options) if url else None


def _apply_offline(state: Path, edit: Edit) -> EditResult:
    from streamclf.api.examples import IncompleteErasureError

    try:
        return examples_in(state).apply(edit)
    except IncompleteErasureError as error:
        return error.result


def _send_to_serve(url: str, options: TargetSettings, edit: Edit) -> EditResult:
    from streamclf_connectors.http.client import send_edit

    state, token = options.state, options.api_token
    # A state's token goes to no address but that of the service which holds the state.
    if not token and state and live_address(state) == url and (state / TOKEN_FILE).exists():
        token = kept_token(state)
    if not token:
        raise SettingsError(f"The service at {url} needs its token. Set STREAMCLF_API_TOKEN.")
    return send_edit(url, token, edit)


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
    if result.in_base and not result.remains:
        log.warning(
            "The base model may hold %s such examples, and no edit reaches it. `streamclf rebuild "
            "--without-base` learns from the kept examples alone.",
            f"{result.in_base:,}",
        )

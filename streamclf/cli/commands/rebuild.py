"""The `rebuild` command."""

import logging
import time
from collections.abc import Callable
from typing import Annotated

import click

from streamclf.cli.app import Given, command
from streamclf.cli.editing import TargetSettings, examples_in, live_sender
from streamclf.errors import EditError, SettingsError
from streamclf.options import option
from streamclf.records import Edit, EditResult
from streamclf.settings import ModelSettings
from streamclf_connectors.kafka.settings import OptionalConnectionSettings, TopicSettings

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8.0

log = logging.getLogger(__name__)


class RebuildSettings(TargetSettings, frozen=True):
    shuffle: Annotated[
        int | None, option("Put the examples in a random order first. Not in a service.", "SEED")
    ] = None
    without_base: Annotated[
        bool, option("Drop what the model learned from anything but the kept examples.")
    ] = False


@command
def rebuild(
    options: RebuildSettings,
    model: Given[ModelSettings],
    kafka: OptionalConnectionSettings,
    topics: TopicSettings,
) -> None:
    """Learn the kept examples afresh.

    Model settings that are given replace the saved ones, and the others stay. In a live deployment,
    the old model answers until the new one is ready.
    """
    from streamclf.cli.views.summary import count

    if not (send := live_sender(options, kafka, topics)):
        assert options.state
        learned = examples_in(options.state).rebuild(
            shuffle=options.shuffle, without_base=options.without_base, **model.chosen()
        )
        click.echo(f"The rebuilt model has learned {count(learned, 'example')}.")
    elif options.shuffle is not None:
        raise SettingsError("--shuffle needs a state that no service holds.")
    else:
        edit = Edit("rebuild", settings=model.chosen(), without_base=options.without_base)
        kept = _once_loaded(send, edit).kept
        click.echo(f"The service is relearning {count(kept, 'example')} beside the old model.")


def _once_loaded(send: Callable[[Edit], EditResult], edit: Edit) -> EditResult:
    """Send the edit, and ask again until the service knows whether it can run the settings."""
    result, pause = send(edit), _FIRST_PAUSE
    if result.loading:
        log.info("Waiting for the service to load the new settings.")
    while result.loading:
        time.sleep(pause)
        result, pause = send(Edit("rebuild", dry_run=True)), min(2 * pause, _LONGEST_PAUSE)
    if result.failure:
        raise EditError(f"The service keeps its model. {result.failure}")
    return result

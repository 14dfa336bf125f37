"""The `rebuild` command."""

from pathlib import Path
from typing import Annotated

import click
from msgspec import Struct

from streamclf.cli.app import Given, command
from streamclf.cli.editing import examples_in
from streamclf.options import option
from streamclf.settings import ModelSettings


class RebuildSettings(Struct, frozen=True):
    state: Annotated[Path, option("A state that no service holds.", "DIR")]
    shuffle: Annotated[int | None, option("Put the examples in a random order first.", "SEED")] = (
        None
    )
    without_base: Annotated[
        bool, option("Drop what the model learned from anything but the kept examples.")
    ] = False


@command
def rebuild(options: RebuildSettings, model: Given[ModelSettings]) -> None:
    """Learn the kept examples afresh.

    Model settings that are given replace the saved ones, and the others stay.
    """
    from streamclf.cli.views.summary import count

    changes = {name: getattr(model.settings, name) for name in model.fields}
    learned = examples_in(options.state).rebuild(
        shuffle=options.shuffle, without_base=options.without_base, **changes
    )
    click.echo(f"The rebuilt model has learned {count(learned, 'example')}.")

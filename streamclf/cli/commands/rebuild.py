"""The `rebuild` command."""

from pathlib import Path
from typing import Annotated

import click
from msgspec import Meta, Struct

from streamclf.cli.app import Given, command
from streamclf.cli.config.flags import DIR
from streamclf.cli.editing import examples_in
from streamclf.settings import ModelSettings


class RebuildSettings(Struct, frozen=True):
    state: Annotated[Path, Meta(description="A state that no service holds.", extra=DIR)]
    shuffle: Annotated[
        int | None,
        Meta(description="Put the examples in a random order first.", extra={"metavar": "SEED"}),
    ] = None
    without_base: Annotated[
        bool, Meta(description="Drop what the model learned from anything but the kept examples.")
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

"""The `inspect` command."""

from typing import Annotated

from msgspec import Struct

from streamclf.cli.app import command
from streamclf.cli.config.flags import SavedModel
from streamclf.options import option


class InspectSettings(Struct, frozen=True):
    state: SavedModel
    terms: Annotated[
        int, option("How many of each class's strongest terms to show.", ge=0, le=1000)
    ] = 8
    json: Annotated[bool, option("Print one JSON object.")] = False


@command
def inspect(options: InspectSettings) -> None:
    """Show what a saved model holds.

    Its settings, learners, classes and strongest terms, and the earlier models that a state
    keeps. It changes nothing, and works beside a running service.
    """
    from streamclf.cli.outputs import print_json
    from streamclf.cli.views.inspection import examine, print_inspection

    inspection = examine(options.state, options.terms)
    if options.json:
        print_json(inspection)
    else:
        print_inspection(inspection)

"""The settings of a grouping, in a module that is quick to import for `--help`."""

from typing import Annotated

from msgspec import Meta, Struct

from streamclf.options import option


class GroupSettings(Struct, frozen=True):
    groups: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | None,
        option("How many groups to make, up to 1000. By default the documents decide.", "N"),
    ] = None

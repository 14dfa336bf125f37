"""Renders the report of `discover`: a map of the groups, with their typical documents."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamclf.grouping.summaries import Summary
from streamclf.messages import well_formed
from streamclf_connectors.monitor.page import self_contained


def render(title: str, groups: Sequence[Summary], documents: int) -> bytes:
    """`documents` is how many were looked at, in a group or not."""
    shown = [replace(each, ids=[]) for each in groups]
    view = {"title": well_formed(title), "groups": shown, "documents": documents}
    return self_contained("group_map", ["text", "group_map"], view)

"""The table of groups that `discover` prints."""

from collections.abc import Sequence

from rich import box
from rich.table import Table

from streamclf.cli.views.summary import count, plain_console
from streamclf.cli.views.terminal import printable
from streamclf.grouping.summaries import Summary

_LONGEST_EXCERPT = 90


def print_groups(title: str, groups: Sequence[Summary], documents: int, stderr: bool) -> None:
    """`documents` is how many were looked at, in a group or not."""
    console, grouped = plain_console(stderr), sum(each.size for each in groups)
    console.print(printable(title), style="bold")
    if grouped == documents > 0:
        console.print(f"{count(documents, 'document')} in {count(len(groups), 'group')}")
    else:
        new = sum(each.new_subject for each in groups)
        console.print(
            f"Of {count(documents, 'waiting document')}, {grouped:,} fit no class and gather in "
            f"{count(len(groups), 'group')}. New subjects (*): {new}."
        )
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("size", justify="right", no_wrap=True)
    for heading in "name", "description", "a typical document":
        table.add_column(heading, overflow="fold")
    for group in groups:
        text = " ".join(group.typical[0].text.split()) if group.typical else ""
        cells = (
            group.name + " *" * group.new_subject,
            group.description,
            text if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT]}…",
        )
        table.add_row(f"{group.size:,}", *map(printable, cells))
    if groups:
        console.print("", table, sep="\n")

"""Formats the result of `compare` as a table."""

from rich import box
from rich.console import Group, RenderableType
from rich.filesize import decimal
from rich.table import Table

from streamclf.cli.views.summary import count, percent
from streamclf.cli.views.terminal import printable
from streamclf.comparison.contenders import PRESENT
from streamclf.comparison.ranking import Comparison

_WORTH_A_MENTION = 1.5
"""How many times faster a learner must be, for its speed to be a reason to prefer it."""


def render_comparison(comparison: Comparison) -> RenderableType:
    heading = f"{comparison.sampled:,} labelled documents"
    if comparison.sampled < comparison.labelled:
        heading += f", drawn at random from {comparison.labelled:,} (--sample)"
    if comparison.rejected:
        heading += f"; {count(comparison.rejected, 'record')} rejected"
    if comparison.tested < comparison.sampled:
        heading += f"; {comparison.tested:,} of them judge the answers"
    if comparison.learners[comparison.pick].change is None:
        return Group(heading, "", _figures(comparison), "", _conclusion(comparison))
    if comparison.pick == PRESENT:
        verdict = "Nothing beats the present settings by more than chance."
    else:
        verdict = f"{printable(comparison.pick)} beats the present settings. For `rebuild`:"
    return Group(heading, "", _changes(comparison), "", verdict)


def _table(*headings: str) -> Table:
    # Tighter than the other tables, so that the longest learner's name fits in 80 columns.
    rows = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    rows.add_column(overflow="fold")
    for heading in headings:
        rows.add_column(heading, justify="right", no_wrap=True)
    return rows


def _changes(comparison: Comparison) -> RenderableType:
    rows = _table("error", "change", "interval", "macro F1", "ms/doc", "memory")
    for name, each in comparison.learners.items():
        low, high = each.change_interval or (0, 0)
        change = f"{100 * (each.change or 0):+.2f}", f"{100 * low:+.1f} to {100 * high:+.1f}"
        rows.add_row(
            printable(name),
            f"{each.error_rate:.2%}",
            *(("", "") if name == PRESENT else change),
            percent(each.macro_f1),
            f"{float(f'{1000 / each.documents_per_second:.2g}'):g}",
            decimal(each.memory_bytes, precision=0),
            style="bold" if name == comparison.pick else None,
        )
    return rows


def _figures(comparison: Comparison) -> RenderableType:
    rows = _table("error", "interval", "macro F1", "docs/s", "memory", "bias", "variance")
    for name, each in comparison.learners.items():
        low, high = each.error_interval
        rows.add_row(
            printable(name),
            f"{each.error_rate:.2%}",
            f"{100 * low:.1f}–{100 * high:.1f}",
            percent(each.macro_f1),
            f"{float(f'{each.documents_per_second:.2g}'):,.0f}",
            decimal(each.memory_bytes, precision=0),
            percent(each.bias),
            percent(each.variance),
            style="bold" if name == comparison.pick else None,
        )
    return rows


def _conclusion(comparison: Comparison) -> str:
    speeds = {
        name: each.documents_per_second
        for name, each in comparison.learners.items()
        if each.near_best
    }
    fastest = max(speeds, key=speeds.__getitem__)
    gain = speeds[fastest] / speeds[comparison.pick]
    pick = f"The pick is {printable(comparison.pick)}, for the fewest errors. Its flags:"
    if gain < _WORTH_A_MENTION:
        return pick
    return (
        f"{printable(fastest)} is within chance of the best, and {gain:.1f} times as fast.\n{pick}"
    )

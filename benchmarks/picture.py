"""Draws each contender's error against its time."""

from collections.abc import Mapping
from pathlib import Path

import click

picture_option = click.option(
    "--picture", type=click.Path(path_type=Path), help="Also draw error against time in this file."
)


def draw(panels: Mapping[str, Mapping[str, tuple[float, float]]], path: Path) -> None:
    """`panels` has, by stream and contender, the microseconds a document and the error."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(2.5 + 3 * len(panels), 3.2), layout="constrained")
    for place, (stream, points) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), place)
        for name, (time, error) in points.items():
            axes.scatter(time, error, label=name, marker="o" if "streamclf" in name else "s")
        axes.set(title=stream, xscale="log", xlabel="µs a document", ylabel="error, %")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(labelsize=7)
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(alpha=0.3, which="both")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)

"""The demo's view in the terminal. It fits 80 columns and 24 lines."""

import math
from bisect import bisect_left
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from streamclf.cli.views.summary import percent, plain_console
from streamclf.evaluation.figures import SERVED, Figures
from streamclf.ports import Batch, Output
from streamclf.records import Document, Prediction
from streamclf_connectors.monitor.status import ProcessStatus
from streamclf_connectors.synthetic import phase_at

_WIDTH = 78
_AXIS = 5
_COLUMNS = _WIDTH - _AXIS
_CHART_ROWS = 5
_CHART_TOP = 0.25
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_TICKETS_SHOWN = 2


class LiveView:
    """A sink that redraws the figures while it is open, and leaves the chart on screen."""

    def __init__(self, status: ProcessStatus, address: str | None, total: int) -> None:
        self._status, self._address, self._total = status, address, total
        self._answered = 0
        self._latest: list[tuple[Document, Prediction]] = []
        console = plain_console(stderr=True)
        self._live = Live(
            console=console, get_renderable=self._screen, transient=True, redirect_stdout=False
        )

    def __enter__(self) -> Self:
        if self._live.console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live.is_started:
            self._live.stop()
            if figures := self._status.figures:
                self._live.console.print(Group("", _chart(figures, self._total), ""))

    def publish(self, batch: Batch, output: Output) -> None:
        documents = [record for record in batch.records if isinstance(record, Document)]
        self._latest = list(zip(documents, output.predictions, strict=True))[-_TICKETS_SHOWN:]
        self._answered += len(documents)

    def _screen(self) -> RenderableType:
        figures = self._status.figures
        title = Text.assemble((self._status.title, "bold"), f"   live page: {self._address}")
        phase = phase_at(self._answered, self._total)
        progress = Table.grid(padding=(0, 1))
        progress.add_row(
            ProgressBar(self._total, self._answered, width=20),
            f"{self._answered:,} of {self._total:,}: {phase.description}",
        )
        if figures is None or not figures.labelled:
            return Group("", title, progress)
        chart = _chart(figures, self._total)
        return Group("", title, progress, "", chart, _learners(figures), "", _tickets(self._latest))


def _chart(figures: Figures, total: int) -> Group:
    """The served error along the whole stream, with a mark under each drift."""
    places = [point.labelled for point in figures.curve]
    heights = []
    for column in range(math.ceil(figures.labelled / total * _COLUMNS) if places else 0):
        nearest = min(bisect_left(places, (column + 0.5) / _COLUMNS * total), len(places) - 1)
        error = figures.curve[nearest].rolling[SERVED] or 0
        heights.append(round(error / _CHART_TOP * _CHART_ROWS * 8))
    lines = [Text(f"Error over the last {figures.window:,} synthetic tickets", "bold")]
    for row in reversed(range(_CHART_ROWS)):
        axis = f"{_CHART_TOP * (row + 1) / _CHART_ROWS:.0%} ".rjust(_AXIS)
        bars = "".join(_EIGHTHS[min(max(height - 8 * row, 0), 8)] for height in heights)
        lines.append(Text.assemble((axis, "dim"), (bars, "cyan")))
    marks = ""
    for drift in figures.drifts:
        column = _AXIS + int(drift.labelled / total * _COLUMNS)
        marks = marks[:column].ljust(column) + "▲ drift"
    return Group(*lines, Text(marks[:_WIDTH], "yellow"))


def _learners(figures: Figures) -> Table:
    learners = Table(box=None, pad_edge=False, header_style="dim")
    learners.add_column("", width=18, no_wrap=True)
    learners.add_column("error now", justify="right")
    learners.add_column("in all", justify="right")
    learners.add_column("weight", style="cyan")
    for name, each in {SERVED: figures.served, **figures.learners}.items():
        weight = figures.status.weights.get(name)
        learners.add_row(
            name if name == SERVED else f"  {name}",
            percent(each.rolling_error),
            percent(each.error_rate),
            "" if weight is None else f"{weight:4.0%} " + "━" * round(30 * weight),
            style="bold" if name == SERVED else None,
        )
    return learners


def _tickets(latest: list[tuple[Document, Prediction]]) -> Table:
    tickets = Table.grid(padding=(0, 1))
    tickets.add_column(width=_WIDTH - 20, no_wrap=True, style="dim")
    for document, prediction in latest:
        right = document.labels == (prediction.label,)
        answer = f"{'✓' if right else '✗'} {prediction.label} {prediction.confidence:.0%}"
        tickets.add_row(document.text, Text(answer, "green" if right else "red"))
    return tickets

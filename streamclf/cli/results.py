"""The summary and the report, which `replay` and `evaluate` share."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Struct

from streamclf.errors import SettingsError
from streamclf.evaluation import Figures
from streamclf.evaluation.mistakes import Examples
from streamclf.options import option
from streamclf_connectors.monitor.status import Rate

if TYPE_CHECKING:
    from streamclf.model.model import Model

_TERMS_IN_REPORT = 8


class ResultSettings(Struct, frozen=True):
    report: Annotated[Path | None, option("Write a report with charts.", "FILE.html")] = None
    report_examples: Annotated[
        int, option("Put the text of N mistakes of each kind in the report.", ge=0, le=100)
    ] = 0
    json: Annotated[bool, option("Print the summary as one JSON object.")] = False

    def __post_init__(self) -> None:
        if self.report == Path("-"):
            raise SettingsError("--report needs the name of a file.")
        if self.report_examples and not self.report:
            raise SettingsError("--report-examples needs --report FILE.html.")

    def destinations(self) -> dict[str, Path | None]:
        return {"--report": self.report, "--json": Path("-") if self.json else None}


def title_of(paths: Sequence[str]) -> str:
    first = "standard input" if paths[0] == "-" else Path(paths[0]).absolute().name
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1:,} more"


def write_report(
    settings: ResultSettings,
    title: str,
    figures: Figures,
    model: "Model",
    started: float,
    examples: Examples,
    throughput: Sequence[Rate] = (),
) -> None:
    from streamclf_connectors.monitor.page import View, render

    if settings.report:
        shown = {(each.truth, each.predicted) for each in figures.by_class.confusions}
        view = View(
            title=title,
            figures=figures,
            terms=model.strongest_terms(_TERMS_IN_REPORT),
            seconds=time.perf_counter() - started,
            throughput=throughput,
            examples=[each for each in examples.all() if (each.truth, each.predicted) in shown],
        )
        settings.report.write_bytes(render(view))


def print_figures(
    settings: ResultSettings,
    title: str,
    figures: Figures,
    started: float,
    outputs: Mapping[str, Path | None],
) -> None:
    """The summary goes to standard error if one of the `outputs` has taken standard output."""
    from streamclf.cli.outputs import is_standard_output, print_json
    from streamclf.cli.views.summary import print_summary

    seconds = time.perf_counter() - started
    if settings.json:
        print_json(figures.summary() | {"seconds": round(seconds, 3)})
    else:
        taken = any(map(is_standard_output, outputs.values()))
        print_summary(title, figures, seconds, stderr=taken)

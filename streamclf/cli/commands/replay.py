import logging
import math
import time
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from streamclf.cli.app import Given, command
from streamclf.cli.config.flags import DIR, FILE, Explain, RejectedFile
from streamclf.cli.features import remember_text_fields, with_features
from streamclf.cli.inputs import OrderSettings, ReadSettings, open_corpus, paths_argument
from streamclf.cli.rejections import CheckedSource, TooLittleReadError
from streamclf.errors import SettingsError
from streamclf.evaluation import EvaluationSettings, Figures
from streamclf.messages import MessageSettings
from streamclf.settings import (
    CheckpointSettings,
    LabelSettings,
    ModelSettings,
    PipelineSettings,
    ReviewSettings,
)
from streamclf_connectors.monitor.settings import MonitorSettings

_TERMS_IN_REPORT = 8

log = logging.getLogger(__name__)


class ReplaySettings(Struct, frozen=True):
    predictions: Annotated[
        Path | None,
        Meta(description="Write the predictions as JSON Lines. - is standard output.", extra=FILE),
    ] = None
    explain: Explain = False
    rejected: RejectedFile = None
    report: Annotated[
        Path | None,
        Meta(description="Write a report with charts.", extra={"metavar": "FILE.html"}),
    ] = None
    json: Annotated[bool, Meta(description="Print the summary as one JSON object.")] = False
    state: Annotated[
        Path | None,
        Meta(
            description="Go on from the model here, if there is one, and save it at the end.",
            extra=DIR,
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.report == Path("-"):
            raise SettingsError("--report needs the name of a file.")

    def destinations(self) -> dict[str, Path | None]:
        return {
            "--predictions": self.predictions,
            "--rejected": self.rejected,
            "--report": self.report,
            "--json": Path("-") if self.json else None,
        }


@command
@paths_argument()
def replay(
    paths: tuple[str, ...],
    output: ReplaySettings,
    model: Given[ModelSettings],
    fields: MessageSettings,
    files: ReadSettings,
    order: OrderSettings,
    labels: LabelSettings,
    review: ReviewSettings,
    figures: EvaluationSettings,
    monitoring: MonitorSettings,
) -> None:
    """Replay an archive: predict each document, then learn its label.

    PATH is a file, a folder or an archive, and - is standard input. The summary gives the error
    of predictions that were all made before their labels were seen.
    """
    from streamclf.cli.distinct_ids import DistinctIds
    from streamclf.cli.outputs import PredictionLines, check_outputs, writing
    from streamclf.cli.views.progress import progress_bar
    from streamclf.cli.views.summary import so_far, warn_of_misleading
    from streamclf.pipeline import Pipeline
    from streamclf.state import State, lock
    from streamclf_connectors.monitor.page import View, render
    from streamclf_connectors.monitor.server import serve
    from streamclf_connectors.monitor.status import ProcessStatus

    timed = bool(labels.retention or labels.assume_correct_after)
    read = partial(open_corpus, paths, files=files, order=order, timed=timed)
    check_outputs(output.destinations(), read(fields, multi_label=False), output.state)
    if output.explain and not output.predictions:
        log.warning("--explain has no effect without --predictions FILE.")

    # A state does not know how far an archive was read, so it takes all of a replay or nothing.
    at_the_end = CheckpointSettings(checkpoint_every=math.inf) if output.state else None
    started, status = time.perf_counter(), ProcessStatus(_title(paths))
    with (
        lock(output.state),
        State(output.state, model.settings, checkpoints=at_the_end, evaluation=figures) as state,
    ):
        settings = model.agree_with(state.settings, output.state)
        fields = with_features(fields, state.model.feature_fields)
        corpus = read(
            fields,
            multi_label=settings.multi_label,
            model=state.model,
            max_classes=settings.max_classes,
        )
        remember_text_fields(state.model, fields)
        source = DistinctIds(corpus, state.texts) if output.state else corpus
        pipeline = Pipeline(
            state,
            PipelineSettings(labels, review),
            explain=output.explain and output.predictions is not None,
            label_field=lambda: corpus.label_field,
            watch=status.update,
        )
        status.update(pipeline.figures())
        try:
            with (
                serve(status, monitoring),
                writing(output.predictions) as predictions,
                writing(output.rejected) as rejected,
                progress_bar(corpus.progress, lambda: so_far(status.figures), beside=predictions),
            ):
                result = pipeline.run(CheckedSource(source, rejected), PredictionLines(predictions))
        except TooLittleReadError:
            if output.json:  # A script may still want the counts.
                _print_figures(output, status.title, pipeline.figures(), started)
            raise

    if not result.documents and not result.status.model_version:
        raise TooLittleReadError("The input holds labels but no text. Check --text-field.")
    if output.report:
        view = View(
            title=status.title,
            figures=result,
            terms=state.model.strongest_terms(_TERMS_IN_REPORT),
            seconds=time.perf_counter() - started,
            throughput=status.throughput,
        )
        output.report.write_bytes(render(view))
    _print_figures(output, status.title, result, started)
    warn_of_misleading(result)


def _print_figures(output: ReplaySettings, title: str, figures: Figures, started: float) -> None:
    from streamclf.cli.outputs import is_standard_output, print_json
    from streamclf.cli.views.summary import print_summary

    seconds = time.perf_counter() - started
    if output.json:
        print_json(figures.summary() | {"seconds": round(seconds, 3)})
    else:
        taken = any(map(is_standard_output, output.destinations().values()))
        print_summary(title, figures, seconds, stderr=taken)


def _title(paths: tuple[str, ...]) -> str:
    first = "standard input" if paths[0] == "-" else Path(paths[0]).absolute().name
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1:,} more"

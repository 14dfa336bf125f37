"""The `replay` command."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from streamclf.cli.app import Given, command
from streamclf.cli.config.flags import Explain, RejectedFile
from streamclf.cli.features import (
    ClassSettings,
    remember_text_fields,
    warn_of_mapped_classes,
    with_features,
)
from streamclf.cli.inputs import OrderSettings, ReadSettings, open_corpus, paths_argument
from streamclf.cli.rejections import CheckedSource, TooLittleReadError
from streamclf.cli.results import ResultSettings, print_figures, title_of, write_report
from streamclf.evaluation import EvaluationSettings
from streamclf.evaluation.mistakes import Examples
from streamclf.messages import MessageSettings
from streamclf.options import option
from streamclf.ports import Batch, Source
from streamclf.settings import (
    CheckpointSettings,
    LabelSettings,
    ModelSettings,
    PipelineSettings,
    ReviewSettings,
)
from streamclf_connectors.monitor.settings import MonitorSettings

log = logging.getLogger(__name__)


class ReplaySettings(Struct, frozen=True):
    predictions: Annotated[
        Path | None, option("Write the predictions as JSON Lines. - is standard output.", "FILE")
    ] = None
    explain: Explain = False
    rejected: RejectedFile = None
    state: Annotated[
        Path | None,
        option("Go on from the model here, if there is one, and save it at the end.", "DIR"),
    ] = None


@command
@paths_argument()
def replay(
    paths: tuple[str, ...],
    output: ReplaySettings,
    results: ResultSettings,
    model: Given[ModelSettings],
    fields: MessageSettings,
    files: ReadSettings,
    order: OrderSettings,
    labels: LabelSettings,
    classes: ClassSettings,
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
    from streamclf.cli.views.progress import progress_bar, shows_progress
    from streamclf.cli.views.summary import so_far, warn_of_misleading
    from streamclf.pipeline import Pipeline
    from streamclf.state import State, lock
    from streamclf_connectors.monitor.server import serve
    from streamclf_connectors.monitor.status import ProcessStatus

    timed = bool(labels.retention or labels.assume_correct_after)
    read = partial(
        open_corpus, paths, files=files, order=order, timed=timed, dated=bool(output.state)
    )
    rules = PipelineSettings(labels, review, classes=classes.read())
    outputs = {"--predictions": output.predictions, "--rejected": output.rejected}
    outputs |= results.destinations()
    check_outputs(outputs, read(fields, multi_label=False), output.state)
    if output.explain and not output.predictions:
        log.warning("--explain has no effect without --predictions FILE.")

    # A state does not know how far an archive was read, so it takes all of a replay or nothing.
    at_the_end = CheckpointSettings(checkpoint_every=math.inf) if output.state else None
    started, status = time.perf_counter(), ProcessStatus(title_of(paths))
    examples = Examples(results.report_examples)
    with (
        lock(output.state),
        State(output.state, model.settings, checkpoints=at_the_end, evaluation=figures) as state,
    ):
        settings = model.agree_with(state.settings, output.state)
        fields = with_features(fields, state.task.model.feature_fields, review)
        corpus = read(
            fields,
            multi_label=settings.multi_label,
            model=state.task.model,
            max_classes=settings.max_classes,
        )
        remember_text_fields(state.task.model, fields)
        warn_of_mapped_classes(state.task.model, fields)
        source = DistinctIds(corpus, state.texts) if output.state else corpus
        has_page = bool(results.report) or monitoring.metrics_port is not None
        state.task.evaluation.draws_curves, is_watched = has_page, has_page or shows_progress()
        pipeline = Pipeline(
            state,
            rules,
            explain=output.explain and output.predictions is not None,
            label_field=lambda: corpus.label_field,
            watch=status.update if is_watched else None,
        )
        if is_watched:
            status.update(pipeline.figures())
        try:
            with (
                serve(status, monitoring),
                writing(output.predictions) as predictions,
                writing(output.rejected) as rejected,
                progress_bar(corpus.progress, lambda: so_far(status.figures), beside=predictions),
            ):
                reported = CheckedSource(source, rejected)
                checked = _ClassesChecked(
                    reported,
                    lambda: state.task.gate.settings.check_classes(state.task.model.classes),
                )
                result = pipeline.run(
                    checked, PredictionLines(predictions, examples, reported.report)
                )
        except TooLittleReadError:
            if results.json:  # A script may still want the counts.
                print_figures(results, status.title, pipeline.figures(), started, outputs)
            raise

    edited = result.events["retracted_labels"] + result.events["forgotten_documents"]
    if not (result.documents or result.status.model_version or edited):
        raise TooLittleReadError("The input holds labels but no text. Check --text-field.")
    write_report(
        results, status.title, result, state.task.model, started, examples, status.throughput
    )
    print_figures(results, status.title, result, started, outputs)
    warn_of_misleading(result)


class _ClassesChecked:
    """Raises at the end of a source, before anything is saved, if a setting's class never came."""

    def __init__(self, source: Source, check: Callable[[], None]) -> None:
        self._source, self._check = source, check
        self.origin = source.origin

    def batches(self) -> Iterator[Batch]:
        yield from self._source.batches()
        self._check()

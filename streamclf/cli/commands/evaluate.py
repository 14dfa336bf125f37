"""The `evaluate` command."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from streamclf.cli.app import Given, command
from streamclf.cli.config.flags import RejectedFile, SavedModel
from streamclf.cli.features import with_features
from streamclf.cli.inputs import ReadSettings, open_corpus, paths_argument
from streamclf.cli.rejections import CheckedSource, TooLittleReadError
from streamclf.cli.results import ResultSettings, print_figures, title_of, write_report
from streamclf.evaluation import Evaluation
from streamclf.messages import MessageSettings
from streamclf.options import option
from streamclf.ports import Source
from streamclf.records import Document, Label, Labels, Rejected
from streamclf.settings import ReviewSettings

_MOST_NAMED = 5

log = logging.getLogger(__name__)


class EvaluateSettings(Struct, frozen=True):
    state: SavedModel
    errors: Annotated[
        Path | None,
        option(
            "List each mistake, the likeliest mislabels first: as CSV if the name ends "
            "in .csv, and otherwise as JSON Lines.",
            "FILE",
        ),
    ] = None
    rejected: RejectedFile = None


@command
@paths_argument()
def evaluate(
    paths: tuple[str, ...],
    evaluation: EvaluateSettings,
    results: ResultSettings,
    review: Given[ReviewSettings],
    fields: MessageSettings,
    files: ReadSettings,
) -> None:
    """Judge a saved model on labelled documents, and learn nothing.

    The answers are those that `predict` gives. The review settings default to the model's own.
    """
    from streamclf.cli.mistakes import write_mistakes
    from streamclf.cli.outputs import check_outputs, writing
    from streamclf.cli.views.progress import progress_bar
    from streamclf.comparison.held_out import HeldOut
    from streamclf.evaluation.mistakes import Examples
    from streamclf.state import load_scorer

    started, scorer = time.perf_counter(), load_scorer(evaluation.state, scoring_only=True)
    scorer.configure(review.chosen())
    model, multi_label = scorer.model, scorer.model.settings.multi_label
    fields = with_features(fields, model.feature_fields, scorer.gate.settings)
    corpus = open_corpus(paths, fields, files, multi_label=multi_label, model=model)
    outputs = {"--errors": evaluation.errors, "--rejected": evaluation.rejected}
    outputs |= results.destinations()
    check_outputs(outputs, corpus, evaluation.state)

    test = HeldOut(scorer, keep_mistakes=evaluation.errors is not None)
    examples = Examples(results.report_examples)
    with writing(evaluation.rejected) as rejected, progress_bar(corpus.progress):
        for documents in _labelled(CheckedSource(corpus, rejected), test.evaluation):
            examples.add(documents, test.add(documents))
    figures = replace(test.evaluation.figures(scorer.status()), order_gives_labels_away=False)
    if not figures.labelled:
        raise TooLittleReadError(
            "No document has a label, so there is nothing to judge the model by. "
            "Check --label-field, or use `predict`."
        )

    with writing(evaluation.errors) as errors:
        if errors:
            as_csv = str(evaluation.errors).lower().endswith(".csv")
            write_mistakes(errors, test.mistakes, multi_label=multi_label, as_csv=as_csv)
    title = title_of(paths)
    write_report(results, title, figures, model, started, examples)
    print_figures(results, title, figures, started, outputs)
    if learned := test.count_kept_in(evaluation.state):
        log.warning(
            "%s of these %s documents are among the examples that the model has learned, so the "
            "error reads too low. Judge it on other documents.",
            *(f"{learned:,}", f"{figures.documents:,}"),
        )
    if unknown := [
        each.name for each in figures.by_class.classes if each.name not in model.examples
    ]:
        log.warning(
            "The model was never taught %d of these classes, so it misses all their documents: %s",
            *(len(unknown), ", ".join(unknown[:_MOST_NAMED])),
        )


def _labelled(source: Source, evaluation: Evaluation) -> Iterator[list[Document]]:
    """Each batch's labelled documents. One whose label is a line of its own waits for it."""
    unlabelled: dict[str, Document] = {}
    early: dict[str, Labels] = {}
    for batch in source.batches():
        evaluation.rejected([each for each in batch.records if isinstance(each, Rejected)])
        evaluation.count("filtered", batch.filtered)
        found = []
        for record in batch.records:
            if isinstance(record, Document):
                if (labels := early.pop(record.id, record.labels)) is None:
                    unlabelled[record.id] = record
                else:
                    found.append(replace(record, labels=labels))
            elif isinstance(record, Label):
                if record.id in unlabelled:
                    found.append(replace(unlabelled.pop(record.id), labels=record.labels))
                else:
                    early[record.id] = record.labels
        yield found
    if unlabelled and evaluation.documents:
        log.warning("%d documents have no label, and are left out.", len(unlabelled))

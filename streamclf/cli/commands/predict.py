"""The `predict` command."""

from msgspec import Struct

from streamclf.cli.app import Given, command
from streamclf.cli.config.flags import Explain, RejectedFile, SavedModel
from streamclf.cli.features import with_features
from streamclf.cli.inputs import ReadSettings, open_corpus, paths_argument
from streamclf.cli.rejections import CheckedSource
from streamclf.messages import MessageSettings
from streamclf.records import Document
from streamclf.settings import ModelSettings, ReviewSettings


class PredictSettings(Struct, frozen=True):
    state: SavedModel
    explain: Explain = False
    rejected: RejectedFile = None


@command
@paths_argument(required=False)
def predict(
    paths: tuple[str, ...],
    scoring: PredictSettings,
    fields: MessageSettings,
    files: ReadSettings,
    review: Given[ReviewSettings],
    checked_against_the_model: Given[ModelSettings],
) -> None:
    """Classify documents with a saved model, and learn nothing.

    One JSON line a document goes to standard output. With no PATH, standard input is read. It
    works beside a running service, from that service's last checkpoint. The review settings default
    to the model's own.
    """
    from streamclf.cli.outputs import STANDARD_OUTPUT, PredictionLines, check_outputs, writing
    from streamclf.cli.views.progress import progress_bar
    from streamclf.state import load_scorer

    scorer = load_scorer(scoring.state, scoring_only=True)
    scorer.configure(review.chosen())
    settings = checked_against_the_model.agree_with(scorer.model.settings, scoring.state)
    fields = with_features(fields, scorer.model.feature_fields, scorer.gate.settings)
    corpus = open_corpus(
        paths, fields, files, multi_label=settings.multi_label, labels=False, model=scorer.model
    )
    outputs = {"The predictions": STANDARD_OUTPUT, "--rejected": scoring.rejected}
    check_outputs(outputs, corpus, scoring.state)
    with (
        writing(STANDARD_OUTPUT) as predictions,
        writing(scoring.rejected) as rejected,
        progress_bar(corpus.progress, beside=predictions),
    ):
        lines = PredictionLines(predictions)
        for batch in CheckedSource(corpus, rejected).batches():
            documents = [record for record in batch.records if isinstance(record, Document)]
            lines.write(scorer.answer(documents, scoring.explain))

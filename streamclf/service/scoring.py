"""The loop of a scorer, which answers with a model that is trained elsewhere."""

from collections.abc import Callable, Iterable, Sequence

from streamclf.evaluation import Answered, Evaluation, Figures
from streamclf.messages.masking import Masker
from streamclf.pipeline import WATCH_EVERY
from streamclf.ports import Batch, Output, Sink
from streamclf.records import Document, Record, Rejected
from streamclf.task.scorer import Scorer
from streamclf.task.task import count_rejected, reportable
from streamclf.timer import Timer


def score(
    batches: Iterable[Batch],
    sink: Sink,
    scorer: Callable[[], Scorer],
    evaluation: Evaluation,
    explain: bool,
    watch: Callable[[Figures], None],
) -> None:
    """Answer each batch with the model that `scorer` gives then. Nothing is learned or saved."""
    evaluation.is_live, watching = True, Timer(WATCH_EVERY)
    for batch in batches:
        if batch.records or batch.filtered:
            output, answered = answer(scorer(), batch.records, explain)
            sink.publish(batch, output)
            # Count only now: a batch whose commit fails is answered again, perhaps elsewhere.
            evaluation.add(answered)
            evaluation.count("filtered", batch.filtered)
            count_rejected(evaluation, [r for r in batch.records if isinstance(r, Rejected)])
        else:
            sink.publish(batch, Output([], [], []))
        if watching.due():
            scorer().calibrate(evaluation)
            watch(evaluation.figures(scorer().status()))


def answer(scorer: Scorer, records: Sequence[Record], explain: bool) -> tuple[Output, Answered]:
    """Answer the documents among these records, and learn nothing."""
    Masker(scorer.model.settings.mask).apply(records)
    documents = {index: each for index, each in enumerate(records) if isinstance(each, Document)}
    predictions, answered = scorer.reviewed(scorer.answers(list(documents.values()), explain))
    return Output(predictions, reportable(records), [], list(documents)), answered

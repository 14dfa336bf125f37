"""The final answers for the documents that were marked for review and now have a label."""

from collections.abc import Sequence

from msgspec import UNSET

from streamclf.examples.entries import UNNAMED
from streamclf.examples.step import Step
from streamclf.model.model import Model
from streamclf.ports import Reviewed
from streamclf.records import FinalAnswer, Prediction


def reviewed_in(step: Step, predictions: Sequence[Prediction], model: Model) -> list[Reviewed]:
    """`predictions` are the step's own, which say whether its new documents were marked."""
    unmarked = {
        row for row, each in zip(step.answered, predictions, strict=True) if not each.review
    }
    return [
        Reviewed(
            FinalAnswer(
                id,
                label=next(iter(labelling.labels), None),
                confidence=1.0,
                scores=dict.fromkeys(labelling.labels, 1.0),
                review=False,
                model_version=model.version,
                labels=labelling.labels if model.settings.multi_label else UNSET,
                decided_by=UNNAMED if labelling.by is None else labelling.by,
            ),
            envelope,
        )
        for id, labelling, envelope, row in step.first_labels
        if row not in unmarked
    ]

"""A model together with its review gate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from streamclf.evaluation import Answered, ModelStatus
from streamclf.kernels.jit import Bytes
from streamclf.model.model import Model
from streamclf.model.predictions import Answers
from streamclf.model.review import Given, ReviewGate
from streamclf.records import Document, Labels, Prediction, Snapshot, without_labels
from streamclf.settings import ReviewSettings
from streamclf.task.evidence import follow, published


class ModelCopy(NamedTuple):
    """A snapshot of a model, on its way to a file."""

    version: int
    content: Snapshot
    fingerprint: int | None = None


@dataclass(frozen=True)
class Scorer:
    """A model with its review gate: all that is needed to answer a document."""

    model: Model
    gate: ReviewGate
    notes: Snapshot = field(default_factory=dict)
    """What the Python classifier keeps beside the model."""

    def answer(self, documents: Sequence[Document], explain: bool = False) -> list[Prediction]:
        return self.reviewed(self.answers(documents, explain))[0]

    def answers(self, documents: Sequence[Document], explain: bool = False) -> Answers:
        """Labels are ignored, and nothing is learned."""
        unlabelled = without_labels(documents)
        return self.model.process(unlabelled, explain=explain, review=self.gate.settings)

    def reviewed(self, answers: Answers) -> tuple[list[Prediction], Answered]:
        """The predictions, marked for review by the present thresholds, and their columns."""
        reasons = self.gate.mark(Given.of(answers)).reasons
        return answers.predictions(reasons), published(answers, reasons)

    def configure(self, changes: Mapping[str, Any], check: bool = True) -> None:
        """Change some of the saved review settings. With `check`, an unknown class raises."""
        if check:
            ReviewSettings(**changes).check_classes(self.model.classes)
        self.gate.configure(msgspec.structs.replace(self.gate.settings, **changes))

    def status(self) -> ModelStatus:
        return ModelStatus(
            model_version=self.model.version,
            classes=len(self.model.classes),
            terms=self.model.terms,
            weights=self.model.weights(),
            review_threshold=self.gate.threshold,
            target_precision=self.gate.settings.target_precision,
            checked_classes=self.gate.checked_classes,
        )

    def learn(
        self,
        documents: Sequence[Document],
        corrections: Mapping[int, Labels],
        only_learned: Iterable[int] = (),
        stored: Bytes | None = None,
    ) -> Answers:
        """Learn the documents that have labels, and let the gate follow them as in a replay.

        The labels of the rows in `only_learned` are no evidence for the gate.
        """
        answers = self.model.process(
            documents, corrections, review=self.gate.settings, stored=stored
        )
        follow(self.gate, answers, [each.labels for each in documents], corrections, only_learned)
        return answers

    def snapshot(self, scoring_only: bool = False) -> Snapshot:
        """The content of a model file, for `MODEL.write`."""
        gate = msgspec.to_builtins(self.gate.state())
        return {"model": self.model.snapshot(scoring_only), "gate": gate, "notes": self.notes}

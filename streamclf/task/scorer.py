"""A model together with its review gate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from streamclf.evaluation import Answered, Evaluation, ModelStatus
from streamclf.kernels.jit import Bytes
from streamclf.model.model import Model
from streamclf.model.predictions import Answers
from streamclf.model.review import Given, ReviewGate
from streamclf.records import Document, Labels, Prediction, Snapshot, without_labels
from streamclf.settings import ReviewSettings
from streamclf.task.evidence import follow, published
from streamclf.task.policies import apply_policies, matching_rules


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

    def answers(
        self, documents: Sequence[Document], explain: bool = False, by_learner: bool = False
    ) -> Answers:
        """Labels are ignored, and nothing is learned. `by_learner` adds each learner's answer."""
        unlabelled, review = without_labels(documents), self.gate.settings
        if by_learner:
            answers = self.model.process(unlabelled, explain=explain, review=review)
        else:
            answers = self.model.score(unlabelled, review, explain)
        return apply_policies(answers, unlabelled, review)

    def probabilities(self, documents: Sequence[Document]) -> list[dict[str, float]]:
        """The probability of every class, for each document. A rule's class is certain."""
        rows, settings = self.model.probabilities(documents), self.gate.settings
        for row, rule in enumerate(matching_rules(documents, settings) if settings.rules else ()):
            if rule and rule.label:
                rows[row] = dict.fromkeys(rows[row], 0.0) | {rule.label: 1.0}
        return rows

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
        settings = self.gate.settings
        return ModelStatus(
            model_version=self.model.version,
            classes=len(self.model.classes),
            terms=self.model.terms,
            weights=self.model.weights(),
            review_threshold=None if settings.segment_field else self.gate.threshold,
            segment_field=settings.segment_field,
            segment_thresholds={name: its.threshold for name, its in self.gate.segments.items()},
            rules=[rule.name for rule in settings.rules],
            target_precision=settings.target_precision,
            checked_classes=self.gate.checked_classes,
        )

    def calibrate(self, evaluation: Evaluation) -> None:
        """Base figures that this model was not trained under on the labels that its gate has."""
        evaluation.segment_by(self.gate.settings.segment_field)
        by_segment = {name: its.labels() for name, its in self.gate.segments.items()}
        evaluation.inherit(self.gate.labels(), by_segment)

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
        apply_policies(answers, documents, self.gate.settings)
        follow(self.gate, answers, [each.labels for each in documents], corrections, only_learned)
        return answers

    def snapshot(self, scoring_only: bool = False) -> Snapshot:
        """The content of a model file, for `MODEL.write`."""
        gate = msgspec.to_builtins(self.gate.state())
        return {"model": self.model.snapshot(scoring_only), "gate": gate, "notes": self.notes}

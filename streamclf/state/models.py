"""A model file: a model, and the review gate that goes with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Self

import msgspec
import numpy as np

from streamclf.errors import StateError
from streamclf.evaluation import Answered, ModelStatus
from streamclf.feedback.outcomes import published
from streamclf.model.model import Model
from streamclf.model.predictions import Answers
from streamclf.model.review import Evidence, ReviewGate, ReviewGateState
from streamclf.records import Document, Labels, Prediction, Snapshot, without_labels
from streamclf.settings import ReviewSettings
from streamclf.state.checkpoints import current_model
from streamclf.state.formats import MODEL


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
        confident = self.gate.confident(answers)
        reviews = self.gate.audited(answers.ids) | ~confident
        return answers.predictions(reviews), published(answers, reviews, confident)

    def aim(self, changes: Mapping[str, Any], check: bool = True) -> None:
        """Change some of the saved review settings. With `check`, an unknown class raises."""
        if check:
            ReviewSettings(**changes).check_classes(self.model.classes)
        self.gate.aim(msgspec.structs.replace(self.gate.settings, **changes))

    def status(self) -> ModelStatus:
        return ModelStatus(
            model_version=self.model.version,
            classes=len(self.model.classes),
            terms=self.model.terms,
            weights=self.model.weights(),
            review_threshold=self.gate.threshold,
        )

    def learn(self, documents: Sequence[Document], corrections: Mapping[int, Labels]) -> Answers:
        """Learn those that have labels, and let the threshold follow them as in a replay."""
        answers = self.model.process(documents, corrections, review=self.gate.settings)
        self.follow(answers, [each.labels for each in documents], corrections)
        return answers

    def follow(
        self, answers: Answers, labels: Sequence[Labels | None], corrected: Iterable[int] = ()
    ) -> None:
        """Move the threshold by the first answers, given their documents' labels."""
        codes, rows = answers.label_sets, slice(len(labels))
        truths = codes.encode(labels)
        labelled = truths != codes[None]
        sure = labelled & ~answers.unsure[rows]
        chosen = np.where(labelled, answers.choices[-1, rows], truths)
        for row in corrected:
            sure[row] = False  # A correction is neither traffic nor a test.
        tested = sure & answers.fair[rows] & answers.trusted[rows]
        evidence = Evidence(sure, tested, truths == chosen, answers.repeats[rows])
        self.gate.update(answers.confidences[rows], evidence, (codes, chosen))

    def snapshot(self, scoring_only: bool = False) -> Snapshot:
        """The content of a model file, for `MODEL.write`."""
        gate = msgspec.to_builtins(self.gate.state())
        return {"model": self.model.snapshot(scoring_only), "gate": gate, "notes": self.notes}

    @classmethod
    def read(cls, file: IO[bytes], name: object) -> Self:
        content = MODEL.read(file, name)
        with MODEL.understanding(name):
            gate = ReviewGate.restore(msgspec.convert(content["gate"], ReviewGateState))
            return cls(Model.restore(content["model"]), gate, content["notes"])


def load_scorer(path: Path) -> Scorer:
    """Read a model file, or a state directory's last checkpoint, even beside a running service."""
    if not path.is_dir():
        return _read(path)
    while True:
        checkpoint, file = current_model(path)
        try:
            scorer = _read(file)
        except StateError:
            if current_model(path)[1] == file:
                raise
            continue  # A service has just replaced the model.
        # The threshold moves with the traffic even while the model, and so its file, stands still.
        return (
            replace(scorer, gate=ReviewGate.restore(checkpoint.gate)) if checkpoint.gate else scorer
        )


def _read(path: Path) -> Scorer:
    try:
        with path.open("rb") as file:
            return Scorer.read(file, path)
    except OSError as error:
        raise StateError(f"Cannot read the model {path}: {error.strerror}.") from error

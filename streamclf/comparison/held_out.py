"""Judges a saved model on labelled documents that it does not learn."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamclf.evaluation import Evaluation, Outcomes
from streamclf.evaluation.mistakes import Mistake, odds_against
from streamclf.records import Document, Prediction
from streamclf.state.examples import kept_examples
from streamclf.task.scorer import Scorer


class HeldOut:
    """The figures of a test set so far, and if asked, every mistake in it."""

    def __init__(self, scorer: Scorer, keep_mistakes: bool) -> None:
        self._scorer, self._keep_mistakes = scorer, keep_mistakes
        self.evaluation = Evaluation(scorer.model.learner_names)
        self.mistakes: list[Mistake] = []
        self._texts: Counter[int] = Counter()

    def count_kept_in(self, state: Path) -> int:
        """How many of the documents have the text of an example that a state directory keeps."""
        unseen = self._texts.copy()
        for entry in kept_examples(state) if state.is_dir() else ():
            unseen.pop(_digest(entry.text or ""), None)
        return self._texts.total() - unseen.total()

    def add(self, documents: Sequence[Document]) -> Sequence[Prediction]:
        self._texts.update(_digest(each.text) for each in documents)
        answers = self._scorer.answers(documents, by_learner=True)
        predictions, answered = self._scorer.reviewed(answers)
        truths, codes = [document.labels or () for document in documents], answers.label_sets
        *by_learner, served = answers.choices
        outcomes = Outcomes(
            *(codes, codes.encode(truths), served, answers.confidences, answered.reasons),
            chances=np.ones(len(truths)),
            by_learner=dict(zip(answers.learners, by_learner, strict=True)),
            positions=np.arange(1, len(truths) + 1),
            automatic=np.zeros(len(truths), np.bool_),
            rules=answers.rules,
            segments=answers.segments,
        )
        self.evaluation.add(answered, outcomes)
        if self._keep_mistakes:
            rows, chosen = (outcomes.truths != served).nonzero()[0].tolist(), answers.chosen
            probabilities = self._scorer.model.probabilities([documents[row] for row in rows])
            for row, of_row in zip(rows, probabilities, strict=True):
                odds = odds_against(truths[row], chosen[row] or (), of_row)
                self.mistakes.append(Mistake(odds, documents[row], predictions[row]))
        return predictions


def _digest(text: str) -> int:
    """The same for two texts that differ only in case or spacing."""
    return hash(" ".join(text.casefold().split()))

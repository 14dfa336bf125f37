"""Judges a saved model on labelled documents that it does not learn."""

from collections.abc import Sequence

from streamclf.evaluation import Evaluation, Outcomes
from streamclf.evaluation.mistakes import Mistake, odds_against
from streamclf.records import Document, Prediction
from streamclf.state import Scorer


class HeldOut:
    """The figures of a test set so far, and if asked, every mistake in it."""

    def __init__(self, scorer: Scorer, keep_mistakes: bool) -> None:
        self._scorer, self._keep_mistakes = scorer, keep_mistakes
        self.evaluation = Evaluation(scorer.model.learner_names)
        self.mistakes: list[Mistake] = []

    def add(self, documents: Sequence[Document]) -> Sequence[Prediction]:
        answers = self._scorer.answers(documents)
        answered = self._scorer.reviewed(answers)
        truths = [document.labels or () for document in documents]
        columns = answers.chosen, answers.confidences, answered.confident, answers.by_learner
        self.evaluation.add(answered, Outcomes(truths, *columns, range(1, len(truths) + 1)))
        if self._keep_mistakes:
            rows = [row for row, truth in enumerate(truths) if truth != answers.chosen[row]]
            probabilities = self._scorer.model.probabilities([documents[row] for row in rows])
            for row, of_row in zip(rows, probabilities, strict=True):
                odds = odds_against(truths[row], answers.chosen[row] or (), of_row)
                self.mistakes.append(Mistake(odds, documents[row], answered.predictions[row]))
        return answered.predictions

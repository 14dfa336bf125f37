"""Any River classifier as a learner.

A classifier that contains a text vectorizer is given the text. Any other is given the model's
vectors, as dictionaries. Labels are the numbers of the ensemble's columns, so renaming a class
leaves the classifier alone. A River classifier cannot take an example back, and is never saved,
since saving would need pickle.
"""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from river import base, compose, feature_extraction, multiclass, multioutput

from streamclf.errors import SettingsError
from streamclf.kernels.arrays import padded
from streamclf.kernels.jit import Flags, Floats
from streamclf.learners.base import Learner, LearnerSettings, Targets
from streamclf.records import Snapshot
from streamclf.text.block import Block

RiverClassifier = base.Classifier | base.MultiLabelClassifier

_FLOOR = 1e-4
"""Added to a probability before its logarithm is taken, so that no score is infinite."""


class RiverMember(Learner[LearnerSettings]):
    Settings = LearnerSettings
    multi_label = True
    reads_text = True
    saveable = False

    def __init__(self, estimator: Any) -> None:
        super().__init__(LearnerSettings())
        self._estimator = estimator.clone()
        self._text_keys = set(_text_keys(self._estimator))
        self._keys = np.zeros(0, np.int64)
        """Each term's key in the dictionaries, or 0 for an unlearned term. Pruning moves no key."""
        self._last_key = 0

    @classmethod
    def of(cls, estimator: Any, multi_label: bool) -> Self:
        return cls(_widened(estimator, multi_label))

    def fresh(self) -> Self:
        return type(self)(self._estimator)

    def predict_then_learn(self, block: Block, targets: Targets, scores: Floats) -> None:
        self._keys = padded(self._keys, block.terms)
        for row, known in enumerate(targets.known.tolist()):
            if known:
                self._score(self._features(block, row), targets.multi_label, scores[row, :known])
            if not targets.learn[row]:
                continue
            truth = targets.truth[row].nonzero()[0].tolist()
            x = self._features(block, row, learning=True)
            if not targets.multi_label:
                self._estimator.learn_one(x, truth[0])
            elif classes := range(max([known, *(column + 1 for column in truth)])):
                self._estimator.learn_one(x, {column: column in truth for column in classes})

    def _features(self, block: Block, row: int, learning: bool = False) -> object:
        if self._text_keys:
            document = block.documents[row]
            if None in self._text_keys:
                return document.text
            return dict(document.fields) | dict.fromkeys(self._text_keys, document.text)
        cells = slice(*block.words.starts[row : row + 2])
        terms, values = block.words.terms[cells], block.words.values[cells]
        if learning:
            new = terms[self._keys[terms] == 0]
            self._keys[new] = self._last_key + 1 + np.arange(len(new))
            self._last_key += len(new)
        pairs = zip(self._keys[terms].tolist(), values.tolist(), strict=True)
        return {key: value for key, value in pairs if key}

    def _score(self, x: object, multi_label: bool, scores: Floats) -> None:
        """Log probabilities, or with multi-label data log odds."""
        try:
            found = self._estimator.predict_proba_one(x)
            if multi_label:
                found = {column: odds.get(True, 0) for column, odds in found.items()}
        except NotImplementedError:
            answer = self._estimator.predict_one(x)
            found = answer if multi_label else {answer: 1}
        probabilities = np.nan_to_num([float(found.get(each) or 0) for each in range(len(scores))])
        scores[:] = np.log(probabilities + _FLOOR)
        if multi_label:
            scores -= np.log(1 - probabilities + _FLOOR).astype(np.float32)

    def keep(self, kept: Flags) -> None:
        self._keys = padded(self._keys, len(kept))[kept]

    @property
    def nbytes(self) -> int:
        return 0  # Dropping terms frees nothing inside River.

    def snapshot(self, scoring_only: bool) -> Snapshot:
        estimator = copy.deepcopy(self._estimator)
        return {"estimator": estimator, "keys": self._keys.copy(), "last_key": self._last_key}

    def restore(self, snapshot: Snapshot) -> None:
        self._estimator = snapshot["estimator"]
        self._keys, self._last_key = snapshot["keys"], snapshot["last_key"]


def _widened(estimator: Any, multi_label: bool) -> Any:
    """Return the estimator, wrapped to run once for each class if the labels need that."""
    if isinstance(estimator, compose.Pipeline):
        *steps, (name, last) = estimator.steps.items()
        return compose.Pipeline(*steps, (name, _widened(last, multi_label)))
    if isinstance(estimator, base.MultiLabelClassifier):
        if not multi_label:
            raise SettingsError(f"{estimator} learns multi-label data, which needs multi_label.")
        return estimator
    if multi_label:
        return multioutput.PerOutputClassifier(estimator)
    return estimator if estimator._multiclass else multiclass.OneVsRestClassifier(estimator)


def _text_keys(part: object) -> Iterator[str | None]:
    """Where the vectorizers inside an estimator look for text. None is the bare string."""
    if isinstance(part, feature_extraction.BagOfWords):  # TFIDF is a subclass.
        yield part.on
    elif isinstance(part, base.Estimator):
        yield from [None] if base.tags.TEXT_INPUT in part._tags else _text_keys(vars(part))
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _text_keys(inner)

"""`SklearnClassifier`: the model behind scikit-learn's interface, for raw text."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from streamclf.api.classifier import Classifier
from streamclf.api.inputs import find_label_columns, rows_of
from streamclf.settings import ModelSettings, ReviewSettings

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import type_of_target, unique_labels
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError("SklearnClassifier needs: pip install 'streamclf[sklearn]'") from error

_MODEL, _REVIEW = ModelSettings(), ReviewSettings()
_OWN_PARAMETERS = ("shuffle", "random_state", "settings")


class SklearnClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier whose samples are texts, dicts or the rows of a DataFrame.

    The parameters are those of `Classifier`, and `settings` takes any that are not listed here.
    `fit` learns in an order drawn from `random_state`, unless `shuffle` is off. A `y` with a 0 or 1
    for each class is multi-label.

    Attributes
    ----------
    classes_
        The sorted labels, in the order of the columns of `predict_proba`.
    classifier_
        The fitted `Classifier`, which can explain its answers and be saved for the service.
    """

    def __init__(
        self,
        learners: Any = None,
        *,
        text_fields: Any = None,
        feature_fields: Any = None,
        weighting: str = _MODEL.weighting,
        subwords: int = _MODEL.subwords,
        max_terms: int = _MODEL.max_terms,
        miss_cost: Mapping[Any, float] | None = None,
        class_precision: Mapping[Any, float] | None = None,
        target_precision: float = _REVIEW.target_precision,
        settings: Mapping[str, Any] | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.learners, self.text_fields, self.feature_fields = learners, text_fields, feature_fields
        self.weighting, self.subwords, self.max_terms = weighting, subwords, max_terms
        self.miss_cost, self.class_precision = miss_cost, class_precision
        self.target_precision, self.settings = target_precision, settings
        self.shuffle, self.random_state = shuffle, random_state

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        """Forget everything, and learn these documents in one pass."""
        if hasattr(self, "classifier_"):
            del self.classifier_
        self._learn(X, y, None, self.shuffle)
        self.classifier_.check_classes()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:  # noqa: N803
        """Learn these too, in their order. `classes` is optional: new ones can come at any time."""
        self._learn(X, y, classes, shuffle=False)
        return self

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        check_is_fitted(self)
        answers = self.classifier_.predict_many(_documents(X))
        given = set().union(*answers) if self.classifier_.multi_label else set(answers)
        if unknown := given.difference(self.classes_.tolist()):
            raise ValueError(f"A rule gives the class {unknown.pop()!r}, which is not in classes_.")
        if self.classifier_.multi_label:
            rows = [[name in answer for name in self.classes_] for answer in answers]
            return np.array(rows, int).reshape(-1, len(self.classes_))
        return np.array(answers, self.classes_.dtype)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        check_is_fitted(self)
        found, classes = self.classifier_.predict_proba_many(_documents(X)), self.classes_.tolist()
        rows = [[row.get(name, 0.0) for name in classes] for row in found]
        return np.array(rows).reshape(-1, len(classes))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = tags.classifier_tags.multi_label = True
        tags.input_tags.two_d_array = False
        return tags

    def _learn(self, batch: Any, y: Any, declared: Any, shuffle: bool) -> None:
        multi_label = type_of_target(y, raise_unknown=True) == "multilabel-indicator"
        classes = unique_labels(y)
        if multi_label:
            marks = y.toarray() if issparse(y) else np.asarray(y)
            labels = [set(row.nonzero()[0].tolist()) for row in marks]
        else:
            labels = np.ravel(y).tolist()
        documents = _documents(batch)
        if len(documents) != len(labels):
            raise ValueError(f"There are {len(documents)} documents, but {len(labels)} labels.")
        if leaked := find_label_columns(batch, y, labels):
            documents = [
                {k: v for k, v in row.items() if str(k) not in leaked} for row in documents
            ]
        order = np.arange(len(labels))
        if shuffle:
            check_random_state(self.random_state).shuffle(order)
        known = [] if declared is None else [np.asarray(declared)]
        if hasattr(self, "classifier_"):
            classifier = self.classifier_
            known.append(self.classes_)
        else:
            classifier = self._new_classifier(multi_label)
        classifier.learn_many([documents[at] for at in order], [labels[at] for at in order])
        self.classifier_: Classifier = classifier
        self.classes_: NDArray[Any] = np.unique(np.concatenate([classes, *known]))

    def _new_classifier(self, multi_label: bool) -> Classifier:
        arguments = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params(deep=False).items()
            if name not in _OWN_PARAMETERS and value is not None
        }
        return Classifier(multi_label=multi_label, **arguments | dict(self.settings or {}))


def _documents(batch: Any) -> list[Any]:
    if issparse(batch) or (isinstance(batch, np.ndarray) and batch.dtype.kind in "biuf"):
        raise TypeError("SklearnClassifier takes text, not vectors. Leave the vectorizer out.")
    if isinstance(batch, np.ndarray):
        rows = batch.tolist()
        return [dict(enumerate(row)) for row in rows] if batch.ndim == 2 else list(rows)
    return rows_of(batch)

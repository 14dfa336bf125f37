"""`Classifier`: the model behind River's interface, for raw text."""

import threading
import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
from river import base

from streamclf.api.arguments import checked, listed, model_spec, split_review
from streamclf.api.buffer import ExampleBuffer
from streamclf.api.inputs import (
    Text,
    find_label_columns,
    names_of,
    read_document,
    read_labels,
    read_many_labels,
    rows_of,
    shaped_like,
)
from streamclf.errors import SettingsError, StateError
from streamclf.messages.masking import Masker
from streamclf.model.review import ReviewGate
from streamclf.records import Document, Labels
from streamclf.settings import ReviewSettings
from streamclf.state import load_scorer
from streamclf.state.formats import MODEL, replacing
from streamclf.task.scorer import Scorer

LearnerArgument = str | base.Estimator
Names = str | Iterable[str] | None

_EXAMPLES_BEFORE_WARNING = 100


class Classifier(base.MiniBatchClassifier):
    """An online text classifier. Classes need no declaring, and predicting changes nothing.

    Parameters
    ----------
    learners
        A name such as `"winnow"` or `"knn:k=5"`, a River classifier, or a list of them.
        Without it, the default ensemble runs.
    multi_label
        A document has no, one or several classes.
    classes
        Labels to predict by their names until they have examples, or a dict that describes each.
    text_fields, feature_fields
        Where a document is a dict, the keys that hold its text, and further keys to learn from.
    settings
        The model's other settings, and those for review, named as on the command line:
        `max_terms=100_000`, `miss_cost={"fraud": 20}`. `rules` is a path, or a list of dicts.

    Examples
    --------
    >>> model = Classifier()
    >>> model.learn_one("I was charged twice", "billing")
    >>> model.learn_one("My password does not work", "login")
    >>> model.predict_one("Why was I charged?")
    'billing'
    """

    def __init__(
        self,
        learners: LearnerArgument | Iterable[LearnerArgument] | None = None,
        *,
        multi_label: bool = False,
        classes: Mapping[Any, str] | Iterable[Any] | None = None,
        text_fields: Names = None,
        feature_fields: Names = None,
        **settings: Any,
    ) -> None:
        # River's `clone` reads these back, and fails on an empty tuple: hence the lists.
        self.learners, self.multi_label, self.settings = listed(learners), multi_label, settings
        self.text_fields, self.feature_fields = listed(text_fields), listed(feature_fields)
        of_model, review = split_review(settings)
        model = model_spec(self.learners, multi_label, of_model).model()
        model.text_fields = list(self.text_fields)
        self._buffer = ExampleBuffer(Scorer(model, ReviewGate(ReviewSettings(**review))))
        self._masker = Masker(model.settings.mask)
        self._given: dict[str, Hashable] = {}
        """For each class, the value that it was last given as, which answers are made of."""
        self._label_columns: set[str] = set()
        """The columns of a DataFrame that held its labels, and so are never features."""
        self._lock = _Lock()
        self.classes = dict(classes) if isinstance(classes, Mapping) else listed(classes)
        descriptions: dict[str, str] = {}
        for label in self.classes:
            given = read_labels(label, multi_label=False) or {}
            text = self.classes[label] if isinstance(self.classes, dict) else None
            descriptions |= dict.fromkeys(given, text or "")
            self._given.update(given)
        model.describe_classes(descriptions)

    def learn_one(self, x: Text, y: Any, *, instead_of: Any = None) -> None:
        """Learn a document's label. `instead_of` takes back the one it was learned with before."""
        wrong = None if instead_of is None else names_of(read_labels(instead_of, self.multi_label))
        if (classes := read_labels(y, self.multi_label)) is None:
            return
        with self._lock.held:
            example = self._document(x, str(self._buffer.version))
            example.labels = names_of(classes)
            self._buffer.learn([example], {} if wrong is None else {0: wrong})
            self._given.update(classes)

    def learn_many(self, X: Iterable[Text], y: Iterable[Any]) -> None:  # noqa: N803
        """The same as `learn_one` on each in turn, but faster. On an error, none is learned."""
        texts, labels = rows_of(X), rows_of(y)
        if len(texts) != len(labels):
            raise ValueError(f"There are {len(texts)} documents, but {len(labels)} labels.")
        self._label_columns |= find_label_columns(X, y, labels)
        given = zip(texts, read_many_labels(labels, self.multi_label), strict=True)
        examples = [(x, classes) for x, classes in given if classes is not None]
        with self._lock.held:
            documents = self._documents([x for x, _ in examples])
            for document, (_, classes) in zip(documents, examples, strict=True):
                document.labels = names_of(classes)
            self._buffer.learn(documents, {})
            for _, classes in examples:
                self._given.update(classes)

    def predict_one(self, x: Text, **_: Any) -> Any:
        """The label, or None until one has been learned. With multi-label data, a list."""
        with self._lock.held:
            self._warn_of_unknown_classes()
            chosen = self._buffer.choose_one(self._document(x, str(self._buffer.version)))
        return self._answer(chosen)

    def predict_many(self, X: Iterable[Text]) -> Any:  # noqa: N803
        """A list of answers, or for pandas a Series."""
        with self._lock.held:
            self._warn_of_unknown_classes()
            chosen = self._buffer.choose(self._documents(rows_of(X)))
        return shaped_like(X, "Series", [self._answer(labels) for labels in chosen])

    def predict_proba_one(self, x: Text, **_: Any) -> dict[Any, float]:
        """The probability of each class seen so far."""
        found: dict[Any, float] = self.predict_proba_many([x])[0]
        return found

    def predict_proba_many(self, X: Iterable[Text]) -> Any:  # noqa: N803
        """A list of dicts, or for pandas a DataFrame with a column for each class."""
        with self._lock.held:
            rows = self._buffer.flushed().probabilities(self._documents(rows_of(X)))
        if not self.multi_label:
            # The model doubts its only class, but in River the known classes add up to one.
            rows = [dict.fromkeys(row, 1.0) if len(row) == 1 else row for row in rows]
        return shaped_like(X, "DataFrame", [self._by_label(row) for row in rows])

    def explain_one(self, x: Text) -> dict[str, Any]:
        """The prediction as the service would publish it, with the reasons for it."""
        return self._messages([x], explain=True)[0]

    def explain_many(self, X: Iterable[Text]) -> Any:  # noqa: N803
        """A list of dicts like `explain_one`'s, or for pandas a DataFrame."""
        return shaped_like(X, "DataFrame", self._messages(rows_of(X), explain=True))

    def answer_many(self, X: Iterable[Text]) -> Any:  # noqa: N803
        """Like `explain_many`, with `confidence` and `review`, but faster and without reasons."""
        return shaped_like(X, "DataFrame", self._messages(rows_of(X), explain=False))

    def check_classes(self) -> None:
        """Raise if `miss_cost` or `class_precision` names a class that it has not learned."""
        scorer = self._buffer.unflushed
        scorer.gate.settings.check_classes(scorer.model.examples)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, all at once or not at all."""
        with self._lock.held:
            notes = _Notes(
                self.text_fields,
                self.feature_fields,
                dict(self._given),
                sorted(self._label_columns),
            )
            content = replace(self._buffer.flushed(), notes=msgspec.to_builtins(notes)).snapshot()
        try:
            with replacing(Path(path)) as file:
                MODEL.write(content, file)
        except OSError as error:
            raise StateError(f"Cannot write the model file {path}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | PathLike[str], *, text_fields: Names = None, **review: Any) -> Self:
        """Read a model file or a state directory. Neither is changed by learning on.

        `review` replaces saved settings such as `target_precision` or `miss_cost`.
        """
        scorer = load_scorer(Path(path))
        others, review = split_review(review)
        checked(ReviewSettings, others)
        scorer.configure(review)
        notes = _Notes([], scorer.model.feature_fields, {})  # The command line leaves none.
        if scorer.notes:
            with MODEL.understanding(path):
                notes = msgspec.convert(scorer.notes, _Notes)
        loaded = cls(
            text_fields=text_fields or notes.text_fields,
            feature_fields=notes.feature_fields,
            **msgspec.structs.asdict(scorer.model.settings),
            **msgspec.structs.asdict(scorer.gate.settings),
        )
        loaded._buffer, loaded._given = ExampleBuffer(scorer), notes.given
        loaded._label_columns = set(notes.label_columns)
        scorer.model.text_fields = loaded.text_fields or scorer.model.text_fields
        return loaded

    @property
    def _multiclass(self) -> bool:
        return True

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}

    def _warn_of_unknown_classes(self) -> None:
        """In a stream the class may still come, so this is a warning and not an error."""
        settings = self._buffer.unflushed.gate.settings
        named = settings.miss_cost or settings.class_precision
        if named and self._buffer.version >= _EXAMPLES_BEFORE_WARNING:
            try:
                self.check_classes()
            except SettingsError as error:
                warnings.warn(str(error), stacklevel=3)

    def _messages(self, texts: list[Text], explain: bool) -> list[dict[str, Any]]:
        """The predictions as dicts, without ids, and with the labels as they were given."""
        # Spot checks are drawn by id, so a document that has none needs one of its own.
        self._masker.apply(documents := [self._read(x, repr(x)) for x in texts])
        with self._lock.held:
            predictions = self._buffer.flushed().answer(documents, explain)
        messages: list[dict[str, Any]] = msgspec.to_builtins(predictions)
        for found in messages:
            del found["id"]
            found["label"] = self._given.get(found["label"], found["label"])
            found["scores"] = self._by_label(found["scores"])
            if self.multi_label:
                found["labels"] = self._as_given(found["labels"])
            if explain:
                found["neighbour_labels"] = list(map(self._as_given, found["neighbour_labels"]))
        return messages

    def _documents(self, texts: list[Text]) -> list[Document]:
        """One without an id is known by the number of examples before it."""
        numbered = enumerate(texts, self._buffer.version)
        self._masker.apply(documents := [self._read(x, str(number)) for number, x in numbered])
        return documents

    def _document(self, x: Text, default_id: str) -> Document:
        if isinstance(x, str):
            return Document(default_id, self._masker.text(x))
        self._masker.apply([document := self._read(x, default_id)])
        return document

    def _read(self, x: Text, default_id: str) -> Document:
        if isinstance(x, str):
            return Document(default_id, x)
        # A model from the command line remembers its text fields, but a dict need not have them.
        learned = self._buffer.unflushed.model.text_fields
        has_them = isinstance(x, Mapping) and all(name.split(".")[0] in x for name in learned)
        texts = self.text_fields or (learned if has_them else ())
        named = self._buffer.unflushed.gate.settings.metadata_fields
        return read_document(x, default_id, texts, self.feature_fields, self._label_columns, named)

    def _answer(self, names: Labels | None) -> Any:
        if self.multi_label:
            return self._as_given(names or ())
        return self._given.get(names[0], names[0]) if names else None

    def _as_given(self, names: Labels) -> list[Any]:
        return [self._given.get(name, name) for name in names]

    def _by_label(self, scores: dict[str, float]) -> dict[Any, float]:
        return {self._given.get(name, name): score for name, score in scores.items()}


class _Notes(msgspec.Struct):
    """The settings and label values of a `Classifier`, saved in its model file."""

    text_fields: list[str]
    feature_fields: list[str]
    given: dict[str, Any]
    label_columns: list[str] = []


class _Lock:
    """A lock that can be copied and pickled. Kernels release the GIL, so calls need one."""

    def __init__(self) -> None:
        self.held = threading.Lock()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

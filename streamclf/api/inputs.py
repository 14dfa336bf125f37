"""Converts Python values to documents and labels, by the same rules as for messages."""

import math
import reprlib
import sys
from collections.abc import Collection, Hashable, Iterable, Mapping, Set
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from streamclf.messages import (
    MAX_LABEL_LENGTH,
    Decoder,
    LabelReader,
    MessageSettings,
    UnreadableError,
    well_formed,
)
from streamclf.records import Document, Labels, Rejected

Text = str | Mapping[Any, Any]

GivenClasses = dict[str, Hashable]
"""The classes of one document, each with the value that the caller gave for it."""

_NO_FIELD = "\0"
_LABELS_SAMPLED = 2000


def read_document(
    x: Text,
    default_id: str,
    text_fields: Iterable[str],
    feature_fields: Iterable[str],
    label_columns: Collection[str] = (),
    metadata_fields: Iterable[str] = (),
) -> Document:
    """A dict is a message if it has `text` or any field is named.

    If not, all of it is features, except for its label.
    """
    if isinstance(x, str):
        return Document(default_id, x)
    if not isinstance(x, Mapping):
        raise TypeError(f"A document is a str or a dict, not {reprlib.repr(x)}.")
    message = {str(name): _plain(value) for name, value in x.items()}
    texts, features = tuple(text_fields), tuple(feature_fields)
    if not texts and not features and "text" not in message:
        names = sorted(message.keys() - {"label", "labels", *label_columns})
        texts = (_NO_FIELD, *(name for name in names if isinstance(message[name], str)))
        features = tuple(name for name in names if name not in texts)
        message[_NO_FIELD] = ""
    decoder = _decoder(texts, features, frozenset(metadata_fields))
    record = decoder.row(message, b"", default_id, default_id)
    if isinstance(record, Rejected):
        cause = record.cause.replace("--text-field", "text_fields")
        raise ValueError(f"The document cannot be read. {cause}")
    assert isinstance(record, Document)
    return record


def read_labels(y: object, multi_label: bool) -> GivenClasses | None:
    """None where the document has no label. With multi-label data, an empty list is a label."""
    if type(y) in (int, bool) or (type(y) is str and len(y) <= MAX_LABEL_LENGTH):
        return _read_usual_label(y, multi_label)
    return read_many_labels([y], multi_label)[0]


@lru_cache(maxsize=4096, typed=True)
def _read_usual_label(y: object, multi_label: bool) -> GivenClasses | None:
    return read_many_labels([y], multi_label)[0]


def read_many_labels(labels: Iterable[object], multi_label: bool) -> list[GivenClasses | None]:
    """Together, they show whether `[0, 1]` is a multi-hot vector or lists two classes."""
    values = list(map(_plain_label, labels))
    reader = LabelReader(multi_label, sample=values[:_LABELS_SAMPLED])
    try:
        return [_given_classes(reader, value, multi_label) for value in values]
    except UnreadableError as error:
        raise ValueError(f"The document cannot be read. {error}") from None


def find_label_columns(batch: Any, y: Any, labels: list[Any]) -> set[str]:
    """The columns of a DataFrame that `y` was taken from. `labels` are the rows of `y`."""
    if not _is_pandas(batch) or batch.ndim != 2:
        return set()
    named = [] if not _is_pandas(y) else [y.name] if y.ndim == 1 else list(y.columns)
    found = {name for name in batch.columns if name in named}
    values = list(map(str, labels))
    if len(values) > len(set(values)) > 1:
        found |= {
            name for name, column in batch.items() if list(map(str, rows_of(column))) == values
        }
    return set(map(str, found)) if len(found) < len(batch.columns) else set()


def names_of(classes: GivenClasses | None) -> Labels | None:
    return None if classes is None else tuple(sorted(classes))


def rows_of(batch: Iterable[Any]) -> list[Any]:
    """The items of a list or a Series, or the rows of a DataFrame."""
    if isinstance(batch, str | Mapping):
        raise TypeError(f"A batch is a list or a pandas object, not {reprlib.repr(batch)}.")
    if not _is_pandas(batch):
        return list(batch)
    # pandas reads an empty cell as missing. Here that is an empty text, or no label.
    table: Any = batch
    filled = table.astype(object).where(table.notna(), "")
    return list(filled.to_dict("records") if table.ndim == 2 else filled)


def shaped_like(batch: Any, kind: Literal["Series", "DataFrame"], answers: list[Any]) -> Any:
    """The answers as they are, or for a pandas batch in that kind of object, under its index."""
    if not _is_pandas(batch):
        return answers
    return getattr(sys.modules["pandas"], kind)(answers, index=batch.index)


def _is_pandas(batch: object) -> bool:
    pandas = sys.modules.get("pandas")  # It is optional, and whoever has a Series has imported it.
    return pandas is not None and isinstance(batch, pandas.Series | pandas.DataFrame)


def _given_classes(reader: LabelReader, value: object, multi_label: bool) -> GivenClasses | None:
    items = reader.items(value)
    classes: GivenClasses = {}
    for item in [value] if items is None else items:
        if not isinstance(item, str | int | float | None):
            raise TypeError(f"A label is text, a number or a bool, not {reprlib.repr(item)}.")
        if name := reader.class_name(item):
            classes[name] = item
    if len(classes) > 1 and not multi_label:
        raise TypeError(f"The label {reprlib.repr(value)} is several, which needs multi_label.")
    return classes if classes or (multi_label and items is not None) else None


def _plain_label(label: object) -> object:
    """The label as JSON would hold it."""
    if isinstance(label, Mapping):
        marks = {_plain(name): _plain(mark) for name, mark in label.items()}
        return {name: bool(mark) if type(mark) is int else mark for name, mark in marks.items()}
    if isinstance(label, str | bytes) or not isinstance(label, Iterable):
        return _plain(label)
    items = list(map(_plain, label))
    # A set has no positions, so it is never a multi-hot vector.
    return dict.fromkeys(items, True) if isinstance(label, Set) else items


def _plain(value: object) -> object:
    """The value as JSON would hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isnan(value):
        return None
    return well_formed(value) if type(value) is str else value


@lru_cache(maxsize=64)
def _decoder(
    texts: tuple[str, ...], features: tuple[str, ...], metadata: frozenset[str]
) -> Decoder:
    settings = MessageSettings(text_fields=texts, label_field=_NO_FIELD, feature_fields=features)
    return Decoder(settings.keeping(*metadata), multi_label=False)

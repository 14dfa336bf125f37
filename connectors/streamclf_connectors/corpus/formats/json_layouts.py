"""Finds the records in a JSON file that is one object."""

from collections.abc import Iterator, Sequence
from typing import Any

from streamclf.messages import Message, nested_value
from streamclf_connectors.corpus.file import FileError
from streamclf_connectors.corpus.schema.chats import is_chat
from streamclf_connectors.corpus.schema.columns import check_width, is_usual

_EXAMPLES = ("patterns", "examples", "utterances", "phrases")
_MOST_LISTED = 12


def records_in(whole: Message, text_fields: Sequence[str], sheet: str | None) -> list[Any]:
    """Return the records, as objects or as lists of cells. `sheet` is the list's path."""
    if any(isinstance(nested_value(whole, name), str) for name in text_fields or _texts(whole)):
        return [whole]
    if is_chat(whole):
        return [whole]
    lists = dict(_lists(whole, text_fields, ""))
    if sheet is None:
        usual = {path: each for path, each in lists.items() if _has_text(each[0], text_fields)}
        lists = usual or lists
    elif sheet in lists:
        return lists[sheet]
    if len(lists) > 1 or (lists and sheet):
        paths = ", ".join(map(repr, list(lists)[:_MOST_LISTED]))
        raise FileError(f"Its lists of records are {paths}. Name the one to read with --sheet.")
    if (
        not lists
        and all(isinstance(value, list) for value in whole.values())
        and any(whole.values())
    ):
        raise FileError(
            "It is a JSON object of lists, which are neither records nor columns of one length. "
            'Save it as JSON Lines, with {"text": ..., "label": ...} for each document.'
        )
    return next(iter(lists.values()), [whole])


def examples_apart(record: Message, text_fields: Sequence[str]) -> list[Message]:
    """Split an intent with a list of examples, as chatbots keep, into a record for each."""
    for name in _EXAMPLES:
        if _is_list_of(str, record.get(name)) and not _has_text(record, text_fields):
            names = [key for key in record if is_usual(key, "label")] or ["name"]
            return [{"text": text, "label": record.get(names[0])} for text in record[name]]
    return [record]


def _lists(
    value: Message, text_fields: Sequence[str], path: str
) -> Iterator[tuple[str, list[Any]]]:
    """Each collection of records at any depth, with its path."""
    if records := _as_records(value, text_fields):
        yield path.rstrip("."), records
        return
    for name, inner in value.items():
        if isinstance(inner, dict):
            yield from _lists(inner, text_fields, f"{path}{name}.")
        elif isinstance(inner, list) and inner and isinstance(inner[0], dict | list):
            yield path + name, inner


def _as_records(value: Message, text_fields: Sequence[str]) -> list[Any]:
    """Return the records of an object that keeps records other than in a list, or else []."""
    inner = list(value.values())
    if _is_list_of(str, names := value.get("columns")) and _is_list_of(list, value.get("data")):
        return [dict(zip(names or (), row, strict=False)) for row in value["data"]]
    if len(inner) < 2:
        return []
    if _is_list_of(dict, inner) and all(_has_text(each, text_fields) for each in inner):
        return [{"id": key} | record for key, record in value.items()]
    if any(is_usual(name, "label") or name in text_fields for name in value) or _texts(value):
        return _from_columns(value)
    if "train" in value or not all(_is_list_of(str, texts) for texts in inner):
        return []
    if any(2 * len(set(texts)) <= len(texts) for texts in inner):  # Labels repeat, texts do not.
        return _from_columns(value)
    return [{"text": text, "label": name} for name, texts in value.items() for text in texts]


def _from_columns(columns: Message) -> list[Message]:
    """Turn a data frame's columns, as lists or as objects by row index, into records."""
    check_width(len(columns))
    if not (_is_list_of(list, cells := [*columns.values()]) or _is_list_of(dict, cells)):
        return []
    if len(set(map(len, cells))) > 1:
        return []
    rows: dict[object, Message] = {}
    for name, column in columns.items():
        for index, cell in column.items() if isinstance(column, dict) else enumerate(column):
            rows.setdefault(index, {})[name] = cell
    return list(rows.values())


def _has_text(record: object, text_fields: Sequence[str]) -> bool:
    if not isinstance(record, dict):
        return isinstance(record, list) and len(record) > 1
    names = text_fields or _texts(record)
    return any(isinstance(nested_value(record, name), str) for name in names) or is_chat(record)


def _texts(record: Message) -> list[str]:
    return [name for name in record if is_usual(name, "text")]


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {kind}

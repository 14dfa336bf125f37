"""The columns that Spark, Hive and Arrow keep in folders' names, as in `label=billing/`."""

from collections.abc import Iterable
from urllib.parse import unquote

from streamclf_connectors.corpus.context import ReadContext
from streamclf_connectors.corpus.file import File
from streamclf_connectors.corpus.schema.columns import is_usual, name_key

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_values(file: File, context: ReadContext, own: Iterable[str]) -> dict[str, str]:
    """Return the folders' values for columns that have a role and are not the file's `own`."""
    names = *context.named, *context.where.fields, *context.messages.metadata_fields
    asked = {name_key(name): name for name in names}
    own_keys, values = set(map(name_key, own)), {}
    for key, value in filter(None, map(partition, file.folders)):
        if name_key(key) not in own_keys and (name_key(key) in asked or is_usual(key, "label")):
            values[asked.get(name_key(key), key)] = value
    return values


def partition(folder: str) -> tuple[str, str] | None:
    """The key and the value in a folder's name. A null is empty."""
    key, equals, value = folder.partition("=")
    if not (equals and key.isidentifier()):
        return None
    return key, "" if value == _NULL else unquote(value)

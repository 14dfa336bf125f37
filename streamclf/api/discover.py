"""`discover` and `suggest`: groups of unlabelled documents, and the documents to label first."""

from collections.abc import Iterable
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from streamclf.api.arguments import checked, listed
from streamclf.api.inputs import Text, read_document
from streamclf.errors import SettingsError
from streamclf.grouping.groups import group_texts
from streamclf.grouping.settings import GroupSettings
from streamclf.grouping.space import opening
from streamclf.grouping.summaries import summaries
from streamclf.messages import encode
from streamclf.reviewing.subjects import unclassed
from streamclf.reviewing.suggestions import suggestions
from streamclf.state.viewing import viewing


def discover(
    documents: Iterable[Text] | None = None,
    *,
    state: str | PathLike[str] | None = None,
    groups: int | None = None,
    text_fields: str | Iterable[str] = (),
) -> list[dict[str, Any]]:
    """Group documents, or else a state's waiting documents that fit no class.

    The result is that of `discover --json`. A document with no id has its position for one.
    """
    checked(GroupSettings, {"groups": groups})
    if (documents is None) == (state is None) or isinstance(documents, str | PathLike):
        raise SettingsError("Give either a list of documents, or state=DIR.")
    if state is not None:
        with viewing(Path(state)) as task:
            found = summaries(*unclassed(lambda job: job(task), count=groups))
    else:
        assert documents is not None
        fields = listed(text_fields)
        read = [read_document(x, str(row), fields, ()) for row, x in enumerate(documents)]
        texts = [opening(each.text) for each in read]
        found = summaries([each.id for each in read], texts, group_texts(texts, groups))
    return list(msgspec.to_builtins(found))


def suggest(state: str | PathLike[str], count: int = 100) -> list[dict[str, Any]]:
    """The waiting documents that are most worth labelling, as `labels suggest` prints them."""
    with viewing(Path(state)) as task:
        entries = islice(suggestions(task), count)
        return [msgspec.json.decode(encode(each.to_document(), False)) for each in entries]

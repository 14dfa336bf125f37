"""Refuses a folder whose few files are a data set in some layout, and not one document each."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple, Self

from streamclf.errors import StreamclfError
from streamclf_connectors.corpus.file import File
from streamclf_connectors.corpus.formats.unread import unread_form
from streamclf_connectors.corpus.schema.roles import paste_advice

MOST_FILES = 12
"""A folder with more files than this holds documents."""

_FEWEST_LINES, _FEWEST_OF_A_CLASS, _LONGEST_LABEL = 5, 20, 60
_OR_ELSE = "If each file is one document, give --format text."


class Outline(NamedTuple):
    """A summary of a plain file, from which the layout of its folder is told."""

    path: PurePath
    lines: int
    """The number of lines, or zero if any is blank, as between a document's paragraphs."""
    lists_labels: bool
    unread: str | None

    @classmethod
    def of(cls, file: File, text: str) -> Self:
        lines = text.split("\n", 2000)[:2000]
        short = max(map(len, lines)) <= _LONGEST_LABEL
        repeats = 2 * len(set(lines)) <= len(lines) or "label" in file.path.name.lower()
        count = 0 if "\n\n" in text else text.count("\n") + 1
        return cls(file.path, count, short and repeats, unread_form(file))


def check_layout(files: Sequence[Outline], alone: bool) -> None:
    """Raise if a folder's `files` are a data set. `alone` says that no other documents exist."""
    for labels in (file for file in files if file.lists_labels and file.lines >= _FEWEST_LINES):
        for texts in (file for file in files if not file.lists_labels):
            if texts.lines == labels.lines:
                raise StreamclfError(
                    f"{texts.path} seems to hold a text on each line, and {labels.path} their "
                    f"labels. {paste_advice(str(labels.path), str(texts.path))} {_OR_ELSE}"
                )
    if alone and all(file.unread for file in files):
        raise StreamclfError(f"{files[0].path}: {files[0].unread} {_OR_ELSE}")
    if alone and len(files) > 1 and all(file.lines >= _FEWEST_OF_A_CLASS for file in files):
        folder = shlex.quote(str(files[0].path.parent))
        raise StreamclfError(
            f"{folder} seems to hold a file for each class, with a text on each line. That layout "
            f"""is not read. `(cd {folder} && awk '{{print FILENAME "\\t" $0}}' *) > data.tsv` """
            f"makes a table of it. {_OR_ELSE}"
        )

"""Turns the names and descriptions of classes into texts that a model can learn."""

import re
from collections.abc import Mapping

from streamclf.records import Document

_WORD_BREAK = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")


def as_examples(descriptions: Mapping[str, str]) -> list[Document]:
    """Return an example for each class: its name in words (`card arrival`) and its description."""
    return [
        Document(f"class:{name}", f"{_WORD_BREAK.sub(' ', name)}\n{text}".strip(), (name,))
        for name, text in sorted(descriptions.items())
    ]

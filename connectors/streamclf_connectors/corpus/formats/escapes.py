"""Backslash escapes, as database dumps and ARFF write them."""

import re

ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\.", re.DOTALL)

_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def unescaped(escape: re.Match[str]) -> str:
    """What an `ESCAPE` stands for. Before another letter, as in a path, the backslash stays."""
    if len(text := escape[0]) > 2:
        return bytes.fromhex(text.replace("\\u", "")).decode("utf-16-be", "replace")
    return _CONTROLS.get(text[1], text if text[1].isalnum() else text[1])

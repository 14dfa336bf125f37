"""The source's regular expressions must mean the same on every supported Python."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\w,{}]+\})\+")


def test_no_group_has_a_possessive_quantifier():
    """Before 3.11.5, and so on Debian 12, `(?:ab?c)*+` matches "a". Write `(?>(?:ab?c)*)`."""
    found = [
        f"{path.relative_to(ROOT)}:{number}"
        for package in ("streamclf", "connectors")
        for path in (ROOT / package).rglob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if POSSESSIVE_GROUP.search(line)
    ]
    assert found == []

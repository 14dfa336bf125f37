"""Labels that are probably slips. They may be meant, so the user is told and they are kept."""

import logging
import re
import shlex
import unicodedata
from collections.abc import Iterable

from streamclf.records import Labels, Record, Rejected

log = logging.getLogger(__name__)

_MOST_WATCHED = 10_000


class Lookalikes:
    def __init__(self) -> None:
        self._seen: set[Labels | None] = {None}
        self._spellings: dict[str, str] = {"na": "", "n/a": ""}
        self._told: set[str] = set()

    def check(self, records: Iterable[Record]) -> None:
        found = {each.labels: None for each in records if not isinstance(each, Rejected)}
        for labels in found:
            if labels not in self._seen and len(self._seen) < _MOST_WATCHED:
                self._seen.add(labels)
                for name in labels or ():
                    self._check_name(name)

    def _check_name(self, name: str) -> None:
        plain = re.sub(r"\.0?$", "", unicodedata.normalize("NFKC", name).casefold())
        first = self._spellings.setdefault(" ".join(plain.split()), name)
        if first != name and name not in self._told:
            self._told.add(name)
            log.warning(
                "The label %r is a class of its own, though it looks like %s. "
                "--label-map %s would mend that.",
                name,
                repr(first) if first else "a missing value",
                shlex.quote(f"{name}={first}"),
            )

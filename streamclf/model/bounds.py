"""Keeps a model's terms and weights within their bounds."""

import math
from collections.abc import Sequence

from streamclf.model.drift.challengers import Challengers
from streamclf.records import Document, Snapshot
from streamclf.settings import ModelSettings
from streamclf.text.vocabulary import Vocabulary

SOONEST, LATEST = 128, 512
"""The fewest and the most examples between two checks."""
_CHARACTERS_A_TERM = 2
"""A check comes early once the examples since the last check have this many characters for each
allowed term."""
_CHARACTERS_A_FIELD = 4 * _CHARACTERS_A_TERM
"""A number gives four terms."""
_KEPT_AT_PRUNING = 0.75
_BYTES_A_TERM = 64
"""A term takes room in every table even when it has no weights."""
_NEAR = 0.7


class Bounds:
    """Says when the bounds are checked, and drops terms or weights then."""

    def __init__(self, settings: ModelSettings, truncates: bool) -> None:
        """`truncates` says that every learner can truncate. If not, only pruning frees memory."""
        self._most_bytes = settings.max_memory << 20
        self._most_terms = min(settings.max_terms, self._most_bytes // _BYTES_A_TERM)
        self._truncates = truncates
        self.truncation_limit = self._most_bytes if truncates else math.inf
        """The bytes of weights past which the smallest weights are dropped."""
        self._near = not truncates
        """Whether terms may have to be dropped for the weights' sake at the next check."""
        self._characters = 0
        """The characters of the examples since the last check."""

    def plan(self, documents: Sequence[Document], version: int) -> list[int]:
        """Count in a batch, and return the places just after the rows that a check follows.

        `version` counts the examples before the batch, so the checks fall alike under any batching.
        """
        checks = []
        for stop, document in enumerate(documents, 1):
            if document.labels is None:
                continue
            version += 1
            self._characters += len(document.text) + _CHARACTERS_A_FIELD * len(document.fields)
            if version % SOONEST:
                continue
            if version % LATEST == 0 or self._characters >= _CHARACTERS_A_TERM * self._most_terms:
                checks.append(stop)
                self._characters = 0
        return checks

    def may_prune(self, terms: int) -> bool:
        """Whether a check may drop terms from a vocabulary of size `terms`."""
        return self._near or terms > self._most_terms

    def prune(self, vocabulary: Vocabulary, challengers: Challengers) -> None:
        most, room = self._most_terms, math.inf if self._truncates else self._most_bytes
        while (terms := len(vocabulary)) > most or (terms and challengers.nbytes > room):
            challengers.keep(vocabulary.prune(int(_KEPT_AT_PRUNING * min(terms, most))))

    def truncate(self, challengers: Challengers) -> None:
        """Drop the smallest weights, which costs far fewer errors than dropping terms does."""
        challengers.truncate()
        self._near = not self._truncates and challengers.nbytes > _NEAR * self._most_bytes

    def snapshot(self) -> Snapshot:
        return {"near": self._near, "characters": self._characters}

    def restore(self, snapshot: Snapshot) -> None:
        self._near, self._characters = snapshot["near"], snapshot["characters"]

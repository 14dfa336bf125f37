"""A bounded random sample of a stream's labelled documents, which keeps their order."""

import heapq
import random

from streamclf.records import Document

CHARACTERS_EACH = 5000
"""The room for text is this much for each document asked for. Longer ones make a smaller sample."""
_LEAST_ROOM = 100_000_000


class Sample:
    """Reservoir sampling: documents get random priorities, and the lowest are dropped."""

    def __init__(self, size: int) -> None:
        self.offered = self.rejected = 0
        self._size = size
        self._room = max(size * CHARACTERS_EACH, _LEAST_ROOM)
        self._random = random.Random(0)
        self._held: list[tuple[float, int, Document]] = []
        self._by_id: dict[str, Document] = {}
        self._highest_dropped = -1.0

    def offer(self, document: Document) -> None:
        self.offered += 1
        # Room that a long text has left must not go to later documents more than to earlier ones.
        if (priority := self._random.random()) < self._highest_dropped:
            return
        heapq.heappush(self._held, (priority, self.offered, document))
        self._by_id[document.id] = document
        self._room -= len(document.text)
        while len(self._held) > self._size or self._room < 0:
            self._highest_dropped, _, dropped = heapq.heappop(self._held)
            self._room += len(dropped.text)
            if self._by_id.get(dropped.id) is dropped:
                del self._by_id[dropped.id]

    def correct(self, document: Document) -> None:
        """Give these labels to the same document, if it is in the sample."""
        held = self._by_id.get(document.id)
        if held is not None and held.text == document.text:
            held.labels = document.labels

    def documents(self) -> list[Document]:
        return [document for _, _, document in sorted(self._held, key=lambda held: held[1])]

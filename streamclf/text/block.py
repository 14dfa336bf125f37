"""A block: consecutive documents with their vectors, the unit in which the model works."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from streamclf.kernels.jit import Flags, Hashes
from streamclf.records import Document, Labels, Snapshot
from streamclf.text.embeddings import Embeddings
from streamclf.text.vectors import Vectors


@dataclass
class Block:
    ids: list[str]
    labels: list[Labels | None]
    learn: Flags
    """The rows that have labels."""
    retracted: Sequence[Labels | None]
    """For a correction, the labels that the row was learned with before."""
    words: Vectors
    rich: Vectors
    """Words and subwords."""
    embeddings: Embeddings
    """The rows' dense vectors. A model without an encoder has no columns here."""
    fingerprints: Hashes
    """A hash of each row, equal for rows with the same terms."""
    repeats: Flags
    """The rows that are near-duplicates of an earlier example."""
    terms: int
    """The size of the vocabulary. Every term's number is lower."""
    documents: Sequence[Document] = ()
    """The documents without boilerplate. Empty in a model that has no other use for text."""

    def __post_init__(self) -> None:
        self.examples = self.learn.tobytes().count(1)
        """How many rows have labels."""
        self.corrects = np.zeros(len(self.retracted), np.bool_)
        """The rows that are corrections."""
        if self.retracted.count(None) < len(self.retracted):
            self.corrects[:] = [labels is not None for labels in self.retracted]

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def stacked(cls, blocks: Sequence[Self]) -> Self:
        return cls(
            [id for block in blocks for id in block.ids],
            [labels for block in blocks for labels in block.labels],
            np.concatenate([block.learn for block in blocks]),
            [labels for block in blocks for labels in block.retracted],
            Vectors.stacked([block.words for block in blocks]),
            Vectors.stacked([block.rich for block in blocks]),
            np.concatenate([block.embeddings for block in blocks]),
            np.concatenate([block.fingerprints for block in blocks]),
            np.concatenate([block.repeats for block in blocks]),
            blocks[-1].terms,
            [document for block in blocks for document in block.documents],
        )

    @classmethod
    def of_vectors(cls, words: Vectors, rich: Vectors, embeddings: Embeddings, terms: int) -> Self:
        """Build a block of unlabelled rows from vectors alone, with no text."""
        rows = len(words.starts) - 1
        none = np.zeros(rows, np.bool_)
        return cls(
            [""] * rows,
            [None] * rows,
            none,
            [None] * rows,
            words,
            rich,
            embeddings,
            np.zeros(rows, np.uint64),
            none,
            terms,
            [Document("", "")] * rows,
        )

    def part(self, start: int, stop: int) -> Self:
        if stop - start == len(self.ids):
            return self
        words = self.words.part(start, stop)
        return type(self)(
            self.ids[start:stop],
            self.labels[start:stop],
            self.learn[start:stop],
            self.retracted[start:stop],
            words,
            words if self.rich is self.words else self.rich.part(start, stop),
            self.embeddings[start:stop],
            self.fingerprints[start:stop],
            self.repeats[start:stop],
            self.terms,
            self.documents[start:stop],
        )

    def rows(self, wanted: Flags) -> Self:
        flags, words = wanted.tolist(), self.words.rows(wanted)
        return replace(
            self,
            ids=list(compress(self.ids, flags)),
            labels=list(compress(self.labels, flags)),
            learn=self.learn[wanted],
            retracted=list(compress(self.retracted, flags)),
            words=words,
            rich=words if self.rich is self.words else self.rich.rows(wanted),
            embeddings=self.embeddings[wanted],
            fingerprints=self.fingerprints[wanted],
            repeats=self.repeats[wanted],
            documents=list(compress(self.documents, flags)),
        )

    def keeping(self, kept: Flags) -> Self:
        words, rich = self.words.keeping(kept), self.rich.keeping(kept)
        return replace(self, words=words, rich=rich, terms=int(kept.sum()))

    def snapshot(self) -> Snapshot:
        """Save everything but the text, which is never saved with a model."""
        return {
            "ids": list(self.ids),
            "labels": list(self.labels),
            "retracted": list(self.retracted),
            "words": self.words._asdict(),
            "rich": self.rich._asdict(),
            "embeddings": self.embeddings,
            "fingerprints": self.fingerprints,
            "repeats": self.repeats,
            "terms": self.terms,
        }

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        return cls(
            snapshot["ids"],
            list(map(tuple, snapshot["labels"])),
            np.ones(len(snapshot["ids"]), np.bool_),
            [None if labels is None else tuple(labels) for labels in snapshot["retracted"]],
            Vectors(**snapshot["words"]),
            Vectors(**snapshot["rich"]),
            snapshot["embeddings"],
            snapshot["fingerprints"],
            snapshot["repeats"],
            snapshot["terms"],
        )

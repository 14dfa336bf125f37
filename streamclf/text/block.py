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
    documents: Sequence[Document]
    learn: Flags
    """The rows that have labels."""
    retracted: Sequence[Labels | None]
    """For a correction, the labels that the row was learned with before."""
    words: Vectors
    rich: Vectors
    """Words and subwords."""
    embeddings: Embeddings
    """It has no columns in a model without an encoder."""
    fingerprints: Hashes
    """Equal for rows with the same terms."""
    repeats: Flags
    """The rows that are near-duplicates of an earlier example."""
    terms: int
    """The size of the vocabulary: every term's number is below it."""

    def __post_init__(self) -> None:
        self.examples = self.learn.tobytes().count(1)
        """How many rows have labels."""
        self.corrects = np.zeros(len(self.retracted), np.bool_)
        """The rows that are corrections."""
        if self.retracted.count(None) < len(self.retracted):
            self.corrects[:] = [labels is not None for labels in self.retracted]

    def __len__(self) -> int:
        return len(self.documents)

    @classmethod
    def stacked(cls, blocks: Sequence[Self]) -> Self:
        return cls(
            [document for block in blocks for document in block.documents],
            np.concatenate([block.learn for block in blocks]),
            [labels for block in blocks for labels in block.retracted],
            Vectors.stacked([block.words for block in blocks]),
            Vectors.stacked([block.rich for block in blocks]),
            np.concatenate([block.embeddings for block in blocks]),
            np.concatenate([block.fingerprints for block in blocks]),
            np.concatenate([block.repeats for block in blocks]),
            blocks[-1].terms,
        )

    @classmethod
    def of_vectors(cls, words: Vectors, rich: Vectors, embeddings: Embeddings, terms: int) -> Self:
        """Unlabelled rows that no text stands behind."""
        rows = len(words.starts) - 1
        none, fingerprints = np.zeros(rows, np.bool_), np.zeros(rows, np.uint64)
        documents = [Document("", "")] * rows
        return cls(
            documents, none, [None] * rows, words, rich, embeddings, fingerprints, none, terms
        )

    def part(self, start: int, stop: int) -> Self:
        if stop - start == len(self.documents):
            return self
        words = self.words.part(start, stop)
        return type(self)(
            self.documents[start:stop],
            self.learn[start:stop],
            self.retracted[start:stop],
            words,
            words if self.rich is self.words else self.rich.part(start, stop),
            self.embeddings[start:stop],
            self.fingerprints[start:stop],
            self.repeats[start:stop],
            self.terms,
        )

    def rows(self, wanted: Flags) -> Self:
        return replace(
            self,
            documents=list(compress(self.documents, wanted)),
            learn=self.learn[wanted],
            retracted=list(compress(self.retracted, wanted)),
            words=self.words.rows(wanted),
            rich=self.rich.rows(wanted),
            embeddings=self.embeddings[wanted],
            fingerprints=self.fingerprints[wanted],
            repeats=self.repeats[wanted],
        )

    def keeping(self, kept: Flags) -> Self:
        words, rich = self.words.keeping(kept), self.rich.keeping(kept)
        return replace(self, words=words, rich=rich, terms=int(kept.sum()))

    def snapshot(self) -> Snapshot:
        """Everything but the text, which is never saved with a model."""
        return {
            "ids": [document.id for document in self.documents],
            "labels": [document.labels for document in self.documents],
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
        labelled = zip(snapshot["ids"], snapshot["labels"], strict=True)
        documents = [Document(id, "", tuple(labels)) for id, labels in labelled]
        return cls(
            documents,
            np.ones(len(documents), np.bool_),
            [None if labels is None else tuple(labels) for labels in snapshot["retracted"]],
            Vectors(**snapshot["words"]),
            Vectors(**snapshot["rich"]),
            snapshot["embeddings"],
            snapshot["fingerprints"],
            snapshot["repeats"],
            snapshot["terms"],
        )

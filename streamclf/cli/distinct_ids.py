"""Makes default ids unique across files of the same name, such as monthly exports."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from xxhash import xxh32_hexdigest

from streamclf.ports import Batch
from streamclf.records import Document, Label

if TYPE_CHECKING:
    from streamclf_connectors.corpus.source import Corpus


class DistinctIds:
    """A corpus whose default ids do not clash with those of a state's other documents.

    Where the state holds `export.csv#17` with another text, the id gets a hash of its own text:
    `export.csv#17-9f3a61c2`. So the same file, replayed again, has the same ids again.
    """

    def __init__(
        self, corpus: "Corpus", stored_texts: Callable[[Sequence[str]], Mapping[str, str]]
    ) -> None:
        self._corpus, self._stored_texts = corpus, stored_texts
        self._awaiting_labels: dict[str, str] = {}

    def batches(self) -> Iterator[Batch]:
        for batch in self._corpus.batches():
            records = [
                record
                for record in batch.records
                if isinstance(record, Document | Label) and self._corpus.is_default_id(record.id)
            ]
            stored = self._stored_texts([record.id for record in records]) if records else {}
            for record in records:
                record.id = self._id_for(record, stored)
            yield batch

    def origin(self, index: int) -> tuple[str, bytes]:
        return self._corpus.origin(index)

    def _id_for(self, record: Document | Label, stored: Mapping[str, str]) -> str:
        if record.text is None:
            return self._awaiting_labels.get(record.id, record.id)
        if stored.get(record.id, record.text) == record.text:
            return record.id
        distinct = f"{record.id}-{xxh32_hexdigest(record.text.encode())}"
        if record.labels is None:
            self._awaiting_labels[record.id] = distinct
        return distinct

"""Cuts a list of records into parts that each take the model a few milliseconds."""

from collections.abc import Iterator, Sequence

from streamclf.records import Document, Edit, Label

_CHARACTERS = 12_000
_COST_OF_A_RECORD = 300
"""In characters, besides its own."""


def slices(records: Sequence[Document | Label | Edit], scale: int = 1) -> Iterator[slice]:
    """`scale` makes the parts so many times longer."""
    start = cost = 0
    for stop, record in enumerate(records, 1):
        cost += _COST_OF_A_RECORD + (0 if isinstance(record, Edit) else len(record.text or ""))
        if cost >= scale * _CHARACTERS or stop == len(records):
            yield slice(start, stop)
            start, cost = stop, 0

"""Reordering records: shuffling, sorting by time, and delaying or dropping labels."""

import math
import random
from collections import OrderedDict
from collections.abc import Callable, Iterator

from streamclf.errors import StreamclfError
from streamclf.records import Document, Edit, Label, Rejected
from streamclf_connectors.corpus.context import Located
from streamclf_connectors.corpus.spool import Progress, Spool


def shuffled(located: Iterator[Located], seed: int, progress: Progress) -> Iterator[Located]:
    """Shuffle. A document's labels and edits stay right behind it, and other edits come last."""
    draw = random.Random(seed).random
    places: dict[str, float] = {}

    def place(record: Document | Label | Edit) -> float:
        if isinstance(record, Edit) and len(record.ids) != 1:
            return math.inf
        if isinstance(record, Document) or record.id not in places:
            places[record.id] = draw()
        return places[record.id]

    return _sorted(located, place, progress)


def by_time(located: Iterator[Located], progress: Progress) -> Iterator[Located]:
    """Sort by time. A record without a time stays behind the previous record."""
    latest = -math.inf

    def place(record: Document | Label | Edit) -> float:
        nonlocal latest
        if not isinstance(record, Edit) and record.time is not None:
            latest = record.time
        return latest

    for item in _sorted(located, place, progress):
        if latest == -math.inf and not isinstance(item[0], Rejected):
            raise StreamclfError("No document has a time to sort by. Name it with --time-field.")
        yield item


def _sorted(
    located: Iterator[Located],
    place: Callable[[Document | Label | Edit], float],
    progress: Progress,
) -> Iterator[Located]:
    spool, places = (
        Spool(tuple[Document | None, Label | None, Edit | None, str, bytes], progress),
        [],
    )
    for record, origin, raw in located:
        if isinstance(record, Rejected):
            yield record, origin, raw
            continue
        document = record if isinstance(record, Document) else None
        label = record if isinstance(record, Label) else None
        spool.add((document, label, record if isinstance(record, Edit) else None, origin, raw))
        places.append(place(record))
    order = sorted(range(len(places)), key=places.__getitem__)
    for document, label, edit, origin, raw in spool.drain(order):
        if found := document or label or edit:
            yield found, origin, raw


def thinned(located: Iterator[Located], fraction: float) -> Iterator[Located]:
    """Keep only this share of the labels, and the same labels on every run."""
    draw = random.Random(0).random
    for item in located:
        record = item[0]
        if isinstance(record, Rejected | Edit) or record.labels is None or draw() < fraction:
            yield item
        elif isinstance(record, Document):
            record.labels = None
            yield item


def delayed(located: Iterator[Located], delay: int) -> Iterator[Located]:
    """Make each document's label a separate record, `delay` documents further on."""
    waiting: OrderedDict[str, tuple[int, Located]] = OrderedDict()
    count = 0
    for record, origin, raw in located:
        # Any later, and the label would land on the id's next document, or undo its correction.
        if not isinstance(record, Rejected) and record.id in waiting:
            yield waiting.pop(record.id)[1]
        if isinstance(record, Document):
            count += 1
            if record.labels is not None:
                label = Label(record.id, record.labels, labelled_by=record.labelled_by)
                waiting[record.id] = count + delay, (label, origin, b"")
                record.labels = None
        yield record, origin, raw
        while waiting and next(iter(waiting.values()))[0] <= count:
            yield waiting.popitem(last=False)[1][1]
    yield from (item for _, item in waiting.values())

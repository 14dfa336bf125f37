"""Reordering records: shuffling, sorting by time, and delaying or dropping labels."""

import math
import random
from collections import OrderedDict
from collections.abc import Callable, Iterator

from streamclf.errors import StreamclfError
from streamclf.records import Document, Label, Rejected
from streamclf_connectors.corpus.context import Located
from streamclf_connectors.corpus.spool import Progress, Spool


def shuffled(located: Iterator[Located], seed: int, progress: Progress) -> Iterator[Located]:
    """A label line stays right behind its document."""
    draw = random.Random(seed).random
    places: dict[str, float] = {}

    def place(record: Document | Label) -> float:
        if isinstance(record, Document) or record.id not in places:
            places[record.id] = draw()
        return places[record.id]

    return _sorted(located, place, progress)


def by_time(located: Iterator[Located], progress: Progress) -> Iterator[Located]:
    """A record without a time stays behind the one before it."""
    latest = -math.inf

    def place(record: Document | Label) -> float:
        nonlocal latest
        latest = latest if record.time is None else record.time
        return latest

    for item in _sorted(located, place, progress):
        if latest == -math.inf and not isinstance(item[0], Rejected):
            raise StreamclfError("No document has a time to sort by. Name it with --time-field.")
        yield item


def _sorted(
    located: Iterator[Located], place: Callable[[Document | Label], float], progress: Progress
) -> Iterator[Located]:
    spool, places = Spool(tuple[Document | None, Label | None, str, bytes], progress), []
    for record, origin, raw in located:
        if isinstance(record, Rejected):
            yield record, origin, raw
            continue
        document, label = (None, record) if isinstance(record, Label) else (record, None)
        spool.add((document, label, origin, raw))
        places.append(place(record))
    order = sorted(range(len(places)), key=places.__getitem__)
    for document, label, origin, raw in spool.drain(order):
        if found := document or label:
            yield found, origin, raw


def thinned(located: Iterator[Located], fraction: float) -> Iterator[Located]:
    """Only this share of the labels is kept: the same ones on every run."""
    draw = random.Random(0).random
    for item in located:
        record = item[0]
        if isinstance(record, Rejected) or record.labels is None or draw() < fraction:
            yield item
        elif isinstance(record, Document):
            record.labels = None
            yield item


def delayed(located: Iterator[Located], delay: int) -> Iterator[Located]:
    """Each document's label becomes a record of its own, `delay` documents further on."""
    waiting: OrderedDict[str, tuple[int, Located]] = OrderedDict()
    count = 0
    for record, origin, raw in located:
        # Any later, and the label would land on the id's next document, or undo its correction.
        if not isinstance(record, Rejected) and record.id in waiting:
            yield waiting.pop(record.id)[1]
        if isinstance(record, Document):
            count += 1
            if record.labels is not None:
                waiting[record.id] = count + delay, (Label(record.id, record.labels), origin, b"")
                record.labels = None
        yield record, origin, raw
        while waiting and next(iter(waiting.values()))[0] <= count:
            yield waiting.popitem(last=False)[1][1]
    yield from (item for _, item in waiting.values())

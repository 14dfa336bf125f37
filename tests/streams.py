"""Sources, a sink and a small stream, for tests that drive the pipeline."""

import random

from streamclf.pipeline import Pipeline
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Label
from streamclf.settings import ModelSettings, PipelineSettings
from streamclf.state import State

SMALL = ModelSettings(learners=("perceptron", "naive-bayes"))


class CrashError(Exception):
    pass


class Script:
    """Gives (time, record) pairs in batches, and keeps a journal as a broker would.

    It is its own sink. A record of None is an idle moment: the source vouches for its time.
    While it is `patient`, each live batch waits until the rebuild under way is ready.
    """

    def __init__(self, timed, size=50):
        self.timed, self.size = list(timed), size
        self.journal, self.predictions, self.rejected, self.reports = [], [], [], []
        self.resume, self.crash_in, self.crash_after_publishing = 0, None, False
        self.rebuilds, self.state, self.patient = {}, None, True
        self.watch = None
        """Is given the state before each live batch."""

    def batches(self):
        start = self.resume
        for stop in [stop for stop in self.journal if stop > start]:
            yield self._batch(start, stop, published=True)
            start = stop
        while start < len(self.timed):
            stop = min(start + self.size, len(self.timed))
            stop = next((at + 1 for at in range(start, stop) if self.timed[at][1] is None), stop)
            if self.watch:
                self.watch(self.state)
            if self.patient and self.state:
                self.state.task.rebuilder.is_ready(600)
            yield self._batch(start, stop, published=False)
            start = stop

    def origin(self, index):
        return f"line {self._places[index]}", b"raw"

    def publish(self, batch, output):
        if self.crash_in is not None:
            self.crash_in -= 1
        if self.crash_in == 0 and not self.crash_after_publishing:
            raise CrashError
        self.journal.append(int(batch.position))
        self.rebuilds[int(batch.position)] = output.rebuild
        self.predictions += output.predictions
        self.rejected += output.rejected
        self.reports += output.reports
        if self.crash_in == 0:
            raise CrashError

    def run(self, directory=None, rules=None, settings=SMALL, **options):
        """One life of a process. Returns the figures, and leaves the model in `self.model`."""
        with State(directory, settings, **{"service": True, **options}) as state:
            self.resume, self.state = int(state.position or 0), state
            figures = Pipeline(state, rules or PipelineSettings()).run(self, self)
            self.model, self.state = state.task.model, None
            return figures

    def _batch(self, start, stop, published):
        self._places = [at for at in range(start, stop) if self.timed[at][1] is not None]
        arrivals = [self.timed[at][0] for at in self._places]
        records = [self.timed[at][1] for at in self._places]
        time, last = self.timed[stop - 1]
        batch = Batch(records, arrivals, time if last is None else NO_TIME, b"%d" % stop, published)
        batch.rebuild = self.rebuilds.get(stop) if published else None
        return batch


def ticking(records, start=1):
    """One record a second."""
    return list(enumerate(records, start))


def tickets(count, seed=0, prefix="t", classes=("billing", "refund", "login")):
    """Synthetic labelled documents that can be learned, though not perfectly."""
    rng = random.Random(seed)
    documents = []
    for number in range(count):
        label = rng.choice(classes)
        topics = [label if rng.random() < 0.6 else rng.choice(classes) for _ in range(5)]
        text = " ".join(f"{topic}{rng.randrange(12)}" for topic in topics)
        documents.append(Document(f"{prefix}{number}", text, (label,)))
    return documents


def with_late_labels(documents, delay):
    records = []
    for place in range(len(documents) + delay):
        if place < len(documents):
            each = documents[place]
            records.append(Document(each.id, each.text, metadata=each.metadata))
        if 0 <= place - delay < len(documents):
            records.append(Label(documents[place - delay].id, documents[place - delay].labels))
    return records


def files_of(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def waiting_in(ledger):
    """The committed documents that have no label, oldest first."""
    rows = ledger.store.queue(False, ledger.cursors.first_waiting)
    return ledger.store.numbered([row.sequence for row in rows if row.document is not None])

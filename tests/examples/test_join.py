import copy
import math
import re
import tempfile
from collections import Counter
from itertools import accumulate
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamclf.examples import ledger, store
from streamclf.examples.catalogue import ClassLimit
from streamclf.examples.entries import EARLY, WAITING, Served
from streamclf.examples.host import Host
from streamclf.examples.join import Join
from streamclf.examples.ledger import Ledger, LedgerState, Limits
from streamclf.examples.store import Store
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Label
from streamclf.settings import LabelSettings, PipelineSettings
from tests.examples.naive_join import MARKED, NaiveJoin, answer_to

CHARGE = 10**6

ids = st.sampled_from("12345")
texts = st.sampled_from(["x", "y", "", MARKED])
labels = st.sampled_from([("a",), ("b",), ("a", "d"), ()])
fields = st.sampled_from([(), (), (), (("sender", "me"),)])
records = st.one_of(
    st.builds(Document, ids, texts, fields=fields),
    st.builds(Document, ids, texts, labels, fields),
    st.builds(Label, ids, labels),
    st.builds(Label, ids, labels, st.none() | texts),
    st.none(),
)
gaps = st.sampled_from([0, 0, 0, 1, 1, 2, 5, 30, -1])
cuts = st.sampled_from(["", "", "", "batch", "restart"])


@pytest.fixture(scope="module", autouse=True)
def _small_scale():
    """Bring every boundary within reach of a few records, and make the size cap count entries."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledger, "ALLOWANCE", CHARGE)
        patch.setattr(store, "_ROWS_AT_ONCE", 2)
        patch.setattr(ledger, "_MOST_IN_MEMORY", 200)
        yield


def served_for(text):
    return Served(answer_to(text), confident=text != MARKED)


class RealJoin:
    """Drives the join as the pipeline does, and notes the same things as the naive one."""

    def __init__(self, directory, retention, patience, most_classes, most_entries=math.inf):
        self.directory, self.limits = directory, Limits(retention, (most_entries + 0.5) * CHARGE)
        self.rules = PipelineSettings(LabelSettings(retention, assume_correct_after=patience))
        self.room = ClassLimit({}, most_classes)
        self.story, self.refused, self.events = [], [], Counter()
        self.open(LedgerState())

    def open(self, saved):
        self.ledger = Ledger(Store(self.directory / "examples.db"), saved)
        self.ledger.limits = self.limits

    def restart(self):
        saved = copy.deepcopy(self.ledger.state)
        saved.cursors.first_unlearned = saved.cursors.first_example
        self.ledger.store.erase(saved.garbage(), saved.cursors.end)
        self.ledger.store.close()
        self.open(saved)

    def refuse(self, index, reason, cause):
        labels, id = re.match(r"The label (.*) of '(.*)' would", cause).groups()
        return id, tuple(re.findall(r"\w", labels))

    def take(self, timed, clock):
        batch = Batch([record for _, record in timed], [time for time, _ in timed], clock)
        join = Join(self.ledger, self.rules, Host(lambda: self.room, self.refuse))
        for step in join.steps(batch):
            served = {row: served_for(step.rows[row].text) for row in step.waiting}
            self.note(step, served)
            expired = self.ledger.commit(served)
            self.events.update(expired_documents=expired[WAITING], expired_labels=expired[EARLY])

    def note(self, step, served):
        for row, document in enumerate(step.rows):
            if row in step.answered:
                self.story.append(("answer", document.id, document.text, document.fields))
            if document.labels is not None:
                how = row in step.scored, step.corrections.get(row)
                self.story.append(
                    ("learn", document.id, document.text, document.fields, document.labels, *how)
                )
            if row in step.served_earlier:
                earlier = step.served_earlier[row]
                earlier = served[earlier] if isinstance(earlier, int) else earlier
                assert earlier.chosen == answer_to(document.text)
        self.refused += step.rejected
        self.events.update(step.events)

    def counts(self):
        return self.ledger.cursors.counts[WAITING], self.ledger.cursors.counts[EARLY]


def joined(stream, *limits):
    """The real join of (time, record, cut) triples. A record of None is an idle moment."""
    with tempfile.TemporaryDirectory() as directory:
        real, timed = RealJoin(Path(directory), *limits), []
        for time, record, cut in stream:
            if record is not None:
                timed.append((time, record))
            if cut or record is None:
                real.take(timed, time if record is None else NO_TIME)
                timed = []
            if cut == "restart":
                real.restart()
        real.take(timed, NO_TIME)
        real.ledger.store.close()
    return real


streams = st.lists(st.tuples(gaps, records, cuts), min_size=15, max_size=50)
limits = st.tuples(
    st.sampled_from([4, 10, 1000]), st.sampled_from([None, 1, 3]), st.sampled_from([2, 10])
)


@settings(max_examples=250)
@given(streams, limits)
def test_the_join_equals_a_naive_one_wherever_batches_and_restarts_fall(stream, limits):
    naive, time, vouched = NaiveJoin(*limits), 100, [(100, None, "")]
    naive.take(time, None)
    for gap, record, cut in stream:
        time += gap
        naive.take(time, record)
        vouched += [(time, None, "")] * (gap != 0) + [(time, record, cut)]
    real = joined(vouched, *limits)

    assert (real.story, real.refused, real.events) == (naive.story, naive.refused, naive.events)
    known = naive.known.values()
    documents = sum(each.labels is None for each in known)
    assert real.counts() == (documents, sum(each.text is None for each in known))


@settings(max_examples=200)
@given(streams, limits, st.sampled_from([1, 4, 9, 100]), st.randoms(use_true_random=False))
def test_batches_and_restarts_change_nothing_under_stray_times_and_the_size_cap(
    stream, limits, most_entries, rng
):
    times = accumulate((gap for gap, _, _ in stream), initial=100)
    timed = [
        (time if record is None else rng.choice([time] * 8 + [NO_TIME, 1e9]), record, cut)
        for time, (_, record, cut) in zip(times, stream, strict=False)
    ]
    cut = joined(timed, *limits, most_entries)
    singly = joined([(time, record, "batch") for time, record, _ in timed], *limits, most_entries)

    assert (cut.story, cut.events, cut.counts()) == (singly.story, singly.events, singly.counts())
    assert min(cut.ledger.cursors.counts) >= 0

import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamclf.errors import StateError
from streamclf.examples import spool
from streamclf.examples.catalogue import ClassLimit
from streamclf.examples.entries import Entry, Labelling, Served
from streamclf.examples.host import Host
from streamclf.examples.join import Join
from streamclf.examples.ledger import Ledger, LedgerState, Limits
from streamclf.examples.store import NEVER, Store
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Edit, Label
from streamclf.settings import PipelineSettings
from tests.streams import waiting_in

ids = st.integers(0, 60).map(str)
labels = st.sampled_from([("a",), ("b",), ("a", "c"), ()])
examples = st.builds(
    Document,
    ids,
    st.sampled_from(["x", "é", ""]),
    labels,
    st.sampled_from([(), (("amount", 2.0), ("sender", "me"))]),
    st.sampled_from([None, 7.0]),
    st.sampled_from([None, "ana"]),
)
few_ids = st.integers(0, 4).map(str)
others = (
    st.builds(Label, few_ids | ids, labels)
    | st.builds(Document, few_ids | ids, st.sampled_from("xy"))
    | st.builds(Edit, st.sampled_from(["undo", "forget"]), st.tuples(few_ids), yes=st.just(True))
)
batches = st.lists(
    st.tuples(
        st.lists(examples, max_size=5) | st.lists(examples | others, max_size=5),
        st.sampled_from([None, 0, 1, 50]),
    ),
    max_size=8,
)


class Unspooled(Store):
    is_temporary = False


def joined(store, batches, limits, rebuilds):
    """Every step, and then what is stored."""
    ledger, room, steps, now = Ledger(store(None), LedgerState()), ClassLimit({}, 9), [], 100.0
    ledger.limits, host = limits, Host(lambda: room, None, rebuilds, default_time=5.0)
    for records, gap in batches:
        times = [NO_TIME if gap is None else (now := now + gap) for _ in records]
        for step in Join(ledger, PipelineSettings(), host).steps(Batch(records, times)):
            rows = [(row.id, row.text, row.labels, row.fields) for row in step.rows]
            steps.append((rows, step.answered, step.indices, step.scored, step.labellers))
            ledger.commit(dict.fromkeys(step.waiting, Served()))
            ledger.schedule.due &= not step.rebuild
    stored = [*ledger.store.in_parts(ledger.store.examples_added(0, NEVER)), waiting_in(ledger)]
    stored += [ledger.store.with_id(str(id)) for id in range(61)]
    ledger.close()
    return steps, stored, ledger.state


@settings(max_examples=300)
@given(
    batches,
    st.sampled_from([Limits(), Limits(20), Limits(max_examples=2000), Limits(20, 3000, 3000)]),
    st.sampled_from(["beside", "between"]),
    st.sampled_from(["_IN_MEMORY", "_MOST_WAITING", "_MOST_IDS"]),
    st.sampled_from([3, 700]),
)
def test_the_spool_does_not_change_what_is_stored(batches, limits, rebuilds, bound, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, bound, most)
        found = joined(Store, batches, limits, rebuilds)
    assert found == joined(Unspooled, batches, limits, rebuilds)


def store_example(ledger, id, text):
    ledger.look_up([id])
    ledger.put(Entry(id, text, history=(Labelling(("a",), None, 0.0, ledger.cursors.end),)))
    ledger.commit({})


def test_examples_come_back_from_memory_and_from_the_file_in_their_order(monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 1000)
    ledger = Ledger(Store(None), LedgerState())
    documents = [Document(str(size), "é" * size, ("a",)) for size in (1, 2000, 2, 3)]
    for document in documents:
        store_example(ledger, document.id, document.text)
    [stored] = ledger.store.in_parts(ledger.examples())
    assert [Document(each.id, each.text, each.labels) for each in stored] == documents
    ledger.close()


def test_only_a_large_replay_needs_a_temporary_directory_and_its_lack_is_named(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/dev/null/missing")
    ledger = Ledger(Store(None), LedgerState())
    store_example(ledger, "small", "x")
    with pytest.raises(StateError, match="temporary directory: Not a directory"):
        store_example(ledger, "large", "x" * 20_000_000)
    ledger.close()

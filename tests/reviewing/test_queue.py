import pytest
from msgspec.structs import replace

from benchmarks.review_order import errors_after
from streamclf.pipeline import Pipeline
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Edit, Label
from streamclf.reviewing.queue import LEASE_SECONDS, ReviewQueue
from streamclf.settings import ModelSettings, PipelineSettings
from streamclf.state import State
from streamclf_connectors.synthetic import tickets
from tests.corpus_streams import train_and_test

TICKETS = list(tickets(3000))[:1200]
TAUGHT, WAITING = TICKETS[:200], [replace(each, labels=None) for each in TICKETS[200:]]


class Service:
    """A state, a queue, and a clock that stands still."""

    def __init__(self, state):
        self.state, self.now = state, 0.0
        self.queue = ReviewQueue(lambda: self.now)

    def apply(self, *records):
        batch = Batch(records, [NO_TIME] * len(records))
        Pipeline(self.state, PipelineSettings()).process([batch], self)

    def publish(self, batch, output):
        pass

    def next(self, who="ana", name="waiting"):
        ranking = self.queue.lists[name]
        ranking.scan(self.state, ranking.due(self.state))
        return self.queue.next(self.state, who, who, name)

    def skim(self, count, name="waiting"):
        found = []
        while len(found) < count and (entry := self.next(name=name)):
            self.queue.skip("ana", "ana", entry.id)
            found.append(entry)
        return found

    def chances(self, entries):
        return self.state.model.probabilities([Document(each.id, each.text) for each in entries])


@pytest.fixture
def service():
    with State(None, ModelSettings(), service=True) as state:
        yield Service(state)


def margin(chances):
    *_, second, first = sorted(chances.values())
    return first - second


def test_the_audit_sample_and_the_smallest_margins_come_first_mixed_across_classes(service):
    service.apply(*TAUGHT, *WAITING)
    served = service.skim(40)
    audited = service.state.gate.audited([each.id for each in served])
    assert audited[::4].all()
    chances = service.chances(served)
    fifth = sorted(map(margin, service.chances(WAITING)))[len(WAITING) // 5]
    assert all(margin(each) < fifth for at, each in enumerate(chances) if at % 4)
    likeliest = [max(each, key=each.get) for each in chances]
    assert all(len(set(likeliest[at : at + 5])) >= 3 for at in range(36))


def test_every_document_is_served_once_however_late_it_comes(service):
    service.apply(*TAUGHT, *WAITING[:150], Label("its document has not come", ("billing",)))
    first = service.skim(100)
    service.apply(*WAITING[150:200])
    served = [each.id for each in first + service.skim(1000)]
    assert sorted(served) == sorted(each.id for each in WAITING[:200])


def test_a_lease_keeps_a_document_from_others_until_it_runs_out(service):
    service.apply(*TAUGHT, WAITING[0])
    assert service.next("ana").id == service.next("ana").id == WAITING[0].id
    service.now += LEASE_SECONDS - 1
    assert service.next("bo") is None
    service.now += 2
    assert service.next("bo").id == WAITING[0].id
    assert service.next("ana") is None
    assert not service.queue.hold("ana", WAITING[0].id)


def test_a_document_is_not_served_while_its_label_is_on_its_way_but_is_after_an_undo(service):
    service.apply(*TAUGHT, WAITING[0])
    service.queue.answered("ana", entry := service.next("ana"))
    assert service.next("bo") is None
    service.apply(Label(entry.id, ("billing",)), Edit("undo", (entry.id,)))
    assert service.next("bo").id == entry.id


def test_a_document_that_is_labelled_elsewhere_or_forgotten_is_not_served(service):
    service.apply(*TAUGHT, *WAITING[:3])
    held = service.next()
    labelled, left = (each.id for each in WAITING[:3] if each.id != held.id)
    service.apply(Label(labelled, ("billing",)), Edit("forget", (held.id,)))
    assert [each.id for each in service.skim(3)] == [left]


def test_wrong_labels_are_doubted_until_a_second_person_confirms_them(service):
    texts = ["my parcel is late since Monday", "I cannot sign in", "the app crashes at checkout"]
    wrong = [Document(text, text, ("billing",)) for text in texts]
    service.apply(*TICKETS[:300], *wrong, *TICKETS[300:600])
    service.apply(Label(texts[0], ("billing",), labelled_by="bo"))
    doubted = {each.id for each in service.skim(600, "doubted")}
    assert doubted & set(texts) == set(texts[1:])
    assert len(doubted) < 60


def test_2000_labels_in_this_order_leave_12_percent_fewer_errors_than_at_random(corpora):
    pool, test = train_and_test(corpora, "banking77")
    at_random, ranked = (errors_after(pool, test, 2000, order, seed=0) for order in (False, True))
    print(f"{at_random:.2%} at random, {ranked:.2%} in order")
    assert ranked <= 0.88 * at_random

import pytest
from msgspec.structs import replace

from benchmarks.review_order import errors_after
from streamclf.records import Document, Edit, Label
from streamclf.reviewing.documents import reason_to_ask, review_reason
from streamclf.reviewing.queue import LEASE_SECONDS
from streamclf.rules import Rule
from streamclf.settings import PipelineSettings, ReviewSettings
from streamclf_connectors.synthetic import tickets
from tests.corpus_streams import train_and_test
from tests.streams import waiting_in

TICKETS = list(tickets(3000))[:1200]
TAUGHT, WAITING = TICKETS[:200], [replace(each, labels=None) for each in TICKETS[200:]]


def margin(chances):
    *_, second, first = sorted(chances.values())
    return first - second


def is_evidence(entry):
    return review_reason(entry) in ("audit", "check")


def test_the_newest_checks_take_turns_with_the_smallest_margins_mixed_across_classes(service):
    grown = [replace(each, id=f"earlier-{each.id}") for each in list(tickets(3000, seed=1))[:800]]
    service.apply(*grown, *TAUGHT, *WAITING)
    stored = waiting_in(service.task.ledger)[: len(WAITING)]
    checks = [each.id for each in reversed(stored) if is_evidence(each)][:10]
    served = service.skim(2 * len(checks))
    assert len(checks) == 10
    assert [each.id for each in served[::2]] == checks
    chances = service.chances(served[1::2])
    fifth = sorted(map(margin, service.chances(WAITING)))[len(WAITING) // 5]
    assert all(margin(each) < fifth for each in chances)
    assert len({max(each, key=each.get) for each in chances[:5]}) >= 3


def test_a_new_check_is_served_at_once_however_many_documents_wait(service):
    service.apply(
        *TAUGHT, *(replace(each, id=f"{n}-{each.id}") for n in range(6) for each in WAITING)
    )
    service.skim(2)
    service.apply(*WAITING[:300])
    stored = [service.task.ledger.get(each.id) for each in WAITING[:300]]
    assert service.next().id == [each.id for each in stored if is_evidence(each)][-1]


def test_marked_documents_come_before_those_that_need_no_review(service):
    service.apply(*TAUGHT, *WAITING[:150])
    marked = [review_reason(each) is not None for each in service.skim(150)]
    assert marked == sorted(marked, reverse=True)
    assert 0 < sum(marked) < 150


def test_a_learner_that_stores_no_answers_serves_the_audit_sample_first(service):
    service.rules = replace(service.rules, learn_only=True)
    service.apply(*TAUGHT, *WAITING)
    audited = service.task.gate.audited([each.id for each in service.skim(10)])
    assert audited.tolist() == [True, False] * 5


@pytest.mark.parametrize("learn_only", [False, True])
def test_a_confident_answer_that_a_rule_marks_does_not_wait_behind_the_doubtful(
    service, learn_only
):
    review = ReviewSettings(rules=(Rule("gold", "gold", "tier", review=True),))
    service.rules = PipelineSettings(review=review, learn_only=learn_only)
    ruled = Document("ruled", TAUGHT[0].text, metadata=(("tier", "gold"),))
    service.apply(*TAUGHT, ruled, *WAITING[:100])
    assert ("ruled", "rule") in [(it.id, reason_to_ask(service.task, it)) for it in service.skim(3)]


def test_after_a_split_the_old_examples_come_in_turn_with_the_least_clear_first(service):
    service.apply(*TAUGHT, *WAITING)
    old = [each for each in TAUGHT if each.labels == ("billing",)]
    service.apply(Edit("split", name="billing", parts=("east", "west")))
    service.apply(*(Label(each.id, (("east", "west")[at % 2],)) for at, each in enumerate(old[:6])))
    retired = [each for each in service.skim(12) if review_reason(each) == "retired"]

    def margins(documents):
        chances = service.chances(documents)
        return [abs(p["east"] - p["west"]) / (p["east"] + p["west"]) for p in chances]

    assert len(retired) >= 4
    assert sum(margins(retired)) / len(retired) < sum(margins(old[6:])) / len(old[6:]) / 2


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
    at_random, ranked = (errors_after(pool, test, 2000, order, 0) for order in ("random", "page"))
    print(f"{at_random:.2%} at random, {ranked:.2%} in order")
    assert ranked <= 0.88 * at_random

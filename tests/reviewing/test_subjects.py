from msgspec.structs import replace

from benchmarks.discover import new_subjects
from streamclf.records import Edit, Label, Shown, without_labels
from streamclf.reviewing.subjects import unclassed
from tests.corpus_streams import documents
from tests.subjects import SUBJECTS, messages_on, subject_of

KNOWN = SUBJECTS[:3]


def found_in(service):
    found = unclassed(lambda job: job(service.task))
    return [{subject_of(found.ids[row]) for row in each.members} for each in found.groups], found


def test_with_no_examples_every_waiting_document_is_grouped_and_no_subject_is_new(service):
    service.apply(*without_labels(messages_on(SUBJECTS, 20)))
    _, found = found_in(service)
    assert sum(len(each.members) for each in found.groups) == 80
    assert not found.new


def test_only_a_subject_that_was_never_taught_is_grouped_until_it_is_erased(service):
    service.apply(*messages_on(KNOWN, 100), *without_labels(messages_on(KNOWN, 40, seed=1)))
    assert found_in(service)[0] == []
    service.apply(*without_labels(recipes := messages_on(["recipe"], 40)))
    subjects, found = found_in(service)
    assert set().union(*subjects) == {"recipe"}
    assert found.groups[0].name in found.new
    service.apply(Edit("forget", tuple(each.id for each in recipes)))
    assert found_in(service)[0] == []


def test_labels_given_in_a_group_are_learned_but_judge_no_answer(service):
    waiting = messages_on(KNOWN, 20, seed=1)
    service.apply(*messages_on(KNOWN, 30), *without_labels(waiting))
    task = service.task

    def evidence_and_examples_after(batch, in_group):
        versions = [task.ledger.store.newest(each.id).document for each in batch]
        service.apply(
            *(
                Label(each.id, each.labels, labelled_by="ana", shown=Shown(version, None, in_group))
                for each, version in zip(batch, versions, strict=True)
            )
        )
        return replace(task.gate.state()), task.evaluation.labelled, task.model.version

    gate, labelled, _ = evidence_and_examples_after([], True)
    assert evidence_and_examples_after(waiting[:30], True) == (gate, labelled, 120)
    assert all(task.ledger.store.newest(each.id).only_learned for each in waiting[:30])
    later, *counts = evidence_and_examples_after(waiting[30:], False)
    assert later != gate
    assert counts == [labelled + 30, 150]


def test_half_of_the_withheld_intents_are_offered_and_a_steady_stream_has_no_new_subject(corpora):
    offered, new, new_when_steady = new_subjects(documents(corpora, "clinc150"), 6000, seed=0)
    assert offered >= 8
    assert new > 0 == new_when_steady

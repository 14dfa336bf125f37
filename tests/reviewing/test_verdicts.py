"""A label that is conditional on what its reviewer saw, and what the page is told of it."""

import random

from msgspec.structs import replace

from streamclf.records import Document, Edit, Label, Shown
from streamclf.reviewing.documents import live_entry
from streamclf.reviewing.verdicts import outcome_of
from streamclf.settings import LabelSettings


def shown_now(service, id):
    entry = live_entry(service.task, id)
    return Shown(entry.document, entry.labels)


def test_a_label_is_dropped_if_the_text_or_the_label_has_changed_since_it_was_shown(service):
    ids = ["same", "labelled", "agreed", "rewritten", "erased", "corrected"]
    service.apply(*(Document(id, f"the text of {id}") for id in ids), Label("corrected", ("a",)))
    labels = [Label(id, ("mine",), labelled_by="ana", shown=shown_now(service, id)) for id in ids]
    service.apply(
        Label("labelled", ("other",)),
        Label("agreed", ("mine",), labelled_by="bo"),
        Document("rewritten", "another text"),
        Edit("forget", ("erased",)),
        Label("corrected", ("other",)),
        *labels,
    )
    service.apply(Document("erased", "it comes again, and finds no early label"))
    histories = {id: live_entry(service.task, id).history for id in ids}
    assert [id for id in ids if any(each.by == "ana" for each in histories[id])] == [
        "same",
        "agreed",
    ]


def test_the_outcome_that_is_foretold_is_what_the_loop_then_does(service):
    service.rules = replace(service.rules, labels=LabelSettings(automatic_labellers=("bot",)))
    rng, seen = random.Random(0), set()

    def label(id, time, shown=None):
        by = rng.choice(["ana", "bo", "bot"])
        return Label(id, (rng.choice("ab"),), time=time, labelled_by=by, shown=shown)

    for id in map(str, range(120)):
        service.apply(Document(id, "a text"), *(label(id, 1) for _ in range(rng.randrange(3))))
        own = label(id, 10, shown_now(service, id))
        meanwhile = [label(id, 2), label(id, 2), Document(id, "another"), Edit("undo", (id,))]
        service.apply(*rng.sample(meanwhile, rng.randrange(3)))
        before = live_entry(service.task, id)
        foretold = outcome_of(service.task, before, own, shown_at=5, new_classes=["a", "b"]).status
        service.apply(own)
        after = live_entry(service.task, id)
        assert (after.history != before.history) == (foretold == "sent")
        told = outcome_of(service.task, after, own, shown_at=5, new_classes=["a", "b"]).status
        assert told == ("saved" if foretold == "sent" else foretold)
        seen.add(told)
    assert seen == {"saved", "unchanged", "conflict", "outranked", "gone"}

"""The envelopes that a source gives come back once, and are charged only while they are kept."""

import pytest

from streamclf.pipeline import Pipeline
from streamclf.ports import NO_TIME, Batch
from streamclf.records import Document, Label
from streamclf.settings import LabelSettings, ModelSettings, PipelineSettings
from streamclf.state import State
from streamclf_connectors.synthetic import tickets


class Outputs:
    def __init__(self):
        self.predictions, self.reviewed = [], []

    def publish(self, batch, output):
        self.predictions += output.predictions
        self.reviewed += output.reviewed


def run(records, size, envelope_of, rules=None):
    """The outputs, and the bytes that are charged for the entries at the end."""
    parts = [records[at : at + size] for at in range(0, len(records), size)]
    batches = [
        Batch(part, [NO_TIME] * len(part), envelopes=list(map(envelope_of, part))) for part in parts
    ]
    with State(None, ModelSettings()) as state:
        Pipeline(state, rules or PipelineSettings()).process(batches, outputs := Outputs())
        return outputs, sum(state.task.ledger.cursors.sizes)


@pytest.mark.parametrize("size", [7, 5000])
def test_each_marked_document_comes_back_at_its_label_and_no_other_is_charged(size):
    records, truth = [], {}
    for number, each in enumerate(tickets(900, 0)):
        document, label = Document(each.id, each.text), Label(each.id, each.labels)
        ways = [[document, label], [label, document], [each], [document]]
        records += ways[number % 4]
        if number % 4 < 3:
            truth[each.id] = each.labels[0]
    outputs, charged = run(records, size, lambda record: record.id.encode())

    marked = [each.id for each in outputs.predictions if each.review]
    assert 0 < len(marked) < 800
    found = [(each.answer.id, each.answer.label, each.envelope) for each in outputs.reviewed]
    assert found == [(id, truth[id], id.encode()) for id in marked if id in truth]
    without, plain = run(records, size, lambda _: b"")
    assert not without.reviewed
    assert charged - plain == sum(len(id) for id in marked if id not in truth)


def test_envelopes_count_towards_the_cap_on_waiting_documents():
    ids = list(map(str, range(30)))
    records = [*(Document(id, "short") for id in ids), *(Label(id, ("a",)) for id in ids)]
    rules = PipelineSettings(LabelSettings(max_waiting=1))
    outputs, _ = run(records, 60, lambda _: bytes(100_000), rules)
    assert [each.answer.id for each in outputs.reviewed] == ids[-10:]

import pytest

from streamclf import KeptExamples
from streamclf.records import Document, Edit, Label
from streamclf.settings import LabelSettings, PipelineSettings
from tests.streams import Script, ticking

RULES = PipelineSettings(LabelSettings(automatic_labellers=("bot-*",)))
BARE = Document("1", "text")


def label(name, by):
    return Label("1", (name,), labelled_by=by)


def carrying(name, by):
    return Document("1", "text", (name,), labelled_by=by)


@pytest.mark.parametrize(
    ("records", "final"),
    [
        ([BARE, label("a", "ann"), label("b", "bot-1")], "a"),
        ([BARE, label("a", None), label("b", "bot-1")], "a"),
        ([BARE, label("a", "ann"), carrying("b", "bot-1")], "a"),
        ([label("a", "ann"), label("b", "bot-1"), BARE], "a"),
        ([label("b", "bot-1"), carrying("a", "ann")], "a"),
        ([BARE, label("a", "bot-1"), label("a", "ann"), label("b", "bot-1")], "a"),
        ([BARE, label("a", "bot-1"), label("a", "ann"), Edit("undo", by="bot-1")], "a"),
        ([BARE, label("a", "ann"), Edit("undo", ("1",), yes=True, sent_by="bot-1")], "a"),
        ([BARE, label("a", "bot-1"), label("b", "ann")], "b"),
        ([BARE, label("a", "bot-1"), label("b", "bot-2")], "b"),
    ],
)
def test_an_automatic_label_never_overrides_a_persons(tmp_path, records, final):
    Script(ticking(records)).run(tmp_path, RULES, service=False)
    assert [each["label"] for each in KeptExamples(tmp_path)] == [final]

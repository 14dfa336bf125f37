"""What expires, and what does not, when the records' times are untidy."""

import pytest
from msgspec.structs import replace

from streamclf.ports import NO_TIME
from streamclf.records import Document, Label
from streamclf.settings import LabelSettings, PipelineSettings
from tests.streams import Script, tickets, with_late_labels

HOUR, DAY = 3600, 86_400
START, YEAR_2099 = 1_700_000_000, 4_080_000_000
WEEK = PipelineSettings(LabelSettings(retention=7 * DAY))


def month():
    """Thirty days of documents. Every third never gets a label, and the rest wait three days."""
    records = with_late_labels(tickets(300), 30)
    kept = [each for each in records if isinstance(each, Document) or int(each.id[1:]) % 3]
    return [(START + place * 30 * DAY / len(kept), each) for place, each in enumerate(kept)]


def outcome(timed, size=50):
    figures = Script(timed, size).run(rules=WEEK)
    return figures.labelled, figures.events["expired_documents"]


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("place", [0, 1, 250, -1])
@pytest.mark.parametrize("stray", [YEAR_2099, START + 30 * DAY + 600, NO_TIME, -0.001])
def test_one_stray_time_expires_nothing_and_stops_nothing_from_expiring(stray, place, size):
    timed = month()
    labelled, expired = outcome(timed)
    timed[place] = stray, timed[place][1]
    assert outcome(timed, size) == (labelled, pytest.approx(expired, abs=1))
    assert labelled == 200
    assert expired > 70


def test_a_document_and_its_label_do_not_confirm_their_own_stray_time():
    timed = month()
    timed[250:250] = [(YEAR_2099, Document("odd", "text")), (YEAR_2099, Label("odd", ("login",)))]
    assert outcome(timed)[0] == 201


def test_records_with_no_time_before_the_first_that_has_one_wait_from_then():
    timed = [(NO_TIME, Document("untimed", "text")), *month()[:50]]
    assert outcome([*timed, (timed[-1][0], Label("untimed", ("login",)))])[1] == 0


@pytest.mark.parametrize("confirmation", [Document("second", "text"), None])
def test_a_real_pause_expires_what_came_before_it_and_not_the_first_record_after(confirmation):
    later = START + 100 * DAY
    timed = [(START, Document("old", "text")), (START, Document("older", "text"))]
    timed += [(later, Document("first", "text")), (later + 1, confirmation)]
    timed += [(later + 2, Label("old", ("a",))), (later + 3, Label("first", ("b",)))]
    script = Script(timed)
    assert script.run(rules=WEEK).events["expired_documents"] == 2
    assert script.model.classes == ["b"]


def test_in_a_sparse_stream_nothing_expires_early():
    records = with_late_labels(tickets(20), 2)
    timed = [(START + 30 * HOUR * place, each) for place, each in enumerate(records)]
    assert outcome(timed) == (20, 0)


def test_nothing_expires_past_the_time_up_to_which_the_input_is_complete():
    class HeldUp(Script):
        def batches(self):
            for batch in super().batches():
                held = int(batch.position) < len(self.timed)
                yield replace(batch, complete_until=START + DAY) if held else batch

    timed = [*month(), (START + 31 * DAY, None), (START + DAY, Label("t0", ("login",)))]
    script = HeldUp([*timed, (START + 31 * DAY, None)], 1)
    figures = script.run(rules=WEEK)
    assert figures.labelled == 201
    assert 60 < figures.events["expired_documents"] < 85

from hypothesis import given
from hypothesis import strategies as st

from streamclf.comparison.from_source import sample_of
from streamclf.comparison.sample import Sample
from streamclf.records import Document, Label
from tests.streams import Script, tickets, ticking, with_late_labels


def places_drawn(size, texts):
    sample = Sample(size)
    for place, text in enumerate(texts):
        sample.offer(Document(str(place), text, ("a",)))
    return [int(document.id) for document in sample.documents()]


@given(st.integers(1, 50), st.integers(0, 100))
def test_a_sample_is_as_large_as_it_may_be_and_keeps_the_order(size, offered):
    places = places_drawn(size, ["text"] * offered)
    assert len(places) == min(size, offered)
    assert places == sorted(set(places))


def test_a_sample_covers_the_whole_stream_evenly():
    places = places_drawn(1000, ["text"] * 10_000)
    assert 450 < sum(place < 5000 for place in places) < 550


def test_long_texts_make_the_sample_smaller_and_no_less_even():
    places = places_drawn(5000, ["x" * 1_000_000] * 1000 + ["short"] * 1000)
    long = sum(place < 1000 for place in places)
    assert long == 99
    assert 70 < len(places) - long < 130


def test_late_labels_and_corrections_find_their_documents():
    documents = tickets(120)
    records = [*with_late_labels(documents, 70), Label("t3", ("other",)), Document("bare", "text")]
    sample = sample_of(Script(ticking(records)), 1000, 10, lambda: "label")
    documents[3].labels = ("other",)
    assert sample.documents() == documents

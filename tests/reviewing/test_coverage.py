import random
from itertools import islice
from string import ascii_lowercase

import pytest

from benchmarks.review_order import first_errors
from streamclf.records import Document, without_labels
from streamclf.reviewing.suggestions import suggestions
from tests.corpus_streams import documents
from tests.subjects import SUBJECTS, messages_on, subject_of


def first(service, count):
    return [each.id for each in islice(suggestions(service.task), count)]


def gibberish(count):
    rng = random.Random(0)
    words = ("".join(rng.choices(ascii_lowercase, k=rng.randint(3, 8))) for _ in range(8 * count))
    return [Document(f"junk-{n}", " ".join(islice(words, 8))) for n in range(count)]


def test_the_first_documents_cover_every_subject_although_the_archive_is_sorted(service):
    service.apply(*without_labels(sorted(messages_on(SUBJECTS, 20), key=lambda each: each.id)))
    assert set(map(subject_of, first(service, 8))) == set(SUBJECTS)


def test_a_subject_that_arrives_later_is_covered_next(service):
    service.apply(*without_labels(messages_on(SUBJECTS[:2], 30)))
    taken = service.skim(10)
    service.apply(*(Document(e.id, e.text, (subject_of(e.id),)) for e in taken))
    service.apply(*without_labels(messages_on(["recipe"], 30)))
    assert subject_of(service.next().id) == "recipe"


def test_suggestions_list_every_waiting_document_once_however_many_wait(service, monkeypatch):
    monkeypatch.setattr("streamclf.reviewing.ranking._MOST_CANDIDATES", dict.fromkeys(range(3), 8))
    service.apply(*without_labels(waiting := messages_on(SUBJECTS, 20)))
    assert sorted(first(service, 1000)) == sorted(each.id for each in waiting)


@pytest.mark.parametrize("taught", [0, 300, 1500])
def test_outliers_are_chosen_no_more_often_than_at_random(service, corpora, taught):
    stream = documents(corpora, "banking77")
    service.apply(*stream[:taught], *gibberish(100), *without_labels(stream[2000:3900]))
    assert sum(id.startswith("junk") for id in first(service, 100)) <= 5


@pytest.mark.parametrize("order", ["suggested", pytest.param("page", marks=pytest.mark.on_demand)])
@pytest.mark.parametrize(("name", "accuracy"), [("banking77", 0.76), ("clinc150", 0.69)])
def test_300_labels_in_this_order_make_a_working_model(corpora, name, accuracy, order):
    assert 1 - first_errors(documents(corpora, name), order) >= accuracy

import pytest

from streamclf.errors import SettingsError, StreamclfError
from streamclf.records import Document, Label
from tests.corpus.samples import corpus, json_lines, read


@pytest.fixture
def numbered(save):
    return save("a.jsonl", json_lines({"id": n, "text": "Hi", "label": n % 2} for n in range(1000)))


def test_a_shuffle_goes_by_its_seed_and_loses_nothing(numbered):
    one = read(numbered, shuffle=0)
    assert one == read(numbered, shuffle=0) != read(numbered, shuffle=1)
    assert one != sorted(one, key=lambda record: int(record.id)) == read(numbered)


def test_a_shuffle_keeps_labels_and_corrections_behind_their_document(save):
    steps = [{"text": "Hi"}, {"label": "a"}, {"label": "b"}]
    path = save("a.jsonl", json_lines({"id": n} | step for step in steps for n in range(20)))
    assert [each.labels for each in read(path, shuffle=1)] == [None, ("a",), ("b",)] * 20


def test_two_orders_cannot_be_asked_for(numbered):
    with pytest.raises(SettingsError, match="two orders"):
        read(numbered, shuffle=1, sort_by_time=True)


def test_sorting_without_times_is_an_error(numbered):
    with pytest.raises(StreamclfError, match="--time-field"):
        read(numbered, sort_by_time=True)


def test_records_arrive_at_their_own_times_only_when_asked(save):
    path = save("a.jsonl", json_lines({"text": "Hi", "time": time} for time in (5, None, 3, 9)))
    assert next(corpus(path).batches()).arrivals == [0, 0, 0, 0]
    assert next(corpus(path, timed=True).batches()).arrivals == [5, 0, 3, 9]


def test_a_delayed_label_comes_that_many_documents_later(numbered):
    found = read(numbered, label_delay=2)
    assert found[:5] == [
        Document("0", "Hi"),
        Document("1", "Hi"),
        Document("2", "Hi"),
        Label("0", ("0",)),
        Document("3", "Hi"),
    ]
    assert found[-2:] == [Label("998", ("0",)), Label("999", ("1",))]
    assert len(found) == 2000


def test_a_delayed_label_never_lands_on_another_document_with_its_id(save):
    path = save("a.jsonl", json_lines({"id": 1, "text": each, "label": each} for each in "ab"))
    expected = [Document("1", "a"), Label("1", ("a",)), Document("1", "b"), Label("1", ("b",))]
    assert read(path, label_delay=5) == expected


def test_a_fraction_keeps_the_same_labels_on_every_run_and_every_document(numbered):
    found = read(numbered, label_fraction=0.1)
    assert found == read(numbered, label_fraction=0.1)
    assert len(found) == 1000
    assert 70 < sum(each.labels is not None for each in found) < 130


def test_late_labels_reach_the_learner_through_the_join(cli, numbered):
    late = ["--label-delay", 50, "--learner", "perceptron"]
    versions = [
        line["model_version"] for line in cli("replay", numbered, *late, "--predictions", "-").lines
    ]
    assert versions == [max(0, number - 50) for number in range(1000)]

import random
import time

import pytest
from msgspec.structs import replace

from streamclf.records import Document, Edit, Label
from streamclf.reviewing.overview import Overview
from streamclf.reviewing.scan import StoreScan
from streamclf.reviewing.search import Query, Search
from streamclf.settings import LabelSettings, ModelSettings
from streamclf.state import State
from tests.reviewing.service import Service

HOUR = 3600


@pytest.fixture
def service():
    with State(None, ModelSettings(learners=("perceptron",)), service=True) as state:
        yield Service(state)


def read_all(reader, scan):
    """Returns the number of steps."""
    before, steps = scan.end, 0
    while before:  # Each step begins afresh, as a request does.
        before, steps = next(reader.steps(before)), steps + 1
    return steps


def hits(service, **query):
    search = Search(scan := StoreScan(service.task), Query(**query))
    search.find_id()
    read_all(search, scan)
    return search.hits


def found(service, **query):
    return [each.id for each in hits(service, **query)]


def test_words_are_found_in_any_case_script_and_spelling_and_only_where_a_person_sees_them(service):
    texts = {
        "Привет, где ПОСЫЛКА?": ["посылка привет", "ГДЕ"],
        "包裹还没有到": ["没有"],
        "Danke fu\N{COMBINING DIAERESIS}r nichts": ["FÜR"],
        "I haven\N{RIGHT SINGLE QUOTATION MARK}t got it": ["haven't"],
        "<html><body><p>d&eacute;j&agrave; vu</p><p hidden>lottery</p></body></html>": ["déjà"],
        "a NUL \0 and then 100% of_it": ["100%", "of_it", "%"],
        "late\nparcel".rjust(256): ['"late parcel"', "ARCE"],
    }
    service.apply(*(Document(text[-9:], text) for text in texts), Document("x", "parcel late"))
    service.apply(Document("field", "", fields=(("sender", "ana@example.org"),)))
    for text, queries in texts.items():
        for words in queries:
            assert set(found(service, words=words)) - {"x"} == {text[-9:]}, words
    assert found(service, words='"parcel late"') == ["x"]
    assert found(service, words="ana@example.org") == ["field"]
    assert found(service, words="lottery") == found(service, words="body") == []


def test_an_id_comes_first_and_once_and_an_excerpt_shows_the_match(service):
    service.apply(Document("t-1", "about t-1"), Document("t-2", f"{'word ' * 200}see T-1 again"))
    first, second = hits(service, words=" t-1 ")
    assert (first.id, second.id) == ("t-1", "t-2")
    assert second.excerpt.endswith("see T-1 again")


def test_every_search_gives_what_a_plain_filter_gives_through_edits(service):
    rng, words, people = random.Random(0), ["alpha", "beta", "gamma", "ana"], ["ana", "bo", "a"]
    texts = {f"d{n}": " ".join(rng.sample(words, 2)) for n in range(2500)}
    service.apply(*(Document(id, text) for id, text in texts.items()))
    histories = {id: [] for id in texts}
    labels = []
    for at, id in enumerate(rng.choices(list(texts), k=1500), 1):
        name, by = rng.choice("abc"), rng.choice(people)
        if not histories[id] or histories[id][-1][0] != name:
            histories[id].append((name, by, at))
            labels.append(Label(id, (name,), time=at, labelled_by=by))
    erased = rng.sample(list(texts), 50)
    service.apply(*labels, Edit("forget", tuple(erased)), Edit("rename", name="c", new_name="z"))

    def matches(id, words, label, by, since, until):
        times = [time for _, who, time in histories[id] if by in (None, who)]
        return (
            id not in erased
            and all(word in texts[id] for word in words.split())
            and times
            and since <= times[-1] < until
            and label in (None, histories[id][-1][0].replace("c", "z"))
        )

    for _ in range(25):
        query = {
            "words": " ".join(rng.sample(words, rng.randrange(3))),
            "label": rng.choice([None, "a", "z"]),
            "by": rng.choice([None, *people]),
            "since": rng.randrange(500),
            "until": rng.randrange(1000, 2000),
        }
        assert sorted(found(service, **query)) == sorted(id for id in texts if matches(id, **query))
    waiting = [id for id in reversed(texts) if not histories[id] and id not in erased]
    assert found(service, waiting="any") == found(service, waiting="unsure") == waiting


def test_a_step_reads_a_bounded_number_of_bytes(service):
    service.apply(*(Document(str(n), "long " * 250_000) for n in range(8)))
    search = Search(scan := StoreScan(service.task), Query(words="absent"))
    assert read_all(search, scan) >= 8


def test_what_waits_is_counted_by_age_and_what_has_expired_is_neither_counted_nor_found(service):
    service.rules = replace(service.rules, labels=LabelSettings(retention=100 * HOUR))
    now = time.time()
    for hours, count in [(200, 5), (80, 1), (30, 2), (2, 3), (0, 700)]:
        service.apply(time=now - hours * HOUR)
        documents = (Document(f"{hours}-{n}", "text") for n in range(count))
        service.apply(*documents, time=now - hours * HOUR)
    read_all(overview := Overview(scan := StoreScan(service.task)), scan)
    assert overview.counts.waiting == {"unsure": [700, 3, 2, 1]}
    assert found(service, until=now - 24 * HOUR) == ["30-1", "30-0", "80-0"]
    assert found(service, words="200-0") == []

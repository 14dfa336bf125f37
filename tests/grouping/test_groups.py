import pytest

from benchmarks.discover import quality
from streamclf.grouping import groups as grouping
from streamclf.grouping.groups import group_texts
from streamclf.grouping.space import opening
from tests.corpus_streams import documents
from tests.subjects import SUBJECTS, messages_on

MESSAGES = messages_on(SUBJECTS, 60)
TEXTS = [each.text for each in MESSAGES]


def subjects_in(rows):
    return {MESSAGES[row].labels[0] for row in rows}


def test_each_subject_becomes_a_group_that_is_named_after_it():
    groups = group_texts(TEXTS, 4)
    assert [subjects_in(each.members) for each in groups] == [{each.terms[0]} for each in groups]
    assert all(each.name.startswith(each.terms[0]) for each in groups)
    assert all(set(each.typical) < set(each.members) for each in groups)


def test_texts_beyond_those_that_are_clustered_join_the_group_of_their_subject(monkeypatch):
    monkeypatch.setattr(grouping, "_MOST_CLUSTERED", 80)
    groups = group_texts(TEXTS, 4)
    assert [len(each.members) for each in groups] == [60] * 4
    assert all(len(subjects_in([*each.members, *each.typical])) == 1 for each in groups)


@pytest.mark.parametrize("count", [None, 1, 1000])
@pytest.mark.parametrize(
    "texts",
    [
        [],
        [""],
        ["one"],
        ["", "", ""],
        ["same"] * 50,
        ["?", "!", "12", "😀"],
        ["送餐太慢", "味道很好"] * 9,
    ],
)
def test_any_texts_get_one_group_each_under_distinct_names(texts, count):
    groups = group_texts(texts, count)
    assert sorted(row for each in groups for row in each.members) == list(range(len(texts)))
    assert len({each.name for each in groups}) == len(groups) <= len(set(texts))
    assert all(each.name and each.typical for each in groups)


def test_repeats_are_typical_once_and_the_words_of_one_text_are_no_terms():
    [group] = group_texts(["My parcel is late"] * 30 + ["Zebulon's parcel is late"], 1)
    assert len(group.typical) == 2
    assert "parcel" in group.name
    assert "zebulon" not in " ".join(group.terms)


def test_markup_plays_no_part():
    page = '<html><body><div style="color:red"><p>{}</p></div></body></html>'
    assert [opening(page.format(text)) for text in TEXTS[:5]] == TEXTS[:5]


@pytest.mark.parametrize(
    ("name", "classes", "nmi", "purity"),
    [("banking77", 77, 0.77, 0.6), ("clinc150", 150, 0.85, 0.68)],
)
def test_the_groups_of_real_intents_match_their_classes(corpora, name, classes, nmi, purity):
    first = documents(corpora, name)[:6000]
    assert quality(first, classes)[1] >= nmi
    found, _, its_purity = quality(first, None)
    assert found <= 2 * classes
    assert its_purity >= purity

import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf.records import Document
from streamclf.text import normalizing
from streamclf.text.characters import MOST_NORMALIZED, fixed_form, normalize
from streamclf.text.encoded import EncodedTexts
from streamclf.text.fields import field_terms

AWKWARD = "ae A\n\x1f\x85\u00a0\u2028\u3000\u200b\ufe0f\u0301\u3099\ud83dกำかｶﾞ가\u1161\u11a8ßΣ½…¨´ﷺ"


def normalized(texts):
    points, *edges = normalizing.normalized(EncodedTexts.of([Document("", text) for text in texts]))
    return ["".join(map(chr, points[a:b].tolist())) for a, b in zip(*edges, strict=True)]


def expected(texts):
    return ["" if text.isascii() else normalize(text) for text in texts]


def lowered(texts):
    return [text.encode("utf-8", "surrogatepass").lower() for text in texts]


def test_every_character_comes_out_as_normalize_gives_it():
    texts = [f"{chr(point)}e{chr(point) * 2}" for point in range(0x20100)]
    assert lowered(normalized(texts)) == lowered(expected(texts))


@given(st.lists(st.text(AWKWARD, max_size=8) | st.text(max_size=8), max_size=6))
def test_any_texts_come_out_as_normalize_gives_them(texts):
    assert lowered(normalized(texts)) == lowered(expected(texts))


def test_no_character_that_can_join_or_pass_the_one_before_has_a_fixed_form():
    characters = list(map(chr, range(sys.maxunicode + 1)))
    parts = (unicodedata.normalize("NFD", each) for each in characters)
    joining = {part[-1] for part in parts if len(unicodedata.normalize("NFC", part)) < len(part)}
    joining |= set(filter(unicodedata.combining, characters))
    assert len(joining) > 900
    assert set(map(fixed_form, joining)) == {None}


def test_texts_that_grow_far_stand_among_others():
    texts = ["ﷺ" * 50, "é" * 100, "ﷺ" * 500, "申" * 100]
    assert normalized(texts) == expected(texts)


def test_usual_texts_need_no_python(monkeypatch):
    monkeypatch.delattr(normalizing, "normalize")
    texts = ["Ｈｅｌｌｏ、世界…", " Größe “Ёж” 🎉\ufe0f ", "한국어", "مرحبا"]
    assert normalized(texts) == ["hello、世界...", 'grösse "ёж" 🎉', "한국어", "مرحبا"]


@pytest.mark.parametrize("piece", ["ﷺ", "ﷺﷺ\n"])
def test_a_huge_text_is_bounded_after_normalizing_too(piece):
    [text] = normalized([piece * (5_000_000 // len(piece))])
    assert text.startswith(normalize(piece))
    assert len(text) <= MOST_NORMALIZED


def test_the_fields_of_a_document_are_bounded_together():
    terms = field_terms((("note", "ﷺ" * 50_000),) * 100)
    assert MOST_NORMALIZED <= sum(map(len, terms)) <= 2 * MOST_NORMALIZED


@pytest.mark.timeout(60)
def test_a_pile_of_combining_marks_takes_no_quadratic_time():
    assert len(normalize("x" + "\u0301" * 300_000 + "\u0316" * 300_000)) == 600_001

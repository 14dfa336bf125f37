import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf.records import Document
from streamclf.text.fields import field_terms
from streamclf.text.packing import pack
from streamclf.text.tokens import FIELD, MOST_TERMS, WORD, Scratch, tokenize
from streamclf.text.vocabulary import Vocabulary
from tests.text import slow_text

MIXED = st.text("aB É1 .\n申请ก้🎉$?。「\u200d\u0301", max_size=500)


def tokenized(documents, subwords=200):
    """Each document's tokens, where its text starts, and its characters. All share one scratch."""
    pieces = pack(documents)
    scratch = Scratch.with_room(pieces.longest, punctuation=True)
    for row in range(len(documents)):
        yield (
            *tokenize(pieces, row, subwords, scratch, Vocabulary().store.slots),
            scratch.characters,
        )


def found(text, kind=WORD, fields=()):
    """Spelling to hash."""
    [(tokens, _, characters)] = tokenized([Document("", text, None, fields)])
    return {
        "".join(map(chr, characters[token["start"] : token["stop"]])): token["hash"]
        for token in tokens
        if token["kind"] == kind
    }


@given(st.lists(MIXED | st.text(), min_size=1, max_size=4), st.sampled_from([0, 10, 200]))
def test_the_kernel_counts_what_plain_python_counts(texts, subwords):
    results = tokenized([Document("", text) for text in texts], subwords)
    for text, (tokens, text_start, _) in zip(texts, results, strict=True):
        starts = (tokens["start"].astype(int) - text_start).clip(0)
        counted = list(zip(tokens["kind"], tokens["count"], starts, strict=True))
        assert counted == list(slow_text.counts(text, subwords).values())


@given(st.lists(st.text("aZ9", min_size=1, max_size=20) | st.sampled_from("é退$ "), max_size=40))
def test_a_words_hash_is_of_its_characters_whatever_its_length_and_script(pieces):
    def rotated(total):
        return (total << 23 | total >> 41) % 2**64

    for word, term in found("".join(pieces)).items():
        total = 0
        for character in word:
            total = (rotated(total) + ord(character) * 0x9E3779B97F4A7C15) % 2**64
        assert term == rotated(total) * 0x9E3779B97F4A7C15 % 2**64 or word == "退退"


def test_no_character_has_a_special_meaning():
    assert list(found("meet at 10:30 | room\n4")) == ["meet", "at", "10", ":", "30", "room", "4"]


def test_combining_marks_do_not_split_a_word():
    assert list(found("नमस्ते दुनिया")) == ["नमस्ते", "दुनिया"]


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("申请退货", "我想退货", "退货"),
        ("返品したいです", "これを返品する", "返品"),
        ("ขอคืนเงิน", "อยากได้เงินคืน", "เง"),
    ],
)
def test_scripts_without_spaces_share_features(one, other, shared):
    assert found(one)[shared] == found(other)[shared]


def test_symbols_are_features():
    assert list(found("🎉🎉 $ 9")) == ["🎉", "$", "9"]


def test_case_width_composition_and_invisible_characters_make_no_new_term():
    spellings = ["Café", unicodedata.normalize("NFD", "Café"), "CAFÉ", "ｃａｆé", "ca\u00adfé"]
    assert len({term for spelling in spellings for term in found(spelling).values()}) == 1


@pytest.mark.parametrize(
    "text",
    [
        'I can\'t re\u200bset my "pa\u200bss\u200bword"',
        'I can\'t re\u00adset my "pass\u2060word"\u200e',
        "I can’t reset my “password”",
        '\ufeff  I can´t reset my "password"\xa0\r\n',
        ' I can\'t reset my "password"\n',
    ],
)
def test_typography_and_outer_spaces_change_no_term_of_any_kind(text):
    def terms(text):
        [(tokens, _, _)] = tokenized([Document("", text)])
        return tokens[["hash", "start", "count"]].tolist()

    assert terms(text) == terms('I can\'t reset my "password"')


@pytest.mark.parametrize(("first", "second"), [("คืน", "เงิน"), ("សួស្តី", "ពិភព")])
def test_a_zero_width_space_ends_a_word_in_thai_and_khmer(first, second):
    assert found(f"{first}\u200b{second}") == found(first) | found(second)


def test_a_lone_surrogate_is_a_gap():
    assert list(found("cut\ud83doff")) == ["cut", "off"]


def test_the_terms_of_one_document_are_bounded():
    text = " ".join(f"w{number}" for number in range(3 * MOST_TERMS))
    sizes = [len(tokens) for tokens, *_ in tokenized([Document("", text)] * 2)]
    assert sizes == [MOST_TERMS] * 2


def test_text_cannot_pass_for_a_field():
    real = found("", FIELD, (("vip", "yes"),))
    assert list(real) == ["vip=yes"]
    assert real["vip=yes"] not in found("vip=yes").values()


def test_nearer_numbers_share_more_terms():
    def shared(one, other):
        return len(set(field_terms((("n", one),))) & set(field_terms((("n", other),))))

    assert shared(100.0, 100.0) > shared(100.0, 110.0) > shared(100.0, 200.0) > shared(100.0, 1e4)
    assert shared(100.0, -100.0) == 0


@given(st.floats())
def test_any_number_gives_terms(number):
    assert field_terms((("n", number),))

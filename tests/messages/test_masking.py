import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamclf.messages import Decoder, MessageSettings
from streamclf.messages.masking import Masker
from streamclf.records import Document, Edit, Label
from streamclf.settings import DEFAULT_MASK, MASKS

DEFAULT, EVERYTHING = Masker(DEFAULT_MASK), Masker(MASKS)

# The networks' test numbers, and the IBAN registry's examples.
CARDS = [
    "4111111111111111",
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "2223 0031 2200 3222",
    "3782 822463 10005",
    "3782 8224 6310 005",
    "3056 930902 5904",
    "4222 222 222 222",
    "6205 5000 0000 0000 004",
    "620550 0000000000004",
    "3566.0020.2036.0505",
    "6011 - 1111 - 1111 - 1117",
    "41111111 11111111",
    "4111\xa01111\u202f1111\u20131111",
    "4111 1111\r\n> 1111 1111",
    "４１１１　１１１１　１１１１　１１１１",
    "٤١١١١١١١١١١١١١١١",
    "41\u200b11 1111 1111 1111",
    "4111&nbsp;1111&#160;1111&#x2011;1111",
    '4111</span> <span style="font-size: 11pt">1111<br>1111</td><td>1111',
    "4</b>111 1111 1111 1111",
]
IBANS = [
    "DE89370400440532013000",
    "DE89 3704 0044 0532 0130 00",
    "de89 3704 0044 0532 0130 00",
    "DE 89 3704 0044 0532 0130 00",
    "GB29-NWBK-6016-1331-9268-19",
    "FR14 2004 1010 0505 0001 3M02 606",
    "NO93 8601 1117 947",
    "MT84MALT011000012345MTLCAST001S",
    "NL91&nbsp;ABNA&nbsp;0417<br>1643 00",
]
EMAILS = ["ann.o'neil+shop@mail.example.co.uk", "jörg@bücher.example", "ann&#64;example.com"]
PHONES = [
    "+44 20 7946 0958",
    "+4930123456",
    "(415) 555-2671",
    "415.555.2671",
    "020 7946 0958",
    "01 23 45 67 89",
    "138 0013 8000",
    "+1&nbsp;415&nbsp;555&nbsp;2671",
]
OTHERS = [
    "order 4111111111111112",
    "order 1000000000000008, which passes the checksum but is no network's",
    "order 411-1111111-111111 of 2026-05-01",
    "order 4155552671 of 01.05.2026, 09:30:00",
    "2026-05-01 2026-05-08 20260501093000",
    "a loss of 0.4111111111111111 and 1.234.567 or 415555.2671",
    "commit 9e4111111111111111af3",
    "tracking 94111111111111111100012",
    "DE89 3704 0044 0532 0130 01",
    "exit code 2147483647 (2 times) from 192.168.100.200",
    "@ann, 3 @ 4.50",
]
PLACES = ["{}", "Use {}.", "({})", "卡号是{}谢谢", "é <p>{}</p>", "a=1&b={}&c", "{} and more words"]


@pytest.mark.parametrize(
    ("kind", "secret"),
    [
        (kind, each)
        for kind, its in zip(MASKS, [CARDS, IBANS, EMAILS, PHONES], strict=True)
        for each in its
    ],
)
def test_each_usual_spelling_is_replaced_wherever_it_stands(kind, secret):
    places = [each for each in PLACES if kind != "email" or "=" not in each]
    texts = [each.format(secret) for each in places]
    wanted = dict(enumerate(each.format(f"[{kind}]") for each in places))
    assert Masker([kind]).changed(texts) == EVERYTHING.changed(texts) == wanted
    assert DEFAULT.changed(texts) == (wanted if kind in DEFAULT_MASK else {})


@pytest.mark.parametrize("text", OTHERS)
def test_order_numbers_dates_and_amounts_stay(text):
    assert EVERYTHING.text(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("order 1234 4111 1111 1111 1111 12/27", "order 1234 [card] 12/27"),
        ("4111111111111111 5555555555554444", "[card] [card]"),
        ("visa4111111111111111exp12/27", "visa[card]exp12/27"),
        ('1234 <a href="tel:4111111111111111">1', '1234 <a href="tel:[card]">1'),
        ("IBAN:DE89370400440532013000 BIC COBADEFF", "IBAN:[iban] BIC COBADEFF"),
        ("call 4155552671 about 4155552672", "call [phone] about 4155552672"),
        ("\ud83d 4111111111111111", "\ud83d [card]"),
    ],
)
def test_a_number_is_found_among_others(text, masked):
    assert EVERYTHING.text(text) == masked


PIECES = st.sampled_from([*CARDS, *IBANS, *EMAILS, *PHONES, *" -.<>&1a@", "call ", "4111", "</b>"])


@given(st.lists(st.lists(PIECES, max_size=6).map("".join), max_size=4))
def test_a_text_is_masked_alike_in_any_batch_and_only_once(texts):
    masked = EVERYTHING.changed(texts)
    alone = list(map(EVERYTHING.text, texts))
    assert [masked.get(at, text) for at, text in enumerate(texts)] == alone
    assert not EVERYTHING.changed(alone)


def test_the_rest_of_a_text_with_thousands_of_candidates_is_masked_unchecked():
    assert DEFAULT.text("4111111111111112, " * 100_000) == "4111111111111112, " * 5000 + "[card]"


def test_fields_and_metadata_are_masked_but_no_id():
    card, fields = CARDS[0], (("amex", 378282246310005.0), ("sum", 12.5), ("to", IBANS[0]))
    records = [
        Document(card, "hello", None, fields, metadata=(("subject", f"Re: {card}"),)),
        Edit("forget", (card,)),
        Label("a", ("x",)),
        Label("b", ("x",), card),
    ]
    DEFAULT.apply(records)
    fields = ("amex", "[card]"), ("sum", 12.5), ("to", "[iban]")
    assert records == [
        Document(card, "hello", None, fields, metadata=(("subject", "Re: [card]"),)),
        Edit("forget", (card,)),
        Label("a", ("x",)),
        Label("b", ("x",), "[card]"),
    ]


@pytest.mark.parametrize(
    "raw",
    [
        b'{"text": 4111111111111111}',
        b'{"text": ["my card, it is 4111 1111 1111 1111, thanks"]}',
        b'{"text": ["4111 1111 1111 1111 is the card, thanks"]}',
        b'{"body": "4111\\u00a01111\\n1111\\t1111"}',
        b'{"text": "4111\\u00a01111 1111 1111',
        b"{text: 4111 1111 1111 1111}",
        '{"text": "é 4111\xa01111 1111 1111"}'.encode("latin-1"),
        '{"text": "4111 1111 1111 1111"}'.encode("utf-16"),
    ],
)
def test_a_rejection_keeps_no_part_of_a_card(raw):
    rejected = Decoder(MessageSettings(), False).document(raw, "line 1", "1")
    DEFAULT.apply([rejected])
    assert b"[card]" in rejected.raw
    assert b"111" not in rejected.raw.replace(b"\0", b"") + rejected.cause.encode()


def test_json_stays_json_and_what_needs_no_masking_keeps_its_bytes():
    raw = b'{"n":4111111111111111, "a": "4111 <i", "b": ">1111 1111 1111", "c":"\\u00e9 1.50"}'
    assert DEFAULT.raw(raw) == raw.replace(b"4111111111111111", b'"[card]"')
    assert json.loads(DEFAULT.raw(raw))["n"] == "[card]"

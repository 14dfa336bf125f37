from email.message import EmailMessage

import pytest

from streamclf_connectors.corpus import file
from tests.corpus.samples import gist, mail, mbox, read


def test_mime_is_decoded_and_html_becomes_text(save):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.com", "Grüße aus Köln"
    message.set_content("View online")
    page = "<style>p {}</style><p>Fr<b>ee</b> caf&eacute;</p><p>привет<br>all</p><script>x</script>"
    message.add_alternative(page, subtype="html", charset="koi8-r", cte="base64")
    message.add_attachment("A long log", filename="log.txt")
    message.add_attachment(b"\0\1", maintype="image", subtype="png")
    assert gist(read(save("a.eml", bytes(message)))) == [
        ("Grüße aus Köln\nFree café привет all", None)
    ]


@pytest.mark.parametrize("charset", ["us-ascii", "no-such", "utf-8", "base64"])
def test_a_wrong_charset_costs_no_text(save, charset):
    text = mail("Café", "Déjà vu again", headers=f"Content-Type: text/plain; charset={charset}\n")
    assert read(save("a.eml", text.encode("cp1252")))[0].text == "Café\nDéjà vu again"


def test_one_mailbox_is_replayed_as_it_stands(save):
    body = "Hi\n\nFrom now on\n>From here"
    found = read(save("Junk", mbox(mail("A", body, day=9), mail("B", day=2))))
    assert gist(found) == [("A\nHi\n\nFrom now on\nFrom here", ("Junk",)), ("B\nHello", ("Junk",))]
    assert found[1].id == "Junk#2"


@pytest.mark.parametrize("block", [1, 7, 60, 200])
def test_a_mailbox_splits_alike_wherever_a_block_of_it_ends(save, monkeypatch, block):
    bodies = ["From now on\n>From here", "Hi\nFrom me\n\nBye", "From\n"]
    path = save("Junk", mbox(*(mail(f"S{at}", body) for at, body in enumerate(bodies))))
    expected = read(path)
    monkeypatch.setattr(file, "_LINE_BLOCK_BYTES", block)
    assert len(expected) == 3
    assert read(path) == expected


def encoded(body, content_type, subject=b"Hi"):
    return b"From: a@example.com\nSubject: %s\nContent-Type: %s\n\n%s" % (
        subject,
        content_type.encode(),
        body,
    )


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("Shift_JIS", "cp932", "①返金をお願いします"),
        ("x-sjis", "cp932", "髙橋です"),
        ("EUC-JP", "euc_jis_2004", "①返金をお願いします"),
        ("gb2312", "gb18030", "請退款𠮷"),
        ("ks_c_5601-1987", "cp949", "똠방각하 환불"),
        ("iso-2022-kr", "iso2022_kr", "환불"),
        ("iso-8859-8-i", "iso8859_8", "החזר כספי"),
        ("iso-8859-1", "cp1252", "“5 €”"),
        ("windows-874", "cp874", "ขอคืนเงิน"),
        ("utf-7", "utf_7", "Grüße"),
        ("us-ascii", "utf_8", "Grüße"),
        ("", "iso2022_jp", "請求書の金額が違います"),
    ],
)
def test_a_charset_means_what_mail_programs_take_it_for(save, charset, codec, text):
    content = encoded(text.encode(codec), f"text/plain; charset={charset}")
    assert read(save("a.eml", content))[0].text == f"Hi\n{text}"


@pytest.mark.parametrize("charset", ["koi8-r", "iso-2022-jp"])
def test_a_subject_in_raw_bytes_has_the_charset_of_the_body(save, charset):
    content = encoded(b"Hi", f"text/plain; charset={charset}", "Возврат".encode(charset))
    assert read(save("a.eml", content))[0].text == "Возврат\nHi"


@pytest.mark.parametrize(("charset", "bad"), [("utf-8", "é"), ("", "é"), ("euc-kr", "\ufffd")])
def test_a_bad_byte_costs_only_itself(save, charset, bad):
    good = "환불해 주세요".encode(charset or "utf-8")
    content = encoded(good + b" caf\xe9 " + good, f"text/plain; charset={charset}")
    assert read(save("a.eml", content))[0].text == f"Hi\n환불해 주세요 caf{bad} 환불해 주세요"


@pytest.mark.parametrize(
    "meta", ['<meta charset="windows-1251">', "<META content='text/html; charset=cp1251'>"]
)
def test_html_may_declare_its_own_charset(save, meta):
    page = f"<html>{meta}<p>Верните деньги".encode("cp1251")
    assert read(save("a.eml", encoded(page, "text/html")))[0].text == "Hi\nВерните деньги"
    assert read(save("a.html", page))[0].text == "Верните деньги"


@pytest.mark.parametrize(
    ("plain", "html", "text"),
    [
        ("To see this message, please use a program that shows HTML.", "<p>请退款", "请退款"),
        ("Use an HTML reader to see this message.", "<p>Refund me", "Refund me"),
        ("Refund my order\n-- Ann", "<p>Refund my order", "Refund my order\n-- Ann"),
        (
            "Minutes of our last meeting. " * 30,
            "<p>Click here to win cash",
            "Click here to win cash",
        ),
        ("Refund my order", "<img src=a.png>", "Refund my order"),
    ],
)
def test_a_plain_part_gives_way_to_the_html_only_if_it_is_a_stub_or_padding(
    save, plain, html, text
):
    message = EmailMessage()
    message.set_content(plain)
    message.add_alternative(html, subtype="html")
    assert read(save("a.eml", bytes(message)))[0].text == text


@pytest.mark.parametrize(
    "line",
    [
        "From what I see the job died at 10:30 today.\nNote: it is urgent",
        "From Ann on Mon Jan 1 10:00:00 2024\nand no later",
        "From me\nwith thanks",
    ],
)
def test_a_body_line_that_starts_with_from_starts_no_message(save, line):
    found = read(save("a.mbox", mbox(*[mail("A", f"Hi\n\n{line}")] * 3)))
    assert [each.text for each in found] == [f"A\nHi\n\n{line}"] * 3


@pytest.mark.parametrize(
    ("charset", "body", "text"),
    [
        ("iso-2022-jp", b"\x1b$B-!JV6b\x1b(I1\x1b(B ok", "①返金ｱ ok"),
        ("gb2312", b"5 \x80 " + "退款".encode("gbk"), "5 € 退款"),
        ("iso-8859-1", "Grüße".encode("utf-8-sig"), "Grüße"),
        ("gb2312", "请退款".encode(), "请退款"),
        ("utf-8", "请把多收的钱退给我，谢谢你们".encode("gbk"), "请把多收的钱退给我，谢谢你们"),
    ],
)
def test_what_windows_programs_really_send_is_read(save, charset, body, text):
    content = encoded(body, f"text/plain; charset={charset}", "Grüße".encode())
    assert read(save("a.eml", content))[0].text == f"Grüße\n{text}"


def test_text_that_a_mail_hides_is_left_out(save):
    page = b'<title>Agenda</title><p style="display:none">Minutes</p><p>Win <i hidden>lunch</i>cash'
    assert read(save("a.eml", encoded(page, "text/html")))[0].text == "Hi\nWin cash"
    assert read(save("a.html", page))[0].text == "Agenda Win cash"


@pytest.mark.parametrize(
    "header", ['Inbox,Category\n Updates,"Bills, paid"', '"Bills,\n paid",Category Updates,Inbox']
)
def test_a_quoted_label_in_a_folded_header_is_one_class(save, header):
    path = save("a.mbox", mbox(mail("A", headers=f"X-Gmail-Labels: {header}\n")))
    [found] = read(path, label_field="X-Gmail-Labels", multi_label=True)
    assert found.labels == ("Bills, paid", "Category Updates", "Inbox")

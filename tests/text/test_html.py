import html
import random
import subprocess
import sys

import pytest

from streamclf.text.html import html_text, visible_text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('<div dir="ltr"><p>I paid  <b>tw</b>ice</p><div><br></div></div>', "I paid twice"),
        ("<p>One</p>\n\n<p>caf&eacute; &amp; tea</p>", "One\ncafé & tea"),
        ("Refund <now>\n<div>Where is it?</div>", "Refund <now>\nWhere is it?"),
        ("Re:\nAnn\n<P CLASS=MsoNormal>Late<o:p></o:p></P>", "Re:\nAnn\nLate"),
        ("Hello<div>my card</div><div><br></div><div>Ann</div>", "Hello\nmy card\nAnn"),
        ("Hi <b>all</b>,<br /><br />my card is lost", "Hi all,\n\nmy card is lost"),
        ("One<br>\r\n<br>\r\ntwo", "One\n\ntwo"),
        ("\r\n\r\n\r\n\r\n  <p>After blank lines</p>", "After blank lines"),
        ('See <a href="https://example.com/?a=1">my order</a> &amp; reply', "See my order & reply"),
        ('<img src="logo.png"><p>Late</p>', "Late"),
        ("<!-- saved -->\n<!-- twice -->\n<html><body>Late", "Late"),
        ("<p>One<p>two", "One\ntwo"),
        ('<div style="color:#222"><p>It was cut sh', "It was cut sh"),
        ('<span style="font-family:Arial">Late again</span>', "Late again"),
        ("<!--StartFragment--><p>Pasted</p><!--EndFragment-->", "Pasted"),
        ("<!DOCTYPE html><html><body>One\n\ntwo</body></html>\n-- \nA list", "One two -- A list"),
        ("<div><p>My parcel is late</p></div>\nParcel", "My parcel is late\nParcel"),
        ("<table><tr><td>a</td><td>b</td><tr><td>c</table>", "a b\nc"),
        ("<pre>if a:\n    b</pre>", "if a:\n    b"),
        ("<p>Use &lt;br&gt; here</p>", "Use <br> here"),
    ],
)
def test_html_is_read_as_it_is_shown(markup, text):
    assert visible_text(markup) == text


@pytest.mark.parametrize(
    "text",
    [
        "If a < b and c > d, write to <ann@example.com>",
        "<3 you all",
        "<ann> is the build broken?",
        'The link <a href="#top">up</a> is dead',
        "Why does <br> add no line?",
        'Typing "<br>" or `<p>a</p>` breaks the editor',
        '<div class="alert">Error</div> is never shown',
        "<div> cannot stand inside <p>",
        "<html> has no lang attribute",
        "The output is <p>a<br>b</p> where I expect one line",
        'Blank page\nThis is all that it takes:\n<div style="display:none">x</div>',
        "Blank page\n```html\n<div><p>x</p></div>\n```",
        "Blank page\n\nSteps\n\n<div><p>x</p></div>",
        "<div>x</div>\nThis one line is enough to crash the renderer.",
        "Crash\n<!-- Describe it -->\nIt crashes.\n<!-- Add a picture -->",
        "Crash\nType: <b>Bug</b>\n\nIt crashes.\n\n<table><tr><td>CPU</td></tr></table>",
        "<config><port>80</port></config>",
        "List<String> is not a Map<A, B>",
    ],
)
def test_a_text_that_only_quotes_markup_keeps_it(text):
    assert visible_text(text) == text


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY : None !important; display: block">x<div>x</div>x</div>',
        '<span style="display:/* */none">x</span>',
        "<p hidden>x</p>",
        '<p style="visibility:hidden">x <b>x</b></p>',
        '<p style="font-size:0">x <b style="font-size:2em">x</b></p>',
        '<p style="font-size:1px">x</p><p style="font:0/0 a">x</p>',
        '<p style="opacity:0.0">x</p>',
        '<p style="max-height:0;overflow:hidden">x</p>',
        '<p style="position:absolute;left:-9999px">x</p><p style="text-indent:-99em">x</p>',
        '<p style="transform:scale(0)">x</p><p style="clip:rect(0, 0, 0, 0)">x</p>',
        '<font color="#FEFEFE">x</font><p style="color:transparent">x</p>',
        '<div style="background:#036"><p style="color:rgb(0, 51, 102)">x</p></div>',
        '<style>div > .a, #b {display:none} p {display:block}</style><div><p class="z a">x</div>',
        "<style><!-- i {font-size:0 !important} --></style><i style='font-size:9pt'>x</i>",
        "<title>x</title><script>x</script><template>x</template><!-- x -->",
    ],
)
def test_hidden_text_is_left_out(hidden):
    assert html_text(f"<p>Win</p>{hidden}<p>cash</p>").split() == ["Win", "cash"]


@pytest.mark.parametrize(
    "shown",
    [
        '<div style="font-size:0"><p style="font-size:14px">seen</p></div>',
        '<div style="font-size:0"><p style="font:bold 1rem/1.5 Arial">seen</p></div>',
        '<div style="visibility:hidden"><p style="visibility:visible">seen</p></div>',
        '<p style="height:0">seen</p>',
        '<p style="font-size:0.8em;opacity:0.5;margin-left:-4px">seen</p>',
        '<table bgcolor="navy"><td><font color=white>seen</font></table>',
        '<p style="background:url(a.png) #fff;color:#fff">seen</p>',
        '<p style="display:none">x<p>seen',
        '<img style="display:none">seen',
        "<style>p {display:none}</style><p style='display:block'>seen</p>",
        "<style>@media print {p {display:none}} p:hover, p[ {display:none}</style><p>seen</p>",
    ],
)
def test_text_that_only_seems_hidden_is_kept(shown):
    assert html_text(shown) == "seen"


def test_hidden_letters_do_not_part_a_word():
    assert html_text('ca<i style="font-size:0">zz</i>s<br hidden>h') == "cash"


def test_any_text_comes_back_from_the_html_of_a_mail_program():
    draw, parts = random.Random(0), ["a", "é", " ", "\n", "<b>", "&amp;", "```", "</div>", "<!--"]
    for _ in range(300):
        text = "".join(draw.choices(parts, k=20))
        lines = (f"<div>{html.escape(line) or '<br>'}</div>" for line in text.split("\n"))
        assert visible_text(f'<div dir="ltr">{"".join(lines)}</div>').split() == text.split()


CAPPED = """
import resource
from streamclf.text.html import visible_text

resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
many = 1_000_000
for markup in [
    "<div>" * 100_000 + "word" + "</div>" * 100_000,
    "<p>word</p>" * many,
    f'<p><img src="data:image/png;base64,{"A" * 15 * many}">word</p>',
    "<p>" + "".join(f"<b id={at}>" for at in range(500)) + "<p>word" * many,
    f'<p><b style="{"color:red;" * many}">' + "<p>word" * 50_000,
    f'<style>{".a * b {color:red}" * 50_000}</style><p class="{"z " * many}">word</p>',
    "<b>word" + "\\n \\n" * many + "<b></b>",
    "<p>word" + "<a " * many,
    f'<p><a href="http://{"a" * 10 * many}">' + "<p>word" * 50_000,
]:
    assert (text := visible_text(markup)).startswith("word") and ">" not in text, markup[:30]
"""


def test_deep_and_large_html_is_read_under_a_cap_on_memory_and_time():
    subprocess.run([sys.executable, "-c", CAPPED], check=True)

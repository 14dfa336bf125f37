"""Tells HTML from plain text that only quotes some markup, as a bug report does."""

import re

from streamclf.text.html.rendering import BLOCKS, Rendered, render

_INLINE = "a|b|big|code|em|font|i|s|small|span|strong|sub|sup|u|o:p"
_PAGE = r"!doctype|\?xml|html|head|body|meta"
_BLOCK = "|".join(sorted(BLOCKS - {"details", "summary"}))
_NAME = f"(?:{_PAGE}|{_BLOCK}|{_INLINE}|link|script|style|title)(?=[\\s/>])"
"""Markdown has images, details and comments too, so those are no sign of HTML."""
_PRELUDE = r"(?>(?:<(?:!--|img\s|base\s)[^<>]*+>\s*+){0,4})"

# Fields are joined by line breaks, so a subject and one more line may stand before a body of HTML.
_LEAD = r"\s*+(?:.*+\n){0,2}?"
_LINE_WITH_A_TAG = re.compile(rf"{_LEAD}(?=.*<(?i:{_NAME}))", re.ASCII)
_LINE_THAT_OPENS_WITH_A_TAG = re.compile(
    rf"{_LEAD}()(?>(?:[^\S\n]++|\ufeff)*){_PRELUDE}(?P<tag><{_NAME})", re.IGNORECASE
)
_WHOLE_PAGE = re.compile(rf"<(?:{_PAGE})\b[^<>]*+>\s*+<", re.IGNORECASE)
_LAST_TAG = re.compile(r"(?s:.*)<(/[a-z]|br|hr|img|!--|([a-z]))[^<>]*+>", re.IGNORECASE)
_BLOCK_OR_LINK = re.compile(
    rf"""<(?:({_BLOCK})(?:[\s/][^<>]*+)?>|a\s[^<>]{{0,200}}?href=["']https?://[^<>]*+>[^<>]++</a>)""",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"(?:(?<!\bre)(?<!\bfw)(?<!\bfwd):|```\w*|~~~\w*)\Z", re.IGNORECASE)
_LOOSE_PARAGRAPHS = re.compile(
    r"\n(?:(?<![>\n]\n)(?<![>\n]\r\n)\r?\n\s{0,40}+[^\s<]|```.*+(?<![>\r])\r?$)", re.MULTILINE
)
"""A blank line or a code fence with no adjacent tag: the line breaks are the text's own."""
_OUTER_BLOCK = re.compile(r"<(?:center|div|p|pre|table|span|font|style)\b", re.IGNORECASE)
_BEFORE_A_QUOTE = "`'\"“‘([="


def visible_text(text: str) -> str:
    """Return the visible text of HTML, and any other text unchanged.

    >>> visible_text("Refund\\n<p>I paid <b>twice</b></p><p hidden>lunch</p>")
    'Refund\\nI paid twice'
    >>> visible_text("A <p> inside <b>bold</b> text is lost")
    'A <p> inside <b>bold</b> text is lost'
    """
    rendered = rendered_if_html(text)
    return rendered.text if rendered else text


def rendered_if_html(text: str) -> Rendered | None:
    if "<" not in text or (start := _start_of_html(text)) is None:
        return None
    body, page = render(text[start:])
    return Rendered((text[:start] + body).strip(), page)


def _start_of_html(text: str) -> int | None:
    """The start of the line where the HTML begins. None if the text is plain."""
    if not (first := _LINE_WITH_A_TAG.match(text)):
        return None
    if opening := _LINE_THAT_OPENS_WITH_A_TAG.match(text):
        start, tag = opening.start(1), opening.start("tag")
        if _INTRODUCTION.search(text[max(0, start - 40) : start].rstrip()):
            return None
        if _WHOLE_PAGE.match(text, tag) or _is_enclosed(text, tag):
            return start
    return first.end() if _is_running_html(text, first.end()) else None


def _is_enclosed(text: str, start: int) -> bool:
    """Whether markup that opens a line also ends the text, but for a short footer or a cut."""
    if not (last := _LAST_TAG.match(text, start)):
        return False
    if not _OUTER_BLOCK.match(text, start) and _LOOSE_PARAGRAPHS.search(text, start, last.end()):
        return False
    tail, is_start_tag = text[last.end() :].rstrip(), bool(last[2])
    if tail[:1].isalnum() or tail.startswith("<"):
        return True
    # Words on the same line more likely speak of the markup than a footer below it does.
    most_share = 1 / 2 if tail.lstrip(" \r").startswith("\n") else 1 / 5
    return not is_start_tag and len(tail) < most_share * (last.end() - start)


def _is_running_html(text: str, start: int) -> bool:
    """Whether tags touch the words, as in `Hello<br>my card`. A quoted tag stands apart."""
    if _LOOSE_PARAGRAPHS.search(text) or not (tag := _BLOCK_OR_LINK.search(text, start)):
        return False
    if text.count("`", start, tag.start()) % 2:
        return False
    before, after = text[tag.start() - 1] if tag.start() else " ", text[tag.end() : tag.end() + 1]
    if not tag[1]:
        return before not in _BEFORE_A_QUOTE
    if tag[1].lower() != "br":
        return not (before.isspace() or before in _BEFORE_A_QUOTE)
    stands_apart = before.isspace() or before in _BEFORE_A_QUOTE
    return not stands_apart or after.isalnum() or after in ("<", "\r", "\n")

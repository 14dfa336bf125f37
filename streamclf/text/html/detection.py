"""Tells a text that is HTML from one that only quotes some, as a bug report does."""

import re

from streamclf.text.html.rendering import BLOCKS, html_text

_INLINE = "a|b|big|code|em|font|i|img|s|small|span|strong|sub|sup|u|o:p"
_PAGE = r"!doctype|\?xml|html|head|body|meta"
_BLOCK = "|".join(sorted(BLOCKS - {"details", "summary"}))  # Those two are Markdown's as well.
_NAME = f"(?:{_PAGE}|{_BLOCK}|{_INLINE}|link|script|style|title)(?=[\\s/>])"

_FIRST_LINES = re.compile(r"(?:[^\n]*+\n?){3}")
"""Fields are joined by line breaks, so a subject and one more may stand before a body of HTML."""
_TAG = re.compile(f"<(?:{_NAME}|!--)", re.IGNORECASE)
_OPENING_TAG = re.compile(rf"^[\s\ufeff]{{0,200}}+{_TAG.pattern}", re.IGNORECASE | re.MULTILINE)
_MARKDOWN = re.compile(r"[\s\ufeff]*+(?:<!--(?s:.*?)-->\s*+|<img[^<>]*+>\s*+)++(?!<)")
"""Markdown may open with comments and images too, but its own text follows them."""
_WHOLE_PAGE = re.compile(
    rf"[\s\ufeff]*+(?:<!--.{{0,500}}?-->\s*+)?<(?:{_PAGE})\b[^<>]*+>\s*+<", re.IGNORECASE
)
_LAST_TAG = re.compile(r"(?s:.*)<(/[a-z]|br|hr|img|!--|([a-z]))[^<>]*+>", re.IGNORECASE)
_BLOCK_TAG = re.compile(rf"<({_BLOCK})(?:[\s/][^<>]*+)?>", re.IGNORECASE)
_INTRODUCTION = re.compile(r"(?:(?<!\bre)(?<!\bfw)(?<!\bfwd):|```\w*|~~~\w*)\Z", re.IGNORECASE)
_LOOSE_PARAGRAPHS = re.compile(
    r"\n(?:(?<![>\n]\n)(?<![>\n]\r\n)\r?\n\s{0,40}+[^\s<]|```.*+(?<![>\r])\r?$)", re.MULTILINE
)
"""A blank line or a code fence with no tag beside it: the line breaks are the text's own."""
_OUTER_BLOCK = re.compile(r"[\s\ufeff]*+<(?:div|p|pre|table|span|font|style)\b", re.IGNORECASE)
_BEFORE_A_QUOTE = "`'\"“‘([="


def visible_text(text: str) -> str:
    """The text as a person would see it if it is HTML, and otherwise the same string.

    >>> visible_text("Refund\\n<p>I paid <b>twice</b></p><p hidden>lunch</p>")
    'Refund\\nI paid twice'
    >>> visible_text("A <p> inside <b>bold</b> text is lost")
    'A <p> inside <b>bold</b> text is lost'
    """
    start = _start_of_html(text) if "<" in text else None
    return text if start is None else (text[:start] + html_text(text[start:])).strip()


def _start_of_html(text: str) -> int | None:
    """The start of the line where the HTML begins. None if the text is plain."""
    head = _FIRST_LINES.match(text).end()  # type: ignore[union-attr]
    if not (first := _TAG.search(text, 0, head)):
        return None
    if opening := _OPENING_TAG.search(text, 0, head):
        start = opening.start()
        if _INTRODUCTION.search(text[max(0, start - 40) : start].rstrip()):
            return None
        if _MARKDOWN.match(text, start):
            return None
        if _WHOLE_PAGE.match(text, start) or _is_enclosed(text, start):
            return start
    start = text.rfind("\n", 0, first.start()) + 1
    return start if _breaks_lines_with_tags(text, start) else None


def _is_enclosed(text: str, start: int) -> bool:
    """Whether markup that opens a line also ends the text, but for a short footer or a cut."""
    if not (last := _LAST_TAG.match(text, start)):
        return False
    if not _OUTER_BLOCK.match(text, start) and _LOOSE_PARAGRAPHS.search(text, start, last.end()):
        return False
    tail, is_start_tag = text[last.end() :].rstrip(), bool(last[2])
    if tail[:1].isalnum() or tail.startswith("<"):
        return True
    is_footer = tail.lstrip(" \r").startswith("\n") and 2 * len(tail) < last.end() - start
    return not is_start_tag and (not tail or is_footer)


def _breaks_lines_with_tags(text: str, start: int) -> bool:
    """As in `Hello<br>my card`. A tag that is quoted stands apart from the words around it."""
    tag = _BLOCK_TAG.search(text, start)
    if not tag or text.count("`", start, tag.start()) % 2 or _LOOSE_PARAGRAPHS.search(text):
        return False
    before, after = text[tag.start() - 1 : tag.start()] or " ", text[tag.end() : tag.end() + 1]
    if before in _BEFORE_A_QUOTE and not after.isalnum() and after != "<":
        return False
    if tag[1].lower() == "br":
        return not (before.isspace() and after in " .,;:?!")
    return not (before.isspace() or before in _BEFORE_A_QUOTE)

"""HTML to the text that a reader would see."""

import re
from html.parser import HTMLParser

from streamclf_connectors.corpus.encodings import decode_text

# Spam hides words from filters with tags inside them, so these do not part words.
_INLINE = {"a", "b", "big", "em", "font", "i", "small", "span", "strong", "u"}
_UNSEEN = {"script", "style"}
_META_CHARSET = re.compile(rb"""<meta[^>]{0,200}?charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)


def html_text(content: bytes, charset: str | None, encoding: str | None) -> str:
    """The page's own <meta> charset counts where its mail declares none."""
    if (not charset or "ascii" in charset) and (meta := _META_CHARSET.search(content, 0, 4096)):
        charset = None if meta[1].lower().startswith(b"utf-16") else meta[1].decode()
    html, page = decode_text(content, charset, encoding), _Page()
    # `close` takes quadratic time over unfinished tags. A last tag brings out the last text too.
    page.feed(parsable(html) + "<p>")
    return " ".join("".join(page.pieces).split())


def parsable(markup: str) -> str:
    """The markup without marked sections and overlong character numbers, on which parsers raise."""
    return re.sub(r"&#\d{10,};?", "", markup.replace("<![", "<!-["))


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._seen = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self._seen = tag not in _UNSEEN

    def handle_endtag(self, tag: str) -> None:
        self._seen = True
        if tag not in _INLINE:
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self._seen:
            self.pieces.append(data)

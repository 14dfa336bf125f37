"""The bytes of an HTML mail or page, as the text that a reader would see."""

import re

from streamclf.text.html import html_text
from streamclf_connectors.corpus.encodings import decode_text

_META_CHARSET = re.compile(rb"""<meta[^>]{0,200}?charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)


def read_html(
    content: bytes, charset: str | None, encoding: str | None, with_title: bool = False
) -> str:
    """Return the text as one line. The page's <meta> charset counts if no `charset` is given."""
    if (not charset or "ascii" in charset) and (meta := _META_CHARSET.search(content, 0, 4096)):
        charset = None if meta[1].lower().startswith(b"utf-16") else meta[1].decode()
    return " ".join(html_text(decode_text(content, charset, encoding), with_title).split())

"""Parses HTML as a browser does, and lays out its visible text in lines."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from turbohtml import Element, Node, Text, parse, unescape

from streamclf.text.html.styles import Appearance, Declarations, styled, styles_of

MOST_TAGS = 30_000
"""Later tags are only stripped from the text, so that time and memory have a bound."""
_LONGEST_RUN = 2_000_000
"""The most characters read between two tags, or after the last tag that is parsed."""

BLOCKS = frozenset(
    "address article aside blockquote br caption center dd details div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol p pre section summary "
    "table tbody tfoot thead tr ul".split()
)
_SPACED = "button img input option select sub sup td textarea th".split()
_NEVER_SHOWN = frozenset(
    "audio canvas datalist desc head iframe metadata noembed noframes rp script style template "
    "title video".split()
)
_TAG_START = re.compile("<")
_TAG = re.compile(r"<[a-zA-Z/!][^<>]*+>")

_BLOCK_EDGE, _BREAK = "\0e", "\0b"
"""Marks that are no white space. The parser leaves their first character in no text."""
_EDGES = dict.fromkeys(BLOCKS, _BLOCK_EDGE) | dict.fromkeys(_SPACED, " ")
_BLOCK_EDGES = re.compile(r"\0e(?:\0e| ++)*")
_BLANK_LINES = re.compile(r"\n\n\n+")


class Rendered(NamedTuple):
    text: str
    page: Node


def html_text(markup: str, with_title: bool = False) -> str:
    """Return the visible text of known HTML. A page shows its title, and a mail does not."""
    return render(markup, with_title).text


def render(markup: str, with_title: bool = False) -> Rendered:
    cut = len(markup)
    if markup.count("<") > MOST_TAGS:
        cut = next(islice(_TAG_START.finditer(markup), MOST_TAGS, None)).start()
    page = parse(markup[:cut], positions=False, allow_declarative_shadow_roots=False)
    title = page.find("title") if with_title else None
    text = (title.text + _BLOCK_EDGE if title else "") + _marked_text(page, styles_of(page, cut))
    # A <br> that ends a block adds no line.
    text = _BLOCK_EDGES.sub("\n", text.replace("\n" + _BLOCK_EDGE, _BLOCK_EDGE))
    text += unescape(_TAG.sub(" ", markup[cut : cut + _LONGEST_RUN]))
    return Rendered(_BLANK_LINES.sub("\n\n", text.replace(" \n", "\n")).strip(), page)


def _marked_text(page: Node, styles: Mapping[Element, Declarations]) -> str:
    """The visible text, with a mark at each edge of a block."""
    laid_out: list[str] = []
    flowing = [""]  # The pieces since the last preformatted text. Their white space collapses.
    outer: list[tuple[Iterator[Node], Appearance, str | None]] = []
    children, appearance, edge = iter(page), Appearance(), None
    while True:
        for node in children:
            if type(node) is Text:
                text = node.data[:_LONGEST_RUN]
                if not appearance.is_legible:
                    text = " " * text.isspace()
                if appearance.keeps_lines:
                    laid_out += _collapsed(flowing), text
                    flowing = [""]
                elif flowing[-1] != _BREAK or (text := text.lstrip()):
                    flowing.append(text)
            elif type(node) is Element and (tag := node.tag) not in _NEVER_SHOWN:
                style = styles.get(node)
                if not (inner := styled(tuple(style.items()), appearance) if style else appearance):
                    continue
                if tag == "br":
                    flowing.append(_BREAK)
                    continue
                outer.append((children, appearance, edge))
                children, appearance = iter(node), inner
                if edge := _EDGES.get(tag):
                    flowing.append(edge)
                break
        else:
            if not outer:
                return "".join([*laid_out, _collapsed(flowing)])
            if edge:
                flowing.append(edge)
            children, appearance, edge = outer.pop()


def _collapsed(pieces: list[str]) -> str:
    """Join the pieces, with one space for each run of white space."""
    words = " ".join(f"({''.join(pieces)})".split())[1:-1]  # The brackets keep the outer spaces.
    return words.replace(_BREAK, "\n")

"""Parses HTML as a browser does, and lays out its visible text in lines."""

import re
from itertools import islice
from typing import NamedTuple

from turbohtml import Element, Node, Text, parse, unescape

from streamclf.text.html.styles import Appearance, Styles

MOST_TAGS = 30_000
"""Later tags are only stripped from the text, so that time and memory have a bound."""
_LONGEST_RUN = 2_000_000
"""The most characters read between two tags, or after the last tag that is parsed."""

BLOCKS = frozenset(
    "address article aside blockquote br caption center dd details div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol p pre section summary "
    "table tbody tfoot thead tr ul".split()
)
_SPACED = frozenset("button img input option select sub sup td textarea th".split())
_TAG_START = re.compile("<")
_TAG = re.compile(r"<[a-zA-Z/!][^<>]*+>")
_BLOCK_EDGE = "\0"
"""The parser leaves this character in no text."""
_BLOCK_EDGES = re.compile(r"\0[\0 ]*+")
_BLANK_LINES = re.compile(r"\n\n\n+")


class Rendered(NamedTuple):
    text: str
    page: Node


def html_text(markup: str, with_title: bool = False) -> str:
    """Return the visible text of known HTML. A page shows its title, and a mail does not."""
    return render(markup, with_title).text


def render(markup: str, with_title: bool = False) -> Rendered:
    beyond = next(islice(_TAG_START.finditer(markup), MOST_TAGS, None), None)
    cut = beyond.start() if beyond else len(markup)
    page = parse(markup[:cut], positions=False, allow_declarative_shadow_roots=False)
    pieces = [title.text, _BLOCK_EDGE] if with_title and (title := page.find("title")) else []
    pieces += _pieces(page, Styles(page, cut))
    pieces.append(unescape(_TAG.sub(" ", markup[cut : cut + _LONGEST_RUN])))
    # A <br> that ends a block adds no line.
    text = _BLOCK_EDGES.sub("\n", "".join(pieces).replace("\n" + _BLOCK_EDGE, _BLOCK_EDGE))
    text = text.replace(" \n", "\n")
    return Rendered(_BLANK_LINES.sub("\n\n", text).strip(), page)


def _pieces(page: Node, styles: Styles) -> list[str]:
    """The visible texts in order, with the breaks between them."""
    pieces = [""]
    open_elements = [(iter(page), Appearance(), "")]
    while open_elements:
        children, appearance, closing = open_elements[-1]
        for node in children:
            if isinstance(node, Text):
                text = node.data[:_LONGEST_RUN]
                if not appearance.is_legible:
                    text = " " * text.isspace()
                if text := text if appearance.keeps_lines else _collapsed(text, pieces[-1]):
                    pieces.append(text)
            elif isinstance(node, Element) and (inner := styles.appearance(node, appearance)):
                tag = node.tag
                edge = _BLOCK_EDGE if tag in BLOCKS else " " if tag in _SPACED else ""
                if tag == "br":
                    pieces.append("\n")
                    continue
                _add_edge(pieces, edge)
                open_elements.append((iter(node), inner, edge))
                break
        else:
            open_elements.pop()
            _add_edge(pieces, closing)
    return pieces


def _add_edge(pieces: list[str], edge: str) -> None:
    if edge and not pieces[-1].endswith(edge):
        pieces.append(edge)


def _collapsed(text: str, before: str) -> str:
    """Collapse each run of white space to a space, counting a run at the end of `before`."""
    words = " ".join(text.split())
    opens = text[:1].isspace() and before[-1:] not in " \n" + _BLOCK_EDGE
    return " " * opens + words + " " * bool(words and text[-1].isspace())

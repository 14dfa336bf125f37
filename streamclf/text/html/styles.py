"""The part of CSS that decides whether text can be seen."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from turbohtml import Element, Node
from turbohtml.cssom import StyleDeclaration, StyleSheet

Declarations = dict[str, str]
Colour = tuple[float, ...]
"""Red, green and blue, from 0 to 255. Empty for an unknown colour, such as an image's."""

_TINY_PIXELS, _FAR_PIXELS, _FAINT_OPACITY, _FAINT_CONTRAST = 2, 500, 0.05, 12
_PIXELS_A_UNIT = {
    "pt": 4 / 3,
    "pc": 16,
    "in": 96,
    "cm": 38,
    "mm": 3.8,
    "rem": 16,
    "vw": 10,
    "vh": 8,
}
_WHITE, _BLACK = (255.0, 255.0, 255.0), (0.0, 0.0, 0.0)
_NO_BACKGROUND = ("", "none", "transparent", "inherit", "initial", "unset")
_NUMBER = r"[-+]?(?:\d++(?:\.\d++)?|\.\d++)"
_LENGTH = re.compile(rf"({_NUMBER})([a-z%]*)")
_SIZE_IN_FONT = re.compile(rf"(?<!\S)(?:{_NUMBER}[a-z%]+|0(?=[\s/])|[a-z-]*(?:small|medium|large))")
_COLOUR = re.compile(r"#?\b([\da-f]{6}|[\da-f]{3})\b|rgba?\(([^()]*)\)|\b(white|black)\b")
_COLLAPSED = re.compile(r"scale[xy]?\(0[,)]|rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)")
_PROPERTIES = frozenset(
    "background background-color background-image clip clip-path color display font font-size "
    "height left margin-left margin-top max-height max-width opacity overflow overflow-x "
    "overflow-y position right text-indent top transform visibility white-space width".split()
)
_IMPLIED = {
    "[hidden]": {"display": "none"},
    "[href]": {"color": "blue"},
    "font[size]": {"font-size": "medium"},
    '[background]:not([background=""])': {"background-image": "url()"},
    "pre": {"white-space": "pre"},
}
_COLOUR_ATTRIBUTES = {
    "font[color]": ("color", "color"),
    "body[text]": ("text", "color"),
    "[bgcolor]": ("bgcolor", "background-color"),
}
"""What a tag or an attribute stands for. The second table has an attribute and its property."""
_LONGEST_VALUE, _LONGEST_STYLE, _LONGEST_SHEETS = 200, 10_000, 500_000
_PLAIN_SELECTOR = re.compile(r"""[\w\s.#>+*^$=\[\]"'-]{1,200}""")
_ELEMENT_COST, _SPARE_COST, _MOST_MATCHING = 100, 4_000_000, 100_000_000
"""Limits on work, counted in characters of attributes. An element has a fixed cost."""


class Appearance(NamedTuple):
    """The inherited style that an element passes on to its text and its children."""

    visible: bool = True
    font_pixels: float = 16
    colour: Colour | None = _BLACK
    """None is transparent."""
    background: Colour = _WHITE
    keeps_lines: bool = False
    is_legible: bool = True


def styles_of(page: Node, length: int) -> dict[Element, Declarations]:
    """The style of each element that has one, from attributes and from the page's style sheets.

    `length` is the length of the markup.
    """
    styles: defaultdict[Element, Declarations] = defaultdict(dict)
    # The parser repeats a tag that was left open in every later paragraph, attributes and all.
    most_cost = length + _SPARE_COST
    for selector, declared in _IMPLIED.items():
        for element in page.select(selector):
            styles[element] |= declared
    for selector, (attribute, name) in _COLOUR_ATTRIBUTES.items():
        for element, value in _values(page.select(selector), attribute, most_cost):
            styles[element][name] = _plain(value)
    if (rules := _rules(page)) and (cost := _cost_of_matching(page, most_cost)) <= most_cost:
        for selector, declared in rules[-max(1, _MOST_MATCHING // cost) :]:
            with suppress(ValueError):  # A browser also passes over an invalid selector.
                for element in page.select(selector):
                    styles[element] |= declared
    for element, value in _values(page.select("[style]"), "style", most_cost):
        styles[element] |= _inline(value[:_LONGEST_STYLE])
    return styles


def _values(elements: list[Element], name: str, most_cost: int) -> Iterator[tuple[Element, str]]:
    """Each element with its value of an attribute, until too many characters have been read."""
    for element in elements:
        yield element, (value := element.attr(name) or "")
        if (most_cost := most_cost - len(value)) < 0:
            return


def _cost_of_matching(page: Node, most: int) -> int:
    """The work of trying one selector on every element, counted no further than `most`."""
    cost = 0
    for element in page.iter_elements():
        cost += _ELEMENT_COST
        for name in element.attrs:
            cost += len(name) + len(element.attr(name) or "")
        if cost > most:
            break
    return cost


def _rules(page: Node) -> list[tuple[str, Declarations]]:
    """The rules of the style sheets, with the most specific last."""
    sheets = (each.text for each in page.iter_elements("style") if each.attr("media") != "print")
    css = "\n".join(sheets)[:_LONGEST_SHEETS]
    return _parsed(css) if css else []


@lru_cache(16)  # One sender's mails share their sheets.
def _parsed(css: str) -> list[tuple[str, Declarations]]:
    rules = [
        (selector, declared)
        for rule in StyleSheet(css.replace("<!--", "").replace("-->", "")).rules
        if (declared := _relevant(rule.style))
        for selector in filter(_PLAIN_SELECTOR.fullmatch, rule.selector_text.split(","))
    ]
    return sorted(rules, key=lambda rule: (rule[0].count("#"), sum(map(rule[0].count, ".["))))


@lru_cache(256)
def _inline(style: str) -> Declarations:
    return _relevant(StyleDeclaration.parse(style))


def _relevant(block: StyleDeclaration) -> Declarations:
    """Parse the declarations, with shorthands expanded. An important name starts with `!`."""
    declared = {}
    for spelling in block:
        if (name := spelling.lower()) not in _PROPERTIES:
            continue
        value = _plain(block[spelling])
        if name == "font":
            name, value = "font-size", size[0] if (size := _SIZE_IN_FONT.search(value)) else "1em"
        elif name == "background":
            name = "background-image" if re.search(r"url\(|gradient", value) else "background-color"
        declared["!" * block.important(spelling) + name] = value
    return declared


def _plain(value: str) -> str:
    return value[:_LONGEST_VALUE].strip().lower()


@lru_cache(1024)
def styled(declared: tuple[tuple[str, str], ...], outer: Appearance) -> Appearance | None:
    """Return an element's appearance, or None if nothing inside the element can be seen."""
    style = dict(declared) | {name[1:]: value for name, value in declared if name[0] == "!"}
    return None if _hides_all(style) else _inherited(style, outer)


def _hides_all(style: Declarations) -> bool:
    def lengths(*names: str) -> list[float]:
        found = (_pixels(style[name]) for name in names if name in style)
        return [pixels for pixels in found if pixels is not None]

    offsets = lengths("text-indent", "margin-left", "margin-top")
    if style.get("position") in ("absolute", "fixed", "relative"):
        offsets += lengths("left", "top") + [-pixels for pixels in lengths("right")]
    clips = any(style.get(f"overflow{axis}") in ("hidden", "clip") for axis in ("", "-x", "-y"))
    sizes = lengths("height", "max-height", "width", "max-width") if clips else []
    return (
        style.get("display") == "none"
        or any(opacity <= _FAINT_OPACITY for opacity in lengths("opacity"))
        or any(pixels <= -_FAR_PIXELS for pixels in offsets)
        or any(pixels <= _TINY_PIXELS for pixels in sizes)
        or any(_COLLAPSED.match(style.get(name, "")) for name in ("transform", "clip", "clip-path"))
    )


def _inherited(style: Declarations, outer: Appearance) -> Appearance:
    visible, font_pixels, colour, background, keeps_lines, _ = outer
    own = {name: value for name, value in style.items() if value not in ("inherit", "unset", "")}
    if "visibility" in own:
        visible = own["visibility"] not in ("hidden", "collapse")
    if "font-size" in own:
        pixels = _pixels(own["font-size"], font_pixels)
        font_pixels = 16 if pixels is None or pixels < 0 else pixels
    if "color" in own:
        colour = _colour(own["color"])
    if own.get("background-image", "") not in _NO_BACKGROUND:
        background = ()
    elif own.get("background-color", "") not in _NO_BACKGROUND:
        painted = _colour(own["background-color"])
        background = background if painted is None else painted
    if "white-space" in own:
        keeps_lines = own["white-space"].startswith(("pre", "break-spaces"))
    stands_out = colour is not None and _contrast(colour, background) > _FAINT_CONTRAST
    is_legible = visible and font_pixels > _TINY_PIXELS and stands_out
    return Appearance(visible, font_pixels, colour, background, keeps_lines, is_legible)


def _pixels(length: str, em: float = 16) -> float | None:
    if not (match := _LENGTH.fullmatch(length)):
        return None
    relative = {"em": em, "ex": em / 2, "ch": em / 2, "%": em / 100}
    return float(match[1]) * relative.get(match[2], _PIXELS_A_UNIT.get(match[2], 1))


def _colour(value: str) -> Colour | None:
    """Parse a CSS colour. Return None for transparent."""
    if not (match := _COLOUR.search(value)):
        return None if value == "transparent" else ()
    digits, channels, name = match.groups()
    if name:
        return _WHITE if name == "white" else _BLACK
    if digits:
        return tuple(bytes.fromhex(digits if len(digits) == 6 else re.sub("(.)", r"\1\1", digits)))
    numbers = [float(number) for number in re.findall(_NUMBER, channels)]
    if len(numbers) == 4 and numbers[3] <= _FAINT_OPACITY:
        return None
    return () if "%" in channels else tuple(numbers[:3])


def _contrast(first: Colour, second: Colour) -> float:
    """The largest difference in any channel. A colour that is not known differs from all."""
    return max((abs(one - other) for one, other in zip(first, second, strict=False)), default=255)

import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives the headings. A repeated heading's is numbered."""
    found = []
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            words = "".join(part.content for part in heading.children)
            found.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    repeats = [f"{each}-{number}" for each in found for number in range(1, found.count(each))]
    return {*found, *repeats}


def relative_links(page):
    """Yield the file and the anchor of each link and image."""
    for part in (part for token in tokens(page) for part in token.children or []):
        address = part.attrGet("href") or part.attrGet("src")
        if address and not (link := urlsplit(address)).scheme:
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            yield target, unquote(link.fragment)


def broken_links(page):
    return [
        f"{target.name}#{anchor}"
        for target, anchor in relative_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_and_a_missing_anchor_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# In `run`\n[a](#in-run) [b](#gone) ![c](no.png)\n```sh\n# gone\n```\n")
    assert broken_links(page) == ["page.md#gone", "no.png#"]


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in relative_links(ROOT / "README.md")}
    assert [page.name for page in PAGES[1:] if page.resolve() not in linked] == []

"""Gives a model the visible text of its documents."""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace
from turbohtml import Node

from streamclf.kernels.jit import Flags
from streamclf.records import Document, Fields, Snapshot
from streamclf.text.html.detection import rendered_if_html

_FEWEST_OF_EACH = 20
_MOST_LINKS, _MOST_HOSTS = 50, 8
_HOST = re.compile(r"https?://(?:[^/@]{0,200}+@)?(?:www\.)?([\w.-]{1,200})", re.IGNORECASE)


class HtmlReader:
    """Replaces HTML by its visible text, and may add the format and the links as terms.

    Those terms are added where examples come both as HTML and as plain text. In mail they tell bulk
    from personal. A model that knows only one format answers both formats alike.
    """

    def __init__(self, saved: Snapshot | None = None) -> None:
        self._examples: int = saved["examples"] if saved else 0
        self._in_html: int = saved["in_html"] if saved else 0

    def read(
        self, documents: Sequence[Document], learn: Flags
    ) -> tuple[Sequence[Document], Sequence[Document]]:
        """The documents with their visible text, and the same with the markup's terms as fields."""
        seen, with_format, examples = list(documents), list(documents), learn.tobytes()
        for row, document in enumerate(documents):
            if "<" in document.text and (rendered := rendered_if_html(document.text)):
                seen[row] = with_format[row] = replace(document, text=rendered.text)
                plain = self._examples + examples.count(1, 0, row) - self._in_html
                if min(plain, self._in_html) >= _FEWEST_OF_EACH:
                    fields = document.fields + _markup_fields(rendered.page)
                    with_format[row] = replace(seen[row], fields=fields)
                self._in_html += examples[row]
        self._examples += examples.count(1)
        return seen, with_format

    def snapshot(self) -> Snapshot:
        return {"examples": self._examples, "in_html": self._in_html}


def _markup_fields(page: Node) -> Fields:
    """The format, and the domains of the first links.

    Tags are left out: they would make any text that a mail program has wrapped look like bulk.
    """
    links = (each.attr("href") or "" for each in islice(page.iter_elements("a"), _MOST_LINKS))
    hosts = dict.fromkeys(host[1] for host in filter(None, map(_HOST.match, links)))
    domains = (".".join(host.lower().split(".")[-2:]) for host in islice(hosts, _MOST_HOSTS))
    return (("(format)", "html"), *dict.fromkeys(("(link)", domain) for domain in domains))

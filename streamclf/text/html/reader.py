"""Gives a model the visible text of its documents."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamclf.kernels.jit import Flags
from streamclf.records import Document, Snapshot
from streamclf.text.html.detection import visible_text

_FORMAT = ("(format)", "html")
_FEWEST_OF_EACH = 20


class HtmlReader:
    """Where examples come both as HTML and as plain text, the format is a term as well.

    In mail it tells bulk from personal. A model that knows one format answers both alike.
    """

    def __init__(self, saved: Snapshot | None = None) -> None:
        self._examples: int = saved["examples"] if saved else 0
        self._in_html: int = saved["in_html"] if saved else 0

    def read(
        self, documents: Sequence[Document], learn: Flags
    ) -> tuple[Sequence[Document], Sequence[Document]]:
        """The documents with their visible text, and the same with their format as a field."""
        seen, with_format, examples = list(documents), list(documents), learn.tobytes()
        for row, document in enumerate(documents):
            if "<" in (markup := document.text) and (text := visible_text(markup)) is not markup:
                seen[row] = with_format[row] = replace(document, text=text)
                plain = self._examples + examples.count(1, 0, row) - self._in_html
                if min(plain, self._in_html) >= _FEWEST_OF_EACH:
                    with_format[row] = replace(seen[row], fields=(*document.fields, _FORMAT))
                self._in_html += examples[row]
        self._examples += examples.count(1)
        return seen, with_format

    def snapshot(self) -> Snapshot:
        return {"examples": self._examples, "in_html": self._in_html}

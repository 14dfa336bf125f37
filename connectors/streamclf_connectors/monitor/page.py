"""Renders the HTML page, which serves both as the live page and as the report."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from string import Template

import msgspec
from msgspec import Struct

from streamclf.evaluation import Figures
from streamclf.evaluation.error_rates import CURVE_POINTS
from streamclf.messages import well_formed
from streamclf_connectors.monitor.status import Health, ProcessStatus, Rate


class View(Struct, kw_only=True):
    """The data that the page's script draws. It never holds a document's text."""

    title: str
    figures: Figures | None
    throughput: Sequence[Rate] = ()
    health: Health | None = None
    lag: int | None = None
    seconds: float | None = None
    terms: Mapping[str, Sequence[str]] = {}

    def __post_init__(self) -> None:
        self.title = well_formed(self.title)  # A file's name need not be valid Unicode.


def live_view(status: ProcessStatus) -> View:
    """The latest figures, with the recent past in place of the whole stream."""
    figures, lags = status.figures, status.lags
    if figures:
        outgrown = len(figures.recent_curve) >= CURVE_POINTS
        figures = msgspec.structs.replace(
            figures,
            curve=figures.recent_curve if outgrown else figures.curve,
            recent_curve=[],
            by_class=figures.recent_by_class,
        )
    return View(
        title=status.title,
        figures=figures,
        throughput=status.throughput,
        health=status.health(),
        lag=sum(lags.values()) if lags else None,
    )


@cache
def live_page() -> bytes:
    return render(None)


def render(view: View | None) -> bytes:
    """One self-contained file that shows this view, or given none, keeps asking its server."""
    assets = files(__package__) / "assets"
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    ours = [assets / name for name in ("text.js", "charts.js", "tables.js", "page.js")]
    scripts = [script.read_text("utf-8") for script in (plotly, *ours)]
    page = Template((assets / "page.html").read_text("utf-8")).substitute(
        style=(assets / "page.css").read_text("utf-8"),
        # With every `<` escaped, no class name can close the element that holds it.
        view=msgspec.json.encode(view).decode().replace("<", r"\u003c"),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
        script_hashes=" ".join(map(_hash_source, scripts)),
    )
    return page.encode()


def _hash_source(script: str) -> str:
    """Names a script in the content security policy, which lets no other script run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"

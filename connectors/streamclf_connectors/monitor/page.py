"""Renders the HTML page, which serves both as the live page and as the report."""

import base64
import gzip
import hashlib
import time
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streamclf.evaluation import Figures
from streamclf.evaluation.error_rates import CURVE_POINTS
from streamclf.evaluation.mistakes import Example
from streamclf.messages import well_formed
from streamclf.service.health import Health
from streamclf.teaching.figures import TeacherFigures
from streamclf_connectors.monitor.links import Link
from streamclf_connectors.monitor.status import ProcessStatus, Rate

STALE_SECONDS = 5
"""The page's script has the same limit."""

_SCRIPTS = ("text", "dom", "links", "notices", "tiles", "charts", "tables", "teacher", "page")

Point = TypeVar("Point")


class View(Struct, kw_only=True):
    """The data that the page's script draws. Only a report's `examples` hold documents' text."""

    title: str
    figures: Figures | None
    throughput: Sequence[Rate] = ()
    health: Health | None = None
    lag: int | None = None
    age: float | None = None
    label_age: float | None = None
    """Seconds since the figures were taken, and since the last label."""
    review_link: Link | None = None
    is_scorer: bool = False
    """A scorer gets no labels, so its page leaves out what rests on them."""
    teacher: TeacherFigures | None = None
    seconds: float | None = None
    examples: Sequence[Example] = ()
    terms: Mapping[str, Sequence[str]] = {}

    def __post_init__(self) -> None:
        self.title = well_formed(self.title)  # A file's name need not be valid Unicode.


def live_view(status: ProcessStatus) -> View:
    """The latest figures, with the recent past in place of the whole stream."""
    figures, lags, now = status.figures, status.lags, time.time()
    if figures:
        traffic = figures.traffic
        figures = replace(
            figures,
            curve=_recent(figures.curve, figures.recent_curve),
            recent_curve=[],
            by_class=figures.recent_by_class,
            recent_by_class=replace(figures.recent_by_class, classes=[], confusions=[]),
            traffic=replace(
                traffic, curve=_recent(traffic.curve, traffic.recent_curve), recent_curve=[]
            ),
        )
    age, throughput = status.updated and now - status.updated, status.throughput
    if age and age > STALE_SECONDS:
        # The loop has stopped reporting, so it has done nothing since.
        last = throughput[-1].elapsed if throughput else 0
        throughput = (*throughput, Rate(last, 0, 0), Rate(last + age, 0, 0))
    return View(
        title=status.title,
        figures=figures,
        throughput=throughput,
        health=status.health(),
        lag=sum(lags.values()) if lags else None,
        age=age,
        label_age=status.last_label and now - status.last_label,
        review_link=status.link_to_review_page,
        is_scorer=status.model_time is not None,
        teacher=status.teacher,
    )


def _recent(whole: list[Point], recent: list[Point]) -> list[Point]:
    return recent if len(recent) >= CURVE_POINTS else whole


@cache
def live_page() -> bytes:
    return render(None)


@cache
def compressed_live_page() -> bytes:
    return gzip.compress(live_page(), compresslevel=4)


@cache
def live_page_tag() -> str:
    """The entity tag, by which a browser keeps the page and its 5 MB of Plotly between visits."""
    return f'W/"{hashlib.sha256(live_page()).hexdigest()[:32]}"'


def render(view: View | None) -> bytes:
    """One self-contained file that shows this view, or given none, keeps asking its server."""
    return self_contained("page", _SCRIPTS, view)


def self_contained(page_name: str, script_names: Sequence[str], view: object) -> bytes:
    """A page of the assets, with its style, Plotly, these scripts and their data."""
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    scripts = [plotly.read_text("utf-8"), *(asset(f"{name}.js") for name in script_names)]
    page = Template(asset(f"{page_name}.html")).substitute(
        style=theme() + asset(f"{page_name}.css"),
        # With every `<` escaped, no class name can close the element that holds it.
        view=msgspec.json.encode(view).decode().replace("<", r"\u003c"),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
        script_hashes=" ".join(map(hash_source, scripts)),
    )
    return page.encode()


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def theme() -> str:
    return asset("theme.css")


def hash_source(script: str) -> str:
    """Names a script in the content security policy, which lets no other script run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"

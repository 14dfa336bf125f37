"""Renders the review page: one file with no data in it, which loads nothing from elsewhere."""

from functools import cache
from importlib.resources import files
from string import Template

from streamclf_connectors.monitor.page import asset, hash_source, theme

_SCRIPTS = "api elements taps card classes labels find overview groups review".split()


@cache
def review_page() -> tuple[bytes, dict[str, str]]:
    """The page, and the headers that keep other scripts out of it and it out of other pages."""
    assets = files(__package__) / "assets"
    own = ((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    script = "\n".join([asset("links.js"), *own])
    style = theme() + (assets / "review.css").read_text("utf-8")
    page = Template((assets / "review.html").read_text("utf-8"))
    policy = (
        f"default-src 'none'; script-src {hash_source(script)}; style-src {hash_source(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
    headers = {
        "Content-Security-Policy": policy,
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
    }
    return page.substitute(script=script, style=style).encode(), headers

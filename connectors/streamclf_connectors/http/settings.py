"""The API's settings, in a module that is quick to import for `--help`."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from streamclf.errors import SettingsError
from streamclf.options import option

TOKEN_PATTERN = r"^[!-~]{1,1000}\Z"
_PAGE_URL_PATTERN = r"(https?://[^/@#\s]+|(?=/(?!/)))(/[^#\s]*)?\Z"

Role = Literal["predict", "review", "admin"]
"""Each role may do all that the roles before it may."""

Port = Annotated[
    Annotated[int, Meta(ge=0, le=65_535)] | None,
    option("Serve the HTTP API here. 0 picks a free port.", "PORT"),
]
Token = Annotated[
    Annotated[str, Meta(pattern=TOKEN_PATTERN)] | None,
    option(
        "The service's own token, with the role admin. Prefer STREAMCLF_API_TOKEN. By "
        "default one is made, and kept in a file.",
        "TEXT",
    ),
]


class ApiSettings(Struct, frozen=True):
    api_port: Port = None
    api_host: Annotated[
        str,
        option(
            "The address to serve the API on. 0.0.0.0 opens it to other machines.",
            "ADDRESS",
            min_length=1,
        ),
    ] = "127.0.0.1"
    api_token: Token = None
    live_page_url: Annotated[
        str | None,
        option("Behind a proxy, where the review page's link to the live page leads.", "URL"),
    ] = None
    review_page_url: Annotated[
        str | None,
        option("Behind a proxy, where the live page's link to the review page leads.", "URL"),
    ] = None

    def __post_init__(self) -> None:
        urls = {"--live-page-url": self.live_page_url, "--review-page-url": self.review_page_url}
        for flag, url in urls.items():
            if url is not None and not re.match(_PAGE_URL_PATTERN, url):
                raise SettingsError(
                    f"{flag} must start with https://, http:// or /, and hold no password or "
                    "#token, since the page shows its links to every visitor."
                )

    def __repr__(self) -> str:
        """Without the token."""
        return f"ApiSettings(api_port={self.api_port}, api_host={self.api_host!r}, ...)"


class ServeApiSettings(ApiSettings, frozen=True):
    """`serve` has no other source, so its API is always on."""

    api_port: Port = 8464
